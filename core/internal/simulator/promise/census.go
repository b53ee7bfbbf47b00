package promise

import (
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/view"
)

// census is a pool as one step may have seen it. One step starts hundreds of retirements
// in a large pool, so from one to the next only the nodes that changed are counted again.
type census struct {
	pool   string
	reason v1alpha1.Reason
	by     apiserver.Caller
	// counted are all the nodes that may have made up the pool's size.
	counted view.Set
	// disrupted are those that surely count against its budget, with their Tenures.
	disrupted map[string]*v1alpha1.Tenure
	changed   view.Set
}

// censusFor is of the step that started a retirement.
func (c *Checker) censusFor(starter *v1alpha1.Tenure, by *apiserver.Caller) *census {
	s := c.census
	if s == nil || s.pool != starter.Spec.Pool || s.reason != starter.Status.Reason || s.by != *by {
		s = &census{pool: starter.Spec.Pool, reason: starter.Status.Reason, by: *by, counted: view.Set{}, disrupted: map[string]*v1alpha1.Tenure{}}
		for name := range c.nodes {
			c.count(s, name)
		}
	}
	for name := range s.changed {
		c.count(s, name)
	}
	c.census, s.changed = s, view.Set{}
	return s
}

// recount must be told of each change to a node, or to its Tenure.
func (c *Checker) recount(n *node) {
	if c.census != nil && n != nil {
		c.census.changed.Add(n.name)
	}
}

func (c *Checker) count(s *census, name string) {
	n, horizon := c.nodes[name], s.by.Horizon
	delete(s.counted, name)
	if delete(s.disrupted, name); !c.mayHold(s.pool, n, horizon) {
		return
	}
	tenure, p := n.machine.tenure()
	uncounted := func(t *v1alpha1.Tenure) bool { return in(t, v1alpha1.Launching, v1alpha1.Terminating) }
	if p == nil || !p.always(horizon, uncounted) {
		s.counted.Add(name)
	}
	if tenure == nil || n.machine.licence(horizon, uncounted) != nil || !c.holds(s.pool, n, horizon) {
		return
	}
	retiring := disrupting(tenure) && s.knewOf(p)
	var counts bool
	switch s.reason {
	case v1alpha1.Unhealthy:
		counts = retiring && tenure.Status.Reason == v1alpha1.Unhealthy
	case v1alpha1.Empty:
		// Removing an empty node takes no capacity that is in use, so it need not wait for broken ones.
		counts = retiring && n.readyThroughout(horizon)
	default:
		counts = retiring || n.always(horizon, unready)
	}
	if counts {
		s.disrupted[name] = tenure
	}
}

// knewOf reports whether the step must have known of another retirement.
func (s *census) knewOf(p *progress) bool {
	if p.startedBy.Controller != s.by.Controller {
		return p.startedAt.Before(s.by.Horizon)
	}
	// Within one step only the order of reasons is known, and the writes may land in any order.
	return p.startedBy.DecidedAt.Before(s.by.DecidedAt) ||
		p.startedBy.DecidedAt.Equal(s.by.DecidedAt) && p.latest().Status.Reason == s.reason
}

// beside names the other disrupted nodes that count against a starter, in no order.
func (s *census) beside(starter *v1alpha1.Tenure, counts func(*v1alpha1.Tenure) bool) (names []string) {
	for name, tenure := range s.disrupted {
		if tenure != starter && counts(tenure) {
			names = append(names, name)
		}
	}
	return names
}
