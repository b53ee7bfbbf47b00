// Package clock holds the engine's time: the moment of the step, the waits, and when to step again.
package clock

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Clock is set by the engine, and never reads the real time.
type Clock struct {
	Waits       Waits
	now, wakeAt time.Time
}

// Now is the time of the step, in UTC.
func (c *Clock) Now() time.Time { return c.now }

// Stamp is Now as the API server will store it.
func (c *Clock) Stamp() *metav1.Time { return Stamp(c.now) }

// Set takes the time, and returns how far that set the clock back. Less than a second does not count.
func (c *Clock) Set(now time.Time) (back time.Duration) {
	back = c.now.Sub(now)
	if c.now = now.UTC(); back < time.Second {
		return 0
	}
	return back
}

// Reached reports whether the time has come, and if not asks for a step then.
func (c *Clock) Reached(t time.Time) bool {
	c.Wake(t)
	return !c.now.Before(t)
}

// Wake asks for a step at that time, unless it has passed.
func (c *Clock) Wake(t time.Time) {
	if t.After(c.now) {
		c.wakeAt = Earliest(c.wakeAt, t)
	}
}

// WakeAt is the earliest step that has been asked for, and zero for none.
func (c *Clock) WakeAt() time.Time { return c.wakeAt }

// TakeWakeAt returns WakeAt and forgets it, since each step asks anew.
func (c *Clock) TakeWakeAt() (at time.Time) {
	at, c.wakeAt = c.wakeAt, time.Time{}
	return at
}

// Earliest returns the earlier time. The zero time stands for never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Latest returns the later time.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Stamp is a time as the API server will store it, and nil for the zero time.
func Stamp(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t.UTC().Truncate(time.Second)}
}

// Unix converts a verdict's time, in Unix seconds, to UTC.
func Unix(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }

// Text is a time as messages show it.
func Text(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Doubled returns first doubled once for each try after the first, up to limit.
func Doubled(first time.Duration, tries int, limit time.Duration) time.Duration {
	for ; tries > 1 && first < limit; tries-- {
		first *= 2
	}
	return min(first, limit)
}
