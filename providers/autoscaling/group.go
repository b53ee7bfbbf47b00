package autoscaling

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// maxGroupNames is Auto Scaling's default limit for one call.
const maxGroupNames = 50

// group is an Auto Scaling group as AWS describes it.
type group struct{ types.AutoScalingGroup }

func (g group) name() string   { return aws.ToString(g.AutoScalingGroupName) }
func (g group) desired() int32 { return aws.ToInt32(g.DesiredCapacity) }
func (g group) isFull() bool   { return g.desired() >= aws.ToInt32(g.MaxSize) }

func (g group) tag(key string) string {
	for _, tag := range g.Tags {
		if aws.ToString(tag.Key) == key {
			return aws.ToString(tag.Value)
		}
	}
	return ""
}

func (g group) suspends(process string) bool {
	return slices.ContainsFunc(g.SuspendedProcesses, func(p types.SuspendedProcess) bool { return aws.ToString(p.ProcessName) == process })
}

// isWeighted reports whether one more in size is not one more instance.
func (g group) isWeighted() bool {
	if unit := aws.ToString(g.DesiredCapacityType); unit != "" && unit != "units" {
		return true
	}
	if g.MixedInstancesPolicy == nil || g.MixedInstancesPolicy.LaunchTemplate == nil {
		return false
	}
	return slices.ContainsFunc(g.MixedInstancesPolicy.LaunchTemplate.Overrides, func(o types.LaunchTemplateOverrides) bool {
		return o.WeightedCapacity != nil && *o.WeightedCapacity != "1"
	})
}

func (g group) member(instanceID string) (types.Instance, bool) {
	for _, member := range g.Instances {
		if aws.ToString(member.InstanceId) == instanceID {
			return member, true
		}
	}
	return types.Instance{}, false
}

// serving lists the members that count towards the desired size.
func (g group) serving() []string {
	var ids []string
	for _, member := range g.Instances {
		if member.LifecycleState == types.LifecycleStateInService || strings.HasPrefix(string(member.LifecycleState), "Pending") {
			ids = append(ids, aws.ToString(member.InstanceId))
		}
	}
	return ids
}

// isSettled reports whether the group is done with starting the member, and nobody has asked that it be kept.
func isSettled(member types.Instance) bool {
	return member.LifecycleState == types.LifecycleStateInService && !aws.ToBool(member.ProtectedFromScaleIn)
}

func isLeaving(member types.Instance) bool {
	return strings.HasPrefix(string(member.LifecycleState), "Terminat")
}

// isWarm reports whether a live instance of the group's is in its warm pool. The group's own listing leaves those out.
func (g group) isWarm(instanceID string) bool {
	member, listed := g.member(instanceID)
	return g.hasWarmPool() && !listed || strings.HasPrefix(string(member.LifecycleState), "Warmed:")
}

func (g group) hasWarmPool() bool { return g.WarmPoolConfiguration != nil }

// minimum is the least number of members that the group keeps.
func (g group) minimum() int {
	least, desired := int(aws.ToInt32(g.MinSize)), int(g.desired())
	if g.isWeighted() && desired > 0 {
		return (least*len(g.serving()) + desired - 1) / desired
	}
	return least
}

// groups describes those of the named groups that exist, in the order of their names.
func (p *provider) groups(ctx context.Context, names ...string) ([]group, error) {
	var inputs []*autoscaling.DescribeAutoScalingGroupsInput
	for chunk := range slices.Chunk(sets.List(sets.New(names...).Delete("")), maxGroupNames) {
		inputs = append(inputs, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: chunk})
	}
	return p.describeGroups(ctx, inputs...)
}

// clusterGroups describes the groups that are the cluster's, but for those that are being deleted.
func (p *provider) clusterGroups(ctx context.Context) ([]group, error) {
	tagged, err := p.describeGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{
		Filters: []types.Filter{{Name: aws.String("tag:" + p.session.ClusterTag()), Values: []string{awsapi.Owned}}},
	})
	return slices.DeleteFunc(tagged, func(g group) bool { return !p.owns(g) || aws.ToString(g.Status) != "" }), err
}

