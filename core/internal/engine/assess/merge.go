package assess

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/sdk"
)

// This file merges the verdicts of all of a pool's plugins. No rule in it depends on their order.

// verdict is a repair or expiration verdict, and who gave it.
type verdict struct {
	decision.Finding
	by v1alpha1.Decider
}

func (as *Assessor) findRepair(m *fleet.Member) {
	var verdicts []verdict
	for _, answer := range m.Verdicts.Repair.Answers {
		for _, v := range answer.Verdicts {
			if v.Action == sdk.Ignore || v.Fallback && overruled(m.Verdicts.Repair, v.Condition) {
				continue
			}
			at := clock.Unix(v.At)
			if v.Condition == string(corev1.NodeReady) && as.fleet.Excused(m.Node) {
				at = clock.Latest(at, as.fleet.ExcusedUntil)
			}
			if m.Faults == nil {
				m.Faults = map[string]time.Time{}
			}
			m.Faults[v.Condition] = clock.Earliest(m.Faults[v.Condition], at)
			m.RepairKeep = max(m.RepairKeep, time.Duration(v.KeepSeconds)*time.Second)
			verdicts = append(verdicts, verdict{by: answer.By, Finding: decision.Finding{
				Reason: v1alpha1.Unhealthy, Action: v1alpha1.Action(v.Action), Mode: v1alpha1.Eventual, At: at,
				Grace: decision.GraceOf(v.GracePeriodSeconds), Condition: v.Condition, Priority: v.Priority, Keep: time.Duration(v.KeepSeconds) * time.Second,
				Why: cmp.Or(v.Why, fmt.Sprintf("policy %s finds %s", answer.By.Plugin, v.Condition)),
			}})
		}
	}
	for _, f := range dueAndNext(verdicts, as.clock.Now(), mergeRepairs) {
		if obstacle := as.rebootObstacle(m, clock.Latest(f.At, as.clock.Now())); f.Action == v1alpha1.Reboot && obstacle != "" {
			f.Action, f.Why = v1alpha1.Replace, f.Why+"; it is replaced, since "+obstacle
		}
		as.Add(m, f)
	}
}

// rebootObstacle says why the node would be replaced at that time instead of rebooted, if it would.
func (as *Assessor) rebootObstacle(m *fleet.Member, at time.Time) string {
	if !m.Pool.Capabilities.Reboot {
		return fmt.Sprintf("provider %s cannot reboot", m.Pool.Provider)
	}
	recent := 0
	for _, reboot := range m.Status.Reboots {
		if at.Sub(reboot.Time) < rebootsCountFor {
			recent++
		}
	}
	if recent >= maxReboots {
		return fmt.Sprintf("%d reboots within %s have not helped", recent, duration.Format(rebootsCountFor))
	}
	return ""
}

// A node that maxReboots within rebootsCountFor have not cured is replaced.
const (
	maxReboots      = 2
	rebootsCountFor = 24 * time.Hour
)

// overruled reports whether a fallback verdict gives way: to a specific verdict on the condition, or to a failed plugin that might have given one.
func overruled(hook decision.Hook[sdk.RepairVerdict], condition string) bool {
	return decision.MightName(hook, condition) || slices.ContainsFunc(hook.Answers, func(answer decision.Answer[sdk.RepairVerdict]) bool {
		return slices.ContainsFunc(answer.Verdicts, func(v sdk.RepairVerdict) bool {
			return v.Condition == condition && (!v.Fallback || v.Action == sdk.Ignore)
		})
	})
}

func mergeRepairs(due []verdict) decision.Finding {
	merged := slices.MinFunc(due, func(a, b verdict) int {
		return cmp.Or(decision.TrueFirst(a.Action == v1alpha1.Replace, b.Action == v1alpha1.Replace),
			b.Priority-a.Priority, a.At.Compare(b.At), cmp.Compare(a.Condition, b.Condition), cmp.Compare(a.Why, b.Why))
	}).Finding
	for _, v := range due {
		merged.Grace, merged.Priority = decision.Shortest(merged.Grace, v.Grace), max(merged.Priority, v.Priority)
		merged.Keep = max(merged.Keep, v.Keep)
		merged.DecidedBy = addDecider(merged.DecidedBy, v.by)
	}
	return merged
}

