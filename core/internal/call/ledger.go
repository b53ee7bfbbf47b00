package call

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/providers"
)

const (
	firstBackOff = 250 * time.Millisecond
	// UsualBackOff is the longest wait after a failure, for a call that names no other.
	UsualBackOff = 30 * time.Second
	// A misconfiguration lasts until a person acts, so asking often gains nothing.
	firstMisconfiguredBackOff = 30 * time.Second
	maxMisconfiguredBackOff   = 5 * time.Minute
	// forgetCallAfter is how long the pace of a call that is no longer wanted is kept.
	forgetCallAfter = 10 * time.Minute
)

// Ledger knows which calls are under way, and when each may be made again.
type Ledger struct {
	clock *clock.Clock
	// readOnly refuses every call but the questions to providers.
	readOnly bool
	entries  map[Key]*entry
	// wanted are the calls that this step has asked for.
	wanted  []Call
	sweptAt time.Time
}

type entry struct {
	rest, maxBackOff time.Duration
	// done is set while the call is under way.
	done      func(Result)
	failures  int
	err       error
	notBefore time.Time
}

// NewLedger returns an empty ledger. A read-only one takes only the questions to providers.
func NewLedger(c *clock.Clock, readOnly bool) *Ledger {
	return &Ledger{clock: c, readOnly: readOnly, entries: map[Key]*entry{}}
}

// May reports whether the call could be made now. If it is only backing off, a step follows when that ends.
func (l *Ledger) May(key Key) bool {
	if l.readOnly && key.Kind != Describe && key.Kind != Instances {
		return false
	}
	e := l.entries[key]
	return e == nil || e.done == nil && l.clock.Reached(e.notBefore)
}

// UnderWay reports whether the call has been asked for, and has no result yet.
func (l *Ledger) UnderWay(key Key) bool { return l.entries[key] != nil && l.entries[key].done != nil }

// LastError is the failure of the call's last try, if that failed.
func (l *Ledger) LastError(key Key) error {
	if e := l.entries[key]; e != nil {
		return e.err
	}
	return nil
}

// Request asks for a call if it May be made, and reports whether it did. Finish gives done the result.
func (l *Ledger) Request(c Call, done func(Result)) bool {
	if !l.May(c.Key) {
		return false
	}
	e := l.entries[c.Key]
	if e == nil {
		e = &entry{}
		l.entries[c.Key] = e
	}
	e.rest, e.maxBackOff, e.done = c.Rest, c.MaxBackOff, done
	l.wanted = append(l.wanted, c)
	return true
}

// Release ends a step, and returns the calls to make.
func (l *Ledger) Release() (calls []Call) {
	calls, l.wanted = l.wanted, nil
	slices.SortFunc(calls, func(a, b Call) int {
		return cmp.Or(cmp.Compare(a.Class/Bookkeeping, b.Class/Bookkeeping), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Variant, b.Variant))
	})
	return calls
}

// Finish takes a call's result, and passes it to whoever asked.
func (l *Ledger) Finish(result Result) {
	e, now := l.entries[result.Key], l.clock.Now()
	done := e.done
	e.done, e.err = nil, result.Err
	switch {
	case result.Err == nil && e.rest == 0:
		delete(l.entries, result.Key)
	case result.Err == nil:
		e.failures, e.notBefore = 0, now.Add(e.rest)
	case errors.Is(result.Err, providers.ErrMisconfigured), errors.Is(result.Err, providers.ErrUnsupported):
		e.failures++
		e.notBefore = now.Add(clock.Doubled(firstMisconfiguredBackOff, e.failures, maxMisconfiguredBackOff))
	default:
		e.failures++
		e.notBefore = now.Add(clock.Doubled(firstBackOff, e.failures, cmp.Or(e.maxBackOff, UsualBackOff)))
	}
	done(result)
}

// SetBack follows a clock that was set back, so that no call waits for it to catch up.
func (l *Ledger) SetBack(by time.Duration) {
	for _, e := range l.entries {
		e.notBefore = e.notBefore.Add(-by)
	}
}

// Sweep forgets the calls that are no longer wanted, and reports whether it was time to.
func (l *Ledger) Sweep() bool {
	now := l.clock.Now()
	if now.Sub(l.sweptAt) < forgetCallAfter {
		return false
	}
	l.sweptAt = now
	maps.DeleteFunc(l.entries, func(_ Key, e *entry) bool { return e.done == nil && now.Sub(e.notBefore) > forgetCallAfter })
	return true
}
