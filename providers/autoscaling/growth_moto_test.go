//go:build e2e

package autoscaling_test

import (
	"crypto/rand"
	"maps"
	"path"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/providers"
)

const nodeTemplate = "k8s.io/cluster-autoscaler/node-template/"

func growing(selector string) providers.Pool {
	return providers.Pool{Name: "web", GrowSelector: selector}
}

// offered returns the pool's offerings by group.
func (w *world) offered(pool providers.Pool, nodes ...providers.Node) map[string]providers.Offering {
	w.t.Helper()
	description, err := w.provider.Describe(w.t.Context(), pool, nodes)
	require.NoError(w.t, err)
	groups := map[string]providers.Offering{}
	for _, offering := range description.Offerings {
		groups[offering.Group] = offering
	}
	delete(groups, "")
	return groups
}

func (w *world) listed(pool providers.Pool, nodes ...providers.Node) []providers.Instance {
	w.t.Helper()
	instances, err := w.provider.Instances(w.t.Context(), pool, nodes)
	require.NoError(w.t, err)
	return instances
}

func raiseOf(group string) providers.LaunchRequest {
	return providers.LaunchRequest{Pool: pool, Token: rand.Text(), RequestedAt: time.Now(), Choices: []providers.Choice{{Group: group}}}
}

// joined gives a member what its Node would have.
func joined(node providers.Node, labels map[string]string, taints ...corev1.Taint) providers.Node {
	zone := path.Base(path.Dir(node.ProviderID))
	node.Labels, node.Taints = map[string]string{corev1.LabelTopologyZone: zone, "topology.ebs.csi.aws.com/zone": zone}, taints
	maps.Copy(node.Labels, labels)
	node.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1500m"), corev1.ResourceMemory: resource.MustParse("5Gi"), corev1.ResourcePods: resource.MustParse("110")}
	return node
}

var gpuTaint = corev1.Taint{Key: "gpu", Value: "true", Effect: corev1.TaintEffectNoSchedule}

