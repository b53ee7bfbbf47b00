//go:build e2e

package awsmock

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/providers"
)

// LabelNodeGroup is on the node of each member of a Group.
const LabelNodeGroup = "eks.amazonaws.com/nodegroup"

// Group is an EKS managed node group and its Auto Scaling group, which share a name here.
type Group struct {
	Name           string
	Min, Size, Max int32
	// InstanceType is m5.large, Zones is ZoneA, and Cluster is the Cloud's, unless set.
	InstanceType string
	Zones        []string
	Cluster      string
	// Status is ACTIVE unless set. Repair switches on EKS's own repair.
	Status string
	Repair bool
	// Spot makes its members spot instances, with CapacityRebalance as EKS sets it.
	Spot     bool
	WarmPool bool
	// Hooks are its termination hooks, each with its timeout. They hold a member until all are completed.
	Hooks map[string]time.Duration
	// Refresh is the status of its last instance refresh, if it has had one.
	Refresh types.InstanceRefreshStatus
	// SelfManaged means that EKS knows nothing of it. Tags are further tags of the Auto Scaling group.
	SelfManaged bool
	Tags        map[string]string
	// Labels, Taints and InstanceTypes are what EKS says of it.
	Labels        map[string]string
	Taints        []ekstypes.Taint
	InstanceTypes []string
}

type groupState struct {
	nodeGroups map[string]Group
	// stalled makes the groups unable to launch.
	stalled bool
	// members has, by instance ID, those that moto takes to be in service and are not simply so.
	members map[string]*member
	// unapplied is, by group, the change of size that moto has not been told of.
	unapplied map[string]int32
	// frozen repeats the last description of the groups.
	frozen    bool
	described reply
}

func newGroupState() groupState {
	return groupState{nodeGroups: map[string]Group{}, members: map[string]*member{}, unapplied: map[string]int32{}}
}

// StallGroups makes every group accept a larger size, and fail to launch.
func (c *Cloud) StallGroups() { c.locked(func() { c.stalled = true }) }

// FreezeGroups makes DescribeAutoScalingGroups repeat its last answer, as a slow replica would.
func (c *Cloud) FreezeGroups(on bool) { c.locked(func() { c.frozen = on }) }

// AddGroup makes the group, and returns its members' nodes.
func (c *Cloud) AddGroup(g Group) []providers.Node {
	c.locked(func() { c.nodeGroups[g.Name] = g })
	userData := fmt.Sprintf("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: application/node.eks.aws\n\n"+
		"spec:\n  cluster: {name: %s}\n  kubelet: {config: {maxPods: 29}, flags: [--node-labels=%s=%s]}\n--b--\n", cmp.Or(g.Cluster, Cluster), LabelNodeGroup, g.Name)
	_, err := c.EC2.CreateLaunchTemplate(c.t.Context(), &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &g.Name,
		LaunchTemplateData: &ec2types.RequestLaunchTemplateData{
			ImageId: aws.String(imageID(g.Name)), InstanceType: ec2types.InstanceType(cmp.Or(g.InstanceType, "m5.large")),
			UserData: aws.String(base64.StdEncoding.EncodeToString([]byte(userData))),
		},
	})
	require.NoError(c.t, err)
	if g.Zones == nil {
		g.Zones = []string{ZoneA}
	}
	tag := func(key, value string) types.Tag {
		return types.Tag{Key: &key, Value: &value, PropagateAtLaunch: aws.Bool(true)}
	}
	tags := []types.Tag{tag("kubernetes.io/cluster/"+cmp.Or(g.Cluster, Cluster), "owned")}
	if !g.SelfManaged {
		tags = append(tags, tag("eks:nodegroup-name", g.Name))
	}
	for key, value := range g.Tags {
		tags = append(tags, tag(key, value))
	}
	_, err = c.autoScaling.CreateAutoScalingGroup(c.t.Context(), &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &g.Name, MinSize: &g.Min, DesiredCapacity: &g.Size, MaxSize: &g.Max, AvailabilityZones: g.Zones,
		LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateName: &g.Name, Version: aws.String("1")},
		Tags:           tags,
	})
	require.NoError(c.t, err)
	for name, timeout := range g.Hooks {
		_, err = c.autoScaling.PutLifecycleHook(c.t.Context(), &autoscaling.PutLifecycleHookInput{
			AutoScalingGroupName: &g.Name, LifecycleHookName: &name, HeartbeatTimeout: aws.Int32(int32(timeout.Seconds())),
			LifecycleTransition: aws.String("autoscaling:EC2_INSTANCE_TERMINATING"),
		})
		require.NoError(c.t, err)
	}
	c.account.touch()
	return c.Members(g.Name)
}

func (c *Cloud) group(name string) types.AutoScalingGroup {
	reply, err := c.autoScaling.DescribeAutoScalingGroups(c.t.Context(), &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})
	require.NoError(c.t, err)
	require.Len(c.t, reply.AutoScalingGroups, 1)
	return reply.AutoScalingGroups[0]
}

// Members lists the nodes of a group's instances, oldest first.
func (c *Cloud) Members(name string) []providers.Node {
	var nodes []providers.Node
	for _, member := range c.group(name).Instances {
		node := NodeOf(ec2types.Instance{InstanceId: member.InstanceId, Placement: &ec2types.Placement{AvailabilityZone: member.AvailabilityZone}})
		node.Group = name
		nodes = append(nodes, node)
	}
	return nodes
}

