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
	"github.com/tenure-project/tenure/core/internal/engine/assess"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/duration"
)

// launching follows a launch until its node is Ready.
type launching struct{ *node }

func (m launching) advance() {
	record := m.Status.Launch
	if record == nil {
		// Without a record there is no launch to follow. The Tenure is deleted, and its node, if any, is adopted afresh.
		m.discarded = true
		return
	}
	timedOut := m.inPhaseFor(m.clock.Waits.Launch)
	if m.Status.ProviderID == "" {
		m.trace(timedOut)
		return
	}
	if record.FailedAt != nil {
		m.endFailedLaunch()
		return
	}
	// A group may fill a request late, and its instance still gets its time to boot.
	timedOut = timedOut && m.clock.Reached(view.TimeOf(m.Status.CreatedAt).Add(m.clock.Waits.Launch))
	m.next = "waiting for it to join"
	var awaitedPods string
	if m.Node != nil {
		if m.next = m.awaitedStartup(); m.next == "" {
			m.next = m.awaitedUnlistedTaint(timedOut)
		}
		m.reservation, awaitedPods = m.Steerer.Hold(m.Member, m.next != "", m.Pending.AwaitedDriver(m.Member)+m.Pending.AwaitedGain(m.Member) != "")
	}
	if m.next == "" && !record.Refill && len(missingLabels(m.Member)) > 0 {
		m.next = "waiting for its labels"
	}
	if m.next == "" && fleet.Raises(record) && !m.Pool.WouldAdopt(m.Node) {
		// It would leave the pool, and nothing would stop the next raise for the same pods.
		m.next = "waiting for labels that match the pool's nodeSelector"
	}
	if m.next == "" {
		m.next = awaitedHealth(m.Member)
		timedOut = timedOut || m.DueFor(v1alpha1.Unhealthy) != nil && !m.Verdicts.Repair.Outdated
	}
	if m.next == "" && m.Node.Marks.Reserved != "" {
		// The node is no room for evicted pods until it is open. It works, so this wait fails it only if the taint cannot be lifted.
		m.next = cmp.Or(awaitedPods, "waiting for the taint "+v1alpha1.TaintReserved+" to be lifted")
		timedOut = timedOut && m.Store.EditFails(m.Node.Name)
	}
	if m.next == "" {
		// A driver that never publishes fails the launch only if a pod was to have its devices.
		if driver := m.Pending.AwaitedDriver(m.Member); driver != "" && (!timedOut || m.Pending.MeantForClaims(m.Member)) {
			m.next = "waiting for the ResourceSlices of " + driver
		}
	}
	if m.next == "" {
		// The node works, so it does not fail for lacking this. The wait has an end of its own, and the pool then stops counting on the gain.
		if gain := cmp.Or(m.Pending.AwaitedGain(m.Member), m.awaitedForRoll()); gain != "" {
			m.next, timedOut = "waiting for "+gain, false
		}
	}
	switch {
	case m.fleet.InstanceEnded(m.Status.ProviderID):
		reason := m.view.Instance(m.Status.ProviderID).StateReason
		m.Pool.NoteEarlyEnd(reason)
		m.giveUp(strings.TrimSuffix("its instance ended before it was Ready: "+reason, ": "))
	case m.next == "":
		m.Pool.NoteEarlyEnd("")
		m.accept()
		m.failIfStillClosed(timedOut)
	case !timedOut || m.Paused() || !m.clock.Reached(m.fleet.ExcusedUntil):
	default:
		waited := min(m.clock.Waits.Launch, m.clock.Now().Sub(m.Status.PhaseSince.Time).Round(time.Second))
		m.giveUp(fmt.Sprintf("it was not Ready within %s: it was still %s", duration.Format(waited), m.next))
	}
}

// awaitedStartup says what a registered node still lacks before it can take pods, or "" if nothing.
func (m launching) awaitedStartup() string {
	record, node := m.Status.Launch, m.Node
	if !node.Ready() {
		return "waiting for its kubelet to be Ready"
	}
	if record.Refill {
		return ""
	}
	for _, taint := range node.Taints {
		if (fleet.TransientTaint(taint) || m.Listed(taint)) && taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != corev1.TaintNodeUnschedulable {
			return "waiting for the taint " + taint.Key + " to be lifted"
		}
	}
	expected := m.Lesson().Allocatable(record.Allocatable)
	for _, name := range slices.Sorted(maps.Keys(view.ResourcesOf(record.Allocatable).Others)) {
		if view.Extended(name) && node.Allocatable.Get(name) == 0 && expected.Get(name) > 0 && !m.publishesInstead(name) && !m.Pending.OffersInstead(m.Member, name) {
			return "waiting for it to offer " + string(name)
		}
	}
	return ""
}

