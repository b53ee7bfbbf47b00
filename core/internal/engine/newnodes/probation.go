package newnodes

import (
	"fmt"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

// A roll can replace a whole pool before a slow fault shows on its first new node. So once a roll has brought in a kind of
// node that is untried, it gives up no more of the nodes that have proven to work until one of that kind has lasted too.

// nearDate is how soon after a probation a roll's date must be to outrank it. Waiting would only get more nodes forced.
const nearDate = 24 * time.Hour

// probation is a new node that a pool's rolls wait for. The zero value stands for none.
type probation struct {
	node  string
	until time.Time
}

// build is what a node was started from, in the provider's words and in the kubelet's. Either is empty if it is not known.
type build struct {
	pool           *pools.Pool
	image, osImage string
}

func (nn *Tracker) buildOf(m *fleet.Member) build {
	return build{m.Pool, nn.view.Image(m.Node), m.Node.OSImage}
}

// matches reports whether the other build is the same, as far as this one is known.
func (b build) matches(other build) bool {
	return (b.image == "" || b.image == other.image) && (b.osImage == "" || b.osImage == other.osImage)
}

// provenAt is when a node stops counting as new.
func (nn *Tracker) provenAt(m *fleet.Member) time.Time {
	since := m.Node.CreatedAt
	if launch := m.Status.Launch; launch != nil && launch.ReadyAt != nil {
		since = launch.ReadyAt.UTC()
	}
	return since.Add(nn.clock.Waits.RestraintReset)
}

func works(m *fleet.Member) bool { return m.InService() && m.Node.Ready() && !m.Faulted() }

// provenBy reports whether the finding would give up, of its own accord, a node that has proven to work by then.
func (nn *Tracker) provenBy(m *fleet.Member, f *decision.Finding, at time.Time) bool {
	return f.Mode != v1alpha1.Forceful && works(m) && !at.Before(nn.provenAt(m))
}

// canWait reports whether the node has pods to protect, and no date that is too near.
func (nn *Tracker) canWait(m *fleet.Member, f *decision.Finding, until time.Time) bool {
	return (f.By.IsZero() || f.By.Sub(until) >= nearDate) && !nn.fleet.Rules.Empty(m.Node)
}

// probationBlockers holds back the replacement of a proven node while an untried one is on probation.
func (nn *Tracker) probationBlockers(m *fleet.Member, f *decision.Finding) []decision.Blocker {
	if !nn.provenBy(m, f, nn.clock.Now()) {
		return nil
	}
	p := nn.probationOf(m.Pool)
	if p.until.IsZero() || !nn.canWait(m, f, p.until) {
		return nil
	}
	why := fmt.Sprintf("the new node %s is of an untried kind, and has yet to show that it stays healthy", p.node)
	return []decision.Blocker{{Kind: decision.Restraint, Name: m.Pool.Name, Cause: decision.Probation, Until: p.until, Why: why}}
}

// probationOf returns the longest probation among the nodes that rolls of the pool have launched.
// Nodes that were launched for pods are on none, or a pool that always has a young node would never roll.
func (nn *Tracker) probationOf(p *pools.Pool) probation {
	t := nn.byPool.Of(p)
	if t.probation != nil {
		return *t.probation
	}
	longest, now, tried := probation{}, nn.clock.Now(), map[build]time.Time{}
	for name := range nn.fleet.Launched {
		fresh := nn.newInRollOf(p, nn.view.Tenure(name))
		if fresh == nil {
			continue
		}
		b := nn.buildOf(fresh)
		if _, known := tried[b]; !known {
			tried[b] = nn.triedAt(b)
		}
		until := clock.Earliest(tried[b], nn.provenAt(fresh))
		if until.After(now) && (until.After(longest.until) || until.Equal(longest.until) && fresh.Node.Name < longest.node) {
			longest = probation{fresh.Node.Name, until}
		}
	}
	t.probation = &longest
	return longest
}

// newInRollOf returns the Tenure's node if it is still new, and was launched to replace a working node of the pool.
func (nn *Tracker) newInRollOf(p *pools.Pool, tenure *v1alpha1.Tenure) *fleet.Member {
	if tenure == nil || tenure.Status.Launch == nil || !fleet.FailedAt(&tenure.Status).IsZero() {
		return nil
	}
	fresh, old := nn.fleet.OfTenure(tenure), nn.view.Tenure(tenure.Status.Launch.Replaces)
	if fresh == nil || old == nil || old.Spec.Pool != p.Name || decision.PurposeOf(&old.Status) != decision.ForRoll ||
		!fresh.InService() || !nn.clock.Now().Before(nn.provenAt(fresh)) {
		return nil
	}
	return fresh
}

// triedAt is when the first working node of that build is proven, and zero if there is none.
// A node that has drifted differs from a new one in some way, so it proves nothing.
func (nn *Tracker) triedAt(b build) (at time.Time) {
	for _, m := range nn.fleet.In(b.pool) {
		if works(m) && m.DueFor(v1alpha1.Drifted) == nil && b.matches(nn.buildOf(m)) {
			at = clock.Earliest(at, nn.provenAt(m))
		}
	}
	return at
}
