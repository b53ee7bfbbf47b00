//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/sandbox"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
	"github.com/tenure-project/tenure/providers/sim"
)

func TestCapacity(t *testing.T) {
	t.Parallel()
	stage := harness.Start(t)
	stage.Run(harness.Run{})
	stage.Stories(map[string]func(*harness.Story){
		"scaled":    poolFollowsItsLoadAndSettles,
		"drifted":   driftReplacesEveryNodeAndMovesPodsOnce,
		"floors":    minimumAndSpareRoomAreKeptUp,
		"jobs":      jobPoolEmptiesByItself,
		"sold-out":  launchMovesToAZoneWithCapacity,
		"steered":   podsLandOnTheirPlannedNodes,
		"unsteered": refusedTolerationsKeepNoNodeShut,
		"policy":    onlyTolerationsAreAdmitted,
		"claimed":   claimedDeviceIsReplacedFirst,
		"claiming":  claimsGetALaunch,
	})
}

// launching is the spec of a pool that launches nodes of 4 CPUs, and consolidates without delay.
func launching(image string, when v1alpha1.ConsolidateWhen) string {
	return fmt.Sprintf(`
nodeSelector: null
launch: {labels: {%s: $ID}}
providerConfig:
  image: %s
  instanceTypes: [{name: four, allocatable: {cpu: "4", memory: 16Gi, pods: "30"}, price: 0.2, zones: [a, b]}]
policies: {candidate: [{settings: {minTTL: 0s}}]}
consolidation: {when: %s, stabilizationWindow: 0s}
budgets: [{nodes: 34%%}]`, sandbox.LabelGroup, image, when)
}

func awaitNodes(s *harness.Story, count int) {
	s.Helper()
	s.Until(fmt.Sprint("the pool has ", count, " nodes"), func() bool { return len(s.Nodes()) == count })
}

func evictions(s *harness.Story) (count int) {
	for _, r := range s.Requests() {
		if r.Object.Namespace == s.ID && r.Object.Resource == "pods" && r.Writes() && r.Verb != "patch" && r.Response.Code < 300 {
			count++
		}
	}
	return count
}

// fullPool runs 50 pods of half a CPU, for which 7 nodes are the least.
func fullPool(s *harness.Story, spec string) {
	s.Deployment(harness.Workload{Name: "web", Replicas: 50, CPU: "500m"})
	s.Pool(spec)
	s.AwaitRunning("web", 50)
	assert.Equal(s, 7, launches(s))
}

func poolFollowsItsLoadAndSettles(s *harness.Story) {
	fullPool(s, launching("v1", v1alpha1.WhenEmptyOrUnderutilized))
	s.Scale("web", 20)
	awaitNodes(s, 3)
	s.AwaitRunning("web", 20)

	const activity = `\S+ (gets|is tainted|pod \S+ is leaving)`
	settled := s.Count(activity)
	s.Throughout(15*time.Second, "the pool does nothing", func() bool { return s.Count(activity) == settled })
	assert.Equal(s, 7, launches(s))
	assert.Zero(s, movedTwice(s))
	s.Logf("Going from 7 nodes to 3 took %d evictions.", evictions(s))
}

func driftReplacesEveryNodeAndMovesPodsOnce(s *harness.Story) {
	fullPool(s, launching("v1", v1alpha1.WhenNever))
	var old []string
	for _, node := range s.Nodes() {
		old = append(old, node.Name)
	}
	s.Pool(launching("v2", v1alpha1.WhenNever))
	for _, node := range old {
		s.Await(node + " enters Retired Drifted")
	}
	s.AwaitRunning("web", 50, old...)
	assert.LessOrEqual(s, evictions(s), 51, "at most 2% of the pods move twice")
	s.Logf("Replacing 7 nodes took %d launches and %d evictions.", launches(s)-7, evictions(s))
}

// movedTwice counts the pods that landed, once the first node had begun to drain, on a node that went later.
func movedTwice(s *harness.Story) (count int) {
	timeline := s.Timeline()
	timeline = timeline[slices.Index(timeline, s.Await(`\S+ is cordoned`)):]
	for _, end := range timeline.Matching(anyEnd) {
		node, _, _ := strings.Cut(end.Text, " ")
		count += len(timeline.Matching(node + ` pod \S+ is bound`))
	}
	return count
}

func jobPoolEmptiesByItself(s *harness.Story) {
	job := func(name, cpu string, pods int32, runFor string) harness.Workload {
		return harness.Workload{Name: name, CPU: cpu, Replicas: pods, Annotations: map[string]string{
			v1alpha1.AnnotationDoNotDisrupt: "true", kubelet.AnnotationRunFor: runFor,
		}}
	}
	s.Job(job("peak", "2500m", 3, "1h"), 3)
	s.Pool(launching("v1", v1alpha1.WhenEmptyOrUnderutilized))
	peak := s.AwaitRunning("peak", 3)

	// The scheduler spreads these endless streams of short jobs, which would keep all three nodes busy for ever.
	for name, runFor := range map[string]string{"short": "7s", "long": "11s"} {
		s.Job(job(name, "500m", 3, runFor), 1000)
		s.AwaitRunning(name, 3)
	}
	for _, pod := range peak {
		s.Patch(&pod, "metadata: {annotations: {"+kubelet.AnnotationRunFor+": 0s}}")
	}

	awaitNodes(s, 1)
	s.InOrder(`\S+ is tainted tenure.sh/candidate:PreferNoSchedule`, anyEnd)
	s.Never(`\S+ pod \S+ is Failed`)
	assert.Zero(s, evictions(s))
	assert.Equal(s, 3, launches(s))
}

func launchMovesToAZoneWithCapacity(s *harness.Story) {
	require.NoError(s, s.Stage.Cloud.Inject(sim.Fault{Kind: sim.NoCapacity, Pool: s.ID, Zone: "a"}))
	require.NoError(s, s.Stage.Cloud.Inject(sim.Fault{Kind: sim.LostReply, Pool: s.ID, Call: "Launch", Times: 1}))
	s.Pool(launching("v1", v1alpha1.WhenEmpty))
	s.Deployment(harness.Workload{Name: "web", Replicas: 2})

	node := s.Node(s.AwaitRunning("web", 2)[0].Spec.NodeName)
	assert.Equal(s, "b", node.Labels[corev1.LabelTopologyZone])
	s.Scale("web", 0)
	s.Await(node.Name + " enters Retired Empty")
	assert.Equal(s, 1, launches(s), "a lost reply must not double the launch")
}
