//go:build e2e

package awsmock

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/require"
)

// refusalState is what makes EC2 turn calls away, beside shortages.
type refusalState struct {
	downZone      string
	templateQuota *int
	// stateReasons are by instance, and freeAddresses by subnet.
	stateReasons  map[string]string
	freeAddresses map[string]int
}

// SetZoneDown fails each DescribeInstances that names no instance, or one in the zone, as EC2's API reference says. An empty zone ends that.
func (c *Cloud) SetZoneDown(zone string) { c.locked(func() { c.downZone = zone }) }

func (c *Cloud) touchesDownZone(k call, named []string) bool {
	if c.downZone == "" {
		return false
	}
	instances, err := c.describe(k.ctx)
	return err != nil || len(named) == 0 || slices.ContainsFunc(instances, func(instance types.Instance) bool {
		return *instance.Placement.AvailabilityZone == c.downZone && slices.Contains(named, *instance.InstanceId)
	})
}

// SetTemplateQuota limits the account's launch templates.
func (c *Cloud) SetTemplateQuota(most int) { c.locked(func() { c.templateQuota = &most }) }

func (c *Cloud) createLaunchTemplate(k call) reply {
	if c.noteTemplate(k); c.templateQuota == nil {
		return c.forward(k)
	}
	existing, err := c.EC2.DescribeLaunchTemplates(k.ctx, &ec2.DescribeLaunchTemplatesInput{})
	if err != nil {
		return k.refuse("InternalError", err.Error())
	}
	if len(existing.LaunchTemplates) >= *c.templateQuota {
		return k.refuse("MaxTemplateLimitExceeded", "the maximum number of launch templates has been reached")
	}
	return c.forward(k)
}

func leaf(name, text string) *element { return &element{XMLName: xml.Name{Local: name}, Text: text} }

func branch(name string, children ...*element) *element {
	return &element{XMLName: xml.Name{Local: name}, Children: children}
}

// asOverride is how a fleet's error names the market that it is for.
func (m market) asOverride() *element {
	return branch("launchTemplateAndOverrides", branch("overrides", leaf("instanceType", m.instanceType), leaf("availabilityZone", m.zone), leaf("subnetId", m.subnet)))
}

// NeverBootsTag is the key of a tag that keeps an instance from getting a kubelet.
const NeverBootsTag = "never-boots"

func neverBoots(instance types.Instance) bool {
	return slices.ContainsFunc(instance.Tags, func(tag types.Tag) bool { return *tag.Key == NeverBootsTag })
}

// Markets lists what the fleet that launched the instance asked for, as "type zone".
func (c *Cloud) Markets(instanceID string) (names []string) {
	c.locked(func() {
		for _, fleet := range c.fleets {
			if form, _ := url.ParseQuery(fleet.parameters); bytes.Contains(fleet.reply.body, []byte(instanceID)) {
				for _, market := range (call{form: form}).markets() {
					names = append(names, market.instanceType+" "+market.zone)
				}
			}
		}
	})
	return names
}

// EndFor terminates an instance as EC2 itself does, for a reason such as "Client.InternalError: Client error on launch".
func (c *Cloud) EndFor(instanceID, reason string) {
	c.locked(func() {
		if c.stateReasons == nil {
			c.stateReasons = map[string]string{}
		}
		c.stateReasons[instanceID] = reason
	})
	c.Lose(instanceID)
}

func (c *Cloud) addStateReason(instance *element) {
	if reason, found := c.stateReasons[instance.at("instanceId").Text]; found {
		code, _, _ := strings.Cut(reason, ":")
		instance.Children = slices.DeleteFunc(instance.Children, func(child *element) bool { return child.XMLName.Local == "stateReason" })
		instance.Children = append(instance.Children, branch("stateReason", leaf("code", code), leaf("message", reason)))
	}
}

// AddSubnet makes one more subnet that PoolConfig selects, at 10.0.block.0/24.
func (c *Cloud) AddSubnet(zone string, block int) string {
	made, err := c.EC2.CreateSubnet(c.t.Context(), &ec2.CreateSubnetInput{
		VpcId: &c.vpc, AvailabilityZone: &zone, CidrBlock: aws.String(fmt.Sprintf("10.0.%d.0/24", block)),
		TagSpecifications: tagged(types.ResourceTypeSubnet, map[string]string{ClusterTag: "shared"}),
	})
	require.NoError(c.t, err)
	return *made.Subnet.SubnetId
}

// SetFreeAddresses replaces the counts that DescribeSubnets gives, by subnet. Launches heed only shortages.
func (c *Cloud) SetFreeAddresses(counts map[string]int) {
	c.locked(func() { c.freeAddresses = counts })
}

func (c *Cloud) describeSubnets(k call) reply {
	return c.forward(k).edited(func(root *element) {
		for _, subnet := range root.at("subnetSet").Children {
			if count, found := c.freeAddresses[subnet.at("subnetId").Text]; found {
				subnet.at("availableIpAddressCount").Text = strconv.Itoa(count)
			}
		}
	})
}
