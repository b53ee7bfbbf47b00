package admit

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/internal/duration"
)

// This file holds a node's request against the limits of its pool's budgets.

// allowance is what a pool's budgets allow for one reason.
type allowance struct {
	// limits has the smallest first.
	limits pools.Limits
	// nodes is the most that they allow in the whole pool.
	nodes int
	// opensAt is when an allowance of zero ends, if that is in sight.
	opensAt time.Time
}

func (ad *Admission) allowanceUnder(p *pools.Pool, limits pools.Limits) allowance {
	size := ad.tallyOf(p).size
	slices.SortStableFunc(limits, func(a, b pools.Limit) int { return a.Of(size) - b.Of(size) })
	a := allowance{limits: limits, nodes: math.MaxInt}
	for _, l := range limits {
		a.nodes = min(a.nodes, l.InAll(ad.sizes(p, l.TopologyKey)))
	}
	return a
}

// maxWindowsAhead bounds the search for the end of an allowance of zero.
const maxWindowsAhead = 100

func (ad *Admission) allowanceOf(p *pools.Pool, reason v1alpha1.Reason) allowance {
	t := ad.tallyOf(p)
	if known, found := t.allowances[reason]; found {
		return known
	}
	limits, next := p.Budgets.InForce(ad.clock.Now(), reason)
	ad.clock.Wake(next)
	a := ad.allowanceUnder(p, limits)
	for range maxWindowsAhead {
		if a.nodes > 0 || next.IsZero() {
			break
		}
		later, after := p.Budgets.InForce(next, reason)
		if !later.Closed() {
			a.opensAt = next
			break
		}
		next = after
	}
	t.allowances[reason] = a
	return a
}

// allowanceFor is the pool's allowance, except that a closed window does not hold a node that can wait no longer.
func (ad *Admission) allowanceFor(m *fleet.Member, reason v1alpha1.Reason) allowance {
	a := ad.allowanceOf(m.Pool, reason)
	if a.nodes == 0 && ad.assessor.CannotAwaitWindow(m, reason) {
		return ad.allowanceUnder(m.Pool, m.Pool.Budgets.AtAnyTime(reason))
	}
	return a
}

// Allowed is how many nodes of the member's pool may be disrupted now, as it applies to that member and reason.
func (ad *Admission) Allowed(m *fleet.Member, reason v1alpha1.Reason) int {
	return ad.allowanceFor(m, reason).nodes
}

// overBudget returns a blocker for the limit that will hold the node longest, if any holds it.
func (ad *Admission) overBudget(m *fleet.Member, f *decision.Finding) (blockers []decision.Blocker) {
	a := ad.allowanceFor(m, f.Reason)
	if a.nodes == 0 {
		return []decision.Blocker{{Kind: decision.Budget, Name: m.Pool.Name, Until: a.opensAt, Why: "the budget allows no node now"}}
	}
	request := slotRequest{
		reason: f.Reason, early: f.Early(), down: ad.fleet.Down(m.Node),
		launchFirst: f.Mode != v1alpha1.Forceful && (m.Pool.Replacement != v1alpha1.TerminateFirst || f.Action != v1alpha1.Replace),
	}
	for _, l := range a.limits {
		load := ad.loadOn(l, m, f, request)
		why := load.refusal(ad.clock.Now())
		if why == "" {
			continue
		}
		next := decision.Blocker{Kind: decision.Budget, Name: m.Pool.Name, Cause: decision.Turn, Until: load.clearsAt(), Why: why}
		if ad.fleet.Preview {
			if next.FilledBy = ad.filledBy(load, m, request); next.FilledBy != "" {
				return []decision.Blocker{next}
			}
		}
		if len(blockers) == 0 || !next.Until.Equal(blockers[0].Until) && decision.Outlasts(&next, &blockers[0]) {
			blockers = []decision.Blocker{next}
		}
	}
	return blockers
}

