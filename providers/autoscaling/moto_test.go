//go:build e2e

package autoscaling_test

import (
	"crypto/rand"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/autoscaling"
	"github.com/tenure-project/tenure/providers/conformance"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

var pool = providers.Pool{Name: "web"}

// TestOnMoto shares one moto server, which is slow to start. Each test has an account of its own.
func TestOnMoto(t *testing.T) {
	moto := awsmock.Start(t)
	t.Run("Conformance", func(t *testing.T) {
		conformance.Run(t, func(t *testing.T) conformance.Subject {
			w := newWorld(t, moto)
			w.AddGroup(awsmock.Group{Name: "web", Max: 10})
			return conformance.Subject{
				Provider: w.provider,
				Pool:     pool,
				Adopt:    func() providers.Node { return w.Grow("web") },
				Foreign: func() providers.Node {
					return w.AddGroup(awsmock.Group{Name: "theirs", Size: 1, Max: 2, Cluster: "other"})[0]
				},
				Wait:    func() { time.Sleep(10 * time.Millisecond) },
				Live:    func() int { return len(w.Live()) },
				Reboots: func(node providers.Node) int { return w.Reboots(path.Base(node.ProviderID)) },
				Restart: func() providers.Provider { return w.restart() },
			}
		})
	})
	for _, story := range slices.Concat(stories, lifecycleStories, growthStories) {
		t.Run(story.name, func(t *testing.T) {
			t.Parallel() // Most of a story's time goes in waiting for the next second.
			story.run(t, newWorld(t, moto))
		})
	}
}

type world struct {
	*awsmock.Cloud
	t        *testing.T
	provider providers.Provider
}

func newWorld(t *testing.T, moto *awsmock.Moto) *world {
	w := &world{Cloud: moto.NewCloud(t), t: t}
	w.restart()
	return w
}

// restart forgets all that the provider holds in memory, as kill -9 would.
func (w *world) restart() providers.Provider {
	w.provider = autoscaling.New(autoscaling.Options{ClusterName: awsmock.Cluster, AWS: w.Config()})
	return w.provider
}

// web makes a group whose members are old by the clock too: EC2 counts in whole seconds.
func (w *world) web(least, size, most int32) []providers.Node {
	members := w.AddGroup(awsmock.Group{Name: "web", Min: least, Size: size, Max: most})
	nextSecond()
	return members
}

func nextSecond() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) }

func like(node providers.Node) providers.LaunchRequest {
	return providers.LaunchRequest{Pool: pool, Token: rand.Text(), RequestedAt: time.Now(), Like: &node}
}

func (w *world) launch(request providers.LaunchRequest) error {
	_, err := w.provider.Launch(w.t.Context(), request)
	return err
}

func (w *world) find(request providers.LaunchRequest) string {
	w.t.Helper()
	instance, err := w.provider.Find(w.t.Context(), request)
	require.NoError(w.t, err)
	return instance.ID
}

func (w *world) terminate(node providers.Node, shrink bool) error {
	return w.provider.Terminate(w.t.Context(), providers.TerminateRequest{Pool: pool, Node: node, Shrink: shrink})
}

type story struct {
	name string
	run  func(*testing.T, *world)
}

