package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/sdk"
)

// This file merges the verdicts of all of a pool's plugins. No rule in it depends on their order.

// verdict is a repair or expiration verdict, and who gave it.
type verdict struct {
	Finding
	by v1alpha1.Decider
}

func (s *step) findRepair(m *member) {
	var verdicts []verdict
	for _, answer := range m.verdicts.Repair.Answers {
		for _, v := range answer.Verdicts {
			if v.Action == sdk.Ignore || v.Fallback && overruled(m.verdicts.Repair, v.Condition) {
				continue
			}
			at := unix(v.At)
			if v.Condition == string(corev1.NodeReady) && s.excused(m.node) {
				at = latest(at, s.silenceExcusedUntil)
			}
			if m.ailments == nil {
				m.ailments = map[string]time.Time{}
			}
			m.ailments[v.Condition] = Earliest(m.ailments[v.Condition], at)
			verdicts = append(verdicts, verdict{by: answer.By, Finding: Finding{
				Reason: v1alpha1.Unhealthy, Action: v1alpha1.Action(v.Action), Mode: v1alpha1.Eventual, At: at,
				Grace: graceOf(v.GracePeriodSeconds), condition: v.Condition, priority: v.Priority,
				Why: cmp.Or(v.Why, fmt.Sprintf("policy %s finds %s", answer.By.Plugin, v.Condition)),
			}})
		}
	}
	for _, f := range dueAndNext(verdicts, s.now, mergeRepairs) {
		if obstacle := s.rebootObstacle(m, latest(f.At, s.now)); f.Action == v1alpha1.Reboot && obstacle != "" {
			f.Action, f.Why = v1alpha1.Replace, f.Why+"; it is replaced, since "+obstacle
		}
		s.add(m, f)
	}
}

// overruled reports whether a fallback gives way: to a verdict that knows the condition better, or to a failed plugin that might have.
func overruled(hook Hook[sdk.RepairVerdict], condition string) bool {
	return mightName(hook, condition) || slices.ContainsFunc(hook.Answers, func(answer Answer[sdk.RepairVerdict]) bool {
		return slices.ContainsFunc(answer.Verdicts, func(v sdk.RepairVerdict) bool {
			return v.Condition == condition && (!v.Fallback || v.Action == sdk.Ignore)
		})
	})
}

// mightName reports whether a plugin failed that could have had something to say of the condition.
func mightName(hook Hook[sdk.RepairVerdict], condition string) bool {
	return slices.ContainsFunc(hook.Answers, func(answer Answer[sdk.RepairVerdict]) bool {
		return answer.Err != nil && (len(answer.Conditions) == 0 || slices.Contains(answer.Conditions, condition))
	})
}

func mergeRepairs(due []verdict) Finding {
	merged := slices.MinFunc(due, func(a, b verdict) int {
		return cmp.Or(compareTrueFirst(a.Action == v1alpha1.Replace, b.Action == v1alpha1.Replace),
			b.priority-a.priority, a.At.Compare(b.At), cmp.Compare(a.condition, b.condition), cmp.Compare(a.Why, b.Why))
	}).Finding
	for _, v := range due {
		merged.Grace, merged.priority = shortest(merged.Grace, v.Grace), max(merged.priority, v.priority)
		merged.DecidedBy = addDecider(merged.DecidedBy, v.by)
	}
	return merged
}

