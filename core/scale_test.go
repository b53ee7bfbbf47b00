//go:build linux

package core

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/dumptest"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/plugins/loader"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

const consolidatingPool = `{"apiVersion": "tenure.sh/v1alpha1", "kind": "TenurePool", "metadata": {"name": "general"}, "spec": {
	"provider": "sim", "nodeSelector": {"matchLabels": {"group": "general"}},
	"consolidation": {"when": "EmptyOrUnderutilized", "stabilizationWindow": "0s"}}}`

// BenchmarkPlanFiles is `tenure plan -f` on a cluster of which half can go.
func BenchmarkPlanFiles(b *testing.B) {
	atBothSizes(b, func(b *testing.B, nodes int, builtin []plugins.Plugin) func() int {
		path := dumptest.Write(b, nodes, "json")
		return func() (kept int) {
			snapshot, err := ReadFiles([]string{path, "-"}, strings.NewReader(consolidatingPool), noon)
			require.NoError(b, err)
			report, err := Plan(b.Context(), snapshot, PlanOptions{Plugins: builtin, Providers: map[string]providers.Provider{"sim": sim.New(sim.Options{})}})
			require.NoError(b, err)
			for _, node := range report.Nodes {
				if node.Decision == v1alpha1.Keep {
					kept++
				}
			}
			return kept
		}
	})
}

// BenchmarkSimulate is `tenure simulate` for the hour in which half of a cluster goes.
func BenchmarkSimulate(b *testing.B) {
	atBothSizes(b, func(b *testing.B, nodes int, builtin []plugins.Plugin) func() int {
		text := fmt.Appendf(nil, `
duration: 1h
pools: [{name: general, consolidation: {when: EmptyOrUnderutilized, stabilizationWindow: 0s}}]
nodes: [{name: node, count: %d, type: general-16, age: 1d}]
workloads:
`, nodes)
		for i := range dumptest.PodsPerNode {
			text = fmt.Appendf(text, "- {name: app-%d, replicas: %d, cpu: 250m, memory: 512Mi, startOn: [node-*]}\n", i, nodes)
		}
		path := filepath.Join(b.TempDir(), "scenario.yaml")
		require.NoError(b, os.WriteFile(path, text, 0o600))
		return func() int {
			scenario, err := ReadScenario(ScenarioSource{Path: path})
			require.NoError(b, err)
			result, err := Simulate(b.Context(), scenario, SimulateOptions{Plugins: builtin})
			require.NoError(b, err)
			require.Empty(b, result.Broken)
			require.Empty(b, result.Unfinished)
			return result.Summary.NodesAtEnd
		}
	})
}

// atBothSizes reports the share of nodes kept, which would grow if a plan were cut
// short. The peak is the whole process's, so it is right only for one benchmark at a time.
func atBothSizes(b *testing.B, prepare func(b *testing.B, nodes int, builtin []plugins.Plugin) (run func() (kept int))) {
	builtin, err := loader.Load(b.Context(), "", loader.Options{})
	require.NoError(b, err)
	defer builtin.Close()
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) {
			run, kept := prepare(b, nodes, builtin.Plugins()), 0
			before, _ := usage(b)
			for b.Loop() {
				kept = run()
			}
			after, peakKiB := usage(b)
			b.ReportMetric((after-before).Seconds()/float64(b.N), "cpu-s/op")
			b.ReportMetric(float64(peakKiB)/1024, "peak-MiB")
			b.ReportMetric(100*float64(kept)/float64(nodes), "%kept")
		})
	}
}

func usage(b *testing.B) (cpu time.Duration, peakKiB int64) {
	var used syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return time.Duration(used.Utime.Nano() + used.Stime.Nano()), used.Maxrss
}
