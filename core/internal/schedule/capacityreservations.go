package schedule

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/providers"
)

// A capacity reservation has been paid for, so its offering ranks before the pool's others, for as many launches as it has places.

func (o *offer) isReserved() bool { return o.Reservation != "" }

// stockOf names the reservation or the group whose Count bounds the offering's launches. It is "" if none does.
func stockOf(o *providers.Offering) string {
	if o.Group != "" && o.Count > 0 {
		return o.Group
	}
	return o.Reservation
}

// Reservations lists the reserved offerings that meet the requirements.
func (p *Pool) Reservations() []providers.Offering { return p.reservations }

// Count adds a launch that no model has counted to the pool's use of its limits and reservations.
func (p *Pool) Count(offering providers.Offering) {
	p.Used, p.Nodes = p.Used.Plus(p.AllocatableOf(offering)), p.Nodes+1
	if id := stockOf(&offering); id != "" {
		p.Held[id]++
	}
}

// places is how many more of a counted offer there is room for, beside a model's own launches.
func (o *offer) places(launched map[string]int) int {
	return o.Count - o.pool.Held[stockOf(o.Offering)] - launched[stockOf(o.Offering)]
}

// hasPlace is false for a counted option that the request cannot have one more of.
func (p *placing) hasPlace(o *option) bool {
	return stockOf(o.Offering) == "" || o.places(p.reserved) > 0 && (!p.voluntary || !o.pool.Brief[o.Reservation])
}

// takePlace counts a launch against its reservation or group, or with a sign of -1, takes it off.
func (m *Model) takePlace(o *option, sign int) {
	if id := stockOf(o.Offering); id != "" {
		m.reserved[id] += sign
		m.record(func() { m.reserved[id] -= sign })
	}
}

// mayLaunchForNothing reports whether a reservation of the pool has a place left.
func (m *Model) mayLaunchForNothing(pool *Pool) bool {
	return slices.ContainsFunc(pool.reservations, func(o providers.Offering) bool { return (&offer{Offering: &o, pool: pool}).places(m.reserved) > 0 })
}

// launchPredicates are those that a launch for the class must pass. A reserved last resort, such as a
// machine with GPUs, cannot be bought again, so an ordinary pod never takes it, even if that leaves it pending.
func (p *placing) launchPredicates(c *class) []*predicate {
	// The minimum size of a pool that has no ordinary type is meant to be made of these.
	if !p.catalogue.hasScarce || c.requestsDevice() || p.idle && !p.catalogue.hasLastResort {
		return c.predicates
	}
	others := append(slices.Clone(c.predicates), p.predicates.get("not scarce", "what it requests: reserved GPUs are kept for pods that request or select them",
		func() func(traits) bool { return func(t traits) bool { return !t.scarce } }))
	if c.selectsNodes() && !slices.ContainsFunc(p.catalogue.setOf(others, c.rules.HostPorts).options, func(o *option) bool { return o.holds(c) }) {
		return c.predicates
	}
	return others
}

// allFor returns every option that may be launched for the class.
func (p *placing) allFor(c *class) *optionSet {
	return p.catalogue.setOf(p.launchPredicates(c), c.rules.HostPorts)
}

func (c *class) requestsDevice() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(c.need.Others)), func(name corev1.ResourceName) bool { return strings.Contains(string(name), "/") })
}

func (c *class) selectsNodes() bool {
	spec := c.rules.Spec
	return len(spec.NodeSelector) > 0 || spec.Affinity != nil && spec.Affinity.NodeAffinity != nil && spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil
}

// launchReservedOnly launches first for the pods that only a reservation can hold, or pods that could run anywhere would take its places.
func (p *placing) launchReservedOnly(waiting []*mover) []*mover {
	if len(waiting) == 0 || !p.canLaunch() || !p.catalogue.hasReserved {
		return waiting
	}
	return p.launchFirst(waiting, func(c *class) bool {
		set := p.allFor(c)
		return p.firstIn(set, c) != nil && !slices.ContainsFunc(set.options, func(o *option) bool { return !o.isReserved() && o.holds(c) && p.available(o) })
	})
}

// whyFull gives the remedies for a pod that only a full reservation or group would suit.
func whyFull(o *option, mv *mover) string {
	if o.Group != "" {
		return fmt.Sprintf("group %s is at its maximum size of %d: raise that", o.Group, o.Count)
	}
	why := fmt.Sprintf("capacity reservation %s is full: enlarge it, or let the pool and the pod use on-demand", o.Reservation)
	if mv.source != nil && mv.source.labels[providers.LabelReservation] == o.Reservation {
		why += ", or give the pool replacement: PreferLaunchFirst, so that the old node gives up its place first"
	}
	return why
}
