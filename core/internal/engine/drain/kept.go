package drain

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// What a drain leaves on a node is freed only once the instance has gone: a pod is never force-deleted, nor a volume
// detached by force, while the machine may still write. This file says whether an application is waiting for that.

// Stranded says what an application needs back from the node and would not get while its instance runs, if anything.
// Unless the drain is over, it is a forecast: it counts on the drain to remove all that it can.
func (dr *Drainer) Stranded(m *fleet.Member, drained bool) string {
	live := dr.fleet.Live(m.Node)
	if !drained && live {
		return ""
	}
	for _, pod := range dr.leftovers(m) {
		// A pod that is shutting down on a kept node frees itself. One that runs does not end a person's keep while the node is Ready.
		if m.Kept() && (pod.Terminating() && dr.awaited(m, pod) || !pod.Terminating() && m.KeepRequested() && m.Node.Ready()) {
			continue
		}
		if drained && !pod.Terminating() {
			return fmt.Sprintf("pod %s would stay on it", pod)
		}
		if why := dr.missed(pod); why != "" {
			return fmt.Sprintf("pod %s is freed only once the instance has gone, and %s", pod, why)
		}
	}
	// A live node that is kept has let its volumes go. Any that it has now are a visitor's, and will detach.
	if attached := dr.stillAttached(m); attached > 0 && (!live || !m.Kept()) {
		return fmt.Sprintf("%d of its volumes are freed only once the instance has gone", attached)
	}
	return ""
}

// leftovers lists the pods on the node, but for its daemons and its visitors. A visitor is a pod or a Job that someone
// has started on a kept node, as kubectl debug does.
func (dr *Drainer) leftovers(m *fleet.Member) []*view.Pod {
	return slices.DeleteFunc(slices.Clone(dr.view.PodsOn(m.Node.Name)), func(pod *view.Pod) bool {
		visitor := m.Kept() && (workloads.Bare(pod) || pod.Owner.Kind == "Job") && !pod.CreatedAt.Before(view.TimeOf(m.Status.Retirement.DrainStartedAt))
		return visitor || !pod.Workload()
	})
}

// missed says what waits for the end of a pod that is stuck terminating, if anything may.
// Of all controllers, only a ReplicaSet is known to go on without it.
func (dr *Drainer) missed(pod *view.Pod) string {
	_, deployment := dr.rules.DeploymentOf(pod)
	switch {
	case pod.Owner.Kind != "ReplicaSet" && !workloads.Bare(pod):
		return "its " + pod.Owner.Kind + " may wait for that"
	case len(pod.Claims) > 0:
		return "so is its volume " + pod.Claims[0]
	case deployment != nil && deployment.Exclusive:
		return "its Deployment must not run a new pod beside an old one"
	case repelsBeyondItsNode(pod):
		return "its anti-affinity keeps other pods off other nodes until then"
	default:
		return ""
	}
}

func repelsBeyondItsNode(pod *view.Pod) bool {
	affinity := pod.Shape.Spec.Affinity
	return affinity != nil && affinity.PodAntiAffinity != nil &&
		slices.ContainsFunc(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
			return term.TopologyKey != corev1.LabelHostname
		})
}

// ProtectsKept returns what protects the pods that have come to a kept node. They tolerate its taint, so an eviction
// may only bring them back, to end with the instance.
func (dr *Drainer) ProtectsKept(m *fleet.Member) (holds []decision.Blocker) {
	if !dr.fleet.Live(m.Node) {
		return nil
	}
	running := slices.DeleteFunc(dr.leftovers(m), (*view.Pod).Terminating)
	for _, pod := range running {
		if mark := dr.rules.Protection(pod); mark != nil {
			holds = append(holds, *mark)
		}
	}
	return append(holds, dr.refusalsTogether(running)...)
}

// newcomers lists the pods that have landed on a kept node, and that its kubelet can still stop gracefully.
func (dr *Drainer) newcomers(m *fleet.Member) []*view.Pod {
	if !dr.fleet.Live(m.Node) {
		return nil
	}
	return slices.DeleteFunc(dr.leftovers(m), func(pod *view.Pod) bool { return !dr.awaited(m, pod) })
}

// HasNewcomers reports whether a pod has landed on the kept node, and runs or is shutting down.
func (dr *Drainer) HasNewcomers(m *fleet.Member) bool { return len(dr.newcomers(m)) > 0 }

// LastCallOnKept reports whether a newcomer must be stopped now, to have its grace period before the keep ends.
func (dr *Drainer) LastCallOnKept(m *fleet.Member) bool {
	return slices.ContainsFunc(dr.newcomers(m), func(pod *view.Pod) bool {
		return dr.clock.Reached(m.Status.Deadline.Add(-pod.Grace - dr.clock.Waits.PodOverstay))
	})
}

// EvictNewcomers evicts those that came before the wave began, and reports whether they have gone or have had their time.
func (dr *Drainer) EvictNewcomers(m *fleet.Member) (over bool) {
	wave := m.Status.Retirement.LastWaveAt.Time
	over = true
	for _, pod := range dr.newcomers(m) {
		switch {
		case !pod.CreatedAt.Before(wave):
		case pod.Terminating():
			over = false
		case !dr.clock.Reached(wave.Add(pod.Grace + dr.clock.Waits.PodOverstay)):
			if over = false; dr.clock.Reached(wave) && dr.rules.Protection(pod) == nil {
				dr.evict(m, pod)
			}
		}
	}
	return over
}
