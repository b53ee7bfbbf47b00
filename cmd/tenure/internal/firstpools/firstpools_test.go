package firstpools

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/manifest"
	"github.com/tenure-project/tenure/internal/test/golden"
	"github.com/tenure-project/tenure/internal/textfile"
)

func write(t *testing.T, path, stdin string, groupLabels ...string) (Result, error) {
	input, err := NewInput(groupLabels)
	require.NoError(t, err)
	if err := manifest.Walk([]string{path}, strings.NewReader(stdin), input.Add); err != nil {
		return Result{}, err
	}
	return input.Write()
}

// read takes the pools back as plan does, and so checks them.
func read(t *testing.T, result Result) (pools []*v1alpha1.TenurePool) {
	if result.Pools == 0 {
		return nil
	}
	names := map[string]bool{}
	err := manifest.Walk([]string{"-"}, bytes.NewReader(result.YAML), func(object manifest.Object) error {
		pool := &v1alpha1.TenurePool{}
		pools, names[object.Name] = append(pools, pool), true
		return errors.Join(textfile.DecodeStrict(object.JSON, pool), pool.Validate())
	})
	require.NoError(t, err, "%s", result.YAML)
	require.Len(t, names, result.Pools, "two pools have one name:\n%s", result.YAML)
	return pools
}

func TestEveryKindOfNode(t *testing.T) {
	result, err := write(t, "testdata/cluster.yaml", "", "example.com/group")
	require.NoError(t, err)
	golden.Check(t, "testdata/pools.yaml", string(result.YAML))
	read(t, result)
}

func TestASecondRunWritesNothing(t *testing.T) {
	const nodes = "{apiVersion: v1, kind: Node, metadata: {name: a, labels: {eks.amazonaws.com/nodegroup: web}}}\n---\n" +
		"{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: idle}, spec: {template: {}}}\n"
	first, err := write(t, "-", nodes)
	require.NoError(t, err)
	assert.Equal(t, 2, first.Pools)

	second, err := write(t, "-", nodes+"---\n"+string(first.YAML))
	require.NoError(t, err)
	assert.Equal(t, Result{Notes: []string{"left out a: a pool already holds them"}}, second)
}

func TestBadInput(t *testing.T) {
	for text, want := range map[string]string{
		"{apiVersion: v1, kind: Pod, metadata: {name: a}}":                                                   "found no Node",
		"{apiVersion: v1, kind: Node, metadata: {name: a}}":                                                  "no pool could be written",
		"{apiVersion: v1, kind: Node, metadata: {}}":                                                         "metadata.name is missing",
		"{apiVersion: v1, kind: Node, metadata: {name: a, labels: {group: 7}}}":                              `Node "a": metadata.labels`,
		"{apiVersion: v1, kind: Node, metadata: {name: a}, spec: []}":                                        `Node "a": spec: is not a map`,
		"{apiVersion: tenure.sh/v1alpha1, kind: TenurePool, metadata: {name: a}, spec: {nodeSelector: web}}": "spec.nodeSelector",
		"{apiVersion: karpenter.sh/v1beta1, kind: NodePool, metadata: {name: a}}":                            "only v1 is read",
	} {
		_, err := write(t, "-", text)
		assert.ErrorContains(t, err, want)
		assert.True(t, badinput.Is(err), text)
	}
}

func TestWhateverTheLabelsHold(t *testing.T) {
	keys := []string{
		"karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name", "y", "eks.amazonaws.com/compute-type",
		"node-role.kubernetes.io/control-plane", "node.kubernetes.io/instance-type", v1alpha1.LabelPool, "held",
	}
	long := strings.Repeat("a", 62)
	values := []string{
		"", "web", "Web", "WEB", "web-2", "w_b", "w.b", "w..b", "karpenter-web", "old", "true", "null", "1e3", "0x10", "2026-03-02", "auto", "fargate", "hybrid",
		long + "a", long + "A", long + "aa", "a\nkind: Pod", "a\u2028b: c", "\x1b[2J", `"}`, "é",
	}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func() string { return values[random.IntN(len(values))] }
		dump := `{"apiVersion": "tenure.sh/v1alpha1", "kind": "TenurePool", "metadata": {"name": "old"}, "spec": {"nodeSelector": {"matchLabels": {"held": "true"}}}}`
		nodes := make([]labels.Set, 20)
		for i := range nodes {
			nodes[i] = labels.Set{}
			for range 1 + random.IntN(3) {
				nodes[i][keys[random.IntN(len(keys))]] = pick()
			}
			metadata, err := json.Marshal(metav1.ObjectMeta{Name: fmt.Sprint(pick(), "-", i), Labels: nodes[i]})
			require.NoError(t, err)
			dump += fmt.Sprintf(`{"apiVersion": "v1", "kind": "Node", "metadata": %s}`, metadata)
		}
		result, err := write(t, "-", dump, "y")
		if err != nil {
			require.ErrorContains(t, err, "no pool could be written", "seed %d", seed)
		}
		require.Equal(t, textfile.SafeLines(string(result.YAML)), string(result.YAML), "seed %d", seed)

		matched := map[int]bool{}
		for _, pool := range read(t, result) {
			require.Equal(t, v1alpha1.Observe, pool.Spec.Enforcement)
			require.NotEqual(t, "old", pool.Name, "seed %d", seed)
			selector, err := metav1.LabelSelectorAsSelector(pool.Spec.NodeSelector)
			require.NoError(t, err)
			for i, node := range nodes {
				require.NotEqual(t, node[v1alpha1.LabelPool], pool.Name, "seed %d", seed)
				if !selector.Matches(node) {
					continue
				}
				require.False(t, matched[i] || node.Has(v1alpha1.LabelPool) || node["held"] == "true", "seed %d: two pools have %v", seed, node)
				require.False(t, node.Has("node-role.kubernetes.io/control-plane"), "seed %d", seed)
				require.NotContains(t, []string{"auto", "fargate", "hybrid"}, node["eks.amazonaws.com/compute-type"], "seed %d", seed)
				matched[i] = true
			}
		}
		require.Len(t, matched, result.Nodes, "seed %d", seed)
	}
}

