package ec2

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/ec2/internal/prices"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
	"github.com/tenure-project/tenure/providers/internal/block"
)

// This file finds a pool's capacity reservations, offers them, and aims launches at them.

// reservation is a capacity reservation or a Capacity Block, as EC2 describes it.
type reservation struct{ types.CapacityReservation }

func (r reservation) id() string { return aws.ToString(r.CapacityReservationId) }

func (r reservation) isActive() bool { return r.State == types.CapacityReservationStateActive }

func (r reservation) isBlock() bool {
	return r.ReservationType == types.CapacityReservationTypeCapacityBlock
}

func (r reservation) block() block.Block {
	return block.Block{ID: r.id(), InstanceType: aws.ToString(r.InstanceType), EndsAt: aws.ToTime(r.EndDate)}
}

func describeReservations(ctx context.Context, clients *awsapi.Clients, input *ec2.DescribeCapacityReservationsInput) ([]reservation, error) {
	return awsapi.Pages(ctx, ec2.NewDescribeCapacityReservationsPaginator(clients.EC2, input), func(page *ec2.DescribeCapacityReservationsOutput) (all []reservation) {
		for _, found := range page.CapacityReservations {
			all = append(all, reservation{found})
		}
		return all
	})
}

// findReservations keeps those that have ended too, so that their instances do not pass for drifted.
// A selector that matches nothing is no fault, since reservations come and go.
func (s *resolvedConfig) findReservations(ctx context.Context, clients *awsapi.Clients) error {
	s.reservations = map[string]reservation{}
	for i, selector := range s.config.CapacityReservations {
		input := &ec2.DescribeCapacityReservationsInput{CapacityReservationIds: strings.Fields(selector.ID), Filters: tagFilters(selector.Tags)}
		if selector.OwnerID != "" {
			input.Filters = append(input.Filters, awsapi.Filter("owner-id", selector.OwnerID))
		}
		found, err := describeReservations(ctx, clients, input)
		if err != nil && awsapi.Code(err) != "InvalidCapacityReservationId.NotFound" {
			return err
		}
		if len(found) == 0 {
			written, _ := json.Marshal(selector)
			s.unmatched = append(s.unmatched, fmt.Sprintf("%s.capacityReservations[%d] is %s, which matches nothing in %s: correct it, or remove it", ec2config.Path, i, written, clients.Region))
		}
		for _, r := range found {
			s.reservations[r.id()] = r
		}
	}
	return nil
}

// offerReservations adds an offering for each active reservation, or a warning if the pool cannot use it.
func (p *provider) offerReservations(ctx context.Context, s *resolvedConfig, known map[string]instanceType, region string, priceList prices.List, description *providers.Description) error {
	description.Warnings = append(description.Warnings, s.unmatched...)
	active := slices.DeleteFunc(slices.Sorted(maps.Keys(s.reservations)), func(id string) bool { return !s.reservations[id].isActive() })
	held, err := p.placesHeld(ctx, active)
	if err != nil {
		return err
	}
	for _, id := range active {
		r := s.reservations[id]
		kind := known[aws.ToString(r.InstanceType)]
		// A type that is sold only in blocks has no price. Here one is needed only to weigh evictions, and reservations against each other.
		const perCPU = 0.5
		price := cmp.Or(priceList.OnDemand[kind.name], perCPU*float64(kind.cpus))
		offering, usable := s.offering(kind, region, r.choice(), price)
		if why := s.whyUnusable(r, usable); why != "" {
			description.Warnings = append(description.Warnings, fmt.Sprintf("capacity reservation %s is paid for and not used: %s", id, why))
			continue
		}
		// Bare metal is a last resort only because it is dear and slow to get, and this is neither.
		offering.LastResort = offering.LastResort && len(kind.accelerators) > 0
		offering.Count = min(int(aws.ToInt32(r.AvailableInstanceCount))+held[id], int(aws.ToInt32(r.TotalInstanceCount)))
		if r.isBlock() {
			offering.Until = r.block().LastLaunch()
		}
		description.Offerings = append(description.Offerings, offering)
	}
	return nil
}

func (r reservation) choice() providers.Choice {
	return providers.Choice{InstanceType: aws.ToString(r.InstanceType), Zone: aws.ToString(r.AvailabilityZone), CapacityType: providers.Reserved, Reservation: r.id()}
}

