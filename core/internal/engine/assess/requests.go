package assess

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/request"
)

// openRequest returns what is asked of the node and still calls for a finding.
func openRequest(m *fleet.Member) (r request.Request, faults []string) {
	r, faults = request.Of(m.Node.Annotations)
	// Whatever else is under way ends this boot too, and a reboot must not change that retirement's reason.
	overtaken := m.Retiring() && !m.RebootsAsPlanned() || m.DeletedByHand()
	if r.Action() == v1alpha1.Reboot && (r.RebootFrom != m.Node.BootID || overtaken) {
		return request.Request{}, faults
	}
	return r, faults
}

func (as *Assessor) findRequest(m *fleet.Member) {
	r, faults := openRequest(m)
	for _, fault := range faults {
		m.Warnings = append(m.Warnings, "node "+m.Node.Name+": "+fault)
	}
	if r.Action() == v1alpha1.Reboot && m.Status.Phase == v1alpha1.Rebooting {
		return
	}
	f := decision.Finding{Reason: v1alpha1.Requested, Action: r.Action(), Mode: r.Mode, Grace: decision.NoGrace, Why: "its retirement was asked for"}
	if f.Action == v1alpha1.Reboot {
		f.Why = "its reboot was asked for"
	}
	if f.Mode != v1alpha1.Forceful {
		if f.Roll, f.By = r.Roll, r.By; !r.By.IsZero() {
			f.Why += ", by " + clock.Text(r.By)
			date, _ := as.dateOf(m)
			as.Add(m, as.findRound(m, f, date))
		}
		if as.fleet.Preview && f.Roll {
			f.Outlook = as.outlook(m, &f)
		}
		if m.DeletedByHand() {
			f.Mode, f.Why, f.Roll = v1alpha1.Eventual, "its Node was deleted", false
		}
	}
	if f.Mode != "" {
		as.Add(m, f)
	}
}

// dateOf returns the date of the node's request.
func (as *Assessor) dateOf(m *fleet.Member) (l lifetime, found bool) {
	r, _ := openRequest(m)
	if r.By.IsZero() || r.Mode == v1alpha1.Forceful {
		return l, false
	}
	return as.lifetimeUntil(m, &decision.Finding{Reason: v1alpha1.Requested, Action: r.Action(), By: r.By}), true
}

// lifetimeUntil treats a finding's date as a maxAge. It has no createdAt, since a roll need not wait for half of a node's life.
func (as *Assessor) lifetimeUntil(m *fleet.Member, f *decision.Finding) lifetime {
	grace := m.Pool.GraceWith(decision.NoGrace)
	l := lifetime{node: m.Node.Name, reason: f.Reason, forceAt: f.By.Add(-grace), grace: grace, gates: m.GateTime(f)}
	if f.Action == v1alpha1.Reboot {
		l.reboot = as.clock.Waits.Reboot
	}
	return l
}

// findRound adds the Forceful finding for the node's round before a date, and returns the one for the last moment.
func (as *Assessor) findRound(m *fleet.Member, gentle decision.Finding, date lifetime) (last decision.Finding) {
	forceful := verdict{Finding: gentle}
	forceful.Mode, forceful.At = v1alpha1.Forceful, date.forceAt
	if l := as.lifetimeFor(m); l != nil && l.lifetime == date && date.forceAt.After(as.clock.Now()) {
		_, early := earlyVerdicts(forceful, l.earlyStart)
		for _, v := range early {
			as.Add(m, v.Finding)
		}
		if l.anyTimeAt.After(as.clock.Now()) {
			m.RecheckAt = clock.Earliest(m.RecheckAt, l.anyTimeAt)
		}
	}
	return forceful.Finding
}

// outlook says what a roll's date, or its lack of one, leaves of the pool's windows and gates.
func (as *Assessor) outlook(m *fleet.Member, f *decision.Finding) (o decision.Outlook) {
	if l := as.lifetimeFor(m); l != nil && l.reason == v1alpha1.Requested {
		o.NoWindow, o.Hurried = l.missesWindows, !l.anyTimeAt.After(as.clock.Now())
	} else {
		o.NoWindow = !m.Pool.Budgets.EverOpen(as.clock.Now(), v1alpha1.Requested)
	}
	// Under a deadline, the drain keeps half of the grace period.
	if !f.By.IsZero() && m.GateTime(f) > m.Pool.GraceWith(decision.NoGrace)/2 {
		for _, gate := range m.Gates(f) {
			o.LongGates = append(o.LongGates, gate.Name)
		}
	}
	return o
}

// rebootBlockers holds back a planned reboot that cannot work. One failure stops all of a pool's, whatever
// their date, since the cause may be the kernel that they would all boot.
func (as *Assessor) rebootBlockers(m *fleet.Member) []decision.Blocker {
	if !m.Pool.Capabilities.Reboot {
		return []decision.Blocker{{Kind: decision.NoReboot, Name: m.Pool.Name, Why: fmt.Sprintf("provider %s cannot reboot", m.Pool.Provider), Keeps: true}}
	}
	for _, name := range sets.List(as.fleet.FailedReboots) {
		if t := as.view.Tenure(name); t != nil && t.Spec.Pool == m.Pool.Name && t.Status.FailedReboot != nil && fleet.StaysForNow(t) {
			return []decision.Blocker{{Kind: decision.RebootFailed, Name: t.Status.NodeName, Why: t.Status.FailedReboot.Why, Keeps: true}}
		}
	}
	return nil
}

// rebootsAhead reports whether the pool has planned reboots to do. A node that was launched to make room for one serves the rest too.
func (as *Assessor) rebootsAhead(p *pools.Pool) bool {
	for _, m := range as.fleet.In(p) {
		if m.RebootsAsPlanned() || slices.ContainsFunc(m.Due, func(f decision.Finding) bool { return f.PlannedReboot() && !decision.AnyKeeps(f.BlockedBy) }) {
			return true
		}
	}
	return false
}
