package workloads

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/duration"
)

// safeToEvict is cluster-autoscaler's. Other autoscalers' marks are honoured, so that nothing need be relabelled to move to Tenure.
const safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"

// DoNotDisruptKeys are the annotations that protect a pod or a node.
var DoNotDisruptKeys = []string{v1alpha1.AnnotationDoNotDisrupt, "karpenter.sh/do-not-disrupt", "karpenter.sh/do-not-evict"}

// Protects reports whether the annotation is in force. Any value but "false" counts: whoever wrote "yes" or a ticket number meant to protect.
func Protects(annotations map[string]string, key string) bool {
	value, marked := annotations[key]
	return marked && value != "false"
}

// PodBlockers names, once each and in order, everything about a node's pods that stops a Graceful retirement.
func (ru Rules) PodBlockers(from Source) []decision.Blocker {
	var blockers []decision.Blocker
	add := func(blocker *decision.Blocker) {
		if blocker != nil {
			blockers = append(blockers, *blocker)
		}
	}
	for _, pod := range ru.view.PodsOn(from.Node.Name) {
		if pod.Finished() || pod.Terminating() {
			continue
		}
		add(ru.Protection(pod))
		add(ru.Irreplaceable(pod))
		add(ru.starting(pod))
		if move := ru.MoveOf(from, pod); move.How != v1alpha1.Evict {
			add(move.Wait)
		} else if pod.Workload() {
			add(ru.onlyReplica(pod))
			blockers = append(blockers, ru.Refusals(pod)...)
		}
	}
	return decision.Distinct(blockers)
}

// DataBlockers are the node's local volumes, whether or not a pod is using them.
func (ru Rules) DataBlockers(node *view.Node) []decision.Blocker {
	var blockers []decision.Blocker
	for _, volume := range ru.view.DataOn(node) {
		why := "its data would be lost with the node"
		if claim := volume.Spec.ClaimRef; claim != nil {
			why = fmt.Sprintf("the data of claim %s/%s would be lost with the node", claim.Namespace, claim.Name)
		}
		blockers = append(blockers, decision.Blocker{Kind: decision.LocalVolume, Name: volume.Name, Why: why, Keeps: true})
	}
	return blockers
}

// Irreplaceable blocks a pod that nothing would recreate, or that would lose its work, unless its owner has said that it may go.
// It also blocks a member of a gang, whatever its marks: a drain moves one node's pods, and the others would stall or fail without them.
func (ru Rules) Irreplaceable(pod *view.Pod) *decision.Blocker {
	if pod.Gang != nil && pod.Workload() && ru.view.SizeOf(pod.Gang).All > 1 {
		why := fmt.Sprintf("it is one of the gang %s, which runs whole or not at all", pod.Gang.Name)
		return &decision.Blocker{Kind: decision.Gang, Name: pod.String(), Why: why, Transient: true}
	}
	// A do-not-disrupt mark that is "false", or has run out, also says that the pod may go. Protection handles a mark that is in force.
	annotated := func(key string) bool {
		_, marked := pod.Annotations[key]
		return marked
	}
	switch {
	case !pod.Workload() || pod.Annotations[safeToEvict] == "true":
		return nil
	case Bare(pod):
		return &decision.Blocker{Kind: decision.NoController, Name: pod.String(), Why: "nothing would recreate the pod"}
	case pod.AtWork && len(ru.view.BudgetsOver(pod)) == 0 && !slices.ContainsFunc(DoNotDisruptKeys, annotated) && !ru.needsAsking(pod):
		return &decision.Blocker{Kind: decision.RunsToCompletion, Name: pod.String(), Why: "it runs to completion, and would lose its work"}
	default:
		return nil
	}
}

// Refusals are the PodDisruptionBudgets for which the eviction API would refuse the pod now.
func (ru Rules) Refusals(pod *view.Pod) []decision.Blocker {
	if pod.Phase == corev1.PodPending {
		return nil
	}
	var blockers []decision.Blocker
	budgets := ru.view.BudgetsOver(pod)
	for _, budget := range budgets {
		if len(budgets) > 1 {
			why := fmt.Sprintf("%d budgets cover pod %s, and the eviction API refuses a pod with more than one", len(budgets), pod)
			blockers = append(blockers, decision.Blocker{Kind: decision.PodDisruptionBudget, Name: budget.String(), Cause: decision.TwoBudgets, Why: why})
		} else if budget.Allowed <= 0 && (pod.Ready || !budget.UnreadyMayGo) {
			blockers = append(blockers, refusalBy(budget, pod))
		}
	}
	return blockers
}

func refusalBy(budget *view.DisruptionBudget, pod *view.Pod) decision.Blocker {
	return decision.Blocker{Kind: decision.PodDisruptionBudget, Name: budget.String(), Why: "it allows no disruption of pod " + pod.String()}
}

