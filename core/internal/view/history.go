package view

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
)

const (
	maxHistory = 20
	// registration is how far from a Node's creation the conditions that it starts with are dated.
	registration = time.Minute
)

// History brings the faults that a Tenure's status records up to date, oldest first. It leaves the status as it is.
// While excused is set, a kubelet's silence begins no fault, since it may be the API server's.
func (c *Cluster) History(node *Node, status *v1alpha1.TenureStatus, excused bool, now time.Time) []v1alpha1.Fault {
	history, conditions := slices.Clone(status.History), c.Conditions(node)
	for i, fault := range history {
		if fault.Until == nil {
			history[i].Until = clock.Stamp(c.clearedAt(node, conditions, fault, now))
		}
	}
	for _, condition := range conditions {
		harmless := partOfBoot(node, status, condition) || excused && condition.Status == corev1.ConditionUnknown
		if !condition.Fault() || harmless && !continues(history, condition) {
			continue
		}
		if !continues(history, condition) {
			history = append(history, v1alpha1.Fault{
				Type: condition.Type, Status: condition.Status, Reason: fmt.Sprintf("%.128s", condition.Reason), Since: metav1.NewTime(condition.Since),
			})
		}
		fault := &history[latestOf(history, condition.Type)]
		fault.Until = nil
		if status.Phase.Underway() && status.Reason == v1alpha1.Unhealthy && status.Repair != nil && status.Repair.Condition == fault.Type {
			fault.Action = v1alpha1.Replace
			if status.Action == v1alpha1.Reboot {
				fault.Action = v1alpha1.Reboot
			}
		}
	}
	slices.SortStableFunc(history, func(a, b v1alpha1.Fault) int { return a.Since.Compare(b.Since.Time) })
	for len(history) > maxHistory {
		oldest := max(slices.IndexFunc(history, func(f v1alpha1.Fault) bool { return f.Until != nil }), 0)
		history = slices.Delete(history, oldest, oldest+1)
	}
	return history
}

// clearedAt is zero while the fault lasts, or may.
func (c *Cluster) clearedAt(node *Node, conditions []Condition, fault v1alpha1.Fault, now time.Time) time.Time {
	at := slices.IndexFunc(conditions, func(condition Condition) bool { return condition.Type == fault.Type })
	changed := c.ChangedAt(node, fault.Type)
	_, polled := c.instances[node.ProviderID]
	switch {
	case at >= 0 && conditions[at].Fault():
		return time.Time{}
	case at < 0 && changed.IsZero() && !polled:
		// After a restart, an instance's conditions are not known until its provider has been asked.
		return time.Time{}
	case changed.After(fault.Since.Time):
		return changed
	default:
		return now
	}
}

func latestOf(history []v1alpha1.Fault, conditionType string) int {
	for i, fault := range slices.Backward(history) {
		if fault.Type == conditionType {
			return i
		}
	}
	return -1
}

func continues(history []v1alpha1.Fault, condition Condition) bool {
	at := latestOf(history, condition.Type)
	return at >= 0 && (history[at].Until == nil || condition.Since.Sub(history[at].Until.Time) < ClearFor)
}

// partOfBoot reports whether the node has yet to be Ready for the first time, or Tenure itself has taken it down.
func partOfBoot(node *Node, status *v1alpha1.TenureStatus, condition Condition) bool {
	untilBooted := condition.Type == string(corev1.NodeReady) || condition.Type == string(corev1.NodeNetworkUnavailable)
	takenDown := status.Phase == v1alpha1.Rebooting || status.Phase == v1alpha1.Terminating
	return untilBooted && condition.Since.Sub(node.CreatedAt).Abs() < registration || takenDown && !condition.Since.Before(TimeOf(status.PhaseSince))
}