// growthStories are about pools that launch.
var growthStories = []story{
	{"GroupsWithNoNodeAreFoundByWhatAWSSays", func(t *testing.T, w *world) {
		team := map[string]string{"team": "shop"}
		w.AddGroup(awsmock.Group{Name: "plain", Max: 3, Labels: team})
		w.AddGroup(awsmock.Group{Name: "tainted", Max: 3, Labels: team, Taints: []ekstypes.Taint{
			{Key: aws.String("gpu"), Value: aws.String("true"), Effect: ekstypes.TaintEffectNoSchedule},
			{Key: aws.String("node.cilium.io/agent-not-ready"), Effect: ekstypes.TaintEffectNoExecute},
		}})
		w.AddGroup(awsmock.Group{Name: "mixed", Max: 3, Labels: team, Spot: true, InstanceTypes: []string{"m5.xlarge", "m5.large"}, Zones: []string{awsmock.ZoneA, awsmock.ZoneB}})
		w.AddGroup(awsmock.Group{Name: "tagged", Max: 3, SelfManaged: true, InstanceType: "m6g.large", Tags: map[string]string{
			nodeTemplate + "label/team": "shop", nodeTemplate + "taint/gpu": "true:NoSchedule", nodeTemplate + "resources/ephemeral-storage": "100Gi",
		}})
		w.AddGroup(awsmock.Group{Name: "other-team", Max: 3})
		w.AddGroup(awsmock.Group{Name: "other-cluster", Max: 3, Labels: team, Cluster: "other"})
		w.AddGroup(awsmock.Group{Name: "bastion", Max: 3, SelfManaged: true})

		groups := w.offered(growing("team=shop"))
		require.ElementsMatch(t, []string{"plain", "tainted", "mixed", "tagged"}, slices.Collect(maps.Keys(groups)))
		plain, mixed, tagged := groups["plain"], groups["mixed"], groups["tagged"]
		assert.Equal(t, providers.Choice{InstanceType: "m5.large", Zone: awsmock.ZoneA, CapacityType: providers.OnDemand, Group: "plain"}, plain.Choice())
		assert.NotContains(t, plain.Labels, providers.LabelCapacityType, "only Tenure's own nodes have it")
		assert.Empty(t, plain.Taints)
		assert.Equal(t, 3, plain.Count)
		assert.Equal(t, []corev1.Taint{gpuTaint}, groups["tainted"].Taints)

		assert.Equal(t, providers.Choice{InstanceType: "m5.large", CapacityType: providers.Spot, Group: "mixed"}, mixed.Choice())
		assert.Equal(t, plain.Allocatable, mixed.Allocatable)
		assert.InDelta(t, awsmock.Prices["m5.xlarge"]/2, mixed.Price, 1e-6)
		assert.False(t, mixed.ByRequest)
		assert.NotContains(t, mixed.Labels, corev1.LabelTopologyZone)
		assert.Equal(t, []string{awsmock.ZoneA, awsmock.ZoneB}, mixed.Varies[corev1.LabelTopologyZone])

		assert.Equal(t, "arm64", tagged.Labels[corev1.LabelArchStable])
		assert.Equal(t, []corev1.Taint{gpuTaint}, tagged.Taints)
		assert.Equal(t, "100Gi", tagged.Allocatable.StorageEphemeral().String())

		inZoneA := w.offered(growing(corev1.LabelTopologyZone + "=" + awsmock.ZoneA))
		assert.ElementsMatch(t, []string{"plain", "tainted", "tagged", "other-team"}, slices.Collect(maps.Keys(inZoneA)))
		assert.Zero(t, w.Changes())
	}},
	{"LiveNodesAreBelieved", func(t *testing.T, w *world) {
		pool := growing("team=shop")
		members := w.AddGroup(awsmock.Group{Name: "web", Size: 2, Max: 5, SelfManaged: true, Zones: []string{awsmock.ZoneA, awsmock.ZoneB}})
		byHand := joined(members[0], map[string]string{"team": "shop", "by-hand": "true"}, gpuTaint, corev1.Taint{Key: "debug", Effect: corev1.TaintEffectNoSchedule})
		usual := joined(members[1], map[string]string{"team": "shop"}, gpuTaint)
		assert.Equal(t, 2, w.listed(pool, usual)[0].GroupMinimum, "nothing is known to raise it yet")
		web := w.offered(pool, byHand, usual)["web"]
		assert.Equal(t, map[string]string{"team": "shop"}, web.Labels)
		assert.Equal(t, []corev1.Taint{gpuTaint}, web.Taints)
		assert.Equal(t, "5Gi", web.Allocatable.Memory().String())
		assert.Len(t, web.Varies["topology.ebs.csi.aws.com/zone"], 2)
		assert.NotContains(t, w.offered(pool, byHand)["web"].Labels, "by-hand", "a node that lacked it has only just gone")

		assert.Contains(t, w.warnings(pool, usual), "keeps its last node")
		assert.Equal(t, 1, w.listed(pool, usual)[0].GroupMinimum)
	}},
	{"MembersWithNoNodeAreListed", func(t *testing.T, w *world) {
		pool := growing(awsmock.LabelNodeGroup + "=web")
		members := w.AddGroup(awsmock.Group{Name: "web", Size: 2, Max: 5})
		w.offered(pool)
		for _, instance := range w.listed(pool) {
			assert.Empty(t, instance.Token, "no node of the group has been seen")
		}
		node := joined(members[0], map[string]string{awsmock.LabelNodeGroup: "web"})
		w.offered(pool, node)
		listed := w.listed(pool, node)
		require.Len(t, listed, 2)
		assert.Zero(t, listed[0].GroupMinimum)
		assert.Empty(t, listed[0].Token)
		assert.Equal(t, members[1].ProviderID, listed[1].ID)
		assert.NotEmpty(t, listed[1].Token)
		assert.Len(t, w.listed(growing(""), node), 1)
	}},
	{"BurstRaisesByJustSoMany", func(t *testing.T, w *world) {
		w.AddGroup(awsmock.Group{Name: "web", Max: 8})
		w.Inject(awsmock.Fault{Action: "SetDesiredCapacity", LoseReply: true, Times: 1})
		requests, failures := make([]providers.LaunchRequest, 8), make([]error, 8)
		var calls sync.WaitGroup
		for i := range requests {
			requests[i] = raiseOf("web")
			calls.Go(func() { failures[i] = w.launch(requests[i]) })
		}
		calls.Wait()
		assert.Len(t, slices.DeleteFunc(failures, func(err error) bool { return err == nil }), 1)
		assert.Equal(t, 8, w.Size("web"))
		assert.ErrorIs(t, w.launch(raiseOf("web")), providers.ErrNoCapacity)
		w.restart()
		claimed := map[string]bool{}
		for _, request := range requests {
			claimed[w.find(request)] = true
		}
		assert.Len(t, claimed, 8)
		assert.NotContains(t, claimed, "")
	}},
	{"RaiseThatCannotBeFilledSaysSo", func(t *testing.T, w *world) {
		w.AddGroup(awsmock.Group{Name: "web", Max: 8})
		w.AddGroup(awsmock.Group{Name: "theirs", Max: 8, Cluster: "other"})
		w.StallGroups()
		request := raiseOf("web")
		require.NoError(t, w.launch(request))
		instance, err := w.restart().Find(t.Context(), request)
		require.NoError(t, err)
		require.Len(t, instance.Refusals, 1)
		assert.Contains(t, instance.Refusals[0].Warning, "no capacity in the zone")
		assert.ErrorIs(t, w.launch(raiseOf("web")), providers.ErrNoCapacity)
		assert.Equal(t, 1, w.Size("web"))
		assert.NotErrorIs(t, w.launch(raiseOf("theirs")), providers.ErrMisconfigured, "that would stop the pool's other groups")
	}},
}
