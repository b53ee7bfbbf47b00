package conformance

import (
	"encoding/json"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/providers"
)

var checks = []struct {
	name string
	run  func(*trial)
}{
	{"ConfigIsStrict", configIsStrict},
	{"WhatIsRuledOutIsUnsupported", whatIsRuledOutIsUnsupported},
	{"OfferingsAreWhole", offeringsAreWhole},
	{"LaunchesTheChoice", launchesTheChoice},
	{"LaunchesLikeANode", launchesLikeANode},
	{"FindLaunchesNothing", findLaunchesNothing},
	{"FindSurvivesARestart", findSurvivesARestart},
	{"OneTokenOneInstance", oneTokenOneInstance},
	{"TwoTokensTwoInstances", twoTokensTwoInstances},
	{"LeaksShow", leaksShow},
	{"AdoptedInstanceIsNoLeak", adoptedInstanceIsNoLeak},
	{"Reboots", reboots},
	{"TerminatesOnlyTheOneNamed", terminatesOnlyTheOneNamed},
	{"RefillsWithoutShrink", refillsWithoutShrink},
	{"CleansUpAfterADeletedPool", cleansUpAfterADeletedPool},
	{"LeavesOtherClustersAlone", leavesOtherClustersAlone},
}

func configIsStrict(t *trial) {
	require.NoError(t, t.Provider.Validate(t.Pool))
	assert.ErrorContains(t, t.Provider.Validate(t.withField("noSuchField")), "noSuchField")
	assert.Error(t, t.Provider.Validate(providers.Pool{Name: t.Pool.Name, Config: json.RawMessage(`["a list"]`)}))
}

func whatIsRuledOutIsUnsupported(t *trial) {
	node := t.adopt()
	unchanged := t.expectLive(0)
	if !t.can.Launch {
		request := t.bareRequest()
		request.Choices = []providers.Choice{{InstanceType: "any", Zone: "any", CapacityType: providers.OnDemand}}
		_, err := t.Provider.Launch(t.Context(), request)
		assert.ErrorIs(t, err, providers.ErrUnsupported, "Launch with choices")
	}
	if !t.can.LaunchLike {
		_, err := t.Provider.Launch(t.Context(), t.requestLike(node))
		assert.ErrorIs(t, err, providers.ErrUnsupported, "Launch like a node")
	}
	if !t.can.Reboot {
		assert.ErrorIs(t, t.Provider.Reboot(t.Context(), t.Pool, node), providers.ErrUnsupported, "Reboot")
	}
	unchanged()
	assert.Equal(t, t.can, t.Provider.Capabilities(), "Capabilities changed")
}

func offeringsAreWhole(t *trial) {
	t.need("Launch", t.can.Launch)
	seen := map[providers.Choice]bool{}
	for _, offering := range t.offerings() {
		choice := offering.Choice()
		require.False(t, seen[choice], "%v is listed twice", choice)
		seen[choice] = true

		require.Contains(t, []string{providers.OnDemand, providers.Spot, providers.Reserved}, offering.CapacityType, choice)
		require.Equal(t, offering.CapacityType == providers.Reserved, offering.Reservation != "", "%v: a reserved offering names its reservation, and no other does", choice)
		require.Equal(t, offering.Reservation, offering.Labels[providers.LabelReservation], "the label %s of %v", providers.LabelReservation, choice)
		require.Positive(t, offering.Price, "the price of %v", choice)
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods} {
			amount := offering.Allocatable[name]
			require.Positive(t, amount.Sign(), "the allocatable %s of %v", name, choice)
		}
		require.Subset(t, offering.Labels, map[string]string{
			corev1.LabelInstanceTypeStable: offering.InstanceType,
			corev1.LabelTopologyZone:       offering.Zone,
			providers.LabelCapacityType:    offering.CapacityType,
		})
		require.Contains(t, offering.Labels, corev1.LabelArchStable)
		require.Contains(t, offering.Labels, corev1.LabelOSStable)
		require.NotContains(t, offering.Labels, corev1.LabelHostname)
	}
}

func launchesTheChoice(t *trial) {
	t.need("Launch", t.can.Launch)
	request, oneMore := t.requestOffering(), t.expectLive(1)
	instance := t.await(t.launch(request), providers.Running)
	oneMore()
	assert.Equal(t, request.Choices[0], instance.Choice)
	assert.Empty(t, instance.Drift, "a new instance has drifted")
	assert.NotZero(t, instance.LaunchedAt)
}

func launchesLikeANode(t *trial) {
	t.need("LaunchLike", t.can.LaunchLike)
	old := t.adopt()
	oneMore, backToSize := t.expectLive(1), t.expectLive(0)
	replacement := t.launch(t.requestLike(old))
	require.NotEqual(t, old.ProviderID, replacement.ProviderID)
	t.await(replacement, providers.Running)
	oneMore()

	require.NoError(t, t.terminate(old, true))
	t.await(old, providers.Gone)
	backToSize()
	if t.can.Shield != nil {
		assert.NoError(t, t.Provider.Unshield(t.Context(), t.Pool, replacement))
		assert.NoError(t, t.Provider.Unshield(t.Context(), t.Pool, replacement), "Unshield, asked again")
	}
	t.await(replacement, providers.Running)
}

func findLaunchesNothing(t *trial) {
	request := t.request()
	unchanged := t.expectLive(0)
	// A cloud that is slow to show its launches may need a while to be sure.
	t.until("Find says that nothing is to come", func() bool {
		instance, err := t.Provider.Find(t.Context(), request)
		require.Empty(t, instance.ID, "Find named an instance for a launch that was never made")
		if err != nil {
			require.ErrorIs(t, err, providers.ErrNotFound)
		}
		return err != nil
	})
	unchanged()
}

