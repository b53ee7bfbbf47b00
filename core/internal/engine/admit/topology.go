package admit

import (
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

// A domain is the nodes of a pool that share a value of a budget's topologyKey. Those that lack the label share the empty value.

// topology is a pool as one topologyKey divides it.
type topology struct {
	// uses counts, by domain, the nodes that hold a slot in each way.
	uses map[string]map[slotUse]int
	// tainted counts, by domain, the Candidates that carry NoSchedule.
	tainted map[string]int
	// sizes is nil until it is first needed.
	sizes map[string]int
}

func topologiesOf(p *pools.Pool) map[string]*topology {
	all := map[string]*topology{}
	for _, key := range append([]string{""}, p.Budgets.TopologyKeys...) {
		all[key] = &topology{uses: map[string]map[slotUse]int{}, tainted: map[string]int{}}
	}
	return all
}

// labelsOf returns the node's labels or, once the Node has gone, those that its Tenure has kept.
func labelsOf(m *fleet.Member) map[string]string {
	if m.Node == nil {
		return m.Status.Topology
	}
	return m.Node.Labels
}

// count adds a slot to its domains, or takes it out of them.
func (t *tally) count(s slot, change int) {
	for key, top := range t.topologies {
		domain := s.labels[key]
		if top.uses[domain] == nil {
			top.uses[domain] = map[slotUse]int{}
		}
		top.uses[domain][s.slotUse] += change
	}
}

// sizes counts the nodes of each domain, as tally.size does the pool's.
func (ad *Admission) sizes(p *pools.Pool, key string) map[string]int {
	t := ad.tallyOf(p)
	top := t.topologies[key]
	switch {
	case top.sizes != nil:
	case key == "":
		top.sizes = map[string]int{"": t.size}
	default:
		top.sizes = map[string]int{}
		for _, m := range ad.fleet.In(p) {
			top.sizes[m.Node.Labels[key]]++
		}
		for _, m := range t.uncounted {
			top.sizes[m.Node.Labels[key]]--
		}
	}
	return top.sizes
}

// outageHoldsFor is how long a node that is not Ready, and that nothing is repairing, keeps other domains from being disrupted.
// Its pods have long been moved by then, and one dead node would otherwise stop the whole pool for ever.
const outageHoldsFor = time.Hour

func (ad *Admission) lapsed(m *fleet.Member) bool {
	return len(m.Pool.Budgets.TopologyKeys) > 0 && !m.Node.Ready() && ad.clock.Reached(m.Node.ReadyCondition().Since.Add(outageHoldsFor))
}

// holdsOtherDomains reports whether this use of a slot makes its domain count as disrupted, for a request from another.
func (u slotUse) holdsOtherDomains(s slotRequest) bool {
	switch {
	case u.lapsed && u.reason == "":
		return false
	case s.reason == v1alpha1.Unhealthy && !s.down:
		// The node still serves, and its pods may be the last copies of those that a roll is moving.
		return u.reason != "" && !u.givesWayTo(s)
	default:
		return u.holdsBack(s)
	}
}

// disruptedBeside lists, in no order, the other domains that count against a request from this one.
func (top *topology) disruptedBeside(own string, s slotRequest) (domains []string) {
	for domain, uses := range top.uses {
		for use, nodes := range uses {
			if domain != own && nodes > 0 && use.holdsOtherDomains(s) {
				domains = append(domains, domain)
				break
			}
		}
	}
	return domains
}

// Unlabelled returns the pool's first node in service that lacks a label that a budget counts by, and that label.
func (ad *Admission) Unlabelled(p *pools.Pool) (node, label string) {
	for _, key := range p.Budgets.TopologyKeys {
		for name, m := range ad.fleet.In(p) {
			if m.Node.Labels[key] == "" && m.InService() && (node == "" || name < node) {
				node, label = name, key
			}
		}
	}
	return node, label
}
