// Package workloads answers questions about pods: which must move, which may not be evicted, and which budgets cover them.
// It holds no state.
package workloads

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Rules answers from the view. It uses the clock to ask for a step when a timed do-not-disrupt mark runs out.
type Rules struct {
	view  *view.Cluster
	clock *clock.Clock
}

// New returns the rules for a cluster.
func New(cluster *view.Cluster, c *clock.Clock) Rules { return Rules{cluster, c} }

// Empty reports whether the node runs nothing but daemons.
func (ru Rules) Empty(node *view.Node) bool {
	return !slices.ContainsFunc(ru.view.PodsOn(node.Name), (*view.Pod).Workload)
}

// endsSoon is about how long a launch takes. Room that comes free as soon is as good.
const endsSoon = 2 * time.Minute

// EndsSoon reports whether the pod is shutting down, and is neither slow nor stuck.
func (ru Rules) EndsSoon(pod *view.Pod) bool {
	now := ru.clock.Now()
	return pod.Terminating() && !pod.Finished() && !pod.Daemon() && !now.After(pod.GoneBy) && pod.GoneBy.Sub(now) <= endsSoon
}

// Bare reports whether the pod has no controller, and so will have no successor.
func Bare(pod *view.Pod) bool { return pod.Owner == view.Owner{} }

// ControllerOf names the pod's controller, as a Tenure's status does.
func ControllerOf(pod *view.Pod) string {
	return pod.Namespace + "/" + pod.Owner.Kind + "/" + pod.Owner.Name
}

// WorkloadOf names the pods that the scheduler is likely to treat alike: a controller's, or those of all of a Deployment's ReplicaSets.
func WorkloadOf(pod *view.Pod) string {
	owner := pod.Owner
	if app, replica := pod.App(); replica {
		owner = app.Owner
	} else if Bare(pod) {
		owner = view.Owner{Kind: "Pod", Name: pod.Name}
	}
	return pod.Namespace + "/" + owner.Kind + "/" + owner.Name
}

// KeepsOut reports whether the taint would keep out one of the pods that must leave the node.
func (ru Rules) KeepsOut(taint corev1.Taint, node string) bool {
	return slices.ContainsFunc(ru.view.PodsOn(node), func(pod *view.Pod) bool { return pod.Movable() && !schedule.Tolerates(pod, taint) })
}

// NeedingRoom lists the pods that will want a place elsewhere. A StatefulSet makes a pod's successor only once it is gone.
func (ru Rules) NeedingRoom(node *view.Node, status *v1alpha1.TenureStatus) []*view.Pod {
	var pods []*view.Pod
	for _, pod := range ru.view.PodsOn(node.Name) {
		successorToCome := pod.Workload() && pod.Terminating() && pod.Owner.Kind == "StatefulSet"
		if successorToCome || pod.Movable() && !Bare(pod) && !CameBack(status, pod) && !ru.hasSuccessor(status, pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// The waves of a drain. Each begins when the one before it is gone.
const (
	WaveOrdinary = iota
	WaveCritical
	WaveTolerant
)

var retiringTaint = view.Marks{Retiring: true}.Taints()[0]

// WaveOf is the wave in which the pod is evicted.
func WaveOf(pod *view.Pod) int {
	switch {
	case schedule.Tolerates(pod, retiringTaint):
		return WaveTolerant
	case pod.Critical:
		return WaveCritical
	default:
		return WaveOrdinary
	}
}

// CameBack reports whether the pod is the successor of a pod that the last wave evicted. Evicting it would only bring another.
func CameBack(status *v1alpha1.TenureStatus, pod *view.Pod) bool {
	lastWave := view.TimeOf(status.Retirement.LastWaveAt)
	return !lastWave.IsZero() && !pod.CreatedAt.Before(lastWave) && WaveOf(pod) == WaveTolerant && !pod.Terminating()
}
