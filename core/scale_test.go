//go:build unix

package core

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/test/dumptest"
	"github.com/tenure-project/tenure/internal/test/measure"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/plugins/loader"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

const consolidatingPool = `{"apiVersion": "tenure.sh/v1alpha1", "kind": "TenurePool", "metadata": {"name": "general"}, "spec": {
	"provider": "sim", "nodeSelector": {"matchLabels": {"group": "general"}},
	"consolidation": {"when": "EmptyOrUnderutilized", "stabilizationWindow": "0s"}}}`

// BenchmarkPlanFiles is `tenure plan -f` on a cluster of which half can go. It also reports the size of the view.
func BenchmarkPlanFiles(b *testing.B) {
	for _, format := range []string{"json", "yaml"} {
		atBothSizes(b, format, func(b *testing.B, nodes int, builtin []plugins.Plugin) {
			path := dumptest.Write(b, nodes, format)
			var snapshot *Snapshot
			var report *Report
			measure.Loop(b, func() {
				var err error
				snapshot, report = nil, nil
				snapshot, err = ReadFiles([]string{path, "-"}, strings.NewReader(consolidatingPool), noon, nil)
				require.NoError(b, err)
				report, err = Plan(b.Context(), snapshot, PlanOptions{Plugins: builtin, Providers: map[string]providers.Provider{"sim": sim.New(sim.Options{})}})
				require.NoError(b, err)
			})
			kept := slices.DeleteFunc(report.Nodes, func(node NodeDecision) bool { return node.Decision != v1alpha1.Keep })
			reportOutcome(b, len(kept), nodes, report.Warnings)

			with := dumptest.LiveBytes()
			runtime.KeepAlive(snapshot)
			snapshot = nil
			b.ReportMetric(float64(with-dumptest.LiveBytes())/float64(nodes*dumptest.PodsPerNode), "view-B/pod")
		})
	}
}

// BenchmarkSimulate is `tenure simulate` for an hour in which half of a cluster goes, or one node in a hundred expires.
func BenchmarkSimulate(b *testing.B) {
	atBothSizes(b, "consolidation", func(b *testing.B, nodes int, builtin []plugins.Plugin) {
		simulateHour(b, nodes, builtin, "cpu: 250m, memory: 512Mi", fmt.Sprintf(`
pools: [{name: general, consolidation: {when: EmptyOrUnderutilized, stabilizationWindow: 0s}}]
nodes: [{name: node, count: %d, type: general-16, age: 1d}]`, nodes))
	})
	atBothSizes(b, "expiry", func(b *testing.B, nodes int, builtin []plugins.Plugin) {
		summary := simulateHour(b, nodes, builtin, "cpu: 450m, memory: 1Gi, budget: {maxUnavailable: 10%}", fmt.Sprintf(`
pools: [{name: general, policies: {expiration: [{settings: {after: 30d}}]}}]
nodes: [{name: old, count: %d, type: general-16, age: 29d23h50m}, {name: young, count: %d, type: general-16}]`, nodes/100, nodes-nodes/100))
		require.Equal(b, nodes/100, summary.Retired[v1alpha1.Expired])
	})
}

// simulateHour gives each node of the cluster a pod of each of 30 workloads.
func simulateHour(b *testing.B, nodes int, builtin []plugins.Plugin, workload, cluster string) SimulationSummary {
	text := fmt.Appendf(nil, "duration: 1h%s\nworkloads:\n", cluster)
	for i := range dumptest.PodsPerNode {
		text = fmt.Appendf(text, "- {name: app-%d, replicas: %d, startOn: ['*'], %s}\n", i, nodes, workload)
	}
	path := filepath.Join(b.TempDir(), "scenario.yaml")
	require.NoError(b, os.WriteFile(path, text, 0o600))
	var result *Simulation
	measure.Loop(b, func() {
		scenario, err := ReadScenario(ScenarioSource{Path: path})
		require.NoError(b, err)
		result, err = Simulate(b.Context(), scenario, SimulateOptions{Plugins: builtin})
		require.NoError(b, err)
	})
	require.Empty(b, result.Broken)
	require.Empty(b, result.Unfinished)
	reportOutcome(b, result.Summary.NodesAtEnd, nodes, result.Warnings)
	b.ReportMetric(float64(result.Summary.Evictions), "evictions")
	return result.Summary
}

func reportOutcome(b *testing.B, kept, nodes int, warnings []string) {
	b.ReportMetric(100*float64(kept)/float64(nodes), "%kept")
	b.ReportMetric(float64(strings.Count(fmt.Sprint(warnings), "cut short")), "cut-short")
}

// atBothSizes runs a benchmark at Kubernetes' own limit, and at a tenth of it.
func atBothSizes(b *testing.B, name string, benchmark func(b *testing.B, nodes int, builtin []plugins.Plugin)) {
	builtin, err := loader.Load(b.Context(), "", loader.Options{})
	require.NoError(b, err)
	defer builtin.Close()
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprintf("%s/nodes=%d", name, nodes), func(b *testing.B) { benchmark(b, nodes, builtin.Plugins()) })
	}
}
