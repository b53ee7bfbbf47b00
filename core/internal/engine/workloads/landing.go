package workloads

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/view"
)

// ProtectedSince lists the pods that have come to the node since then, and that hold back a Graceful retirement.
func (ru Rules) ProtectedSince(node *view.Node, since time.Time) (pods []*view.Pod) {
	for _, pod := range ru.view.PodsOn(node.Name) {
		if cameAt(pod).After(since) && ru.holdsBack(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// FirstProtectedAt is when the first of the pods came that hold back a Graceful retirement, and zero if none does.
func (ru Rules) FirstProtectedAt(node *view.Node) (first time.Time) {
	for _, pod := range ru.view.PodsOn(node.Name) {
		if ru.holdsBack(pod) {
			first = clock.Earliest(first, cameAt(pod))
		}
	}
	return first
}

func cameAt(pod *view.Pod) time.Time { return clock.Latest(pod.CreatedAt, pod.StartedAt) }

func (ru Rules) holdsBack(pod *view.Pod) bool {
	return pod.Movable() && (ru.Protection(pod) != nil || ru.Irreplaceable(pod) != nil || len(ru.Refusals(pod)) > 0)
}

// Unmovable reports whether a pod, once it runs, will hold back a Graceful retirement until it ends.
func (ru Rules) Unmovable(pod *view.Pod) bool {
	running := *pod
	running.StartedAt, running.AtWork = ru.clock.Now(), pod.RunsToCompletion
	mark := ru.Protection(&running)
	return mark != nil && mark.Until.IsZero() || ru.Irreplaceable(&running) != nil
}

// HeldIndefinitely reports whether the node has data, or a protected pod that neither runs to completion nor has a mark that runs out.
func (ru Rules) HeldIndefinitely(node *view.Node) bool {
	return len(ru.view.DataOn(node)) > 0 || slices.ContainsFunc(ru.view.PodsOn(node.Name), func(pod *view.Pod) bool {
		if pod.Finished() || pod.Terminating() || pod.RunsToCompletion {
			return false
		}
		mark := ru.Protection(pod)
		return mark != nil && mark.Until.IsZero() || ru.Irreplaceable(pod) != nil || slices.ContainsFunc(ru.BudgetsOver(pod), neverAllows)
	})
}

// neverAllows reports whether the budget would allow nothing even with all its pods healthy.
func neverAllows(budget *view.DisruptionBudget) bool {
	return budget.Allowed <= 0 && budget.Desired >= budget.Expected
}
