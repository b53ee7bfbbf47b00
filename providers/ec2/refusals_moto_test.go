//go:build e2e

package ec2

import (
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/providers"
)

var xlargeInA = providers.Choice{InstanceType: "m5.xlarge", Zone: awsmock.ZoneA, CapacityType: providers.OnDemand}

// refusedBy lists those of the pool's offerings that the refusals cover, as "type zone capacity-type".
func (w *world) refusedBy(refusals []providers.Refusal) (covered []string) {
	for _, offering := range w.describe().Offerings {
		if slices.ContainsFunc(refusals, func(r providers.Refusal) bool { return r.Covers(offering.Choice()) }) {
			covered = append(covered, strings.Join([]string{offering.InstanceType, strings.TrimPrefix(offering.Zone, awsmock.Region), offering.CapacityType}, " "))
		}
	}
	return covered
}

func (w *world) subnetsInUse() (subnets []string) {
	for _, instance := range w.Live() {
		subnets = append(subnets, *instance.SubnetId)
	}
	return subnets
}

var refusalStories = []story{
	{"TemplateQuotaFreesIdleTemplatesAndNamesItsRemedy", func(t *testing.T, w *world) {
		w.SetTemplateQuota(1)
		w.launch(w.request(largeInA))
		assert.Equal(t, largeInA, w.launch(w.request(xlargeInA, largeInA)).Choice, "the type that has a template")

		_, err := w.provider.Launch(t.Context(), w.request(xlargeInA))
		require.ErrorIs(t, err, providers.ErrMisconfigured)
		assert.ErrorContains(t, err, "delete the launch templates")

		w.AgeTemplates(2 * time.Hour)
		w.restart()
		assert.Equal(t, xlargeInA, w.launch(w.request(xlargeInA)).Choice)
		assert.Equal(t, 1, w.Calls("DeleteLaunchTemplate"))
	}},
	{"ZoneOutageStopsNoLaunchElsewhere", func(t *testing.T, w *world) {
		stranded := providers.Node{Name: "a", ProviderID: w.launch(w.request(largeInA)).ID}
		w.SetZoneDown(awsmock.ZoneA)
		w.restart()
		description := w.describe(stranded)
		w.offering(description, largeInB)
		require.Len(t, description.Warnings, 1)
		assert.Contains(t, description.Warnings[0], path.Base(stranded.ProviderID))

		request := w.request(largeInB)
		node := providers.Node{Name: "b", ProviderID: w.launch(request).ID}
		found, err := w.provider.Find(t.Context(), request)
		require.NoError(t, err)
		assert.Equal(t, node.ProviderID, found.ID)
		assert.Equal(t, node.ProviderID, w.only(stranded, node).ID, "nothing is said of the instance that cannot be read")

		require.NoError(t, w.provider.Terminate(t.Context(), providers.TerminateRequest{Pool: w.pool, Node: node}))
		assert.Equal(t, providers.Gone, w.only(stranded, node).State)
	}},
	{"ZoneOutageDoublesAndLeaksNoInstance", func(t *testing.T, w *world) {
		w.SetZoneDown(awsmock.ZoneA)
		w.SetShortages(awsmock.Shortage{Zone: awsmock.ZoneA})
		request := w.request(spotInA, largeInB)
		request.RequestedAt = time.Now().Add(-time.Hour)
		w.Inject(awsmock.Fault{Action: "CreateFleet", Times: 1})
		w.loseReply(request)
		w.Lag(false)

		_, err := w.restart().Find(t.Context(), request)
		require.Error(t, err)
		assert.NotErrorIs(t, err, providers.ErrNotFound, "a listing that fails proves nothing")
		w.SetShortages()
		assert.Equal(t, awsmock.NodeOf(w.Live()[0]).ProviderID, w.launch(request).ID)
		w.ReleaseImages()
		w.restart()
		assert.Empty(t, w.launch(request).ID, "EC2 knows the token, though the request has changed")
		assert.Len(t, w.Live(), 1)

		w.SetZoneDown("")
		assert.Equal(t, request.Token, w.only().Token, "with no Node, it would now be collected")
	}},
	{"ZoneOutageDoesNotLeaveARefusalInDoubt", func(t *testing.T, w *world) {
		w.SetZoneDown(awsmock.ZoneA)
		w.SetShortages(awsmock.Shortage{Zone: awsmock.ZoneA})
		request := w.request(largeInA)
		_, err := w.provider.Launch(t.Context(), request)
		require.ErrorIs(t, err, providers.ErrNoCapacity)
		_, err = w.provider.Find(t.Context(), request)
		assert.ErrorIs(t, err, providers.ErrNotFound)
	}},
	{"QuotaOrMissingSpotRoleRefusesOnlyItsScope", func(t *testing.T, w *world) {
		gpu := providers.Choice{InstanceType: "g5.xlarge", Zone: awsmock.ZoneA, CapacityType: providers.OnDemand}
		standardSpot := []string{"m5.large a spot", "m5.large b spot", "m5.xlarge a spot", "m5.xlarge b spot", "m6g.large a spot", "m6g.large b spot"}
		for _, test := range []struct {
			code, remedy string
			asked        providers.Choice
			covered      []string
		}{
			{"VcpuLimitExceeded", "raise the quota", gpu, []string{"g5.xlarge a on-demand", "g5.xlarge b on-demand"}},
			{"VcpuLimitExceeded", "raise the quota", xlargeInA, []string{"m5.xlarge a on-demand", "m5.xlarge b on-demand"}},
			{"MaxSpotInstanceCountExceeded", "raise the quota", spotInA, standardSpot},
			{"AuthFailure.ServiceLinkedRoleCreationNotPermitted", "create-service-linked-role", spotInA, append([]string{"g5.xlarge a spot", "g5.xlarge b spot"}, standardSpot...)},
		} {
			// EC2 gives these inside a fleet's answer, or in place of one.
			w.SetShortages(awsmock.Shortage{Code: test.code})
			w.Inject(awsmock.Fault{Action: "CreateFleet", Code: test.code, Times: 1})
			var refused providers.Instance
			var scopes [][]providers.Refusal
			for range 2 {
				var err error
				refused, err = w.provider.Launch(t.Context(), w.request(test.asked))
				require.ErrorIs(t, err, providers.ErrNoCapacity, test.code)
				require.Len(t, refused.Refusals, 1)
				assert.Contains(t, refused.Refusals[0].Warning, test.remedy)
				refused.Refusals[0].Warning, scopes = "", append(scopes, refused.Refusals)
			}
			assert.Equal(t, scopes[0], scopes[1])
			assert.ElementsMatch(t, test.covered, w.refusedBy(refused.Refusals), test.code)
		}
	}},
	{"RefusalsBesideALaunchThatWorkedAreReported", func(t *testing.T, w *world) {
		w.SetShortages(awsmock.Shortage{InstanceType: "m5.large", Zone: awsmock.ZoneA})
		instance := w.launch(w.request(largeInA, largeInB, xlargeInA))
		assert.Equal(t, largeInB, instance.Choice)
		assert.Equal(t, []providers.Refusal{{InstanceTypes: []string{"m5.large"}, Zone: awsmock.ZoneA, CapacityType: providers.OnDemand}}, instance.Refusals)
	}},
	{"FaultOfOneTypeDoesNotStopThePool", func(t *testing.T, w *world) {
		w.SetShortages(awsmock.Shortage{InstanceType: "m5.xlarge", Code: "InvalidParameterCombination"}, awsmock.Shortage{})
		refused, err := w.provider.Launch(t.Context(), w.request(xlargeInA, largeInA))
		require.ErrorIs(t, err, providers.ErrNoCapacity)
		require.Len(t, refused.Refusals, 2)
		assert.Contains(t, refused.Refusals[0].Warning, "InvalidParameterCombination")
	}},
	{"QuotaAfterALostReplyPromisesNothing", func(t *testing.T, w *world) {
		request := w.request(largeInA)
		w.loseReply(request)
		w.Inject(awsmock.Fault{Action: "CreateFleet", Code: "VcpuLimitExceeded"})
		_, err := w.provider.Launch(t.Context(), request)
		require.Error(t, err)
		assert.NotErrorIs(t, err, providers.ErrNoCapacity)
		_, err = w.provider.Find(t.Context(), request)
		assert.NoError(t, err, "the instance is still to show")
	}},
	{"EarlyEndGivesItsStateReason", func(t *testing.T, w *world) {
		node := providers.Node{ProviderID: w.launch(w.request(largeInA)).ID}
		assert.Empty(t, w.only(node).StateReason)
		w.EndFor(path.Base(node.ProviderID), "Client.InternalError: Client error on launch")
		assert.Regexp(t, "^Client.InternalError: Client error on launch; check .* KMS key", w.only(node).StateReason)
	}},
	{"FullSubnetIsNotOffered", func(t *testing.T, w *world) {
		w.SetFreeAddresses(map[string]int{w.Subnets[awsmock.ZoneA]: 0})
		refusals := w.describe().Refusals
		require.Len(t, refusals, 1)
		assert.True(t, refusals[0].Covers(spotInA))
		assert.False(t, refusals[0].Covers(largeInB))
		assert.Contains(t, refusals[0].Warning, w.Subnets[awsmock.ZoneA])

		w.AddSubnet(awsmock.ZoneA, 9)
		assert.Empty(t, w.describe().Refusals)
	}},
	{"SubnetThatFillsGivesWayToTheNextAndThenToAnotherZone", func(t *testing.T, w *world) {
		const full = "InsufficientFreeAddressesInSubnet"
		first, second := w.Subnets[awsmock.ZoneA], w.AddSubnet(awsmock.ZoneA, 9)
		w.SetFreeAddresses(map[string]int{first: 200, second: 20})
		w.SetShortages(awsmock.Shortage{Subnet: first, Code: full})
		assert.Empty(t, w.launch(w.request(largeInA)).Refusals)
		w.launch(w.request(largeInA))
		assert.Equal(t, []string{second, second}, w.subnetsInUse())
		assert.Equal(t, 3, w.Calls("CreateFleet"), "the full subnet is tried once")

		w.SetShortages(awsmock.Shortage{Zone: awsmock.ZoneA, Code: full})
		instance := w.launch(w.request(largeInA, largeInB))
		assert.Equal(t, largeInB, instance.Choice)
		require.Len(t, instance.Refusals, 1)
		assert.True(t, instance.Refusals[0].Covers(spotInA), "the whole zone")
	}},
	{"BurstSpreadsOverAZonesSubnets", func(t *testing.T, w *world) {
		first, second := w.Subnets[awsmock.ZoneA], w.AddSubnet(awsmock.ZoneA, 9)
		w.SetFreeAddresses(map[string]int{first: 100, second: 90})
		request := w.request(largeInA)
		w.loseReply(request)
		assert.NotEmpty(t, w.launch(request).ID, "a repeat names the same subnet")
		w.launch(w.request(largeInA))
		w.launch(w.request(largeInA))
		assert.Equal(t, []string{first, second, first}, w.subnetsInUse())
	}},
	{"GPUTypeIsALastResort", func(t *testing.T, w *world) {
		for _, offering := range w.describe().Offerings {
			assert.Equal(t, offering.InstanceType == "g5.xlarge", offering.LastResort, offering.InstanceType)
		}
	}},
}