func TestAPoolConsolidatesOnlyIfItsGroupGrowsBack(t *testing.T) {
	node := func(name, labels, spec string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}, spec: {%s}}\n", name, labels, spec)
	}
	pod := func(spec string) string {
		return "---\n{apiVersion: v1, kind: Pod, metadata: {name: db, namespace: shop}, spec: {nodeName: a, " + spec + "}}\n"
	}
	autoscaler := func(replicas int) string {
		return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: aws-cluster-autoscaler}, spec: {replicas: %d, template: {spec: {containers: [{args: [%q]}]}}}}\n",
			replicas, "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled")
	}
	const volume = "---\n{apiVersion: v1, kind: PersistentVolume, metadata: {name: v}, spec: {claimRef: {namespace: shop, name: data}, nodeAffinity: {}}}\n"
	oneZone := node("a", "eks.amazonaws.com/nodegroup: a, topology.kubernetes.io/zone: a", "")
	twoZones := oneZone + node("b", "eks.amazonaws.com/nodegroup: a, topology.kubernetes.io/zone: b", "")
	claim := pod("volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")
	spread := func(when string) string {
		return pod("topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: " + when + "}]")
	}
	for name, test := range map[string]struct {
		dump                   string
		launches, consolidates bool
	}{
		"no autoscaler":                     {twoZones, true, true},
		"cluster-autoscaler":                {twoZones + autoscaler(1), false, true},
		"cluster-autoscaler scaled to 0":    {twoZones + autoscaler(0), true, true},
		"a group that it may not manage":    {node("a", "alpha.eksctl.io/nodegroup-name: a", "") + autoscaler(1), false, false},
		"a list of other groups":            {twoZones + strings.Replace(autoscaler(1), "--node-group-auto-discovery", "--nodes", 1), false, false},
		"Karpenter with no nodes":           {oneZone + "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: karpenter}}\n", false, false},
		"bare metal":                        {node("a", "eks.amazonaws.com/nodegroup: a, node.kubernetes.io/instance-type: m5.metal", ""), true, false},
		"a pending pod with a zonal volume": {twoZones + strings.Replace(claim, "nodeName: a, ", "", 1) + volume, true, false},
		"outside AWS":                       {node("a", "sandbox.tenure.sh/group: a", ""), false, false},
		"Karpenter":                         {oneZone + node("k", "karpenter.sh/nodepool: k", ""), false, false},
		"Karpenter for tainted nodes only":  {oneZone + node("k", "karpenter.sh/nodepool: k", "taints: [{key: gpu, effect: NoSchedule}]"), true, true},
		"a zonal volume in two zones":       {twoZones + claim + volume, true, false},
		"a zonal volume in one zone":        {oneZone + claim + volume, true, true},
		"a volume that any zone reaches":    {twoZones + claim + strings.Replace(volume, ", nodeAffinity: {}", "", 1), true, true},
		"a volume that is not in the dump":  {twoZones + claim, true, false},
		"a hard spread":                     {twoZones + spread("DoNotSchedule"), true, false},
		"a soft spread":                     {twoZones + spread("ScheduleAnyway"), true, true},
	} {
		result, err := write(t, "-", test.dump)
		require.NoError(t, err, name)
		spec := read(t, result)[0].Spec
		assert.Equal(t, test.launches, spec.Launch != nil, name)
		assert.Equal(t, test.consolidates, spec.Consolidation.When != v1alpha1.WhenNever, name)
		assert.Equal(t, test.consolidates, len(result.Notes) == 0, name)
	}
}
