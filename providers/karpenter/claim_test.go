package karpenter

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	api "github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/providers"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	parsed := new(T)
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), parsed))
	return parsed
}

func assertYAML(t *testing.T, want string, got any) {
	t.Helper()
	text, err := yaml.Marshal(got)
	require.NoError(t, err)
	assert.YAMLEq(t, want, string(text))
}

const oldClaim = `
metadata:
  labels:
    karpenter.sh/nodepool: general
    karpenter.sh/capacity-type: spot
    karpenter.k8s.aws/instance-generation: "5"
    node.kubernetes.io/instance-type: m5.large
    topology.kubernetes.io/zone: a
    kubernetes.io/arch: amd64
    team: blue
  annotations: {karpenter.sh/nodepool-hash: stale}
spec:
  resources: {requests: {cpu: 500m, pods: "4"}}
status:
  allocatable: {cpu: 1930m, memory: 7Gi, pods: "29", nvidia.com/gpu: "1", vpc.amazonaws.com/pod-eni: "9"}
`

func TestAClaimComesFromTheTemplate(t *testing.T) {
	pool := parse[api.NodePool](t, `
metadata:
  name: general
  uid: "1234"
  annotations: {karpenter.sh/nodepool-hash: fresh, karpenter.sh/nodepool-hash-version: v3, note: not for claims}
spec:
  template:
    metadata: {labels: {tier: web}, annotations: {owner: shop}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      taints: [{key: dedicated, effect: NoSchedule}]
      startupTaints: [{key: cni, effect: NoExecute}]
      expireAfter: Never
      terminationGracePeriod: 2h
      requirements:
      - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.large, m6i.large], minValues: 2}
      - {key: karpenter.k8s.aws/instance-generation, operator: Gte, values: ["5"], minValues: 2}
      - {key: team, operator: In, values: [red, blue]}
      - {key: rank, operator: Gt, values: ["3"]}
`)
	request := providers.LaunchRequest{Annotations: map[string]string{api.AnnotationDoNotDisrupt: "true"}}
	assertYAML(t, `
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: new
  labels: {karpenter.sh/nodepool: general, karpenter.k8s.aws/ec2nodeclass: default, tier: web, team: blue, rank: "4"}
  annotations:
    karpenter.sh/nodepool-hash: fresh
    karpenter.sh/nodepool-hash-version: v3
    karpenter.sh/do-not-disrupt: "true"
    owner: shop
  ownerReferences: [{apiVersion: karpenter.sh/v1, kind: NodePool, name: general, uid: "1234"}]
spec:
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
  taints: [{key: dedicated, effect: NoSchedule}]
  startupTaints: [{key: cni, effect: NoExecute}]
  expireAfter: Never
  terminationGracePeriod: 2h
  resources: {requests: {cpu: 500m, pods: "4"}}
  requirements:
  - {key: topology.kubernetes.io/zone, operator: In, values: [a]}
  - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.large]}
  - {key: kubernetes.io/arch, operator: In, values: [amd64]}
  - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
  - {key: karpenter.k8s.aws/instance-generation, operator: Gte, values: ["5"]}
  - {key: team, operator: In, values: [red, blue]}
  - {key: rank, operator: Gt, values: ["3"]}
  - {key: tier, operator: In, values: [web]}
`, newClaim("new", pool, parse[api.NodeClaim](t, oldClaim), request, false))
}

func TestWhatTheNodePoolRulesOutIsLeftOpen(t *testing.T) {
	for requirement, open := range map[string][]string{
		`{key: topology.kubernetes.io/zone, operator: NotIn, values: [a]}`:               {"topology.kubernetes.io/zone"},
		`{key: failure-domain.beta.kubernetes.io/zone, operator: In, values: [b]}`:       {"topology.kubernetes.io/zone"},
		`{key: topology.k8s.aws/zone-id, operator: In, values: [use1-az2]}`:              {"topology.kubernetes.io/zone"},
		`{key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["5"]}`:      {"node.kubernetes.io/instance-type"},
		`{key: kubernetes.io/arch, operator: In, values: [arm64]}`:                       {"node.kubernetes.io/instance-type", "kubernetes.io/arch"},
		`{key: karpenter.sh/capacity-type, operator: In, values: [on-demand, reserved]}`: {"karpenter.sh/capacity-type"},
		`{key: team, operator: In, values: [red]}`:                                       nil,
	} {
		pool := parse[api.NodePool](t, `spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws}, requirements: [`+requirement+`]}}}`)
		old := parse[api.NodeClaim](t, oldClaim)
		requirements := newClaim("new", pool, old, providers.LaunchRequest{}, false).Spec.Requirements
		assert.Contains(t, requirements, pool.Spec.Template.Spec.Requirements[0])

		var unpinned []string
		for _, key := range []string{"topology.kubernetes.io/zone", "node.kubernetes.io/instance-type", "kubernetes.io/arch", "karpenter.sh/capacity-type"} {
			pinned := false
			for _, r := range requirements {
				pinned = pinned || r.Key == key && r.Operator == "In" && r.Values[0] == old.Labels[key]
			}
			if !pinned {
				unpinned = append(unpinned, key)
			}
		}
		assert.Equal(t, open, unpinned, requirement)
	}
}

func TestAnotherTypeIsNoSmaller(t *testing.T) {
	assertYAML(t, `{cpu: 1930m, memory: 7Gi, pods: "4", nvidia.com/gpu: "1"}`, requests(parse[api.NodeClaim](t, oldClaim), false))
}

