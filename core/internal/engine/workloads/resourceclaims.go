package workloads

import (
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
)

// A ResourceClaim that pods name keeps its node's devices until the last of them has gone, and no successor can start
// elsewhere before that. So those pods move together or not at all.

// SharesClaim reports whether the pod's successor must wait for another pod to go.
func (ru Rules) SharesClaim(pod *view.Pod) bool {
	for _, claim := range ru.view.Devices.TiedClaims(pod) {
		if len(ru.view.UsersOf(claim)) > 1 {
			return true
		}
	}
	return false
}

// sharedClaim blocks a pod while the pods that share its claim cannot all be evicted at once.
func (ru Rules) sharedClaim(pod *view.Pod) *decision.Blocker {
	for _, claim := range ru.view.Devices.TiedClaims(pod) {
		users := ru.view.UsersOf(claim)
		if len(users) < 2 {
			continue
		}
		if why := ru.notTogether(users); why != "" {
			why = fmt.Sprintf("%d pods share its devices, so they can only move all at once, and %s", len(users), why)
			return &decision.Blocker{Kind: decision.SharedClaim, Name: claim.Namespace + "/" + claim.Name, Why: why}
		}
	}
	return nil
}

func (ru Rules) notTogether(pods []*view.Pod) string {
	covered := map[*view.DisruptionBudget]int{}
	for _, pod := range pods {
		if ru.mark(pod) != nil {
			return fmt.Sprintf("pod %s is marked do-not-disrupt", pod.Name)
		}
		if app, several := ru.Replicated(pod); several {
			return fmt.Sprintf("that would take %s %s down", app.Kind, app.Name)
		}
		budgets := ru.view.BudgetsOver(pod)
		for _, budget := range budgets {
			if pod.Ready {
				covered[budget]++
			}
		}
		refuses := func(budget *view.DisruptionBudget) bool { return covered[budget] > int(budget.Allowed) }
		if at := slices.IndexFunc(budgets, refuses); at >= 0 || len(ru.Refusals(pod)) > 0 {
			return fmt.Sprintf("PodDisruptionBudget %s does not allow that", budgets[max(at, 0)].Name)
		}
	}
	return ""
}

// MayGetLess returns a blocker for each pod that has a better choice of devices than its last. Its successor may get a worse one, wherever
// the plan would have it go.
func (ru Rules) MayGetLess(node *view.Node) (blockers []decision.Blocker) {
	for _, pod := range ru.view.PodsOn(node.Name) {
		if pod.Movable() && slices.ContainsFunc(slices.Concat(ru.view.Devices.OwnClaims(pod), ru.view.Devices.TiedClaims(pod)), hasBetterChoice) {
			why := "it claims ranked alternatives, and could get a worse one, so it is not moved to save money"
			blockers = append(blockers, decision.Blocker{Kind: decision.MoveCost, Name: pod.String(), Cause: decision.RankedDevices, Why: why, Keeps: true})
		}
	}
	return blockers
}

func hasBetterChoice(claim *resourcev1.ResourceClaim) bool {
	return slices.ContainsFunc(claim.Spec.Devices.Requests, func(request resourcev1.DeviceRequest) bool {
		ranked := request.FirstAvailable
		return len(ranked) > 1 && !slices.ContainsFunc(view.AllocatedTo(claim), func(device resourcev1.DeviceRequestAllocationResult) bool {
			return device.Request == request.Name+"/"+ranked[len(ranked)-1].Name
		})
	})
}
