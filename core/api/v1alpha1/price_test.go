package v1alpha1

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestPriceRules(t *testing.T) {
	small := []corev1.NodeSelectorRequirement{{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{"small"}}}
	for _, test := range []struct {
		rule  PriceRule
		price float64
		fault string
	}{
		{rule: PriceRule{Adjustment: "-28%"}, price: 1.44},
		{rule: PriceRule{Adjustment: "+12.5%"}, price: 2.25},
		{rule: PriceRule{Requirements: small, Price: "0.05"}, price: 0.05},
		{fault: "spec.prices[0]: give either adjustment"},
		{rule: PriceRule{Adjustment: "-28%", Price: "1"}, fault: "spec.prices[0]: give either adjustment"},
		{rule: PriceRule{Adjustment: "28%"}, fault: "give a percentage with its sign"},
		{rule: PriceRule{Adjustment: "-0.28"}, fault: "give a percentage with its sign"},
		{rule: PriceRule{Adjustment: "-128%"}, fault: "is 100% off or more"},
		{rule: PriceRule{Requirements: small, Price: "NaN"}, fault: "as a number with no unit"},
		{rule: PriceRule{Requirements: small, Price: "0"}, fault: "would make machines free"},
		{rule: PriceRule{Price: "1"}, fault: "add requirements"},
		{rule: PriceRule{Requirements: []corev1.NodeSelectorRequirement{{Key: "a", Operator: "Is"}}, Adjustment: "-1%"}, fault: "spec.prices[0].requirements[0]"},
	} {
		var f faults
		if f.prices([]PriceRule{test.rule}); test.fault != "" {
			assert.ErrorContains(t, errors.Join(f...), test.fault)
		} else if assert.Empty(t, f) {
			assert.InDelta(t, test.price, test.rule.Apply(2), 1e-9)
		}
	}
}
