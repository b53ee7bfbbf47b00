package promise

import (
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// raisesGroup reports whether the pool launches by raising a group. A node that retires there is still replaced by a copy.
func raisesGroup(pool *v1alpha1.TenurePool) bool {
	return pool != nil && pool.Spec.Launch != nil && pool.Spec.Provider == "autoscaling"
}

// NoticeMember must be told of each machine that a pool's group has launched, after NoticeMachine.
// collectable reports whether the group could do without it just now.
func (c *Checker) NoticeMember(id, pool string, collectable func() bool) {
	if m := c.machine(id); m.groupPool == "" {
		m.groupPool = pool
		c.watchMember(m, c.now(), collectable)
	}
}

// watchMember looks at a group's machine until it joins. since is when it last was not Tenure's to collect.
func (c *Checker) watchMember(m *machine, since time.Time, collectable func() bool) {
	c.launches.checkBy(c.now().Add(time.Minute), func() {
		if m.ending() || m.node != nil {
			return
		}
		collects := func(pool *v1alpha1.TenurePool) bool { return raisesGroup(pool) && working(pool) }
		if !collectable() || !c.pools[m.groupPool].always(since, collects) || !c.hinderedUntil.Before(since) {
			since = c.now()
		}
		if c.now().Sub(since) > leakAfter {
			c.violated(Instances, m.name(), "it has run for %s with no Node, in a group that its pool raises", leakAfter)
		} else if c.pools[m.groupPool].ever(since, raisesGroup) {
			c.watchMember(m, since, collectable)
		}
	})
}

// mayCollect reports whether the machine is of a group that its pool raises.
func (c *observer) mayCollect(m *machine, horizon time.Time) bool {
	return m.groupPool != "" && c.pools[m.groupPool].ever(horizon, raisesGroup)
}
