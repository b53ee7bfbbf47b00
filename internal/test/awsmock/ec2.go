//go:build e2e

package awsmock

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Shortage makes CreateFleet fail for some markets, inside a 200. An empty field matches all.
type Shortage struct {
	Zone, InstanceType, CapacityType, Subnet string
	// Code is InsufficientInstanceCapacity unless set.
	Code string
}

type ec2State struct {
	shortages []Shortage
	// fleets is by client token.
	fleets map[string]fleet
	// lagging keeps new instances out of DescribeInstances; hidden holds those.
	lagging bool
	hidden  map[string]bool
	// unlisted are left out of every DescribeInstances that does not name them.
	unlisted    map[string]bool
	reboots     map[string]int
	statuses    map[string]string
	templateAge time.Duration
	release     int
	refusalState
	reservationState
}

type fleet struct {
	parameters string
	reply      reply
}

func newEC2State() ec2State {
	return ec2State{
		fleets: map[string]fleet{}, hidden: map[string]bool{}, unlisted: map[string]bool{},
		reboots: map[string]int{}, statuses: map[string]string{},
	}
}

// SetShortages replaces the shortages.
func (c *Cloud) SetShortages(shortages ...Shortage) { c.locked(func() { c.shortages = shortages }) }

// Lag keeps the fleets' new instances out of DescribeInstances until it is switched off.
func (c *Cloud) Lag(on bool) {
	c.locked(func() {
		c.lagging = on
		clear(c.hidden)
	})
}

// Unlist keeps an instance out of listings, as EC2 does with a managed one. A call that names its ID still shows it.
func (c *Cloud) Unlist(instanceID string) { c.locked(func() { c.unlisted[instanceID] = true }) }

// AgeTemplates makes every launch template seem older.
func (c *Cloud) AgeTemplates(by time.Duration) { c.locked(func() { c.templateAge = by }) }

// Reboots counts an instance's reboots.
func (c *Cloud) Reboots(instanceID string) (count int) {
	c.locked(func() { count = c.reboots[instanceID] })
	return count
}

// Impair fails an instance's systemStatus, instanceStatus or attachedEbsStatus.
func (c *Cloud) Impair(instanceID, check string, since time.Time) {
	c.locked(func() {
		c.statuses[instanceID] += fmt.Sprintf("<%[1]s><status>impaired</status><details><item><name>reachability</name><status>failed</status>"+
			"<impairedSince>%[2]s</impairedSince></item></details></%[1]s>", check, since.UTC().Format(time.RFC3339))
	})
}

// Schedule gives an instance a scheduled event.
func (c *Cloud) Schedule(instanceID, code string, at time.Time) {
	c.locked(func() {
		c.statuses[instanceID] += fmt.Sprintf("<eventsSet><item><code>%s</code><notBefore>%s</notBefore></item></eventsSet>", code, at.UTC().Format(time.RFC3339))
	})
}

func (c *Cloud) describe(ctx context.Context) ([]types.Instance, error) {
	reply, err := c.EC2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{})
	if err != nil {
		return nil, err
	}
	var instances []types.Instance
	for _, reservation := range reply.Reservations {
		instances = append(instances, reservation.Instances...)
	}
	return instances, nil
}

func (c *Cloud) describeInstances(k call) reply {
	named := k.list("InstanceId")
	switch {
	case c.touchesDownZone(k, named):
		return k.refuse("InternalError", "an internal error has occurred")
	case len(named) == 0:
		// Small pages, so that a caller that reads only the first is caught.
		k.form.Set("MaxResults", "5")
	case k.form.Has("MaxResults"):
		return k.refuse("InvalidParameterCombination", "instance IDs cannot be given with MaxResults")
	case slices.ContainsFunc(named, func(id string) bool { return c.hidden[id] }):
		return k.refuse("InvalidInstanceID.NotFound", "an instance does not exist")
	}
	return c.forward(k).edited(func(root *element) {
		for _, reservation := range root.at("reservationSet").Children {
			instances := reservation.at("instancesSet")
			instances.Children = slices.DeleteFunc(instances.Children, func(instance *element) bool {
				id := instance.at("instanceId").Text
				c.addStateReason(instance)
				c.addReservation(instance)
				return c.hidden[id] || c.unlisted[id] && len(named) == 0
			})
		}
	})
}

func (c *Cloud) describeInstanceStatus(k call) reply {
	ids := k.list("InstanceId")
	if len(ids) > 100 {
		return k.refuse("InvalidParameterValue", "more than 100 instance IDs")
	}
	var items strings.Builder
	for _, id := range ids {
		fmt.Fprintf(&items, "<item><instanceId>%s</instanceId>%s</item>", id, c.statuses[id])
	}
	return k.xmlReply("<instanceStatusSet>%s</instanceStatusSet>", items.String())
}

