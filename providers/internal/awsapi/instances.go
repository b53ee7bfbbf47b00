package awsapi

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tenure-project/tenure/providers"
)

// Owned is the value of the cluster's tag on what belongs to the cluster alone.
const Owned = "owned"

const (
	groupTag = "aws:autoscaling:groupName"
	// maxFilterValues is EC2's limit for one call.
	maxFilterValues = 200
)

// ClusterTag is the key of the tag that EKS, eksctl, Karpenter and Tenure all
// put on a cluster's instances and groups. The IAM policy tests the same one.
func (s *Session) ClusterTag() string { return "kubernetes.io/cluster/" + s.Cluster }

// Owns reports whether an instance is the cluster's.
func (s *Session) Owns(instance Instance) bool { return instance.Tag(s.ClusterTag()) == Owned }

// NotOurs is the refusal to touch something that lacks the cluster's tag.
func (s *Session) NotOurs(what string) error {
	return Misconfigured("%s lacks the tag %s=%s, so Tenure leaves it alone: check --cluster-name, or add the tag", what, s.ClusterTag(), Owned)
}

// ProviderID is what the Node of an instance has as its providerID.
func ProviderID(zone, instanceID string) string {
	return fmt.Sprintf("aws:///%s/%s", zone, instanceID)
}

var providerIDPattern = regexp.MustCompile(`^aws://[^/]*/(?:([a-z0-9-]*)/)?(i-[0-9a-f]+)$`)

// ParseProviderID gives the zone and the instance of a node on EC2.
func ParseProviderID(providerID string) (zone, instanceID string, err error) {
	match := providerIDPattern.FindStringSubmatch(providerID)
	if match == nil {
		return "", "", Misconfigured("providerID %q is not an EC2 instance's (aws:///ZONE/i-…): keep the node out of the pool's nodeSelector", providerID)
	}
	return match[1], match[2], nil
}

// Instance is an instance as EC2 describes it.
type Instance struct{ types.Instance }

// ID is the instance's ID, such as i-0abc.
func (i Instance) ID() string { return aws.ToString(i.InstanceId) }

// Tag is the value of one of the instance's tags, or empty.
func (i Instance) Tag(key string) string {
	for _, tag := range i.Tags {
		if aws.ToString(tag.Key) == key {
			return aws.ToString(tag.Value)
		}
	}
	return ""
}

// Group is the name of the instance's Auto Scaling group, or empty.
func (i Instance) Group() string { return i.Tag(groupTag) }

// Stage is the instance's state in the provider contract's terms.
func (i Instance) Stage() providers.State {
	if i.State == nil {
		return providers.Pending
	}
	switch i.State.Name {
	case types.InstanceStateNameRunning:
		return providers.Running
	case types.InstanceStateNameStopping, types.InstanceStateNameStopped:
		return providers.Stopped
	case types.InstanceStateNameShuttingDown:
		return providers.Terminating
	case types.InstanceStateNameTerminated:
		return providers.Gone
	}
	return providers.Pending
}

// Ended reports whether the instance has been told to terminate.
func (i Instance) Ended() bool {
	return i.Stage() == providers.Terminating || i.Stage() == providers.Gone
}

// Report is what every AWS provider says of an instance.
func (i Instance) Report() providers.Instance {
	choice := providers.Choice{InstanceType: string(i.InstanceType), CapacityType: providers.OnDemand}
	if i.InstanceLifecycle == types.InstanceLifecycleTypeSpot {
		choice.CapacityType = providers.Spot
	}
	if i.Placement != nil {
		choice.Zone = aws.ToString(i.Placement.AvailabilityZone)
	}
	return providers.Instance{
		ID:         ProviderID(choice.Zone, i.ID()),
		State:      i.Stage(),
		Choice:     choice,
		LaunchedAt: aws.ToTime(i.LaunchTime),
		Group:      i.Group(),
	}
}

// Filter is an EC2 filter.
func Filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

// Tagged lists the cluster's instances that have a tag and pass the filters.
func (s *Session) Tagged(ctx context.Context, key, value string, filters ...types.Filter) ([]Instance, error) {
	return s.describe(ctx, append([]types.Filter{Filter("tag:"+s.ClusterTag(), Owned), Filter("tag:"+key, value)}, filters...)...)
}

// ByID lists those of the instances that EC2 shows. It asks by filter, because
// one unknown ID fails a call that names IDs.
func (s *Session) ByID(ctx context.Context, ids ...string) ([]Instance, error) {
	var all []Instance
	for chunk := range slices.Chunk(ids, maxFilterValues) {
		found, err := s.describe(ctx, Filter("instance-id", chunk...))
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// Behind gives the instance behind a node, or ErrNotFound.
func (s *Session) Behind(ctx context.Context, node providers.Node) (Instance, error) {
	_, id, err := ParseProviderID(node.ProviderID)
	if err != nil {
		return Instance{}, err
	}
	found, err := s.ByID(ctx, id)
	if err != nil {
		return Instance{}, err
	}
	if len(found) == 0 {
		return Instance{}, fmt.Errorf("instance %s: %w", id, providers.ErrNotFound)
	}
	return found[0], nil
}

func (s *Session) describe(ctx context.Context, filters ...types.Filter) ([]Instance, error) {
	clients, err := s.Clients(ctx)
	if err != nil {
		return nil, err
	}
	paginator := ec2.NewDescribeInstancesPaginator(clients.EC2, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(1000)})
	return Pages(ctx, paginator, func(page *ec2.DescribeInstancesOutput) (instances []Instance) {
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				instances = append(instances, Instance{instance})
			}
		}
		return instances
	})
}

// Reboot restarts the running instance behind a node, if it is the cluster's.
func (s *Session) Reboot(ctx context.Context, node providers.Node) error {
	instance, err := s.Behind(ctx, node)
	switch {
	case err != nil:
		return err
	case instance.Ended():
		return fmt.Errorf("instance %s has been terminated: %w", instance.ID(), providers.ErrNotFound)
	case !s.Owns(instance):
		return s.NotOurs("instance " + instance.ID())
	}
	clients, err := s.Clients(ctx)
	if err != nil {
		return err
	}
	_, err = clients.EC2.RebootInstances(ctx, &ec2.RebootInstancesInput{InstanceIds: []string{instance.ID()}},
		func(o *ec2.Options) { o.Retryer = RetryOnlyThrottles(o.Retryer) })
	return Explain(err)
}

// Terminate ends an instance that the caller knows to be the cluster's. Each
// has a call of its own, because one protected instance fails a whole batch.
func (s *Session) Terminate(ctx context.Context, instanceID string) error {
	clients, err := s.Clients(ctx)
	if err != nil {
		return err
	}
	_, err = clients.EC2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{instanceID}})
	return Explain(err)
}
