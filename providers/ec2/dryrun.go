package ec2

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// dryRunWait is the longest that dry runs hold up a pool's offerings.
const dryRunWait = 10 * time.Second

// dryRun is EC2's answer to whether one call of a launch would be allowed.
type dryRun struct {
	action string
	// err is nil if it would.
	err error
	// refused means that err is about the pool or the caller's rights, and not about the moment or the dry run itself.
	refused bool
}

// dryRun tries the calls of a launch of the choice, and changes nothing.
func (p *provider) dryRun(ctx context.Context, pool providers.Pool, resolved *resolvedConfig, choice providers.Choice) ([]dryRun, error) {
	ctx, cancel := context.WithTimeout(ctx, dryRunWait)
	defer cancel()
	clients, err := p.session.Clients(ctx)
	if err != nil {
		return nil, err
	}
	known, err := p.instanceTypes(ctx)
	if err != nil {
		return nil, err
	}
	subnets := resolved.zones[choice.Zone].subnets
	if _, hasImage := resolved.imageFor(known[choice.InstanceType]); !hasImage || len(subnets) == 0 {
		return nil, fmt.Errorf("the pool has no image or no subnet for %s in %s", choice.InstanceType, choice.Zone)
	}
	call := &launchCall{
		provider: p, clients: clients, resolved: resolved, known: known,
		request: providers.LaunchRequest{Pool: pool, Token: "dry-run"}, subnets: map[string][]string{choice.Zone: {subnets[0].id}},
	}
	fleet, wanted, err := call.fleetRequest(ctx, batches([]providers.Choice{choice})[0])
	if err != nil {
		return nil, err
	}
	runs := make([]dryRun, 3)
	var running sync.WaitGroup
	running.Go(func() { runs[0] = call.dryRunTemplate(ctx, wanted[0]) })
	running.Go(func() { runs[1] = call.dryRunFleet(ctx, *fleet) })
	running.Go(func() { runs[2] = call.dryRunInstance(ctx, *fleet, wanted[0]) })
	running.Wait()
	return runs, nil
}

// noRetries leaves the account's request rate to real launches.
func noRetries(options *ec2.Options) { options.Retryer = aws.NopRetryer{} }

// faultsOfThePool are the codes that no difference between a dry run and a launch explains.
var faultsOfThePool = []string{"InvalidBlockDeviceMapping", "InvalidUserData", "InvalidSnapshot", "InvalidAMIID"}

func judgeDryRun(action string, err error) dryRun {
	err = awsapi.Explain(err)
	code := awsapi.Code(err)
	if code == "DryRunOperation" {
		return dryRun{action: action}
	}
	return dryRun{action: action, err: err, refused: awsapi.Denied(err) || slices.ContainsFunc(faultsOfThePool, func(prefix string) bool { return strings.HasPrefix(code, prefix) })}
}

func (o *launchCall) dryRunTemplate(ctx context.Context, wanted template) dryRun {
	input := wanted.input()
	input.DryRun = aws.Bool(true)
	_, err := o.clients.EC2.CreateLaunchTemplate(ctx, input, noRetries)
	return judgeDryRun("ec2:CreateLaunchTemplate", err)
}

// namedByTheFleet matches a denial on a resource that the fleet's own request describes in full.
var namedByTheFleet = regexp.MustCompile(`on resource: arn:\S*:(fleet|subnet)/`)

// dryRunFleet names a template that does not exist, since a dry run may make none. A policy's conditions on
// the template's tags or contents then fail, so a denial counts only if it is on another resource.
func (o *launchCall) dryRunFleet(ctx context.Context, input ec2.CreateFleetInput) dryRun {
	input.DryRun, input.ClientToken = aws.Bool(true), nil
	_, err := o.clients.EC2.CreateFleet(ctx, &input, noRetries)
	run := judgeDryRun("ec2:CreateFleet", err)
	run.refused = run.refused && namedByTheFleet.MatchString(run.err.Error())
	return run
}

// dryRunInstance asks for the instance that the fleet would ask for, with the template's contents in place of its name.
func (o *launchCall) dryRunInstance(ctx context.Context, fleet ec2.CreateFleetInput, wanted template) dryRun {
	const action = "ec2:RunInstances"
	var input ec2.RunInstancesInput
	// The two requests have different types with the same fields, so no setting can be forgotten here.
	if data, err := json.Marshal(wanted.Data); err != nil || json.Unmarshal(data, &input) != nil {
		return dryRun{action: action, err: errors.New("the launch template cannot be put as a request for an instance")}
	}
	place := fleet.LaunchTemplateConfigs[0].Overrides[0]
	input.DryRun, input.MinCount, input.MaxCount, input.InstanceType = aws.Bool(true), aws.Int32(1), aws.Int32(1), place.InstanceType
	if len(input.NetworkInterfaces) > 0 {
		input.NetworkInterfaces[0].SubnetId = place.SubnetId
	} else {
		input.SubnetId = place.SubnetId
	}
	if fleet.SpotOptions != nil {
		input.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{MarketType: types.MarketTypeSpot}
	}
	input.TagSpecifications = slices.DeleteFunc(slices.Clone(fleet.TagSpecifications), func(spec types.TagSpecification) bool {
		return spec.ResourceType == types.ResourceTypeFleet
	})

	_, err := o.clients.EC2.RunInstances(ctx, &input, noRetries)
	switch {
	case err == nil || !strings.Contains(err.Error(), "Invalid IAM Instance Profile"):
	case wanted.role == "":
		return dryRun{action: action, refused: true, err: noSuchProfile(action+": EC2", o.resolved.config)}
	default:
		// The first launch makes the role's profile, and EC2 learns of it some seconds later.
		input.IamInstanceProfile = nil
		_, err = o.clients.EC2.RunInstances(ctx, &input, noRetries)
	}
	return judgeDryRun(action, err)
}

func noSuchProfile(service string, config ec2config.Config) error {
	return awsapi.Misconfigured("%s knows no instance profile %q: set %s.instanceProfile to one that exists, such as the stack's output NodeInstanceProfile",
		service, config.InstanceProfile, ec2config.Path)
}

// sampleOf picks the offering to try. A policy may allow only some types, so one that the pool has already is best.
func sampleOf(offerings []providers.Offering, inUse []providers.Choice) (providers.Choice, bool) {
	offerings = slices.DeleteFunc(slices.Clone(offerings), func(o providers.Offering) bool {
		return o.CapacityType != providers.OnDemand && o.CapacityType != providers.Spot
	})
	if len(offerings) == 0 {
		return providers.Choice{}, false
	}
	rank := func(o providers.Offering) int {
		switch {
		case slices.Contains(inUse, o.Choice()):
			return 0
		case o.LastResort:
			return 3
		case o.ByRequest:
			return 2
		}
		return 1
	}
	return slices.MinFunc(offerings, func(a, b providers.Offering) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Price, b.Price))
	}).Choice(), true
}
