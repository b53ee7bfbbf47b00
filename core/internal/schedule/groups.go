package schedule

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/providers"
)

// A group picks the zone and the type of each new member. A pod counts on one only if it could run there whatever the group
// picks. Otherwise the group would be raised again and again for a pod that none of its new nodes suits.

// always reports whether the test passes for each value that a varying label may get.
func (t traits) always(test func(traits) bool) bool {
	if len(t.varies) == 0 {
		return test(t)
	}
	picked := t
	picked.labels, picked.varies = maps.Clone(t.labels), nil
	for key, values := range t.varies {
		if len(values) > 0 {
			picked.labels[key] = values[0]
		}
	}
	for key, values := range t.varies {
		for _, value := range slices.Backward(values) {
			if picked.labels[key] = value; !test(picked) {
				return false
			}
		}
	}
	return test(picked)
}

// sometimes reports whether the test passes for some value of a varying label, and names that label.
func (t traits) sometimes(test func(traits) bool) (key string, passes bool) {
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(t.varies))) {
		for _, value := range t.varies[key] {
			picked := t
			picked.labels, picked.varies = maps.Clone(t.labels), maps.Clone(t.varies)
			picked.labels[key] = value
			if delete(picked.varies, key); test(picked) {
				return key, true
			}
		}
	}
	return "", false
}

// allows reports whether a node of the offering would meet the pool's requirements.
func (p *Pool) allows(offering *providers.Offering, t traits) bool {
	if offering.Group != "" {
		// A group's nodes lack Tenure's label, but it is the usual way to ask for a capacity type.
		t.labels = labels.Merge(labels.Set{providers.LabelCapacityType: offering.CapacityType}, t.labels)
	}
	return t.always(func(t traits) bool { return p.requirements.unmet(t.labels) < 0 })
}

// TaintsOf returns the taints that a node of the offering keeps: the pool's, or its group's less those that the pool says are lifted.
func (p *Pool) TaintsOf(offering providers.Offering) []corev1.Taint {
	if offering.Group == "" {
		return p.launch.Taints
	}
	return slices.DeleteFunc(slices.Clone(offering.Taints), func(taint corev1.Taint) bool {
		return slices.ContainsFunc(p.launch.StartupTaints, func(startup corev1.Taint) bool { return startup.MatchTaint(&taint) })
	})
}

// leftToChance says which of the pool's groups could serve the pod, if only it picked the right value of a label. It is "" if none could.
func leftToChance(pool *Pool, c *class) string {
	for _, o := range pool.offers {
		suits := func(t traits) bool {
			return !slices.ContainsFunc(c.predicates, func(each *predicate) bool { return !each.passes(t) })
		}
		why := func(key, needs string) string {
			remedy := "give it a group with one value of that label"
			if key == corev1.LabelTopologyZone {
				remedy = "give each zone a group of its own"
			}
			return fmt.Sprintf("group %s picks each new node's %s itself, so a raise might not suit %s: %s", o.Group, key, needs, remedy)
		}
		if len(o.varies) == 0 {
			continue
		}
		if at := slices.IndexFunc(c.predicates, func(each *predicate) bool { return !each.passes(o.traits) }); at >= 0 {
			if key, could := o.sometimes(suits); could {
				return why(key, c.predicates[at].about)
			}
		} else if at := slices.IndexFunc(c.required, func(r rule) bool { return o.varies[r.key] != nil }); at >= 0 {
			return why(c.required[at].key, fmt.Sprint("its ", c.required[at].kind))
		}
	}
	return ""
}
