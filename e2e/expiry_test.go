//go:build e2e

package e2e

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
)

// podGrace is the termination grace period of a story's pods, and lead allows
// for whole seconds and for the engine acting just before a deadline.
const (
	podGrace = 5 * time.Second
	lead     = 3 * time.Second
)

func gracefulExpiryWaitsForThePods(s *harness.Story) {
	node := nodeWithWeb(s)
	s.Protect("web", 0)
	s.Pool(expire(v1alpha1.Graceful, "2s"))

	s.Await(node + " is tainted tenure.sh/candidate:PreferNoSchedule")
	s.Quiet(8*time.Second, anyLaunch+"|"+webLeaving)
	assert.Contains(s, s.CLI("explain", node), "graceful/web")

	s.Protect("web", 1)
	s.InOrder(anyLaunch, launched+" is Ready", node+" is cordoned", webLeaving, node+" is excluded", node+" gets terminate")
	awaitReplaced(s, node, v1alpha1.Expired)
}

func eventualExpiryWaitsUntilItsDeadline(s *harness.Story) {
	const grace = 20 * time.Second
	node := nodeWithWeb(s)
	s.Protect("web", 0)
	s.Pool(expire(v1alpha1.Eventual, grace.String()) + "budgets: [{nodes: 0}]")
	s.Await(node + " enters Candidate")
	s.Quiet(3*time.Second, anyLaunch)

	s.Pool(expire(v1alpha1.Eventual, grace.String()))
	deadline := awaitDeadline(s, node)
	onTime(s, s.Await(node+" enters Draining"), deadline.Add(-grace), time.Second)
	onTime(s, s.Await(webLeaving), deadline.Add(-podGrace), lead)
	s.InOrder(launched+" is Ready", webLeaving)
	awaitReplaced(s, node, v1alpha1.Expired)
	forcedPodIsOnRecord(s, node)
}

func forcefulExpiryWaitsForNothing(s *harness.Story) {
	const grace = 15 * time.Second
	node := nodeWithWeb(s)
	s.Protect("web", 0)
	s.Patch(s.Node(node), `metadata: {annotations: {tenure.sh/do-not-disrupt: "true"}}`)
	machine, found := s.Stage.Cloud.Machine(s.Node(node).Spec.ProviderID)
	require.True(s, found)
	maxAge := time.Since(machine.LaunchedAt).Round(time.Second) + grace + 8*time.Second
	deadline := machine.LaunchedAt.Add(maxAge)
	s.Pool(fmt.Sprintf("{policies: {expiration: [{settings: {maxAge: %s, gracePeriod: %s}}]}, budgets: [{nodes: 0}]}", maxAge, grace))

	onTime(s, s.Await(node+` enters \w+ Expired Forceful`), deadline.Add(-grace), time.Second)
	onTime(s, s.Await(webLeaving), deadline.Add(-podGrace), lead)
	onTime(s, s.Await(node+" gets terminate"), deadline, podGrace+lead)
	awaitReplaced(s, node, v1alpha1.Expired)
}

func expiryKeepsToTheNodeBudget(s *harness.Story) {
	nodes := s.AddOldNodes(4, time.Hour)
	s.Deployment(harness.Workload{Name: "web", Replicas: 4, CPU: "3"})
	s.AwaitRunning("web", 4)
	s.Pool(expire(v1alpha1.Graceful, "1h") + "budgets: [{nodes: 50%}]")

	for _, node := range nodes {
		s.Await(node + " is deleted")
	}
	s.AwaitRunning("web", 4, nodes...)
	// The stage checks that no more than two went at once. This checks that two did.
	starts := s.Timeline().Matching(`\S+ enters (Replacing|Terminating)`)
	assert.Len(s, starts[:2].Matching(`\S+ enters Replacing`), 2)
	assert.Equal(s, 4, launches(s))
	assert.Equal(s, 4, s.Count(webLeaving), "each pod moves once")
}

func observingTouchesNothing(s *harness.Story) {
	node := nodeWithWeb(s)
	s.Pool(expire(v1alpha1.Eventual, "1s") + "enforcement: Observe")
	s.Until("the decision is reported", func() bool { return s.Tenure(node).Decision == v1alpha1.Start })
	s.Quiet(10*time.Second, `\S+ (gets|is tainted|is cordoned)|`+webLeaving)
}
