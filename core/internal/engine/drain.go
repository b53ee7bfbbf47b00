package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// The waves of a drain. Each begins when the one before it is gone.
const (
	waveOrdinary = iota
	waveCritical
	waveTolerant
)

// maxStuckBackOff is the longest wait, in stuck drains, before one is tried again.
const maxStuckBackOff = 16

var retiringTaint = view.Marks{Retiring: true}.Taints()[0]

func waveOf(pod *view.Pod) int {
	switch {
	case schedule.Tolerates(pod, retiringTaint):
		return waveTolerant
	case pod.Critical:
		return waveCritical
	default:
		return waveOrdinary
	}
}

// cameBack reports whether the pod took the place of one that the last wave evicted. Evicting it would never end.
func cameBack(m *member, pod *view.Pod) bool {
	lastWave := view.TimeOf(m.status.Retirement.LastWaveAt)
	return !lastWave.IsZero() && !pod.CreatedAt.Before(lastWave) && waveOf(pod) == waveTolerant && !pod.Terminating()
}

// awaited reports whether the pod still runs, or is shutting down and worth waiting for.
func (s *step) awaited(m *member, pod *view.Pod) bool {
	return !pod.Finished() && (!pod.Terminating() || s.live(m.node) && !s.reached(pod.GoneBy.Add(s.waits.PodOverstay)))
}

// leftToDrain lists the pods that must go, largest first so that they get the pick of the room, and the marks that hold any other.
func (s *step) leftToDrain(m *member) (pods []*view.Pod, holds []Blocker) {
	var returned []*view.Pod
	for _, pod := range s.view.PodsOn(m.node.Name) {
		if !s.awaited(m, pod) {
			continue
		}
		if pod.Workload() && !cameBack(m, pod) {
			pods = append(pods, pod)
			continue
		}
		if mark := s.protection(pod); mark != nil && !pod.Terminating() {
			holds = append(holds, *mark)
		}
		if pod.Workload() {
			returned = append(returned, pod)
		}
	}
	holds = append(holds, s.refusalsOfAll(returned)...)
	slices.SortStableFunc(pods, func(a, b *view.Pod) int {
		return cmp.Or(waveOf(a)-waveOf(b), cmp.Compare(b.Shape.Requests.MilliCPU, a.Shape.Requests.MilliCPU),
			cmp.Compare(b.Shape.Requests.Memory, a.Shape.Requests.Memory))
	})
	return pods, holds
}

// refusalsOfAll are the budgets that could not spare these pods together. Pods
// that came back are not evicted again, so they all end with the instance.
func (e *Engine) refusalsOfAll(pods []*view.Pod) []Blocker {
	var blockers []Blocker
	taken := map[*view.DisruptionBudget]int32{}
	for _, pod := range pods {
		blockers = append(blockers, e.refusals(pod)...)
		if budgets := e.view.BudgetsOver(pod); len(budgets) == 1 && pod.Ready {
			// The view may not show yet what an eviction from another node has just spent.
			if taken[budgets[0]]++; taken[budgets[0]] > budgets[0].Allowed || !e.reached(e.budgetSpentAt[budgets[0].Key].Add(readLasts)) {
				blockers = append(blockers, Blocker{Kind: PodDisruptionBudget, Name: budgets[0].String(), Why: "it cannot spare the pods that came back to the node"})
			}
		}
	}
	return blockers
}