// Protection is what keeps the pod until a deadline forces it, if anything does.
func (ru Rules) Protection(pod *view.Pod) *decision.Blocker {
	return cmp.Or(ru.mark(pod), ru.sharedClaim(pod))
}

// mark is the pod's do-not-disrupt mark that lasts longest, if any is in force.
func (ru Rules) mark(pod *view.Pod) *decision.Blocker {
	if len(pod.Annotations) == 0 || pod.ForGate {
		return nil
	}
	var longest *decision.Blocker
	protect := func(key string, until time.Time) {
		why := fmt.Sprintf("the pod has the annotation %s: %q", key, pod.Annotations[key])
		next := &decision.Blocker{Kind: decision.DoNotDisrupt, Name: pod.String(), Cause: decision.Cause(key), Until: until, Why: why}
		if longest == nil || decision.Outlasts(next, longest) {
			longest = next
		}
	}
	if value, marked := pod.Annotations[safeToEvict]; marked && !strings.EqualFold(value, "true") {
		protect(safeToEvict, time.Time{})
	}
	for _, key := range DoNotDisruptKeys {
		if !Protects(pod.Annotations, key) {
			continue
		}
		if lasts, timed := markDuration(pod.Annotations[key]); !timed || pod.StartedAt.IsZero() {
			protect(key, time.Time{})
		} else if until := pod.StartedAt.Add(lasts); !ru.clock.Reached(until) {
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

// UnreadableMarks warns of the pods' annotations whose values are unknown, and says what each is taken to mean.
func UnreadableMarks(pods []*view.Pod) []string {
	var warnings []string
	for _, pod := range pods {
		if _, known := wantedMove(pod); !known && !pod.Finished() {
			warnings = append(warnings, fmt.Sprintf(
				"pod %s: annotation %s: %q is taken to mean Evict: give Evict, Restart or Ask", pod, v1alpha1.AnnotationMove, pod.Annotations[v1alpha1.AnnotationMove]))
		}
		for _, key := range DoNotDisruptKeys {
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

// JobsThatMayFinish returns a blocker for each job whose work would be lost if the node expired early.
// It returns none if the node also runs a replica, since expiry starts early to keep replicas up.
func (ru Rules) JobsThatMayFinish(node *view.Node) []decision.Blocker {
	if len(ru.BudgetsAtStake(node)) > 0 {
		return nil
	}
	var blockers []decision.Blocker
	for _, pod := range ru.view.PodsOn(node.Name) {
		if _, several := ru.Replicated(pod); several {
			return nil
		}
		if hold := cmp.Or(ru.Protection(pod), ru.Irreplaceable(pod)); hold != nil && pod.Movable() && pod.AtWork {
			blockers = append(blockers, *hold)
		}
	}
	return blockers
}

// MayComeBack returns a blocker for each one-replica app whose new pod could land on the draining node, and end with it. No saving is worth that downtime.
func (ru Rules) MayComeBack(from Source) (blockers []decision.Blocker) {
	for _, pod := range ru.view.PodsOn(from.Node.Name) {
		if pod.Movable() && WaveOf(pod) == WaveTolerant && ru.MoveOf(from, pod).How == v1alpha1.Restart {
			why := "it tolerates every taint, so its new pod could land on this node again; to accept downtime, annotate the pod " + v1alpha1.AnnotationMove + "=Evict"
			blockers = append(blockers, decision.Blocker{Kind: decision.MoveCost, Name: pod.String(), Cause: decision.MayComeBack, Why: why, Keeps: true})
		}
	}
	return blockers
}

// OfOtherSystems returns a blocker for each pod that the scheduler could put on a node of another operating system, where it would not start.
func (ru Rules) OfOtherSystems(node *view.Node) (blockers []decision.Blocker) {
	for _, pod := range ru.view.PodsOn(node.Name) {
		if foreign := ru.view.ForeignNodeFor(pod); foreign != nil && pod.Movable() {
			why := fmt.Sprintf("the scheduler could put it on the %s node %s, where it may not start, so it is not moved to save money", foreign.System(), foreign.Name)
			blockers = append(blockers, decision.Blocker{Kind: decision.Scheduler, Name: pod.String(), Cause: decision.OtherSystem, Why: why, Keeps: true})
		}
	}
	return blockers
}

// OfOtherSchedulers returns a blocker for each pod that another scheduler would place. It may have queues, quotas and
// a scoring of its own, so there is no telling that the pod would come back, or where. No saving is worth that risk.
func (ru Rules) OfOtherSchedulers(node *view.Node) (blockers []decision.Blocker) {
	for _, pod := range ru.view.PodsOn(node.Name) {
		if pod.Movable() && pod.Shape.Scheduler != "" {
			why := fmt.Sprintf("it is placed by the scheduler %q, so it is not moved to save money", pod.Shape.Scheduler)
			blockers = append(blockers, decision.Blocker{Kind: decision.Scheduler, Name: pod.String(), Why: why, Keeps: true})
		}
	}
	return blockers
}
