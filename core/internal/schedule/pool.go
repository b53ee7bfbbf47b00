package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/nodelabels"
	"github.com/tenure-project/tenure/providers"
)

// Pool is what a TenurePool can launch, and what its nodes cost. It outlives models, and remembers what they work out about it.
type Pool struct {
	Name string
	// Used and Nodes count against the limits already. A model counts its own launches on top.
	Used  view.Resources
	Nodes int
	// Held counts the places that are taken in each capacity reservation, by any pool. Pools share the one map.
	// In a pool of groups, it counts their members.
	Held map[string]int
	// Brief holds the reservations that end too soon to be worth a Move.
	Brief map[string]bool
	// Avoid holds the offerings that cannot be launched just now.
	Avoid map[providers.Choice]bool
	// Suspect ranks the offerings that resemble a failed launch. Place uses one only for pods that no lower rank can hold, and a Move never does.
	Suspect map[providers.Choice]int
	// tolerated is the highest rank that the request under way may use.
	tolerated int

	launch       v1alpha1.LaunchSpec
	requirements requirements
	prices       Prices
	lessons      Lessons
	reservations []providers.Offering
	limits       []amount
	// offers meet the requirements, cheapest first.
	offers   []*offer
	byChoice map[providers.Choice]*providers.Offering
	// byGroup has the offerings that are groups. If there are any, the rest only give prices.
	byGroup map[string]*providers.Offering
	// anyZone has the cheapest of each type and capacity type.
	anyZone map[providers.Choice]*providers.Offering
	// devices are those that the provider states, by instance type.
	devices map[string][]providers.Devices
	// results caches, by a predicate's id, whether each offer passes it.
	results map[string][]bool
	// original is the node that a pool made by likeNode copies.
	original *view.Node
}

// offer is an offering as a node of the pool.
type offer struct {
	*providers.Offering
	traits
	allocatable view.Resources
	pool        *Pool
	index       int
	// missed is what it is expected to gain, although the last node of its type did not.
	missed []v1alpha1.Miss
}

type amount struct {
	name     corev1.ResourceName
	quantity int64
}

// unnamed is the hostname of a node that does not exist yet. No real one has it.
const unnamed = view.OwnValue

// NewPool keeps the offerings that meet the requirements. With no launch, it only knows prices.
func NewPool(name string, launch *v1alpha1.LaunchSpec, offerings []providers.Offering) *Pool {
	return Prices(nil).NewPool(name, launch, offerings)
}

// NewPool makes a pool that pays these prices for the provider's offerings.
func (ps Prices) NewPool(name string, launch *v1alpha1.LaunchSpec, offerings []providers.Offering) *Pool {
	offerings = ps.Apply(offerings)
	p := &Pool{
		Name: name, prices: ps, Held: map[string]int{}, results: map[string][]bool{},
		byChoice: map[providers.Choice]*providers.Offering{}, anyZone: map[providers.Choice]*providers.Offering{},
		byGroup: map[string]*providers.Offering{}, devices: map[string][]providers.Devices{},
	}
	if launch != nil {
		p.setLaunch(*launch)
	}
	sorted := make([]*providers.Offering, len(offerings))
	for i := range offerings {
		if sorted[i] = &offerings[i]; offerings[i].Group != "" {
			p.byGroup[offerings[i].Group] = sorted[i]
		}
	}
	slices.SortStableFunc(sorted, func(a, b *providers.Offering) int {
		return cmp.Or(cmp.Compare(a.Price, b.Price), cmp.Compare(a.InstanceType, b.InstanceType), cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.CapacityType, b.CapacityType),
			cmp.Compare(a.Reservation, b.Reservation))
	})
	for _, offering := range sorted {
		choice := offering.Choice()
		if p.byChoice[choice] = offering; len(offering.Devices) > 0 {
			p.devices[offering.InstanceType] = offering.Devices
		}
		if choice.Zone, choice.Reservation = "", ""; p.anyZone[choice] == nil {
			p.anyZone[choice] = offering
		}
		if launch == nil || len(p.byGroup) > 0 && offering.Group == "" || offering.ByRequest && !namesCapacityType(p.launch.Requirements) {
			continue
		}
		t := traits{labels: p.labelsOf(offering), taints: p.TaintsOf(*offering), varies: offering.Varies, scarce: offering.LastResort && offering.Reservation != ""}
		if p.allows(offering, t) {
			p.add(offering, t, view.ResourcesOf(offering.Allocatable))
		}
	}
	// A pool that has no other offerings was meant to launch these.
	if slices.ContainsFunc(p.offers, func(o *offer) bool { return !o.LastResort }) {
		for _, o := range p.offers {
			o.lastResort = o.LastResort
		}
	}
	return p
}

