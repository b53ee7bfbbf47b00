package contract

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tenure-project/tenure/internal/textfile"
)

// The range of times, from the year 2000 to 9999, and the longest duration.
// The usual slips fall outside: nanoseconds, and a duration for a time.
const (
	earliestTime    = 946_684_800
	latestTime      = 253_402_300_799
	longestDuration = 36_500 * 86_400
)

// fields reads one JSON object of a plugin's, and keeps the first fault. Null
// counts as left out, which is how many languages write an absent value.
type fields struct {
	members map[string]any
	known   []string
	fault   error
}

func (f *fields) fail(name, problem string) {
	if f.fault == nil {
		f.fault = errors.New(name + ": " + problem)
	}
}

// finish reports an unknown field first, since a misspelt one is also missing.
func (f *fields) finish() error {
	unknown := slices.DeleteFunc(slices.Collect(maps.Keys(f.members)), func(name string) bool { return slices.Contains(f.known, name) })
	if len(unknown) > 0 {
		name := slices.Min(unknown)
		return fmt.Errorf("unknown field %s: %s", show(name), textfile.Suggest(name, f.known))
	}
	return f.fault
}

func (f *fields) require(names ...string) {
	for _, name := range names {
		if value := f.members[name]; value == nil || value == "" {
			f.fail(name, "missing")
		}
	}
}

func (f *fields) take(name string) any {
	f.known = append(f.known, name)
	return f.members[name]
}

func typed[T any](f *fields, name, kind string) (value T, given bool) {
	member := f.take(name)
	value, given = member.(T)
	if member != nil && !given {
		f.fail(name, show(member)+" is not "+kind)
	}
	return value, given
}

// text is fit for one line of a terminal, whatever the plugin put into it.
func (f *fields) text(name string) string {
	value, _ := typed[string](f, name, "text")
	return textfile.Safe(value)
}

func (f *fields) flag(name string) bool {
	value, _ := typed[bool](f, name, "true or false")
	return value
}

func (f *fields) number(name string, least, most float64, kind string) (float64, bool) {
	value, given := typed[float64](f, name, kind)
	if given && (value < least || value > most) {
		f.fail(name, show(value)+" is not "+kind)
		return 0, false
	}
	return value, given
}

// time rounds up, as duration does, so that no fraction makes Tenure act early.
func (f *fields) time(name string) int64 {
	value, _ := f.number(name, earliestTime, latestTime, "a time from the year 2000 to 9999 in Unix seconds")
	return int64(math.Ceil(value))
}

func (f *fields) duration(name string) *int64 {
	value, given := f.number(name, 0, longestDuration, "a number of seconds from 0 to 100 years")
	if !given {
		return nil
	}
	return new(int64(math.Ceil(value)))
}

// choice reads one of the allowed names, or any name if none are listed.
func choice[T ~string](f *fields, name string, allowed ...T) T {
	member := f.take(name)
	if member == nil {
		return ""
	}
	return oneOf(f, name, member, allowed)
}

// choices reads a list of names as a set.
func choices[T ~string](f *fields, name string, allowed ...T) []T {
	members, _ := typed[[]any](f, name, "a list")
	var names []T
	for _, member := range members {
		names = append(names, oneOf(f, name, member, allowed))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func oneOf[T ~string](f *fields, name string, member any, allowed []T) T {
	text, _ := member.(string)
	switch {
	case len(allowed) > 0 && !slices.Contains(allowed, T(text)):
		f.fail(name, show(member)+" is not allowed: choose from "+join(allowed))
	case text == "" || text != textfile.Safe(text):
		f.fail(name, show(member)+" is not a name")
	}
	return T(text)
}

func join[T ~string](names []T) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = string(name)
	}
	return strings.Join(texts, ", ")
}

func show(value any) string {
	data, _ := json.Marshal(value) // It was JSON before.
	return Excerpt(data)
}

// Excerpt makes the start of a plugin's output fit for a message.
func Excerpt(data []byte) string {
	const most = 160
	if len(data) > most {
		return textfile.Safe(string(data[:most])) + "…"
	}
	return textfile.Safe(string(data))
}
