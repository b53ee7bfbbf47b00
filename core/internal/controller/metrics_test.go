package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/test/golden"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/sdk"
)

type idlePlugin struct{ plugins.Plugin }

func (idlePlugin) Info() plugins.Info {
	return plugins.Info{Name: "acme", Version: "1.0.0", Digest: "sha256:0", Hooks: []sdk.Hook{sdk.HookRepair}}
}

// leader is the metrics of a controller that leads a cluster with the pool p.
type leader struct {
	*metrics
	cluster *view.Cluster
	report  decision.Report
	now     time.Time
}

func newLeader() *leader {
	l := &leader{metrics: newMetrics([]plugins.Plugin{idlePlugin{}}), cluster: view.New(), now: time.Now()}
	l.cluster.SetPool(&v1alpha1.TenurePool{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Spec: v1alpha1.PoolSpec{Provider: "ec2"}}, nil)
	l.report.Prices = map[string]decision.Price{"p": {}}
	l.follow(l.cluster)
	l.census.Store(new(func() []prometheus.Metric { return census(l.cluster, l.report, l.now) }))
	return l
}

func tenureWith(status v1alpha1.TenureStatus) *v1alpha1.Tenure {
	return &v1alpha1.Tenure{ObjectMeta: metav1.ObjectMeta{Name: "t"}, Spec: v1alpha1.TenureSpec{Pool: "p"}, Status: status}
}

// move ends a phase that took a minute.
func (l *leader) move(from v1alpha1.Phase, to v1alpha1.TenureStatus) {
	l.transition(decision.Transition{From: from, Since: l.now.Add(-time.Minute), Tenure: tenureWith(to)}, l.now)
}

func (l *leader) block(reason v1alpha1.Reason, since time.Duration, by ...decision.Blocker) {
	l.report.Nodes = append(l.report.Nodes, decision.Node{
		Pool: "p", Phase: v1alpha1.Candidate, Decision: v1alpha1.Blocked,
		Finding: decision.Finding{Reason: reason, At: l.now.Add(-since), BlockedBy: by},
	})
}

// gathered returns each series' value, or a histogram's sum, by its name and label values.
func gathered(t *testing.T, m *metrics) map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(m))
	families, err := registry.Gather()
	require.NoError(t, err)
	values := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.Metric {
			key := family.GetName()
			for _, label := range metric.Label {
				key += " " + label.GetValue()
			}
			values[key] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue() + metric.GetHistogram().GetSampleSum()
		}
	}
	return values
}

func TestMetricsFollowRetirementsAndLaunches(t *testing.T) {
	type status = v1alpha1.TenureStatus
	l := newLeader()
	l.move(v1alpha1.Active, status{Phase: v1alpha1.Draining, Reason: v1alpha1.Drifted})
	l.move(v1alpha1.Draining, status{Phase: v1alpha1.Active})
	l.move(v1alpha1.Active, status{Phase: v1alpha1.Draining, Reason: v1alpha1.Expired})
	l.move(v1alpha1.Draining, status{Phase: v1alpha1.Terminating, Reason: v1alpha1.Expired})
	l.move(v1alpha1.Terminating, status{Phase: v1alpha1.Retired, Reason: v1alpha1.Expired})

	failed := &v1alpha1.LaunchRecord{FailedAt: &metav1.Time{Time: l.now}}
	l.move(v1alpha1.Launching, status{Phase: v1alpha1.Active, Launch: &v1alpha1.LaunchRecord{}})
	l.move(v1alpha1.Launching, status{Phase: v1alpha1.Active, Launch: failed})
	l.move(v1alpha1.Launching, status{Phase: v1alpha1.Terminating, Launch: failed})
	l.move(v1alpha1.Terminating, status{Phase: v1alpha1.Retired, Launch: failed})

	assert.Subset(t, gathered(t, l.metrics), map[string]float64{
		"tenure_retirements_total called_off p Drifted": 1,
		"tenure_retirements_total retired p Expired":    1,
		"tenure_drain_duration_seconds p":               60,
		"tenure_launch_duration_seconds p":              60,
		"tenure_launch_failures_total p":                2,
	})
}

func TestARetirementThatAnotherLeaderBeganKeepsItsReason(t *testing.T) {
	l := newLeader()
	l.cluster.SetTenure(tenureWith(v1alpha1.TenureStatus{Phase: v1alpha1.Replacing, Reason: v1alpha1.Drifted}))
	l.follow(l.cluster)
	l.move(v1alpha1.Replacing, v1alpha1.TenureStatus{Phase: v1alpha1.Active})
	assert.Subset(t, gathered(t, l.metrics), map[string]float64{"tenure_retirements_total called_off p Drifted": 1})
}

func TestTheCensus(t *testing.T) {
	l := newLeader()
	l.block(v1alpha1.Expired, time.Hour, decision.Blocker{Kind: decision.NoController, Name: "a"}, decision.Blocker{Kind: decision.NoController, Name: "b"})
	l.block(v1alpha1.Unhealthy, time.Minute, decision.Blocker{Kind: decision.Restraint})
	l.cluster.SetTenure(tenureWith(v1alpha1.TenureStatus{Phase: v1alpha1.Launching, PhaseSince: &metav1.Time{Time: l.now.Add(-time.Minute)}}))
	l.report.Refused = []decision.Refused{{Pod: "shop/a"}, {Pod: "shop/b"}}

	assert.Subset(t, gathered(t, l.metrics), map[string]float64{
		"tenure_scheduler_disagreements":              2,
		"tenure_leader":                               1,
		"tenure_nodes Candidate p":                    2,
		"tenure_nodes Launching p":                    1,
		"tenure_nodes Draining p":                     0,
		"tenure_longest_in_phase_seconds Launching p": 60,
		"tenure_blocked_nodes NoController p":         1,
		"tenure_blocked_repairs p":                    1,
		"tenure_oldest_overdue_seconds p":             3600,
		"tenure_pool_ready p":                         0,
		"tenure_pool_enforcing p":                     1,
	})
}