func (s *resolvedConfig) whyUnusable(r reservation, offered bool) string {
	_, hasSubnet := s.zones[aws.ToString(r.AvailabilityZone)]
	switch {
	case r.InstancePlatform != types.CapacityReservationInstancePlatformLinuxUnix || r.Tenancy == types.CapacityReservationTenancyDedicated ||
		aws.ToString(r.PlacementGroupArn)+aws.ToString(r.OutpostArn) != "":
		return "Tenure launches only Linux/UNIX on shared hosts, in no placement group or Outpost: leave it out of " + ec2config.Path + ".capacityReservations"
	case !hasSubnet:
		return fmt.Sprintf("add a subnet in %s to %s.subnets", aws.ToString(r.AvailabilityZone), ec2config.Path)
	case !offered:
		return fmt.Sprintf("give %s.image one that can run %s", ec2config.Path, aws.ToString(r.InstanceType))
	}
	return ""
}

// placesHeld counts, by reservation, the instances that this cluster's Tenure has launched into it, whatever their pool.
func (p *provider) placesHeld(ctx context.Context, ids []string) (map[string]int, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	instances, err := p.session.Tagged(ctx, reservationTag, "*", awsapi.Filter("instance-state-name", "pending", "running", "shutting-down"))
	// While a zone is down the listing fails. The count is then too low, which is better than no offerings at all.
	if err != nil && !awsapi.Unanswered(err) {
		return nil, err
	}
	held := map[string]int{}
	for _, instance := range instances {
		if p.tokenOf(instance) != "" && p.launchedHere(ctx, instance) {
			held[reservationOf(instance)]++
		}
	}
	return held, nil
}

// reservationOf names the reservation that the instance was aimed at and is still in. One that merely
// matched an open reservation is on-demand to its pods, and EC2 may give its place to another.
func reservationOf(instance awsapi.Instance) string {
	if aim := instance.CapacityReservationSpecification; instance.Tag(reservationTag) == "" && (aim == nil || aim.CapacityReservationTarget == nil) {
		return ""
	}
	return aws.ToString(instance.CapacityReservationId)
}

// withReservation completes the report on an instance that is in a reservation.
func withReservation(report providers.Instance, instance awsapi.Instance) providers.Instance {
	id := reservationOf(instance)
	if report.State == providers.Pending {
		// EC2 may not show it yet.
		id = cmp.Or(id, instance.Tag(reservationTag))
	}
	if id != "" {
		report.Choice.CapacityType, report.Choice.Reservation = providers.Reserved, id
	}
	return report
}

// noteBlockEnds gives each instance in a Capacity Block its end as maintenance. It does not go by the
// pool's selectors, since the block ends whether or not the pool still selects it.
func (p *provider) noteBlockEnds(ctx context.Context, entries []awsapi.Entry) {
	type answer struct {
		found []reservation
		err   error
	}
	answers := map[string]answer{}
	for i := range entries {
		entry, id := &entries[i], aws.ToString(entries[i].EC2.CapacityReservationId)
		if entry.EC2.InstanceLifecycle != types.InstanceLifecycleTypeCapacityBlock || entry.EC2.Ended() || id == "" {
			continue
		}
		a, asked := answers[id]
		if !asked {
			var clients *awsapi.Clients
			if clients, a.err = p.session.Clients(ctx); a.err == nil {
				a.found, a.err = describeReservations(ctx, clients, &ec2.DescribeCapacityReservationsInput{CapacityReservationIds: []string{id}})
			}
			if answers[id] = a; a.err != nil {
				p.session.Log.WarnContext(ctx, "the end of a Capacity Block cannot be read", "reservation", id, "error", a.err)
			}
		}
		if len(a.found) == 0 || a.found[0].EndDate == nil {
			entry.MaintenanceUnknown = true
			continue
		}
		// The block's end must be known even while EC2's own events are not.
		if end := a.found[0].block().Maintenance(); entry.MaintenanceUnknown || entry.Maintenance == nil || end.At.Before(entry.Maintenance.At) {
			entry.Maintenance, entry.MaintenanceUnknown = end, false
		}
	}
}

