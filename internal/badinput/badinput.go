// Package badinput marks the errors that the user can mend by changing what
// they gave: a file, a flag or an argument. The command exits with 2 for them.
package badinput

import (
	"errors"
	"fmt"
)

type marked struct{ error }

func (m marked) Unwrap() error { return m.error }

// Mark returns err as bad input, with the same message. Nil stays nil.
func Mark(err error) error {
	if err == nil {
		return nil
	}
	return marked{err}
}

// Errorf is fmt.Errorf for bad input.
func Errorf(format string, args ...any) error {
	return marked{fmt.Errorf(format, args...)}
}

// Is reports whether err is, or wraps, bad input.
func Is(err error) bool {
	return errors.As(err, new(marked))
}

// In says where err was found. Each fault of a joined error gets the prefix,
// so that every line of the message stands alone. Nil stays nil.
func In(place string, err error) error {
	if err == nil {
		return nil
	}
	if m, ok := err.(marked); ok { //nolint:errorlint // a wrapped join has a message of its own to keep
		return In(place, m.error)
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || errors.Join(joined.Unwrap()...).Error() != err.Error() {
		return Errorf("%s: %w", place, err)
	}
	var faults []error
	for _, fault := range joined.Unwrap() {
		faults = append(faults, In(place, fault))
	}
	return errors.Join(faults...)
}
