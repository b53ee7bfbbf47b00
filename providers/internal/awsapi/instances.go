package awsapi

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tenure-project/tenure/providers"
)

// Owned is the value of the cluster's tag on what belongs to the cluster alone.
const Owned = "owned"

const groupTag = "aws:autoscaling:groupName"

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

// stateReason is EC2's reason for a stop or an end. A restarted instance may still carry that of its last stop.
func (i Instance) stateReason() string {
	if i.StateReason == nil || i.Stage() != providers.Stopped && !i.Ended() {
		return ""
	}
	code := aws.ToString(i.StateReason.Code)
	reason := cmp.Or(strings.TrimRight(aws.ToString(i.StateReason.Message), ". "), code)
	// A fleet succeeds with a key that it may not use, and this is the only sign of it.
	if code == "Client.InternalError" || strings.HasPrefix(code, "Client.InvalidKMSKey") {
		reason += "; check that the disks' KMS key, or the account's default EBS key, is enabled and lets the role that launches use it"
	}
	return reason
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
		ID:          ProviderID(choice.Zone, i.ID()),
		State:       i.Stage(),
		StateReason: i.stateReason(),
		Choice:      choice,
		LaunchedAt:  aws.ToTime(i.LaunchTime),
		Group:       i.Group(),
		Image:       aws.ToString(i.ImageId),
	}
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
