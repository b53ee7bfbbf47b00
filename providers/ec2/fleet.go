package ec2

import (
	"cmp"
	"context"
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
	"golang.org/x/sync/errgroup"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

const (
	// typesPerFleet is well under EC2's 50, because each type needs a launch template first.
	typesPerFleet = 20
	// triesPerFleet are for faults that pass in a moment, such as a new template that EC2 does not show yet.
	triesPerFleet = 3
	retryPause    = time.Second
	// maxFleets is what one character of the client token can count.
	maxFleets = 36
	// templateWriters matches the rate at which EC2 takes changes, five a second.
	templateWriters = 5
)

// launchCall is one call of Launch. It asks for one fleet after another until one has an instance.
type launchCall struct {
	*provider
	clients  *awsapi.Clients
	resolved *resolvedConfig
	known    map[string]instanceType
	request  providers.LaunchRequest
	// answered counts the fleets that came back empty. It ends the client token, so a
	// repeated launch retraces the same fleets, and EC2 replays its answer to each.
	answered int64
	// lastAnswered means that the last try got as far as a fleet's answer.
	lastAnswered bool
	// subnets are those left to try in each zone, best first.
	subnets  map[string][]string
	refusals []providers.Refusal
}

// batch is the choices that go into one fleet, which has one capacity type and at most one reservation.
type batch struct {
	capacityType  string
	reservation   string
	instanceTypes []string
	choices       []providers.Choice
}

// batches keeps the order of the choices as far as it can.
func batches(choices []providers.Choice) []*batch {
	var all []*batch
	for _, choice := range choices {
		i := slices.IndexFunc(all, func(l *batch) bool {
			return l.capacityType == choice.CapacityType && l.reservation == choice.Reservation &&
				(len(l.instanceTypes) < typesPerFleet || slices.Contains(l.instanceTypes, choice.InstanceType))
		})
		if i < 0 {
			i, all = len(all), append(all, &batch{capacityType: choice.CapacityType, reservation: choice.Reservation})
		}
		if !slices.Contains(all[i].instanceTypes, choice.InstanceType) {
			all[i].instanceTypes = append(all[i].instanceTypes, choice.InstanceType)
		}
		// EC2 refuses a fleet that names a market twice.
		if !slices.Contains(all[i].choices, choice) {
			all[i].choices = append(all[i].choices, choice)
		}
	}
	return all
}

func (o *launchCall) place(ctx context.Context) (providers.Instance, error) {
	usable := slices.DeleteFunc(slices.Clone(o.request.Choices), func(choice providers.Choice) bool {
		_, hasSubnet := o.resolved.zones[choice.Zone]
		_, hasImage := o.resolved.imageFor(o.known[choice.InstanceType])
		return !hasSubnet || !hasImage || !o.resolved.accepts(choice)
	})
	if len(usable) == 0 {
		return providers.Instance{}, fmt.Errorf("%w: the pool has a subnet, an image and any reservation that it needs for none of the choices", providers.ErrNoCapacity)
	}
	o.subnets = o.addresses.claim(o.request.Token, o.resolved, usable, int(o.known[usable[0].InstanceType].maxPods(o.resolved.config)))
	instance, err := o.tryBatches(ctx, batches(usable))
	if instance.ID != "" {
		o.addresses.settle(o.request.Token, o.subnets[instance.Choice.Zone][0])
	} else if awsapi.Refused(err) {
		o.addresses.settle(o.request.Token)
	}
	return instance, err
}

func (o *launchCall) tryBatches(ctx context.Context, all []*batch) (providers.Instance, error) {
	var refusal error
	for _, b := range all[:min(len(all), maxFleets/triesPerFleet)] {
		instance, err := o.tryBatch(ctx, b)
		if err = o.confine(b, err); !errors.Is(err, providers.ErrNoCapacity) && !errors.Is(err, providers.ErrMisconfigured) {
			return instance, err
		}
		// What is wrong with one batch must not stop the next, but it is the error to report if that fails too.
		if !errors.Is(refusal, providers.ErrMisconfigured) {
			refusal = err
		}
	}
	return providers.Instance{}, refusal
}

func (o *launchCall) tryBatch(ctx context.Context, b *batch) (providers.Instance, error) {
	for try := 1; ; try++ {
		o.lastAnswered = false
		input, err := o.fleetInput(ctx, b)
		if err != nil {
			return providers.Instance{}, err
		}
		reply, err := o.clients.EC2.CreateFleet(ctx, input, func(call *ec2.Options) { call.Retryer = awsapi.RetryOnlyThrottles(call.Retryer) })
		var passing bool
		if err != nil {
			err = awsapi.Explain(err)
			passing = o.noteCallError(b, err) || isTemplateMissing(awsapi.Code(err))
		} else if instance, ok := o.instanceOf(reply, b); ok {
			// Errors come with a launch that worked too, for the choices tried before. Those that name none say nothing.
			o.noteFleetErrors(b, slices.DeleteFunc(reply.Errors, func(e types.CreateFleetError) bool { return overrideOf(e).InstanceType == "" }))
			return instance, nil
		} else {
			o.answered, o.lastAnswered = o.answered+1, true
			passing, err = whyEmpty(reply.Errors)
			passing = o.noteFleetErrors(b, reply.Errors) || passing
		}
		if !passing {
			return providers.Instance{}, err
		}
		if isTemplateMissing(awsapi.Code(err)) {
			for _, config := range input.LaunchTemplateConfigs {
				o.templates.forget(*config.LaunchTemplateSpecification.LaunchTemplateName)
			}
		}
		if try == triesPerFleet {
			// Not ErrThrottled: the same token would only get these answers replayed.
			return providers.Instance{}, fmt.Errorf("%w: %s", providers.ErrNoCapacity, err.Error())
		}
		select {
		case <-ctx.Done():
			return providers.Instance{}, ctx.Err()
		case <-time.After(time.Duration(try-1) * retryPause):
		}
	}
}

func isTemplateMissing(code string) bool {
	return strings.HasPrefix(code, "InvalidLaunchTemplate") && strings.Contains(code, "NotFound")
}

// whyEmpty picks the error that says most of a fleet with no instance, and
// reports whether it may pass in a moment. A fault is the whole pool's only if no choice merely lacked capacity.
func whyEmpty(fleetErrors []types.CreateFleetError) (passing bool, err error) {
	var transient, misconfigured, noCapacity, unknown error
	for _, fleetError := range fleetErrors {
		var refusal error = refusalOf(fleetError)
		switch code := awsapi.Code(refusal); {
		case isTemplateMissing(code), errors.Is(refusal, providers.ErrThrottled), strings.Contains(code, "Internal"), strings.HasSuffix(code, "Unavailable") && !awsapi.Refused(refusal):
			transient = cmp.Or(transient, refusal)
		case errors.Is(refusal, providers.ErrMisconfigured):
			misconfigured = cmp.Or(misconfigured, refusal)
		case errors.Is(refusal, providers.ErrNoCapacity):
			noCapacity = cmp.Or(noCapacity, refusal)
		default:
			unknown = cmp.Or(unknown, awsapi.Misconfigured("%v", refusal))
		}
	}
	return transient != nil, cmp.Or(transient, noCapacity, misconfigured, unknown, fmt.Errorf("%w: EC2 launched nothing, and gave no reason", providers.ErrNoCapacity))
}

// instanceOf gives an instance with no ID if the reply does not name its zone.
func (o *launchCall) instanceOf(reply *ec2.CreateFleetOutput, b *batch) (providers.Instance, bool) {
	for _, launched := range reply.Instances {
		if len(launched.InstanceIds) == 0 {
			continue
		}
		zone := aws.ToString(launched.AvailabilityZone)
		if used := launched.LaunchTemplateAndOverrides; zone == "" && used != nil && used.Overrides != nil {
			zone = aws.ToString(used.Overrides.AvailabilityZone)
		}
		if _, ok := o.subnets[zone]; !ok {
			o.uncertain.Set(o.request.Token, true)
			return providers.Instance{}, true
		}
		return providers.Instance{
			ID:         awsapi.ProviderID(zone, launched.InstanceIds[0]),
			State:      providers.Pending,
			Choice:     providers.Choice{InstanceType: string(launched.InstanceType), Zone: zone, CapacityType: b.capacityType, Reservation: b.reservation},
			LaunchedAt: time.Now(),
			Token:      o.request.Token,
		}, true
	}
	return providers.Instance{}, false
}

// fleetInput also makes the launch templates that the fleet names.
func (o *launchCall) fleetInput(ctx context.Context, b *batch) (*ec2.CreateFleetInput, error) {
	input, wanted, err := o.fleetRequest(ctx, b)
	if err != nil {
		return nil, err
	}
	made, err := o.makeTemplates(ctx, b, wanted)
	input.LaunchTemplateConfigs = slices.DeleteFunc(input.LaunchTemplateConfigs, func(config types.FleetLaunchTemplateConfigRequest) bool {
		return !slices.Contains(made, *config.LaunchTemplateSpecification.LaunchTemplateName)
	})
	return input, err
}

// fleetRequest gives the fleet and the templates that it names. It makes nothing, so dry runs use it too.
func (o *launchCall) fleetRequest(ctx context.Context, b *batch) (*ec2.CreateFleetInput, []template, error) {
	input := &ec2.CreateFleetInput{
		Type:        types.FleetTypeInstant,
		ClientToken: aws.String(o.request.Token + strconv.FormatInt(o.answered, maxFleets)),
		TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{
			TotalTargetCapacity: aws.Int32(1), DefaultTargetCapacityType: types.DefaultTargetCapacityType(b.capacityType),
		},
	}
	if b.capacityType == providers.Spot {
		input.SpotOptions = &types.SpotOptionsRequest{AllocationStrategy: types.SpotAllocationStrategyPriceCapacityOptimized}
	} else {
		input.OnDemandOptions = &types.OnDemandOptionsRequest{AllocationStrategy: types.FleetOnDemandAllocationStrategyPrioritized}
	}

	tags := map[string]string{"Name": o.session.Cluster + "/" + o.request.Pool.Name}
	maps.Copy(tags, o.resolved.config.Tags)
	tags[o.session.ClusterTag()], tags[poolTag] = awsapi.Owned, o.request.Pool.Name

	var wanted []template
	for _, name := range b.instanceTypes {
		template, err := o.templateFor(b, name, tags)
		if err != nil {
			return nil, nil, err
		}
		wanted = append(wanted, template)
		input.LaunchTemplateConfigs = append(input.LaunchTemplateConfigs, types.FleetLaunchTemplateConfigRequest{
			LaunchTemplateSpecification: &types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateName: aws.String(template.name()), Version: aws.String("1")},
			Overrides:                   o.overrides(b, name),
		})
	}
	tags[tokenTag], tags[configTag], tags[groupsTag] = o.request.Token, configHash(o.resolved.config), hashOf(o.resolved.securityGroups)
	if b.reservation != "" {
		tags[reservationTag] = b.reservation
		o.resolved.reservations[b.reservation].aimFleet(input)
	}
	if uid, err := o.clusterUID(ctx); err != nil {
		return nil, nil, err
	} else if uid != "" {
		tags[uidTag] = uid
	}
	for _, resource := range []types.ResourceType{types.ResourceTypeInstance, types.ResourceTypeVolume, types.ResourceTypeNetworkInterface, types.ResourceTypeFleet} {
		input.TagSpecifications = append(input.TagSpecifications, types.TagSpecification{ResourceType: resource, Tags: tagList(tags)})
	}
	return input, wanted, nil
}

