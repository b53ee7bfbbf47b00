package v1alpha1

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// PriceRule says what some of a pool's machines really cost, as under a savings plan.
// +kubebuilder:validation:XValidation:rule="has(self.adjustment) != has(self.price)",message="give either adjustment or price"
// +kubebuilder:validation:XValidation:rule="!has(self.price) || has(self.requirements) && size(self.requirements) > 0",message="a price needs requirements that name the instance types that it is for"
type PriceRule struct {
	// Requirements choose the machines by their node labels. Unless one names the capacity type, the rule is for on-demand alone.
	// +kubebuilder:validation:MaxItems=100
	Requirements []corev1.NodeSelectorRequirement `json:"requirements,omitempty"`
	// Adjustment changes the provider's price by a percentage, such as -28% or +10%.
	// +kubebuilder:validation:Pattern=`^(-[0-9]{1,2}|\+[0-9]{1,4})(\.[0-9]{1,6})?%$`
	Adjustment string `json:"adjustment,omitempty"`
	// Price replaces the provider's price for an hour, such as "0.05".
	// +kubebuilder:validation:Pattern=`^[0-9]{1,9}(\.[0-9]{1,10})?$`
	Price string `json:"price,omitempty"`
}

// Apply returns what a machine costs under a valid rule, given the provider's price.
func (r PriceRule) Apply(listed float64) float64 {
	if price, err := strconv.ParseFloat(r.Price, 64); err == nil {
		return price
	}
	percent, _ := strconv.ParseFloat(strings.TrimSuffix(r.Adjustment, "%"), 64) // Validate has checked it.
	return listed * (100 + percent) / 100
}

const maxPriceRules = 100

var (
	adjustmentPattern = regexp.MustCompile(`^[-+][0-9]{1,4}(\.[0-9]{1,6})?%$`)
	pricePattern      = regexp.MustCompile(`^[0-9]{1,9}(\.[0-9]{1,10})?$`)
)

func (f *faults) prices(rules []PriceRule) {
	// At a price of 0 the largest machine would look as cheap as the smallest, and any number of them could be launched.
	const notFree = "would make machines free: give what they cost, or name a capacity reservation in spec.providerConfig"
	f.atMost("spec.prices", len(rules), maxPriceRules)
	for i, rule := range rules[:min(len(rules), maxPriceRules)] {
		field := fmt.Sprintf("spec.prices[%d]", i)
		f.requirements(field+".requirements", rule.Requirements)
		switch {
		case (rule.Adjustment == "") == (rule.Price == ""):
			f.add(field, `give either adjustment, such as "-28%%", or price, such as "0.05"`)
		case rule.Adjustment != "" && !adjustmentPattern.MatchString(rule.Adjustment):
			f.add(field+".adjustment", `%.40q is not allowed: give a percentage with its sign, such as "-28%%" or "+10%%"`, rule.Adjustment)
		case rule.Adjustment != "" && rule.Apply(1) <= 0:
			f.add(field+".adjustment", "%q is 100%% off or more, which %s", rule.Adjustment, notFree)
		case rule.Adjustment != "":
		case !pricePattern.MatchString(rule.Price):
			f.add(field+".price", `%.40q is not allowed: give the price of an hour as a number with no unit, such as "0.05"`, rule.Price)
		case rule.Apply(1) == 0:
			f.add(field+".price", "%q %s", rule.Price, notFree)
		case len(rule.Requirements) == 0:
			f.add(field+".price", "would be that of every size of machine: add requirements that name its instance types, or give adjustment")
		}
	}
}
