package workloads

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
)

// An eviction takes a pod out of service before its successor is made. This file finds the pods that have a better way to leave.

// Source is the node that pods are leaving.
type Source struct {
	Node   *view.Node
	Status *v1alpha1.TenureStatus
	// SingleReplica is its pool's setting.
	SingleReplica v1alpha1.Move
}

// Move is how a pod leaves its node.
type Move struct {
	How v1alpha1.Move
	// Deployment is set for Restart. Wait is what keeps it from being restarted now, if anything does.
	Deployment *view.Deployment
	Wait       *decision.Blocker
	// Downtime says why the only pod of a Deployment is evicted.
	Downtime string
}

const (
	// refusalCountsFor is how long a Deployment's pod is evicted, after the API server has refused to restart it.
	refusalCountsFor = time.Hour
	// undoneCountsFor is how long a Deployment is left alone after its restart was undone.
	undoneCountsFor = 24 * time.Hour
)

// MoveOf says how the pod leaves. A pod that serves nothing has no downtime to be spared, so it is evicted.
func (ru Rules) MoveOf(from Source, pod *view.Pod) Move {
	move := Move{How: v1alpha1.Evict}
	if !pod.Workload() || !pod.Serving() {
		return move
	}
	if HasOperator(pod) {
		if budgets := ru.view.BudgetsOver(pod); len(budgets) == 1 && budgets[0].Allowed <= 0 && budgets[0].Met() && budgets[0].AllHealthy() {
			return Move{How: v1alpha1.Ask}
		}
	}
	app, replica := pod.App()
	if !replica || app.Kind != "Deployment" {
		return move
	}
	d := ru.view.Deployments.Get(view.Key{Namespace: app.Namespace, Name: app.Name})
	if d == nil && ru.view.ReplicasOf(app).Count > 1 || d != nil && d.Replicas != 1 {
		return move
	}
	if move.Downtime = ru.noRestart(from, pod, d); move.Downtime != "" {
		return move
	}
	return Move{How: v1alpha1.Restart, Deployment: d, Wait: ru.restartBlocker(from, pod, d)}
}

// HasOperator reports whether something may move the pod when it sees a cordon or an eviction.
func HasOperator(pod *view.Pod) bool {
	wanted, _ := wantedMove(pod)
	return wanted == v1alpha1.Ask || pod.Operated && wanted != v1alpha1.Evict
}

// wantedMove reads the pod's annotation. An unknown value counts as Evict: it may be a slip by someone whose app must not run twice.
func wantedMove(pod *view.Pod) (wanted v1alpha1.Move, known bool) {
	value, marked := pod.Annotations[v1alpha1.AnnotationMove]
	if !marked {
		return "", true
	}
	for _, move := range [...]v1alpha1.Move{v1alpha1.Evict, v1alpha1.Restart, v1alpha1.Ask} {
		if strings.EqualFold(value, string(move)) {
			return move, true
		}
	}
	return v1alpha1.Evict, false
}

