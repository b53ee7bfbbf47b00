//go:build e2e

package e2e

import (
	"slices"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/providers"
)

// groupOfTwo adopts the group, and returns the member that runs its one pod, and the other.
func (a awsStage) groupOfTwo(s *harness.Story, group awsmock.Group, spec string) (busy, idle providers.Node) {
	group.Name, group.Size, group.Max = s.ID, 2, 4
	members := a.AddGroup(group)
	for _, member := range members {
		s.Await(member.Name + " is Ready") // So the pool's first poll has them both.
	}
	s.Pool(groupSpec + "\n" + spec)
	s.Deployment(harness.Workload{Name: "web", Replicas: 1, NodeSelector: map[string]string{awsmock.LabelNodeGroup: s.ID}})
	for _, member := range members {
		s.Await(member.Name + " enters Active")
	}
	if s.AwaitRunning("web", 1)[0].Spec.NodeName != members[0].Name {
		slices.Reverse(members)
	}
	return members[0], members[1]
}

func (a awsStage) spotGroupKeepsItsSizeThroughAnInterruption(s *harness.Story) {
	old, _ := a.groupOfTwo(s, awsmock.Group{Spot: true}, "")
	s.Protect("web", 0)
	a.queue.Send(awsmock.Event("EC2 Spot Instance Interruption Warning", old.Name, "", time.Now()))
	s.Await(old.Name + " enters Draining Interrupted Forceful")
	replacement := a.Rebalance(old)
	s.Await(replacement.Name + " enters Active")

	s.Protect("web", 1)
	a.awaitGone(s, old.Name)
	assert.Equal(s, 2, a.Size(s.ID))
	assert.Len(s, a.everLaunched(s), 3)
}

func (a awsStage) warmPoolMemberIsLeftAlone(s *harness.Story) {
	_, warm := a.groupOfTwo(s, awsmock.Group{WarmPool: true}, "")
	hasTenure := func() bool {
		var list v1alpha1.TenureList
		assert.NoError(s, s.Stage.Client.List(s.Context(), &list))
		return slices.ContainsFunc(list.Items, func(t v1alpha1.Tenure) bool { return t.Status.ProviderID == warm.ProviderID })
	}
	a.Warm(warm)
	s.Until("the warm member has no Tenure", func() bool { return !hasTenure() })
	a.ScaleOut(s.ID)
	s.Until("it is adopted again", hasTenure)
	s.Never(warm.Name + " enters (Replacing|Terminating)")
	assert.Contains(s, instanceIDs(a.Live()), warm.Name)
	assert.Len(s, a.everLaunched(s), 2)
}

func (a awsStage) memberHeldByAHookIsDrained(s *harness.Story) {
	held, _ := a.groupOfTwo(s, awsmock.Group{Hooks: map[string]time.Duration{"drain": time.Hour}}, "providerConfig: {lifecycleHooks: [drain]}")
	a.ScaleIn(held, time.Now())
	s.Await(held.Name + " enters Draining Interrupted Forceful")
	s.AwaitRunning("web", 1, held.Name)
	a.awaitGone(s, held.Name)
	assert.Equal(s, 1, a.Size(s.ID))
	assert.Len(s, a.everLaunched(s), 2)
}

func (a awsStage) groupGrowsFromZeroAndBack(s *harness.Story) {
	a.AddGroup(awsmock.Group{Name: s.ID, Max: 4})
	s.Pool(groupSpec + "\nlaunch: {}\npolicies: {candidate: [{settings: {minTTL: 0s}}]}\nconsolidation: {stabilizationWindow: 0s}")
	s.Deployment(harness.Workload{Name: "web", Replicas: 1, NodeSelector: map[string]string{awsmock.LabelNodeGroup: s.ID}})
	node := s.AwaitRunning("web", 1)[0].Spec.NodeName
	s.Await(node + " enters Active")
	assert.Equal(s, 1, a.Size(s.ID))

	s.Scale("web", 0)
	a.awaitGone(s, node)
	assert.Zero(s, a.Size(s.ID))
	assert.Equal(s, []string{node}, a.everLaunched(s))
}
