package core

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/plugins/loader"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

// heldCluster has the pool "web", whose node "a" is expired, and a young node "b".
type heldCluster struct {
	// spec is added to the pool's, and the others to the metadata of the pool, of node a, and of a pod on it.
	spec, pool, node, pod string
	podSpec               string
	mode                  v1alpha1.Mode
	// alone leaves node b out, and young keeps node a from expiring.
	alone, young bool
	more         []string
}

func (c heldCluster) objects(t *testing.T) (all []*unstructured.Unstructured) {
	const ready = `status: {allocatable: {cpu: 4, memory: 16Gi, pods: 30}, nodeInfo: {bootID: x}, conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-01T12:00:00Z"}]}`
	node := func(name, created, metadata string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Node, spec: {providerID: "sim:///z/%s"}, %s, metadata: {name: %[1]s, creationTimestamp: %[3]q,
			labels: {group: web, kubernetes.io/hostname: %[1]s}, %[4]s}}`, name, ready, created, metadata)
	}
	created := "2026-01-01T12:00:00Z"
	if c.young {
		created = "2026-03-01T12:00:00Z"
	}
	texts := append([]string{
		fmt.Sprintf(`{apiVersion: tenure.sh/v1alpha1, kind: TenurePool, metadata: {name: web, %s}, spec: {provider: sim, nodeSelector: {matchLabels: {group: web}},
			policies: {expiration: [{settings: {after: 30d, mode: %s}}]}, %s}}`, c.pool, cmp.Or(c.mode, v1alpha1.Graceful), c.spec),
		node("a", created, c.node),
		fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: shop, labels: {app: p}, %s},
			spec: {nodeName: a, containers: [{name: c, resources: {requests: {cpu: 1}}}], %s}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`, c.pod, c.podSpec),
	}, c.more...)
	if !c.alone {
		texts = append(texts, node("b", "2026-03-01T12:00:00Z", ""))
	}
	for _, text := range texts {
		object := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(strings.ReplaceAll(text, "\t", " ")), object), text)
		all = append(all, object)
	}
	return all
}

// cannotLaunch is a provider of machines that someone else makes.
type cannotLaunch struct{ providers.Provider }

func (cannotLaunch) Capabilities() providers.Capabilities { return providers.Capabilities{} }

func explainA(t *testing.T, objects []*unstructured.Unstructured, provider providers.Provider) *Explanation {
	var dump strings.Builder
	for _, object := range objects {
		require.NoError(t, json.NewEncoder(&dump).Encode(object))
	}
	builtin, err := loader.Load(t.Context(), "", loader.Options{})
	require.NoError(t, err)
	defer builtin.Close()
	snapshot, err := ReadFiles([]string{"-"}, strings.NewReader(dump.String()), noon, nil)
	require.NoError(t, err)
	e, err := Explain(t.Context(), snapshot, "a", PlanOptions{Plugins: builtin.Plugins(), Providers: map[string]providers.Provider{"sim": provider}})
	require.NoError(t, err)
	return e
}

var typed = regexp.MustCompile(`kubectl annotate (node|pod|pv) (?:-n shop )?(\S+) ([^\s=;]+)(?:=(\w+) --overwrite|-)` +
	`|tenure retire (\w+)( --reboot)?(?: --mode (\w+))?( --cancel)?|tenure resume (\w+)|set spec\.(\S+) to (\w+) in pool (\w+)`)

// follow does to the objects what a match of typed says.
func follow(t *testing.T, objects []*unstructured.Unstructured, command []string) {
	find := func(kind, name string) *unstructured.Unstructured {
		at := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind && o.GetName() == name })
		require.GreaterOrEqual(t, at, 0, "there is no %s %s", kind, name)
		return objects[at]
	}
	annotate := func(object *unstructured.Unstructured, patch map[string]*string) {
		for key, value := range patch {
			if unstructured.RemoveNestedField(object.Object, "metadata", "annotations", key); value != nil {
				require.NoError(t, unstructured.SetNestedField(object.Object, *value, "metadata", "annotations", key))
			}
		}
	}
	switch {
	case command[1] != "":
		value := &command[4]
		if *value == "" {
			value = nil
		}
		annotate(find(map[string]string{"node": "Node", "pod": "Pod", "pv": "PersistentVolume"}[command[1]], command[2]), map[string]*string{command[3]: value})
	case command[8] != "":
		node := find("Node", command[5])
		annotate(node, Withdrawal(node.GetAnnotations()))
	case command[5] != "":
		node, request := find("Node", command[5]), Request{Mode: cmp.Or(v1alpha1.Mode(command[7]), v1alpha1.Graceful), Reboot: command[6] != ""}
		annotate(node, request.Patch(node.GetAnnotations(), "x"))
	case command[9] != "":
		annotate(find("TenurePool", command[9]), map[string]*string{v1alpha1.AnnotationPaused: nil})
	default:
		require.NoError(t, unstructured.SetNestedField(find("TenurePool", command[12]).Object, command[11], strings.Split("spec."+command[10], ".")...))
	}
}

