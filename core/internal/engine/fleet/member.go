package fleet

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Member is a node and its Tenure as one step sees them. Either may be missing.
type Member struct {
	Node   *view.Node
	Tenure *v1alpha1.Tenure
	// Pool is nil for a node that no pool holds.
	Pool *pools.Pool
	// SetAsideFrom is the pool that would hold the node, were its instance not in a warm pool or just back from one.
	SetAsideFrom *pools.Pool
	// Status is what the Tenure should say after this step. Only package lifecycle changes it.
	// It shares its pointers with the stored status, so what they point to is replaced and never edited.
	Status v1alpha1.TenureStatus
	// StoredPhase is the phase that the step began with.
	StoredPhase v1alpha1.Phase
	// WritePending means that a write of the Tenure has no known outcome yet, so nothing may act on what that write says.
	WritePending bool
	Assessment

	busy bool
}

// Assessment is what package assess has found out about a node. No other package changes it.
type Assessment struct {
	// Verdicts is nil until the policies have been asked.
	Verdicts *decision.Verdicts
	// Due and Upcoming are in order of rank.
	Due, Upcoming []decision.Finding
	// AboutToGoFor is the reason for which pods that moved to the node would soon have to move again, if there is one.
	// It is never a fault or a consolidation.
	AboutToGoFor v1alpha1.Reason
	// Faults are the conditions that the node is to be repaired for, each with when it falls due.
	Faults map[string]time.Time
	// Reported are those of the Faults that call for an Eventual repair. The rest are a plugin's word alone.
	Reported view.Set
	// NotReadyDue means that the node is not Ready, and that its repair for that is due.
	NotReadyDue bool
	// Stopped means that its instance is stopped. Whoever stopped it may want its disks, or may start it again.
	Stopped bool
	// Notice is the interruption that the Tenure should record.
	Notice *v1alpha1.Notice
	// Maintenance is the scheduled maintenance that it should record.
	Maintenance *v1alpha1.Maintenance
	// KarpenterReboot is the reboot of Karpenter's that it should record. LeftToKarpenterUntil is zero unless that still holds the node.
	KarpenterReboot      *v1alpha1.KarpenterReboot
	LeftToKarpenterUntil time.Time
	// KeepFor is how long a person has asked that the instance be kept, and nil if nobody has.
	KeepFor *time.Duration
	// RepairKeep is the longest keep that a repair verdict asks for. One for a fault that the node reports need not be due.
	RepairKeep time.Duration
	// PolicyFailure says how its plugins fail, if they do.
	PolicyFailure string
	Warnings      []string
	// RecheckAt is when time alone next changes any of this.
	RecheckAt time.Time
}

// KeepWatching makes the next step look at the node, even if nothing changes.
func (m *Member) KeepWatching() { m.busy = true }

// Busy reports whether the next step must look at the node.
func (m *Member) Busy() bool { return m.busy || m.WritePending }

// Name is the node's name, or "tenure NAME" if there is no node. Node names cannot hold a space, so the two never clash.
func (m *Member) Name() string {
	if m.Node != nil {
		return m.Node.Name
	}
	return "tenure " + m.Tenure.Name
}

// TenureName is the name that the member's Tenure has or will get. It is derived from the node, so two leaders cannot create two.
func (m *Member) TenureName() string {
	if m.Tenure != nil {
		return m.Tenure.Name
	}
	return OpaqueName(m.Pool.Name, m.Node.Name+" "+m.Node.ProviderID+" "+string(m.Node.UID))
}

// OpaqueName makes a Tenure's name. The same seed always gives the same name.
func OpaqueName(pool, seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return pool + "-" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:5]))
}

// InPool reports whether the member is a node that a pool holds.
func (m *Member) InPool() bool { return m.Node != nil && m.Pool != nil }

// InService reports whether the member is a node of a pool that is neither launching nor being removed.
func (m *Member) InService() bool {
	return m.InPool() && (m.Status.Phase == v1alpha1.Active || m.Status.Phase == v1alpha1.Candidate) && !m.RemovedByOther()
}

// Retiring reports whether a retirement or a reboot is under way.
func (m *Member) Retiring() bool { return m.Status.Phase.Underway() }

// RebootsAsPlanned reports whether a reboot that was asked for is under way.
func (m *Member) RebootsAsPlanned() bool {
	return m.Retiring() && m.Status.Reason == v1alpha1.Requested && m.Status.Action == v1alpha1.Reboot
}

// GoingDown reports whether whatever still runs on the node is about to end with it.
func (m *Member) GoingDown() bool {
	return m.Status.Phase == v1alpha1.Terminating || m.Status.Phase == v1alpha1.Rebooting
}

// Enforced reports whether the engine may touch the node. Without a providerID there is no knowing which instance it is.
func (m *Member) Enforced() bool {
	return m.Pool != nil && m.Pool.Enforces && (m.Node == nil || m.Node.ProviderID != "")
}

