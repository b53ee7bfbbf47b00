// Package duration reads and writes Go's durations with one more unit: d, for
// 24 hours.
package duration

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Day is the unit d. It ignores daylight saving.
const Day = 24 * time.Hour

const number = `(?:\d+\.?\d*|\.\d+)`

var (
	bare  = regexp.MustCompile(`^[+-]?` + number + `$`)
	term  = regexp.MustCompile(`(` + number + `)(ns|us|µs|μs|ms|s|m|h|d)`)
	whole = regexp.MustCompile(`^[+-]?(?:` + term.String() + `)+$`)
)

// Parse reads a duration such as 90s, 30d or 1d12h. It may be negative.
func Parse(text string) (time.Duration, error) {
	switch {
	case text == "0":
		return 0, nil
	case bare.MatchString(text):
		return 0, fmt.Errorf("%[1]s has no unit: write %[1]ss, %[1]sm, %[1]sh or %[1]sd", text)
	case !whole.MatchString(text):
		return 0, fmt.Errorf("%.40q is not a duration: write it like 90s, 15m, 2h or 1d12h", text)
	}
	var total time.Duration
	for _, match := range term.FindAllStringSubmatch(text, -1) {
		amount, unit, scale := match[1], match[2], time.Duration(1)
		if unit == "d" {
			unit, scale = "h", 24
		}
		part, err := time.ParseDuration(amount + unit)
		if err != nil || part > (math.MaxInt64-total)/scale {
			return 0, fmt.Errorf("%.40q is too long: a duration is at most %dd", text, math.MaxInt64/Day)
		}
		total += part * scale
	}
	if text[0] == '-' {
		return -total, nil
	}
	return total, nil
}

// Format writes d exactly, with no unit that is zero: 1d12h, not 36h0m0s.
func Format(d time.Duration) string {
	if d == 0 {
		return "0s"
	}
	var out strings.Builder
	if d < 0 {
		out.WriteByte('-')
		d = d.Abs()
	}
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{Day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= unit.size {
			out.WriteString(strconv.FormatInt(int64(d/unit.size), 10) + unit.name)
			d %= unit.size
		}
	}
	if d > 0 {
		out.WriteString(d.String())
	}
	return out.String()
}

// Approximate writes d for a person, in its two largest units: 3d4h, 12m5s.
func Approximate(d time.Duration) string {
	switch size := d.Abs(); {
	case size >= Day:
		return Format(d.Round(time.Hour))
	case size >= time.Hour:
		return Format(d.Round(time.Minute))
	default:
		return Format(d.Round(time.Second))
	}
}

// Value is a time.Duration as a flag, or as a field of a file.
type Value time.Duration

// Set implements pflag.Value. No flag or field takes a negative duration.
func (v *Value) Set(text string) error {
	d, err := Parse(text)
	if err != nil {
		return err
	}
	if d < 0 {
		return fmt.Errorf("%s is negative: give 0 or more", text)
	}
	*v = Value(d)
	return nil
}

func (v Value) String() string { return Format(time.Duration(v)) }

// Type implements pflag.Value.
func (Value) Type() string { return "duration" }

// MarshalText implements encoding.TextMarshaler.
func (v Value) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalJSON takes numbers too, so that 0 works and 720 is told to add a unit.
func (v *Value) UnmarshalJSON(data []byte) error {
	text := string(data)
	if text == "null" {
		return nil
	}
	if unquoted, err := strconv.Unquote(text); err == nil {
		text = unquoted
	}
	return v.Set(text)
}
