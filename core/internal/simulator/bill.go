package simulator

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

// This file has what the market knows of each pool's own prices, and of what has been paid for.

// terms are what a pool pays now.
type terms struct {
	written []v1alpha1.PriceRule
	prices  schedule.Prices
	adopts  labels.Selector
	// offerings are those that are not reserved, at these prices.
	offerings []providers.Offering
}

// FollowPool implements report.Prices.
func (m *market) FollowPool(pool *v1alpha1.TenurePool) (changed bool) {
	old := m.terms[pool.Name]
	if old != nil && reflect.DeepEqual(old.written, pool.Spec.Prices) {
		return false
	}
	t := &terms{written: pool.Spec.Prices, prices: schedule.NewPrices(pool.Spec.Prices)}
	t.adopts, _ = metav1.LabelSelectorAsSelector(pool.Spec.NodeSelector) // It has been checked.
	t.offerings = t.prices.Apply(slices.DeleteFunc(slices.Clone(m.byPool[pool.Name]), func(o providers.Offering) bool { return o.Reservation != "" }))
	m.terms[pool.Name] = t
	return true
}

// pricesFor returns those of the pool that launched the machine, or else of the first that adopts it.
func (m *market) pricesFor(machine sim.Machine) schedule.Prices {
	for _, name := range []string{machine.Pool, machine.Node.Labels[v1alpha1.LabelPool]} {
		if t := m.terms[name]; t != nil {
			return t.prices
		}
	}
	for _, name := range m.pools {
		if t := m.terms[name]; t != nil && t.adopts != nil && t.adopts.Matches(labels.Set(machine.Node.Labels)) {
			return t.prices
		}
	}
	return nil
}

// notePaidFor records that so much can be had for nothing, in a reservation or on a machine.
func (m *market) notePaidFor(name string, allocatable view.Resources, count int) {
	const leftOut = "reserved machines add nothing to the cost, since a reservation is paid for whether or not it is used"
	if !slices.Contains(m.warnings, leftOut) {
		m.warnings = append(m.warnings, leftOut)
	}
	m.available.AddPaidFor(name, allocatable, count)
}
