//go:build e2e

package e2e

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/sandbox"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
)

// TestBadImage rolls a pool onto an image whose nodes join Ready, with broken networking.
func TestBadImage(t *testing.T) {
	t.Parallel()
	// The pause after the second failure is four times this, and the test ends it early.
	const firstPause = 8 * time.Second
	s := harness.Start(t).Story(t, "image")
	s.Stage.Run(harness.Run{Args: []string{"--failure-pause=" + firstPause.String()}})
	s.Deployment(harness.Workload{Name: "web", Replicas: 2, CPU: "3"})
	s.Pool(poolOnImage("v1"))
	pods := s.AwaitRunning("web", 2)
	old := []string{pods[0].Spec.NodeName, pods[1].Spec.NodeName}
	require.Equal(s, 2, launches(s))
	harm := fmt.Sprintf(`(%s|%s) (gets terminate|is cordoned|is excluded)|%s`, old[0], old[1], webLeaving)

	var bad atomic.Bool
	bad.Store(true)
	s.Stage.AfterCloudCall(func(call, _ string) {
		if call == "launch" && bad.Load() {
			breakNewestMachine(s)
		}
	})
	s.Pool(poolOnImage("v2"))
	// awaitFailure returns when the nth sick node was terminated.
	awaitFailure := func(n int) time.Time {
		s.Until(fmt.Sprint("sick node ", n, " is terminated"), func() bool { return s.Count(harm) > 0 || s.Count(anyEnd) >= n })
		require.Empty(s, s.Timeline().Matching(harm).String(), "a working node was given up for a sick one")
		require.Equal(s, len(old)+n, launches(s), "one sick node at a time")
		return s.Timeline().Matching(anyEnd)[n-1].At
	}
	firstFailure := awaitFailure(1)
	awaitFailure(2)
	retry := s.Timeline().Matching(anyLaunch)[len(old)+1]
	// The failure is recorded a moment before the node is terminated, and in whole seconds.
	assert.Greater(s, retry.At.Sub(firstFailure), firstPause/2, "the pause after the first failure")
	s.Throughout(firstPause+lead, "the second pause is longer", func() bool { return launches(s) == len(old)+2 })
	s.Never(harm)

	bad.Store(false)
	s.Pool(poolOnImage("v3"))
	mended := time.Now()
	for _, node := range old {
		s.Await(node + " enters Retired Drifted")
	}
	onTime(s, s.Timeline().Matching(anyLaunch)[len(old)+2], mended, lead)
	s.AwaitRunning("web", 2, old...)
	awaitNodes(s, 2)
	assert.Equal(s, 2*len(old)+2, launches(s))
	assert.Equal(s, 2, evictions(s), "each pod moves once")
}

// poolOnImage has one zone and one type, so that a failed launch has nothing else to try.
func poolOnImage(image string) string {
	return fmt.Sprintf(`
nodeSelector: null
launch: {labels: {%s: $ID}}
providerConfig:
  image: %s
  instanceTypes: [{name: four, allocatable: {cpu: "4", memory: 16Gi, pods: "30"}, price: 0.2, zones: [a]}]
policies: {repair: [{settings: {rules: [{condition: NetworkingReady, status: "False", after: 8s}]}}]}
consolidation: {when: Never}
budgets: [{nodes: 1}]`, sandbox.LabelGroup, image)
}

// breakNewestMachine gives a machine its fault while it boots, so that its node registers with it.
func breakNewestMachine(s *harness.Story) {
	machines := s.Stage.Cloud.Machines()
	node, fault := machines[len(machines)-1].Node.Name, kubelet.Fault{Condition: "NetworkingReady", Reason: "IPAMDNotReady"}
	// The sandbox gives the machine a kubelet a moment after its launch.
	assert.Eventually(s, func() bool { return s.Stage.Kubelets.Break(node, fault) == nil }, harness.Lateness, 10*time.Millisecond)
}
