package controller

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine"
	"github.com/tenure-project/tenure/core/internal/view"
)

// censusTimeout is how long a scrape waits for the loop.
const censusTimeout = 5 * time.Second

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	nodesGauge   = gauge("tenure_nodes", "Nodes in each phase, launches that have no node yet included.", "pool", "phase")
	blockedGauge = gauge("tenure_blocked_nodes", "Nodes that are due but blocked. One counts under each of its causes.", "pool", "cause")
	overdueGauge = gauge("tenure_oldest_overdue_seconds", "Time since the longest-blocked repair or expiry fell due.", "pool")
	readyGauge   = gauge("tenure_pool_ready", "1 if the pool's Ready condition is true.", "pool")
	pausedGauge  = gauge("tenure_pool_paused", "1 if the pool is paused.", "pool")
	stuckGauge   = gauge("tenure_unschedulable_pods", "Pending pods that no room or launch serves.")

	gauges = []*prometheus.Desc{nodesGauge, blockedGauge, overdueGauge, readyGauge, pausedGauge, stuckGauge}
)

// takeCensus has the loop count the cluster, which costs nothing while nobody scrapes.
func (l *loop) takeCensus() []prometheus.Metric {
	reply := make(chan []prometheus.Metric, 1)
	l.inbox.post(func() { reply <- census(l.view, l.engine.Report(), time.Now()) })
	select {
	case counted := <-reply:
		return counted
	case <-time.After(censusTimeout):
		return nil
	}
}

func census(c *view.Cluster, report engine.Report, now time.Time) []prometheus.Metric {
	type byPool struct{ pool, label string }
	phases, causes, overdue := map[byPool]float64{}, map[byPool]float64{}, map[string]float64{}
	for _, tenure := range c.Tenures() {
		if status := tenure.Status; status.Phase == v1alpha1.Launching && c.NodeOf(status.ProviderID) == nil {
			phases[byPool{tenure.Spec.Pool, string(status.Phase)}]++
		}
	}
	for _, node := range report.Nodes {
		phases[byPool{node.Pool, string(node.Phase)}]++
		if node.Decision != v1alpha1.Blocked {
			continue
		}
		if !node.At.IsZero() {
			overdue[node.Pool] = max(overdue[node.Pool], now.Sub(node.At).Seconds())
		}
		kinds := view.Set{}
		for _, blocker := range node.BlockedBy {
			kinds.Add(string(blocker.Kind))
		}
		for kind := range kinds {
			causes[byPool{node.Pool, kind}]++
		}
	}

	var counted []prometheus.Metric
	add := func(gauge *prometheus.Desc, value float64, labels ...string) {
		counted = append(counted, prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, labels...))
	}
	for key, nodes := range phases {
		add(nodesGauge, nodes, key.pool, key.label)
	}
	for key, nodes := range causes {
		add(blockedGauge, nodes, key.pool, key.label)
	}
	one := map[bool]float64{true: 1}
	for _, pool := range c.Pools() {
		add(overdueGauge, overdue[pool.Name], pool.Name)
		add(readyGauge, one[meta.IsStatusConditionTrue(pool.Status.Conditions, v1alpha1.ConditionReady)], pool.Name)
		add(pausedGauge, one[pool.Paused()], pool.Name)
	}
	add(stuckGauge, float64(len(report.Unschedulable)))
	return counted
}