func (p *Pool) setLaunch(launch v1alpha1.LaunchSpec) {
	p.launch, p.requirements = launch, newRequirements(launch.Requirements)
	limits := view.ResourcesOf(launch.Limits)
	for _, name := range slices.Sorted(maps.Keys(launch.Limits)) {
		p.limits = append(p.limits, amount{name, limits.Get(name)})
	}
}

func (p *Pool) add(offering *providers.Offering, t traits, allocatable view.Resources) {
	p.offers = append(p.offers, &offer{Offering: offering, traits: t, allocatable: allocatable, pool: p, index: len(p.offers)})
	if offering.Reservation != "" {
		p.reservations = append(p.reservations, *offering)
	}
}

// likeNode makes a pool whose one offer is a copy of the node. The caller has taken out what is particular to that.
func likeNode(c *view.Cluster, node *view.Node) *Pool {
	p := NewPool("", nil, nil)
	p.original = node
	copied := traits{labels: withHostname(node.Labels, unnamed), taints: node.Taints}
	// A broken node may have stopped showing the devices that its pods hold.
	allocatable := node.Allocatable.AtLeast(view.Resources{Others: c.Allotted(node.Name).Others})
	p.add(&providers.Offering{Price: 1, VolumeLimits: volumeLimitsOf(c, node.Name)}, copied, allocatable)
	return p
}

func withHostname(labels map[string]string, hostname string) map[string]string {
	named := make(map[string]string, len(labels)+1)
	maps.Copy(named, labels)
	named[corev1.LabelHostname] = hostname
	return named
}

func (p *Pool) labelsOf(offering *providers.Offering) map[string]string {
	labels := withHostname(offering.Labels, unnamed)
	maps.Copy(labels, p.launch.Labels)
	if offering.Group == "" {
		labels[v1alpha1.LabelPool] = p.Name
	}
	return labels
}

// Empty reports whether no offering meets the requirements.
func (p *Pool) Empty() bool { return len(p.offers) == 0 }

// Choices names the offerings that meet the requirements.
func (p *Pool) Choices() []providers.Choice {
	choices := make([]providers.Choice, len(p.offers))
	for i, o := range p.offers {
		choices[i] = o.Choice()
	}
	return choices
}

// Offering finds one by name, whether or not it meets the requirements.
func (p *Pool) Offering(choice providers.Choice) (providers.Offering, bool) {
	if offering := cmp.Or(p.byGroup[choice.Group], p.byChoice[choice]); offering != nil {
		return *offering, true
	}
	return providers.Offering{}, false
}

func choiceOfNode(node *view.Node) providers.Choice {
	return providers.Choice{
		InstanceType: node.InstanceType(), Zone: node.Zone(), CapacityType: cmp.Or(node.CapacityType(), providers.OnDemand), Reservation: node.Labels[providers.LabelReservation],
	}
}

// Price is what the node costs an hour, if the provider lists its type or the pool states its price.
func (p *Pool) Price(node *view.Node) (float64, bool) {
	if offering := p.offeringOf(node); offering != nil {
		return offering.Price, true
	}
	return p.prices.Stated(node)
}

// offeringOf is the node's own offering, or else one of its type in another zone. It may be nil, as for a Windows node among Linux offerings.
func (p *Pool) offeringOf(node *view.Node) *providers.Offering {
	choice := choiceOfNode(node)
	exact := p.byChoice[choice]
	choice.Zone, choice.Reservation = "", ""
	if offering := cmp.Or(exact, p.anyZone[choice]); offering != nil && nodelabels.Windows(offering.Labels) == nodelabels.Windows(node.Labels) {
		return offering
	}
	return nil
}

