package simulator

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/ec2prices"
	"github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/internal/nodelabels"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

const simProvider = "sim"

// market is what the pools can launch, and what machines cost. The sim cloud stands in for every provider.
type market struct {
	// standIn is the sim providerConfig of the pools that name another provider.
	standIn   json.RawMessage
	providers []string
	byPool    map[string][]providers.Offering
	prices    map[string]map[providers.Choice]providers.Offering
	pools     []string
	warnings  []string
	terms     map[string]*terms
	// listPrices means that EC2's serve for the machines that no pool knows. A catalogue takes their place.
	listPrices bool

	// available is every offering that a pool could launch or a node runs as, which is what the bound is over.
	available schedule.Market
	// floors are by the pool's name.
	floors map[string]floorCost
}

func configOf(pool *v1alpha1.TenurePool) json.RawMessage {
	if config := pool.Spec.ProviderConfig; config != nil {
		return config.Raw
	}
	return nil
}

func checkConfig(pool *v1alpha1.TenurePool) error {
	if pool.Spec.Provider != simProvider {
		return nil
	}
	_, err := sim.Offerings(configOf(pool))
	return err
}

func newMarket(s *scenario.Scenario, versions []scenario.PoolVersion, catalog []providers.Offering) (*market, error) {
	m := &market{byPool: map[string][]providers.Offering{}, prices: map[string]map[providers.Choice]providers.Offering{}, terms: map[string]*terms{}}
	m.listPrices = len(catalog) == 0
	var err error
	if m.standIn, err = standIn(catalog); err != nil {
		return nil, err
	}
	foreign, err := sim.Offerings(m.standIn)
	if err != nil {
		return nil, badinput.In("the catalogue", err)
	}
	for _, version := range versions {
		pool, offerings := version.Pool, foreign
		// A group launches only more of what it has.
		chooses := pool.Spec.Launch != nil && pool.Spec.Provider != scenario.Autoscaling
		if pool.Spec.Provider == simProvider {
			offerings, _ = sim.Offerings(configOf(pool)) // It has been checked.
		}
		if !slices.Contains(m.providers, pool.Spec.Provider) {
			m.providers = append(m.providers, pool.Spec.Provider)
		}
		if m.byPool[pool.Name] == nil && pool.Spec.Provider != simProvider && chooses && len(catalog) == 0 {
			m.warnings = append(m.warnings, fmt.Sprintf("pool %s launches made-up instance types: give --catalog for those of %s", pool.Name, pool.Spec.Provider))
		}
		if m.add(pool.Name, offerings); m.terms[pool.Name] == nil {
			m.FollowPool(pool)
		}
		if !chooses {
			continue
		}
		launchable := schedule.NewPool(pool.Name, pool.Spec.Launch, offerings)
		for _, offering := range schedule.NewPrices(pool.Spec.Prices).Apply(offerings) {
			switch {
			case launchable.Misfit(&view.Node{Labels: offering.Labels}) != "":
			case offering.Reservation != "":
				m.notePaidFor(offering.Reservation, view.ResourcesOf(offering.Allocatable), offering.Count)
			default:
				m.count(offering)
			}
		}
	}
	if len(s.Pools) > 1 {
		m.add("", foreign)
	}
	return m, nil
}

func (m *market) add(pool string, offerings []providers.Offering) {
	if m.byPool[pool] == nil {
		m.byPool[pool], m.prices[pool], m.pools = offerings, map[providers.Choice]providers.Offering{}, append(m.pools, pool)
	}
	for _, offering := range offerings {
		m.prices[pool][offering.Choice()] = offering
	}
}

func (m *market) count(offering providers.Offering) {
	m.available.Add(offering.InstanceType, view.ResourcesOf(offering.Allocatable), offering.Price)
}

// offerings lists what a pool can buy any number of, at the prices that it pays.
func (m *market) offerings(pool string) []providers.Offering {
	if t := m.terms[pool]; t != nil {
		return t.offerings
	}
	return m.byPool[pool]
}

