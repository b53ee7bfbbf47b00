package admit

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Many nodes failing alike often means that the fault is not in the nodes, so repairs start one at a time and speed up as they work.
// Restraint is worked out from the repair records on Tenures and stores nothing, so it can never disagree with them.

// laneKey groups a pool's repairs by zone and condition. Each lane has its own width: how many repairs may be unproven at once.
type laneKey struct{ zone, condition string }

type lane struct {
	unproven    view.Set
	width       int
	pausedUntil time.Time
}

type restraint struct {
	lanes map[laneKey]*lane
}

// laneEvent is a repair's start or its outcome, or the failure of one of its launches.
type laneEvent struct {
	at time.Time
	// open is the change in the number of unproven repairs.
	open    int
	outcome v1alpha1.RepairOutcome
}

func (ad *Admission) restraintOf(p *pools.Pool) *restraint {
	t := ad.tallyOf(p)
	if t.restraint != nil {
		return t.restraint
	}
	t.restraint = &restraint{lanes: map[laneKey]*lane{}}
	events := map[laneKey][]laneEvent{}
	for _, name := range sets.List(ad.fleet.Repairs) {
		tenure := ad.view.Tenure(name)
		if tenure == nil || tenure.Spec.Pool != p.Name || tenure.Status.Repair == nil {
			continue
		}
		repair := tenure.Status.Repair
		key := laneKey{tenure.Status.Zone, repair.Condition}
		events[key] = append(events[key], laneEvent{at: repair.StartedAt.UTC(), open: 1})
		if repair.Outcome == "" {
			t.restraint.lane(key).unproven.Insert(name)
		} else {
			events[key] = append(events[key], laneEvent{at: view.TimeOf(repair.SettledAt), open: -1, outcome: repair.Outcome})
		}
		for _, replacement := range ad.view.Replacements(name) {
			if at := view.TimeOf(replacement.Status.Launch.FailedAt); !at.IsZero() {
				events[key] = append(events[key], laneEvent{at: at, outcome: v1alpha1.RepairFailed})
			}
		}
	}
	for key, history := range events {
		t.restraint.lane(key).replay(history, ad.clock.Now(), ad.clock.Waits)
	}
	return t.restraint
}

func (r *restraint) lane(key laneKey) *lane {
	if r.lanes[key] == nil {
		r.lanes[key] = &lane{unproven: view.Set{}, width: 1}
	}
	return r.lanes[key]
}

func (l *lane) replay(history []laneEvent, now time.Time, waits clock.Waits) {
	slices.SortStableFunc(history, func(a, b laneEvent) int { return a.at.Compare(b.at) })
	var open, proven, failures int
	var last time.Time
	for _, event := range append(history, laneEvent{at: now}) {
		if open == 0 && event.at.Sub(last) >= waits.RestraintReset {
			l.width, proven, failures = 1, 0, 0
		}
		open, last = open+event.open, event.at
		switch event.outcome {
		case v1alpha1.RepairProven:
			if failures, proven = 0, proven+1; proven >= l.width {
				l.width, proven = 2*l.width, 0
			}
		case v1alpha1.RepairFailed:
			l.width, proven, failures = 1, 0, failures+1
			l.pausedUntil = event.at.Add(clock.Doubled(waits.FailurePause, failures, 10*waits.FailurePause))
		}
	}
}

func (ad *Admission) restrained(m *fleet.Member, f *decision.Finding) []decision.Blocker {
	l := ad.restraintOf(m.Pool).lane(laneKey{m.Node.Zone(), f.Condition})
	blocker := decision.Blocker{Kind: decision.Restraint, Name: m.Pool.Name}
	taken := len(l.unproven)
	if l.unproven.Has(m.TenureName()) {
		taken--
	}
	switch {
	case ad.clock.Now().Before(l.pausedUntil):
		blocker.Until, blocker.Why = l.pausedUntil, fmt.Sprintf("a replacement for %s has just failed", f.Condition)
	case taken >= l.width:
		blocker.Why = fmt.Sprintf("%d of %s in zone %q may be under repair until one is proven", l.width, f.Condition, m.Node.Zone())
	default:
		return nil
	}
	return []decision.Blocker{blocker}
}
