package request

import (
	"errors"
	"fmt"
	"time"

	"github.com/tenure-project/tenure/internal/duration"
)

// furthest bounds a date, so that a slip in the year does not pass for a promise.
const furthest = 366 * duration.Day

// ParseDate reads a time in RFC 3339, a day, which stands for its start in UTC, or a duration from now. It must be within the coming year.
func ParseDate(text string, now time.Time) (time.Time, error) {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		at, err = time.Parse(time.DateOnly, text)
	}
	if err != nil {
		ahead, err := duration.Parse(text)
		if err != nil {
			return time.Time{}, fmt.Errorf("%.40q is no time: give one such as 2026-03-02T12:00:00Z, a day such as 2026-03-02, or a duration such as 3d", text)
		}
		at = now.Add(ahead)
	}
	switch at = at.UTC().Truncate(time.Second); {
	case !at.After(now):
		return time.Time{}, errors.New(at.Format(time.RFC3339) + " has passed: give a time to come")
	case at.Sub(now) > furthest:
		return time.Time{}, errors.New(at.Format(time.RFC3339) + " is over a year away: give an earlier time")
	default:
		return at, nil
	}
}
