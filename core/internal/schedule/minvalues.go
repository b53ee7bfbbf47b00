package schedule

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/providers"
)

// meetMinValues adds the cheapest further types that hold the launch's pods, until it names as many values of each label as its pool asks for.
// If too few do, the launch is made anyway: its pods would be down otherwise. premium is the most that the request lets them be dearer.
func (p *placing) meetMinValues(launch *Launch, r *room, premium float64) {
	own, wanted := r.option, r.option.pool.launch.MinValues
	if len(wanted) == 0 || p.like != nil || own.isReserved() {
		return
	}
	named, types := map[string]sets.Set[string]{}, sets.New[string]()
	for key := range wanted {
		named[key] = sets.New[string]()
	}
	// count notes the offering's values, and reports whether one of them was still needed.
	count := func(o *providers.Offering) (needed bool) {
		for key, values := range named {
			if value, has := o.Labels[key]; has && !values.Has(value) && values.Len() < int(wanted[key]) {
				values.Insert(value)
				needed = true
			}
		}
		return needed
	}
	// The cloud is asked for one capacity type at a time.
	for i, o := range launch.Offerings {
		if o.CapacityType == own.CapacityType {
			count(&launch.Offerings[i])
		}
	}
	for _, o := range p.alternatives(r, premium*own.Price) {
		listed := slices.ContainsFunc(launch.Offerings, func(other providers.Offering) bool { return other.Choice() == o.Choice() })
		if listed || o.Price < own.Price || o.CapacityType != own.CapacityType {
			continue
		}
		if count(o.Offering) || types.Has(o.InstanceType) {
			types.Insert(o.InstanceType)
			launch.Offerings = append(launch.Offerings, *o.Offering)
		}
	}
}
