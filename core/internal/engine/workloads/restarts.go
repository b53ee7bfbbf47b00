package workloads

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
)

// This file says when the only pod of a Deployment can be moved by restarting its rollout.

const (
	// refusalStands is how long the API server must refuse a restart before the pod is evicted. One that is starting refuses everything.
	refusalStands = 10 * time.Second
	// RefusalLapses is how soon after that a restart is tried again.
	RefusalLapses = time.Hour
	// inVainFor is how long a Deployment is left alone after a restart that moved nothing. Each try uses up rollout history.
	inVainFor = 7 * 24 * time.Hour
)

// MovedFrom is the value of the annotation that restarts a rollout.
func MovedFrom(node string, at time.Time) string { return node + " " + clock.Text(at) }

func parseMovedFrom(value string) (node string, at time.Time) {
	node, text, _ := strings.Cut(value, " ")
	at, _ = time.Parse(time.RFC3339, text) // A time that someone has spoilt counts as long ago.
	return node, at
}

// LeftNode reports whether the pod was made, within the last day or so, by a restart that was to leave that node.
func LeftNode(pod *view.Pod, node string) bool {
	from, at := parseMovedFrom(pod.Annotations[v1alpha1.AnnotationMovedFrom])
	return from == node && pod.CreatedAt.Before(at.Add(SuccessorsAwaitedFor))
}

// DeploymentOf returns the pod's App, and its Deployment if it has one that is known.
func (ru Rules) DeploymentOf(pod *view.Pod) (view.App, *view.Deployment) {
	app, _ := pod.App()
	if app.Kind != "Deployment" {
		return app, nil
	}
	return app, ru.view.Deployments.Get(view.Key{Namespace: app.Namespace, Name: app.Name})
}

// noRestart says why the only pod of a Deployment cannot be moved by a restart, if that is so. d is nil if it is not known.
func (ru Rules) noRestart(from Source, pod *view.Pod, d *view.Deployment) string {
	switch wanted, _ := wantedMove(pod); {
	case wanted == v1alpha1.Evict:
		return fmt.Sprintf("the pod has the annotation %s: %q", v1alpha1.AnnotationMove, pod.Annotations[v1alpha1.AnnotationMove])
	case wanted != v1alpha1.Restart && from.SingleReplica == v1alpha1.Evict:
		return "the pool has drain.singleReplica: Evict"
	case ru.view.Deployments.Denied() != "":
		return ru.view.Deployments.Denied()
	case d == nil:
		return "its Deployment is not known"
	case d.NoSecondPod != "":
		return "its Deployment allows no second pod: " + d.NoSecondPod
	case d.HostPath && WaveOf(pod) == WaveTolerant:
		return "it tolerates Tenure's taint, so a second pod could land on the node and share its hostPath"
	case WaveOf(pod) == WaveTolerant && LeftNode(pod, from.Node.Name):
		return "it tolerates Tenure's taint, and came back to the node after a restart"
	case d.Owned && !ru.rollingOut(pod, d) && undoneUntil(from, pod, d).After(ru.clock.Now()):
		return "the controller that owns its Deployment undid the restart"
	}
	if refusal := ru.view.Deployments.Refusal(d.Key); ru.clock.Reached(refusal.At.Add(refusalStands)) && !ru.clock.Reached(refusal.At.Add(RefusalLapses)) {
		return "its Deployment could not be restarted: " + refusal.Why
	}
	if tied := ru.view.Devices.TiedClaims(pod); len(tied) > 0 {
		return "its ResourceClaim " + tied[0].Name + " would keep a second pod on this node"
	}
	if scarce := ru.view.HandedOn(pod); len(scarce) > 0 {
		return "a second pod would have to wait for its device " + scarce[0].Device
	}
	for _, name := range pod.Claims {
		if !shareable(ru.view.Claims[view.Key{Namespace: pod.Namespace, Name: name}], pod) {
			return "two pods cannot share its claim " + name
		}
	}
	return ""
}

// shareable reports whether a second pod on another node could start while this one has the claim.
func shareable(claim *corev1.PersistentVolumeClaim, pod *view.Pod) bool {
	if claim == nil {
		return false
	}
	// Each pod has a claim of its own for an ephemeral volume.
	if len(claim.OwnerReferences) == 1 && claim.OwnerReferences[0].Kind == "Pod" && claim.OwnerReferences[0].Name == pod.Name {
		return true
	}
	modes := claim.Spec.AccessModes
	return slices.Contains(modes, corev1.ReadWriteMany) || slices.Equal(modes, []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany})
}