func (s *step) findExpiry(m *member) {
	var verdicts []verdict
	for _, answer := range m.verdicts.Expiration.Answers {
		for _, v := range answer.Verdicts {
			verdicts = append(verdicts, verdict{by: answer.By, Finding: Finding{
				Reason: v1alpha1.Expired, Mode: v1alpha1.Mode(v.Mode), At: unix(v.At), Grace: graceOf(v.GracePeriodSeconds),
				Why: cmp.Or(v.Why, fmt.Sprintf("policy %s expires it", answer.By.Plugin)),
			}})
		}
	}
	var early []verdict
	if l := m.pool.lifetimes.byNode[m.node.Name]; l != nil && l.lifetime.forceAt.After(s.now) {
		forceful := slices.DeleteFunc(slices.Clone(verdicts), func(v verdict) bool { return v.Mode != v1alpha1.Forceful || !v.At.Equal(l.lifetime.forceAt) })
		var gentle []verdict
		for _, v := range forceful {
			g, e := aheadOf(v, l.headStart)
			gentle, early = append(gentle, g...), append(early, e...)
		}
		verdicts = append(verdicts, gentle...)
		if l.anyTimeAt.After(s.now) {
			m.recheck(l.anyTimeAt)
		}
	}
	// The early one stands apart, since the node may still go gently while it waits for its round.
	for _, f := range slices.Concat(dueAndNext(verdicts, s.now, mergeExpiries), dueAndNext(early, s.now, mergeExpiries)) {
		s.add(m, f)
	}
}

func mergeExpiries(due []verdict) Finding {
	merged := slices.MinFunc(due, func(a, b verdict) int {
		return cmp.Or(strength(b.Mode)-strength(a.Mode), a.At.Compare(b.At), cmp.Compare(a.Why, b.Why))
	}).Finding
	for _, v := range due {
		if v.Mode == merged.Mode {
			merged.Grace, merged.DecidedBy = shortest(merged.Grace, v.Grace), addDecider(merged.DecidedBy, v.by)
		}
	}
	return merged
}

// dueAndNext merges the verdicts that are due, and apart from them those that fall due next.
func dueAndNext(verdicts []verdict, now time.Time, merge func([]verdict) Finding) []Finding {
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
	var findings []Finding
	for _, group := range [][]verdict{due, next} {
		if len(group) > 0 {
			findings = append(findings, merge(group))
		}
	}
	return findings
}

// candidacy is what the candidate hook makes of one reason.
type candidacy struct {
	holds []Blocker
	taint corev1.TaintEffect
	cost  float64
}

func (e *Engine) candidacyOf(m *member, reason v1alpha1.Reason) candidacy {
	var merged candidacy
	if m.verdicts == nil {
		return merged
	}
	var costs []float64
	for _, answer := range m.verdicts.Candidate.Answers {
		if answer.Err != nil {
			merged.holds = append(merged.holds, Blocker{Kind: PolicyError, Name: answer.By.Plugin, Why: answer.Err.Error(), keeps: true})
		}
		var hold *Blocker
		for _, v := range answer.Verdicts {
			if len(v.Reasons) > 0 && !slices.Contains(v.Reasons, sdk.Reason(reason)) {
				continue
			}
			costs = append(costs, v.Cost)
			if v.Taint == sdk.TaintNoSchedule || v.Taint == sdk.TaintPreferNoSchedule && merged.taint == "" {
				merged.taint = corev1.TaintEffect(v.Taint)
			}
			next := &Blocker{Kind: Policy, Name: answer.By.Plugin, Why: cmp.Or(v.Why, "the policy holds it"), keeps: true}
			if !v.Hold {
				next.Until = unix(v.NotBefore)
			}
			if (v.Hold || next.Until.After(e.now)) && (hold == nil || outlasts(next, hold)) {
				hold = next
			}
		}
		if hold != nil {
			merged.holds = append(merged.holds, *hold)
		}
	}
	// Sorted, since a sum of floats depends on its order.
	slices.Sort(costs)
	for _, cost := range costs {
		merged.cost += cost
	}
	slices.SortFunc(merged.holds, compareBlockers)
	return merged
}

// outlasts takes a blocker with no known end to last longest.
func outlasts(a, b *Blocker) bool {
	return cmp.Or(compareTrueFirst(a.Until.IsZero(), b.Until.IsZero()), b.Until.Compare(a.Until), cmp.Compare(a.Why, b.Why)) < 0
}
