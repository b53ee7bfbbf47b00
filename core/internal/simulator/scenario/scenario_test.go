package scenario

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/badinput"
)

func check(text string) error {
	s, err := Parse("s.yaml", []byte(text))
	if err == nil {
		_, err = s.Validate()
	}
	return err
}

const cluster = "pools: [{name: p}]\nnodes: [{name: web, count: 2}]\n"

var faulty = map[string]string{
	"":                                      "pools: there is none",
	cluster + "durration: 1h":               `durration: unknown field: did you mean "duration"`,
	cluster + "duration: 24":                "duration: 24 has no unit",
	cluster + "duration: 400d":              "duration: 400d is too long: the limit is 366d",
	"pools: [{name: p}, {name: p}]":         `pool "p": is given twice`,
	"pools: [{name: p, replacement: Soon}]": `pool "p": spec.replacement: "Soon"`,
	"pools: [{name: p}]\nnodes: [{name: a, pool: q}]":               `nodes[0].pool: there is no pool "q"`,
	"pools: [{name: p}]\nnodes: [{name: a, count: 2000000000}]":     "nodes[0].count: 2000000000 is out of range: give 0 to 20000",
	"pools: [{name: p}]\nnodes: [{name: a, count: 3, stagger: 1h}]": "nodes[0].stagger: 1h for each of 3 nodes is more than their age",

	cluster + "workloads: [{name: a, kind: Job}]":                                     "workloads[0].runFor: is missing",
	cluster + "workloads: [{name: a, volume: true}]":                                  "workloads[0].volume: a Deployment has none",
	cluster + "workloads: [{name: a, kind: CronJob, runFor: 1m, schedule: x}]":        `workloads[0]: schedule: "x"`,
	cluster + "workloads: [{name: a, cpu: -1}]":                                       "workloads[0].cpu: -1 is out of range",
	cluster + "workloads: [{name: a, replicas: 400000}, {name: b, replicas: 400000}]": "800000 pods are more than the limit of 500000",
	cluster + "workloads: [{name: a, budget: {}}]":                                    "workloads[0].budget: give either minAvailable or maxUnavailable",
	cluster + "workloads: [{name: a, startOn: [wbe-1]}]":                              `workloads[0].startOn: there is no node "wbe-1"`,

	cluster + "workloads: [{name: a, memory: 2GB}]":         "workloads[0].memory: 2GB is not an amount",
	cluster + "workloads: [{name: a, cpu: '1e-999999999'}]": `workloads[0].cpu: "1e-999999999" is out of range`,
	"apiVersion: v1\nkind: List":                            "give a dump or a pool with -f",

	cluster + "workloads: [{name: a, kind: StatefulSet, volume: Locl}]":               `workloads[0].volume: "Locl" is not known: did you mean "Local"`,
	cluster + "workloads: [{name: a, secondBudget: {minAvailable: 1}}]":               "workloads[0].secondBudget: there is no first",
	cluster + "workloads: [{name: a, runsTenure: true}, {name: b, runsTenure: true}]": `workloads[1].runsTenure: "default/a" runs it already`,
	"pools: [{name: p, group: {minSize: 1}}]":                                         `pool "p".group: the pool's nodes are in none`,
	"pools: [{name: p, provider: karpenter, group: {minSize: 1}}]":                    "group.minSize: a NodePool has none",
	"pools: [{name: p, provider: autoscaling, group: {minSize: 3, maxSize: 2}}]":      "group.minSize: 3 is more than maxSize",
	"pools: [{name: p, provider: karpenter, launch: {}}]":                             `launch: provider "karpenter" cannot launch for pending pods`,
	cluster + "events: [{listedGone: {node: web-1}}]":                                 "events[0].listedGone: say how long it lasts",
	cluster + "events: [{pluginFault: {lateBy: 1h}}]":                                 "events[0].pluginFault.lateBy: 1h is too long",

	cluster + "events: [{at: 1h}]":                                        "events[0]: nothing happens",
	cluster + "events: [{restart: {}, pause: {}}]":                        "events[0]: has both pause and restart",
	cluster + "events: [{silence: {node: web-3}}]":                        `events[0].silence.node: there is no node "web-3"`,
	cluster + "events: [{silence: {}}]":                                   "events[0].silence: say which nodes",
	cluster + "events: [{stop: {selector: 'a in ('}}]":                    "events[0].stop.selector: ",
	cluster + "events: [{silence: {selector: 'a in ('}}]":                 "events[0].silence.selector: ",
	cluster + "events: [{notice: {node: web-1}, for: 1m}]":                "events[0].notice: cannot be undone",
	cluster + "events: [{outage: {}}]":                                    "events[0].outage: say how long it lasts",
	cluster + "events: [{restart: {}, every: 1ms}]":                       "events: they would happen more often than the limit",
	cluster + "events: [{scale: {workload: a, replicas: 1}}]":             `events[0].scale.workload: "a" does not name one workload`,
	cluster + "events: [{editPool: {name: p, budgets: [{nodes: many}]}}]": "events[0].editPool: spec.budgets[0].nodes",
	cluster + "events: [{editPool: {name: p, budget: []}}]":               `did you mean "budgets"`,
	cluster + "events: [{cloudFault: {kind: Fire}}]":                      `events[0].cloudFault: unknown kind of fault "Fire"`,
	cluster + "alternatives: [{name: x, pools: [{name: q}]}]":             `alternatives[0].pools.name: there is no pool "q"`,
}

func TestFaultsNameTheirPlace(t *testing.T) {
	for text, message := range faulty {
		err := check(text)
		if assert.ErrorContains(t, err, message, text) {
			assert.True(t, badinput.Is(err), text)
			assert.True(t, strings.HasPrefix(err.Error(), "s.yaml: "), err)
		}
	}
}

func TestEventsMayNameNodesThatComeLater(t *testing.T) {
	require.NoError(t, check(cluster+`events:
- {at: 2h, condition: {node: late, type: KernelReady, status: false}}
- {at: 1h, addNodes: {name: late}}
- {at: 3h, stop: {node: p-0007}}`))
}

func TestPatchIsUndoneByItsReverse(t *testing.T) {
	s, err := Parse("s.yaml", []byte(`
pools: [{name: p, budgets: [{nodes: 2}], drain: {gracePeriod: 1h}}]
alternatives: [{name: x, pools: [{name: p, budgets: null, drain: {loadBalancerDelay: 1m}}]}]`))
	require.NoError(t, err)
	changed, err := s.With(s.Alternatives[0])
	require.NoError(t, err)
	pool := changed.Pools[0]
	assert.Empty(t, pool.Budgets)
	assert.Equal(t, []time.Duration{time.Hour, time.Minute}, []time.Duration{pool.Drain.GracePeriod.Or(0), pool.Drain.LoadBalancerDelay.Or(0)})

	reverse, err := PatchBetween(pool, s.Pools[0])
	require.NoError(t, err)
	restored, err := reverse.ApplyTo(pool)
	require.NoError(t, err)
	assert.Equal(t, s.Pools[0], restored)
}

func FuzzScenario(f *testing.F) {
	f.Add(Demo)
	for text := range faulty {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if err := check(text); err != nil {
			assert.True(t, badinput.Is(err), err)
		}
	})
}
