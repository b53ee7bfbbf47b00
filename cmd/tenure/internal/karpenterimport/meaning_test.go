package karpenterimport_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenure-project/tenure/cmd/tenure/internal/karpenterimport"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/manifest"
)

func TestAutoModesNodePoolsAreRefused(t *testing.T) {
	for _, m := range []mode{beside, standalone} {
		result, err := m.convert(t, "{group: karpenter.k8s.aws, kind: EC2NodeClass,", "{group: eks.amazonaws.com, kind: NodeClass,")
		assert.ErrorContains(t, err, "EKS Auto Mode")
		assert.Empty(t, result.Pools)
	}
}

func TestOnlyAFreezeThatLiftsHoldsBackExpiry(t *testing.T) {
	freeze := func(schedule, length string) string {
		return `{nodes: "0", schedule: "` + schedule + `", duration: ` + length + `}`
	}
	for budgets, lifts := range map[string]bool{
		freeze("0 0 * * *", "24h"):    false,
		freeze("@hourly", "90m"):      false,
		freeze("0 0 1 * *", "744h"):   false,
		freeze("0 8 * * *", "20h"):    true,
		freeze("0 0 1 * *", "720h"):   true,
		freeze("0 0 * 1-11 *", "24h"): true,
		freeze("0 0 * * mon", "120h") + ", " + freeze("0 0 * * sat", "48h"): false,
		freeze("0 0 * * mon", "120h") + ", " + freeze("0 0 * * sat", "47h"): true,
	} {
		for _, m := range []mode{beside, standalone} {
			result, err := m.convert(t, "expireAfter: Never", "expireAfter: 720h", `[{nodes: "0"}]`, "["+budgets+"]")
			require.NoError(t, err)
			require.NotEmpty(t, result.Pools[0].Spec.Budgets)
			for _, budget := range result.Pools[0].Spec.Budgets {
				assert.Contains(t, budget.Reasons, v1alpha1.Drifted, budgets)
				assert.Equal(t, lifts, budget.Schedule != "", budgets)
				assert.Equal(t, lifts, slices.Contains(budget.Reasons, v1alpha1.Expired), budgets)
			}
		}
	}
}

func TestABudgetForRepairIsCarriedOver(t *testing.T) {
	for _, m := range []mode{beside, standalone} {
		result, err := m.convert(t, `[{nodes: "0"}]`, `[{nodes: 2, reasons: [Unhealthy]}]`)
		require.NoError(t, err)
		assert.Equal(t, []v1alpha1.Budget{{Nodes: new(intstr.FromInt32(2)), Reasons: []v1alpha1.Reason{v1alpha1.Unhealthy}}}, result.Pools[0].Spec.Budgets)
	}
}

// field gives one field of a pool's providerConfig, as JSON.
func field(t *testing.T, pool karpenterimport.Pool, name string) string {
	var fields map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(pool.Spec.ProviderConfig.Raw, &fields))
	return string(fields[name])
}

func TestImagesAreFoundAsKarpenterFindsThem(t *testing.T) {
	for _, test := range []struct{ terms, want, note string }{
		{`{id: ami-01234567}`, `id: ami-01234567`, ""},
		{`{id: ami-01234567}, {id: ami-89abcdef}`, `selectors: [{id: ami-01234567}, {id: ami-89abcdef}]`, "each term must now match"},
		{`{name: web-*}`, `selectors: [{name: web-*}]`, ""},
		{`{name: web-*, owner: "111122223333"}`, `selectors: [{name: web-*, owners: ["111122223333"]}]`, ""},
		{`{tags: {stage: live}}`, `selectors: [{tags: {stage: live}}]`, "add owners"},
		{`{ssmParameter: /shop/image}`, `selectors: [{ssmParameter: /shop/image}]`, "ImageParameters=/shop/image"},
	} {
		result, err := standalone.convert(t, "[{alias: al2023@v20260115}]", "["+test.terms+"]\n  amiFamily: Bottlerocket", "#!/bin/bash\n    echo hello", "")
		require.NoError(t, err)
		assert.YAMLEq(t, "{family: Bottlerocket, "+test.want+"}", field(t, result.Pools[0], "image"))
		notes := strings.Join(result.Pools[0].Notes, "\n")
		assert.Contains(t, notes, test.note)
		assert.Equal(t, test.note != "", strings.Contains(notes, "amiSelectorTerms"), notes)
	}
}

