package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tenure-project/tenure/core/internal/view"
)

// maxPoolsNamed keeps a reason short enough for an Event.
const maxPoolsNamed = 4

// explain says why a pod has no place.
func (p *placing) explain(mv *mover) *Unplaced {
	if never := mv.class.unschedulable; never != nil {
		return &Unplaced{Cause: never.cause, Why: never.why}
	}
	p.canLaunch()
	found, reasons := &Unplaced{Cause: NoFit}, []string{"no node has room for it"}
	for _, pool := range p.catalogue.pools {
		h := p.whyNotIn(pool, mv)
		if found.AtLimit = found.AtLimit || h.cause == overLimit || h.cause == beyondLimit; found.AtLimit || h.cause == Refused {
			found.Cause = Refused
		}
		if h.cause == overLimit {
			found.LimitedBy = append(found.LimitedBy, pool.Name)
		}
		if pool.original != nil {
			reasons = append(reasons, fmt.Sprintf("a node like %s would not do: %s", pool.original.Name, h.why))
		} else {
			reasons = append(reasons, fmt.Sprintf("pool %s: %s", pool.Name, h.why))
		}
	}
	if more := len(reasons) - 1 - maxPoolsNamed; more > 1 {
		reasons = append(reasons[:1+maxPoolsNamed], fmt.Sprintf("nor do %d more pools serve", more))
	}
	found.Why = strings.Join(reasons, "; ")
	if trouble := mv.class.claims.trouble(); trouble != nil && found.Cause == NoFit {
		found.Cause, found.Why = trouble.cause, trouble.why
	}
	return found
}

func (p *placing) whyNotIn(pool *Pool, mv *mover) unschedulable {
	c := mv.class
	ofPool := func(set *optionSet) []*option {
		return slices.DeleteFunc(slices.Clone(set.options), func(o *option) bool { return o.pool != pool })
	}
	if pool.Empty() {
		return unschedulable{NoFit, "no offering meets the pool's requirements"}
	}
	if !slices.ContainsFunc(pool.offers, func(o *offer) bool { return untoleratedTaint(c.rules.Spec.Tolerations, o.taints) == nil }) {
		return unschedulable{NoFit, "it does not tolerate the taint " + untoleratedTaint(c.rules.Spec.Tolerations, pool.offers[0].taints).ToString()}
	}
	predicates := p.launchPredicates(c)
	for i, t := range predicates {
		if len(ofPool(p.catalogue.setOf(predicates[:i+1], nil))) == 0 {
			return unschedulable{NoFit, cmp.Or(leftToChance(pool, c), "no offering matches "+t.about)}
		}
	}
	set := p.allFor(c)
	options := ofPool(set)
	if len(options) == 0 {
		return unschedulable{NoFit, "a DaemonSet takes a host port that it needs"}
	}
	if !slices.ContainsFunc(options, func(o *option) bool { return o.holds(c) }) {
		return *cmp.Or(c.claims.whyNoDevices(options), &unschedulable{NoFit, shortage(c, options)})
	}
	defer p.Rewind(p.Checkpoint())
	if r := p.launchAlone(mv, set, func(o *option) bool { return o.pool == pool && !o.avoided() && p.hasPlace(o) }); r != nil {
		// Leave the trial launch out of the usage, to find the limit that it would exceed.
		used := p.used[pool]
		limit := pool.exceeded(r.option.offer, usage{used.Minus(r.allocatable), used.nodes - 1})
		if never := pool.exceeded(r.option.offer, usage{view.Resources{}.Minus(pool.Used), -int64(pool.Nodes)}); never != "" {
			// No node that went would help.
			return unschedulable{beyondLimit, fmt.Sprintf("a launch would pass the pool's limit on %s", never)}
		}
		return unschedulable{overLimit, fmt.Sprintf("a launch would pass the pool's limit on %s", cmp.Or(limit, "its size"))}
	}
	if p.launchAlone(mv, set, func(o *option) bool { return o.pool == pool && p.hasPlace(o) }) != nil {
		return unschedulable{Refused, "the offerings that suit it have no capacity just now, or have failed to launch"}
	}
	if r := p.launchAlone(mv, set, func(o *option) bool { return o.pool == pool }); r != nil {
		return unschedulable{Refused, whyFull(r.option, mv)}
	}
	first := p.openLaunch(options[slices.IndexFunc(options, func(o *option) bool { return o.holds(c) })])
	for _, r := range c.required {
		if !r.allows(first) {
			return unschedulable{NoFit, cmp.Or(leftToChance(pool, c), fmt.Sprintf("no new node would satisfy the %s over %s", r.kind, r.key))}
		}
	}
	return unschedulable{NoFit, "no new node would satisfy its constraints"}
}

// shortage says which of the pod's requests the options lack.
func shortage(c *class, options []*option) string {
	var most view.Resources
	for _, o := range options {
		most = most.AtLeast(o.free)
	}
	asked, offered := c.need.List(), most.List()
	for _, name := range dimensionsOf(c.need.Others) {
		if c.need.Get(name) > most.Get(name) && !c.claims.serves(name) {
			want, has := asked[name], offered[name]
			return fmt.Sprintf("it requests %s of %s, and the most that a new node would have free is %s", &want, name, &has)
		}
	}
	return "no one offering has all the resources and volume attachments that it needs"
}
