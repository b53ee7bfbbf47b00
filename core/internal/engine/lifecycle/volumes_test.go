package lifecycle_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/decision"
	et "github.com/tenure-project/tenure/core/internal/engine/enginetest"
	"github.com/tenure-project/tenure/providers"
)

func TestANodeIsKeptUntilItsVolumesAreFreed(t *testing.T) {
	const karpenter, own = "karpenter.sh/termination", v1alpha1.Finalizer
	ending := func(state providers.State, finalizers ...string) et.Node {
		n := et.Retiring("a", v1alpha1.Terminating, v1alpha1.Eventual)
		n.Ready, n.Attached, n.Instance.State, n.Finalizers, n.Deleting = corev1.ConditionUnknown, true, state, finalizers, state != providers.Running
		return n
	}
	detached := func(n *et.Node) { n.Attached = false }
	for name, test := range map[string]struct {
		node     et.Node
		launched bool
		after    time.Duration
		// kept means that it has Tenure's finalizer in the end.
		kept, tainted bool
	}{
		"Karpenter is about to end it":         {node: ending(providers.Running, karpenter), kept: true},
		"it has no volume":                     {node: ending(providers.Running, karpenter).With(detached)},
		"nothing else finalizes it":            {node: ending(providers.Running)},
		"the instance is slow to end":          {node: ending(providers.Terminating, karpenter, own), after: 20 * time.Minute, kept: true},
		"Karpenter has just let go":            {node: ending(providers.Terminating, own), after: 20 * time.Second, kept: true},
		"the provider cannot confirm the end":  {node: ending(providers.Terminating, own), after: time.Minute},
		"the instance has gone":                {node: ending(providers.Gone, own), after: 20 * time.Second, kept: true, tainted: true},
		"the volumes have detached":            {node: ending(providers.Gone, own).With(detached)},
		"the volumes never detach":             {node: ending(providers.Gone, own), after: time.Minute, tainted: true},
		"Tenure's own instance is slow to end": {node: ending(providers.Terminating, own), launched: true, after: 20 * time.Minute, kept: true},
		"the cloud deleted Tenure's own Node":  {node: ending(providers.Gone, own), launched: true, kept: true, tainted: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := et.New(t, et.Cluster{Refills: !test.launched, Nodes: []et.Node{test.node}})
			lc, node := lifecycleOf(w), test.node.Object()
			// The first step has the provider accept the termination, and the last acts on its latest answer.
			for _, at := range []time.Duration{0, 0, test.after, test.after} {
				lc.EndStep()
				w.Step(10*time.Minute + at)
				lc.Advance()
				lc.Conclude(map[string]*decision.Node{"a": {}}, true)
				for _, c := range w.Calls.Release() {
					result := call.Result{Key: c.Key, Tenure: c.Tenure, Instances: []providers.Instance{{ID: "a", State: test.node.Instance.State}}}
					if c.Kind == call.EditNode {
						c.Edit.Apply(node)
						result.Node = node.DeepCopy()
					}
					w.Calls.Finish(result)
				}
			}
			assert.Equal(t, test.kept, slices.Contains(node.Finalizers, own), "kept")
			assert.Equal(t, test.tainted, slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeOutOfService }), "tainted")
		})
	}
}
