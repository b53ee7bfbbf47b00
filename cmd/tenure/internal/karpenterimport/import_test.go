package karpenterimport_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/cmd/tenure/internal/karpenterimport"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/manifest"
	"github.com/tenure-project/tenure/internal/test/golden"
	"github.com/tenure-project/tenure/internal/textfile"
)

type mode func(*karpenterimport.Input) (karpenterimport.Result, error)

var (
	beside     mode = (*karpenterimport.Input).Beside
	standalone mode = (*karpenterimport.Input).Standalone
)

// convert imports the sample, after replacing each old text by its new one.
func (m mode) convert(t *testing.T, oldNew ...string) (karpenterimport.Result, error) {
	t.Helper()
	sample, err := os.ReadFile("testdata/karpenter.yaml")
	require.NoError(t, err)
	for i := 0; i < len(oldNew); i += 2 {
		require.Contains(t, string(sample), oldNew[i])
	}
	var input karpenterimport.Input
	if err := manifest.Walk([]string{"-"}, strings.NewReader(strings.NewReplacer(oldNew...).Replace(string(sample))), input.Add); err != nil {
		return karpenterimport.Result{}, err
	}
	return m(&input)
}

func TestTheSample(t *testing.T) {
	for file, m := range map[string]mode{"testdata/beside.yaml": beside, "testdata/standalone.yaml": standalone} {
		result, err := m.convert(t)
		require.NoError(t, err)
		got, err := result.YAML()
		require.NoError(t, err)
		golden.Check(t, file, string(got))
	}
}

func TestWhatCannotBeImportedNamesItsField(t *testing.T) {
	for _, test := range []struct{ old, new, want string }{
		{"al2023@v20260115", "windows2022@latest", `EC2NodeClass "general": spec.amiSelectorTerms[0].alias: is "windows2022@latest"`},
		{"alias: al2023@v20260115", "name: my-image-*", "spec.amiSelectorTerms: as providerConfig, image.family"},
		{"alias: al2023@v20260115}", "alias: al2023@v20260115}, {name: other}", "must be the only term"},
		{"alias: al2023@v20260115", "id: ami-0123456789abcdef0", "spec.amiSelectorTerms: as providerConfig, image.family"},
		{"role: nodes", "role: nodes\n  amiFamily: Custom", `spec.amiFamily: is "Custom"`},
		{"role: nodes", "role: Node-${CLUSTER}", `spec.role: "Node-${CLUSTER}" still holds a variable`},
		{"role: nodes", "role: all nodes", `spec.role: as providerConfig, role is "all nodes"`},
		{"systemReserved: {cpu: 100m}", "evictionSoft: {memory.available: 5%}", "spec.kubelet: as providerConfig, kubelet.evictionSoftGracePeriod"},
		{"beta.kubernetes.io/arch, operator: In, values: [arm64]", "karpenter.k8s.aws/instance-tenancy, operator: In, values: [dedicated]", "no dedicated instances"},
		{"0 9 * * mon-fri", "TZ=UTC", "schedule"},
		{"volumeSize: 50Gi", "volumeSize: 50 GB", "spec.blockDeviceMappings[0].ebs.volumeSize"},
		{"metadata:\n  name: general", "metadata:\n  name: other", `nodeClassRef.name: there is no EC2NodeClass "general"`},
		{"kind: EC2NodeClass, name", "kind: AKSNodeClass, name", "nodeClassRef.kind"},
		{"beta.kubernetes.io/arch, operator: In, values: [arm64]", "kubernetes.io/os, operator: In, values: [windows]", "requirements[1]: kubernetes.io/os rules out linux"},
		{"[spot, on-demand]", "[Spot]", "they allow no karpenter.sh/capacity-type"},
		{"operator: In, values: [red, blue]", "operator: Within, values: [red, blue]", `requirements[6]: no value of "team"`},
		{"expireAfter: 240h", "expireAfter: ten days", `NodePool "web": spec.template.spec.expireAfter`},
		{"expireAfter: 240h", "expireAfter: 0s", "at birth"},
		{"weight: 10", "weight: heavy", "spec.weight"},
		{"WhenEmpty", "WhenUnderutilized", "spec.disruption.consolidationPolicy"},
		{"[Underutilized]", "[Underutilised]", "spec.disruption.budgets[2].reasons"},
		{"mon-fri", "weekdays", "schedule"},
		{"name: batch", "name: web", "has a different NodePool of this name"},
		{"karpenter.sh/v1", "karpenter.sh/v1alpha5", "apiVersion"},
		{"kind: NodePool", "kind: NodeClaim", "found no NodePool"},
	} {
		_, err := standalone.convert(t, test.old, test.new)
		assert.ErrorContains(t, err, test.want)
		assert.True(t, badinput.Is(err), test.want)
	}
}

