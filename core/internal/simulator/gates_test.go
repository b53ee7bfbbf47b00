package simulator_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core/internal/simulator"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

// TestGatesOutlastAFaultAtEachCall strikes the first call of a retirement, then the second, and so on until none is left.
func TestGatesOutlastAFaultAtEachCall(t *testing.T) {
	const text = `
duration: 20m
pools:
- name: p
  gates:
  - {name: builds, before: Drain, cronJob: a, timeout: 10m, onTimeout: CallOff}
  - {name: approval, before: Drain, timeout: 10m, onTimeout: CallOff}
  - {name: hangs, before: Termination, cronJob: b, timeout: 50s, onTimeout: Proceed}
nodes: [{name: a}]
gates: [{name: builds, takes: 7s}, {name: approval, takes: 7s}, {name: hangs, outcome: Never}]
events: [{at: 1m, callFault: {fate: %s, skip: %d}}, {at: 1m, retire: {node: a}}]
`
	for _, fate := range []scenario.Fate{scenario.CrashBefore, scenario.CrashAfter, scenario.LoseReply, scenario.Slow} {
		calls := 0
		for struck := true; struck; calls++ {
			s, err := scenario.Parse("s.yaml", fmt.Appendf(nil, text, fate, calls))
			require.NoError(t, err)
			result, err := simulator.Run(t.Context(), s, simulator.Options{Plugins: builtinOnly(t)})
			require.NoError(t, err)
			require.Empty(t, result.Broken, "%s at call %d", fate, calls)
			for _, line := range []string{
				`1 time a Job "builds starts"`, `1 time a Job "hangs starts"`, `1 time a Job "hangs is stopped"`, `1 time a Replacing`,
				`a Gate "builds is opened" then a Gate "approval is opened" then a Cordoned then a Gate "hangs is skipped" then a Terminated then a Retired`,
			} {
				require.NoError(t, expect(result, line), "%s at call %d: %s", fate, calls, line)
			}
			struck = result.Reached["fate "+string(fate)] > 0
		}
		assert.Greater(t, calls, 30)
	}
}

func TestScenarioNamesOnlyGatesThatPoolsHave(t *testing.T) {
	const pool = "pools: [{name: p, gates: [{name: builds, before: Drain, timeout: 1h, onTimeout: Proceed}]}]\n"
	for gates, want := range map[string]string{
		"[{name: build}]":                  `s.yaml: gates[0].name: no pool has a gate "build": did you mean "builds"?`,
		"[{name: builds}, {name: builds}]": "gates[1].name: \"builds\" is given twice",
		"[{name: builds, outcome: Fail}]":  `gates[0].outcome: "Fail" is not known`,
	} {
		s, err := scenario.Parse("s.yaml", []byte(pool+"gates: "+gates))
		require.NoError(t, err)
		_, err = s.Validate()
		assert.ErrorContains(t, err, want)
	}
}