// makeTemplates takes a template for each of the batch's types, and returns the names of those that exist. At the account's quota it deletes
// the cluster's idle ones, and if that is not enough, the launch makes do with those that it has.
func (o *launchCall) makeTemplates(ctx context.Context, b *batch, wanted []template) (made []string, err error) {
	overQuota := make([]error, len(wanted))
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(templateWriters)
	for i, template := range wanted {
		writers.Go(func() error {
			err := o.templates.ensure(ctx, o.clients, template)
			if awsapi.Code(err) == awsapi.CodeTemplateQuota {
				o.freeTemplates(ctx)
				err = o.templates.ensure(ctx, o.clients, template)
			}
			if awsapi.Code(err) == awsapi.CodeTemplateQuota {
				overQuota[i], err = err, nil
			}
			return err
		})
	}
	if err := writers.Wait(); err != nil {
		return nil, err
	}
	for i, template := range wanted {
		if overQuota[i] == nil {
			made = append(made, template.name())
		} else {
			o.refuse(providers.Refusal{InstanceTypes: b.instanceTypes[i : i+1], CapacityType: b.capacityType, Warning: overQuota[i].Error()})
		}
	}
	if len(made) == 0 {
		return nil, overQuota[0]
	}
	return made, nil
}

// freeTemplates deletes idle templates once for all the launches that meet the quota within a minute.
func (o *launchCall) freeTemplates(ctx context.Context) {
	_, err := o.templatesFreed.Get(ctx, time.Minute, time.Minute, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, collectTimeout)
		defer cancel()
		return true, o.templates.deleteIdle(ctx)
	})
	if err != nil {
		o.session.Log.WarnContext(ctx, "the quota of launch templates is reached, and not all idle ones could be deleted", "error", err)
	}
}

func (o *launchCall) overrides(b *batch, instanceType string) []types.FleetLaunchTemplateOverridesRequest {
	var overrides []types.FleetLaunchTemplateOverridesRequest
	for rank, choice := range b.choices {
		if choice.InstanceType != instanceType {
			continue
		}
		override := types.FleetLaunchTemplateOverridesRequest{
			InstanceType: types.InstanceType(instanceType), AvailabilityZone: &choice.Zone, SubnetId: aws.String(o.subnets[choice.Zone][0]),
		}
		if b.capacityType == providers.OnDemand {
			override.Priority = aws.Float64(float64(rank))
		}
		overrides = append(overrides, override)
	}
	return overrides
}
