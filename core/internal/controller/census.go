package controller

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/lifecycle"
	"github.com/tenure-project/tenure/core/internal/view"
)

// censusTimeout is how long a scrape waits for the loop.
const censusTimeout = 2 * time.Second

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	leaderGauge        = gauge("tenure_leader", "1 on the replica that leads, once it has read the cluster, and 0 on a standby.")
	nodesGauge         = gauge("tenure_nodes", "Nodes in each phase, launches that have no node yet included.", "pool", "phase")
	longestGauge       = gauge("tenure_longest_in_phase_seconds", "The longest that a node has been in each phase of a launch or a retirement.", "pool", "phase")
	blockedGauge       = gauge("tenure_blocked_nodes", "Nodes that are due but blocked. One counts under each of its causes.", "pool", "cause")
	repairsGauge       = gauge("tenure_blocked_repairs", "Nodes that are due for repair but blocked.", "pool")
	overdueGauge       = gauge("tenure_oldest_overdue_seconds", "Time since the longest-blocked repair or expiry fell due.", "pool")
	readyGauge         = gauge("tenure_pool_ready", "1 if the pool's Ready condition is true.", "pool")
	pausedGauge        = gauge("tenure_pool_paused", "1 if the pool is paused.", "pool")
	enforcingGauge     = gauge("tenure_pool_enforcing", "1 if the pool enforces, and 0 if it only observes.", "pool")
	unschedulableGauge = gauge("tenure_unschedulable_pods", "Pending pods that no room or launch serves.")
	disagreementsGauge = gauge("tenure_scheduler_disagreements", "Pending pods that the scheduler keeps refusing, although Tenure's model sees room for them.")

	gauges = []*prometheus.Desc{
		leaderGauge, nodesGauge, longestGauge, blockedGauge, repairsGauge, overdueGauge, readyGauge, pausedGauge, enforcingGauge, unschedulableGauge,
		disagreementsGauge, priceGauge, boundGauge, aboveBoundGauge, unpricedGauge, listPricedGauge,
	}
)

// takeCensus has the loop count the cluster, which costs nothing while nobody scrapes.
func (l *loop) takeCensus() []prometheus.Metric {
	counted := make(chan struct{})
	l.inbox.post(func() {
		l.lastCensus.Store(new(census(l.view, l.engine.Report(), time.Now())))
		close(counted)
	})
	select {
	case <-counted:
	case <-time.After(censusTimeout):
	}
	// An old count is better than none: a gap would start the wait of every alert anew.
	if last := l.lastCensus.Load(); last != nil {
		return *last
	}
	return nil
}

// poolCensus is what is counted of one pool. Times are in seconds.
type poolCensus struct {
	nodes, longest   map[v1alpha1.Phase]float64
	blocked          map[decision.BlockerKind]float64
	repairs, overdue float64
}

func newPoolCensus() *poolCensus {
	p := &poolCensus{nodes: map[v1alpha1.Phase]float64{}, longest: map[v1alpha1.Phase]float64{}, blocked: map[decision.BlockerKind]float64{}}
	for _, edge := range lifecycle.Edges {
		p.nodes[edge.From] = 0
		if edge.From == v1alpha1.Launching || edge.From.Underway() {
			p.longest[edge.From] = 0
		}
	}
	return p
}

func (p *poolCensus) countTenure(c *view.Cluster, status *v1alpha1.TenureStatus, now time.Time) {
	if status.Phase == v1alpha1.Launching && c.NodeOf(status.ProviderID) == nil {
		p.nodes[status.Phase]++
	}
	if longest, timed := p.longest[status.Phase]; timed && status.PhaseSince != nil {
		p.longest[status.Phase] = max(longest, now.Sub(status.PhaseSince.Time).Seconds())
	}
}

func (p *poolCensus) countNode(node *decision.Node, now time.Time) {
	p.nodes[node.Phase]++
	if node.Decision != v1alpha1.Blocked {
		return
	}
	p.repairs += oneIf(node.Reason == v1alpha1.Unhealthy)
	if !node.At.IsZero() {
		p.overdue = max(p.overdue, now.Sub(node.At).Seconds())
	}
	counted := map[decision.BlockerKind]bool{}
	for _, blocker := range node.BlockedBy {
		p.blocked[blocker.Kind] += oneIf(!counted[blocker.Kind])
		counted[blocker.Kind] = true
	}
}

func census(c *view.Cluster, report decision.Report, now time.Time) []prometheus.Metric {
	pools := map[string]*poolCensus{}
	for _, pool := range c.Pools() {
		pools[pool.Name] = newPoolCensus()
	}
	for _, tenure := range c.Tenures() {
		if p := pools[tenure.Spec.Pool]; p != nil {
			p.countTenure(c, &tenure.Status, now)
		}
	}
	for i := range report.Nodes {
		if p := pools[report.Nodes[i].Pool]; p != nil {
			p.countNode(&report.Nodes[i], now)
		}
	}

	var counted []prometheus.Metric
	add := func(gauge *prometheus.Desc, value float64, labels ...string) {
		counted = append(counted, prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, labels...))
	}
	for _, pool := range c.Pools() {
		p := pools[pool.Name]
		for phase, nodes := range p.nodes {
			add(nodesGauge, nodes, pool.Name, string(phase))
		}
		for phase, seconds := range p.longest {
			add(longestGauge, seconds, pool.Name, string(phase))
		}
		for cause, nodes := range p.blocked {
			add(blockedGauge, nodes, pool.Name, string(cause))
		}
		add(repairsGauge, p.repairs, pool.Name)
		add(overdueGauge, p.overdue, pool.Name)
		add(readyGauge, oneIf(meta.IsStatusConditionTrue(pool.Status.Conditions, v1alpha1.ConditionReady)), pool.Name)
		_, paused := c.PauseOf(pool, now)
		add(pausedGauge, oneIf(paused), pool.Name)
		add(enforcingGauge, oneIf(!pool.Observes()), pool.Name)
	}
	counted = append(counted, priceMetrics(c, report.Prices)...)
	add(unschedulableGauge, float64(len(report.Unschedulable)))
	add(disagreementsGauge, float64(len(report.Refused)))
	return counted
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
