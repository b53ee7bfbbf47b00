package simulator_test

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

// rollsIn plays a scenario, and returns each roll that was written to a pool's status.
func rollsIn(t *testing.T, text string) (rolls []*v1alpha1.Roll) {
	file := filepath.Join(t.TempDir(), "scenario.yaml")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	s, err := scenario.Load(file)
	require.NoError(t, err)
	result, err := simulator.Run(t.Context(), s, simulator.Options{Plugins: builtinOnly(t), Trace: func(line string) {
		if _, roll, found := strings.Cut(line, `"roll":`); found && strings.Contains(line, "SavePoolStatus") {
			rolls = append(rolls, &v1alpha1.Roll{})
			require.NoError(t, json.NewDecoder(strings.NewReader(roll)).Decode(rolls[len(rolls)-1]))
		}
	}})
	require.NoError(t, err)
	require.Empty(t, result.Broken)
	require.NotEmpty(t, rolls)
	return rolls
}

const twelveNodes = `
nodes: [{name: old, count: 12, age: 3d}]
workloads: [{name: shop, replicas: 24, cpu: 1500m}]
`

func TestARollThatCannotEndSaysSo(t *testing.T) {
	rolls := rollsIn(t, twelveNodes+`duration: 2h
pools: [{name: p, launch: {}, consolidation: {when: Never}, budgets: [{nodes: 4}]}]
events:
- {at: 0s, editNode: {node: old-1, annotations: {tenure.sh/do-not-disrupt: "true"}}}
- {at: 1m, retire: {node: "old-*"}}
- {at: 1h, retire: {node: old-1, by: 3d}}
`)
	undated := rolls[slices.IndexFunc(rolls, func(r *v1alpha1.Roll) bool { return r.Done == 11 })]
	assert.EqualValues(t, 1, undated.Blocked)
	assert.Nil(t, undated.LikelyEnd)
	assert.Nil(t, undated.ForcedBy)
	last := rolls[len(rolls)-1]
	assert.Nil(t, last.EndedAt)
	require.NotNil(t, last.ForcedBy)
	assert.Equal(t, 73*time.Hour-time.Minute, last.ForcedBy.Sub(last.StartedAt.Time))
}

func TestARollEndsWhenItWasLikelyTo(t *testing.T) {
	const (
		pool   = "pools: [{name: p, launch: {}, consolidation: {when: Never}, "
		drift  = `{at: 1m, drift: {node: "old-*"}}`
		retire = `{at: 1m, retire: {node: "old-*"`
	)
	for name, c := range map[string]struct {
		pool, events, nodes, duration string
		delay                         v1alpha1.RollDelay
	}{
		"a request":         {pool: "budgets: [{nodes: 2}]", events: retire + "}}"},
		"reboots":           {pool: "budgets: [{nodes: 2}]", events: retire + ", reboot: true}}"},
		"a new image":       {pool: "budgets: [{nodes: 2}]", events: drift + ", {at: 30m, restart: {}}", delay: v1alpha1.DelayUntriedNodes},
		"a pause":           {pool: "budgets: [{nodes: 2}]", events: "{at: 30s, pause: {pool: p, for: 2h}}, " + retire + "}}", delay: v1alpha1.DelayPause},
		"terminating first": {pool: "budgets: [{nodes: 1}], replacement: TerminateFirst", events: retire + "}}"},
		"an interval":       {pool: "budgets: [{nodes: 2, interval: 20m}]", events: retire + "}}", delay: v1alpha1.DelayInterval},
		"two nights": {
			pool: `budgets: [{nodes: 2, interval: 20m, schedule: "0 2 * * *", duration: 1h, applies: Only}]`, events: retire + "}}", delay: v1alpha1.DelayWindow,
			duration: "28h",
		},
		"a zone at a time": {pool: "budgets: [{nodes: 2, topologyKey: topology.kubernetes.io/zone, maxDomains: 1}]", events: retire + "}}"},
		"a wave of expiry": {pool: "budgets: [{nodes: 1}], policies: {expiration: [{settings: {after: 73h}}]}"},
		"a shared budget": {
			pool: "budgets: [{nodes: 6}]", events: retire + "}}", delay: v1alpha1.DelayWorkloads,
			nodes: strings.Replace(twelveNodes, "cpu: 1500m", "cpu: 1500m, budget: {maxUnavailable: 1}", 1),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rolls := rollsIn(t, cmp.Or(c.nodes, twelveNodes)+pool+c.pool+"}]\nevents: ["+c.events+"]\nduration: "+cmp.Or(c.duration, "3h"))
			last := rolls[len(rolls)-1]
			require.NotNil(t, last.EndedAt)
			assert.EqualValues(t, 12, last.Done)
			length := last.EndedAt.Sub(last.StartedAt.Time)
			var delays []v1alpha1.RollDelay
			for _, roll := range rolls {
				if delays = append(delays, roll.Delays...); roll.EndedAt != nil {
					continue
				}
				assert.Zero(t, roll.Blocked)
				assert.EqualValues(t, 12, roll.Done+roll.InProgress+roll.Waiting)
				require.NotNil(t, roll.LikelyEnd)
				off := roll.LikelyEnd.Sub(last.EndedAt.Time)
				t.Logf("%d done: off by %s of %s, at %ds each %v", roll.Done, off, length, roll.SecondsPerNode, roll.Delays)
				// Until a few nodes have been timed, the pace is a guess. The waits are not, and are far longer.
				if roll.Done >= 4 {
					assert.Less(t, off.Abs(), time.Minute, "with %d done", roll.Done)
				} else {
					assert.Less(t, off.Abs(), 50*time.Minute, "with %d done", roll.Done)
				}
			}
			if c.delay != "" {
				assert.Contains(t, delays, c.delay)
			}
		})
	}
}
