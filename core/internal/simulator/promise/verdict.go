package promise

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/sdk"
)

// sameAs reports whether a later answer leaves the node as sick and as due as it was. Losing one of several repairs does.
func (a Answer) sameAs(other Answer) bool {
	added := slices.ContainsFunc(other.Repair, func(x sdk.RepairVerdict) bool { return !hasVerdict(a.Repair, x) })
	// The loss of one that overruled another may make the node sick.
	lost := slices.ContainsFunc(a.Repair, func(x sdk.RepairVerdict) bool {
		return (x.Action == sdk.Ignore || !x.Fallback) && !hasVerdict(other.Repair, x)
	})
	return (a.Err == nil) == (other.Err == nil) && !added && !lost &&
		slices.EqualFunc(a.Expiration, other.Expiration, func(x, y sdk.ExpirationVerdict) bool { return x.Mode == y.Mode && x.At == y.At })
}

func hasVerdict(verdicts []sdk.RepairVerdict, x sdk.RepairVerdict) bool {
	return slices.ContainsFunc(verdicts, func(y sdk.RepairVerdict) bool {
		return x.Action == y.Action && x.Condition == y.Condition && x.At == y.At && x.Fallback == y.Fallback
	})
}

// known returns what a controller had surely been told of a node before a time: nothing, if a plugin failed or has changed its answer since.
func (c *Checker) known(controller int, n *node, hook sdk.Hook, before time.Time) (said Answer) {
	tenure, _ := n.machine.tenure()
	if tenure == nil {
		return Answer{}
	}
	pool := c.pools[tenure.Spec.Pool].latest()
	if pool == nil || c.fleet(pool.Name).editedAt.After(before) {
		return Answer{}
	}
	for _, last := range c.lastAnswers(controller, pool, n.name, hook) {
		// An answer from before the node joined was about another of its name.
		if last.Err != nil || last.since.After(before) || last.at.Before(n.joinedAt) {
			return Answer{}
		}
		said.Repair, said.Expiration = append(said.Repair, last.Repair...), append(said.Expiration, last.Expiration...)
	}
	return said
}

// repairDue returns when the node's first repair falls due, or the zero time if it is not surely sick.
func (c *Checker) repairDue(controller int, n *node, before time.Time) (first time.Time) {
	if len(n.ailing) == 0 {
		return time.Time{}
	}
	verdicts := c.known(controller, n, sdk.HookRepair, before).Repair
	for _, v := range verdicts {
		overruled := slices.ContainsFunc(verdicts, func(other sdk.RepairVerdict) bool {
			return other.Condition == v.Condition && (other.Action == sdk.Ignore || v.Fallback && !other.Fallback)
		})
		// A slow plugin may still be answering for the node as it was before it turned Ready.
		outdated := v.Condition == string(corev1.NodeReady) && n.latest() != nil && apiserver.NodeReady(n.latest())
		if at := time.Unix(v.At, 0); !overruled && !outdated && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

// sick reports whether a controller knew, before a time, that the node had a repair ahead of it.
func (c *Checker) sick(controller int, n *node, before time.Time) bool {
	return !c.repairDue(controller, n, before).IsZero()
}

// expired reports whether the leader has been told that the node's time is up.
func (c *Checker) expired(n *node) bool {
	return slices.ContainsFunc(c.known(c.leader, n, sdk.HookExpiration, c.now()).Expiration, func(v sdk.ExpirationVerdict) bool {
		return v.At <= c.now().Add(-c.leeway()).Unix()
	})
}

// lifetime is a node's Forceful expiry.
type lifetime struct {
	// forcedAt is when its drain begins at the latest, and grace how long that takes.
	forcedAt time.Time
	grace    time.Duration
	// halfway is the middle of its life, before which it must not start early.
	halfway time.Time
}

const defaultGrace = time.Hour

// lifetimeOf goes by the earliest Forceful verdict.
func lifetimeOf(verdicts []sdk.ExpirationVerdict, pool *v1alpha1.TenurePool, n *node) (life lifetime, found bool) {
	for _, v := range verdicts {
		at := time.Unix(v.At, 0)
		if v.Mode != sdk.Forceful || found && !at.Before(life.forcedAt) {
			continue
		}
		life, found = lifetime{at, pool.Spec.Drain.GracePeriod.Or(defaultGrace), n.bornAt.Add(at.Sub(n.bornAt) / 2)}, true
		if v.GracePeriodSeconds != nil {
			life.grace = time.Duration(min(*v.GracePeriodSeconds, 1<<31)) * time.Second
		}
	}
	return life, found
}