// Adjust is what the pool pays for a node that Price does not know, given a guess at the provider's price.
func (p *Pool) Adjust(node *view.Node, listed float64) float64 {
	return p.prices.Of(node.Labels, node.CapacityType(), listed)
}

// Misfit says why the pool would no longer launch such a node, or returns "".
func (p *Pool) Misfit(node *view.Node) string {
	// A label that never reached the node would not reach its replacement either, so the offering's stands in.
	offering := cmp.Or(p.byChoice[choiceOfNode(node)], &providers.Offering{})
	labels := p.labelsOf(offering)
	maps.Copy(labels, node.Labels)
	if at := p.requirements.unmet(labels); at >= 0 {
		requirement := p.launch.Requirements[at]
		asked := strings.TrimSpace(fmt.Sprintf("%s %s", requirement.Operator, strings.Join(requirement.Values, ", ")))
		if value, found := labels[requirement.Key]; found {
			return fmt.Sprintf("its label %s is %s, and the pool requires %s", requirement.Key, value, asked)
		}
		return fmt.Sprintf("it has no label %s, and the pool requires %s", requirement.Key, asked)
	}
	if offering.ByRequest && !namesCapacityType(p.launch.Requirements) {
		return fmt.Sprintf("its capacity type is %s, which the pool's requirements do not ask for", offering.CapacityType)
	}
	return ""
}

// Like finds the offering that could be launched now and is most like the node.
func (p *Pool) Like(node *view.Node) (providers.Offering, bool) {
	var best *offer
	var bestRank []int64
	for _, o := range p.offers {
		if p.Avoid[o.Choice()] || p.exceeded(o, usage{}) != "" || o.isReserved() && o.places(nil) <= 0 {
			continue
		}
		if rank := append([]int64{int64(p.Suspect[o.Choice()])}, differences(o, node)...); best == nil || slices.Compare(rank, bestRank) < 0 {
			best, bestRank = o, rank
		}
	}
	if best == nil {
		return providers.Offering{}, false
	}
	return *best.Offering, true
}

// differences lists the differences, gravest first.
func differences(o *offer, node *view.Node) []int64 {
	differs := func(a, b string) int64 { return int64(max(cmp.Compare(a, b), cmp.Compare(b, a))) }
	choice, shortfall := choiceOfNode(node), int64(0)
	if o.InstanceType != choice.InstanceType {
		for name := range node.Allocatable.List() {
			// An offering's allocatable is an estimate, so a few percent say nothing.
			if has := node.Allocatable.Get(name); has > 0 && name != corev1.ResourcePods && name != corev1.ResourceEphemeralStorage {
				shortfall += max(95-int64(100*float64(o.allocatable.Get(name))/float64(has)), 0)
			}
		}
	}
	return []int64{
		differs(o.labels[corev1.LabelArchStable], node.Labels[corev1.LabelArchStable]), shortfall,
		differs(o.Zone, choice.Zone), differs(o.CapacityType, choice.CapacityType), differs(o.InstanceType, choice.InstanceType),
	}
}

// usage is what a model's launches take of a pool's limits.
type usage struct {
	view.Resources
	nodes int64
}

func (u usage) of(name corev1.ResourceName) int64 {
	if name == v1alpha1.LimitNodes {
		return u.nodes
	}
	return u.Get(name)
}

func (o *offer) usage() usage { return usage{o.pool.Counted(o.InstanceType, o.allocatable), 1} }

func (p *Pool) headroom(limit amount, launched usage) int64 {
	return limit.quantity - usage{p.Used, int64(p.Nodes)}.of(limit.name) - launched.of(limit.name)
}

// exceeded names a limit that one more of the offer would pass, or returns "".
func (p *Pool) exceeded(o *offer, launched usage) corev1.ResourceName {
	for _, limit := range p.limits {
		if use := o.usage().of(limit.name); use > 0 && use > p.headroom(limit, launched) {
			return limit.name
		}
	}
	return ""
}
