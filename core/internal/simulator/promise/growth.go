package promise

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// launchesASlot is how far retirements may grow a pool for each slot of its budget.
const launchesASlot = 3

// noteReplacement is for a launch that has just been stored. It is judged a moment later, when the rest of its step has been too.
func (c *Checker) noteReplacement(p *progress, tenure *v1alpha1.Tenure, horizon time.Time) {
	old := c.api.Tenures.Named(tenure.Status.Launch.Replaces)
	// A node that is lost, or will be whatever happens, has to be replaced beyond any budget.
	if old == nil || old.Status.Mode == v1alpha1.Forceful || c.mayBeDown(c.nodeOf(old), horizon) {
		return
	}
	f := c.fleet(tenure.Spec.Pool)
	p.replaces, p.forRepair, p.createdAt = c.progress[old.UID], old.Status.Reason == v1alpha1.Unhealthy, c.now()
	f.replacements = append(f.replacements, p)
	f.growthAlarm.Within(promptly)
}

// surplus reports whether a replacement and the node that it is for are both still there.
func (p *progress) surplus() bool {
	return in(p.latest(), v1alpha1.Launching, v1alpha1.Active, v1alpha1.Candidate) &&
		in(p.replaces.latest(), v1alpha1.Active, v1alpha1.Candidate, v1alpha1.Replacing, v1alpha1.Draining)
}

func (c *Checker) checkGrowth(f *fleet) {
	f.replacements = slices.DeleteFunc(f.replacements, func(p *progress) bool {
		gone := func(t *v1alpha1.Tenure) bool { return t == nil || in(t, v1alpha1.Terminating, v1alpha1.Retired) }
		return gone(p.latest()) || gone(p.replaces.latest())
	})
	recently := c.now().Add(-2 * promptly)
	pool, allowed := c.pools[f.name].latest(), 0
	if pool == nil || !c.unhindered(recently) {
		return
	}
	for version := range c.pools[f.name].since(recently) {
		if version != nil {
			allowed = max(allowed, launchesASlot*mostSlots(version, f.peak))
		}
	}
	// Repairs are counted apart from other retirements, so each may fill the budget.
	for _, repairs := range []bool{false, true} {
		standing := slices.DeleteFunc(slices.Clone(f.replacements), func(p *progress) bool {
			return p.forRepair != repairs || !p.surplus() || c.now().Sub(p.createdAt) > day || p.replaces.latest().Status.Mode == v1alpha1.Forceful
		})
		if len(standing) > allowed && pool.Spec.Launch != nil {
			// A pool that launches would have launched a node that pods need in any case.
			standing = slices.DeleteFunc(standing, func(p *progress) bool { return c.inUse(p.latest().Status.NodeName, c.now()) })
		}
		if len(standing) <= allowed {
			continue
		}
		// One large node may need more small ones than that.
		first, last := standing[0], standing[len(standing)-1]
		alone := last.createdAt.Sub(first.createdAt) < time.Minute && !slices.ContainsFunc(standing, func(p *progress) bool { return p.replaces != first.replaces })
		if !alone && last.createdAt.After(recently) {
			c.broke(BadNodes, "pool "+f.name, "it has %d replacements for nodes that are still there, and its budget allows %d", len(standing), allowed)
		}
	}
}

// mostSlots is the largest count that a pool's budgets give, for any reason and at any time.
func mostSlots(pool *v1alpha1.TenurePool, size int) int {
	most, always := 1, false
	for _, budget := range pool.Spec.Budgets {
		most = max(most, share(budget.Nodes.String(), size))
		always = always || len(budget.Reasons) == 0 && budget.Schedule == ""
	}
	if !always {
		most = max(most, share("10%", size))
	}
	return most
}

// overgrown reports whether the pool may have as many replacements for nodes that are still there as it is allowed.
func (c *Checker) overgrown(pool string) bool {
	standing := 0
	for _, tenure := range c.api.Tenures.List() {
		if launch := tenure.Status.Launch; launch != nil && tenure.Spec.Pool == pool && !in(tenure, v1alpha1.Retired) {
			if old := c.api.Tenures.Named(launch.Replaces); old != nil && !in(old, v1alpha1.Retired) {
				standing++
			}
		}
	}
	return standing >= launchesASlot
}
