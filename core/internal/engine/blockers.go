package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/nodelabels"
	"github.com/tenure-project/tenure/providers"
)

// The marks of other autoscalers are honoured, so that nothing need be relabelled to move to Tenure.
const (
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	safeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

var (
	doNotDisruptKeys     = []string{v1alpha1.AnnotationDoNotDisrupt, "karpenter.sh/do-not-disrupt", "karpenter.sh/do-not-evict"}
	doNotRepairKeys      = []string{v1alpha1.AnnotationDoNotRepair, "karpenter.sh/do-not-repair"}
	doNotConsolidateKeys = []string{scaleDownDisabled, "karpenter.sh/do-not-consolidate"}
)

func compareBlockers(a, b Blocker) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

func keeps(blockers []Blocker) bool {
	return slices.ContainsFunc(blockers, func(b Blocker) bool { return b.keeps })
}

// standingBlockers are those that depend on no other node: the pool's state, the node's vetoes, its policies and its pods.
func (s *step) standingBlockers(m *member, f *Finding) []Blocker {
	if f.Reason == v1alpha1.Interrupted {
		if s.view.Instance(m.node.ProviderID).State == providers.Stopped {
			// Whoever is working on it may have stopped it, and will start it again.
			return underMaintenance(m.node)
		}
		return nil
	}
	var blockers []Blocker
	if m.pool.paused {
		blockers = append(blockers, Blocker{Kind: Paused, Name: m.pool.name, Why: "the pool is paused", keeps: true})
	}
	if m.pool.fault != nil {
		blockers = append(blockers, Blocker{Kind: PolicyError, Name: m.pool.name, Why: "the pool is not valid: see its Ready condition", keeps: true})
	}
	if m.node.ProviderID == "" {
		blockers = append(blockers, Blocker{Kind: NoProviderID, Name: m.node.Name, Why: "it has no spec.providerID to say which instance it is", keeps: true})
	}
	blockers = append(blockers, s.backOff(m, f)...)
	if f.Mode != v1alpha1.Forceful {
		blockers = append(blockers, vetoes(m.node, f.Reason, m.mayBeBroken())...)
	}
	if f.asksCandidateHook() {
		blockers = append(blockers, s.candidacyOf(m, f.Reason).holds...)
	}
	if f.Mode == v1alpha1.Graceful {
		blockers = append(blockers, s.podBlockers(m.node)...)
		blockers = append(blockers, s.dataBlockers(m.node)...)
	}
	return blockers
}

// vetoes are the node's own marks against a reason. broken says whether it may have a fault.
func vetoes(node *view.Node, reason v1alpha1.Reason, broken bool) []Blocker {
	blockers := underMaintenance(node)
	veto := func(kind BlockerKind, keys ...string) {
		if at := slices.IndexFunc(keys, func(key string) bool { return protects(node.Annotations, key) }); at >= 0 {
			blockers = append(blockers, Blocker{Kind: kind, Name: node.Name, Why: "the node has the annotation " + keys[at], keeps: true})
		}
	}
	if reason.Consolidates() {
		veto(DoNotDisrupt, slices.Concat(doNotDisruptKeys, doNotConsolidateKeys)...)
	} else if reason != v1alpha1.Unhealthy {
		veto(DoNotDisrupt, doNotDisruptKeys...)
	}
	// Someone is keeping it for a look, so it must not go for another reason either.
	if reason == v1alpha1.Unhealthy || broken && reason != v1alpha1.Requested {
		veto(DoNotRepair, doNotRepairKeys...)
	}
	return blockers
}

// protects fails closed: whoever wrote "yes" or a ticket's number meant it.
func protects(annotations map[string]string, key string) bool {
	value, marked := annotations[key]
	return marked && value != "false"
}

func underMaintenance(node *view.Node) []Blocker {
	if why := nodelabels.Maintenance(node.Labels, node.Annotations, node.Taints); why != "" {
		return []Blocker{{Kind: Maintenance, Name: node.Name, Why: why, keeps: true}}
	}
	return nil
}

// outForMaintenance leaves out a node that is only waiting for its turn.
func outForMaintenance(node *view.Node) bool { return node.Cordoned && underMaintenance(node) != nil }

// dataBlockers are the node's local volumes, whether or not a pod is using them.
func (e *Engine) dataBlockers(node *view.Node) []Blocker {
	var blockers []Blocker
	for _, volume := range e.view.DataOn(node) {
		why := "its data would be lost with the node"
		if claim := volume.Spec.ClaimRef; claim != nil {
			why = fmt.Sprintf("the data of claim %s/%s would be lost with the node", claim.Namespace, claim.Name)
		}
		blockers = append(blockers, Blocker{Kind: LocalVolume, Name: volume.Name, Why: why, keeps: true})
	}
	return blockers
}

// podBlockers names, once each and in order, everything about a node's pods that stops a Graceful retirement.
func (e *Engine) podBlockers(node *view.Node) []Blocker {
	var blockers []Blocker
	for _, pod := range e.view.PodsOn(node.Name) {
		if pod.Finished() || pod.Terminating() {
			continue
		}
		for _, blocker := range []*Blocker{e.protection(pod), e.irreplaceable(pod), e.onlyReplica(pod)} {
			if blocker != nil {
				blockers = append(blockers, *blocker)
			}
		}
		if pod.Workload() {
			blockers = append(blockers, e.refusals(pod)...)
		}
	}
	slices.SortStableFunc(blockers, compareBlockers)
	return slices.CompactFunc(blockers, func(a, b Blocker) bool { return compareBlockers(a, b) == 0 })
}

// bare reports whether the pod will have no successor.
func bare(pod *view.Pod) bool { return pod.Owner == view.Owner{} }

// irreplaceable blocks a pod that nothing would recreate, or that would lose its work, unless its owner has said that it may go.
func (e *Engine) irreplaceable(pod *view.Pod) *Blocker {
	// A do-not-disrupt mark that is "false", or has run out, is such a word too. One that is in force blocks by itself.
	spokenFor := func(key string) bool {
		_, marked := pod.Annotations[key]
		return marked
	}
	switch {
	case !pod.Workload() || pod.Annotations[safeToEvict] == "true":
		return nil
	case bare(pod):
		return &Blocker{Kind: NoController, Name: pod.String(), Why: "nothing would recreate the pod"}
	case pod.AtWork && len(e.view.BudgetsOver(pod)) == 0 && !slices.ContainsFunc(doNotDisruptKeys, spokenFor):
		return &Blocker{Kind: RunsToCompletion, Name: pod.String(), Why: "it runs to completion, and would lose its work"}
	default:
		return nil
	}
}

// refusals are the PodDisruptionBudgets for which the eviction API would refuse the pod now.
func (e *Engine) refusals(pod *view.Pod) []Blocker {
	if pod.Phase == corev1.PodPending {
		return nil
	}
	var blockers []Blocker
	budgets := e.view.BudgetsOver(pod)
	for _, budget := range budgets {
		if len(budgets) > 1 {
			why := fmt.Sprintf("%d budgets cover pod %s, and the eviction API refuses a pod with more than one", len(budgets), pod)
			blockers = append(blockers, Blocker{Kind: PodDisruptionBudget, Name: budget.String(), Why: why})
		} else if budget.Allowed <= 0 && (pod.Ready || !budget.UnreadyMayGo) {
			blockers = append(blockers, Blocker{Kind: PodDisruptionBudget, Name: budget.String(), Why: "it allows no disruption of pod " + pod.String()})
		}
	}
	return blockers
}

// protection is the pod's do-not-disrupt mark that lasts longest, if any is in force.
func (e *Engine) protection(pod *view.Pod) *Blocker {
	if len(pod.Annotations) == 0 {
		return nil
	}
	var longest *Blocker
	protect := func(key string, until time.Time) {
		why := fmt.Sprintf("the pod has the annotation %s: %q", key, pod.Annotations[key])
		if next := (&Blocker{Kind: DoNotDisrupt, Name: pod.String(), Until: until, Why: why}); longest == nil || outlasts(next, longest) {
			longest = next
		}
	}
	if value, marked := pod.Annotations[safeToEvict]; marked && !strings.EqualFold(value, "true") {
		protect(safeToEvict, time.Time{})
	}
	for _, key := range doNotDisruptKeys {
		if !protects(pod.Annotations, key) {
			continue
		}
		if lasts, timed := markDuration(pod.Annotations[key]); !timed || pod.StartedAt.IsZero() {
			protect(key, time.Time{})
		} else if until := pod.StartedAt.Add(lasts); !e.reached(until) {
			protect(key, until)
		}
	}
	return longest
}

func markDuration(value string) (time.Duration, bool) {
	if value == "true" {
		return 0, false
	}
	lasts, err := duration.Parse(value)
	return lasts, err == nil && lasts >= 0
}

// unreadableMarks warns of the marks that protect a pod only because their meaning is unknown.
func unreadableMarks(pods []*view.Pod) []string {
	var warnings []string
	for _, pod := range pods {
		for _, key := range doNotDisruptKeys {
			value, marked := pod.Annotations[key]
			if !marked || value == "true" || value == "false" || pod.Finished() {
				continue
			}
			if _, timed := markDuration(value); !timed {
				warnings = append(warnings, fmt.Sprintf(
					`pod %s: annotation %s: %q is taken to protect it: give "true", "false" or a duration such as 4h`, pod, key, value))
			}
		}
	}
	return warnings
}

func (b Blocker) String() string { return fmt.Sprintf("%s %s (%s)", b.Kind, b.Name, b.Why) }
