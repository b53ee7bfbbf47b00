package lifecycle

import (
	"errors"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Conclude ends a step. It brings each node's marks and each Tenure in line with the decisions, which are
// keyed by node name. planned says whether consolidation has made its first plan.
func (lc *Lifecycle) Conclude(decisions map[string]*decision.Node, planned bool) {
	lc.tainting = nil
	for _, m := range lc.fleet.Members {
		if m.Node != nil {
			concluding{lc.of(m), decisions[m.Node.Name], planned}.mark()
			lc.of(m).clearReboot()
			lc.of(m).followReservation()
		}
	}
	for _, m := range lc.fleet.Members {
		concluding{lc.of(m), decisions[m.Name()], planned}.record()
	}
}

// concluding is a node and the step's decision on it, which is nil unless a pool holds the node.
type concluding struct {
	*node
	decision *decision.Node
	planned  bool
}

// mark works the node's marks out afresh, so that none outlasts its reason.
func (m concluding) mark() {
	// Marks change only once the Tenure that calls for them is stored, so that a restart finds a reason for each.
	if m.WritePending || m.Retiring() != m.StoredPhase.Underway() || m.Pool != nil && m.fleet.MayBeLaunching(m.Member) || m.awaitsProviderID() {
		m.KeepWatching()
		return
	}
	marks, labels, spent := m.marks(), missingLabels(m.Member), m.spentGateAnnotations()
	if m.Node.Bears(marks) && len(labels)+len(spent) == 0 {
		return
	}
	m.KeepWatching()
	if marks.CandidateEffect != "" && m.Node.Marks.CandidateEffect == "" {
		m.tainting = append(m.tainting, m.Node.Name)
	}
	if len(marks.Shield) == 0 && len(m.Node.Marks.Shield) > 0 && m.Status.Launch != nil && !m.unshield() {
		marks.Shield = m.Node.Marks.Shield
	}
	if !m.Node.Bears(marks) || len(labels)+len(spent) > 0 {
		class := call.Bookkeeping
		if m.Retiring() || marks.CandidateEffect != "" || m.Node.Marks.Retiring {
			class = call.ClassOf(&m.Status)
		} else if m.Node.Marks.Reserved != "" {
			class = call.ForLaunch
		}
		m.Store.EditNode(m.Member, class, call.NodeEdit{Marks: new(marks), Labels: labels, DropAnnotations: spent})
	}
}

// awaitsProviderID reports whether a reserved node cannot be matched with its launch yet. A cloud controller may set the ID a moment after it registers.
func (m concluding) awaitsProviderID() bool {
	return m.Node.Marks.Reserved != "" && m.Node.ProviderID == "" && m.Pool != nil && m.Pool.Enforces && !m.Pool.Paused &&
		!m.clock.Reached(m.Node.CreatedAt.Add(m.clock.Waits.Lag))
}

func (m concluding) marks() view.Marks {
	status, has := &m.Status, m.Node.Marks
	if !m.Enforced() && m.staysKept() {
		// The machine may be broken, so it stays out of service. Nothing would act on the finalizer.
		has.Finalizer, has.Reserved = false, ""
		return has
	}
	if m.Pool == nil || !m.Enforced() && status.Phase != v1alpha1.Terminating {
		return view.Marks{}
	}
	marks := view.Marks{Finalizer: m.Launched(), Reserved: m.reservation}
	if status.Phase == v1alpha1.Terminating {
		marks.Finalizer = terminating{m.node}.needsFinalizer()
	}
	if m.Retiring() && status.Action != v1alpha1.Reboot && status.Action != v1alpha1.Remove || m.fleet.StandsIn(m.Member) {
		marks.Shield = m.Pool.Capabilities.Shield
	}
	switch {
	case m.Retiring():
		marks.Retiring, marks.OutOfBalancers = true, has.OutOfBalancers || m.leaveBalancers || m.Kept() || status.Phase == v1alpha1.Terminating && m.fleet.Live(m.Node)
		// The cordon waits for the drain to be stored, so that one patch carries the drain's other marks too.
		marks.Cordon = m.StoredPhase != v1alpha1.Replacing || has.Cordon
		marks.Gate = m.storedGate()
		if m.Paused() {
			marks.Retiring, marks.OutOfBalancers, marks.Cordon = has.Retiring, has.OutOfBalancers, has.Cordon
			if !has.Retiring {
				marks.CandidateReason, marks.CandidateEffect = has.CandidateReason, has.CandidateEffect
			}
		}
	case status.Phase == v1alpha1.Launching && m.Tenure != nil && !fleet.FailedAt(&m.Tenure.Status).IsZero() && !m.Paused():
		marks.Retiring = true
	case m.Closed() && m.sizeUnknown(), !m.Closed() && m.candidacyUnknown():
		marks.CandidateReason, marks.CandidateEffect = has.CandidateReason, has.CandidateEffect
	case m.decision.Taint != "":
		marks.CandidateReason, marks.CandidateEffect = m.decision.TaintFor, m.decision.Taint
	}
	return marks
}

// candidacyUnknown reports whether too little is known just now to make the node a Candidate, or to stop it being one.
func (m concluding) candidacyUnknown() bool {
	v, reason := m.Verdicts, m.Node.Marks.CandidateReason
	return m.InService() && (m.undecided || v == nil || v.Candidate.Outdated || v.Expiration.Outdated ||
		reason == v1alpha1.Drifted && m.decision.CandidateFor == "" && m.Pool.AwaitsFirstPoll() ||
		reason.Consolidates() && m.decision.CandidateFor == "" && m.awaitsFirstPlan())
}

// awaitsFirstPlan reports whether consolidation has yet to say which of the pool's nodes can go, as after a restart.
func (m concluding) awaitsFirstPlan() bool {
	return m.Pool.When != v1alpha1.WhenNever && !m.planned && m.Pool.DescribeErr == nil && m.Pool.Fault == nil
}

// sizeUnknown reports whether the verdicts or the prices that judge an oversized node are still awaited, as after a restart.
func (m concluding) sizeUnknown() bool {
	p := m.Pool
	return m.InService() && p.Launch != nil && !p.Paused && p.Fault == nil && p.DescribeErr == nil && (p.Catalogue == nil || m.Verdicts == nil)
}

// unshield has the provider remove its own copy of the shield, and reports whether that is done.
// That comes first, or the provider could put the shield back on the Node.
func (m *node) unshield() bool {
	provider := m.pools.Provider(m.Status.Provider)
	if m.progress.unshielded || provider == nil || len(provider.Capabilities().Shield) == 0 {
		return true
	}
	c := call.Call{
		Key: call.Key{Kind: call.Unshield, Subject: m.Node.Name}, Class: call.Bookkeeping,
		Provider: m.Status.Provider, Pool: pools.ForProvider(m.view, m.Tenure.Spec.Pool), Node: m.fleet.ForProvider(m.Member),
	}
	m.Calls.Request(c, func(r call.Result) { m.progress.unshielded = r.Err == nil || errors.Is(r.Err, providers.ErrNotFound) })
	return false
}
