package admit

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

// The pause between nodes, and which domain has the turn, are worked out from the Tenures' last retirements, so a restart changes neither.

// history is what one step has read of a pool's retirements that have ended.
type history struct {
	// recent are those that may still have a claim.
	recent []*v1alpha1.Tenure
	// lastTurn is when a roll last ended in each domain.
	lastTurn map[domainKey]time.Time
	// waiting has the reasons for which each domain has a node that could soon go. It is nil until it is first needed.
	waiting map[domainKey][]v1alpha1.Reason
}

type domainKey struct{ key, value string }

// claim is what a retirement that has ended still holds: its slot during the pause, and after that its domain's turn.
type claim struct {
	domain string
	until  time.Time
	pause  bool
}

// Rolls reports whether nodes go domain by domain for this reason. Repairs go by priority, and consolidation by its plan.
func Rolls(reason v1alpha1.Reason) bool {
	return reason == v1alpha1.Expired || reason == v1alpha1.Drifted || reason == v1alpha1.Requested || reason == v1alpha1.Scheduled
}

func (ad *Admission) historyOf(p *pools.Pool) *history {
	t := ad.tallyOf(p)
	if t.history != nil {
		return t.history
	}
	t.history = &history{lastTurn: map[domainKey]time.Time{}}
	for name := range ad.fleet.Past {
		tenure := ad.view.Tenure(name)
		if tenure == nil || tenure.Spec.Pool != p.Name || tenure.Status.LastRetirement == nil {
			continue
		}
		last := tenure.Status.LastRetirement
		if ad.clock.Now().Sub(last.EndedAt.Time)-fleet.TurnLasts < p.Budgets.LongestInterval {
			t.history.recent = append(t.history.recent, tenure)
		}
		for _, key := range p.Budgets.TopologyKeys {
			if domain := (domainKey{key, tenure.Status.Topology[key]}); Rolls(last.Reason) {
				t.history.lastTurn[domain] = clock.Latest(t.history.lastTurn[domain], last.EndedAt.UTC())
			}
		}
	}
	return t.history
}

// claimsOn lists the claims that count against the node's request under a limit, the first to end first.
func (ad *Admission) claimsOn(l pools.Limit, m *fleet.Member, f *decision.Finding, request slotRequest) (claims []claim) {
	if l.Interval == 0 && l.MaxDomains == 0 {
		return nil
	}
	waitsForTurn := l.MaxDomains > 0 && Rolls(f.Reason) && f.Mode != v1alpha1.Forceful && !m.Retiring()
	for _, tenure := range ad.historyOf(m.Pool).recent {
		last, domain := tenure.Status.LastRetirement, tenure.Status.Topology[l.TopologyKey]
		if !l.Covers(last.Reason) || !(slotUse{reason: last.Reason}).holdsBack(request) {
			continue
		}
		pauseEnds := last.EndedAt.UTC().Add(l.Interval)
		// A node that was rebooted may hold a slot again, and must not count twice.
		_, counted := ad.tallyOf(m.Pool).slots[tenure.Status.NodeName]
		if l.Interval > 0 && (!counted || ad.fleet.OfTenure(tenure) == nil) && !ad.clock.Reached(pauseEnds) {
			claims = append(claims, claim{domain, pauseEnds, true})
		}
		if turnEnds := pauseEnds.Add(fleet.TurnLasts); waitsForTurn && Rolls(last.Reason) && !ad.clock.Reached(turnEnds) && ad.halfDone(m.Pool, l, domain) {
			claims = append(claims, claim{domain, turnEnds, false})
		}
	}
	slices.SortFunc(claims, func(a, b claim) int { return a.until.Compare(b.until) })
	return claims
}

// halfDone reports whether the domain has another node to roll, which is held by nothing that lasts.
func (ad *Admission) halfDone(p *pools.Pool, l pools.Limit, domain string) bool {
	h := ad.historyOf(p)
	if h.waiting == nil {
		h.waiting = map[domainKey][]v1alpha1.Reason{}
		for _, m := range ad.fleet.In(p) {
			for _, f := range m.Due {
				if !m.InService() || !Rolls(f.Reason) || decision.AnyKeeps(f.BlockedBy) || slices.ContainsFunc(f.BlockedBy, decision.Blocker.Lasting) {
					continue
				}
				for _, key := range p.Budgets.TopologyKeys {
					if own := (domainKey{key, m.Node.Labels[key]}); !slices.Contains(h.waiting[own], f.Reason) {
						h.waiting[own] = append(h.waiting[own], f.Reason)
					}
				}
			}
		}
	}
	return slices.ContainsFunc(h.waiting[domainKey{l.TopologyKey, domain}], l.Covers)
}

// lastTurn is when a roll last ended in the node's domain, if a budget limits domains. The latest goes on first, even after a closed window.
func (ad *Admission) lastTurn(m *fleet.Member, f *decision.Finding) (last time.Time) {
	if !m.Pool.Budgets.LookBack || !Rolls(f.Reason) || f.Mode == v1alpha1.Forceful {
		return last
	}
	for _, l := range ad.allowanceOf(m.Pool, f.Reason).limits {
		if l.MaxDomains > 0 {
			last = clock.Latest(last, ad.historyOf(m.Pool).lastTurn[domainKey{l.TopologyKey, m.Node.Labels[l.TopologyKey]}])
		}
	}
	return last
}