func TestTypingARemedyLiftsItsBlocker(t *testing.T) {
	const (
		owned   = "ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: p, uid: u, controller: true}], "
		job     = "ownerReferences: [{apiVersion: batch/v1, kind: Job, name: p, uid: u, controller: true}], "
		pdb     = `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s, namespace: shop}, spec: {selector: {matchLabels: {app: p}}}}`
		reboot  = `annotations: {tenure.sh/reboot: Graceful, tenure.sh/reboot-from: x}`
		backOff = `{apiVersion: tenure.sh/v1alpha1, kind: Tenure, metadata: {name: t}, spec: {pool: web},
			status: {nodeName: a, providerID: "sim:///z/a", phase: Active, backOff: {until: "2026-03-02T13:00:00Z", %s}}}`
		volume = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, status: {phase: Bound}, spec: {local: {path: /d}, claimRef: {namespace: shop, name: c},
			nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a]}]}]}}}}`
	)
	budget := []string{fmt.Sprintf(pdb, "one")}
	for name, c := range map[string]struct {
		heldCluster
		kind string
		// commands is how many the remedy has. Each must lift the blocker by itself.
		commands     int
		says         string
		cannotLaunch bool
	}{
		"a node's mark":    {heldCluster: heldCluster{pod: owned, node: `annotations: {karpenter.sh/do-not-disrupt: "true"}`}, kind: "DoNotDisrupt", commands: 1},
		"a job's mark":     {heldCluster: heldCluster{pod: job + `annotations: {tenure.sh/do-not-disrupt: "true"}`, podSpec: "restartPolicy: Never"}, kind: "DoNotDisrupt", commands: 2},
		"not safe":         {heldCluster: heldCluster{pod: owned + `annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}`}, kind: "DoNotDisrupt", commands: 2},
		"a bare pod":       {kind: "NoController", commands: 2},
		"a job":            {heldCluster: heldCluster{pod: job, podSpec: "restartPolicy: Never"}, kind: "RunsToCompletion", commands: 2},
		"a budget":         {heldCluster: heldCluster{pod: owned, more: budget}, kind: "PodDisruptionBudget", commands: 1, says: "kubectl edit pdb -n shop one"},
		"two budgets":      {heldCluster: heldCluster{pod: owned, more: append(budget, fmt.Sprintf(pdb, "two"))}, kind: "PodDisruptionBudget", commands: 1, says: "only one budget"},
		"under Observe":    {heldCluster: heldCluster{pod: owned, more: budget, spec: "enforcement: Observe"}, kind: "PodDisruptionBudget"},
		"a reboot":         {heldCluster: heldCluster{pod: owned, more: budget, young: true, node: reboot}, kind: "PodDisruptionBudget", commands: 1, says: "--reboot --mode Eventual"},
		"a local volume":   {heldCluster: heldCluster{pod: owned, more: []string{volume}}, kind: "LocalVolume", commands: 1},
		"a pause":          {heldCluster: heldCluster{pod: owned, pool: `annotations: {tenure.sh/paused: "true"}`}, kind: "Paused", commands: 1},
		"a closed budget":  {heldCluster: heldCluster{pod: owned, spec: "budgets: [{nodes: 0}]"}, kind: "Budget", says: "waiting will not help: allow Expired nodes in spec.budgets in pool web"},
		"a cancel":         {heldCluster: heldCluster{pod: owned, more: []string{fmt.Sprintf(backOff, "cancelled: true")}}, kind: "BackOff", commands: 1},
		"a stuck drain":    {heldCluster: heldCluster{pod: owned, more: []string{fmt.Sprintf(backOff, "tries: 1")}}, kind: "BackOff", commands: 1},
		"no launch":        {heldCluster: heldCluster{pod: owned}, cannotLaunch: true, kind: "NoRoom", commands: 1},
		"no reboot":        {heldCluster: heldCluster{pod: owned, young: true, node: reboot, spec: "replacement: TerminateFirst"}, cannotLaunch: true, kind: "NoReboot", commands: 2},
		"a limit":          {heldCluster: heldCluster{pod: owned, alone: true, spec: "launch: {limits: {nodes: 1}}"}, kind: "NoRoom", commands: 1, says: "raise spec.launch.limits in pool web"},
		"a limit, firmly":  {heldCluster: heldCluster{pod: owned, alone: true, spec: "launch: {limits: {cpu: 1}}", mode: v1alpha1.Eventual}, kind: "NoRoom", commands: 1, says: "launch.limits"},
		"nothing suits it": {heldCluster: heldCluster{pod: owned, podSpec: "nodeSelector: {no: where}"}, kind: "NoRoom", commands: 1, says: "add a node that suits it"},
	} {
		t.Run(name, func(t *testing.T) {
			var provider providers.Provider = sim.New(sim.Options{})
			if c.cannotLaunch {
				provider = cannotLaunch{provider}
			}
			before := explainA(t, c.objects(t), provider)
			at := slices.IndexFunc(before.BlockedBy, func(b Blocker) bool { return b.Kind == c.kind })
			require.GreaterOrEqual(t, at, 0, "%+v", before.NodeDecision)
			remedy := before.BlockedBy[at].Remedy
			assert.Contains(t, remedy, c.says)
			commands := typed.FindAllStringSubmatch(remedy, -1)
			require.Len(t, commands, c.commands, remedy)
			for _, command := range commands {
				objects := c.objects(t)
				follow(t, objects, command)
				after := explainA(t, objects, provider)
				assert.Equal(t, command[8] == "", after.Decision == v1alpha1.Start, "after %s: %+v", command[0], after.BlockedBy)
			}
		})
	}
}