func TestOneFaultyNodePoolDoesNotCostTheOthers(t *testing.T) {
	result, err := beside.convert(t, "expireAfter: 240h", "expireAfter: soon")
	require.Error(t, err)
	require.Len(t, result.Pools, 1)
	assert.Equal(t, "karpenter-batch", result.Pools[0].Name)
}

func TestAFreezeNeverStopsRepairsNorExpiryForGood(t *testing.T) {
	for _, m := range []mode{beside, standalone} {
		result, err := m.convert(t, "expireAfter: Never", "expireAfter: 720h")
		require.NoError(t, err)
		require.Len(t, result.Pools[0].Spec.Budgets, 1)
		reasons := result.Pools[0].Spec.Budgets[0].Reasons
		assert.Contains(t, reasons, v1alpha1.Drifted)
		assert.NotContains(t, reasons, v1alpha1.Unhealthy)
		assert.NotContains(t, reasons, v1alpha1.Expired)
	}
}

func TestANodePoolThatWasHandedOverIsNamed(t *testing.T) {
	for _, m := range []mode{beside, standalone} {
		result, err := m.convert(t, `[{nodes: "0"}]`, `[{nodes: 10%}, {nodes: "0", reasons: [Drifted]}]`)
		require.NoError(t, err)
		assert.Contains(t, strings.Join(result.Pools[0].Notes, "\n"), "replaces no node for either")
	}
}

func TestALabelThatPicksAMachineBecomesARequirement(t *testing.T) {
	result, err := standalone.convert(t, "{tier: web}", "{tier: web, karpenter.sh/capacity-type: spot, topology.kubernetes.io/zone: a}")
	require.NoError(t, err)
	launch := result.Pools[1].Spec.Launch
	assert.Equal(t, map[string]string{"tier": "web", "team": "red"}, launch.Labels)
	assert.Subset(t, launch.Requirements, []corev1.NodeSelectorRequirement{
		{Key: "topology.kubernetes.io/zone", Operator: "In", Values: []string{"a"}},
		{Key: "tenure.sh/capacity-type", Operator: "In", Values: []string{"spot"}},
	})

	_, err = standalone.convert(t, "{tier: web}", "{kubernetes.io/os: windows}")
	assert.ErrorContains(t, err, "spec.template.metadata.labels: kubernetes.io/os rules out linux")
}

func TestAStaticNodePoolTerminatesFirst(t *testing.T) {
	result, err := beside.convert(t, "weight: 10", "replicas: 3")
	require.NoError(t, err)
	assert.Equal(t, v1alpha1.TerminateFirst, result.Pools[1].Spec.Replacement)
}

func TestAnUnusedNodeClassIsNamed(t *testing.T) {
	result, _ := standalone.convert(t, "metadata:\n  name: general", "metadata:\n  name: spare")
	require.Len(t, result.Notes, 1)
	assert.Contains(t, result.Notes[0], `EC2NodeClass "spare"`)
}

func TestAMisspeltKindIsNamed(t *testing.T) {
	result, err := beside.convert(t, "NodePool\nmetadata:\n  name: web", "Nodepool\nmetadata:\n  name: web")
	require.NoError(t, err)
	require.Len(t, result.Notes, 1)
	assert.Contains(t, result.Notes[0], `Nodepool "web": left out`)
}

func TestUsersTextStaysInItsComment(t *testing.T) {
	result, err := standalone.convert(t, "placementGroupSelector:", `"a\nkind: Secret\u2028b: c\Nd: e\rf: g":`)
	require.NoError(t, err)
	text, err := result.YAML()
	require.NoError(t, err)
	documents, err := textfile.Documents(text)
	require.NoError(t, err)
	assert.Len(t, documents, 2)
	assert.False(t, strings.ContainsAny(string(text), "\u2028\u0085\r"))

	_, err = beside.convert(t, "name: web", `name: "web; reboot"`)
	assert.ErrorContains(t, err, "metadata.name", "it would stand in a command")
}
