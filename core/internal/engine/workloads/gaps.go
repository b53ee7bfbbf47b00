package workloads

import (
	"fmt"
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
)

// GapBlockers keep a finding from relying on what a dump has left out. A node whose pods
// are missing only looks spare, and a volume that is missing may be a disk of the node.
func (ru Rules) GapBlockers(node *view.Node, f *decision.Finding) (blockers []decision.Blocker) {
	gaps := ru.view.Gaps
	if gaps.Pods != "" && f.Reason.Consolidates() {
		blockers = append(blockers, decision.Blocker{Kind: decision.MissingFromDump, Name: "pods", Why: gaps.Pods, Keeps: true})
	}
	if len(gaps.Claims) == 0 || f.Mode != v1alpha1.Graceful || f.Action == v1alpha1.Reboot {
		return blockers
	}
	for _, pod := range ru.view.PodsOn(node.Name) {
		missing := func(claim string) bool { return gaps.Claims[view.Key{Namespace: pod.Namespace, Name: claim}] }
		if at := slices.IndexFunc(pod.Claims, missing); at >= 0 && pod.Movable() {
			why := fmt.Sprintf("the dump lacks the pod's claim %q or its volume, so the pod may not be able to move", pod.Claims[at])
			blockers = append(blockers, decision.Blocker{Kind: decision.MissingFromDump, Name: pod.String(), Why: why, Keeps: true})
		}
	}
	return blockers
}
