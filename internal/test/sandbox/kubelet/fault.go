package kubelet

import (
	"cmp"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Fault is something wrong with a node.
type Fault struct {
	// Condition is the one that shows the fault. With none, the kubelet falls
	// silent, and Kubernetes in time marks the node Unknown.
	Condition corev1.NodeConditionType
	// Status is by default False for a condition whose name ends in Ready, and True for any other.
	Status corev1.ConditionStatus
	Reason string
	// Age dates the condition back, to save waiting for a policy's delay.
	Age time.Duration
	// RebootCures makes the fault end with the next boot.
	RebootCures bool
}

type fault struct {
	Fault
	since time.Time
	// healed keeps the condition on the node with its good status, as a problem detector does.
	healed bool
}

const silence corev1.NodeConditionType = ""

func (k *kubelet) has(condition corev1.NodeConditionType) bool {
	f, ok := k.faults[condition]
	return ok && !f.healed
}

func (k *kubelet) silent() bool { return k.has(silence) }

func (k *kubelet) heal(cured func(Fault) bool) {
	k.faults = maps.Clone(k.faults)
	for condition, f := range k.faults {
		f.healed = f.healed || cured(f.Fault)
		k.faults[condition] = f
	}
}

func (f fault) condition() corev1.NodeCondition {
	status := corev1.ConditionTrue
	if strings.HasSuffix(string(f.Condition), "Ready") {
		status = corev1.ConditionFalse
	}
	status = cmp.Or(f.Status, status)
	switch {
	case !f.healed:
		return corev1.NodeCondition{
			Type: f.Condition, Status: status, Reason: cmp.Or(f.Reason, "Broken"),
			Message: "broken in the sandbox", LastTransitionTime: metav1.NewTime(f.since),
		}
	case status == corev1.ConditionTrue:
		return corev1.NodeCondition{Type: f.Condition, Status: corev1.ConditionFalse, Reason: "Healthy"}
	}
	return corev1.NodeCondition{Type: f.Condition, Status: corev1.ConditionTrue, Reason: "Healthy"}
}
