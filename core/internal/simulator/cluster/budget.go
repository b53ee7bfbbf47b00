package cluster

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenure-project/tenure/core/internal/simulator/agenda"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/view"
)

// budget keeps a PodDisruptionBudget's status.
type budget struct {
	*Cluster
	key           view.Key
	pods, healthy int
	// owners counts the covered pods of each workload.
	owners map[*workload]int
	alarm  *agenda.Alarm
}

// addBudget must come before the pods that it covers.
func (c *Cluster) addBudget(object *policyv1.PodDisruptionBudget) {
	b := &budget{Cluster: c, key: apiserver.KeyOf(object), owners: map[*workload]int{}}
	b.alarm = c.agenda.NewAlarm(b.sync)
	b.alarm.Within(0)
	c.budgets[b.key] = b
	c.API.Budgets.Put(object)
}

func (c *Cluster) budgetsOver(pod *corev1.Pod) []*budget {
	var covering []*budget
	for _, object := range c.API.BudgetsOver(pod) {
		covering = append(covering, c.budgets[apiserver.KeyOf(object)])
	}
	return covering
}

func (b *budget) count(p *pod, object *corev1.Pod, sign int) {
	if object == nil {
		return
	}
	b.pods += sign
	if object.DeletionTimestamp == nil && apiserver.PodReady(object) {
		b.healthy += sign
	}
	if b.owners[p.owner] += sign; b.owners[p.owner] == 0 {
		delete(b.owners, p.owner)
	}
	b.alarm.Within(0)
}

func (b *budget) sync() {
	object := b.API.Budgets.Get(b.key)
	expected := 0
	for owner := range b.owners {
		expected += owner.replicas + len(owner.onNode)
	}
	desired := 0
	switch least, most := object.Spec.MinAvailable, object.Spec.MaxUnavailable; {
	case most != nil:
		unavailable, _ := intstr.GetScaledValueFromIntOrPercent(most, expected, true)
		desired = max(0, expected-unavailable)
	case least != nil && least.Type == intstr.Int:
		desired, expected = least.IntValue(), b.pods
	case least != nil:
		desired, _ = intstr.GetScaledValueFromIntOrPercent(least, expected, true)
	}
	status := policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: object.Generation, ExpectedPods: int32(expected), DesiredHealthy: int32(desired), CurrentHealthy: int32(b.healthy),
	}
	if expected > 0 {
		status.DisruptionsAllowed = int32(max(0, b.healthy-desired))
	}
	if old := object.Status; old.ObservedGeneration != status.ObservedGeneration || old.ExpectedPods != status.ExpectedPods ||
		old.DesiredHealthy != status.DesiredHealthy || old.CurrentHealthy != status.CurrentHealthy || old.DisruptionsAllowed != status.DisruptionsAllowed {
		b.API.Budgets.Edit(object, func(next *policyv1.PodDisruptionBudget) { next.Status = status })
	}
}
