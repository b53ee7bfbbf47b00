package v1alpha1

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func poolWith(t *testing.T, fields string) *TenurePool {
	t.Helper()
	pool := &TenurePool{}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{metadata: {name: general}, spec: {provider: sim, "+fields+"}}"), pool))
	return pool
}

func TestValidateAcceptsPoolsAsPeopleWriteThem(t *testing.T) {
	pool := poolWith(t, `launch: {limits: {cpu: 1000, memory: 4Ti, nodes: 200, amd.com/gpu: 8}},
		consolidation: {stabilizationWindow: 0}, drain: {gracePeriod: 1d12h}, catchUpBudget: 3,
		budgets: [{nodes: "2"}, {nodes: 100%}, {nodes: 0, schedule: "0 2 * * sat", duration: 4h, timeZone: Europe/Berlin, applies: Outside}]`)
	require.NoError(t, pool.Validate())
	assert.Equal(t, time.Duration(0), pool.Spec.Consolidation.StabilizationWindow.Or(time.Hour))
	assert.Equal(t, 36*time.Hour, pool.Spec.Drain.GracePeriod.Or(0))
	assert.Equal(t, time.Minute, pool.Spec.Drain.LoadBalancerDelay.Or(time.Minute))
}

func TestValidateNamesTheFieldAndTheValue(t *testing.T) {
	for fields, want := range map[string]string{
		`replacement: LaunchFirst`:                                                               "give nodeSelector to adopt nodes",
		`nodeSelector: {}`:                                                                       "spec.nodeSelector: is empty",
		`launch: {}, enforcement: observe`:                                                       `spec.enforcement: "observe" is not allowed: give one of Enforce, Observe`,
		`launch: {}, drain: {gracePeriod: 720}`:                                                  "spec.drain.gracePeriod",
		`launch: {}, drain: {gracePeriod: -1h}`:                                                  "spec.drain.gracePeriod",
		`launch: {}, drift: {mode: Forceful}`:                                                    `spec.drift.mode: "Forceful"`,
		`launch: {}, budgets: [{nodes: 101%}]`:                                                   `spec.budgets[0].nodes: "101%"`,
		`launch: {}, budgets: [{nodes: -1}]`:                                                     `spec.budgets[0].nodes: "-1"`,
		`launch: {}, budgets: [{reasons: [Expired]}]`:                                            "spec.budgets[0].nodes: is missing",
		`launch: {}, budgets: [{nodes: 1, reasons: [Old]}]`:                                      `spec.budgets[0].reasons: "Old"`,
		`launch: {}, budgets: [{nodes: 1, schedule: "@daily"}]`:                                  "needs both schedule and duration",
		`launch: {}, budgets: [{nodes: 0%, schedule: "0 2 * * *", duration: 1h, applies: Only}]`: "spec.budgets[0].nodes: applies: Only with no nodes",
		`launch: {}, budgets: [{nodes: 1, topologyKey: "a b"}]`:                                  "spec.budgets[0].topologyKey",
		`launch: {}, budgets: [{nodes: 1, maxDomains: 1}]`:                                       "give topologyKey",
		`launch: {}, budgets: [{nodes: 1, topologyKey: rack, maxDomains: 0}]`:                    "give 1 or more",
		`launch: {}, budgets: [{nodes: 1, interval: 10}]`:                                        "spec.budgets[0].interval",
		`launch: {}, budgets: [{nodes: 1, applies: Outside}]`:                                    "need a window",
		`launch: {minNodes: -1}`:                                                                 "spec.launch.minNodes: -1 is not allowed",
		`launch: {minValues: {family: 21}}`:                                                      "spec.launch.minValues.family: 21",
		`launch: {minValues: {"a b": 2}}`:                                                        "spec.launch.minValues",
		`launch: {spare: [{pods: 2}]}`:                                                           "spec.launch.spare[0].requests: is missing",
		`launch: {spare: [{pods: 9999, requests: {cpu: 1}}]}`:                                    "spec.launch.spare[0].pods: 9999",
		`launch: {spare: [{pods: 2, requests: {cpus: 1}}]}`:                                      "spec.launch.spare[0].requests.cpus",
		`launch: {spare: [{pods: 2, requests: {cpu: 1}, nodeSelector: {a b: c}}]}`:               "spec.launch.spare[0].nodeSelector",
		`launch: {limits: {cpus: 4}}`:                                                            "spec.launch.limits.cpus",
		`launch: {labels: {tenure.sh/pool: other}}`:                                              "Tenure's own",
		`launch: {taints: [{key: gpu}]}`:                                                         "spec.launch.taints[0].effect: is missing",
		`launch: {requirements: [{key: a, operator: Equals}]}`:                                   "spec.launch.requirements[0]: operator",
		`launch: {}, budgets: [{nodes: 1, schedule: x, duration: 1h}]`:                           `spec.budgets[0].schedule: "x"`,
	} {
		assert.ErrorContains(t, poolWith(t, fields).Validate(), want, fields)
	}
}

func TestValidateNamesEveryFaultAtOnce(t *testing.T) {
	err := poolWith(t, `nodeSelector: {}, replacement: Never`).Validate()
	assert.ErrorContains(t, err, "spec.nodeSelector")
	assert.ErrorContains(t, err, "spec.replacement")
}
