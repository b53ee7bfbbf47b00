//go:build e2e

package e2e

import (
	"fmt"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/e2e/internal/harness"
)

func theAPIServerChecksBudgets(s *harness.Story) {
	const window = `schedule: "0 2 * * *", duration: 1h`
	for budget, message := range map[string]string{
		"{nodes: 1, " + window + ", applies: Only}":                                 "",
		"{nodes: 10%, " + window + ", applies: Only}":                               "",
		"{nodes: 100%, topologyKey: example.com/rack, maxDomains: 1, interval: 1d}": "",
		"{nodes: 0, " + window + ", applies: Only}":                                 "give the count for the window",
		"{nodes: 0%, " + window + ", applies: Only}":                                "give the count for the window",
		"{nodes: 1, applies: Only}":                                                 "need a window",
		"{nodes: 1, maxDomains: 1}":                                                 "give topologyKey",
		"{nodes: 1, topologyKey: rack, maxDomains: 0}":                              "budgets[0].maxDomains",
		"{nodes: 1, topologyKey: 'my rack'}":                                        "budgets[0].topologyKey",
		"{nodes: 1, interval: 10}":                                                  "a duration with a unit",
	} {
		pool := fmt.Sprintf("---\n{apiVersion: tenure.sh/v1alpha1, kind: TenurePool, metadata: {name: budgets}, spec: {provider: sim, launch: {}, budgets: [%s]}}", budget)
		if err := s.Stage.Apply(s.Context(), "", []byte(pool)); message == "" {
			assert.NoError(s, err, budget)
		} else {
			assert.ErrorContains(s, err, message, budget)
		}
	}
}
