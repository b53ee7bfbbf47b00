package promise

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/duration"
)

// This file checks that consolidation starts nothing once the load has been constant for long enough.

const (
	restsWithin   = 2 * time.Hour
	defaultWindow = 5 * time.Minute
	// longestPauseOfLaunches follows launches that have failed.
	longestPauseOfLaunches = 6 * time.Hour
)

// holds are the times in which consolidation may rightly have waited.
type holds struct {
	spans []span
	// undoneAt is when consolidation first took a node that it had launched under the present load. Nodes
	// that join after that excuse nothing, or a loop of launches and removals would excuse itself.
	undoneAt time.Time
}

type span struct {
	from, until time.Time
	// on is nil if the wait is no one node's.
	on *node
}

func (c *restChecker) hold(on *node, from, until time.Time) {
	h := &c.holds
	if !until.After(from) {
		return
	}
	if len(h.spans) == cap(h.spans) {
		h.spans = slices.DeleteFunc(h.spans, func(s span) bool { return s.until.Before(c.constantSince) })
		h.spans = slices.Grow(h.spans, len(h.spans))
	}
	h.spans = append(h.spans, span{from, until, on})
}

// holdForMarks is for a pod that has just been bound, and may ask to be left alone for a while.
func (c *restChecker) holdForMarks(pod *corev1.Pod) {
	for _, key := range doNotDisrupt {
		if value, marked := pod.Annotations[key]; marked {
			length, _ := duration.Parse(value) // Any other value never lapses.
			c.hold(c.nodes[pod.Spec.NodeName], c.now(), c.now().Add(length))
		}
	}
}

func (c *restChecker) noticeRetirement(before, after *v1alpha1.Tenure) {
	n, status := c.nodeOf(after), after.Status
	if status.BackOff != nil {
		c.hold(n, c.now(), status.BackOff.Until.Time)
	}
	if launch := status.Launch; launch != nil && launch.FailedAt != nil {
		c.hold(nil, launch.FailedAt.Time, launch.FailedAt.Add(longestPauseOfLaunches))
	}
	switch pool := c.pools[after.Spec.Pool].latest(); {
	case pool == nil:
	case underway(before) && !underway(after):
		until := c.now()
		if pause := longestInterval(pool); pause > 0 {
			until = until.Add(pause + turnKeptFor)
		}
		c.hold(n, c.tenureRecords[after.UID].startedAt, until)
	case !underway(before) && underway(after) && consolidates(after) && n != nil:
		if triedInVain(c.api.Pools.Named(pool.Name), after, n) {
			return
		}
		c.checkRest(n)
		if n.joinedAt.After(c.constantSince) && !c.holds.undoneAt.After(c.constantSince) {
			c.holds.undoneAt = c.now()
		}
	}
}

// triedInVain reports whether an empty node was launched for pending pods, and the pool now backs off because it lacks what others had.
// The wait must be long, so that a quick loop of such tries is still found.
func triedInVain(pool *v1alpha1.TenurePool, tenure *v1alpha1.Tenure, n *node) bool {
	launch := tenure.Status.Launch
	if tenure.Status.Reason != v1alpha1.Empty || launch == nil || launch.Replaces != "" || pool == nil || pool.Status.Learned == nil {
		return false
	}
	return slices.ContainsFunc(pool.Status.Learned.Types, func(t v1alpha1.LearnedType) bool {
		return t.InstanceType == n.machine.Choice.InstanceType && slices.ContainsFunc(t.Misses, func(miss v1alpha1.Miss) bool {
			return miss.NodeAt.Sub(n.joinedAt).Abs() < joinWithin && miss.Until.Sub(miss.NodeAt.Time) > restsWithin
		})
	})
}

// checkRest is for a node that consolidation starts on.
func (c *restChecker) checkRest(n *node) {
	if why := c.whyLate(); why != "" {
		c.violated(Rest, n.name, "consolidation started on it %s", why)
	}
}

// whyLate says how long the load has been constant, if consolidation should be at rest by now.
func (c *restChecker) whyLate() string {
	var window time.Duration
	for _, pool := range c.api.Pools.List() {
		window = max(window, pool.Spec.Consolidation.StabilizationWindow.Or(defaultWindow))
	}
	constant, allowed := c.now().Sub(c.constantSince), restsWithin+window+2*c.lulls.longest+c.leeway()
	if constant <= allowed {
		return ""
	}
	held := c.timeHeld()
	if constant-held <= allowed {
		return ""
	}
	return fmt.Sprintf("after %s of constant load, of which holds account for %s, the window for %s, and the longest lull or peak for twice %s",
		constant.Round(time.Second), held.Round(time.Second), window, c.lulls.longest.Round(time.Second))
}

