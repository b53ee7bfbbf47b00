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
)

// The marks of other autoscalers are honoured, so that nothing need be relabelled to move to Tenure.
const (
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	safeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

var (
	doNotDisruptKeys = []string{v1alpha1.AnnotationDoNotDisrupt, "karpenter.sh/do-not-disrupt"}
	doNotRepairKeys  = []string{v1alpha1.AnnotationDoNotRepair, "karpenter.sh/do-not-repair"}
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
		blockers = append(blockers, vetoes(m.node, f.Reason)...)
	}
	if f.asksCandidateHook() {
		blockers = append(blockers, s.candidacyOf(m, f.Reason).holds...)
	}
	if f.Mode == v1alpha1.Graceful {
		blockers = append(blockers, s.podBlockers(m.node)...)
	}
	return blockers
}

func (s *step) backOff(m *member, f *Finding) []Blocker {
	backOff := m.status.BackOff
	switch {
	case backOff == nil || !s.now.Before(backOff.Until.Time):
		return nil
	case backOff.Cancelled && f.Reason != v1alpha1.Requested:
		return []Blocker{{Kind: BackOff, Name: m.node.Name, Until: backOff.Until.UTC(), Why: "its last retirement was cancelled", keeps: true}}
	case !backOff.Cancelled && f.Mode == v1alpha1.Graceful:
		return []Blocker{{Kind: BackOff, Name: m.node.Name, Until: backOff.Until.UTC(), Why: "its last drain was stuck"}}
	default:
		return nil
	}
}

func vetoes(node *view.Node, reason v1alpha1.Reason) []Blocker {
	kind, keys := DoNotDisrupt, doNotDisruptKeys
	if reason == v1alpha1.Unhealthy {
		kind, keys = DoNotRepair, doNotRepairKeys
	} else if reason.Consolidates() {
		keys = append(slices.Clip(keys), scaleDownDisabled)
	}
	for _, key := range keys {
		if strings.EqualFold(node.Annotations[key], "true") {
			return []Blocker{{Kind: kind, Name: node.Name, Why: "the node has the annotation " + key, keeps: true}}
		}
	}
	return nil
}

// podBlockers names, once each and in order, everything about a node's pods that stops a Graceful retirement.
func (e *Engine) podBlockers(node *view.Node) []Blocker {
	var blockers []Blocker
	for _, pod := range e.view.PodsOn(node.Name) {
		if pod.Finished() || pod.Terminating() {
			continue
		}
		if mark := e.protection(pod); mark != nil {
			blockers = append(blockers, *mark)
		}
		if orphan(pod) {
			blockers = append(blockers, Blocker{Kind: NoController, Name: pod.String(), Why: whyOrphan})
		}
		if pod.Workload() {
			blockers = append(blockers, e.refusals(pod)...)
		}
	}
	slices.SortStableFunc(blockers, compareBlockers)
	return slices.CompactFunc(blockers, func(a, b Blocker) bool { return compareBlockers(a, b) == 0 })
}

const whyOrphan = "nothing would recreate the pod"

// bare reports whether the pod will have no successor.
func bare(pod *view.Pod) bool { return pod.Owner == view.Owner{} }

func orphan(pod *view.Pod) bool {
	return bare(pod) && !pod.Mirror && pod.Annotations[safeToEvict] != "true"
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
	if value := pod.Annotations[safeToEvict]; value == "false" || value == "on-completion" {
		protect(safeToEvict, time.Time{})
	}
	for _, key := range doNotDisruptKeys {
		value, marked := pod.Annotations[key]
		if !marked || value == "false" {
			continue
		}
		if lasts, timed := markDuration(value); !timed || pod.StartedAt.IsZero() {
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
