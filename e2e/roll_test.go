//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/sandbox"
)

func TestRoll(t *testing.T) {
	t.Parallel()
	stage := harness.Start(t)
	controller := stage.Run(harness.Run{})
	// The controller is killed once the first reboot has taken effect, and before it hears so.
	var once sync.Once
	stage.AfterCloudCall(func(call, _ string) {
		if call == "reboot" {
			once.Do(controller.Restart)
		}
	})
	stage.Stories(map[string]func(*harness.Story){"dated": rollMeetsItsDate, "withdrawn": rollIsCancelled, "rebooted": poolIsRebootedOnce})
}

func activeNodes(s *harness.Story, count int, spec string) []string {
	nodes := s.AddNodes(count)
	s.Pool(spec)
	for _, node := range nodes {
		s.Await(node + " enters Active")
	}
	return nodes
}

func requestedNodes(s *harness.Story) (names []string) {
	for _, node := range s.Nodes() {
		if len(core.Withdrawal(node.Annotations)) > 0 {
			names = append(names, node.Name)
		}
	}
	return names
}

func rollMeetsItsDate(s *harness.Story) {
	const grace = 15 * time.Second
	nodes := activeNodes(s, 2, "{budgets: [{nodes: 1}], drain: {gracePeriod: 15s, loadBalancerDelay: 0s}}")
	s.Deployment(harness.Workload{Name: "web", Replicas: 2})
	s.AwaitRunning("web", 2)
	free, marked := nodes[1], nodes[0]
	s.Patch(s.Node(marked), "metadata: {annotations: {tenure.sh/do-not-disrupt: 'true'}}")

	status, output := refused(s, "retire", "--pool", s.ID, "--by", "20s")
	assert.Equal(s, 2, status)
	assert.Contains(s, output, "need more than 30s")
	assert.Contains(s, s.CLI("retire", "--pool", s.ID, "--by", "3d", "--dry-run"), "DoNotDisrupt holds 1 node: "+marked)
	require.Empty(s, requestedNodes(s))

	roll := cliJSON[core.Roll](s, "retire", "--pool", s.ID, "--by", "80s")
	assert.False(s, roll.Gentle)
	s.Await(free + " enters Retired Requested Graceful")
	// With the other gone, the marked node needs only the last round.
	onTime(s, s.Await(marked+" enters Replacing Requested Forceful"), roll.By.Add(-grace), 0)
	assert.True(s, s.Await(marked+" gets terminate").At.Before(roll.By.Add(harness.Lateness)))
	s.AwaitRunning("web", 2, nodes...)
	s.Await(marked + " is deleted")
	assert.Empty(s, requestedNodes(s))
	assert.Equal(s, 2, launches(s))
	s.Never(launched + " enters (Candidate|Replacing)")
}

func rollIsCancelled(s *harness.Story) {
	nodes := activeNodes(s, 2, "budgets: [{nodes: 0}]")
	selector := sandbox.LabelGroup + "=" + s.ID
	assert.Contains(s, s.CLI("retire", "-l", selector, "--by", "3d", "--keep", "1h"), "no window of the pool's budgets has a place for it in time")
	for _, node := range nodes {
		s.Await(node + " enters Candidate")
		assert.Equal(s, "1h", s.Node(node).Annotations[v1alpha1.AnnotationKeep])
	}

	s.CLI("retire", "--pool", s.ID, "--cancel", "--dry-run")
	assert.ElementsMatch(s, nodes, requestedNodes(s))
	assert.Contains(s, s.CLI("retire", "-l", selector, "--cancel"), "node "+nodes[1]+": request withdrawn")
	assert.Empty(s, requestedNodes(s))
	for _, node := range nodes {
		awaitUnmarked(s, node)
	}
}

func poolIsRebootedOnce(s *harness.Story) {
	nodes := activeNodes(s, 2, "budgets: [{nodes: 1}]")
	s.Deployment(harness.Workload{Name: "web", Replicas: 2})
	s.AwaitRunning("web", 2)

	assert.Contains(s, s.CLI("retire", "--pool", s.ID, "--reboot"), "Asked for 2 nodes to be rebooted")
	if !strings.HasPrefix(s.Await(`\S+ gets reboot`).Text, nodes[0]+" ") {
		slices.Reverse(nodes)
	}
	s.InOrder(nodes[0]+" gets reboot", nodes[0]+" is no longer cordoned", nodes[1]+" is cordoned", nodes[1]+" gets reboot")
	s.Until("the requests are cleared", func() bool { return len(requestedNodes(s)) == 0 })
	for _, node := range nodes {
		awaitUnmarked(s, node)
		assert.Equal(s, 1, s.Count(node+" gets reboot"))
		assert.Empty(s, s.Tenure(node).Reboots, "a planned reboot is no repair")
	}
	s.AwaitRunning("web", 2)
	s.Never(anyLaunch + "|" + anyEnd)
}
