//go:build e2e

package ec2

import (
	"context"
	"errors"
	"path"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

func (w *world) templates() []types.LaunchTemplate {
	reply, err := w.EC2.DescribeLaunchTemplates(w.t.Context(), &ec2.DescribeLaunchTemplatesInput{})
	require.NoError(w.t, err)
	return reply.LaunchTemplates
}

// loseReply makes a launch that EC2 neither confirms nor shows.
func (w *world) loseReply(request providers.LaunchRequest) {
	w.Lag(true)
	w.Inject(awsmock.Fault{Action: "CreateFleet", LoseReply: true, Times: 1})
	_, err := w.provider.Launch(w.t.Context(), request)
	require.Error(w.t, err)
	require.False(w.t, awsapi.Refused(err), "%v promises that nothing was launched", err)
	require.Len(w.t, w.Live(), 1)
}

var launchStories = []story{
	{"NodeRegistersAsOffered", func(t *testing.T, w *world) {
		for i, alias := range []string{"al2023@v20260115", "bottlerocket@v1.52.0"} {
			w.configure(func(c *ec2config.Config) { c.Image.Alias = alias })
			choice := providers.Choice{InstanceType: "g5.xlarge", Zone: awsmock.ZoneB, CapacityType: providers.Spot}
			request := w.request(choice)
			request.Taints = []corev1.Taint{{Key: "gpu", Value: "yes", Effect: corev1.TaintEffectNoSchedule}}
			assert.Equal(t, choice, w.launch(request).Choice)

			node, err := w.Boot(t.Context(), w.Live()[i])
			require.NoError(t, err)
			offering := w.offering(w.describe(), choice)
			// The cloud controller and the storage driver add these two.
			delete(offering.Labels, "topology.k8s.aws/zone-id")
			delete(offering.Labels, "topology.ebs.csi.aws.com/zone")
			assert.Subset(t, node.Labels, offering.Labels, alias)
			assert.Subset(t, node.Labels, map[string]string{"tenure.sh/pool": "general", "karpenter.k8s.aws/instance-gpu-name": "a10g"}, alias)
			assert.Equal(t, request.Taints, node.Spec.Taints, alias)
			assert.Equal(t, offering.Allocatable.Pods().Value(), node.Status.Allocatable.Pods().Value(), alias)
		}
	}},
	{"DefaultsAreSafe", func(t *testing.T, w *world) {
		w.launch(w.request(largeInA))
		versions, err := w.EC2.DescribeLaunchTemplateVersions(t.Context(), &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: w.templates()[0].LaunchTemplateId})
		require.NoError(t, err)
		data := versions.LaunchTemplateVersions[0].LaunchTemplateData
		assert.EqualValues(t, "required", data.MetadataOptions.HttpTokens)
		assert.EqualValues(t, 1, *data.MetadataOptions.HttpPutResponseHopLimit)
		require.Len(t, data.BlockDeviceMappings, 1)
		assert.True(t, *data.BlockDeviceMappings[0].Ebs.Encrypted)
		assert.Equal(t, []string{w.SecurityGroup}, data.SecurityGroupIds)
		assert.Equal(t, "nodes", *data.IamInstanceProfile.Name)
	}},
	{"ShortageMovesToTheNextChoice", func(t *testing.T, w *world) {
		bigInA := providers.Choice{InstanceType: "m5.xlarge", Zone: awsmock.ZoneA, CapacityType: providers.OnDemand}
		w.SetShortages(awsmock.Shortage{InstanceType: "m5.large", Zone: awsmock.ZoneA})
		assert.Equal(t, largeInB, w.launch(w.request(largeInA, largeInB, bigInA)).Choice)
		assert.Equal(t, bigInA, w.launch(w.request(largeInA, bigInA, largeInB)).Choice)
		assert.Equal(t, 2, w.Calls("CreateFleet"))
		assert.Equal(t, 2, w.Calls("CreateLaunchTemplate"), "one for each type, made once")
	}},
	{"SpotFallsBackToOnDemandOnce", func(t *testing.T, w *world) {
		w.SetShortages(awsmock.Shortage{CapacityType: providers.Spot, Code: "MaxSpotInstanceCountExceeded"})
		w.Lag(true)
		request := w.request(spotInA, largeInA)
		first := w.launch(request)
		assert.Equal(t, largeInA, first.Choice)

		w.SetShortages()
		w.restart()
		assert.Equal(t, first.ID, w.launch(request).ID, "spot is back, but the launch has been made")
		assert.Len(t, w.Live(), 1)
	}},
	{"RefusalsAreTyped", func(t *testing.T, w *world) {
		for code, want := range map[string]error{
			"InsufficientInstanceCapacity": providers.ErrNoCapacity,
			"VcpuLimitExceeded":            providers.ErrNoCapacity,
			"MaxFleetCountExceeded":        providers.ErrMisconfigured,
			"InvalidParameterValue":        providers.ErrMisconfigured,
			"NeverHeardOfIt":               providers.ErrMisconfigured,
		} {
			w.SetShortages(awsmock.Shortage{Code: code})
			request := w.request(largeInA, largeInB)
			_, err := w.provider.Launch(t.Context(), request)
			assert.ErrorIs(t, err, want, code)
			assert.ErrorContains(t, err, code)
		}
		w.SetShortages()
		for code, want := range map[string]error{"RequestLimitExceeded": providers.ErrThrottled, "UnauthorizedOperation": providers.ErrMisconfigured} {
			w.Inject(awsmock.Fault{Action: "CreateFleet", Code: code})
			_, err := w.provider.Launch(t.Context(), w.request(largeInA))
			assert.ErrorIs(t, err, want, code)
			w.ClearFaults()
		}
		assert.Empty(t, w.Live())
	}},
	{"BriefThrottlingIsRiddenOut", func(t *testing.T, w *world) {
		w.Inject(awsmock.Fault{Action: "CreateFleet", Code: "RequestLimitExceeded", Times: 2})
		w.launch(w.request(largeInA))
		assert.Len(t, w.Live(), 1)
	}},
	{"LostReplyIsReplayed", func(t *testing.T, w *world) {
		request := w.request(largeInA)
		w.loseReply(request)
		w.restart()
		instance, err := w.provider.Find(t.Context(), request)
		require.NoError(t, err, "EC2 may only be slow to show it")
		assert.Empty(t, instance.ID)
		assert.Equal(t, awsmock.NodeOf(w.Live()[0]).ProviderID, w.launch(request).ID)
		assert.Len(t, w.Live(), 1)
	}},
	{"ThrottleAfterALostReplyPromisesNothing", func(t *testing.T, w *world) {
		request := w.request(largeInA)
		w.Lag(true)
		w.Inject(awsmock.Fault{Action: "CreateFleet", LoseReply: true, Times: 1})
		w.Inject(awsmock.Fault{Action: "CreateFleet", Code: "RequestLimitExceeded"})
		for range 2 {
			_, err := w.provider.Launch(t.Context(), request)
			require.Error(t, err)
			assert.False(t, awsapi.Refused(err), "%v promises that nothing was launched", err)
		}
		assert.Len(t, w.Live(), 1)
	}},
	{"DenialAfterARestartDoesNotHideALostLaunch", func(t *testing.T, w *world) {
		request := w.request(largeInA)
		w.loseReply(request)
		w.Inject(awsmock.Fault{Action: "CreateFleet", Code: "UnauthorizedOperation"})
		_, err := w.restart().Launch(t.Context(), request)
		require.ErrorIs(t, err, providers.ErrMisconfigured)
		_, err = w.provider.Find(t.Context(), request)
		assert.NoError(t, err, "the instance is still to show")
	}},
	{"ImageChangesAfterALostReply", func(t *testing.T, w *world) {
		request := w.request(largeInA)
		w.loseReply(request)
		w.ReleaseImages()
		w.restart()
		assert.Empty(t, w.launch(request).ID)
		w.Lag(false)
		instance, err := w.provider.Find(t.Context(), request)
		require.NoError(t, err)
		require.Len(t, w.Live(), 1)
		assert.Equal(t, awsmock.NodeOf(w.Live()[0]).ProviderID, instance.ID)
	}},
	{"UnshownInstanceIsNotGoneAndCanBeTerminated", func(t *testing.T, w *world) {
		w.Lag(true)
		node := providers.Node{ProviderID: w.launch(w.request(largeInA)).ID}
		instances, err := w.provider.Instances(t.Context(), w.pool, []providers.Node{node})
		require.NoError(t, err)
		assert.Empty(t, instances)
		require.NoError(t, w.provider.Terminate(t.Context(), providers.TerminateRequest{Pool: w.pool, Node: node}))
		assert.Empty(t, w.Live())
	}},
	{"InstanceThatListingsLackIsRunningAndCanBeEnded", func(t *testing.T, w *world) {
		node := w.AddInstance(map[string]string{awsmock.ClusterTag: "owned"})
		id := path.Base(node.ProviderID)
		w.Unlist(id)
		neverWas := providers.Node{ProviderID: awsapi.ProviderID(awsmock.ZoneA, "i-0123456789abcdef0")}
		assert.Equal(t, providers.Running, w.only(node, neverWas).State)
		require.NoError(t, w.provider.Reboot(t.Context(), w.pool, node))
		assert.Equal(t, 1, w.Reboots(id))
		require.NoError(t, w.provider.Terminate(t.Context(), providers.TerminateRequest{Pool: w.pool, Node: node}))
		assert.Empty(t, w.Live())
		assert.Equal(t, providers.Gone, w.only(node).State)
	}},
	{"NodeWhoseInstanceIsYetToShowIsNotCalledTerminated", func(t *testing.T, w *world) {
		w.Lag(true)
		node := providers.Node{Name: "new", ProviderID: w.launch(w.request(largeInA)).ID, Labels: map[string]string{corev1.LabelOSStable: "linux"}}
		request := providers.TerminateRequest{Pool: w.pool, Node: node}
		require.ErrorIs(t, w.restart().Terminate(t.Context(), request), awsapi.ErrNotShown)
		w.Lag(false)
		require.NoError(t, w.provider.Terminate(t.Context(), request))
		assert.Empty(t, w.Live())
	}},
	{"DeletedTemplateIsMadeAgain", func(t *testing.T, w *world) {
		w.launch(w.request(largeInA))
		_, err := w.EC2.DeleteLaunchTemplate(t.Context(), &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: w.templates()[0].LaunchTemplateId})
		require.NoError(t, err)
		w.launch(w.request(largeInA))
		assert.Len(t, w.Live(), 2)
	}},
	{"OnlyOwnIdleTemplatesAreCollected", func(t *testing.T, w *world) {
		w.launch(w.request(largeInA))
		idle := w.templates()[0]
		for name, tags := range map[string]map[string]string{
			"tenure-of-another-cluster": {awsmock.ClusterTag + "-2": "owned", poolTag: "general"},
			"tenure-by-hand":            {awsmock.ClusterTag: "owned"},
		} {
			_, err := w.EC2.CreateLaunchTemplate(t.Context(), &ec2.CreateLaunchTemplateInput{
				LaunchTemplateName: &name, LaunchTemplateData: &types.RequestLaunchTemplateData{ImageId: aws.String("ami-12345678")},
				TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeLaunchTemplate, Tags: tagList(tags)}},
			})
			require.NoError(t, err)
		}
		w.AgeTemplates(2 * time.Hour)
		w.restart()
		node := providers.Node{ProviderID: w.launch(w.request(spotInA)).ID}
		require.NoError(t, w.provider.Terminate(t.Context(), providers.TerminateRequest{Pool: w.pool, Node: node}))
		assert.Len(t, w.templates(), 3)
		assert.NotContains(t, w.templates(), idle)
	}},
	{"ClusterGivenAnothersNameSeesNoLeaks", func(t *testing.T, w *world) {
		runIn := func(uid string, err error) {
			w.provider = New(Options{ClusterName: awsmock.Cluster, AWS: w.Config(), ClusterUID: func(context.Context) (string, error) { return uid, err }}).(*provider)
		}
		runIn("production", nil)
		request := w.request(largeInA)
		node := providers.Node{ProviderID: w.launch(request).ID}
		assert.Equal(t, request.Token, w.only().Token)

		for uid, fault := range map[string]error{"staging": nil, "": errors.New("the API server is away")} {
			runIn(uid, fault)
			instances, err := w.provider.Instances(t.Context(), w.pool, nil)
			require.NoError(t, err)
			assert.Empty(t, instances, uid)
			assert.Equal(t, providers.Running, w.only(node).State, "a Node's instance is always reported")
		}
		runIn("", errors.New("the API server is away"))
		_, err := w.provider.Launch(t.Context(), w.request(largeInA))
		assert.ErrorContains(t, err, "the cluster's UID")
		assert.Len(t, w.Live(), 1)
	}},
	{"RebootIsNeverRepeatedOrMisplaced", func(t *testing.T, w *world) {
		node, foreign := w.AddInstance(map[string]string{awsmock.ClusterTag: "owned"}), w.AddForeign("general")
		w.Inject(awsmock.Fault{Action: "RebootInstances", LoseReply: true, Times: 1})
		require.Error(t, w.provider.Reboot(t.Context(), w.pool, node))
		assert.ErrorIs(t, w.provider.Reboot(t.Context(), w.pool, foreign), providers.ErrMisconfigured)
		w.Lose(path.Base(node.ProviderID))
		assert.ErrorIs(t, w.provider.Reboot(t.Context(), w.pool, node), providers.ErrNotFound)
		assert.Equal(t, 1, w.Calls("RebootInstances"))
	}},
}
