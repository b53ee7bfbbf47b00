package engine

import (
	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// launchesPerSlot bounds how far retirements grow a pool, when other pods keep taking their room or they are called off.
const launchesPerSlot = 3

// mayGrow reports whether a retirement may launch more nodes, beside those that stand next to the nodes that they are to replace.
// With none standing any number may, since a large node can need many small ones.
func mayGrow(standing, more, slots int) bool {
	return more == 0 || standing == 0 || standing+more <= launchesPerSlot*max(1, slots)
}

// growthOf counts the pool's replacements whose old nodes are still there, with those that this step has decided on.
func (s *step) growthOf(p *pool) *int {
	t := s.tallyOf(p)
	if t.growth != nil {
		return t.growth
	}
	t.growth = new(0)
	for name := range s.launched {
		tenure := s.view.Tenure(name)
		if tenure == nil || tenure.Status.Launch == nil || !staysForNow(tenure) {
			continue
		}
		// A pool that launches would have launched a node that pods need in any case.
		old := s.view.Tenure(tenure.Status.Launch.Replaces)
		if old != nil && old.Spec.Pool == p.name && staysForNow(old) && (p.launch == nil || !tenure.Status.Launch.Kept) {
			*t.growth++
		}
	}
	return t.growth
}

func staysForNow(tenure *v1alpha1.Tenure) bool {
	return tenure.Status.Phase != v1alpha1.Terminating && tenure.Status.Phase != v1alpha1.Retired
}
