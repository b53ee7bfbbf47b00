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
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/sdk"
)

// This file merges the verdicts of all of a pool's plugins. No rule in it depends on their order.

// verdict is a repair or expiration verdict, and who gave it.
type verdict struct {
	decision.Finding
	by     v1alpha1.Decider
	powers decision.Powers
}

// findRepair merges the faults that a plugin alone vouches for apart from the others, so that they never borrow a deadline.
func (as *Assessor) findRepair(m *fleet.Member) {
	byMode := map[v1alpha1.Mode][]verdict{}
	for _, answer := range m.Verdicts.Repair.Answers {
		for _, v := range answer.Verdicts {
			if v.Action != sdk.Ignore && (!v.Fallback || !overruled(m, answer.By, v)) {
				repair := as.repairOf(m, answer, v)
				as.noteFault(m, &repair.Finding)
				byMode[repair.Mode] = append(byMode[repair.Mode], repair)
			}
		}
	}
	for i := range byMode[v1alpha1.Eventual] {
		// A longer grace period would put the repair off as surely as a hold.
		if v := &byMode[v1alpha1.Eventual][i]; !m.MayPutOff(v.powers, &v.Finding) && v.Grace > m.Pool.GraceWith(decision.NoGrace) {
			v.Grace = decision.NoGrace
		}
	}
	if m.Reported.Has(string(corev1.NodeReady)) && !m.Retiring() {
		// Kubernetes soon deletes such a node's pods, and their protections with them. It gets the time that its real fault allows.
		delete(byMode, v1alpha1.Graceful)
	}
	now := as.clock.Now()
	for _, f := range slices.Concat(dueAndNext(byMode[v1alpha1.Eventual], now, mergeRepairs), dueAndNext(byMode[v1alpha1.Graceful], now, mergeRepairs)) {
		if f.Unreported() {
			f.Why += "; it is Graceful, since the node does not report " + f.Condition + " as a fault and the plugin lacks allowForceful"
		}
		if obstacle := as.rebootObstacle(m, clock.Latest(f.At, now)); f.Action == v1alpha1.Reboot && obstacle != "" {
			f.Action, f.Why = v1alpha1.Replace, f.Why+"; it is replaced, since "+obstacle
		}
		as.Add(m, f)
	}
}

func (as *Assessor) repairOf(m *fleet.Member, answer decision.Answer[sdk.RepairVerdict], v sdk.RepairVerdict) verdict {
	f := decision.Finding{
		Reason: v1alpha1.Unhealthy, Action: v1alpha1.Action(v.Action), Mode: v1alpha1.Graceful, At: clock.Unix(v.At),
		Grace: decision.GraceOf(v.GracePeriodSeconds), Condition: v.Condition, Priority: v.Priority, Keep: time.Duration(v.KeepSeconds) * time.Second,
		Why: cmp.Or(v.Why, fmt.Sprintf("policy %s finds %s", answer.By.Plugin, v.Condition)),
	}
	if v.Condition == string(corev1.NodeReady) && as.fleet.Excused(m.Node) {
		f.At = clock.Latest(f.At, as.fleet.ExcusedUntil)
	}
	// The time for which an instance was stopped is no sign that it will not boot.
	f.At = clock.Latest(f.At, as.fleet.BootedBy(m.Node))
	if answer.AllowForceful || slices.ContainsFunc(as.view.Conditions(m.Node), func(c view.Condition) bool { return c.Type == v.Condition && c.Fault() }) {
		f.Mode = v1alpha1.Eventual
	}
	return verdict{Finding: f, by: answer.By, powers: answer.Powers}
}

func (as *Assessor) noteFault(m *fleet.Member, f *decision.Finding) {
	if m.Faults == nil {
		m.Faults, m.Reported = map[string]time.Time{}, view.Set{}
	}
	m.Faults[f.Condition] = clock.Earliest(m.Faults[f.Condition], f.At)
	if !f.Unreported() || !f.At.After(as.clock.Now()) {
		m.RepairKeep = max(m.RepairKeep, f.Keep)
	}
	if !f.Unreported() {
		m.Reported.Insert(f.Condition)
		m.NotReadyDue = m.NotReadyDue || f.Condition == string(corev1.NodeReady) && !m.Node.Ready() && !f.At.After(as.clock.Now())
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
// It warns of each plugin that would have put the repair off, had it been allowed to.
func overruled(m *fleet.Member, by v1alpha1.Decider, fallback sdk.RepairVerdict) bool {
	var refused []string
	for _, answer := range m.Verdicts.Repair.Answers {
		specific := slices.DeleteFunc(slices.Clone(answer.Verdicts), func(v sdk.RepairVerdict) bool {
			return v.Condition != fallback.Condition || v.Fallback && v.Action != sdk.Ignore
		})
		asSoon := func(v sdk.RepairVerdict) bool {
			return v.At <= fallback.At && (v.Action == sdk.Replace || v.Action == fallback.Action)
		}
		switch {
		case len(specific) == 0 && !answer.MightName(fallback.Condition):
		case answer.By == by || answer.MayOverrule(fallback.Condition):
			return true
		case !slices.ContainsFunc(specific, asSoon):
			refused = append(refused, answer.By.Plugin)
		}
	}
	for _, plugin := range refused {
		warnOfNotReady(m, plugin)
	}
	return false
}

func warnOfNotReady(m *fleet.Member, plugin string) {
	warning := fmt.Sprintf("node %s: plugin %s may not put off the repair of a node that is not Ready, so that goes ahead: "+
		"to allow it, give the plugin allowHoldNotReady: true in tenure.yaml", m.Node.Name, plugin)
	if !slices.Contains(m.Warnings, warning) {
		m.Warnings = append(m.Warnings, warning)
	}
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
