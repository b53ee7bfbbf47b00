package core

import (
	"cmp"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/ec2prices"
	"github.com/tenure-project/tenure/providers"
)

// priceList knows what the engine does not: a provider that only copies nodes lists no offerings.
// It has no part in any decision.
type priceList struct {
	// catalog is nil where none was given.
	catalog  *schedule.Pool
	warnings []string
}

func newPriceList(catalog []providers.Offering) *priceList {
	if len(catalog) == 0 {
		return &priceList{}
	}
	return &priceList{catalog: schedule.NewPool("", nil, catalog)}
}

// complete gives the saving of a node that consolidation would remove, if the engine could not.
func (l *priceList) complete(f *Finding, node *view.Node) {
	switch {
	case !f.Reason.Consolidates() || f.Action != v1alpha1.Remove || f.Saving != 0 || node == nil:
	case l.catalog != nil:
		f.Saving, _ = l.catalog.Price(node)
	case cmp.Or(node.CapacityType(), providers.OnDemand) == providers.OnDemand:
		if f.Saving = ec2prices.OnDemand()[node.InstanceType()]; f.Saving > 0 {
			l.warnings = []string{"the saving is at EC2's list prices in us-east-1: give --catalog for those of your region, and for spot"}
		}
	}
}
