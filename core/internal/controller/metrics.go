package controller

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine"
	"github.com/tenure-project/tenure/core/internal/policy"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/sdk"
)

// metrics has no label for a node or a pod, so its size does not follow the cluster's.
type metrics struct {
	retirements, evictions, apiErrors, providerErrors, pluginCalls, pluginFailures *prometheus.CounterVec
	launches, drains, pluginTimes                                                  *prometheus.HistogramVec
	steps                                                                          prometheus.Histogram
	all                                                                            []prometheus.Collector
	// census gives the gauges. It is nil on a standby, which knows nothing of the cluster.
	census atomic.Pointer[func() []prometheus.Metric]
	// reasons remembers why each retirement under way began, for when it is called off.
	reasons map[string]v1alpha1.Reason
}

func newMetrics(loaded []plugins.Plugin) *metrics {
	m := &metrics{reasons: map[string]v1alpha1.Reason{}}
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
	m.retirements = counter("tenure_retirements_total", "Retirements that ended, by outcome: retired, rebooted or called_off.", "pool", "reason", "outcome")
	m.evictions = counter("tenure_evictions_total", "Attempts to remove a pod, by outcome: evicted, refused or deleted.", "outcome")
	m.apiErrors = counter("tenure_api_errors_total", "Calls to the API server that failed, but for conflicts and objects that were gone.", "call")
	m.providerErrors = counter("tenure_provider_errors_total",
		"Calls to a provider that failed, by kind: no_capacity, throttled, not_found, misconfigured, timeout or other.", "provider", "call", "kind")
	m.pluginCalls = counter("tenure_plugin_calls_total", "Calls of a plugin's hook.", "plugin", "hook")
	m.pluginFailures = counter("tenure_plugin_failures_total", "Calls of a plugin's hook that failed.", "plugin", "hook")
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
		// A counter that appears at 1 shows no increase, so an alert would miss the first failure.
		for _, hook := range append([]sdk.Hook{sdk.HookValidate}, about.Hooks...) {
			m.pluginFailures.WithLabelValues(about.Name, string(hook))
		}
	}
	return m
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
	if census := m.census.Load(); census != nil {
		for _, metric := range (*census)() {
			out <- metric
		}
	}
}

// transition is called on the loop only.
func (m *metrics) transition(t engine.Transition, now time.Time) {
	name, pool, status := t.Tenure.Name, t.Tenure.Spec.Pool, t.Tenure.Status
	took := now.Sub(t.Since).Seconds()
	switch to := status.Phase; {
	case t.Since.IsZero():
	case t.From == v1alpha1.Launching && (to == v1alpha1.Active || to == v1alpha1.Candidate):
		m.launches.WithLabelValues(pool).Observe(took)
	case t.From == v1alpha1.Draining && (to == v1alpha1.Detaching || to == v1alpha1.Terminating || to == v1alpha1.Rebooting):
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
		m.retirements.WithLabelValues(pool, string(reason), "retired").Inc()
	case t.From == v1alpha1.Rebooting:
		m.retirements.WithLabelValues(pool, string(v1alpha1.Unhealthy), "rebooted").Inc()
	case t.From.Underway():
		m.retirements.WithLabelValues(pool, string(reason), "called_off").Inc()
	}
}

func (m *metrics) action(action engine.Action, err error) {
	switch {
	case err == nil && action.Call == engine.EvictPod:
		m.evictions.WithLabelValues("evicted").Inc()
	case err == nil && action.Call == engine.DeletePod:
		m.evictions.WithLabelValues("deleted").Inc()
	case refusedEviction(action, err):
		m.evictions.WithLabelValues("refused").Inc()
	case err == nil || routine(action, err):
	case action.Provider != "":
		m.providerError(action.Provider, string(action.Call), err)
	default:
		m.apiErrors.WithLabelValues(string(action.Call)).Inc()
	}
}

func (m *metrics) providerError(provider, call string, err error) {
	kind := "other"
	switch {
	case errors.Is(err, providers.ErrNoCapacity):
		kind = "no_capacity"
	case errors.Is(err, providers.ErrThrottled):
		kind = "throttled"
	case errors.Is(err, providers.ErrNotFound):
		kind = "not_found"
	case errors.Is(err, providers.ErrMisconfigured):
		kind = "misconfigured"
	case errors.Is(err, context.DeadlineExceeded):
		kind = "timeout"
	}
	m.providerErrors.WithLabelValues(provider, call, kind).Inc()
}

func (m *metrics) pluginCall(call *policy.Call, took time.Duration, err error) {
	m.pluginCalls.WithLabelValues(call.Plugin, string(call.Hook)).Inc()
	m.pluginTimes.WithLabelValues(call.Plugin).Observe(took.Seconds())
	if err != nil {
		m.pluginFailures.WithLabelValues(call.Plugin, string(call.Hook)).Inc()
	}
}
