package controller

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/history"
	"github.com/tenure-project/tenure/core/internal/policy"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/sdk"
)

// The outcomes of a retirement, and of an attempt to remove a pod.
const (
	retired, rebooted, calledOff = "retired", "rebooted", "called_off"
	evicted, refused, deleted    = "evicted", "refused", "deleted"
	restarted                    = "restarted"
)

// The calls that the controller makes by itself, on a provider and on the API server.
const (
	listenCall call.Kind = "Listen"
	probeCall  call.Kind = "Probe"
)

type errorKind struct {
	name string
	// is is nil for the last kind, which takes every other error.
	is error
}

// The values of labels. Each series starts at 0, since one that appears at 1 shows no increase.
var (
	reasons = []v1alpha1.Reason{
		"", v1alpha1.Interrupted, v1alpha1.Requested, v1alpha1.Scheduled, v1alpha1.Unhealthy, v1alpha1.Expired, v1alpha1.Drifted, v1alpha1.Empty, v1alpha1.Underutilized,
	}
	apiCalls      = append(slices.Clip(call.OnCluster), probeCall, historyCall)
	providerCalls = append(slices.Clip(call.OnProvider), listenCall)
	errorKinds    = []errorKind{
		{"no_capacity", providers.ErrNoCapacity}, {"throttled", providers.ErrThrottled}, {"not_found", providers.ErrNotFound},
		{"misconfigured", providers.ErrMisconfigured}, {"timeout", context.DeadlineExceeded}, {"other", nil},
	}
)

// metrics has no label for a node or a pod, so its size does not follow the cluster's.
type metrics struct {
	retirements, launchFailures, evictions, shadowVerdicts *prometheus.CounterVec
	apiErrors, providerErrors, pluginCalls, pluginFailures *prometheus.CounterVec
	downtime, overrides                                    *prometheus.CounterVec
	launches, drains, pluginTimes                          *prometheus.HistogramVec
	steps                                                  prometheus.Histogram
	steeredPods, earlyOpenings                             prometheus.Counter
	all                                                    []prometheus.Collector
	// census gives the gauges. It is nil on a standby, which knows nothing of the cluster.
	census atomic.Pointer[func() []prometheus.Metric]

	// The rest are the loop's. pools are those that have series.
	pools view.Set
	// reasons remembers why each retirement under way began, for when it is called off.
	reasons map[string]v1alpha1.Reason
}

func newMetrics(loaded []plugins.Plugin) *metrics {
	m := &metrics{pools: view.Set{}, reasons: map[string]v1alpha1.Reason{}}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		m.all = append(m.all, vector)
		return vector
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		vector := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
		m.all = append(m.all, vector)
		return vector
	}
	quick, slow := prometheus.ExponentialBuckets(0.0001, 4, 9), prometheus.ExponentialBuckets(5, 2, 12)
	m.retirements = counter("tenure_retirements_total",
		"Retirements that ended, by outcome: retired, rebooted or called_off. The reason is empty for a failed launch, or a node that something else removed.",
		"pool", "reason", "outcome")
	m.launchFailures = counter("tenure_launch_failures_total", "Launches that were given up, since no node became Ready.", "pool")
	m.evictions = counter("tenure_evictions_total",
		"Attempts to remove a pod, by outcome: evicted, refused, deleted, or restarted when its Deployment's rollout was.", "outcome")
	m.downtime = counter("tenure_downtime_seconds_total", "Time in which a workload had no Ready pod after Tenure had moved its last, summed over workloads.", "pool")
	m.overrides = counter("tenure_overrides_total", "Pods that a deadline forced: deleted, or evicted in spite of a protection such as do-not-disrupt.", "pool")
	m.steeredPods = counter("tenure_steered_pods_total", "Tolerations that pods were given for a reserved node.").WithLabelValues()
	m.earlyOpenings = counter("tenure_early_openings_total", "Reserved nodes that were opened to all pods before their planned pods were bound.").WithLabelValues()
	m.apiErrors = counter("tenure_api_errors_total", "Calls to the API server that failed, but for conflicts and objects that were gone.", "call")
	m.providerErrors = counter("tenure_provider_errors_total",
		"Calls to a provider that failed, by kind: no_capacity, throttled, not_found, misconfigured, timeout or other.", "provider", "call", "kind")
	m.pluginCalls = counter("tenure_plugin_calls_total", "Calls of a plugin's hook.", "plugin", "hook")
	m.pluginFailures = counter("tenure_plugin_failures_total", "Calls of a plugin's hook that failed.", "plugin", "hook")
	m.shadowVerdicts = counter("tenure_shadow_verdicts_total",
		"Verdicts of shadow entries, which nothing acts on: by action, by mode, Hold or NoHold. Their failures count here as Failure, and not as plugin failures.",
		"plugin", "hook", "verdict")
	m.launches = histogram("tenure_launch_duration_seconds", "Time from asking for an instance until its node was Ready.", slow, "pool")
	m.drains = histogram("tenure_drain_duration_seconds", "Time that a drain took, of those that finished.", slow, "pool")
	m.pluginTimes = histogram("tenure_plugin_call_duration_seconds", "Time that a call of a plugin took.", quick, "plugin")
	m.steps = histogram("tenure_step_duration_seconds", "Time that a step of the engine took.", quick).WithLabelValues().(prometheus.Histogram)

	info := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "tenure_plugin_info", Help: "1 for each plugin that is loaded."},
		[]string{"plugin", "version", "digest"})
	m.all = append(m.all, info)
	for _, plugin := range loaded {
		about := plugin.Info()
		info.WithLabelValues(about.Name, about.Version, about.Digest).Set(1)
		for _, hook := range append([]sdk.Hook{sdk.HookValidate}, about.Hooks...) {
			m.pluginCalls.WithLabelValues(about.Name, string(hook))
			m.pluginFailures.WithLabelValues(about.Name, string(hook))
		}
		m.pluginTimes.WithLabelValues(about.Name)
	}
	for _, outcome := range []string{evicted, refused, deleted, restarted} {
		m.evictions.WithLabelValues(outcome)
	}
	for _, call := range apiCalls {
		m.apiErrors.WithLabelValues(string(call))
	}
	return m
}