func (p *provider) describeGroups(ctx context.Context, inputs ...*autoscaling.DescribeAutoScalingGroupsInput) ([]group, error) {
	clients, err := p.session.Clients(ctx)
	if err != nil {
		return nil, err
	}
	var all []group
	for _, input := range inputs {
		paginator := autoscaling.NewDescribeAutoScalingGroupsPaginator(clients.AutoScaling, input)
		found, err := awsapi.Pages(ctx, paginator, func(page *autoscaling.DescribeAutoScalingGroupsOutput) []types.AutoScalingGroup {
			return page.AutoScalingGroups
		})
		if err != nil {
			return nil, err
		}
		for _, described := range found {
			all = append(all, group{described})
		}
	}
	slices.SortFunc(all, func(a, b group) int { return strings.Compare(a.name(), b.name()) })
	return all, nil
}

// ownGroup describes a group that is the cluster's, and notes its members. One that
// has been deleted gives ErrNotFound. The caller holds the group's lock.
func (p *provider) ownGroup(ctx context.Context, name string) (group, error) {
	found, err := p.groups(ctx, name)
	switch {
	case err != nil:
		return group{}, err
	case len(found) == 0:
		return group{}, fmt.Errorf("group %s: %w", name, providers.ErrNotFound)
	case !p.owns(found[0]):
		return group{}, p.session.NotOurs("Auto Scaling group " + name)
	}
	p.noteMembers(found[0])
	return found[0], nil
}

func (p *provider) noteMembers(g group) {
	now, serving := time.Now(), g.serving()
	for _, id := range serving {
		seen, _ := p.firstSeen.Get(id)
		p.firstSeen.Set(id, cmp.Or(seen, now))
	}
	if len(serving) >= int(g.desired()) {
		p.wholeAt.Set(g.name(), now)
	}
	if !g.hasWarmPool() {
		return
	}
	// A member that has gone to the warm pool is a new one when it comes back.
	before, _ := p.lastServing.Get(g.name())
	for id := range sets.New(before...).Delete(serving...) {
		p.firstSeen.Delete(id)
		p.owners.Delete(id)
	}
	p.lastServing.Set(g.name(), serving)
}

func (p *provider) owns(g group) bool { return g.tag(p.session.ClusterTag()) == awsapi.Owned }

// groupName is empty for a node that is in no group, or that EC2 has forgotten.
func (p *provider) groupName(ctx context.Context, node providers.Node) (string, error) {
	if node.Group != "" {
		return node.Group, nil
	}
	instance, err := p.session.Behind(ctx, node)
	if errors.Is(err, providers.ErrNotFound) {
		return "", nil
	}
	return instance.Group(), err
}

// nodeGroup describes the EKS managed node group that a group belongs to, or gives nil.
func (p *provider) nodeGroup(ctx context.Context, g group) (*ekstypes.Nodegroup, error) {
	name := g.tag("eks:nodegroup-name")
	if name == "" {
		return nil, nil
	}
	clients, err := p.session.Clients(ctx)
	if err != nil {
		return nil, err
	}
	reply, err := clients.EKS.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &p.session.Cluster, NodegroupName: &name})
	if err = awsapi.Explain(err); awsapi.Code(err) == "ResourceNotFoundException" {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return reply.Nodegroup, nil
}

// activities lists the group's latest launches and terminations. The newest comes first.
func (p *provider) activities(ctx context.Context, g group, most int32) ([]types.Activity, error) {
	clients, err := p.session.Clients(ctx)
	if err != nil {
		return nil, err
	}
	reply, err := clients.AutoScaling.DescribeScalingActivities(ctx,
		&autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: g.AutoScalingGroupName, MaxRecords: &most})
	if err != nil {
		return nil, awsapi.Explain(err)
	}
	return reply.Activities, nil
}