// awaitedForRoll names a label that a copy for a roll may still get. It has as long as a node counts as new:
// a copy that fails is terminated, so with a slow agent no copy would ever be seen to work.
func (m launching) awaitedForRoll() string {
	old := m.fleet.Replaced(m.Member)
	if old == nil || fleet.TakesAnyNode(&old.Status) {
		return ""
	}
	if label := m.Pending.LackedByCopy(m.Member); label != "" && !m.clock.Reached(m.Node.CreatedAt.Add(m.clock.Waits.RestraintReset)) {
		return label
	}
	return ""
}

// publishesInstead reports whether the node has a resource as devices, and no other node of its type shows that it will list it too.
func (m launching) publishesInstead(name corev1.ResourceName) bool {
	if m.Pool.Catalogue == nil || !slices.Contains(m.Pool.Catalogue.Unlisted(m.view, m.Node), name) {
		return false
	}
	for _, other := range m.fleet.In(m.Pool) {
		if other.Node.InstanceType() == m.Node.InstanceType() && other.Node.Allocatable.Get(name) > 0 && len(m.view.Devices.SlicesOn(other.Node.Name)) > 0 {
			return false
		}
	}
	return true
}

// awaitedUnlistedTaint says which taint that nobody has listed the node is expected to lose, or "" if none.
// If one is never lifted, the node is given up only if that leaves it empty and of no use to those it was made for.
func (m launching) awaitedUnlistedTaint(timedOut bool) string {
	record := m.Status.Launch
	for _, taint := range m.Node.Taints {
		if !m.unlisted(taint) {
			continue
		}
		expected, keptOut := m.Pending.Guests(m.Member, taint)
		keptOut = keptOut || record.For == v1alpha1.SpareRoom || record.Like != nil && m.rules.KeepsOut(taint, record.Like.Name)
		empty := m.rules.Empty(m.Node)
		if keptOut && (empty || !timedOut) || !timedOut && !expected && empty && m.fleet.Starting(m.Member, taint) {
			return "waiting for the taint " + taint.Key + " to be lifted"
		}
	}
	return ""
}

// failIfStillClosed fails the launch of a node that has had its time, and still keeps out the pods that it was made for. It is kept for those that got in.
func (m launching) failIfStillClosed(timedOut bool) {
	if timedOut && m.Status.Launch.FailedAt == nil && slices.ContainsFunc(m.Node.Taints, func(taint corev1.Taint) bool {
		_, keptOut := m.Pending.Guests(m.Member, taint)
		return keptOut && m.unlisted(taint)
	}) {
		m.failLaunch(false)
		m.Status.Launch.Kept = true
	}
}

// unlisted reports whether a taint may be part of the node's start, though nobody has said so.
func (m launching) unlisted(taint corev1.Taint) bool {
	return !m.Status.Launch.Refill && m.Unexpected(taint) && !m.fleet.Deliberate(m.Member, taint)
}

// dismissIfLate ends a member that its group has launched only after the pods found other room. A raise cannot
// be taken back, since the group would then choose a member to end.
func (m launching) dismissIfLate() {
	wanted := slices.ContainsFunc(m.Pending.PendingPods(), func(pod *view.Pod) bool { return !m.Pending.Hopeless(pod.Key) })
	if m.fleet.Stalled(m.Tenure) && !wanted && m.Status.Launch.Replaces == "" && m.Enforced() && !m.Paused() && m.view.NodeOf(m.Status.ProviderID) == nil {
		m.Status.Why = "its group launched it late, when no pod needed it any more"
		m.terminate()
	}
}

