package engine

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// member is a node and its Tenure as one step sees them. Either may be missing.
type member struct {
	node   *view.Node
	tenure *v1alpha1.Tenure
	// pool is nil for a node that no pool holds.
	pool *pool
	// status is what the Tenure should say after this step. It shares its pointers with the stored one, so they are replaced and never written through.
	status v1alpha1.TenureStatus
	// unsettled means that a write of the Tenure is under way, so nothing may be done on the strength of it.
	unsettled bool
	progress  *progress

	// verdicts is nil until the policies have been asked.
	verdicts *Verdicts
	// due and foreseen are in the order of their reasons.
	due, foreseen []Finding
	// ailments are the conditions that the node is not free of, each with when it falls due.
	ailments map[string]time.Time
	warnings []string
	// toldFailure is the plugin failure that an Event has been sent for.
	toldFailure string

	room *room
	// admitted is the Forceful reason that nothing holds back.
	admitted *Finding
	// starts is the reason that the node starts for in this step, or would if it could act.
	starts *Finding
	// undecided means that the node is left as it is until an answer that is on its way has come.
	undecided bool
	// justActive means that it became Active in this step, and starts nothing before that is stored.
	justActive bool
	// note is what the Event for this step's change of phase says, if not the usual.
	note string
	// discarded means that the Tenure is to be deleted.
	discarded bool
	// unbalance means that the node may now be taken out of load balancers.
	unbalance bool
	// candidate is the reason that it is a Candidate for, if it is one.
	candidate *Finding
	decision  Decision

	// busy keeps the node watched; recheckAt is when it needs a look otherwise.
	busy      bool
	recheckAt time.Time
}

// progress is what the engine remembers of a Tenure between steps.
type progress struct {
	// permit allows the one call that the last write announced: a launch or a reboot. A restart loses it, which is what makes that call at most once.
	permit bool
	launchProgress
	drainProgress
	rebootErr error
	// nodeMissingSince is when the Tenure was first seen without its node.
	nodeMissingSince time.Time
	terminateAsked   bool
	// freeingSince is when the volumes of an instance that had gone began to be detached by force.
	freeingSince time.Time
	// cleared has the pods that were force-deleted after the instance had gone.
	cleared    map[view.Key]types.UID
	unshielded bool
	// noRefill means that the provider launched nothing to make up for this node.
	noRefill bool
}

func (e *Engine) newMember(node *view.Node, tenure *v1alpha1.Tenure) *member {
	m := &member{node: node, tenure: tenure, progress: &progress{}}
	if tenure != nil {
		m.status, m.unsettled, m.progress = tenure.Status, e.view.Unsettled(tenure.Name), e.progressOf(tenure.Name)
	}
	m.status.Phase = cmp.Or(m.status.Phase, v1alpha1.Active)
	m.decision.Phase = m.status.Phase
	return m
}

func (e *Engine) progressOf(tenure string) *progress {
	if e.progress[tenure] == nil {
		e.progress[tenure] = &progress{}
	}
	return e.progress[tenure]
}

// held reports whether the member is a node that a pool holds.
func (m *member) held() bool { return m.node != nil && m.pool != nil }

// idle reports whether the member is a node that could start.
func (m *member) idle() bool {
	return m.held() && (m.status.Phase == v1alpha1.Active || m.status.Phase == v1alpha1.Candidate) && !m.removedByOther()
}

func (m *member) underway() bool { return m.status.Phase.Underway() }

// enforced reports whether the engine may touch the node. Without a providerID there is no knowing which instance it is.
func (m *member) enforced() bool {
	return m.pool != nil && m.pool.enforces && (m.node == nil || m.node.ProviderID != "")
}

// paused reports whether the emergency stop holds this node. An interruption does not wait for it.
func (m *member) paused() bool {
	return m.pool.paused && (!m.underway() || m.status.Reason != v1alpha1.Interrupted)
}

// launched reports whether the instance is Tenure's own, and not a group's or another autoscaler's.
// The finalizer says so even after the Tenure has been deleted.
func (m *member) launched() bool {
	_, labelled := m.node.Labels[v1alpha1.LabelPool]
	return !m.pool.capabilities.Refills && (m.status.Launch != nil || m.node.Marks.Finalizer || labelled && m.pool.launch != nil)
}

// deletedByHand reports whether only Tenure's finalizer keeps the Node.
func (m *member) deletedByHand() bool { return m.node.Deleting && m.node.Marks.Finalizer }

func (m *member) removedByOther() bool { return m.node.RemovedByOther() && !m.deletedByHand() }

func (m *member) atRest() bool {
	// A candidate taint that was found at the start stays until the first plan, and must be looked at again then.
	if m.busy || m.unsettled || m.node.Marks.CandidateEffect != "" || outForMaintenance(m.node) {
		return false
	}
	return m.pool == nil || m.idle() && m.status.Phase == v1alpha1.Active && len(m.due) == 0 && m.node.Ready() && !m.sick() && !unfinished(&m.status)
}

func (m *member) dueFor(reason v1alpha1.Reason) *Finding {
	for i := range m.due {
		if m.due[i].Reason == reason {
			return &m.due[i]
		}
	}
	return nil
}

func (m *member) recheck(at time.Time) { m.recheckAt = Earliest(m.recheckAt, at) }