// Price implements report.Prices. A machine that no pool launched has the price that the first pool to know its type gives.
func (m *market) Price(machine sim.Machine) (float64, bool) {
	choice := machine.Choice
	if capacityType := view.NewNode(machine.Node).CapacityType(); capacityType != "" && capacityType != providers.Reserved {
		choice.CapacityType = capacityType
	}
	if choice.CapacityType == providers.Reserved {
		if !m.available.HasPaidFor(choice.Reservation) {
			m.notePaidFor(machine.ID, view.ResourcesOf(machine.Node.Status.Allocatable), 1)
		}
		return 0, true
	}
	listed, known := m.listed(choice, machine.Node.Labels, append([]string{machine.Pool, machine.Node.Labels[v1alpha1.LabelPool]}, m.pools...))
	// The node is as it registered, so one that has outlived its reservation is still labelled reserved.
	node := view.NewNode(machine.Node)
	if node.CapacityType() == providers.Reserved {
		node.Labels = labels.Merge(node.Labels, labels.Set{providers.LabelCapacityType: providers.OnDemand, karpenterapi.LabelCapacityType: providers.OnDemand})
	}
	prices := m.pricesFor(machine)
	var price float64
	switch {
	case !known:
		price, known = prices.Stated(node)
	case listed.Labels != nil:
		// A rule looks at the offering's labels, as it does in the engine, and not at those that the pool or a person adds.
		price = prices.Of(listed.Labels, choice.CapacityType, listed.Price)
	default:
		price = prices.Of(node.Labels, choice.CapacityType, listed.Price)
	}
	if known {
		m.count(providers.Offering{
			InstanceType: choice.InstanceType, Zone: choice.Zone, CapacityType: choice.CapacityType,
			Allocatable: machine.Node.Status.Allocatable, Price: price,
		})
	}
	return price, known
}

// listed is the offering at the provider's price. It has no labels if only a list price is known.
func (m *market) listed(choice providers.Choice, nodeLabels map[string]string, pools []string) (providers.Offering, bool) {
	const listed = "EC2 instances have the list prices of us-east-1, in US dollars: give --catalog for those of your region, and for spot"
	for _, pool := range pools {
		if offering, known := m.prices[pool][choice]; known && nodelabels.Windows(offering.Labels) == nodelabels.Windows(nodeLabels) {
			return offering, true
		}
	}
	price := ec2prices.Of(choice.InstanceType, choice.CapacityType, nodeLabels)
	if !m.listPrices || price == 0 {
		return providers.Offering{}, false
	}
	if !slices.Contains(m.warnings, listed) {
		m.warnings = append(m.warnings, listed)
	}
	return providers.Offering{Price: price}, true
}

// standIn writes a catalogue as sim's providerConfig.
func standIn(catalog []providers.Offering) (json.RawMessage, error) {
	type instanceType struct {
		Name         string              `json:"name"`
		Zones        []string            `json:"zones"`
		Allocatable  corev1.ResourceList `json:"allocatable"`
		Price        float64             `json:"price"`
		SpotPrice    *float64            `json:"spotPrice,omitempty"`
		Labels       map[string]string   `json:"labels,omitempty"`
		VolumeLimits map[string]int      `json:"volumeLimits,omitempty"`
		LastResort   bool                `json:"lastResort,omitempty"`
	}
	var types []*instanceType
	known := map[[2]string]*instanceType{}
	for _, o := range catalog {
		t := known[[2]string{o.InstanceType, o.Zone}]
		if t == nil {
			t = &instanceType{Name: o.InstanceType, Zones: []string{o.Zone}, Allocatable: o.Allocatable, Price: o.Price, VolumeLimits: o.VolumeLimits, LastResort: o.LastResort}
			known[[2]string{o.InstanceType, o.Zone}], types = t, append(types, t)
		}
		if o.CapacityType == providers.Spot {
			t.SpotPrice = &o.Price
		} else {
			t.Price = o.Price
		}
		t.Labels = maps.Clone(o.Labels)
		// sim sets these itself, or they differ between the capacity types.
		for _, key := range []string{corev1.LabelInstanceTypeStable, corev1.LabelTopologyZone, providers.LabelCapacityType, "karpenter.sh/capacity-type"} {
			delete(t.Labels, key)
		}
	}
	return json.Marshal(map[string][]*instanceType{"instanceTypes": types})
}