var stories = []story{
	{"RefusesToRaiseInVain", func(t *testing.T, w *world) {
		for _, refusal := range []struct {
			group awsmock.Group
			kind  error
			text  string
		}{
			{awsmock.Group{Name: "full", Size: 1, Max: 1}, providers.ErrNoCapacity, "maximum size of 1"},
			{awsmock.Group{Name: "updating", Size: 1, Max: 3, Status: "UPDATING"}, providers.ErrNoCapacity, "UPDATING"},
			{awsmock.Group{Name: "theirs", Size: 1, Max: 3, Cluster: "other"}, providers.ErrMisconfigured, "lacks the tag"},
		} {
			err := w.launch(like(w.AddGroup(refusal.group)[0]))
			assert.ErrorIs(t, err, refusal.kind)
			assert.ErrorContains(t, err, refusal.text)
		}
		assert.Zero(t, w.Changes())
	}},
	{"MemberThatListingsLackIsRunningAndCanBeEnded", func(t *testing.T, w *world) {
		node := w.AddGroup(awsmock.Group{Name: "web", Size: 2, Max: 3})[0]
		node.Group = "" // As it is until Instances has reported on the node.
		w.Unlist(path.Base(node.ProviderID))
		instances, err := w.provider.Instances(t.Context(), pool, []providers.Node{node})
		require.NoError(t, err)
		require.Len(t, instances, 1)
		assert.Equal(t, providers.Running, instances[0].State)
		require.NoError(t, w.terminate(node, true))
		assert.Len(t, w.Live(), 1)
		assert.Equal(t, 1, w.Size("web"))
	}},
	{"NodeThatNeitherEC2NorItsGroupKnowsIsNotCalledTerminated", func(t *testing.T, w *world) {
		w.AddGroup(awsmock.Group{Name: "web", Size: 1, Max: 3})
		for _, group := range []string{"", "web"} {
			node := providers.Node{
				Name: "lost", ProviderID: awsapi.ProviderID(awsmock.ZoneA, "i-0123456789abcdef0"), Group: group,
				Labels: map[string]string{"kubernetes.io/os": "linux"},
			}
			assert.ErrorIs(t, w.terminate(node, true), awsapi.ErrNotShown)
		}
		assert.Zero(t, w.Changes())
	}},
	{"GroupThatCannotLaunchIsRaisedOnlyOnce", func(t *testing.T, w *world) {
		old := w.web(0, 2, 9)[0]
		w.StallGroups()
		request := like(old)
		require.NoError(t, w.launch(request))
		w.restart()
		assert.Empty(t, w.find(request), "it is still to come")
		err := w.launch(like(old))
		assert.ErrorIs(t, err, providers.ErrNoCapacity)
		assert.ErrorContains(t, err, "no capacity in the zone")
		assert.Equal(t, 3, w.Size("web"))
	}},
	{"LostRaiseIsObserved", func(t *testing.T, w *world) {
		request := like(w.web(0, 2, 9)[0])
		w.Inject(awsmock.Fault{Action: "SetDesiredCapacity", LoseReply: true, Times: 1})
		err := w.launch(request)
		require.Error(t, err)
		assert.False(t, awsapi.Refused(err))
		w.restart()
		assert.Equal(t, w.Members("web")[2].ProviderID, w.find(request))
		assert.Equal(t, 1, w.Calls("SetDesiredCapacity"))
	}},
	{"RaiseThatNeverArrivedClaimsNoOldMember", func(t *testing.T, w *world) {
		request := like(w.web(0, 2, 9)[0])
		w.Inject(awsmock.Fault{Action: "SetDesiredCapacity", LoseRequest: true})
		require.Error(t, w.launch(request))
		assert.Empty(t, w.find(request))
		_, err := w.restart().Find(t.Context(), request)
		assert.ErrorIs(t, err, providers.ErrNotFound)
	}},
	{"ClaimOutlastsAFailedTagAndARestart", func(t *testing.T, w *world) {
		members := w.web(0, 2, 9)
		first, second := like(members[0]), like(members[1])
		require.NoError(t, w.launch(first))
		w.Inject(awsmock.Fault{Action: "CreateTags", Code: "RequestLimitExceeded"})
		_, err := w.provider.Find(t.Context(), first)
		require.ErrorIs(t, err, providers.ErrThrottled)
		w.ClearFaults()
		claimed := w.find(first)

		require.NoError(t, w.launch(second))
		w.restart()
		assert.NotContains(t, []string{claimed, ""}, w.find(second))
		assert.Equal(t, claimed, w.find(first))
	}},
	{"EarlierLaunchLeavesTheLaterItsMember", func(t *testing.T, w *world) {
		old := w.web(0, 1, 9)[0]
		var requests []providers.LaunchRequest
		for range 5 {
			requests = append(requests, like(old))
			require.NoError(t, w.launch(requests[len(requests)-1]))
		}
		for i, member := range w.Members("web")[1:] {
			assert.Equal(t, member.ProviderID, w.find(requests[i]))
		}
	}},
	{"StaleSizeIsNeverWrittenBack", func(t *testing.T, w *world) {
		members := w.web(3, 3, 9)
		require.NoError(t, w.launch(like(members[0])))
		w.FreezeGroups(true)
		assert.ErrorIs(t, w.launch(like(members[1])), providers.ErrThrottled)
		require.NoError(t, w.terminate(members[0], true))
		assert.Equal(t, 3, w.Size("web"), "the group only seemed to be at its minimum")

		w.FreezeGroups(false)
		require.NoError(t, w.launch(like(members[1])))
		require.NoError(t, w.terminate(members[1], true))
		w.FreezeGroups(true)
		assert.ErrorIs(t, w.launch(like(members[2])), providers.ErrThrottled)
		assert.Equal(t, 3, w.Size("web"))
	}},
	{"HookedMemberLowersTheSizeOnce", func(t *testing.T, w *world) {
		old := w.AddGroup(awsmock.Group{Name: "web", Size: 3, Max: 9, Hooks: map[string]time.Duration{"theirs": time.Hour}})[0]
		w.Inject(awsmock.Fault{Action: "TerminateInstanceInAutoScalingGroup", LoseReply: true, Times: 1})
		require.Error(t, w.terminate(old, true))
		w.restart()
		require.NoError(t, w.terminate(old, true))
		assert.Equal(t, 2, w.Size("web"))
		assert.Equal(t, providers.Leaving, w.report(old).State)
	}},
	{"ShrinkAtTheMinimumStillTerminates", func(t *testing.T, w *world) {
		old := w.web(2, 2, 9)[0]
		require.NoError(t, w.terminate(old, true))
		assert.Equal(t, 2, w.Size("web"))
		assert.NotContains(t, w.Members("web"), old)
	}},
	{"RefillThatCameBeforeTenureNoticed", func(t *testing.T, w *world) {
		old := w.web(0, 2, 9)[0]
		require.NoError(t, w.terminate(old, false))
		nextSecond()
		w.restart()
		request := like(old)
		request.Refill = true
		assert.Equal(t, w.Members("web")[1].ProviderID, w.find(request))
	}},
	{"Warnings", func(t *testing.T, w *world) {
		quiet := w.AddGroup(awsmock.Group{Name: "quiet", Size: 1, Max: 2})
		description, err := w.provider.Describe(t.Context(), pool, quiet)
		require.NoError(t, err)
		assert.Empty(t, description.Warnings)

		nodes := w.AddGroup(awsmock.Group{Name: "web", Size: 2, Max: 2, Zones: []string{awsmock.ZoneA, awsmock.ZoneB}, Repair: true})
		description, err = w.provider.Describe(t.Context(), pool, append(nodes, w.AddInstance(map[string]string{awsmock.ClusterTag: "owned"})))
		require.NoError(t, err)
		assert.Len(t, description.Warnings, 4)
		for _, want := range []string{"no Auto Scaling group holds", "AZRebalance", "maximum size", "--nodegroup-name web --node-repair-config enabled=false"} {
			assert.Contains(t, strings.Join(description.Warnings, "\n"), want)
		}
		assert.Zero(t, w.Changes())
	}},
}