// noticeDrain tells when a series of consolidation's drains begins. Its plan is for the load at that time.
func (c *restChecker) noticeDrain(before, after *v1alpha1.Tenure) {
	draining := func(tenure *v1alpha1.Tenure) bool { return consolidates(tenure) && in(tenure, v1alpha1.Draining) }
	switch {
	case !draining(before) && draining(after):
		if c.draining == 0 && c.now().Sub(c.drainedAt) > succeededWithin {
			c.seriesSince = c.now()
		}
		c.draining++
	case draining(before) && !draining(after):
		c.draining, c.drainedAt = c.draining-1, c.now()
	}
}

// timeHeld is for how much of the constant load any hold has lasted.
func (c *restChecker) timeHeld() (held time.Duration) {
	spans := slices.Concat(c.holds.spans, c.closedByBudgets())
	for _, tenure := range c.api.Tenures.List() {
		if underway(tenure) {
			spans = append(spans, span{c.tenureRecords[tenure.UID].startedAt, c.now(), c.nodeOf(tenure)})
		}
	}
	if undoneAt := c.holds.undoneAt; undoneAt.After(c.constantSince) {
		spans = slices.DeleteFunc(spans, func(s span) bool { return s.on != nil && s.on.joinedAt.After(undoneAt) })
	}
	slices.SortFunc(spans, func(a, b span) int { return a.from.Compare(b.from) })
	counted := c.constantSince
	for _, s := range spans {
		from, until := max(0, s.from.Sub(counted)), min(s.until.Sub(counted), c.now().Sub(counted))
		if until > from {
			held, counted = held+until-from, counted.Add(until)
		}
	}
	return held
}

// closedByBudgets lists the minutes of constant load in which a budget's window has kept some pool from consolidating.
func (c *restChecker) closedByBudgets() (closed []span) {
	for _, pool := range c.api.Pools.List() {
		if !slices.ContainsFunc(pool.Spec.Budgets, func(b v1alpha1.Budget) bool { return b.Schedule != "" }) {
			continue
		}
		for at := c.constantSince.Truncate(time.Minute); at.Before(c.now()); at = at.Add(time.Minute) {
			if allowance(pool, v1alpha1.Empty, 1, at) == 0 || allowance(pool, v1alpha1.Underutilized, 1, at) == 0 {
				closed = append(closed, span{from: at, until: at.Add(time.Minute)})
			}
		}
	}
	return closed
}

// poolLoad is what one pod asks of a pool.
type poolLoad struct {
	pool     string
	requests amounts
}

// lulls finds the longest time for which a pool's load has stayed below a level that it then came back to, or above one.
type lulls struct {
	// byPool has each resource twice: as it is, and negated, which makes a peak a lull.
	byPool map[string]*[len(amounts{})][2]level
	// peak is the longest one. It counts once load has risen again.
	longest, peak time.Duration
}

// level is a pool's load of one resource.
type level struct {
	now int64
	// falls are from the higher levels that it has not come back to, the highest first.
	falls []fall
}

type fall struct {
	from int64
	at   time.Time
}

func (l *lulls) add(load poolLoad, sign int64, now time.Time) {
	if l.byPool == nil {
		l.byPool = map[string]*[len(amounts{})][2]level{}
	}
	if l.byPool[load.pool] == nil {
		l.byPool[load.pool] = new([len(amounts{})][2]level)
	}
	for i, amount := range load.requests {
		l.longest = max(l.longest, l.byPool[load.pool][i][0].add(sign*amount, now))
		if l.peak = max(l.peak, l.byPool[load.pool][i][1].add(-sign*amount, now)); sign > 0 {
			l.longest = max(l.longest, l.peak)
		}
	}
}

// add returns the length of the longest lull that the change ends.
func (l *level) add(change int64, now time.Time) (lull time.Duration) {
	passed := l.now
	if l.now += change; change < 0 {
		l.falls = append(l.falls, fall{passed, now})
	}
	for len(l.falls) > 0 && passed < l.now {
		last := l.falls[len(l.falls)-1]
		if lull, passed = now.Sub(last.at), last.from; last.from <= l.now {
			l.falls = l.falls[:len(l.falls)-1]
		}
	}
	return lull
}
