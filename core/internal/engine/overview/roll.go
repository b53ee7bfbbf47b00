package overview

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/admit"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

// This file keeps the record of a pool's roll. Tenures will not do for that: a reboot leaves none, and a roll may outlast them.

const (
	// assumedPace is about what a launch and a short drain take. It serves until one of the pool's nodes has been through a roll.
	assumedPace = 5 * time.Minute
	recentTurns = 10
)

// turn is a node of a roll that holds a slot.
type turn struct {
	pool               *pools.Pool
	reason             v1alpha1.Reason
	startedAt, endedAt time.Time
	rebooting          bool
}

// followTurns counts the nodes that are done. Each node that holds a slot is a member of every step.
func (o *Overview) followTurns() {
	var turns map[string]turn
	for _, m := range o.fleet.Members {
		status := &m.Status
		if m.Tenure == nil || m.Pool == nil || m.Pool.Source == nil || status.Phase == v1alpha1.Active && len(o.turns) == 0 {
			continue
		}
		slot, holds := o.admission.SlotOf(m)
		t, known := o.turns[m.Tenure.Name]
		if !known && admit.Rolls(slot.Reason) && status.Retirement.StartedAt != nil && (status.Phase != v1alpha1.Terminating || status.Retirement.ReplacementOwed) {
			t, known = turn{pool: m.Pool, reason: slot.Reason, startedAt: status.Retirement.StartedAt.UTC()}, true
		}
		if known && holds && slot.Reason != "" {
			if turns == nil {
				turns = map[string]turn{}
			}
			t.rebooting = t.rebooting || status.Phase == v1alpha1.Rebooting
			turns[m.Tenure.Name] = t
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.turns)) {
		if _, goesOn := turns[name]; !goesOn {
			o.endTurn(o.turns[name], o.fleet.View.Tenure(name))
		}
	}
	o.turns = turns
}

// endTurn does not count a retirement that was called off, or a reboot that failed.
func (o *Overview) endTurn(t turn, tenure *v1alpha1.Tenure) {
	if tenure == nil || o.fleet.Pools.Named(t.pool.Name) != t.pool || fleet.StaysForNow(tenure) && (!t.rebooting || tenure.Status.FailedReboot != nil) {
		return
	}
	s := o.surveyOf(t.pool)
	t.endedAt = o.fleet.Clock.Now()
	s.done, s.urgent = append(s.done, t), true
}

// measureRoll returns the pool's roll as it stands now, or the last one if none is under way. done are the turns that have ended since last.
func (o *Overview) measureRoll(p *pools.Pool, last *v1alpha1.Roll, done []turn) *v1alpha1.Roll {
	now := o.fleet.Clock.Now()
	roll := continued(last, now)
	for _, t := range done {
		roll.StartedAt = *clock.Stamp(clock.Earliest(roll.StartedAt.Time, t.startedAt))
		roll.Done, roll.Reasons = roll.Done+1, sets.List(sets.New(roll.Reasons...).Insert(t.reason))
		recent := roll.Recent[max(0, len(roll.Recent)-recentTurns+1):]
		roll.Recent = append(slices.Clone(recent), v1alpha1.RollTurn{StartedAt: *clock.Stamp(t.startedAt), EndedAt: *clock.Stamp(t.endedAt)})
	}
	ahead := o.lookAhead(p, roll)
	switch {
	case !ahead.empty():
		ahead.describe(roll)
	case len(done) == 0 && (last == nil || last.EndedAt != nil):
		return last
	case !ahead.unsure:
		roll.EndedAt = clock.Stamp(now)
	}
	return roll
}

// continued returns what lasts of a roll's record, or begins a new roll if that one has ended.
func continued(last *v1alpha1.Roll, now time.Time) *v1alpha1.Roll {
	switch {
	case last == nil:
		return &v1alpha1.Roll{StartedAt: *clock.Stamp(now)}
	case last.EndedAt != nil:
		return &v1alpha1.Roll{StartedAt: *clock.Stamp(now), Recent: last.Recent}
	default:
		return &v1alpha1.Roll{StartedAt: last.StartedAt, Reasons: last.Reasons, Done: last.Done, Recent: last.Recent}
	}
}

// paceOf returns how long a node holds its slot, and how long the slot then stays empty, as while moved pods start.
// It takes medians, since a few turns will have spanned a pause or waited for a window. Gaps beyond longestGap have such a cause.
func paceOf(roll *v1alpha1.Roll, longestGap time.Duration) (each, gap time.Duration) {
	var lengths, gaps []time.Duration
	for _, t := range roll.Recent {
		lengths = append(lengths, t.EndedAt.Sub(t.StartedAt.Time))
		var before time.Time
		for _, other := range roll.Recent {
			if !other.EndedAt.After(t.StartedAt.Time) && other.EndedAt.After(roll.StartedAt.Time) {
				before = clock.Latest(before, other.EndedAt.Time)
			}
		}
		if !before.IsZero() && t.StartedAt.Sub(before) < longestGap {
			gaps = append(gaps, t.StartedAt.Sub(before))
		}
	}
	return max(time.Second, median(lengths, assumedPace)), median(gaps, 0)
}

// strideOf is the mean time from one node to the next, less the long gaps. It is false unless the roll's recent turns outnumber those under way.
func strideOf(roll *v1alpha1.Roll, underWay int, longestGap time.Duration) (time.Duration, bool) {
	turns := slices.DeleteFunc(slices.Clone(roll.Recent), func(t v1alpha1.RollTurn) bool { return !t.EndedAt.After(roll.StartedAt.Time) })
	if len(turns) <= underWay {
		return 0, false
	}
	slices.SortFunc(turns, func(a, b v1alpha1.RollTurn) int { return a.StartedAt.Compare(b.StartedAt.Time) })
	var busy time.Duration
	var counted time.Time
	for _, t := range turns {
		if t.StartedAt.Sub(counted) >= longestGap {
			counted = t.StartedAt.Time
		}
		busy, counted = busy+max(0, t.EndedAt.Sub(counted)), clock.Latest(counted, t.EndedAt.Time)
	}
	return busy / time.Duration(len(turns)), true
}

func median(all []time.Duration, ifNone time.Duration) time.Duration {
	if len(all) == 0 {
		return ifNone
	}
	slices.Sort(all)
	return all[(len(all)-1)/2]
}