func TestRivalries(t *testing.T) {
	const (
		never   = `template: {spec: {expireAfter: Never}}`
		noDrift = `disruption: {budgets: [{nodes: "0", reasons: [Drifted]}]}`
		current = `spec: {expireAfter: Never}`
	)
	for name, test := range map[string]struct {
		pool              providers.Pool
		spec, claim, want string
	}{
		"repair alone fights nothing":   {providers.Pool{}, `{}`, `{}`, ""},
		"the default expiry":            {providers.Pool{Expires: true}, `{}`, `{}`, "expireAfter: 720h"},
		"expiry handed over":            {providers.Pool{Expires: true, Drifts: true}, never + "\n" + noDrift, `{}`, ""},
		"old claims still expire":       {providers.Pool{Expires: true}, never + "\n" + noDrift, `{}`, "keep the expireAfter"},
		"both replace drifted nodes":    {providers.Pool{Drifts: true}, `{}`, current, "reasons: [Drifted]"},
		"a zero budget in office hours": {providers.Pool{Drifts: true}, `disruption: {budgets: [{nodes: "0", schedule: "0 9 * * *", duration: 8h}]}`, current, "reasons: [Drifted]"},
		"a zero budget for all":         {providers.Pool{Drifts: true, Consolidates: true}, `disruption: {budgets: [{nodes: 10%}, {nodes: 0%}]}`, current, ""},
		"neither replaces them":         {providers.Pool{}, noDrift, `status: {conditions: [{type: Drifted, status: "True"}]}`, "nothing replaces"},
		"both consolidate":              {providers.Pool{Consolidates: true}, noDrift, current, "consolidateAfter"},
		"consolidation handed over":     {providers.Pool{Consolidates: true}, `disruption: {consolidateAfter: Never}`, current, ""},
	} {
		warnings := conflicts(test.pool, &api.NodePool{Spec: *parse[api.NodePoolSpec](t, test.spec)}, []*api.NodeClaim{parse[api.NodeClaim](t, test.claim)})
		if test.want == "" {
			assert.Empty(t, warnings, name)
		} else if assert.Len(t, warnings, 1, name) {
			assert.Contains(t, warnings[0], test.want, name)
		}
	}
}

func TestMaintenanceComesFromEC2(t *testing.T) {
	event := &providers.Maintenance{At: time.Unix(1e9, 0)}
	listed := []providers.Instance{
		{ID: "aws:///a/i-1", State: providers.Running}, {ID: "aws:///a/i-2", State: providers.Running},
		{ID: "aws:///a/i-3", State: providers.Pending}, {ID: "azure:///vm", State: providers.Running},
	}
	reported := func(reports []providers.Instance, err error) []providers.Instance {
		instances := slices.Clone(listed)
		New(Options{ReportEC2: func(_ context.Context, nodes []providers.Node) ([]providers.Instance, error) {
			assert.Equal(t, []providers.Node{{ProviderID: listed[0].ID}, {ProviderID: listed[1].ID}}, nodes)
			return reports, err
		}}).(*provider).addFromEC2(t.Context(), instances)
		return instances
	}
	want := slices.Clone(listed)
	want[0].Maintenance = event
	assert.Equal(t, want, reported([]providers.Instance{{ID: listed[0].ID, Maintenance: event}, {ID: listed[1].ID}}, nil))

	want = slices.Clone(listed)
	want[0].MaintenanceUnknown, want[1].MaintenanceUnknown = true, true
	assert.Equal(t, want, reported(nil, providers.ErrThrottled), "a failure is no withdrawal")
}

func TestAClaimsInstanceIsGoneOnlyIfEC2DescribesItAsTerminated(t *testing.T) {
	const id = "aws:///a/i-1"
	described := func(state providers.State) []providers.Instance {
		return []providers.Instance{{ID: id, State: state, LaunchedAt: time.Unix(1e9, 0)}}
	}
	for name, test := range map[string]struct {
		claim providers.State
		ec2   []providers.Instance
		want  providers.State
	}{
		"terminated":                  {providers.Terminating, described(providers.Gone), providers.Gone},
		"shutting down":               {providers.Terminating, described(providers.Terminating), providers.Terminating},
		"stopped":                     {providers.Terminating, described(providers.Stopped), providers.Terminating},
		"unknown to EC2":              {providers.Terminating, []providers.Instance{{ID: id, State: providers.Gone}}, providers.Terminating},
		"no answer":                   {providers.Terminating, nil, providers.Terminating},
		"Karpenter has yet to notice": {providers.Running, described(providers.Gone), providers.Running},
	} {
		instances := []providers.Instance{{ID: id, State: test.claim}}
		report := func(context.Context, []providers.Node) ([]providers.Instance, error) { return test.ec2, nil }
		New(Options{ReportEC2: report}).(*provider).addFromEC2(t.Context(), instances)
		assert.Equal(t, test.want, instances[0].State, name)
	}
}

func TestOnlyEC2InstancesAreRebooted(t *testing.T) {
	provider := New(Options{RebootEC2: func(context.Context, string) error { panic("rebooted") }})
	assert.ErrorIs(t, provider.Reboot(t.Context(), providers.Pool{}, providers.Node{ProviderID: "azure:///vm"}), providers.ErrUnsupported)
	assert.False(t, New(Options{}).Capabilities().Reboot)
}
