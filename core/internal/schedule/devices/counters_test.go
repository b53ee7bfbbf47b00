package devices

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/internal/view"
)

func TestCountersBesideTheirDevicesAreTheirSlicesOwn(t *testing.T) {
	// Each card has three partitions, and the memory for two of them.
	var cards []*view.Slice
	memory := func(amount string) map[string]resourcev1.Counter {
		return map[string]resourcev1.Counter{"memory": {Value: resource.MustParse(amount)}}
	}
	for _, name := range []string{"left", "right"} {
		spec := resourcev1.ResourceSliceSpec{
			Driver: "gpu.example.com", Pool: resourcev1.ResourcePool{Name: "n", ResourceSliceCount: 2},
			SharedCounters: []resourcev1.CounterSet{{Name: "card", Counters: memory("2Gi")}},
		}
		for _, part := range []string{"-a", "-b", "-c"} {
			uses := []resourcev1.DeviceCounterConsumption{{CounterSet: "card", Counters: memory("1Gi")}}
			spec.Devices = append(spec.Devices, resourcev1.Device{Name: name + part, ConsumesCounters: uses})
		}
		cards = append(cards, view.NewSlice(&resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}))
	}
	node := NewNode(&view.Devices{}, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}, cards)
	for count, fits := range map[int64]bool{4: true, 5: false} {
		got, err := node.Allocate([]*Claim{OfClass(&resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "any"}}, count)}, nil)
		require.NoError(t, err)
		assert.Equal(t, fits, got != nil, "%d partitions", count)
	}
}