func (as *Assessor) findExpiry(m *fleet.Member) {
	var verdicts []verdict
	for _, answer := range m.Verdicts.Expiration.Answers {
		for _, v := range answer.Verdicts {
			verdicts = append(verdicts, verdict{by: answer.By, Finding: decision.Finding{
				Reason: v1alpha1.Expired, Mode: v1alpha1.Mode(v.Mode), At: clock.Unix(v.At), Grace: decision.GraceOf(v.GracePeriodSeconds),
				Why: cmp.Or(v.Why, fmt.Sprintf("policy %s expires it", answer.By.Plugin)),
			}})
		}
	}
	var early []verdict
	if l := as.lifetimeFor(m); l != nil && l.reason == v1alpha1.Expired && l.lifetime.forceAt.After(as.clock.Now()) {
		forceful := slices.DeleteFunc(slices.Clone(verdicts), func(v verdict) bool { return v.Mode != v1alpha1.Forceful || !v.At.Equal(l.lifetime.forceAt) })
		var graceful []verdict
		for _, v := range forceful {
			g, e := earlyVerdicts(v, l.earlyStart)
			graceful, early = append(graceful, g...), append(early, e...)
		}
		verdicts = append(verdicts, graceful...)
		if l.anyTimeAt.After(as.clock.Now()) {
			m.RecheckAt = clock.Earliest(m.RecheckAt, l.anyTimeAt)
		}
	}
	// The early Forceful verdict is merged separately, since the node may still go Gracefully while it waits for its round.
	for _, f := range slices.Concat(dueAndNext(verdicts, as.clock.Now(), mergeExpiries), dueAndNext(early, as.clock.Now(), mergeExpiries)) {
		as.Add(m, f)
	}
}

func mergeExpiries(due []verdict) decision.Finding {
	merged := slices.MinFunc(due, func(a, b verdict) int {
		return cmp.Or(decision.Strength(b.Mode)-decision.Strength(a.Mode), a.At.Compare(b.At), cmp.Compare(a.Why, b.Why))
	}).Finding
	for _, v := range due {
		if v.Mode == merged.Mode {
			merged.Grace, merged.DecidedBy = decision.Shortest(merged.Grace, v.Grace), addDecider(merged.DecidedBy, v.by)
		}
	}
	return merged
}

func addDecider(deciders []v1alpha1.Decider, by v1alpha1.Decider) []v1alpha1.Decider {
	at, found := slices.BinarySearchFunc(deciders, by, func(a, b v1alpha1.Decider) int { return strings.Compare(a.Plugin, b.Plugin) })
	if found {
		return deciders
	}
	return slices.Insert(deciders, at, by)
}

// dueAndNext returns up to two findings: one merged from the verdicts that are due, and one from those that fall due next.
func dueAndNext(verdicts []verdict, now time.Time, merge func([]verdict) decision.Finding) []decision.Finding {
	var due, next []verdict
	for _, v := range verdicts {
		switch {
		case !v.At.After(now):
			due = append(due, v)
		case len(next) == 0 || v.At.Equal(next[0].At):
			next = append(next, v)
		case v.At.Before(next[0].At):
			next = []verdict{v}
		}
	}
	var findings []decision.Finding
	for _, group := range [][]verdict{due, next} {
		if len(group) > 0 {
			findings = append(findings, merge(group))
		}
	}
	return findings
}

// Candidacy is the candidate hook's merged answer for one reason.
type Candidacy struct {
	Holds []decision.Blocker
	Taint corev1.TaintEffect
	Cost  float64
}

// CandidacyOf merges the candidate hook's verdicts on one reason.
func (as *Assessor) CandidacyOf(m *fleet.Member, reason v1alpha1.Reason) Candidacy {
	var merged Candidacy
	if m.Verdicts == nil {
		return merged
	}
	var costs []float64
	for _, answer := range m.Verdicts.Candidate.Answers {
		if answer.Err != nil {
			merged.Holds = append(merged.Holds, decision.Blocker{Kind: decision.PolicyError, Name: answer.By.Plugin, Why: answer.Err.Error(), Keeps: true})
		}
		var hold *decision.Blocker
		for _, v := range answer.Verdicts {
			if len(v.Reasons) > 0 && !slices.Contains(v.Reasons, sdk.Reason(reason)) {
				continue
			}
			costs = append(costs, v.Cost)
			if v.Taint == sdk.TaintNoSchedule || v.Taint == sdk.TaintPreferNoSchedule && merged.Taint == "" {
				merged.Taint = corev1.TaintEffect(v.Taint)
			}
			next := &decision.Blocker{Kind: decision.Policy, Name: answer.By.Plugin, Why: cmp.Or(v.Why, "the policy holds it"), Keeps: true}
			if !v.Hold {
				next.Until = clock.Unix(v.NotBefore)
			}
			if (v.Hold || next.Until.After(as.clock.Now())) && (hold == nil || decision.Outlasts(next, hold)) {
				hold = next
			}
		}
		if hold != nil {
			merged.Holds = append(merged.Holds, *hold)
		}
	}
	// Sorted, since a sum of floats depends on its order.
	slices.Sort(costs)
	for _, cost := range costs {
		merged.Cost += cost
	}
	slices.SortFunc(merged.Holds, decision.CompareBlockers)
	return merged
}
