package schedule

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/ec2prices"
	"github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/internal/nodelabels"
	"github.com/tenure-project/tenure/providers"
)

// reservedShare is the part of its price that a reserved machine counts for. It adds nothing
// to the bill, but of two reservations that would do, the cheaper should be used.
const reservedShare = 1e-6

// Prices are a pool's spec.prices. The zero value changes no price.
type Prices []priceRule

type priceRule struct {
	v1alpha1.PriceRule
	requirements requirements
	// onDemandOnly is the default, since a savings plan does not cover spot.
	onDemandOnly bool
}

// NewPrices takes rules that are valid.
func NewPrices(rules []v1alpha1.PriceRule) (prices Prices) {
	for _, rule := range rules {
		prices = append(prices, priceRule{rule, newRequirements(rule.Requirements), !namesCapacityType(rule.Requirements)})
	}
	return prices
}

// ruleFor returns the index of the rule that holds for a machine, or -1.
func (ps Prices) ruleFor(labels map[string]string, capacityType string) int {
	if capacityType = cmp.Or(capacityType, providers.OnDemand); len(ps) == 0 || capacityType == providers.Reserved {
		return -1
	}
	// A rule holds for an adopted node whichever tool labelled it.
	all := map[string]string{providers.LabelCapacityType: capacityType, karpenterapi.LabelCapacityType: capacityType}
	maps.Copy(all, labels)
	return slices.IndexFunc(ps, func(r priceRule) bool {
		return (!r.onDemandOnly || capacityType == providers.OnDemand) && r.requirements.unmet(all) < 0
	})
}

// Of is what a machine adds to the bill for an hour, given the provider's price.
func (ps Prices) Of(labels map[string]string, capacityType string, listed float64) float64 {
	if capacityType == providers.Reserved {
		return listed * reservedShare
	}
	if at := ps.ruleFor(labels, capacityType); at >= 0 {
		return ps[at].Apply(listed)
	}
	return listed
}

// RuleOf is the index of the rule that holds for the node, or -1.
func (ps Prices) RuleOf(node *view.Node) int { return ps.ruleFor(node.Labels, node.CapacityType()) }

// Stated is the node's price, if a rule gives one outright.
func (ps Prices) Stated(node *view.Node) (float64, bool) {
	if at := ps.RuleOf(node); at >= 0 && ps[at].Price != "" {
		return ps[at].Apply(0), true
	}
	return 0, false
}

// Apply returns the offerings at the prices that the pool pays.
func (ps Prices) Apply(offerings []providers.Offering) []providers.Offering {
	offerings = slices.Clone(offerings)
	for i, o := range offerings {
		// One that names no reservation cannot be counted, so it must not pass for free.
		if o.CapacityType != providers.Reserved || o.Reservation != "" {
			offerings[i].Price = ps.Of(o.Labels, o.CapacityType, o.Price)
		}
	}
	return offerings
}

// Unused lists the indexes of the rules that hold for none of the offerings.
func (ps Prices) Unused(offerings []providers.Offering) (unused []int) {
	used := map[int]bool{}
	for _, o := range offerings {
		used[ps.ruleFor(o.Labels, o.CapacityType)] = true
	}
	for i := range ps {
		if !used[i] {
			unused = append(unused, i)
		}
	}
	return unused
}

// requirements has one selector for each requirement, so that the one that is not met can be named.
type requirements []*nodeaffinity.LazyErrorNodeSelector

func newRequirements(written []corev1.NodeSelectorRequirement) (rs requirements) {
	for i := range written {
		term := corev1.NodeSelectorTerm{MatchExpressions: written[i : i+1]}
		rs = append(rs, nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}))
	}
	return rs
}

// unmet returns the index of the first requirement that the labels do not meet, or -1.
func (rs requirements) unmet(labels map[string]string) int {
	if len(rs) == 0 {
		return -1
	}
	node := traits{labels: labels}.asNode()
	return slices.IndexFunc(rs, func(requirement *nodeaffinity.LazyErrorNodeSelector) bool {
		met, _ := requirement.Match(node)
		return !met
	})
}

func namesCapacityType(written []corev1.NodeSelectorRequirement) bool {
	return slices.ContainsFunc(written, func(r corev1.NodeSelectorRequirement) bool {
		return slices.Contains(nodelabels.CapacityTypeKeys, r.Key)
	})
}

// MemberPrice is the price of a group's member where no provider can be asked: that of the catalogue, or else EC2's list price. It is 0 if neither has one.
func MemberPrice(member providers.Offering, catalog []providers.Offering) float64 {
	for _, o := range catalog {
		if o.Choice() == member.Choice() && nodelabels.Windows(o.Labels) == nodelabels.Windows(member.Labels) {
			return o.Price
		}
	}
	return ec2prices.Of(member.InstanceType, member.CapacityType, member.Labels)
}