func TestAScrapeDuringALongStepGetsTheLastCensus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoop(t.Context(), nil, Options{})
		go l.await(t.Context(), time.Time{})
		counted := l.takeCensus()
		require.NotEmpty(t, counted)
		assert.Equal(t, counted, l.takeCensus(), "nothing reads the inbox now")
	})
}

func TestALeaderThatCannotReadCountsErrors(t *testing.T) {
	const series = "tenure_api_errors_total Probe"
	l := newLoop(t.Context(), nil, Options{Log: slog.New(slog.DiscardHandler)})
	l.noteContact(nil)
	assert.Subset(t, gathered(t, l.metrics), map[string]float64{series: 0})
	l.noteContact(errors.New("forbidden"))
	l.noteContact(errors.New("forbidden"))
	assert.Subset(t, gathered(t, l.metrics), map[string]float64{series: 2})
}

func TestNoFailureMakesANewSeries(t *testing.T) {
	l := newLeader()
	before := slices.Collect(maps.Keys(gathered(t, l.metrics)))
	for method := range reflect.TypeFor[call.Cluster]().Methods() {
		l.action(call.Call{Key: call.Key{Kind: call.Kind(method.Name)}}, nil)
		l.action(call.Call{Key: call.Key{Kind: call.Kind(method.Name)}}, errors.New("broken"))
	}
	for _, err := range []error{providers.ErrThrottled, context.DeadlineExceeded, errors.New("broken")} {
		l.action(call.Call{Key: call.Key{Kind: call.Terminate}, Provider: "ec2"}, fmt.Errorf("terminating: %w", err))
	}
	l.move(v1alpha1.Active, v1alpha1.TenureStatus{Phase: v1alpha1.Retired})
	l.move(v1alpha1.Rebooting, v1alpha1.TenureStatus{Phase: v1alpha1.Active})

	after := gathered(t, l.metrics)
	assert.ElementsMatch(t, before, slices.Collect(maps.Keys(after)))
	assert.Subset(t, after, map[string]float64{
		"tenure_api_errors_total EditNode":                     1,
		"tenure_evictions_total restarted":                     1,
		"tenure_evictions_total evicted":                       1,
		"tenure_provider_errors_total Terminate throttled ec2": 1,
		"tenure_provider_errors_total Terminate timeout ec2":   1,
		"tenure_provider_errors_total Terminate other ec2":     1,
		"tenure_plugin_failures_total repair acme":             0,
	})
}

func TestAWebhookThatRefusesAnEvictionIsNoError(t *testing.T) {
	l, eviction := newLeader(), call.Call{Key: call.Key{Kind: call.EvictPod}}
	l.action(eviction, errors.New(`admission webhook "drain-cleaner.example.com" denied the request: the operator will roll the pod`))
	l.action(eviction, errors.New(`failed calling webhook "drain-cleaner.example.com": connection refused`))
	assert.Subset(t, gathered(t, l.metrics), map[string]float64{"tenure_evictions_total refused": 1, "tenure_api_errors_total EvictPod": 1})
}

func TestAPoolTakesItsSeriesWithIt(t *testing.T) {
	l := newLeader()
	l.block(v1alpha1.Expired, time.Hour, decision.Blocker{Kind: decision.Budget})
	l.cluster.DeletePool("p")
	l.follow(l.cluster)
	l.move(v1alpha1.Terminating, v1alpha1.TenureStatus{Phase: v1alpha1.Retired})
	for series := range gathered(t, l.metrics) {
		assert.NotContains(t, strings.Fields(series), "p")
	}
}

// The test of the alerts takes a standby to be this.
func TestAStandbyReportsOnlyZeros(t *testing.T) {
	values := gathered(t, newMetrics(nil))
	require.Contains(t, values, "tenure_leader")
	for series, value := range values {
		assert.Zero(t, value, series)
		assert.NotContains(t, series, "tenure_pool_")
	}
}

func TestMetricsReferenceIsCurrent(t *testing.T) {
	described := make(chan *prometheus.Desc, 100)
	newMetrics(nil).Describe(described)
	close(described)
	parts := regexp.MustCompile(`fqName: "(.*?)", help: "(.*?)",.*variableLabels: \{(.*?)\}`)
	var rows []string
	for description := range described {
		found := parts.FindStringSubmatch(description.String())
		require.NotNil(t, found, description)
		rows = append(rows, fmt.Sprintf("| `%s` | %s | %s |\n", found[1], strings.ReplaceAll(found[3], ",", ", "), found[2]))
	}
	slices.Sort(rows)
	golden.Check(t, "../../../docs/metrics.md", "# Metrics\n\n"+
		"`tenure run --metrics-address :8080` serves these at `/metrics`, beside those of Go, the process and the Kubernetes client.\n"+
		"A name that ends in `_total` is a counter, one in `_duration_seconds` a histogram, and any other a gauge.\n"+
		"Only the leader reports on pools and nodes. No metric has a label for a node or a pod.\n"+
		"Counters start at 0, and a pool's series go when it does. [Alerts and the dashboard](alerts.md) are built on them.\n\n"+
		"This page is generated by `go test ./core/internal/controller -update`.\n\n"+
		"| Metric | Labels | Meaning |\n| --- | --- | --- |\n"+strings.Join(rows, ""))
}
