package view

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestADaemonThatIsTiedByHostname(t *testing.T) {
	byAffinity := corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"host"}}},
		}}},
	}}}
	for _, spec := range []corev1.PodSpec{byAffinity, {NodeSelector: map[string]string{corev1.LabelHostname: "host"}}} {
		c := New()
		c.Set(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node", Labels: map[string]string{corev1.LabelHostname: "host"}}}, time.Time{})
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "agent", Annotations: map[string]string{daemonMark: "true"}}, Spec: spec}
		c.Set(pod, time.Time{})
		assert.Equal(t, "node", c.TiedTo(c.Pod(keyOf(pod))))

		pod.Spec.NodeName = "node"
		bound := NewShape(pod).Spec
		assert.Empty(t, bound.NodeSelector, "it must stand for the pod on a new node")
		assert.Nil(t, requiredNodes(bound))
	}
}