// awaitedHealth says what the policies have against a Ready node. A fault may pass as the node boots, so the launch waits until it is due.
func awaitedHealth(m *fleet.Member) string {
	switch {
	case m.Verdicts == nil || m.Verdicts.Repair.Outdated || m.Verdicts.Expiration.Outdated:
		return "waiting for its policies"
	case m.Sick():
		return "waiting to be free of " + slices.Min(slices.Collect(maps.Keys(m.Reported)))
	default:
		return ""
	}
}

// missingLabels returns the labels that a joining node should have but lacks. A kubelet may not set every label on its own Node.
func missingLabels(m *fleet.Member) map[string]string {
	if m.Status.Phase != v1alpha1.Launching || m.Status.Launch == nil || fleet.Raises(m.Status.Launch) || !m.Enforced() {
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

// accept puts a Ready node into service. One that is of no use to a roll is a failed launch, unless the pool was edited while it booted.
func (m launching) accept() {
	record, flaw := *m.Status.Launch, m.flaw()
	record.ReadyAt = m.clock.Stamp()
	if flaw == "" || record.PoolGeneration != m.Pool.Generation() {
		m.Status.Launch = &record
		m.activate("it is Ready")
		return
	}
	m.failLaunch(true)
	if m.Status.Why = flaw; m.Status.Launch.Kept {
		m.activate(m.Status.Why)
	}
}

// flaw says why a new node that works is still no replacement for an old one that does, or returns "".
func (m launching) flaw() string {
	due := m.Assessor.Drifted(m.Member)
	if f := cmp.Or(m.DueFor(v1alpha1.Expired), m.DueFor(v1alpha1.Unhealthy)); f != nil {
		due = f.Why
	}
	if due != "" {
		return "it was due from the start: " + due
	}
	if label := m.Pending.LackedByCopy(m.Member); label != "" {
		return "it did not get " + label
	}
	return ""
}

func (m launching) activate(note string) {
	record := *m.Status.Launch
	if !fleet.Raises(&record) {
		record.Choices = nil
	}
	if record.Like != nil {
		record.Like = &v1alpha1.NodeLikeness{Name: record.Like.Name}
	}
	m.Status.Launch, m.note = &record, note
	m.enter(v1alpha1.Active)
	m.justActive = true
}

// giveUp marks a launch as failed, when it never produced a working node.
func (m launching) giveUp(why string) {
	record := *m.Status.Launch
	record.FailedAt = m.clock.Stamp()
	m.Status.Launch, m.Status.Why = &record, why
	if m.Node == nil || m.fleet.InstanceEnded(m.Status.ProviderID) {
		m.endFailedLaunch()
	}
}

// endFailedLaunch terminates the instance of a failed launch, once its taint has settled.
// If pods have landed on the node, it becomes Active instead, so that it is not ended without a drain.
func (m launching) endFailedLaunch() {
	record := m.Status.Launch
	if m.Stopped && m.Paused() || assess.StoppedOnPurpose(m.Member) != nil {
		m.activate(m.Status.Why)
		return
	}
	if m.Node != nil && !m.fleet.InstanceEnded(m.Status.ProviderID) {
		m.Drainer.NoteMarks(m.Member)
		if m.Paused() || !m.Enforced() || !m.rules.Empty(m.Node) {
			m.activate(m.Status.Why)
			// A node whose only flaw is being due still works, so it is kept for the pods that landed on it.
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

// judgeNewNode fails the launch of a node that fell sick soon after it joined, since many faults take minutes to show.
func (m *node) judgeNewNode() {
	if at := m.NewNodes.FailsAt(m.Member); !at.IsZero() && !m.Verdicts.Repair.Outdated && !m.fleet.Excused(m.Node) && m.clock.Reached(at) {
		m.failLaunch(false)
		m.undecided = true
	}
}

// failLaunch records that a node which has joined is bad. The node is kept only if the node that it was to replace
// is gone or terminating, or if it is merely due and that retirement accepts a due replacement.
func (m *node) failLaunch(bornDue bool) {
	record, old := *m.Status.Launch, m.fleet.Replaced(m.Member)
	record.ReadyAt, record.FailedAt, record.BornDue = cmp.Or(record.ReadyAt, m.clock.Stamp()), m.clock.Stamp(), bornDue
	record.Kept = old == nil || old.Status.Phase == v1alpha1.Terminating || bornDue && fleet.TakesAnyNode(&old.Status)
	m.Status.Launch = &record
}
