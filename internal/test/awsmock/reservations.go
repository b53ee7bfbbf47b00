//go:build e2e

package awsmock

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Reservation is a capacity reservation, of which moto knows nothing.
type Reservation struct {
	ID, InstanceType, Zone, Owner string
	Tags                          map[string]string
	// Count is its size, and Foreign how much of that others use.
	Count, Foreign int
	// State is active unless set.
	State                string
	Block, Interruptible bool
	EndsAt               time.Time
}

type reservationState struct {
	reservations map[string]Reservation
	// templates has the request that made each launch template, by name.
	templates map[string]url.Values
	// aimedAt has, by instance, the reservation that it was launched into.
	aimedAt map[string]string
}

// Reserve adds a reservation, or changes one.
func (c *Cloud) Reserve(r Reservation) {
	c.locked(func() {
		if c.reservations == nil {
			c.reservations, c.aimedAt = map[string]Reservation{}, map[string]string{}
		}
		r.State = cmp.Or(r.State, "active")
		c.reservations[r.ID] = r
	})
}

// LaunchOf returns the parameters of the fleet that launched the instance, and of its first launch template.
func (c *Cloud) LaunchOf(instanceID string) (fleet, template url.Values) {
	c.locked(func() {
		for _, made := range c.fleets {
			if strings.Contains(string(made.reply.body), instanceID) {
				fleet, _ = url.ParseQuery(made.parameters)
				template = c.templates[call{form: fleet}.markets()[0].template]
			}
		}
	})
	return fleet, template
}

func (c *Cloud) noteTemplate(k call) {
	if c.templates == nil {
		c.templates = map[string]url.Values{}
	}
	c.templates[k.form.Get("LaunchTemplateName")] = maps.Clone(k.form)
}

func (c *Cloud) freePlaces(k call, r Reservation) int {
	free := r.Count - r.Foreign
	instances, _ := c.describe(k.ctx)
	for _, instance := range instances {
		if c.aimedAt[*instance.InstanceId] == r.ID && instance.State.Name != "terminated" {
			free--
		}
	}
	return free
}

func (r Reservation) passes(k call) bool {
	for i := 1; k.form.Has(fmt.Sprintf("Filter.%d.Name", i)); i++ {
		name := k.form.Get(fmt.Sprintf("Filter.%d.Name", i))
		value := map[string]string{"owner-id": r.Owner, "state": r.State}[name]
		if key, isTag := strings.CutPrefix(name, "tag:"); isTag {
			value = r.Tags[key]
		}
		if !slices.Contains(k.list(fmt.Sprintf("Filter.%d.Value", i)), value) {
			return false
		}
	}
	ids := k.list("CapacityReservationId")
	return len(ids) == 0 || slices.Contains(ids, r.ID)
}

func (c *Cloud) describeReservations(k call) reply {
	if slices.ContainsFunc(k.list("CapacityReservationId"), func(id string) bool { return c.reservations[id].ID == "" }) {
		return k.refuse("InvalidCapacityReservationId.NotFound", "the capacity reservation does not exist")
	}
	set := branch("capacityReservationSet")
	for _, id := range slices.Sorted(maps.Keys(c.reservations)) {
		r := c.reservations[id]
		if !r.passes(k) {
			continue
		}
		item := branch("item", leaf("capacityReservationId", id), leaf("instanceType", r.InstanceType), leaf("availabilityZone", r.Zone),
			leaf("instancePlatform", "Linux/UNIX"), leaf("tenancy", "default"), leaf("state", r.State), leaf("interruptible", fmt.Sprint(r.Interruptible)),
			leaf("reservationType", map[bool]string{true: "capacity-block", false: "default"}[r.Block]),
			leaf("totalInstanceCount", fmt.Sprint(r.Count)), leaf("availableInstanceCount", fmt.Sprint(c.freePlaces(k, r))))
		if !r.EndsAt.IsZero() {
			item.Children = append(item.Children, leaf("endDate", r.EndsAt.UTC().Format(time.RFC3339)))
		}
		set.Children = append(set.Children, item)
	}
	return k.xmlReply("%s", set)
}

// launchReserved serves a fleet whose template names a reservation, and reports whether this one does.
func (c *Cloud) launchReserved(k call, market market) (answer reply, reserved bool) {
	r, reserved := c.reservations[c.templates[market.template].Get("LaunchTemplateData.CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId")]
	if !reserved {
		return answer, false
	}
	if r.State != "active" || c.freePlaces(k, r) <= 0 {
		failure := branch("item", leaf("errorCode", "ReservationCapacityExceeded"), leaf("errorMessage", "The reservation has no room."), market.asOverride())
		return k.xmlReply("<fleetId>fleet-empty</fleetId>%s<fleetInstanceSet/>", branch("errorSet", failure)), true
	}
	k.form.Set("TargetCapacitySpecification.DefaultTargetCapacityType", "on-demand")
	return c.launchIn(k, market, branch("errorSet")).edited(func(root *element) {
		c.aimedAt[root.at("fleetInstanceSet", "item", "instanceIds", "item").Text] = r.ID
	}), true
}

// addReservation shows an instance as in its reservation while that is active. Its target stays after that.
func (c *Cloud) addReservation(instance *element) {
	r, aimed := c.reservations[c.aimedAt[instance.at("instanceId").Text]]
	if !aimed {
		return
	}
	instance.Children = slices.DeleteFunc(instance.Children, func(child *element) bool {
		return strings.HasPrefix(child.XMLName.Local, "capacityReservation") || child.XMLName.Local == "instanceLifecycle"
	})
	instance.Children = append(instance.Children, branch("capacityReservationSpecification", branch("capacityReservationTarget", leaf("capacityReservationId", r.ID))))
	if r.State == "active" {
		instance.Children = append(instance.Children, leaf("capacityReservationId", r.ID))
	}
	if r.Block {
		instance.Children = append(instance.Children, leaf("instanceLifecycle", "capacity-block"))
	}
}
