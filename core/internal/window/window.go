// Package window tells whether a time falls in a window that recurs on a cron schedule.
package window

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // A container image has no zone files.

	"github.com/robfig/cron/v3"
)

// Window opens at each time of a schedule and lasts a fixed time, its end excluded.
type Window struct {
	schedule cron.Schedule
	zone     *time.Location
	length   time.Duration
}

// Parse reads a window. Its error begins with the name of the field at fault.
func Parse(schedule, timeZone string, length time.Duration) (*Window, error) {
	zone, err := time.LoadLocation(timeZone)
	if err != nil || timeZone == "Local" {
		return nil, fmt.Errorf("timeZone: %q is not known: give a name such as UTC or Europe/Berlin", timeZone)
	}
	if strings.Contains(schedule, "TZ=") || strings.HasPrefix(schedule, "@every") {
		return nil, fmt.Errorf("schedule: %q is not allowed: give five cron fields such as \"0 2 * * sat\", and the zone in timeZone", schedule)
	}
	parsed, err := cron.ParseStandard(schedule)
	if err != nil {
		return nil, fmt.Errorf("schedule: %q: %w: give five cron fields such as \"0 2 * * sat\"", schedule, err)
	}
	if parsed.Next(time.Date(2024, time.January, 1, 0, 0, 0, 0, zone)).IsZero() {
		return nil, fmt.Errorf("schedule: %q never comes: give a date that exists", schedule)
	}
	if length <= 0 {
		return nil, errors.New("duration: a window of 0 is never open: give a length such as 4h")
	}
	return &Window{schedule: parsed, zone: zone, length: length}, nil
}

// At reports whether the window is open at t, and the next time at which that may change.
func (w *Window) At(t time.Time) (open bool, next time.Time) {
	opens := w.schedule.Next(t.Add(-w.length).In(w.zone)).UTC()
	if opens.IsZero() || opens.After(t) {
		return false, opens
	}
	return true, opens.Add(w.length)
}
