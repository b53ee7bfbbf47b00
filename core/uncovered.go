package core

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/sdk"
)

// pointOutUncovered turns the pool's warning about a condition into the node's own, if the node has it. The pool's names only a few nodes.
func (e *Explanation) pointOutUncovered(node *view.Node) {
	for _, c := range node.Conditions {
		at := slices.IndexFunc(e.Warnings, func(warning string) bool {
			return strings.HasPrefix(warning, "pool "+e.Pool+": "+decision.UncoveredPrefix(c.Type))
		})
		// A plugin may act on a condition on some nodes only.
		acts := e.Stored && e.Reason == v1alpha1.Unhealthy || slices.ContainsFunc(e.Repair, func(a Answer[sdk.RepairVerdict]) bool {
			return !a.Shadow && slices.ContainsFunc(a.Verdicts, func(v sdk.RepairVerdict) bool { return v.Condition == c.Type })
		})
		if at >= 0 && c.Status == corev1.ConditionTrue && !acts {
			e.Warnings, e.Uncovered = slices.Delete(e.Warnings, at, at+1), append(e.Uncovered, decision.UncoveredWarning(c.Type, node.Name))
		}
	}
}
