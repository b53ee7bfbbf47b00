//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/guestbuild"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
	"github.com/tenure-project/tenure/plugins/loader"
)

func TestPlugins(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	config, cache := filepath.Join(dir, "tenure.yaml"), filepath.Join(dir, "cache")
	broker := startKafka(t)
	incident := exampleEntry(t, "../examples/policies/tenure.yaml", "incident", "../examples/policies/incident")
	disks := exampleEntry(t, "../examples/plugins/disk-health/tenure.yaml", "disk-health", guestbuild.Go(t, "../examples/plugins/disk-health"))
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `plugins:
- {name: gpu, source: %q}
- {name: compliance, source: %q, allowForceful: true}
- {name: unruly, source: %q}
- %s
- %s
- %s`,
		guestbuild.Go(t, "../examples/plugins/gpu-repair"),
		guestbuild.Rust(t, "../examples/plugins/compliance-expiry"),
		guestbuild.Go(t, "../plugins/internal/wasm/testdata/unruly"),
		broker.entry(t), incident, disks,
	), 0o600))
	pins, err := loader.Lock(t.Context(), config, loader.LockOptions{Options: loader.Options{CacheDir: cache}})
	require.NoError(t, err)
	flags := []string{"--config", config, "--plugin-cache", cache}

	stage := harness.Start(t)
	decisions := filepath.Join(dir, "decisions.jsonl")
	stage.Run(harness.Run{Args: append([]string{"--decision-log", decisions}, flags...)})
	stage.Stories(map[string]func(*harness.Story){
		"wasm-repair":    func(s *harness.Story) { vendorsPluginRebootsANode(s, pins[0], flags, decisions) },
		"wasm-expiry":    func(s *harness.Story) { compliancePluginEndsANode(s, pins[1]) },
		"reads-kafka":    func(s *harness.Story) { kafkaHoldsAnExpiry(s, broker, flags) },
		"reads-incident": func(s *harness.Story) { incidentHoldsARepair(s, incident, flags) },
		"reads-disks":    func(s *harness.Story) { vendorsPluginReadsItsOwnResource(s, disks) },
		"wasm-candidate": pluginHoldsAndTaintsANode,
		"wasm-failures":  func(s *harness.Story) { failingPluginHoldsOnlyItsNodes(s, flags) },
	})
}

func decidedBy(s *harness.Story, node string, pin loader.Pin) {
	s.Helper()
	deciders := s.Tenure(node).DecidedBy
	require.Len(s, deciders, 1)
	assert.Equal(s, []string{pin.Name, pin.Version, pin.Digest}, []string{deciders[0].Plugin, deciders[0].Version, deciders[0].Digest})
}

// For XID 119 the built-in alone would wait ten minutes, and then replace.
func vendorsPluginRebootsANode(s *harness.Story, pin loader.Pin, flags []string, decisions string) {
	node := nodeToReboot(s)
	const pool = "policies: {repair: [{plugin: gpu, settings: {after: 1s}}]}\n"
	s.Pool(pool + "enforcement: Observe")
	s.Break(node, kubelet.Fault{Condition: "AcceleratedHardwareReady", Reason: "NvidiaXID119Error", RebootCures: true})
	s.Until("the decision is reported", func() bool { return s.Tenure(node).Decision == v1alpha1.Start })
	decidedBy(s, node, pin)
	assert.Contains(s, s.CLI(append([]string{"plugin", "eval", "gpu", "--node", node}, flags...)...), "XID 119 is a firmware timeout")

	s.Pool(pool)
	s.InOrder(node+" is cordoned", node+" gets reboot", node+" is no longer cordoned")
	s.Never(anyLaunch + "|" + anyEnd)
	// The built-in would have waited, and the log shows what the vendor's plugin said instead.
	assert.Regexp(s, `logged +Reboot.*XID 119`, s.CLI("plugin", "eval", "builtin", "--replay", decisions, "--as", "gpu", "--node", node, "--settings", "{}"))
}

func compliancePluginEndsANode(s *harness.Story, pin loader.Pin) {
	node := nodeWithWeb(s)
	s.Protect("web", 0)
	s.Pool(`policies: {expiration: [{plugin: compliance, settings: {label: scope, maxAge: {pci: 30m}, notice: 1m, gracePeriod: 10s}}]}`)
	s.Await(node + " enters Active")

	s.Patch(s.Node(node), "metadata: {labels: {scope: pci}}")
	s.Await(node + ` enters \w+ Expired Forceful`)
	awaitReplaced(s, node, v1alpha1.Expired)
	decidedBy(s, node, pin)
}

const expireAndAskUnruly = `
budgets: [{nodes: 100%}]
policies:
  repair: [{plugin: unruly}]
  expiration: [{settings: {after: 30m}}]
  candidate: [{plugin: unruly}]`