func TestRequirementsRuleOutTheSameTypes(t *testing.T) {
	noMetal := corev1.NodeSelectorRequirement{Key: "karpenter.k8s.aws/instance-hypervisor", Operator: "Exists"}
	noFractions := corev1.NodeSelectorRequirement{Key: "karpenter.k8s.aws/instance-gpu-count", Operator: "NotIn", Values: []string{"0"}}
	for requirement, want := range map[string][2]bool{
		`instance-hypervisor, operator: NotIn, values: [""]`:  {true, true},
		`instance-hypervisor, operator: NotIn, values: [xen]`: {false, true},
		`instance-category, operator: In, values: [g, p]`:     {false, true},
		`instance-category, operator: In, values: [c, m]`:     {false, false},
		`instance-family, operator: In, values: [g6f]`:        {false, false},
	} {
		result, err := standalone.convert(t, "requirements: []", "requirements: [{key: karpenter.k8s.aws/"+requirement+"}]")
		require.NoError(t, err)
		has := func(wanted corev1.NodeSelectorRequirement) bool {
			return slices.ContainsFunc(result.Pools[0].Spec.Launch.Requirements, func(r corev1.NodeSelectorRequirement) bool { return assert.ObjectsAreEqual(wanted, r) })
		}
		assert.Equal(t, want, [2]bool{has(noMetal), has(noFractions)}, requirement)
	}
}

func TestV1Beta1KeepsItsOwnDefaults(t *testing.T) {
	const files = `
apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata: {name: old}
spec:
  disruption: {consolidationPolicy: WhenUnderutilized, expireAfter: 48h}
  template:
    spec:
      nodeClassRef: {name: old}
      kubelet: {maxPods: 60, kubeReserved: {memory: 1Gi}, containerRuntime: dockerd}
---
apiVersion: karpenter.k8s.aws/v1beta1
kind: EC2NodeClass
metadata: {name: old}
spec:
  amiFamily: AL2023
  role: nodes
  subnetSelectorTerms: [{tags: {tier: private-*}}]
  securityGroupSelectorTerms: [{name: nodes}]
`
	var input karpenterimport.Input
	require.ErrorContains(t, manifest.Walk([]string{"-"}, strings.NewReader(files), input.Add), "only v1 is read")
	require.NoError(t, manifest.Walk([]string{"-"}, strings.NewReader(files), input.AddUpgraded))
	result, err := input.Standalone()
	require.NoError(t, err)
	pool := result.Pools[0]
	assert.YAMLEq(t, `{role: nodes, image: {alias: al2023@latest}, subnets: [{tags: {tier: private-*}}], securityGroups: [{name: nodes}],
  maxPods: 60, kubelet: {kubeReserved: {memory: 1Gi}}, metadataOptions: {httpPutResponseHopLimit: 2}}`, string(pool.Spec.ProviderConfig.Raw))
	assert.JSONEq(t, `{"after": "2d", "mode": "Graceful"}`, string(pool.Spec.Policies.Expiration[0].Settings.Raw))
	assert.Equal(t, v1alpha1.WhenEmptyOrUnderutilized, pool.Spec.Consolidation.When)
	assert.Contains(t, strings.Join(pool.Notes, "\n"), "spec.template.spec.kubelet.containerRuntime: has no equivalent")
}

// imported is the sample's pool of that name, after the edits.
func imported(t *testing.T, name string, oldNew ...string) karpenterimport.Pool {
	result, err := standalone.convert(t, oldNew...)
	require.NoError(t, err)
	return result.Pools[slices.IndexFunc(result.Pools, func(p karpenterimport.Pool) bool { return p.Name == name })]
}