// runtimeCollectors give memory, CPU and the time of the start. controller-runtime registers them only for its own controllers.
func runtimeCollectors() []prometheus.Collector {
	return []prometheus.Collector{collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})}
}

// follow starts the series of each new pool, and drops those of each that has gone.
func (m *metrics) follow(c *view.Cluster) {
	for name := range m.pools {
		if c.Pool(name) == nil {
			m.dropPool(name)
		}
	}
	for _, pool := range c.Pools() {
		m.startPool(pool)
	}
	maps.DeleteFunc(m.reasons, func(name string, _ v1alpha1.Reason) bool { return c.Tenure(name) == nil })
	// After a start, these are the retirements that an earlier leader began.
	for _, tenure := range c.Tenures() {
		if tenure.Status.Phase.Underway() {
			m.reasons[tenure.Name] = tenure.Status.Reason
		}
	}
}

func (m *metrics) startPool(pool *view.Pool) {
	m.pools.Insert(pool.Name)
	for _, reason := range reasons {
		m.retirements.WithLabelValues(pool.Name, string(reason), retired)
		m.retirements.WithLabelValues(pool.Name, string(reason), calledOff)
	}
	m.retirements.WithLabelValues(pool.Name, string(v1alpha1.Unhealthy), rebooted)
	for _, entry := range policy.Entries(pool.TenurePool) {
		for _, word := range policy.Words(entry.Hook) {
			if entry.Shadow {
				m.shadowVerdicts.WithLabelValues(entry.Plugin, string(entry.Hook), word)
			}
		}
	}
	m.launchFailures.WithLabelValues(pool.Name)
	m.downtime.WithLabelValues(pool.Name)
	m.overrides.WithLabelValues(pool.Name)
	m.launches.WithLabelValues(pool.Name)
	m.drains.WithLabelValues(pool.Name)
	for _, call := range providerCalls {
		for _, kind := range errorKinds {
			m.providerErrors.WithLabelValues(pool.Spec.Provider, string(call), kind.name)
		}
	}
}

func (m *metrics) dropPool(name string) {
	delete(m.pools, name)
	for _, vector := range []*prometheus.MetricVec{m.retirements.MetricVec, m.launchFailures.MetricVec, m.launches.MetricVec, m.drains.MetricVec, m.downtime.MetricVec, m.overrides.MetricVec} {
		vector.DeletePartialMatch(prometheus.Labels{"pool": name})
	}
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, collector := range m.all {
		collector.Describe(out)
	}
	for _, gauge := range gauges {
		out <- gauge
	}
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	for _, collector := range m.all {
		collector.Collect(out)
	}
	census := m.census.Load()
	out <- prometheus.MustNewConstMetric(leaderGauge, prometheus.GaugeValue, oneIf(census != nil))
	if census != nil {
		for _, metric := range (*census)() {
			out <- metric
		}
	}
}

