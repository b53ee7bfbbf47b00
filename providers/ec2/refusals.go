package ec2

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// This file works out which offerings each of EC2's refusals rules out.

func refusalOf(e types.CreateFleetError) *awsapi.Refusal {
	return &awsapi.Refusal{Action: "ec2:CreateFleet", Code: aws.ToString(e.ErrorCode), Message: aws.ToString(e.ErrorMessage)}
}

// overrideOf is empty for an error that names no choice.
func overrideOf(e types.CreateFleetError) types.FleetLaunchTemplateOverrides {
	if named := e.LaunchTemplateAndOverrides; named != nil && named.Overrides != nil {
		return *named.Overrides
	}
	return types.FleetLaunchTemplateOverrides{}
}

// noteCallError is noteFleetErrors for an error that came in place of a fleet.
func (o *launchCall) noteCallError(b *batch, err error) (otherSubnet bool) {
	refusal, ok := errors.AsType[*awsapi.Refusal](err)
	return ok && errors.Is(err, providers.ErrNoCapacity) && o.noteFleetErrors(b, []types.CreateFleetError{{ErrorCode: &refusal.Code, ErrorMessage: &refusal.Message}})
}

// noteFleetErrors records what a fleet's errors rule out. It reports whether a full subnet has given way to another, so that asking again may work.
func (o *launchCall) noteFleetErrors(b *batch, fleetErrors []types.CreateFleetError) (otherSubnet bool) {
	full := map[string]string{}
	for _, fleetError := range fleetErrors {
		refusal := refusalOf(fleetError)
		if !errors.Is(refusal, providers.ErrNoCapacity) && !errors.Is(refusal, providers.ErrMisconfigured) {
			continue
		}
		var warning string
		if refusal.HasRemedy() {
			warning = refusal.Error()
		}
		for _, choice := range o.choicesNamed(b, overrideOf(fleetError)) {
			scope := providers.Refusal{InstanceTypes: []string{choice.InstanceType}, Zone: choice.Zone, CapacityType: choice.CapacityType, Reservation: choice.Reservation, Warning: warning}
			switch refusal.Code {
			case awsapi.CodeSubnetFull:
				full[choice.Zone] = warning
				continue
			case awsapi.CodeOnDemandQuota, awsapi.CodeSpotQuota:
				scope.InstanceTypes, scope.Zone = overQuotaWith(choice, o.known), ""
			case awsapi.CodeNoSpotRole:
				scope.InstanceTypes, scope.Zone, scope.CapacityType = nil, "", providers.Spot
			}
			o.refuse(scope)
		}
	}
	for _, zone := range slices.Sorted(maps.Keys(full)) {
		o.addresses.markFull(o.subnets[zone][0])
		if len(o.subnets[zone]) > 1 {
			o.subnets[zone], otherSubnet = o.subnets[zone][1:], true
		} else {
			o.refuse(providers.Refusal{Zone: zone, Warning: full[zone]})
		}
	}
	return otherSubnet
}

// choicesNamed gives all of the batch's choices for an override that is empty.
func (o *launchCall) choicesNamed(b *batch, named types.FleetLaunchTemplateOverrides) []providers.Choice {
	agrees := func(said, is string) bool { return said == "" || said == is }
	return slices.DeleteFunc(slices.Clone(b.choices), func(c providers.Choice) bool {
		return !agrees(string(named.InstanceType), c.InstanceType) || !agrees(aws.ToString(named.AvailabilityZone), c.Zone) ||
			!agrees(aws.ToString(named.SubnetId), o.subnets[c.Zone][0])
	})
}

func (o *launchCall) refuse(refusal providers.Refusal) {
	if !slices.ContainsFunc(o.refusals, func(known providers.Refusal) bool { return reflect.DeepEqual(known, refusal) }) {
		o.refusals = append(o.refusals, refusal)
	}
}

// overQuotaWith lists the types that a quota of vCPUs refuses if it refuses the choice. A smaller one may still fit.
func overQuotaWith(choice providers.Choice, known map[string]instanceType) (names []string) {
	quota, cpus := quotaOf(choice.InstanceType, choice.CapacityType), known[choice.InstanceType].cpus
	for name, kind := range known {
		if kind.cpus >= cpus && quotaOf(name, choice.CapacityType) == quota {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// quotaOf names the group of families whose vCPUs count against one quota. Where
// that is in doubt the group is smaller, since a refusal too few costs only a call.
func quotaOf(instanceType, capacityType string) string {
	family, _, _ := strings.Cut(instanceType, ".")
	category := family[:max(strings.IndexAny(family, "0123456789-"), 0)]
	switch category {
	case "a", "c", "d", "h", "i", "im", "is", "m", "r", "t", "z":
		return "standard"
	case "g", "gr", "vt":
		return "g"
	case "p":
		// The generations have spot quotas of their own.
		if capacityType == providers.Spot {
			return family
		}
	}
	return category
}

// isSpecialized reports whether a type has accelerators or is bare metal. Its spot price can be the lowest,
// but it is scarce or slow to boot, and has a small quota that the pods which need it should get.
func isSpecialized(instanceType string) bool {
	return strings.Contains(instanceType, ".metal") || slices.Contains([]string{"g", "p", "f", "inf", "trn", "dl"}, quotaOf(instanceType, providers.OnDemand))
}
