package sim

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/internal/nodelabels"
	"github.com/tenure-project/tenure/providers"
)

// Machine is the whole truth about an instance at one moment.
type Machine struct {
	providers.Instance

	// Node is what its kubelet registers: name, labels, annotations, taints,
	// providerID and resources. It is shared and never changes: copy it to edit it.
	Node *corev1.Node
	// Devices are those that a driver would publish for it. They never change.
	Devices []providers.Devices
	// Pool is the pool that launched it. It is empty for one that was added.
	Pool string
	// Like is the providerID of the node that it was launched like, if any.
	Like string
	// Up says that its kubelet runs: it has booted, and is not rebooting, stopped
	// or terminating. One launched under the NeverJoins fault is never up.
	Up bool
	// BootID is empty until it has booted, and changes when a reboot is over.
	BootID string
	// TerminatedAt is when it began to terminate, and GoneAt when that was over.
	TerminatedAt, GoneAt time.Time
	// Launches, Reboots and Terminations count the calls that reached it, so
	// that a checker can see one that was made twice.
	Launches, Reboots, Terminations int
}

type machine struct {
	Machine

	image      string
	neverJoins bool
	boots      int
	// doneAt is when the boot, reboot or termination under way will be over.
	doneAt time.Time

	order   int
	timer   int // its place in Cloud.timers
	changed bool
}

const noTimer = -1

// newMachine takes node over.
func newMachine(node *corev1.Node, now time.Time) *machine {
	choice := choiceOf(node.Labels)
	if node.Spec.ProviderID == "" {
		node.Spec.ProviderID = "sim:///" + choice.Zone + "/" + node.Name
	}
	instance := providers.Instance{ID: node.Spec.ProviderID, State: providers.Pending, Choice: choice, LaunchedAt: now}
	return &machine{Machine: Machine{Instance: instance, Node: node}, timer: noTimer}
}

func choiceOf(labels map[string]string) providers.Choice {
	otherwise := providers.OnDemand
	if labels[karpenterapi.LabelCapacityType] == providers.Reserved {
		otherwise = providers.Reserved
	}
	return providers.Choice{
		InstanceType: nodelabels.InstanceType(labels),
		Zone:         labels[corev1.LabelTopologyZone],
		CapacityType: cmp.Or(labels[providers.LabelCapacityType], otherwise),
		Reservation:  labels[providers.LabelReservation],
	}
}

func (m *machine) ending() bool {
	return m.State == providers.Terminating || m.State == providers.Gone
}

// due is when the machine next changes by itself, or zero.
func (m *machine) due() time.Time {
	if m.noticeComesFirst() {
		return m.takenAt()
	}
	return m.doneAt
}

// takenAt is when its notice or its maintenance comes, or zero.
func (m *machine) takenAt() time.Time {
	switch {
	case m.maintenanceIsNext():
		return m.Maintenance.At
	case m.Notice != nil:
		return m.Notice.At
	default:
		return time.Time{}
	}
}

func (m *machine) maintenanceIsNext() bool {
	return m.Maintenance != nil && (m.Notice == nil || m.Maintenance.At.Before(m.Notice.At))
}

func (m *machine) noticeComesFirst() bool {
	at := m.takenAt()
	return !at.IsZero() && !m.ending() && (m.doneAt.IsZero() || at.Before(m.doneAt))
}

// advance makes the change that is due.
func (m *machine) advance(terminationDelay, rebootDelay time.Duration) {
	switch {
	case m.noticeComesFirst() && m.maintenanceIsNext() && m.Maintenance.Reboot:
		if m.State == providers.Running {
			m.Up, m.doneAt = false, m.Maintenance.At.Add(rebootDelay)
		}
		m.Maintenance = nil
	case m.noticeComesFirst():
		m.terminate(m.takenAt(), terminationDelay)
	case m.State == providers.Terminating:
		m.State, m.GoneAt, m.doneAt = providers.Gone, m.doneAt, time.Time{}
	default:
		m.boot()
	}
}

func (m *machine) boot() {
	m.boots++
	m.State, m.Up, m.doneAt = providers.Running, !m.neverJoins, time.Time{}
	m.BootID = fmt.Sprintf("%s/%d", cmp.Or(m.Node.Status.NodeInfo.BootID, m.Node.Name), m.boots)
}

func (m *machine) terminate(at time.Time, delay time.Duration) {
	m.State, m.Up, m.TerminatedAt, m.doneAt = providers.Terminating, false, at, at.Add(delay)
}

// timers is a heap of the machines that have a change to come, soonest first.
type timers []*machine

func (t timers) Len() int { return len(t) }

func (t timers) Less(i, j int) bool {
	return cmp.Or(t[i].due().Compare(t[j].due()), cmp.Compare(t[i].order, t[j].order)) < 0
}

func (t timers) Swap(i, j int) {
	t[i], t[j] = t[j], t[i]
	t[i].timer, t[j].timer = i, j
}

func (t *timers) Push(x any) {
	m := x.(*machine)
	m.timer = len(*t)
	*t = append(*t, m)
}

func (t *timers) Pop() any {
	last := len(*t) - 1
	m := (*t)[last]
	m.timer = noTimer
	*t = (*t)[:last]
	return m
}