// transition is called on the loop only.
func (m *metrics) transition(t decision.Transition, now time.Time) {
	name, pool, status := t.Tenure.Name, t.Tenure.Spec.Pool, t.Tenure.Status
	if !m.pools.Has(pool) {
		// A termination outlasts its pool, and must not bring the pool's series back.
		delete(m.reasons, name)
		return
	}
	took := now.Sub(t.Since).Seconds()
	switch to := status.Phase; {
	case t.From == v1alpha1.Launching && status.Launch != nil && status.Launch.FailedAt != nil:
		m.launchFailures.WithLabelValues(pool).Inc()
	case t.Since.IsZero():
	case t.From == v1alpha1.Launching && (to == v1alpha1.Active || to == v1alpha1.Candidate):
		m.launches.WithLabelValues(pool).Observe(took)
	case t.From == v1alpha1.Draining && (to == v1alpha1.Detaching || to == v1alpha1.Kept || to == v1alpha1.Terminating || to == v1alpha1.Rebooting):
		m.drains.WithLabelValues(pool).Observe(took)
	}
	if status.Phase.Underway() {
		m.reasons[name] = status.Reason
		return
	}
	reason := cmp.Or(m.reasons[name], status.Reason)
	delete(m.reasons, name)
	switch {
	case status.Phase == v1alpha1.Retired:
		m.retirements.WithLabelValues(pool, string(reason), retired).Inc()
	case t.From == v1alpha1.Rebooting:
		m.retirements.WithLabelValues(pool, string(v1alpha1.Unhealthy), rebooted).Inc()
	case t.From.Underway():
		m.retirements.WithLabelValues(pool, string(reason), calledOff).Inc()
	}
}

func (m *metrics) action(action call.Call, err error) {
	switch {
	case err == nil && action.Kind == call.EvictPod:
		m.evictions.WithLabelValues(evicted).Inc()
	case err == nil && action.Kind == call.DeletePod:
		m.evictions.WithLabelValues(deleted).Inc()
	case err == nil && action.Kind == call.RestartRollout:
		m.evictions.WithLabelValues(restarted).Inc()
	case err == nil && action.Kind == call.SteerPod:
		m.steeredPods.Inc()
	case refusedEviction(action, err):
		m.evictions.WithLabelValues(refused).Inc()
	case err == nil || routine(action, err):
	case action.Provider != "":
		m.providerError(action.Provider, action.Kind, err)
	default:
		m.apiErrors.WithLabelValues(string(action.Kind)).Inc()
	}
}

// harm is called on the loop only.
func (m *metrics) harm(recorded history.Output) {
	for pool, downtime := range recorded.Downtime {
		if m.pools.Has(pool) {
			m.downtime.WithLabelValues(pool).Add(downtime.Seconds())
		}
	}
	for _, move := range recorded.Moves {
		if len(move.Entry.Overrides) > 0 && m.pools.Has(move.Entry.Pool) {
			m.overrides.WithLabelValues(move.Entry.Pool).Inc()
		}
	}
}

func (m *metrics) event(event decision.Event) {
	if event.Reason == decision.OpenedEarly {
		m.earlyOpenings.Inc()
	}
}

func (m *metrics) providerError(provider string, failed call.Kind, err error) {
	i := slices.IndexFunc(errorKinds, func(kind errorKind) bool { return kind.is == nil || errors.Is(err, kind.is) })
	m.providerErrors.WithLabelValues(provider, string(failed), errorKinds[i].name).Inc()
}

func (m *metrics) pluginCall(call *policy.Call, took time.Duration, err error) {
	m.pluginCalls.WithLabelValues(call.Plugin, string(call.Hook)).Inc()
	m.pluginTimes.WithLabelValues(call.Plugin).Observe(took.Seconds())
	if call.Shadow() {
		for _, gist := range call.Gists(time.Now()) {
			m.shadowVerdicts.WithLabelValues(call.Plugin, string(call.Hook), gist.Verdict).Inc()
		}
	} else if err != nil {
		m.pluginFailures.WithLabelValues(call.Plugin, string(call.Hook)).Inc()
	}
}
