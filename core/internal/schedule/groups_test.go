package schedule_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/providers"
)

// groupOf has one pod's room on each node.
func groupOf(name string, price float64, most int, zones ...string) providers.Offering {
	o := providers.GroupOffering(name, fx.Offerings("small", fx.Size(1500, 8192), price, zones...))
	o.Labels["group"], o.Count = name, most
	return o
}

func raised(out *schedule.Outcome) (groups []string) {
	for _, launch := range out.Launches {
		groups = append(groups, launch.Offerings[0].Group)
	}
	slices.Sort(groups)
	return groups
}

func TestAGroupIsRaisedOnlyForPodsThatAnyOfItsNodesSuits(t *testing.T) {
	claim := fx.Claim("data")
	volume := fx.Bind(claim, "ebs.csi.aws.com")
	volume.Spec.NodeAffinity = fx.Reach("topology.ebs.csi.aws.com/zone", "b")
	zones := func(operator corev1.NodeSelectorOperator, values ...string) []runtime.Object {
		return fx.Pods(1, "web", oneCPU, func(pod *corev1.Pod) {
			term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: fx.Zone, Operator: operator, Values: values}}}
			pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
			}}
		})
	}
	wide, narrow := groupOf("wide", 0.1, 9, "a", "b"), groupOf("narrow", 0.2, 9, "b")
	for name, objects := range map[string][]runtime.Object{
		"a volume":      {claim, volume, fx.Pod("db", "db", oneCPU, fx.Claiming("data"))},
		"a spread":      fx.Pods(1, "web", oneCPU, fx.Spread("web", fx.Zone, corev1.DoNotSchedule)),
		"anti-affinity": fx.Pods(1, "web", oneCPU, fx.Apart("web", fx.Zone)),
		"NotIn":         zones(corev1.NodeSelectorOpNotIn, "a"),
	} {
		out := placePending(fx.View(objects...), poolOf([]providers.Offering{wide}))
		require.Len(t, out.Unplaced, 1, name)
		assert.Contains(t, out.Unplaced[0].Why, "give each zone a group of its own", name)
		assert.Equal(t, []string{"narrow"}, raised(placePending(fx.View(objects...), poolOf([]providers.Offering{wide, narrow}))), name)
	}
	for name, objects := range map[string][]runtime.Object{
		"every zone":    zones(corev1.NodeSelectorOpIn, "a", "b", "c"),
		"a soft spread": fx.Pods(1, "web", oneCPU, fx.Spread("web", fx.Zone, corev1.ScheduleAnyway)),
	} {
		assert.Equal(t, []string{"wide"}, raised(placePending(fx.View(objects...), poolOf([]providers.Offering{wide}))), name)
	}
}

func TestGroupsOfOneTypeAndZoneStayApart(t *testing.T) {
	taint := corev1.Taint{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}
	tainted, first, second := groupOf("tainted", 0.1, 9, "a"), groupOf("first", 0.2, 2, "a"), groupOf("second", 0.3, 2, "a")
	tainted.Taints = []corev1.Taint{taint}
	offerings := append(fx.Offerings("small", fx.Size(1500, 8192), 0.01, "a"), tainted, first, second)
	assert.Equal(t, []string{"second"}, raised(placePending(fx.View(fx.Pods(1, "web", oneCPU, fx.Selecting("group", "second"))...), poolOf(offerings))))

	out := placePending(fx.View(fx.Pods(5, "web", oneCPU)...), poolOf(offerings))
	assert.Equal(t, []string{"first", "first", "second", "second"}, raised(out))
	require.Len(t, out.Unplaced, 1)
	assert.Contains(t, out.Unplaced[0].Why, "maximum size")

	lifted := schedule.NewPool("p", &v1alpha1.LaunchSpec{
		StartupTaints: []corev1.Taint{taint},
		Requirements:  []corev1.NodeSelectorRequirement{{Key: providers.LabelCapacityType, Operator: corev1.NodeSelectorOpIn, Values: []string{providers.OnDemand}}},
	}, edited(offerings, func(o *providers.Offering) { delete(o.Labels, providers.LabelCapacityType) }))
	assert.Equal(t, []string{"tainted"}, raised(placePending(fx.View(fx.Pods(1, "web", oneCPU)...), lifted)))
}
