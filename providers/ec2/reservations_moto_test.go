//go:build e2e

package ec2

import (
	"encoding/base64"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/providers"
)

const (
	reservationID = "cr-0123456789abcdef0"
	fleetType     = "TargetCapacitySpecification.DefaultTargetCapacityType"
	preference    = "LaunchTemplateData.CapacityReservationSpecification.CapacityReservationPreference"
	marketType    = "LaunchTemplateData.InstanceMarketOptions.MarketType"
)

var reservedInA = providers.Choice{InstanceType: "m5.large", Zone: awsmock.ZoneA, CapacityType: providers.Reserved, Reservation: reservationID}

// reserve makes a reservation for reservedInA, and a pool that selects it.
func (w *world) reserve(r awsmock.Reservation) {
	r.ID, r.InstanceType, r.Zone = reservationID, reservedInA.InstanceType, reservedInA.Zone
	w.Reserve(r)
	w.configure(func(c *ec2config.Config) {
		c.CapacityReservations = []ec2config.ReservationSelector{{ID: reservationID}}
	})
}

var reservationStories = []story{
	{"AReservationIsCountedAndFilled", func(t *testing.T, w *world) {
		w.reserve(awsmock.Reservation{Count: 3, Foreign: 2})
		offering := w.offering(w.describe(), reservedInA)
		assert.Equal(t, 1, offering.Count)
		assert.False(t, offering.ByRequest)
		assert.Subset(t, offering.Labels, map[string]string{
			"karpenter.sh/capacity-type": "reserved", "karpenter.k8s.aws/capacity-reservation-id": reservationID, providers.LabelReservation: reservationID,
			"karpenter.k8s.aws/capacity-reservation-type": "default", "karpenter.k8s.aws/capacity-reservation-interruptible": "false",
		})

		instance := w.launch(w.request(reservedInA))
		assert.Equal(t, reservedInA, instance.Choice)
		fleet, template := w.LaunchOf(path.Base(instance.ID))
		assert.Equal(t, []string{"on-demand", "capacity-reservations-only", ""}, []string{fleet.Get(fleetType), template.Get(preference), template.Get(marketType)})
		userData, err := base64.StdEncoding.DecodeString(template.Get("LaunchTemplateData.UserData"))
		require.NoError(t, err)
		assert.Contains(t, string(userData), providers.LabelReservation+"="+reservationID)
		w.restart()
		assert.Equal(t, 1, w.offering(w.describe(), reservedInA).Count, "the cluster's own instance still counts as a place")
		assert.Equal(t, reservedInA, w.only().Choice)

		refused, err := w.provider.Launch(t.Context(), w.request(reservedInA))
		require.ErrorIs(t, err, providers.ErrNoCapacity)
		require.Len(t, refused.Refusals, 1)
		other := reservedInA
		other.Reservation = "cr-0000000000000000a"
		assert.Equal(t, []bool{true, false, false}, []bool{refused.Refusals[0].Covers(reservedInA), refused.Refusals[0].Covers(largeInA), refused.Refusals[0].Covers(other)})

		w.reserve(awsmock.Reservation{Count: 3, State: "cancelled"})
		for _, offering := range w.describe().Offerings {
			require.Empty(t, offering.Reservation)
		}
		assert.Equal(t, largeInA, w.only().Choice)
		assert.Empty(t, w.only().Drift)
	}},
	{"ABlockIsLeftBeforeItIsReclaimed", func(t *testing.T, w *world) {
		end := time.Now().Add(24 * time.Hour).Truncate(time.Second).UTC()
		w.reserve(awsmock.Reservation{Count: 2, Block: true, EndsAt: end})
		assert.Equal(t, end.Add(-150*time.Minute), w.offering(w.describe(), reservedInA).Until)
		fleet, template := w.LaunchOf(path.Base(w.launch(w.request(reservedInA)).ID))
		assert.Equal(t, []string{"capacity-block", "capacity-block"}, []string{fleet.Get(fleetType), template.Get(marketType)})
		assert.False(t, fleet.Has("OnDemandOptions.AllocationStrategy"))
		event := w.only().Maintenance
		require.NotNil(t, event)
		assert.Equal(t, []time.Time{end.Add(-30 * time.Minute), end.Add(-2 * time.Hour)}, []time.Time{event.At, event.NotBefore})

		w.reserve(awsmock.Reservation{Count: 2, Block: true, EndsAt: time.Now().Add(time.Hour)})
		w.describe()
		_, err := w.provider.Launch(t.Context(), w.request(reservedInA))
		require.ErrorIs(t, err, providers.ErrNoCapacity)

		w.reserve(awsmock.Reservation{Count: 2, Block: true, EndsAt: end.Add(24 * time.Hour)})
		w.configure()
		extended := w.only()
		assert.Equal(t, end.Add(24*time.Hour-30*time.Minute), extended.Maintenance.At, "the end is followed though the pool no longer selects the block")
		assert.Contains(t, extended.Drift, "no longer selects its capacity reservation")
		w.Inject(awsmock.Fault{Action: "DescribeCapacityReservations", Code: "UnauthorizedOperation"})
		assert.True(t, w.only().MaintenanceUnknown)
	}},
	{"AnInterruptibleReservationHasAFleetOfItsOwnKind", func(t *testing.T, w *world) {
		w.reserve(awsmock.Reservation{Count: 1, Interruptible: true})
		fleet, template := w.LaunchOf(path.Base(w.launch(w.request(reservedInA)).ID))
		assert.Equal(t, []string{"reserved-capacity", "interruptible-capacity-reservation", "interruptible-capacity-reservation"},
			[]string{fleet.Get(fleetType), fleet.Get("ReservedCapacityOptions.ReservationType.1"), template.Get(marketType)})

		_, template = w.LaunchOf(path.Base(w.launch(w.request(largeInA)).ID))
		assert.Equal(t, "none", template.Get(preference), "an on-demand launch must not take a place that was counted for another")

		w.Inject(awsmock.Fault{Action: "CreateFleet", Code: "UnauthorizedOperation"})
		refused, err := w.provider.Launch(t.Context(), w.request(reservedInA))
		require.ErrorIs(t, err, providers.ErrNoCapacity)
		require.NotErrorIs(t, err, providers.ErrMisconfigured, "that would stop the whole pool")
		assert.Contains(t, refused.Refusals[0].Warning, "cloudformation.yaml")
	}},
	{"ReservationsAreSelectedByTagsAndOwner", func(t *testing.T, w *world) {
		team := map[string]string{"team": "ml"}
		w.Reserve(awsmock.Reservation{ID: "cr-0000000a", InstanceType: "g5.xlarge", Zone: awsmock.ZoneA, Count: 1, Tags: team, Owner: "111111111111"})
		w.Reserve(awsmock.Reservation{ID: "cr-0000000b", InstanceType: "g5.xlarge", Zone: awsmock.ZoneA, Count: 1, Tags: team, Owner: "222222222222"})
		w.Reserve(awsmock.Reservation{ID: "cr-0000000c", InstanceType: "g5.xlarge", Zone: awsmock.ZoneA, Count: 1, Owner: "111111111111"})
		w.Reserve(awsmock.Reservation{ID: "cr-0000000d", InstanceType: "g5.xlarge", Zone: awsmock.Region + "c", Count: 1, Tags: team, Owner: "111111111111"})
		w.configure(func(c *ec2config.Config) {
			c.CapacityReservations = []ec2config.ReservationSelector{{Tags: team, OwnerID: "111111111111"}, {ID: reservationID}}
		})
		description, offered := w.describe(), map[string]bool{}
		for _, offering := range description.Offerings {
			if offering.Reservation != "" {
				offered[offering.Reservation] = offering.LastResort
			}
		}
		assert.Equal(t, map[string]bool{"cr-0000000a": true}, offered)
		assert.Subset(t, description.Warnings, []string{
			`spec.providerConfig.capacityReservations[1] is {"id":"` + reservationID + `"}, which matches nothing in us-east-1: correct it, or remove it`,
			"capacity reservation cr-0000000d is paid for and not used: add a subnet in us-east-1c to spec.providerConfig.subnets",
		})
	}},
}
