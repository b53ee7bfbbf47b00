package workloads

import (
	"strings"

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

// MoveOf says how the pod leaves. A pod that serves nothing has no downtime to be spared, so it is evicted.
func (ru Rules) MoveOf(from Source, pod *view.Pod) Move {
	move := Move{How: v1alpha1.Evict}
	// Once its second pod exists, evicting it over a blip would only make a third.
	underWay := from.Status.Phase == v1alpha1.Draining && RestartOf(from.Status, pod) != nil && ru.hasSuccessor(from.Status, pod)
	if !pod.Movable() || !pod.Ready && !underWay {
		return move
	}
	if ru.needsAsking(pod) {
		return Move{How: v1alpha1.Ask}
	}
	app, d := ru.DeploymentOf(pod)
	if app.Kind != "Deployment" || d == nil && ru.view.ReplicasOf(app).Count > 1 || d != nil && d.Replicas != 1 {
		return move
	}
	if move.Downtime = ru.noRestart(from, pod, d); move.Downtime != "" {
		return move
	}
	return Move{How: v1alpha1.Restart, Deployment: d, Wait: ru.restartBlocker(from, pod, d)}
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

// hasSuccessor reports whether the pod that will take this one's place exists already, and so has its own claim to room.
func (ru Rules) hasSuccessor(status *v1alpha1.TenureStatus, pod *view.Pod) bool {
	if RestartOf(status, pod) != nil {
		app, _ := pod.App()
		return ru.view.ReplicasOf(app).Count > 1
	}
	// A live migration starts its target while the source is still protected.
	return Asked(status, pod) && HasOperator(pod) && (len(ru.Refusals(pod)) > 0 || pod.RunsToCompletion) && ru.view.AnyPod(func(other *view.Pod) bool {
		return other.Owner == pod.Owner && other.Namespace == pod.Namespace && other != pod && other.Movable() && !other.CreatedAt.Before(status.Retirement.DrainStartedAt.Time)
	})
}

// Moves lists the node's pods that are not simply evicted, and those whose eviction takes a Deployment down.
// Only a Graceful drain asks operators first. getsRoom reports whether a second pod would have room.
func (ru Rules) Moves(from Source, mode v1alpha1.Mode, getsRoom func(*view.Pod) bool) (moves []decision.Move) {
	for _, pod := range ru.view.PodsOn(from.Node.Name) {
		listed := decision.Move{Pod: pod.String()}
		move := ru.MoveOf(from, pod)
		if move.How == v1alpha1.Restart && move.Wait == nil && !getsRoom(pod) {
			move = Move{How: v1alpha1.Evict, Downtime: "a second pod has no room, and the retirement waits for none"}
		}
		switch {
		case move.How == v1alpha1.Restart:
			listed.How, listed.Why = move.How, "a new pod of Deployment "+move.Deployment.Name+" is Ready before this one stops"
		case mode == v1alpha1.Graceful && (move.How == v1alpha1.Ask || Asked(from.Status, pod) && HasOperator(pod)):
			listed.How, listed.Why = v1alpha1.Ask, "its operator is to act on the cordon or the eviction, and the other pods wait for it"
		case move.Downtime != "":
			listed.How, listed.Why = move.How, "it is the only replica, and is down until its successor is Ready, since "+move.Downtime
		}
		if listed.How != "" {
			moves = append(moves, listed)
		}
	}
	return moves
}