func findSurvivesARestart(t *trial) {
	t.need("the Restart hook", t.Restart != nil)
	request := t.request()
	_, err := t.Provider.Launch(t.Context(), request)
	require.NoError(t, err)
	t.restart()
	node := t.find(request)
	t.await(node, providers.Running)
	t.restart()
	assert.Equal(t, node.ProviderID, t.find(request).ProviderID)
}

func oneTokenOneInstance(t *trial) {
	t.need("RepeatableLaunch", t.can.RepeatableLaunch)
	request := t.request()
	oneMore, noneMore := t.expectLive(1), t.expectLive(0)
	node := t.launch(request)
	t.restart()
	assert.Equal(t, node.ProviderID, t.launch(request).ProviderID)
	t.await(node, providers.Running)
	oneMore()

	// A late repeat may fail, but must not bring the instance back.
	require.NoError(t, t.terminate(node, true))
	t.await(node, providers.Gone)
	if again, err := t.Provider.Launch(t.Context(), request); err == nil && again.ID != "" {
		assert.Equal(t, node.ProviderID, again.ID)
	}
	noneMore()
}

func twoTokensTwoInstances(t *trial) {
	first, second := t.request(), t.request()
	twoMore := t.expectLive(2)
	var calls sync.WaitGroup
	for _, request := range []providers.LaunchRequest{first, second} {
		calls.Go(func() {
			_, err := t.Provider.Launch(t.Context(), request)
			assert.NoError(t, err, "one of two launches at once")
		})
	}
	calls.Wait()
	b, a := t.find(second), t.find(first)
	require.NotEqual(t, a.ProviderID, b.ProviderID)
	t.await(a, providers.Running)
	t.await(b, providers.Running)
	twoMore()
	assert.Equal(t, a.ProviderID, t.find(first).ProviderID, "Find changed its answer")
	assert.Equal(t, b.ProviderID, t.find(second).ProviderID, "Find changed its answer")
}

func leaksShow(t *trial) {
	t.need("Launch", t.can.Launch)
	request := t.requestOffering()
	node := t.launch(request)
	t.restart()
	t.until("Instances lists the launch unasked, with its token", func() bool {
		return t.instances()[node.ProviderID].Token == request.Token
	})

	t.Pool.Name += "-other"
	assert.NotContains(t, t.instances(), node.ProviderID, "another pool would take the instance for its own leak")
}

func adoptedInstanceIsNoLeak(t *trial) {
	node := t.adopt()
	assert.Empty(t, t.instances(node)[node.ProviderID].Token)
	assert.Empty(t, t.instances()[node.ProviderID].Token)
}

func reboots(t *trial) {
	t.need("Reboot", t.can.Reboot)
	node, bystander := t.adopt(), t.adopt()
	require.NoError(t, t.Provider.Reboot(t.Context(), t.Pool, node))
	assert.Equal(t, providers.Running, t.instances(node)[node.ProviderID].State, "a rebooting instance is Running")
	if t.Reboots != nil {
		t.until("the instance has rebooted", func() bool { return t.Reboots(node) > 0 })
		assert.Equal(t, 1, t.Reboots(node))
		assert.Zero(t, t.Reboots(bystander))
	}
}

func terminatesOnlyTheOneNamed(t *trial) {
	node, bystander := t.adopt(), t.adopt()
	oneFewer := t.expectLive(-1)
	require.NoError(t, t.terminate(node, true))
	require.NoError(t, t.terminate(node, true), "Terminate, asked again")
	t.await(node, providers.Gone)
	t.restart()
	require.NoError(t, t.terminate(node, true), "Terminate, once the instance has gone")
	oneFewer()
	t.await(node, providers.Gone)
	assert.Equal(t, providers.Running, t.instances(bystander)[bystander.ProviderID].State)
}

func refillsWithoutShrink(t *trial) {
	t.need("Refills", t.can.Refills)
	old := t.adopt()
	request, sameSize := t.requestLike(old), t.expectLive(0)
	request.Refill = true
	require.NoError(t, t.terminate(old, false))
	refill := t.find(request)
	require.NotEqual(t, old.ProviderID, refill.ProviderID)
	t.await(refill, providers.Running)
	t.await(old, providers.Gone)
	sameSize()
}

func cleansUpAfterADeletedPool(t *trial) {
	request := t.request()
	node := t.launch(request)
	t.await(node, providers.Running)

	t.restart()
	t.Pool.Config, request.Pool.Config = nil, nil
	assert.Equal(t, node.ProviderID, t.find(request).ProviderID)
	assert.Empty(t, t.await(node, providers.Running).Drift, "the loss of its pool made an instance drift")
	require.NoError(t, t.terminate(node, true))
	t.await(node, providers.Gone)
}

func leavesOtherClustersAlone(t *trial) {
	t.need("the Foreign hook", t.Foreign != nil)
	node := t.Foreign()
	unchanged := t.expectLive(0)
	assert.NotContains(t, t.instances(), node.ProviderID)
	instance := t.instances(node)[node.ProviderID]
	assert.NotEqual(t, providers.Gone, instance.State, "a running instance was reported gone")
	assert.Empty(t, instance.Token, "it would be collected as a leak")
	assert.Error(t, t.terminate(node, true))
	unchanged()
}