// filledBy names a node that Tenure is not retiring, if such nodes alone use up the limit. No turn comes while they do.
func (ad *Admission) filledBy(l load, m *fleet.Member, request slotRequest) string {
	var within []string
	beside := map[string]string{}
	for name, s := range ad.tallyOf(m.Pool).slots {
		switch domain := s.labels[l.TopologyKey]; {
		case s.reason != "" || name == m.Name() || !s.holdsBack(request):
		case domain == l.domain:
			within = append(within, name)
		case !s.dead:
			// A dead node holds other domains only for a while.
			beside[domain] = min(name, cmp.Or(beside[domain], name))
		}
	}
	switch {
	case len(within) > 0 && len(within) >= l.allowed:
		return slices.Min(within)
	case l.MaxDomains > 0 && len(beside) >= l.MaxDomains:
		return slices.Min(slices.Collect(maps.Values(beside)))
	default:
		return ""
	}
}

// load is what stands against one node's request under one limit.
type load struct {
	pools.Limit
	repair bool
	// domain is the node's own, of whose slots allowed may be taken, and taken are.
	domain         string
	allowed, taken int
	// disrupted are the other domains that count against MaxDomains.
	disrupted []string
	// claims have the first to end first.
	claims []claim
}

func (ad *Admission) loadOn(l pools.Limit, m *fleet.Member, f *decision.Finding, request slotRequest) load {
	t, domain := ad.tallyOf(m.Pool), m.Node.Labels[l.TopologyKey]
	found := load{
		Limit: l, repair: f.Reason == v1alpha1.Unhealthy, domain: domain, claims: ad.claimsOn(l, m, f, request),
		allowed: l.In(domain, ad.sizes(m.Pool, l.TopologyKey)[domain]), taken: t.taken(m, request, l.TopologyKey),
	}
	if l.MaxDomains > 0 {
		found.disrupted = t.topologies[l.TopologyKey].disruptedBeside(domain, request)
	}
	return found
}

// refusal says why the limit refuses the node at that time, if no other retirement starts or ends before then.
func (l load) refusal(at time.Time) string {
	resting, others := 0, map[string]string{}
	for _, c := range l.claims {
		switch {
		case !c.until.After(at):
		case c.domain == l.domain && c.pause:
			resting++
		case c.domain == l.domain:
		case c.pause:
			others[c.domain] = "is in the pause after its last node"
		default:
			others[c.domain] = cmp.Or(others[c.domain], "is to be finished first")
		}
	}
	for _, domain := range l.disrupted {
		others[domain] = "is disrupted"
	}
	where, what := "", "disrupted"
	if l.TopologyKey != "" {
		where = " " + describeDomain(l.TopologyKey, l.domain)
	}
	if l.repair {
		what = "being repaired"
	}
	switch {
	case l.taken >= l.allowed:
		return fmt.Sprintf("the budget allows %d at a time%s, with %d %s", l.allowed, where, l.taken, what)
	case l.taken+resting >= l.allowed:
		return fmt.Sprintf("the budget pauses for %s between nodes%s", duration.Format(l.Interval), where)
	case l.MaxDomains > 0 && len(others) >= l.MaxDomains:
		first := slices.Min(slices.Collect(maps.Keys(others)))
		return fmt.Sprintf("the budget allows %d of the values of %s at a time, and %s %s", l.MaxDomains, l.TopologyKey, cmp.Or(first, "the group with none"), others[first])
	default:
		return ""
	}
}

// clearsAt is when time alone ends the refusal, and zero if it does not.
func (l load) clearsAt() time.Time {
	at, _ := slices.BinarySearchFunc(l.claims, 0, func(c claim, _ int) int { return decision.TrueFirst(l.refusal(c.until) != "", false) })
	if at == len(l.claims) {
		return time.Time{}
	}
	return l.claims[at].until
}

func describeDomain(key, domain string) string {
	if domain == "" {
		return "without the label " + key
	}
	return "in " + key + "=" + domain
}