func (c *Cloud) describeLaunchTemplates(k call) reply {
	return c.forward(k).edited(func(root *element) {
		for _, template := range root.at("launchTemplates").Children {
			template.at("createTime").Text = time.Now().Add(-c.templateAge).UTC().Format(time.RFC3339)
		}
	})
}

// rebootInstances keeps the call from moto, which would revive a terminated instance.
func (c *Cloud) rebootInstances(k call) reply {
	for _, id := range k.list("InstanceId") {
		c.reboots[id]++
	}
	return k.xmlReply("<return>true</return>")
}

func (c *Cloud) createFleet(k call) reply {
	token, parameters := k.form.Get("ClientToken"), k.form.Encode()
	if len(token) > 64 {
		return k.refuse("InvalidParameterValue", "the client token is longer than 64 characters")
	}
	if earlier, ok := c.fleets[token]; ok {
		if earlier.parameters != parameters {
			return k.refuse("IdempotentParameterMismatch", "the client token was used with other parameters")
		}
		return earlier.reply
	}
	answer := c.launchFleet(k)
	if answer.status == http.StatusOK {
		c.fleets[token] = fleet{parameters: parameters, reply: answer}
	}
	return answer
}

// market is one override of a fleet.
type market struct {
	template, instanceType, zone, subnet string
	priority                             float64
}

func (k call) markets() []market {
	var markets []market
	for i := 1; ; i++ {
		config := fmt.Sprintf("LaunchTemplateConfigs.%d.", i)
		template := k.form.Get(config + "LaunchTemplateSpecification.LaunchTemplateName")
		if template == "" {
			slices.SortStableFunc(markets, func(a, b market) int { return cmp.Compare(a.priority, b.priority) })
			return markets
		}
		for j := 1; k.form.Has(fmt.Sprintf("%sOverrides.%d.InstanceType", config, j)); j++ {
			field := func(name string) string { return k.form.Get(fmt.Sprintf("%sOverrides.%d.%s", config, j, name)) }
			priority, _ := strconv.ParseFloat(field("Priority"), 64)
			markets = append(markets, market{template, field("InstanceType"), field("AvailabilityZone"), field("SubnetId"), priority})
		}
	}
}

// launchFleet picks the market, which moto does not, and has moto launch there.
func (c *Cloud) launchFleet(k call) reply {
	capacityType := k.form.Get("TargetCapacitySpecification.DefaultTargetCapacityType")
	failures := &element{XMLName: xml.Name{Local: "errorSet"}}
	for _, market := range k.markets() {
		if answer, reserved := c.launchReserved(k, market); reserved {
			return answer
		}
		short := slices.IndexFunc(c.shortages, func(s Shortage) bool {
			return cmp.Or(s.Zone, market.zone) == market.zone && cmp.Or(s.InstanceType, market.instanceType) == market.instanceType &&
				cmp.Or(s.CapacityType, capacityType) == capacityType && cmp.Or(s.Subnet, market.subnet) == market.subnet
		})
		if short < 0 {
			return c.launchIn(k, market, failures)
		}
		failures.Children = append(failures.Children, &element{XMLName: xml.Name{Local: "item"}, Children: []*element{
			{XMLName: xml.Name{Local: "errorCode"}, Text: cmp.Or(c.shortages[short].Code, "InsufficientInstanceCapacity")},
			{XMLName: xml.Name{Local: "errorMessage"}, Text: fmt.Sprintf("No %s %s in %s.", capacityType, market.instanceType, market.zone)},
			market.asOverride(),
		}})
	}
	return k.xmlReply("<fleetId>fleet-empty</fleetId>%s<fleetInstanceSet/>", failures)
}

func (c *Cloud) launchIn(k call, market market, failures *element) reply {
	const config = "LaunchTemplateConfigs.1."
	maps.DeleteFunc(k.form, func(key string, _ []string) bool { return strings.HasPrefix(key, "LaunchTemplateConfigs.") })
	maps.Copy(k.form, url.Values{
		config + "LaunchTemplateSpecification.LaunchTemplateName": {market.template},
		config + "LaunchTemplateSpecification.Version":            {"1"},
		config + "Overrides.1.InstanceType":                       {market.instanceType},
		config + "Overrides.1.AvailabilityZone":                   {market.zone},
		config + "Overrides.1.SubnetId":                           {market.subnet},
	})
	return c.forward(k).edited(func(root *element) {
		id := root.at("fleetInstanceSet", "item", "instanceIds", "item").Text
		c.hidden[id] = c.lagging
		root.Children = append(root.Children, failures)
	})
}