// noRestart says why the only pod of a Deployment cannot be moved by a restart, if that is so. d is nil if it is not known.
func (ru Rules) noRestart(from Source, pod *view.Pod, d *view.Deployment) string {
	switch wanted, _ := wantedMove(pod); {
	case wanted != "" && wanted != v1alpha1.Restart:
		return fmt.Sprintf("the pod has the annotation %s: %q", v1alpha1.AnnotationMove, pod.Annotations[v1alpha1.AnnotationMove])
	case wanted == "" && from.SingleReplica == v1alpha1.Evict:
		return "the pool has drain.singleReplica: Evict"
	case ru.view.Deployments.Denied() != "":
		return ru.view.Deployments.Denied()
	case d == nil:
		return "its Deployment is not known"
	case d.NoSecondPod != "":
		return "its Deployment allows no second pod: " + d.NoSecondPod
	case WaveOf(pod) == WaveTolerant && strings.HasPrefix(pod.Annotations[v1alpha1.AnnotationMovedFrom], from.Node.Name+" "):
		return "it tolerates Tenure's taint, and came back to the node after a restart"
	case d.Owned && !ru.rollingOut(pod, d) && ru.undoneUntil(from, pod, d).After(ru.clock.Now()):
		return "the controller that owns its Deployment undid the restart"
	}
	if refusal := ru.view.Deployments.Refusal(d.Key); !ru.clock.Reached(refusal.At.Add(refusalCountsFor)) {
		return "its Deployment could not be restarted: " + refusal.Why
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
	rollout := &decision.Blocker{Kind: decision.Rollout, Name: d.String()}
	if ru.rollingOut(pod, d) {
		rollout.Why, rollout.Transient = "a rollout is under way, and pod "+pod.Name+" serves until its new pod is Ready", !d.RollingOut
		if d.Stalled != "" {
			rollout.Why = "its new pod has not started, so pod " + pod.Name + " serves on: " + d.Stalled
		}
		return rollout
	}
	if rollout.Until = ru.undoneUntil(from, pod, d); !ru.clock.Reached(rollout.Until) {
		rollout.Why = "it was restarted to move pod " + pod.Name + ", and that was undone"
		return rollout
	}
	for _, budget := range ru.view.BudgetsOver(pod) {
		if budget.Forbids || !budget.Met() {
			return new(refusalBy(budget, pod))
		}
	}
	return nil
}

// rollingOut asks the pods as well as the Deployment, since either watch may be behind the other.
func (ru Rules) rollingOut(pod *view.Pod, d *view.Deployment) bool {
	app, _ := pod.App()
	return d.RollingOut || ru.view.ReplicasOf(app).Count > 1 || pod.Annotations[v1alpha1.AnnotationMovedFrom] != d.MovedFrom
}

// undoneUntil is zero unless the Deployment has been written twice since a restart was recorded, and so may have been put back as it was.
func (ru Rules) undoneUntil(from Source, pod *view.Pod, d *view.Deployment) time.Time {
	if record := RestartOf(from.Status, pod); record != nil && d.Generation >= record.Generation+2 {
		return record.At.Add(undoneCountsFor)
	}
	return time.Time{}
}

// FollowsOthers reports whether the pod must run near other pods. Its successor may have to wait for theirs.
func FollowsOthers(pod *view.Pod) bool {
	return slices.ContainsFunc(pod.Shape.Terms().Affinity, func(term view.Term) bool { return term.Weight == 0 })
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

// Asked reports whether this drain is asking the pod's operator to move it. A later pod of the same name is another pod.
func Asked(status *v1alpha1.TenureStatus, pod *view.Pod) bool {
	return len(status.Retirement.Asked) > 0 && slices.Contains(status.Retirement.Asked, pod.String()) && !pod.CreatedAt.After(view.TimeOf(status.Retirement.DrainStartedAt))
}

// AwaitingOperators lists the pods whose operators a Graceful drain asks, or would ask if it began now.
func (ru Rules) AwaitingOperators(from Source) (pods []*view.Pod) {
	begun := from.Status.Retirement.DrainStartedAt != nil
	for _, pod := range ru.view.PodsOn(from.Node.Name) {
		if begun && Asked(from.Status, pod) && !pod.Finished() || !begun && ru.MoveOf(from, pod).How == v1alpha1.Ask {
			pods = append(pods, pod)
		}
	}
	return pods
}

// hasSuccessor reports whether the pod that will take this one's place exists already, and so has its own claim to room.
func (ru Rules) hasSuccessor(status *v1alpha1.TenureStatus, pod *view.Pod) bool {
	if RestartOf(status, pod) != nil {
		app, _ := pod.App()
		return ru.view.ReplicasOf(app).Count > 1
	}
	// A live migration starts its target while the budget still protects the source.
	return Asked(status, pod) && len(ru.Refusals(pod)) > 0 && ru.view.AnyPod(func(other *view.Pod) bool {
		return other.Owner == pod.Owner && other.Namespace == pod.Namespace && other != pod && other.Movable() && !other.CreatedAt.Before(status.Retirement.DrainStartedAt.Time)
	})
}

// Moves lists the node's pods that are not simply evicted, and those whose eviction takes a Deployment down. Only a Graceful drain asks operators first.
func (ru Rules) Moves(from Source, mode v1alpha1.Mode) (moves []decision.Move) {
	for _, pod := range ru.view.PodsOn(from.Node.Name) {
		listed := decision.Move{Pod: pod.String()}
		switch move := ru.MoveOf(from, pod); {
		case move.How == v1alpha1.Restart:
			listed.How, listed.Why = move.How, "a new pod of Deployment "+move.Deployment.Name+" is Ready before this one stops"
		case mode == v1alpha1.Graceful && (move.How == v1alpha1.Ask || Asked(from.Status, pod)):
			listed.How, listed.Why = v1alpha1.Ask, "its budget allows nothing until its operator acts on the cordon or the eviction"
		case move.Downtime != "":
			listed.How, listed.Why = move.How, "it is the only replica, and is down until its successor is Ready, since "+move.Downtime
		}
		if listed.How != "" {
			moves = append(moves, listed)
		}
	}
	return moves
}
