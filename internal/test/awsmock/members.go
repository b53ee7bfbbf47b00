//go:build e2e

package awsmock

import (
	"encoding/xml"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/providers"
)

// member is what a group does with an instance that moto does not: it holds it in a hook, warms it, or replaces it ahead of time.
type member struct {
	group string
	// state is empty while it is in service.
	state types.LifecycleState
	// uncounted means that moto's size includes it, and the group's does not.
	uncounted bool
	// hooks are those that still hold it, since heldAt.
	hooks  map[string]time.Duration
	heldAt time.Time
}

func (c *Cloud) member(group, id string) *member {
	if c.members[id] == nil {
		c.members[id] = &member{group: group}
	}
	return c.members[id]
}

func (c *Cloud) uncount(node providers.Node) *member {
	m := c.member(node.Group, path.Base(node.ProviderID))
	c.unapplied[m.group]--
	m.uncounted = true
	return m
}

func (c *Cloud) hold(m *member, since time.Time) {
	m.state, m.hooks, m.heldAt = types.LifecycleStateTerminatingWait, maps.Clone(c.nodeGroups[m.group].Hooks), since
}

// ScaleIn lowers a group's size by one as of that time, and the group picks that member. Its hooks hold it.
func (c *Cloud) ScaleIn(node providers.Node, at time.Time) {
	c.locked(func() { c.hold(c.uncount(node), at) })
}

// SetLifecycleState changes what its group says of a member.
func (c *Cloud) SetLifecycleState(node providers.Node, state types.LifecycleState) {
	c.locked(func() { c.member(node.Group, path.Base(node.ProviderID)).state = state })
}

// Warm scales a member in to its group's warm pool, and stops it. The next raise brings it back.
func (c *Cloud) Warm(node providers.Node) {
	c.locked(func() { c.uncount(node).state = types.LifecycleStateWarmedStopped })
	_, err := c.EC2.StopInstances(c.t.Context(), &ec2.StopInstancesInput{InstanceIds: []string{path.Base(node.ProviderID)}})
	require.NoError(c.t, err)
	c.account.touch()
}

// ScaleOut raises a group's size by one through the proxy, as cluster-autoscaler would.
func (c *Cloud) ScaleOut(name string) {
	_, err := autoscaling.NewFromConfig(*c.Config()).SetDesiredCapacity(c.t.Context(),
		&autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &name, DesiredCapacity: new(int32(c.Size(name) + 1))})
	require.NoError(c.t, err)
}

// Rebalance launches the replacement of a member that is at risk, with no change of size, and returns it.
func (c *Cloud) Rebalance(node providers.Node) (replacement providers.Node) {
	c.locked(func() {
		c.uncount(node)
		replacement = c.Grow(node.Group)
	})
	return replacement
}

// EditGroup changes the Status or the Refresh of a group.
func (c *Cloud) EditGroup(name string, edit func(*Group)) {
	c.locked(func() {
		g := c.nodeGroups[name]
		edit(&g)
		c.nodeGroups[name] = g
	})
}

func (e *element) set(name, text string, children ...*element) {
	e.Children = slices.DeleteFunc(e.Children, func(child *element) bool { return child.XMLName.Local == name })
	e.Children = append(e.Children, &element{XMLName: xml.Name{Local: name}, Text: text, Children: children})
}

func (c *Cloud) editGroup(described *element) {
	g := c.nodeGroups[described.at("AutoScalingGroupName").Text]
	described.set("CapacityRebalance", fmt.Sprint(g.Spot))
	if g.WarmPool {
		described.set("WarmPoolConfiguration", "", &element{XMLName: xml.Name{Local: "PoolState"}, Text: "Stopped"})
	}
	instances := described.at("Instances")
	for _, instance := range instances.Children {
		if m := c.members[instance.at("InstanceId").Text]; m != nil && m.state != "" {
			instance.set("LifecycleState", string(m.state))
		}
	}
	instances.Children = slices.DeleteFunc(instances.Children, func(instance *element) bool {
		return instance.at("LifecycleState").Text == string(types.LifecycleStateWarmedStopped)
	})
}

// withSpotMembers marks the members of spot groups in a DescribeInstances.
func (c *Cloud) withSpotMembers(describe func(call) reply) func(call) reply {
	inSpotGroup := func(tag *element) bool {
		return tag.at("key").Text == "aws:autoscaling:groupName" && c.nodeGroups[tag.at("value").Text].Spot
	}
	return func(k call) reply {
		return describe(k).edited(func(root *element) {
			for _, reservation := range root.at("reservationSet").Children {
				for _, instance := range reservation.at("instancesSet").Children {
					if slices.ContainsFunc(instance.at("tagSet").Children, inSpotGroup) {
						instance.set("instanceLifecycle", "spot")
					}
				}
			}
		})
	}
}

// reuseWarm answers a raise from the warm pool, if there is a member in it.
func (c *Cloud) reuseWarm(k call, group types.AutoScalingGroup) bool {
	for _, instance := range group.Instances {
		if m := c.members[*instance.InstanceId]; m != nil && m.state == types.LifecycleStateWarmedStopped {
			delete(c.members, *instance.InstanceId)
			c.unapplied[m.group]++
			_, err := c.EC2.StartInstances(k.ctx, &ec2.StartInstancesInput{InstanceIds: []string{*instance.InstanceId}})
			return err == nil
		}
	}
	return false
}

func (c *Cloud) terminationsUnderWay() string {
	var activities strings.Builder
	for id, m := range c.members {
		if len(m.hooks) > 0 {
			fmt.Fprintf(&activities, "<member><Description>Terminating EC2 instance: %s</Description><StartTime>%s</StartTime>"+
				"<StatusCode>MidTerminatingLifecycleAction</StatusCode></member>", id, m.heldAt.UTC().Format(time.RFC3339))
		}
	}
	return activities.String()
}

func (c *Cloud) completeHook(k call) reply {
	id, hook := k.form.Get("InstanceId"), k.form.Get("LifecycleHookName")
	m := c.members[id]
	if m == nil || m.state != types.LifecycleStateTerminatingWait || m.hooks[hook] == 0 {
		return k.refuse("ValidationError", "No active Lifecycle Action found with instance ID "+id)
	}
	if delete(m.hooks, hook); len(m.hooks) > 0 {
		return k.xmlReply("")
	}
	return c.endMember(k, id)
}

func (c *Cloud) endMember(k call, id string) reply {
	m := c.members[id]
	if delete(c.members, id); m.uncounted {
		c.unapplied[m.group]++
	}
	_, err := c.autoScaling.TerminateInstanceInAutoScalingGroup(k.ctx,
		&autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &id, ShouldDecrementDesiredCapacity: &m.uncounted})
	if err != nil {
		return k.refuse("InternalError", err.Error())
	}
	return k.xmlReply("")
}

func (c *Cloud) describeRefreshes(k call) reply {
	if status := c.nodeGroups[k.form.Get("AutoScalingGroupName")].Refresh; status != "" {
		return k.xmlReply("<InstanceRefreshes><member><Status>%s</Status></member></InstanceRefreshes>", status)
	}
	return k.xmlReply("<InstanceRefreshes/>")
}
