package search

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
)

func TestPodsDoNotMoveToANodeThatGoesWhenItsHoldEnds(t *testing.T) {
	planOf := func(oldPods, youngPods int, lapsing bool) []string {
		w := worldOf(large, node("old", large[0], oldPods), node("young", large[0], youngPods))
		return w.planWith(func(name string, n *Node) {
			if name == "young" {
				n.Standing, n.HeldBriefly = Held, lapsing
			}
		})
	}
	assert.Equal(t, []string{"young"}, planOf(7, 0, true))
	assert.Equal(t, []string{"young"}, planOf(6, 1, true))
	assert.Equal(t, []string{"old"}, planOf(1, 6, true), "the young node would stay")
	assert.Equal(t, []string{"old"}, planOf(7, 0, false))
}

func TestNodeThatReceivedPodsJoinsOnlyIfDemandCollapses(t *testing.T) {
	received := func(_ string, n *Node) { n.Received = true }
	w := worldOf(large, node("n1", large[0], 3), node("n2", large[0], 4), node("n3", large[0], 6))
	assert.Len(t, w.planWith(func(string, *Node) {}), 1)
	assert.Empty(t, w.planWith(received))
	w = worldOf(large, node("n1", large[0], 1), node("n2", large[0], 1), node("n3", large[0], 1))
	assert.Len(t, w.planWith(received), 2)
}

func TestRulesAgainstChurnApplyOnlyWhileCoolingDown(t *testing.T) {
	// Only slivers are left for the pods of n0.
	slivers := worldOf(nil, node("n0", small[0], 0), node("n1", large[0], 7))
	fx.Set(slivers.Cluster, fx.Pod("filler", "filler", fx.Size(500, 128), fx.On("n1")))
	for i := range 4 {
		name := fmt.Sprint("m", i)
		fx.Set(slivers.Cluster, fx.Pod(name, "m", fx.Size(470, 128), fx.On("n0")))
		if i > 0 {
			fx.Set(slivers.Cluster, append(node(name, large[0], 7), fx.Pod(name+"-filler", "filler", fx.Size(500, 128), fx.On(name)))...)
		}
	}
	// Replacing n0 saves a sixth.
	dear := fx.Offerings("dear", fx.Size(2000, 8192), 0.12, "a")
	nodes := append([][]runtime.Object{node("n0", dear[0], 2)}, fullSmallNodes(tightNodes + 1)[1:]...)
	tight := worldOf(slices.Concat(small, dear), nodes...)

	for want, w := range map[string]*world{"n0": slivers, "n0 +small": tight} {
		assert.Equal(t, []string{want}, w.planWith(func(string, *Node) {}))
		assert.Empty(t, w.planWith(func(_ string, n *Node) { n.CoolingDown = true }), want)
		w.mark(w.Node("n0"), view.Marks{CandidateReason: v1alpha1.Underutilized})
		assert.Equal(t, []string{want}, w.planWith(func(name string, n *Node) { n.Planned = name == "n0" }), "a plan does not undo itself")
	}
}
