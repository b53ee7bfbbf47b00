//go:build e2e

package awsmock

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// refusalState is what makes EC2 turn calls away, beside shortages.
type refusalState struct {
	downZone      string
	templateQuota *int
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
	if c.templateQuota == nil {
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
