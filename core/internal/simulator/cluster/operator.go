package cluster

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenure-project/tenure/core/internal/simulator/agenda"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

// handOver is how long an operator takes to act.
const handOver = 30 * time.Second

// operator keeps a budget that allows nothing, and lets its pods go one at a time once a drain has begun.
type operator struct {
	*workload
	actsOn scenario.Operator
	// asked are the pods whose eviction has been asked for.
	asked []*pod
	turn  *agenda.Alarm
}

func ownedByCustomResource(template *corev1.Pod, name string) *corev1.Pod {
	owned := *template
	owned.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Cluster", Name: name, Controller: new(true)}}
	return &owned
}

func (w *workload) operate(actsOn scenario.Operator) {
	w.operator = &operator{workload: w, actsOn: actsOn}
	w.operator.turn = w.agenda.NewAlarm(w.operator.act)
	w.operators = append(w.operators, w.operator)
}

// noticeEviction is told of each eviction that is asked for, as an admission webhook is.
func (c *Cluster) noticeEviction(object *corev1.Pod) {
	if p := c.pods[apiserver.KeyOf(object)]; p.owner.operator != nil && !slices.Contains(p.owner.operator.asked, p) {
		p.owner.operator.asked = append(p.owner.operator.asked, p)
		p.owner.operator.turn.Within(handOver)
	}
}

func (c *Cluster) wakeOperatorsOn(node string) {
	for _, o := range c.operators {
		if slices.ContainsFunc(o.members, func(p *pod) bool { return p.active() && p.node() == node }) {
			o.turn.Within(handOver)
		}
	}
}

func (o *operator) act() {
	o.asked = slices.DeleteFunc(o.asked, func(p *pod) bool { return !p.active() })
	switch o.actsOn {
	case scenario.OnCordon:
		var spare int32
		if slices.ContainsFunc(o.members, (*pod).cordoned) {
			spare = 1
		}
		b := o.budgets[0]
		if object := o.API.Budgets.Get(b.key); object.Spec.MaxUnavailable.IntVal != spare {
			o.API.Budgets.Edit(object, func(next *policyv1.PodDisruptionBudget) { next.Spec.MaxUnavailable = new(intstr.FromInt32(spare)) })
			b.alarm.Within(0)
		}
	case scenario.OnEviction:
		if len(o.asked) > 0 && o.budgets[0].healthy >= o.replicas {
			o.API.RequestPodDeletion(o.asked[0].object, apiserver.GraceSeconds(o.asked[0].object))
		}
	}
}

func (p *pod) cordoned() bool {
	if !p.active() {
		return false
	}
	node := p.API.Nodes.Named(p.node())
	return node != nil && node.Spec.Unschedulable
}