// restartBlocker returns what the restart must wait for, or nil. No budget is asked about a rollout, so that is done here.
func (ru Rules) restartBlocker(from Source, pod *view.Pod, d *view.Deployment) *decision.Blocker {
	rollout := func(until time.Time, why string) *decision.Blocker {
		return &decision.Blocker{Kind: decision.Rollout, Name: d.String(), Until: until, Why: why, Transient: until.IsZero() && !d.RollingOut}
	}
	_, restartedAt := parseMovedFrom(d.MovedFrom)
	switch undone, rolling := undoneUntil(from, pod, d), ru.rollingOut(pod, d); {
	case rolling && d.Stalled != "":
		return rollout(time.Time{}, "its new pod has not started, so pod "+pod.Name+" serves on: "+d.Stalled)
	case rolling:
		return rollout(time.Time{}, "a rollout is under way, and pod "+pod.Name+" serves until its new pod is Ready")
	case !ru.clock.Reached(undone):
		return rollout(undone, "it was restarted to move pod "+pod.Name+", and that was undone")
	case LeftNode(pod, from.Node.Name) && !ru.clock.Reached(restartedAt.Add(inVainFor)):
		return rollout(restartedAt.Add(inVainFor), "it was restarted to leave this node, and its new pod "+pod.Name+" came back")
	}
	for _, budget := range ru.view.BudgetsOver(pod) {
		if budget.Forbids || !budget.Met() {
			return new(refusalBy(budget, pod))
		}
	}
	return nil
}

// starting blocks the new pod of a restart until it is Ready. An eviction would throw its start away, and could send it to the node that it is leaving.
func (ru Rules) starting(pod *view.Pod) *decision.Blocker {
	value := pod.Annotations[v1alpha1.AnnotationMovedFrom]
	if value == "" || pod.Ready {
		return nil
	}
	_, d := ru.DeploymentOf(pod)
	_, at := parseMovedFrom(value)
	if until := at.Add(SuccessorsAwaitedFor); d != nil && d.RollingOut && d.MovedFrom == value && !ru.clock.Reached(until) {
		why := "its new pod " + pod.Name + " is starting on this node"
		return &decision.Blocker{Kind: decision.Rollout, Name: d.String(), Cause: decision.Turn, Until: until, Why: why, Keeps: true}
	}
	return nil
}

// rollingOut asks the pods as well as the Deployment, since either watch may be behind the other.
func (ru Rules) rollingOut(pod *view.Pod, d *view.Deployment) bool {
	app, _ := pod.App()
	_, restartedAt := parseMovedFrom(d.MovedFrom)
	return d.RollingOut || ru.view.ReplicasOf(app).Count > 1 ||
		pod.Annotations[v1alpha1.AnnotationMovedFrom] != d.MovedFrom && !ru.clock.Reached(restartedAt.Add(SuccessorsAwaitedFor))
}

// undoneUntil is zero unless the Deployment has been written twice since a restart was recorded, and so may have been put back as it was.
func undoneUntil(from Source, pod *view.Pod, d *view.Deployment) time.Time {
	if record := RestartOf(from.Status, pod); record != nil && d.Generation >= record.Generation+2 {
		return record.At.Add(inVainFor)
	}
	return time.Time{}
}

// FollowsOthers reports whether the pod must run near other pods. Its successor may have to wait for theirs.
func FollowsOthers(pod *view.Pod) bool {
	return slices.ContainsFunc(pod.Shape.Terms().Affinity, func(term view.Term) bool { return term.Weight == 0 })
}

// Follows reports whether the pod must run near that other pod.
func (ru Rules) Follows(pod, other *view.Pod) bool {
	return slices.ContainsFunc(pod.Shape.Terms().Affinity, func(term view.Term) bool { return term.Weight == 0 && ru.view.Selects(term.Selector, other.Shape) })
}

// RestartOf returns the record of the restart that is to move the pod, or nil.
func RestartOf(status *v1alpha1.TenureStatus, pod *view.Pod) *v1alpha1.RestartRecord {
	for i := range status.Restarts {
		if record := &status.Restarts[i]; record.Namespace == pod.Namespace && record.Name == pod.Name {
			return record
		}
	}
	return nil
}
