//go:build e2e

package autoscaling_test

import (
	"path"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/providers"
)

func (w *world) report(node providers.Node) providers.Instance {
	w.t.Helper()
	instances, err := w.provider.Instances(w.t.Context(), pool, []providers.Node{node})
	require.NoError(w.t, err)
	require.Len(w.t, instances, 1)
	return instances[0]
}

func (w *world) warnings(pool providers.Pool, nodes ...providers.Node) string {
	w.t.Helper()
	description, err := w.provider.Describe(w.t.Context(), pool, nodes)
	require.NoError(w.t, err)
	return strings.Join(description.Warnings, "\n")
}

var completing = providers.Pool{Name: "web", Config: []byte(`{"lifecycleHooks": ["drain"]}`)}

// lifecycleStories are about what a group does to its members by itself.
var lifecycleStories = []story{
	{"WarmPoolMemberIsNeitherReplacedNorTerminated", func(t *testing.T, w *world) {
		members := w.AddGroup(awsmock.Group{Name: "web", Size: 2, Max: 3, WarmPool: true})
		warm := members[1]
		w.Warm(warm)
		assert.Equal(t, providers.Warm, w.report(warm).State)
		assert.Equal(t, providers.Running, w.report(members[0]).State)
		assert.ErrorIs(t, w.launch(like(warm)), providers.ErrNoCapacity)
		assert.ErrorContains(t, w.terminate(warm, false), "warm pool")
		assert.Zero(t, w.Changes())

		w.ScaleOut("web")
		assert.Equal(t, providers.Running, w.report(warm).State)
	}},
	{"WarmPoolMemberIsClaimedEachTimeThatItAnswersARaise", func(t *testing.T, w *world) {
		members := w.AddGroup(awsmock.Group{Name: "web", Size: 3, Max: 4, WarmPool: true})
		for range 2 {
			w.Warm(members[2])
			w.restart()
			request := like(members[0])
			require.NoError(t, w.launch(request))
			assert.Equal(t, members[2].ProviderID, w.find(request))
		}
		assert.Equal(t, 3, w.Size("web"))
	}},
	{"SpotGroupsOwnReplacementIsClaimedWithNoRaise", func(t *testing.T, w *world) {
		assert.False(t, w.report(w.AddGroup(awsmock.Group{Name: "on-demand", Size: 1, Max: 2})[0]).GroupReplaces)
		old := w.AddGroup(awsmock.Group{Name: "web", Size: 2, Max: 4, Spot: true})[0]
		assert.True(t, w.report(old).GroupReplaces)
		nextSecond()
		request := like(old)
		request.Refill = true
		assert.Empty(t, w.find(request), "it is still to come")
		assert.Equal(t, w.Rebalance(old).ProviderID, w.find(request))
		require.NoError(t, w.terminate(old, false))
		assert.Equal(t, 2, w.Size("web"))
		assert.Len(t, w.Members("web"), 2)
	}},
	{"MemberHeldByAHookIsLeavingUntilTheFirstTimeout", func(t *testing.T, w *world) {
		held := w.AddGroup(awsmock.Group{Name: "web", Size: 2, Max: 3, Hooks: map[string]time.Duration{"drain": 30 * time.Minute, "logs": time.Hour}})[0]
		since := time.Now().Add(-10 * time.Minute).Truncate(time.Second)
		w.ScaleIn(held, since)
		for _, state := range []types.LifecycleState{types.LifecycleStateTerminating, types.LifecycleStateTerminatingWait} {
			w.SetLifecycleState(held, state)
			instance := w.report(held)
			require.Equal(t, providers.Leaving, instance.State, state)
			assert.WithinDuration(t, since.Add(30*time.Minute), instance.Notice.At, 0)
			assert.True(t, instance.GroupReplaces)
		}
		w.SetLifecycleState(held, types.LifecycleStateTerminatingProceed)
		assert.Equal(t, providers.Terminating, w.report(held).State)
		w.SetLifecycleState(held, types.LifecycleStateTerminatingRetained)
		assert.Contains(t, w.warnings(pool, held), "retains "+path.Base(held.ProviderID))
		assert.Zero(t, w.Changes())
	}},
	{"OnlyAHookThatThePoolNamesIsCompleted", func(t *testing.T, w *world) {
		ours := w.AddGroup(awsmock.Group{Name: "web", Size: 2, Max: 3, Hooks: map[string]time.Duration{"drain": time.Hour}})[0]
		shared := w.AddGroup(awsmock.Group{Name: "shared", Size: 1, Max: 3, Hooks: map[string]time.Duration{"drain": time.Hour, "logs": time.Hour}})[0]
		for _, node := range []providers.Node{ours, shared} {
			for range 3 {
				require.NoError(t, w.provider.Terminate(t.Context(), providers.TerminateRequest{Pool: completing, Node: node, Shrink: true}))
			}
		}
		assert.Equal(t, providers.Gone, w.report(ours).State)
		assert.Equal(t, 1, w.Size("web"))
		assert.Equal(t, providers.Leaving, w.report(shared).State)

		assert.Empty(t, w.warnings(completing, shared))
		assert.Contains(t, w.warnings(completing, w.AddGroup(awsmock.Group{Name: "plain", Size: 1, Max: 2})...), "termination hook named drain")
		require.NoError(t, w.provider.Validate(completing))
		assert.ErrorContains(t, w.provider.Validate(providers.Pool{Config: []byte(`{"lifecycleHooks": ["a b"]}`)}), "lifecycleHooks[0]")
	}},
	{"InstanceRefreshIsWaitedFor", func(t *testing.T, w *world) {
		node := w.AddGroup(awsmock.Group{Name: "web", Size: 1, Max: 3, Refresh: types.InstanceRefreshStatusInProgress})[0]
		assert.Contains(t, w.report(node).GroupBusy, "instance refresh")
		assert.ErrorIs(t, w.launch(like(node)), providers.ErrNoCapacity)
		assert.Zero(t, w.Changes())

		w.EditGroup("web", func(g *awsmock.Group) { g.Refresh, g.Status = types.InstanceRefreshStatusSuccessful, "UPDATING" })
		w.restart()
		assert.Contains(t, w.report(node).GroupBusy, "UPDATING")
		w.EditGroup("web", func(g *awsmock.Group) { g.Status = "" })
		w.restart()
		assert.Empty(t, w.report(node).GroupBusy)
		assert.NoError(t, w.launch(like(node)))
	}},
	{"GroupsMinimumIsReportedForConsolidation", func(t *testing.T, w *world) {
		node := w.AddGroup(awsmock.Group{Name: "web", Min: 2, Size: 3, Max: 4})[0]
		assert.Equal(t, 2, w.report(node).GroupMinimum)
		assert.Empty(t, w.warnings(providers.Pool{Name: "web", Consolidates: true}, node))
	}},
	{"RoleThatMayNotReadHooksOrRefreshesStillWorks", func(t *testing.T, w *world) {
		members := w.AddGroup(awsmock.Group{Name: "web", Size: 2, Max: 4, Hooks: map[string]time.Duration{"drain": time.Minute}})
		for _, action := range []string{"DescribeLifecycleHooks", "DescribeInstanceRefreshes"} {
			w.Inject(awsmock.Fault{Action: action, Code: "AccessDenied"})
			assert.Contains(t, w.warnings(pool, members...), action)
		}
		w.ScaleIn(members[1], time.Now())
		assert.Equal(t, providers.Leaving, w.report(members[1]).State)
		assert.NoError(t, w.launch(like(members[0])))
	}},
}