func (s *step) draining(m *member) {
	pods, holds := s.leftToDrain(m)
	retirement := &m.status.Retirement
	switch {
	case len(pods)+len(holds) == 0:
		s.enter(m, v1alpha1.Detaching)
		return
	case !retirement.ReplacementOwed && m.room.goesAhead():
		retirement.ReplacementOwed = true
		return
	case len(pods) > 0 && waveOf(pods[0]) == waveTolerant && retirement.LastWaveAt == nil:
		// Times are stored to the second, so the wave begins on the next one.
		retirement.LastWaveAt = stamp(s.now.Add(time.Second))
		return
	}

	var evictable []*view.Pod
	shuttingDown, unhindered := 0, len(holds) == 0
	for _, pod := range pods {
		if pod.Terminating() || m.progress.wasEvicted(pod) {
			shuttingDown++
			continue
		}
		hold := s.holdOn(m, pod)
		unhindered = unhindered && hold == nil && len(s.view.BudgetsOver(pod)) == 0
		switch {
		case s.deleteIfOutOfTime(m, pod):
		case hold != nil:
			holds = append(holds, *hold)
		case waveOf(pod) == waveOf(pods[0]):
			evictable = append(evictable, pod)
			holds = append(holds, s.refusals(pod)...)
		}
	}
	m.unbalance = unhindered
	m.decision.Next, m.decision.BlockedBy = fmt.Sprintf("waiting for %d of its pods to go", len(pods)), holds
	if shuttingDown > 0 {
		m.progress.movedAt = s.now
	}
	if !s.giveUpIfStuck(m, len(holds) > 0) && s.reached(view.TimeOf(retirement.LastWaveAt)) {
		s.evictAll(m, evictable)
	}
}

// holdOn is what keeps the engine from even asking to evict the pod.
func (s *step) holdOn(m *member, pod *view.Pod) *Blocker {
	if mark := s.protection(pod); mark != nil {
		return mark
	}
	if m.current().Mode == v1alpha1.Graceful && orphan(pod) {
		return &Blocker{Kind: NoController, Name: pod.String(), Why: whyOrphan}
	}
	if budget := s.spentWithoutEviction(pod); budget != nil {
		return &Blocker{Kind: PodDisruptionBudget, Name: budget.String(), Why: "one of its pods is ending with another node"}
	}
	if m.room.waits() && s.live(m.node) && !m.room.readyFor(pod) {
		return &Blocker{Kind: NoRoom, Name: pod.String(), Why: cmp.Or(m.room.obstacle(), "its room is not Ready yet")}
	}
	return nil
}

// spentWithoutEviction returns the pod's budget if a pod under it came back to a node that is going down. The eviction API does not know of that loss yet.
func (s *step) spentWithoutEviction(pod *view.Pod) *view.DisruptionBudget {
	budgets := s.view.BudgetsOver(pod)
	if len(budgets) != 1 {
		return nil
	}
	for _, m := range s.members {
		goingDown := m.status.Phase == v1alpha1.Terminating || m.status.Phase == v1alpha1.Rebooting
		if !goingDown || m.node == nil || m.status.Retirement.LastWaveAt == nil {
			continue
		}
		for _, other := range s.view.PodsOn(m.node.Name) {
			if other.Workload() && other.Ready && cameBack(m, other) && slices.Contains(s.view.BudgetsOver(other), budgets[0]) {
				return budgets[0]
			}
		}
	}
	return nil
}

// deleteIfOutOfTime deletes a pod at the deadline less its own grace period, so that it still gets its time to shut down.
func (s *step) deleteIfOutOfTime(m *member, pod *view.Pod) bool {
	deadline := view.TimeOf(m.status.Deadline)
	if deadline.IsZero() || !s.reached(deadline.Add(-pod.Grace)) {
		return false
	}
	s.stopPod(m, pod, min(pod.Grace, deadline.Sub(s.now).Round(time.Second)))
	return true
}

// giveUpIfStuck calls off a Graceful drain that has stopped moving, so that it does not hold the budget for ever.
func (s *step) giveUpIfStuck(m *member, held bool) bool {
	if m.current().Mode != v1alpha1.Graceful || !held && !m.progress.refused {
		return false
	}
	since := latest(view.TimeOf(m.status.Retirement.DrainStartedAt), m.progress.movedAt)
	if !s.reached(since.Add(s.waits.StuckDrain)) {
		return false
	}
	backOff := v1alpha1.BackOff{Tries: 1}
	if m.status.BackOff != nil {
		backOff.Tries += m.status.BackOff.Tries
	}
	backOff.Until = *stamp(s.now.Add(doubled(s.waits.StuckDrain, int(backOff.Tries), maxStuckBackOff*s.waits.StuckDrain)))
	m.status.BackOff = &backOff
	s.callOff(m, "its drain was stuck")
	return true
}

