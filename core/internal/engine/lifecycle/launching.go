package lifecycle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/duration"
)

// launching follows a launch until its node is Ready.
type launching struct{ *node }

func (m launching) advance() {
	record := m.Status.Launch
	if record == nil {
		// There is no request to follow. Its node, if it has one, is adopted.
		m.discarded = true
		return
	}
	timedOut := m.inPhaseFor(m.clock.Waits.Launch)
	if m.Status.ProviderID == "" {
		m.trace(timedOut)
		return
	}
	if record.FailedAt != nil {
		m.dismiss()
		return
	}
	// A group may fill a request late, and its instance still gets its time to boot.
	timedOut = timedOut && m.clock.Reached(view.TimeOf(m.Status.CreatedAt).Add(m.clock.Waits.Launch))
	m.next = "waiting for it to join"
	if m.Node != nil {
		m.next = m.awaitedOf()
	}
	if m.next == "" {
		m.next = awaitedHealth(m.Member)
		timedOut = timedOut || m.DueFor(v1alpha1.Unhealthy) != nil && !m.Verdicts.Repair.Outdated
	}
	switch {
	case m.fleet.InstanceEnded(m.Status.ProviderID):
		m.giveUp("its instance ended before it was Ready")
	case m.next == "":
		m.welcome()
	case !timedOut || m.Paused() || !m.clock.Reached(m.fleet.ExcusedUntil):
	default:
		waited := min(m.clock.Waits.Launch, m.clock.Now().Sub(m.Status.PhaseSince.Time).Round(time.Second))
		m.giveUp(fmt.Sprintf("it was not Ready within %s: it was still %s", duration.Format(waited), m.next))
	}
}

// awaitedOf says what a node that has registered still lacks, if anything.
func (m launching) awaitedOf() string {
	record, node := m.Status.Launch, m.Node
	if !node.Ready() {
		return "waiting for its kubelet to be Ready"
	}
	if record.Refill {
		return ""
	}
	for _, taint := range node.Taints {
		same := func(other corev1.Taint) bool { return other.MatchTaint(&taint) }
		// Nothing says which taints of a node like another will be lifted, so it waits for those that matter.
		starting := fleet.TransientTaint(taint) || slices.ContainsFunc(record.StartupTaints, same) ||
			record.Like != nil && !slices.ContainsFunc(record.Like.Taints, same) && m.rules.KeepsOut(taint, record.Like.Name)
		if starting && taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != corev1.TaintNodeUnschedulable {
			return "waiting for the taint " + taint.Key + " to be lifted"
		}
	}
	for _, name := range slices.Sorted(maps.Keys(view.ResourcesOf(record.Allocatable).Others)) {
		if strings.Contains(string(name), "/") && node.Allocatable.Get(name) == 0 {
			return "waiting for it to offer " + string(name)
		}
	}
	if len(missingLabels(m.Member)) > 0 {
		return "waiting for its labels"
	}
	return ""
}

// awaitedHealth says what the policies have against a node that is Ready. A fault may show while it boots, so it has until that is due.
func awaitedHealth(m *fleet.Member) string {
	switch {
	case m.Verdicts == nil || m.Verdicts.Repair.Outdated || m.Verdicts.Expiration.Outdated:
		return "waiting for its policies"
	case m.Sick():
		return "waiting to be free of " + slices.Min(slices.Collect(maps.Keys(m.Faults)))
	default:
		return ""
	}
}

// missingLabels are those that a joining node was to have. A kubelet may not set every label on itself.
func missingLabels(m *fleet.Member) map[string]string {
	if m.Status.Phase != v1alpha1.Launching || m.Status.Launch == nil || !m.Enforced() {
		return nil
	}
	labels := map[string]string{}
	if offering, found := m.Pool.OfferingOf(m.Status.Launch); found && len(m.Status.Launch.Choices) == 1 {
		maps.Copy(labels, offering.Labels)
	}
	maps.Copy(labels, m.Status.Launch.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool {
		_, has := m.Node.Labels[key]
		return has
	})
	return labels
}

// welcome takes in a node that works. One that is due already is a failed launch, unless the pool was edited while it booted.
func (m launching) welcome() {
	record, due := *m.Status.Launch, m.Assessor.Drifted(m.Member)
	if expired := m.DueFor(v1alpha1.Expired); expired != nil {
		due = expired.Why
	}
	record.ReadyAt = m.clock.Stamp()
	if due == "" || record.PoolGeneration != m.Pool.Generation() {
		m.Status.Launch = &record
		m.join("it is Ready")
		return
	}
	m.failLaunch(true)
	if m.Status.Why = "it was due from the start: " + due; m.Status.Launch.Kept {
		m.join(m.Status.Why)
	}
}

func (m launching) join(note string) {
	record := *m.Status.Launch
	record.Choices = nil
	if record.Like != nil {
		record.Like = &v1alpha1.NodeLikeness{Name: record.Like.Name}
	}
	m.Status.Launch, m.note = &record, note
	m.enter(v1alpha1.Active)
	m.justActive = true
}

// giveUp ends a launch that never gave a node that works.
func (m launching) giveUp(why string) {
	record := *m.Status.Launch
	record.FailedAt = m.clock.Stamp()
	m.Status.Launch, m.Status.Why = &record, why
	if m.Node == nil || m.fleet.InstanceEnded(m.Status.ProviderID) {
		m.dismiss()
	}
}

// dismiss ends the instance of a failed launch, once its taint has settled. A node that pods have landed on is not ended without a drain.
func (m launching) dismiss() {
	record := m.Status.Launch
	if m.Node != nil && !m.fleet.InstanceEnded(m.Status.ProviderID) {
		m.Drainer.NoteMarks(m.Member)
		if m.Paused() || !m.Enforced() || !m.rules.Empty(m.Node) {
			m.join(m.Status.Why)
			// A node that is only due serves those pods well.
			m.Status.Launch.Kept = record.BornDue && !m.rules.Empty(m.Node)
			return
		}
		if m.next = "waiting for the taint to settle"; !m.Drainer.ConfirmPods(m.Member) {
			return
		}
	}
	m.terminate()
}

// terminate is for a launched node that has no pods, and so needs no drain.
func (m launching) terminate() {
	m.Status.Retirement = v1alpha1.Retirement{StartedAt: m.clock.Stamp(), Shrink: !m.Status.Launch.Refill}
	m.enter(v1alpha1.Terminating)
}

// judgeNewNode marks the launch of a node that fell sick soon after it joined. Many faults take minutes to show.
func (m *node) judgeNewNode() {
	if at := m.NewNodes.FailsAt(m.Member); !at.IsZero() && !m.Verdicts.Repair.Outdated && !m.fleet.Excused(m.Node) && m.clock.Reached(at) {
		m.failLaunch(false)
		m.undecided = true
	}
}

// failLaunch records that a node which has joined is bad. It is turned down while the node that it was to replace can still serve.
func (m *node) failLaunch(bornDue bool) {
	record, old := *m.Status.Launch, m.fleet.Replaced(m.Member)
	record.ReadyAt, record.FailedAt, record.BornDue = cmp.Or(record.ReadyAt, m.clock.Stamp()), m.clock.Stamp(), bornDue
	record.Kept = old == nil || old.Status.Phase == v1alpha1.Terminating || bornDue && fleet.TakesAnyNode(&old.Status)
	m.Status.Launch = &record
}
