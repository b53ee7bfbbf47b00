package engine_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// BenchmarkStep is all that the controller's loop does for one pod that turns
// Ready or unready: the view, the policies and the step.
func BenchmarkStep(b *testing.B) {
	for _, c := range []struct {
		name, expireAfter string
		decision          v1alpha1.Decision
	}{{"at-rest", "30d", v1alpha1.Wait}, {"all-blocked", "1d", v1alpha1.Blocked}} {
		for _, nodes := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/nodes=%d", c.name, nodes), func(b *testing.B) {
				d := newDriver(b, nodes, podsPerNode, fmt.Sprintf(`
consolidation: {when: EmptyOrUnderutilized}
budgets: [{nodes: 0}]
policies: {expiration: [{settings: {after: %s}}]}`, c.expireAfter))
				for _, node := range d.engine.Report().Nodes {
					require.Equal(b, c.decision, node.Decision)
				}
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					d.view.Set(fullNodesPod(i%nodes, nodes, i/nodes%2 == 1), d.now)
					if actions := d.step(b); len(actions) > 0 {
						b.Fatalf("the step asks for %s of %s", actions[0].Kind, actions[0].Subject)
					}
				}
			})
		}
	}
}