func (s *step) evictAll(m *member, pods []*view.Pod) {
	pods = slices.DeleteFunc(pods, func(pod *view.Pod) bool { return !s.mayCall(s.evictionOf(pod).callKey) })
	if len(pods) == 0 || !m.node.Marks.Retiring || !m.node.Marks.Cordon && !m.node.Cordoned {
		return
	}
	if m.current().Mode == v1alpha1.Graceful && !s.podsConfirmed(m) {
		return
	}
	for _, pod := range pods {
		s.evict(m, pod)
	}
}

// detaching lets the volumes go while the storage daemons still run, then stops the daemons.
func (s *step) detaching(m *member) {
	if pods, holds := s.leftToDrain(m); len(pods)+len(holds) > 0 {
		s.enter(m, v1alpha1.Draining)
		return
	}
	m.unbalance = true
	balancersLeft := s.leftLoadBalancers(m)
	if attached := s.stillAttached(m); attached > 0 && s.live(m.node) && !s.inPhaseFor(m, s.waits.Detach) {
		m.decision.Next = fmt.Sprintf("waiting for %d of its volumes to detach", attached)
		return
	}
	// A DaemonSet may be the ingress, so it serves until the load balancers have let go.
	if !balancersLeft {
		m.decision.Next = "waiting for load balancers to let it go"
		return
	}
	daemons := s.daemonsToStop(m)
	if len(daemons) > 0 {
		m.decision.Next = fmt.Sprintf("waiting for %d of its DaemonSet pods to stop", len(daemons))
	}
	running := slices.DeleteFunc(slices.Clone(daemons), func(pod *view.Pod) bool { return pod.Terminating() || m.progress.wasEvicted(pod) })
	if len(daemons) > 0 && len(running) == 0 || !s.podsConfirmed(m) {
		return
	}
	for _, pod := range running {
		s.stopPod(m, pod, pod.Grace)
	}
	if len(daemons) == 0 {
		s.endDrain(m)
	}
}

// stillAttached counts the node's volumes, but for those of the pods that stay to the end.
func (s *step) stillAttached(m *member) int {
	attachments := s.view.AttachmentsOn(m.node.Name)
	if len(attachments) == 0 {
		return 0
	}
	staying := view.Set{}
	for _, pod := range s.view.PodsOn(m.node.Name) {
		if pod.Finished() || pod.Terminating() && pod.Workload() {
			continue
		}
		for _, name := range pod.Claims {
			if claim := s.view.Claims[view.Key{Namespace: pod.Namespace, Name: name}]; claim != nil {
				staying.Add(claim.Spec.VolumeName)
			}
		}
	}
	return len(slices.DeleteFunc(attachments, func(a view.Attachment) bool { return a.Volume != "" && staying.Has(a.Volume) }))
}

func (s *step) daemonsToStop(m *member) []*view.Pod {
	if m.status.Action == v1alpha1.Reboot || !s.live(m.node) {
		return nil
	}
	var daemons []*view.Pod
	for _, pod := range s.view.PodsOn(m.node.Name) {
		if pod.Daemon() && waveOf(pod) != waveTolerant && s.awaited(m, pod) {
			daemons = append(daemons, pod)
		}
	}
	return daemons
}

func (s *step) leftLoadBalancers(m *member) bool {
	_, excludedByOther := m.node.Labels[corev1.LabelNodeExcludeBalancers]
	if excludedByOther || m.pool.loadBalancerDelay == 0 {
		return true
	}
	return m.node.Marks.Unbalanced && s.reached(m.progress.unbalancedAt.Add(m.pool.loadBalancerDelay))
}

// endDrain goes on to the reboot or the termination, whatever is left.
func (s *step) endDrain(m *member) {
	if m.status.Action == v1alpha1.Reboot {
		s.beginReboot(m)
	} else {
		s.beginTermination(m)
	}
}
