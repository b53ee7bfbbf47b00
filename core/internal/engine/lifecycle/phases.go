package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Edge is a change of phase that the engine can make.
type Edge struct {
	From, To v1alpha1.Phase
	When     string
}

// Edges is the whole life of a node. The engine makes no other change of phase.
var Edges = []Edge{
	{v1alpha1.Launching, v1alpha1.Active, "the node is Ready"},
	{v1alpha1.Launching, v1alpha1.Terminating, "it is not Ready in time"},

	{v1alpha1.Active, v1alpha1.Candidate, "it is due, but blocked"},
	{v1alpha1.Active, v1alpha1.Replacing, "it starts"},
	{v1alpha1.Active, v1alpha1.Terminating, "tenure release finds it an empty replacement of a node that stays"},
	{v1alpha1.Active, v1alpha1.Retired, "something else removed the node"},

	{v1alpha1.Candidate, v1alpha1.Active, "its reason ended, or it is vetoed or held"},
	{v1alpha1.Candidate, v1alpha1.Replacing, "it starts"},
	{v1alpha1.Candidate, v1alpha1.Retired, "something else removed the node"},

	{v1alpha1.Replacing, v1alpha1.Draining, "there is Ready room for its pods, or none is awaited"},
	{v1alpha1.Replacing, v1alpha1.Active, "it is called off"},
	{v1alpha1.Replacing, v1alpha1.Candidate, "it is called off, but still due"},
	{v1alpha1.Replacing, v1alpha1.Terminating, "the deadline has come"},
	{v1alpha1.Replacing, v1alpha1.Kept, "the deadline has come, and it is empty and to be kept"},
	{v1alpha1.Replacing, v1alpha1.Retired, "something else removed the node"},

	{v1alpha1.Draining, v1alpha1.Detaching, "its pods have gone"},
	{v1alpha1.Draining, v1alpha1.Active, "it is cancelled"},
	{v1alpha1.Draining, v1alpha1.Candidate, "it is Graceful, and stuck"},
	{v1alpha1.Draining, v1alpha1.Terminating, "the deadline has come, or its Node was deleted"},
	{v1alpha1.Draining, v1alpha1.Kept, "the deadline has come, and it is as good as empty and to be kept"},
	{v1alpha1.Draining, v1alpha1.Rebooting, "the deadline of a reboot has come"},

	{v1alpha1.Detaching, v1alpha1.Terminating, "its volumes and daemons have gone"},
	{v1alpha1.Detaching, v1alpha1.Kept, "its volumes have gone, and it is to be kept"},
	{v1alpha1.Detaching, v1alpha1.Rebooting, "its volumes have gone"},
	{v1alpha1.Detaching, v1alpha1.Draining, "a pod has landed after all"},
	{v1alpha1.Detaching, v1alpha1.Active, "it is cancelled, or a gate calls it off"},
	{v1alpha1.Detaching, v1alpha1.Candidate, "the same, but it is still due"},

	{v1alpha1.Rebooting, v1alpha1.Active, "the reboot cured it, or was planned and is over"},
	{v1alpha1.Rebooting, v1alpha1.Candidate, "the same, but it is due for another reason"},
	{v1alpha1.Rebooting, v1alpha1.Replacing, "the reboot did not cure it, or was planned and never happened"},
	{v1alpha1.Rebooting, v1alpha1.Retired, "something else removed the node"},

	{v1alpha1.Kept, v1alpha1.Terminating, "its time is up, or it is in the way"},
	{v1alpha1.Kept, v1alpha1.Active, "it is cancelled"},
	{v1alpha1.Kept, v1alpha1.Retired, "something else removed the node, and its pool does not enforce"},

	{v1alpha1.Terminating, v1alpha1.Retired, "the instance is confirmed gone, and its Node deleted"},
}

// Advance runs the handler of each Tenure's phase. It skips a Tenure whose last write has no known outcome yet.
func (lc *Lifecycle) Advance() {
	for _, m := range lc.fleet.Members {
		if m.Tenure != nil && !m.WritePending {
			lc.of(m).advance()
		}
	}
}

func (m *node) advance() {
	if m.Pool == nil && m.staysKept() {
		kept{m}.leaveAlone()
		return
	}
	if m.Pool == nil {
		// No pool holds the node any more. The Tenure is deleted only after the marks, since it names the provider that must lift the shield.
		m.discarded = m.Node.Marks.Equal(view.Marks{})
		return
	}
	if phase := m.Status.Phase; m.Status.PhaseSince == nil && phase != v1alpha1.Active && phase != v1alpha1.Candidate {
		// Someone has removed phaseSince. The phase starts now, or its waits would count as over.
		m.Status.PhaseSince = m.clock.Stamp()
	}
	m.stopJobs()
	m.judgeNewNode()
	m.judgeTry()
	m.judgeRepair()
	m.replaceAfterwards()
	switch phase := m.Status.Phase; {
	case phase == v1alpha1.Retired:
	case m.Node == nil && m.view.NodeOf(m.Status.ProviderID) != nil:
		// The node belongs to another Tenure.
		m.discarded = true
	case phase == v1alpha1.Launching:
		launching{m}.advance()
	case phase == v1alpha1.Terminating:
		terminating{m}.advance()
	case m.Node == nil:
		terminating{m}.withoutNode()
	case phase == v1alpha1.Kept:
		kept{m}.advance()
	case m.Retiring():
		retiring{m}.advance()
	}
	m.forgetDisruptions()
	m.forgetRestarts()
	if m.Node != nil {
		m.progress.nodeMissingSince = time.Time{}
	}
}

func (m *node) enter(phase v1alpha1.Phase) {
	from := m.Status.Phase
	if !slices.ContainsFunc(Edges, func(edge Edge) bool { return edge.From == from && edge.To == phase }) {
		panic(fmt.Sprintf("lifecycle: no way from %s to %s", from, phase))
	}
	m.Status.Phase, m.Status.PhaseSince = phase, m.clock.Stamp()
	if phase == v1alpha1.Draining {
		m.Status.Drain = m.fleet.Moves.Begin(m.Node, &m.Status)
	} else if from == v1alpha1.Draining {
		m.Status.Drain = m.fleet.Moves.End(m.Status.Drain)
	}
}

func (m *node) inPhaseFor(wait time.Duration) bool {
	return m.clock.Reached(m.Status.PhaseSince.Add(wait))
}
