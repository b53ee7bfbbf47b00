package view

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

const shieldKey = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

// marksFrom has one mark for each bit.
func marksFrom(bits int) Marks {
	marks := Marks{Cordon: bits&1 != 0, OutOfBalancers: bits&2 != 0, Retiring: bits&8 != 0, Finalizer: bits&16 != 0}
	if bits&4 != 0 {
		marks.Shield = map[string]string{shieldKey: "true"}
	}
	if bits&32 != 0 {
		marks.CandidateReason, marks.CandidateEffect = v1alpha1.Expired, corev1.TaintEffectPreferNoSchedule
	}
	return marks
}

// markedByOthers has, for each bit, someone else's mark of a kind that Tenure borrows.
func markedByOthers(bits int) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"team": "ml"}, Annotations: map[string]string{}, Finalizers: []string{"example.com/other"}},
		Spec:       corev1.NodeSpec{Unschedulable: bits&1 != 0, Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}},
	}
	if bits&2 != 0 {
		node.Labels[corev1.LabelNodeExcludeBalancers] = ""
	}
	if bits&4 != 0 {
		node.Annotations[shieldKey] = "false"
	}
	return node
}

func TestAnyMarksComeOffAndLeaveOthersAlone(t *testing.T) {
	for foreign := range 8 {
		for first := range 64 {
			for _, second := range []int{0, first ^ 63, first * 5 % 64} {
				original := markedByOthers(foreign)
				node := *original
				marksFrom(first).ApplyTo(&node)
				marksFrom(second).ApplyTo(&node)
				require.True(t, NewNode(&node).Bears(marksFrom(second)), "foreign %b, marks %b then %b", foreign, first, second)
				require.Equal(t, original.Spec.Unschedulable, NewNode(&node).Cordoned)

				Marks{}.ApplyTo(&node)
				require.True(t, equality.Semantic.DeepEqual(markedByOthers(foreign), &node), "foreign %b, marks %b then %b", foreign, first, second)
				require.Equal(t, markedByOthers(foreign), original, "a shared map or slice was written through")
			}
		}
	}
}

func TestClaimToACordonGoesWhenSomeoneLiftsIt(t *testing.T) {
	node := markedByOthers(0)
	Marks{Cordon: true}.ApplyTo(node)
	node.Spec.Unschedulable = false
	require.False(t, NewNode(node).Bears(Marks{}))

	Marks{}.ApplyTo(node)
	node.Spec.Unschedulable = true
	Marks{}.ApplyTo(node)
	assert.True(t, node.Spec.Unschedulable, "their cordon was lifted")
}
