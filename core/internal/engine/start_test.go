package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

func TestAPoolOfAnySizeDrainsItsLargestPodsFirst(t *testing.T) {
	for _, nodes := range []int{10, 50} {
		d := newDriver(t, nodes, 1, `
consolidation: {when: EmptyOrUnderutilized, stabilizationWindow: 0s}
budgets: [{nodes: 1}, {nodes: 0, schedule: "0 12 * * *", duration: 5m}]`)
		large := fullNodesPod(3, nodes, true)
		large.UID, large.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = "large", resource.MustParse("3")
		d.view.Set(large, d.now)
		d.step(t)
		d.now = d.now.Add(time.Hour)
		d.step(t)

		var starting []string
		for _, node := range d.engine.Report().Nodes {
			if node.Decision == v1alpha1.Start {
				starting = append(starting, node.Node)
			}
		}
		assert.Equal(t, []string{"node-3"}, starting)
	}
}