func pluginHoldsAndTaintsANode(s *harness.Story) {
	node := nodeWithWeb(s)
	say := func(verdict string) {
		s.Patch(s.Node(node), fmt.Sprintf("metadata: {annotations: {candidate: '[%s]'}}", verdict))
	}
	say(`{"hold": true}`)
	s.Pool(expireAndAskUnruly)
	s.Until("the node is held", func() bool { return s.Tenure(node).Decision == v1alpha1.Blocked })
	s.Quiet(3*time.Second, anyLaunch+"|"+node+" is tainted tenure.sh")
	heldNodeIsExplainedWithoutItsPlugin(s, node)

	s.Protect("web", 0)
	say(`{"taint": "NoSchedule"}`)
	s.Await(node + " is tainted tenure.sh/candidate:NoSchedule")
	s.Protect("web", 1)
	awaitReplaced(s, node, v1alpha1.Expired)
}

// heldNodeIsExplainedWithoutItsPlugin has only the binary, first on the cluster and then on a dump of it.
func heldNodeIsExplainedWithoutItsPlugin(s *harness.Story, node string) {
	s.Until("kubectl get tn shows the plugin", func() bool { return slices.Contains(tenureRow(s, node), any("Policy unruly")) })
	pool := &v1alpha1.TenurePool{}
	s.Until("the pool has a status", func() bool { return fetch(s, "", s.ID, pool).Status.SpecDigest != "" })
	explanation := s.CLI("explain", node)
	assert.Contains(s, explanation, "It is Expired, but held by Policy unruly.")
	assert.Contains(s, explanation, "stored decision")

	var tenures v1alpha1.TenureList
	require.NoError(s, s.Stage.Client.List(s.Context(), &tenures, client.MatchingFields{"status.nodeName": node}))
	dump := func() string {
		var text bytes.Buffer
		for _, object := range []client.Object{pool, s.Node(node), &tenures.Items[0]} {
			kind, err := s.Stage.Client.GroupVersionKindFor(object)
			require.NoError(s, err)
			object.GetObjectKind().SetGroupVersionKind(kind)
			require.NoError(s, json.NewEncoder(&text).Encode(object))
		}
		file := filepath.Join(s.TempDir(), "cluster.json")
		require.NoError(s, os.WriteFile(file, text.Bytes(), 0o600))
		return file
	}
	assert.Contains(s, s.CLI("plan", "-f", dump()), "Policy (unruly) holds 1 node")
	pool.Spec.Budgets = nil
	status, output := refused(s, "plan", "-f", dump())
	assert.Equal(s, 2, status)
	assert.Contains(s, output, "since the pool was edited")
}

func failingPluginHoldsOnlyItsNodes(s *harness.Story, flags []string) {
	failures := []struct{ metadata, says string }{
		{"labels: {misbehave: loop}", "time limit of 1s"},
		{"labels: {misbehave: panic}", "panic: as asked"},
		{"labels: {misbehave: memory}", "memory limit of 64 MiB"},
		{`annotations: {repair: '[{}]', candidate: '[{"taint": "NoExecute"}]'}`, "NoExecute"},
	}
	// Each of these is overdue for both a repair and an expiry.
	failing := s.AddOldNodes(len(failures), time.Hour)
	for i, node := range failing {
		s.Patch(s.Node(node), "metadata: {"+failures[i].metadata+"}")
		s.Break(node, kubelet.Fault{Condition: "KernelReady", Age: time.Hour})
		s.Until(node+" is broken", func() bool { return conditionOf(s.Node(node), "KernelReady").Status == corev1.ConditionFalse })
	}
	sound := s.AddNodes(1)[0]
	s.Pool(expireAndAskUnruly)
	s.Await(sound + " enters Active")

	const tolerated, remaining = 30 * time.Minute, 8 * time.Second
	s.Break(sound, kubelet.Fault{Condition: "StorageReady", Age: tolerated - remaining})
	started := s.Await(sound + ` enters \w+ Unhealthy`)
	onTime(s, started, conditionOf(s.Node(sound), "StorageReady").LastTransitionTime.Add(tolerated), 0)

	for i, node := range failing {
		explanation := s.CLI(append([]string{"explain", node}, flags...)...)
		assert.Contains(s, explanation, "unruly")
		assert.Contains(s, explanation, failures[i].says)
	}
	s.AwaitPoolFault("unruly")
	s.Never("(" + strings.Join(failing, "|") + ") (gets|is cordoned|is tainted tenure.sh)")

	s.Patch(s.Node(failing[0]), "metadata: {labels: {misbehave: null}}")
	s.Await(failing[0] + ` enters (Replacing|Draining)`)
}