// labels are those of a node in the reservation. The zero reservation has none.
func (r reservation) labels() map[string]string {
	if r.id() == "" {
		return nil
	}
	own := map[string]string{providers.LabelReservation: r.id()}
	for _, prefix := range []string{ec2config.LabelPrefix, ec2config.KarpenterLabelPrefix} {
		own[prefix+ec2config.LabelReservationID] = r.id()
		own[prefix+ec2config.LabelReservationType] = string(cmp.Or(r.ReservationType, types.CapacityReservationTypeDefault))
		own[prefix+ec2config.LabelReservationInterruptible] = strconv.FormatBool(aws.ToBool(r.Interruptible))
	}
	return own
}

// templateFor is the launch template of one of a batch's types.
func (o *launchCall) templateFor(b *batch, instanceType string, tags map[string]string) (template, error) {
	request := o.request
	request.Labels = labels.Merge(o.resolved.reservations[b.reservation].labels(), request.Labels)
	made, err := o.resolved.template(o.known[instanceType], b.capacityType, request, tags)
	if err == nil {
		o.resolved.aimTemplate(made.Data, providers.Choice{InstanceType: instanceType, CapacityType: b.capacityType, Reservation: b.reservation})
	}
	return made, err
}

// aimTemplate sends a reserved launch to its reservation. It keeps an on-demand one out of the pool's reservations: EC2 would
// put it in an open one, where it would take the place that was counted for another launch.
func (s *resolvedConfig) aimTemplate(data *types.RequestLaunchTemplateData, choice providers.Choice) {
	r, reserved := s.reservations[choice.Reservation]
	if !reserved {
		if choice.CapacityType == providers.OnDemand && slices.ContainsFunc(slices.Collect(maps.Values(s.reservations)), func(r reservation) bool {
			return r.isActive() && aws.ToString(r.InstanceType) == choice.InstanceType
		}) {
			data.CapacityReservationSpecification = &types.LaunchTemplateCapacityReservationSpecificationRequest{CapacityReservationPreference: types.CapacityReservationPreferenceNone}
		}
		return
	}
	data.CapacityReservationSpecification = &types.LaunchTemplateCapacityReservationSpecificationRequest{
		CapacityReservationPreference: types.CapacityReservationPreferenceCapacityReservationsOnly,
		CapacityReservationTarget:     &types.CapacityReservationTarget{CapacityReservationId: r.CapacityReservationId},
	}
	switch {
	case r.isBlock():
		data.InstanceMarketOptions = &types.LaunchTemplateInstanceMarketOptionsRequest{MarketType: types.MarketTypeCapacityBlock}
	case aws.ToBool(r.Interruptible):
		data.InstanceMarketOptions = &types.LaunchTemplateInstanceMarketOptionsRequest{MarketType: types.MarketTypeInterruptibleCapacityReservation}
	}
}

// aimFleet makes the fleet of the kind that the reservation needs. With one market, it needs no strategy.
func (r reservation) aimFleet(input *ec2.CreateFleetInput) {
	input.OnDemandOptions = nil
	switch target := input.TargetCapacitySpecification; {
	case r.isBlock():
		target.DefaultTargetCapacityType = types.DefaultTargetCapacityTypeCapacityBlock
	case aws.ToBool(r.Interruptible):
		target.DefaultTargetCapacityType = types.DefaultTargetCapacityTypeReservedCapacity
		input.ReservedCapacityOptions = &types.ReservedCapacityOptionsRequest{ReservationTypes: []types.FleetReservationType{types.FleetReservationTypeInterruptibleCapacityReservation}}
	default:
		target.DefaultTargetCapacityType = types.DefaultTargetCapacityTypeOnDemand
	}
}

// accepts is false for a choice whose reservation has ended or is about to, or that the pool no longer selects.
func (s *resolvedConfig) accepts(choice providers.Choice) bool {
	r := s.reservations[choice.Reservation]
	return choice.CapacityType != providers.Reserved || r.isActive() && (!r.isBlock() || time.Now().Before(r.block().Maintenance().NotBefore))
}

// confine makes a fault of a reserved launch that of its reservation alone. Reservations are tried first, so it would otherwise stop the pool for good.
func (o *launchCall) confine(b *batch, err error) error {
	if b.reservation == "" || !errors.Is(err, providers.ErrMisconfigured) {
		return err
	}
	o.refuse(providers.Refusal{Reservation: b.reservation, Warning: fmt.Sprintf("nothing can be launched into capacity reservation %s: %v", b.reservation, err)})
	return fmt.Errorf("%w: capacity reservation %s cannot be used", providers.ErrNoCapacity, b.reservation)
}
