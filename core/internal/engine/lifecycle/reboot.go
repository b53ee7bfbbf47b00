package lifecycle

import (
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/providers"
)

const rebootsKept = 10

func (m retiring) beginReboot() {
	m.enter(v1alpha1.Rebooting)
	// A planned reboot says nothing of the node's health, so it does not count towards the limit on repairs by reboot.
	if !m.RebootsAsPlanned() {
		reboots := slices.Concat(m.Status.Reboots, []metav1.Time{*m.clock.Stamp()})
		m.Status.Reboots = reboots[max(0, len(reboots)-rebootsKept):]
	}
	m.Status.Retirement.BootID, m.Status.Deadline = m.Node.BootID, nil
	m.progress.rebootErr = nil
}

func (m retiring) rebooting() {
	progress := m.progress
	if progress.permit {
		m.reboot()
	}
	if m.Verdicts == nil || m.Verdicts.Repair.Outdated {
		return
	}
	if m.RebootsAsPlanned() {
		m.awaitPlannedReboot()
		return
	}
	current := m.Current()
	wellAgain := m.Status.Retirement.StartedAt != nil && m.Node.BootID != m.Status.Retirement.BootID && m.Node.Ready() && !m.HasFault(&current)
	switch {
	case progress.rebootErr != nil:
		// The reboot did not happen, so it must not count towards the limit on reboots.
		m.Status.Reboots = m.Status.Reboots[:max(0, len(m.Status.Reboots)-1)]
		m.escalate("it could not be rebooted: " + progress.rebootErr.Error())
	case wellAgain:
		m.backInService("the reboot cured it")
	case m.inPhaseFor(m.clock.Waits.Reboot) && !m.fleet.Excused(m.Node):
		m.escalate("a reboot did not cure it within " + duration.Format(m.clock.Waits.Reboot))
	default:
		m.next = "waiting for it to come back with a new boot ID, Ready and free of " + current.Condition
	}
}

// reboot uses up the permit. Only a throttled call, which is known not to have been made, gives the permit back.
func (m retiring) reboot() {
	c := call.Call{
		Key: call.Key{Kind: call.Reboot, Subject: m.Node.Name}, Class: call.ClassOf(&m.Status), For: m.Tenure.Name,
		Provider: m.Pool.Provider, Pool: m.Pool.ForProvider, Node: m.fleet.ForProvider(m.Member),
	}
	m.progress.permit = !m.Calls.Request(c, func(r call.Result) {
		switch {
		case errors.Is(r.Err, providers.ErrThrottled):
			m.progress.permit = true
		case errors.Is(r.Err, providers.ErrUnsupported), errors.Is(r.Err, providers.ErrMisconfigured), errors.Is(r.Err, providers.ErrNotFound):
			m.progress.rebootErr = r.Err
		}
	})
}

// escalate replaces a node that a reboot did not cure. The node keeps its slot, its taint and its cordon.
func (m retiring) escalate(why string) {
	f := m.Current()
	f.Action, f.Why = v1alpha1.Replace, f.Why+"; "+why
	m.enter(v1alpha1.Replacing)
	m.Status.Retirement = v1alpha1.Retirement{StartedAt: m.Status.Retirement.StartedAt, Gates: m.Status.Retirement.Gates, RebootFailed: true}
	m.applyFinding(&f)
}

// strandedAfter gives another autoscaler time to add a node for the pods that a reboot's drain has evicted.
const strandedAfter = 5 * time.Minute

// replaceIfStranded turns a repair by reboot into a replacement if its drain waits for pods that have no node but this one.
// They would otherwise be down until the deadline, or be deleted then. A pool with launch needs no such thing, since it launches for them.
func (m retiring) replaceIfStranded() bool {
	status := &m.Status
	if status.Phase != v1alpha1.Draining || status.Action != v1alpha1.Reboot || m.Pool.Launch != nil || !m.Pool.Capabilities.LaunchLike ||
		len(status.Retirement.Displaced) == 0 || !m.Drainer.AwaitsSuccessors(m.Member) {
		return false
	}
	pending := func(pod *view.Pod) bool {
		return pod.Pending() && status.Retirement.Displaced[workloads.ControllerOf(pod)] > 0 && m.clock.Reached(pod.CreatedAt.Add(strandedAfter))
	}
	if !m.clock.Reached(view.TimeOf(status.Retirement.DrainStartedAt).Add(strandedAfter)) ||
		!slices.ContainsFunc(m.view.UnboundPods(), pending) && m.Rooms.CannotRestart(m.Member) == "" {
		return false
	}
	f := m.Current()
	f.Action, f.Why = v1alpha1.Replace, f.Why+"; it is replaced instead, since its pods have nowhere to run"
	status.Retirement.Displaced = nil
	m.applyFinding(&f)
	return true
}
