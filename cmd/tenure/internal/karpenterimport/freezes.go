package karpenterimport

import (
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/tenure-project/tenure/internal/duration"
	api "github.com/tenure-project/tenure/internal/karpenterapi"
)

// unscheduleEndlessFreezes drops the schedules of budgets of zero that leave no
// gap between them, such as one that starts every day and lasts 24h. Such a
// freeze is a way to write "never", and would otherwise stop expiry for good.
func (c *conversion) unscheduleEndlessFreezes() {
	var freezes []freeze
	for i := range c.nodePool.Disruption.Budgets {
		budget := &c.nodePool.Disruption.Budgets[i]
		// The pool's validation names a schedule or a duration that is wrong. The parser would panic on some time zones.
		if !budget.Zero() || len(budget.Reasons) > 0 || strings.Contains(budget.Schedule, "TZ=") || strings.HasPrefix(budget.Schedule, "@every") {
			continue
		}
		schedule, scheduleErr := cron.ParseStandard(budget.Schedule)
		length, lengthErr := duration.Parse(budget.Duration)
		if scheduleErr == nil && lengthErr == nil {
			freezes = append(freezes, freeze{budget, schedule, length})
		}
	}
	if !neverLift(freezes) {
		return
	}
	for _, f := range freezes {
		f.budget.Schedule, f.budget.Duration = "", ""
	}
	c.from.note(fieldBudgets, "their freeze never lifts, so it is written with no schedule; nodes still expire, as they do under Karpenter")
}

type freeze struct {
	budget   *api.Budget
	schedule cron.Schedule
	length   time.Duration
}

// neverLift looks for a gap in one leap year, which has every date.
func neverLift(freezes []freeze) bool {
	for at := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC); at.Year() == 2024; {
		until := at
		for _, f := range freezes {
			if start := f.schedule.Next(at.Add(-f.length)); !start.IsZero() && !start.After(at) && start.Add(f.length).After(until) {
				until = start.Add(f.length)
			}
		}
		if until.Equal(at) {
			return false
		}
		at = until
	}
	return true
}
