package engine

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Edge is a change of phase that the engine can make.
type Edge struct {
	From, To api.Phase
	When     string
}

// Edges is the whole life of a node. The engine makes no other change of phase.
var Edges = []Edge{
	{api.Launching, api.Active, "the node is Ready"},
	{api.Launching, api.Terminating, "it is not Ready in time"},

	{api.Active, api.Candidate, "it is due, but blocked"},
	{api.Active, api.Replacing, "it starts"},
	{api.Active, api.Retired, "something else removed the node"},

	{api.Candidate, api.Active, "its reason ended, or it is vetoed or held"},
	{api.Candidate, api.Replacing, "it starts"},
	{api.Candidate, api.Retired, "something else removed the node"},

	{api.Replacing, api.Draining, "there is Ready room for its pods, or none is awaited"},
	{api.Replacing, api.Active, "it is called off"},
	{api.Replacing, api.Candidate, "it is called off, but still due"},
	{api.Replacing, api.Terminating, "the deadline has come"},
	{api.Replacing, api.Retired, "something else removed the node"},

	{api.Draining, api.Detaching, "its pods have gone"},
	{api.Draining, api.Active, "it is cancelled"},
	{api.Draining, api.Candidate, "it is Graceful, and stuck"},
	{api.Draining, api.Terminating, "the deadline has come, or its Node was deleted"},
	{api.Draining, api.Rebooting, "the deadline of a reboot has come"},

	{api.Detaching, api.Terminating, "its volumes and daemons have gone"},
	{api.Detaching, api.Rebooting, "its volumes have gone"},
	{api.Detaching, api.Draining, "a pod has landed after all"},
	{api.Detaching, api.Active, "it is cancelled"},
	{api.Detaching, api.Candidate, "it is cancelled, but due for another reason"},

	{api.Rebooting, api.Active, "the reboot cured it"},
	{api.Rebooting, api.Candidate, "the reboot cured it, but it is due for another reason"},
	{api.Rebooting, api.Replacing, "the reboot did not cure it"},
	{api.Rebooting, api.Retired, "something else removed the node"},

	{api.Terminating, api.Retired, "the instance is confirmed gone, and its Node deleted"},
}

func (s *step) enter(m *member, phase api.Phase) {
	from := m.status.Phase
	if !slices.ContainsFunc(Edges, func(edge Edge) bool { return edge.From == from && edge.To == phase }) {
		panic(fmt.Sprintf("engine: no way from %s to %s", from, phase))
	}
	m.status.Phase, m.status.PhaseSince = phase, stamp(s.now)
}

// inPhaseFor reports whether the phase has lasted that long, and if not asks to be woken when it has.
func (s *step) inPhaseFor(m *member, wait time.Duration) bool {
	if m.status.PhaseSince == nil {
		m.status.PhaseSince = stamp(s.now)
	}
	return s.reached(m.status.PhaseSince.Add(wait))
}

// advance moves on whatever is under way. Each handler either changes the Tenure
// or acts on what it already says, never both: an intent is stored before its effect.
func (s *step) advance() {
	for _, m := range s.members {
		if m.tenure == nil || m.unsettled {
			continue
		}
		if m.pool == nil {
			// Released. The Tenure names the provider that a shield is lifted through, so it outlasts the marks.
			m.discarded = m.node.Marks.Equal(view.Marks{})
			continue
		}
		s.judgeNewNode(m)
		s.settleRepair(m)
		s.makeGood(m)
		switch phase := m.status.Phase; {
		case phase == api.Retired:
		case m.node == nil && s.view.NodeOf(m.status.ProviderID) != nil:
			// Another Tenure has its node.
			m.discarded = true
		case phase == api.Launching:
			s.launching(m)
		case phase == api.Terminating:
			s.terminating(m)
		case m.node == nil:
			s.withoutNode(m)
		case m.underway():
			s.retiring(m)
		}
		s.forgetDisruptions(m)
		if m.node != nil {
			m.progress.nodeMissingSince = time.Time{}
		}
	}
}

// retiring handles the phases from Replacing to Rebooting.
func (s *step) retiring(m *member) {
	m.progress.sawMarks(m.node.Marks, s.now)
	if why := s.withdrawn(m); why != "" {
		s.callOff(m, why)
		return
	}
	if s.keepClock(m) || s.strengthen(m) {
		return
	}
	if m.status.Phase == api.Replacing {
		why, noRoom := s.reconsider(m)
		if why != "" {
			s.backOffFrom(m, why, noRoom)
			s.callOff(m, why)
			return
		}
	}
	if m.paused() {
		m.decision.Next = "the pool is paused"
		return
	}
	if s.yieldDeadline(m) {
		return
	}
	s.provide(m)
	switch deadline := m.status.Deadline; {
	case m.status.Phase == api.Rebooting:
		s.rebooting(m)
	case m.status.Phase == api.Replacing && m.status.Action == api.Reboot:
		s.replacing(m)
	case deadline != nil && s.reached(deadline.Add(-deadlineLead)):
		s.endDrain(m)
	case m.status.Phase == api.Replacing:
		s.replacing(m)
	case m.status.Phase == api.Draining:
		s.draining(m)
	default:
		s.detaching(m)
	}
}

// keepClock stops a retirement's clock for a pause, and reports whether it changed the Tenure.
func (s *step) keepClock(m *member) bool {
	status := &m.status
	if m.paused() == (status.PausedAt != nil) {
		return false
	}
	if m.paused() {
		status.PausedAt = stamp(s.now)
		return true
	}
	paused := stamp(s.now).Sub(status.PausedAt.Time)
	for _, t := range []**metav1.Time{&status.Deadline, &status.PhaseSince, &status.Retirement.DrainStartedAt} {
		if *t != nil {
			*t = stamp((*t).Add(paused))
		}
	}
	// What fell due meanwhile is taken on while the length of the pause is still known.
	s.strengthen(m)
	status.PausedAt, m.progress.movedAt = nil, s.now
	return true
}