// Zone is the node's, or the one that its Tenure records.
func (m *Member) Zone() string {
	if m.Node != nil {
		return m.Node.Zone()
	}
	return m.Status.Zone
}

// Shifted reports whether traffic is shifted away from the member's zone.
func (m *Member) Shifted() bool {
	return m.Pool != nil && len(m.Pool.Shifts) > 0 && m.Pool.ShiftedFrom(m.Zone())
}

// WhyPaused says what Paused rests on.
func (m *Member) WhyPaused() string { return m.Pool.WhyPausedIn(m.Zone()) }

// Paused reports whether the pool's pause, or a zonal shift, holds this node.
func (m *Member) Paused() bool {
	return m.Pool.PausedIn(m.Zone(), m.Retiring() && m.Status.Reason == v1alpha1.Interrupted, m.Stopped)
}

// Late reports whether the node would miss a Forceful expiry's deadline, or its date, even if it started now.
func (m *Member) Late(f *decision.Finding, now time.Time) bool {
	return f.Late(now) || f.DelayedByPause(view.TimeOf(m.Status.PausedAt), now)
}

// Launched reports whether the instance is Tenure's own, and not a group's or another autoscaler's.
// The finalizer says so even after the Tenure has been deleted.
func (m *Member) Launched() bool {
	_, labelled := m.Node.Labels[v1alpha1.LabelPool]
	recorded := m.Status.Launch != nil || m.Node.Marks.Finalizer
	if m.Pool == nil {
		// A person may have added the pool's label, but only a launch adds both labels.
		return recorded || labelled && m.Node.Labels[providers.LabelCapacityType] != ""
	}
	return !m.Pool.Capabilities.Refills && (recorded || labelled && m.Pool.Launch != nil)
}

// DeletedByHand reports whether only Tenure's finalizer keeps the Node.
func (m *Member) DeletedByHand() bool { return m.Node.Deleting && m.Node.Marks.Finalizer }

// RemovedByOther reports whether another controller is taking the node away.
func (m *Member) RemovedByOther() bool { return m.Node.RemovedByOther() && !m.DeletedByHand() }

// DueFor returns the due finding with that reason, or nil.
func (m *Member) DueFor(reason v1alpha1.Reason) *decision.Finding {
	for i := range m.Due {
		if m.Due[i].Reason == reason {
			return &m.Due[i]
		}
	}
	return nil
}

// Current is the retirement under way, as a finding.
func (m *Member) Current() decision.Finding {
	status := &m.Status
	f := decision.Finding{
		Reason: status.Reason, Action: cmp.Or(status.Action, v1alpha1.Replace), Mode: cmp.Or(status.Mode, v1alpha1.Graceful),
		At: view.TimeOf(status.DueAt), Grace: decision.GraceOf(status.Retirement.GracePeriodSeconds), DecidedBy: status.DecidedBy, Why: status.Why,
		Roll: status.Retirement.Roll, By: view.TimeOf(status.Retirement.MaintenanceAt),
	}
	if f.Grace == decision.NoGrace {
		f.Grace = m.Pool.GraceWith(decision.NoGrace)
	}
	if status.Repair != nil {
		f.Condition = status.Repair.Condition
	}
	f.Keep = PolicyKeepOf(status.Retirement.Keep)
	return f
}

// Source is the node as the rules on moving pods need it.
func (m *Member) Source() workloads.Source {
	return workloads.Source{Node: m.Node, Status: &m.Status, SingleReplica: m.Pool.SingleReplica}
}

// Oversized is the candidate taint's value on a node that is closed to new pods, since it costs too much for the jobs on it.
const Oversized v1alpha1.Reason = "Oversized"

// OversizedTaint is the taint that closes such a node.
func OversizedTaint() corev1.Taint {
	return corev1.Taint{Key: v1alpha1.TaintCandidate, Value: string(Oversized), Effect: corev1.TaintEffectNoSchedule}
}

// Closed reports whether the node carries OversizedTaint.
func (m *Member) Closed() bool { return m.Node.Marks.CandidateReason == Oversized }

// Leaving reports whether the node is likely to go soon: it is sick, closed, about to go, or due with nothing to keep it.
func (m *Member) Leaving() bool {
	return m.Unfit() || m.Closed() || m.AboutToGoFor != "" || slices.ContainsFunc(m.Due, func(f decision.Finding) bool { return !f.PlannedReboot() && !decision.AnyKeeps(f.BlockedBy) })
}

// Allocatable is what the node offers, or is expected to once it has joined.
func (m *Member) Allocatable() view.Resources {
	if launch := m.Status.Launch; launch != nil && (m.Node == nil || m.Status.Phase == v1alpha1.Launching) {
		return m.Lesson().Allocatable(launch.Allocatable)
	}
	if m.Node == nil {
		return view.Resources{}
	}
	return m.Node.Allocatable
}