func TestReservationsAreCarriedOver(t *testing.T) {
	pool := imported(t, "web", "kubelet: {maxPods: 110,", "capacityReservationSelectorTerms: [{tags: {team: web}}]\n  kubelet: {maxPods: 110,",
		"values: [spot, on-demand]", "values: [reserved, on-demand]")
	assert.JSONEq(t, `[{"tags": {"team": "web"}}]`, field(t, pool, "capacityReservations"))
	assert.Contains(t, pool.Spec.Launch.Requirements,
		corev1.NodeSelectorRequirement{Key: "tenure.sh/capacity-type", Operator: corev1.NodeSelectorOpIn, Values: []string{"on-demand", "reserved"}})

	_, err := standalone.convert(t, "values: [spot, on-demand]", "values: [reserved]")
	assert.ErrorContains(t, err, "capacityReservationSelectorTerms", "Karpenter would launch nothing, so this must not become on-demand")
}

func TestAStaticNodePoolKeepsItsSize(t *testing.T) {
	launch := imported(t, "web", "weight: 10", "replicas: 3").Spec.Launch
	assert.EqualValues(t, 3, launch.MinNodes)
	assert.EqualValues(t, 3, launch.Limits.Name(v1alpha1.LimitNodes, "").Value())
}

func TestWhatChangesWithNoFieldToSaySoIsNamed(t *testing.T) {
	for _, test := range [][]string{
		{"g6f, which are now launched", "{key: team, operator: In, values: [red, blue]}", "{key: karpenter.k8s.aws/instance-family, operator: In, values: [g6, g6f]}"},
		{"cheaper spot node", "consolidationPolicy: WhenEmpty\n", "consolidationPolicy: WhenEmptyOrUnderutilized\n"},
		{"Karpenter ignored its node-taints", "al2023@v20260115", "bottlerocket@latest", "#!/bin/bash\n    echo hello", "[settings.kubernetes.node-taints]"},
	} {
		assert.Contains(t, strings.Join(imported(t, "web", test[1:]...).Notes, "\n"), test[0])
	}
}

func TestUserDataThatThePoolWouldRefuseIsRefused(t *testing.T) {
	_, err := standalone.convert(t, "#!/bin/bash", "set -e")
	assert.ErrorContains(t, err, "spec.userData")
}

func TestNoProtectedPodIsOverriddenSoonerThanUnderKarpenter(t *testing.T) {
	spec := imported(t, "web").Spec
	assert.JSONEq(t, `{"after": "10d", "mode": "Eventual"}`, string(spec.Policies.Expiration[0].Settings.Raw))
	assert.EqualValues(t, "2h", spec.Drain.GracePeriod)
}

func TestTheFieldsOfKarpenter115AreKeptOrNamed(t *testing.T) {
	pool := imported(t, "web", "kubelet: {maxPods: 110, systemReserved: {cpu: 100m}}", `enclaveOptions: {enabled: true}
  kubelet:
    maxPods: "min(110, vcpus * 8)"
    systemReserved: {cpu: 100m, memory: "max_pods * 11 + 255"}
    kubeReserved: {cpu: 1}
    serializeImagePulls: false`)
	assert.JSONEq(t, `{"kubeReserved": {"cpu": "1"}, "systemReserved": {"cpu": "100m"}}`, field(t, pool, "kubelet"))
	assert.Empty(t, field(t, pool, "maxPods"))
	for _, named := range []string{"spec.enclaveOptions", `spec.kubelet.maxPods: "min(110`, "spec.kubelet.systemReserved.memory", "spec.kubelet.serializeImagePulls"} {
		assert.Contains(t, strings.Join(pool.Notes, "\n"), named)
	}

	assert.Equal(t, "58", field(t, imported(t, "web", "maxPods: 110", `maxPods: "58"`), "maxPods"))
	_, err := standalone.convert(t, "systemReserved: {cpu: 100m}", "systemReserved: {cpu: [1]}")
	assert.ErrorContains(t, err, "spec.kubelet.systemReserved.cpu: must be a quantity")
}