// Size is a group's desired capacity.
func (c *Cloud) Size(name string) int {
	size := *c.group(name).DesiredCapacity
	c.locked(func() { size += c.unapplied[name] })
	return int(size)
}

// Grow adds a member to a group, as cluster-autoscaler would.
func (c *Cloud) Grow(name string) providers.Node {
	_, err := c.autoScaling.SetDesiredCapacity(c.t.Context(),
		&autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &name, DesiredCapacity: aws.Int32(*c.group(name).DesiredCapacity + 1)})
	require.NoError(c.t, err)
	c.account.touch()
	members := c.Members(name)
	return members[len(members)-1]
}

func (c *Cloud) describeGroups(k call) reply {
	if c.frozen {
		return c.described
	}
	c.described = c.forward(k).edited(func(root *element) {
		for _, group := range root.at("DescribeAutoScalingGroupsResult", "AutoScalingGroups").Children {
			desired, _ := strconv.Atoi(group.at("DesiredCapacity").Text)
			group.at("DesiredCapacity").Text = strconv.Itoa(desired + int(c.unapplied[group.at("AutoScalingGroupName").Text]))
			c.editGroup(group)
		}
	})
	return c.described
}

func (c *Cloud) describeActivities(k call) reply {
	if !c.stalled {
		return k.xmlReply("<Activities>%s</Activities>", c.terminationsUnderWay())
	}
	return k.xmlReply("<Activities><member><StatusCode>Failed</StatusCode><StatusMessage>There is no capacity in the zone.</StatusMessage></member></Activities>")
}

// findGroup is for the proxy's goroutines, which must not end a test.
func (c *Cloud) findGroup(k call, matches func(types.AutoScalingGroup) bool) (types.AutoScalingGroup, bool) {
	if reply, err := c.autoScaling.DescribeAutoScalingGroups(k.ctx, &autoscaling.DescribeAutoScalingGroupsInput{}); err == nil {
		if i := slices.IndexFunc(reply.AutoScalingGroups, matches); i >= 0 {
			return reply.AutoScalingGroups[i], true
		}
	}
	return types.AutoScalingGroup{}, false
}

func (c *Cloud) setDesiredCapacity(k call) reply {
	name := k.form.Get("AutoScalingGroupName")
	group, ok := c.findGroup(k, func(g types.AutoScalingGroup) bool { return *g.AutoScalingGroupName == name })
	parsed, _ := strconv.ParseInt(k.form.Get("DesiredCapacity"), 10, 32)
	desired := int32(parsed)
	switch {
	case !ok:
		return k.refuse("ValidationError", "AutoScalingGroup name not found")
	case desired > *group.MaxSize:
		return k.refuse("ValidationError", fmt.Sprintf("New SetDesiredCapacity value %d is above max value %d for the AutoScalingGroup.", desired, *group.MaxSize))
	case desired < *group.DesiredCapacity+c.unapplied[name]:
		c.t.Errorf("group %s was lowered to %d outright, so AWS would pick the instance to terminate", name, desired)
	case c.stalled:
		c.unapplied[name] = desired - *group.DesiredCapacity
		return k.xmlReply("")
	case c.reuseWarm(k, group):
		return k.xmlReply("")
	}
	k.form.Set("DesiredCapacity", fmt.Sprint(desired-c.unapplied[name]))
	return c.forward(k)
}

// terminateMember takes the worst case for a member that is leaving already: the size falls again.
func (c *Cloud) terminateMember(k call) reply {
	id, shrink := k.form.Get("InstanceId"), k.form.Get("ShouldDecrementDesiredCapacity") == "true"
	group, ok := c.findGroup(k, func(g types.AutoScalingGroup) bool {
		return slices.ContainsFunc(g.Instances, func(member types.Instance) bool { return *member.InstanceId == id })
	})
	switch {
	case !ok:
		return k.refuse("ValidationError", "Instance Id not found - No managed instance found for instance ID: "+id)
	case shrink && *group.DesiredCapacity+c.unapplied[*group.AutoScalingGroupName] <= *group.MinSize:
		return k.refuse("ValidationError", "Terminating instance without replacement will violate group's min size constraint.")
	}
	m := c.member(*group.AutoScalingGroupName, id)
	if m.state == types.LifecycleStateWarmedStopped {
		return k.refuse("ValidationError", "The instance is in a warm pool.")
	}
	if shrink {
		c.unapplied[m.group]--
		m.uncounted = true
	}
	if c.hold(m, time.Now()); len(m.hooks) > 0 {
		return k.xmlReply("")
	}
	return c.endMember(k, id)
}

func (c *Cloud) describeNodegroup(k call) reply {
	group, ok := c.nodeGroups[path.Base(k.request.URL.Path)]
	if !ok {
		return k.refuse("ResourceNotFoundException", "No node group found")
	}
	capacityType, taints := ekstypes.CapacityTypesOnDemand, []map[string]any{}
	if group.Spot {
		capacityType = ekstypes.CapacityTypesSpot
	}
	for _, taint := range group.Taints {
		taints = append(taints, map[string]any{"key": taint.Key, "value": taint.Value, "effect": taint.Effect})
	}
	return jsonReply(map[string]any{"nodegroup": map[string]any{
		"nodegroupName": group.Name, "status": cmp.Or(group.Status, "ACTIVE"), "nodeRepairConfig": map[string]bool{"enabled": group.Repair},
		"capacityType": capacityType, "labels": group.Labels, "taints": taints, "instanceTypes": group.InstanceTypes,
	}})
}
