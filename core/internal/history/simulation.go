package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
)

// AsSimulation gives a report on pools the form of a simulation's result, so that one page can draw both. It has no pending pods and no jobs.
func (l *Log) AsSimulation(q Query, r *Report) *report.Result {
	total := r.TotalCost()
	result := &report.Result{Start: r.From, End: r.Until, Warnings: r.Warnings, Series: l.series(q, r), Summary: report.Summary{
		Cost: total.Amount, CostBound: total.Bound, Retired: r.Summary.Retired, Launches: r.Summary.Launches, Reboots: r.Summary.Reboots,
		Evictions: r.Summary.Moved, Overrides: r.Summary.Overrides, DowntimeSeconds: r.Summary.DowntimeSeconds,
	}}
	for _, m := range l.lives {
		if q.hasPool(m.Pool) && !m.createdAt.After(r.Until) && (m.goneAt.IsZero() || !m.goneAt.Before(r.From)) {
			result.Nodes = append(result.Nodes, m.drawn(r.From, r.Until))
		}
	}
	add := func(at time.Time, m *Machine, entry report.Entry) {
		if entry.At, entry.Node, entry.Pool = at, m.Node, m.Pool; !at.Before(r.From) && !at.After(r.Until) {
			result.Timeline = append(result.Timeline, entry)
		}
	}
	for _, launch := range r.Launches {
		add(launch.At, launch.Machine, report.Entry{What: report.Launched, Why: launch.Purpose()})
	}
	for _, retirement := range r.Retirements {
		for i, phase := range retirement.Phases {
			entry := report.Entry{What: string(phase.Phase), Detail: true}
			if i == 0 {
				entry.Why, entry.Detail = retirement.Cause(), false
			} else if !phase.Phase.Underway() {
				entry.Why, entry.Detail = retirement.Ending, false
			}
			add(phase.From, retirement.Machine, entry)
		}
		for _, pod := range retirement.Pods {
			add(pod.At.Time, retirement.Machine, report.Entry{What: string(pod.What), Pod: pod.Pod, Why: pod.Overriding(), Detail: len(pod.Overrides) == 0})
		}
	}
	slices.SortStableFunc(result.Timeline, func(a, b report.Entry) int { return a.At.Compare(b.At) })
	return result
}

// series has as many points as a simulation's.
func (l *Log) series(q Query, r *Report) (series []report.Sample) {
	step := report.SampleStep(r.From, r.Until)
	for at := r.From; at.Before(r.Until); at = at.Add(step) {
		end := clock.Earliest(at.Add(step), r.Until)
		sum, hours := total(l.sizes.costs(q.hasPool, at, end)), end.Sub(at).Hours()
		series = append(series, report.Sample{At: at, Nodes: decision.Round(sum.NodeHours / hours), Price: decision.Round(sum.Amount / hours), PriceBound: decision.Round(sum.Bound / hours)})
	}
	return series
}

// drawn cuts a machine's life to the time between from and until.
func (m *life) drawn(from, until time.Time) *report.Life {
	drawn := &report.Life{Name: m.Node, Pool: m.Pool, InstanceType: m.InstanceType, Zone: m.Zone}
	phases := []Phase{{v1alpha1.Active, m.createdAt}}
	if m.launch != nil {
		phases = []Phase{{v1alpha1.Launching, m.launch.At}}
		if drawn.Why = m.launch.Ending; m.launch.Outcome == Launched {
			phases = append(phases, Phase{v1alpha1.Active, m.launch.EndedAt})
		}
	}
	for _, r := range m.retirements {
		phases = append(phases, r.Phases...)
	}
	for i, phase := range phases {
		if over := i+1 < len(phases) && !phases[i+1].From.After(from); !over && !phase.From.After(until) {
			drawn.Phases = append(drawn.Phases, report.Span{Phase: phase.Phase, From: clock.Latest(phase.From, from)})
		}
	}
	if !m.goneAt.After(until) {
		drawn.GoneAt = m.goneAt
	}
	if r := m.latest(); r != nil && !drawn.GoneAt.IsZero() {
		if drawn.Why = cmp.Or(r.Ending, r.Why); r.Outcome == Retired {
			drawn.Reason = r.Reason
		}
	}
	return drawn
}
