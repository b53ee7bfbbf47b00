package simulator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core/internal/simulator"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

// BenchmarkHour plays an hour of a cluster with 30 pods a node, in which one node in a hundred expires.
func BenchmarkHour(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		var text strings.Builder
		fmt.Fprintf(&text, "duration: 1h\npools: [{name: p, policies: {expiration: [{settings: {after: 30d}}]}}]\nnodes:\n")
		fmt.Fprintf(&text, "- {name: old, count: %d, type: general-16, age: 29d23h50m}\n- {name: young, count: %d, type: general-16}\n", nodes/100, nodes-nodes/100)
		text.WriteString("workloads:\n")
		for i := range 30 {
			fmt.Fprintf(&text, "- {name: app-%d, replicas: %d, cpu: 450m, memory: 1Gi, startOn: ['*'], budget: {maxUnavailable: 10%%}}\n", i, nodes)
		}
		s, err := scenario.Parse("hour", []byte(text.String()))
		require.NoError(b, err)
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				result, err := simulator.Run(b.Context(), s, simulator.Options{Plugins: builtinOnly(b)})
				require.NoError(b, err)
				require.Empty(b, result.Broken)
				require.Equal(b, nodes/100, result.Summary.Launches)
			}
		})
	}
}
