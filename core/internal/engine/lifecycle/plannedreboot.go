package lifecycle

import (
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/request"
	"github.com/tenure-project/tenure/internal/duration"
)

// A request for a reboot names the boot that must end. So it is met once, whoever reboots the node and wherever the controller crashes.
// A planned reboot never turns into a replacement: nobody asked to lose the machine or its disks. That is for a repair policy to decide.

// awaitPlannedReboot ends Rebooting once the node is back, or its time is up.
func (m retiring) awaitPlannedReboot() {
	retirement, wait := m.Status.Retirement, m.clock.Waits.Reboot
	rebooted := m.Node.BootID != retirement.BootID
	switch {
	case m.progress.rebootErr != nil:
		m.failReboot("it could not be rebooted: " + m.progress.rebootErr.Error())
	case rebooted && m.well():
		m.backInService("it was rebooted, as asked")
	case !m.inPhaseFor(wait) || m.fleet.Excused(m.Node):
		m.next = "waiting for it to come back with a new boot ID, Ready and healthy"
	case rebooted || !m.Node.Ready():
		m.failReboot("it was not Ready and healthy " + duration.Format(wait) + " after it was told to reboot")
	case retirement.RebootRepeated:
		m.failReboot("it was told to reboot twice, and its boot ID has not changed")
	default:
		// The node has run on all this time, so the call was lost, as it is in a crash just before it.
		// The record of its gates stays, so that none is awaited twice.
		m.enter(v1alpha1.Replacing)
		m.Status.Retirement.RebootRepeated = true
		m.applyFinding(new(m.Current()))
	}
}

// failedRebootAhead names a node whose failed reboot must stop this one, which has not been made yet.
func (m retiring) failedRebootAhead() string {
	if due := m.DueFor(v1alpha1.Requested); due != nil && m.RebootsAsPlanned() && m.Status.Phase != v1alpha1.Rebooting {
		for _, blocker := range due.BlockedBy {
			if blocker.Kind == decision.RebootFailed {
				return blocker.Name
			}
		}
	}
	return ""
}

func (m *node) well() bool {
	return m.Node.Ready() && m.Verdicts != nil && !m.Verdicts.Repair.Outdated && !m.Sick()
}

func (m retiring) failReboot(why string) {
	m.Status.FailedReboot = &v1alpha1.FailedReboot{BootID: m.Status.Retirement.BootID, Why: why}
	m.backInService("its planned reboot failed: " + why)
}

// clearReboot removes a request that has been met, and forgets a failure once its request has gone.
func (m *node) clearReboot() {
	if m.Pool == nil || m.WritePending {
		return
	}
	asked, _ := request.Of(m.Node.Annotations)
	if failed := m.Status.FailedReboot; failed != nil && failed.BootID != asked.RebootFrom {
		m.Status.FailedReboot = nil
	}
	if asked.RebootFrom != "" && asked.RebootFrom != m.Node.BootID && m.InService() && m.Enforced() && m.well() {
		m.KeepWatching()
		m.Store.EditNode(m.Member, call.Bookkeeping, call.NodeEdit{DropRebootFrom: asked.RebootFrom})
	}
}
