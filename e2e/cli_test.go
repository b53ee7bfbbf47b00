//go:build e2e

package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/process"
	"github.com/tenure-project/tenure/internal/test/sandbox"
	"github.com/tenure-project/tenure/providers"
)

const cliConfig = "--config=testdata/cli/tenure.yaml"

// served is a controller with its listeners.
type served struct {
	*harness.Controller
	health, metrics string
}

func TestCommands(t *testing.T) {
	t.Parallel()
	stage := harness.Start(t)
	var c served
	var err error
	c.health, err = process.FreeAddress()
	require.NoError(t, err)
	c.metrics, err = process.FreeAddress()
	require.NoError(t, err)

	stage.Stories(map[string]func(*harness.Story){"planned": planChangesNothing})
	c.Controller = stage.Run(harness.Run{Args: []string{cliConfig, "--leader-elect", "--health-address", c.health, "--metrics-address", c.metrics}})
	stage.Stories(map[string]func(*harness.Story){
		"retired": c.retirementIsOnRecord,
		"endless": c.endlessPluginHoldsOnlyItsNode,
		"garbled": undecodablePoolSaysWhyAndCanBePaused,
		"midway":  leaveWorkMidway,
		"grown":   launchANode,
		"watched": c.statusFollowsARoll,
	})
	if !t.Failed() {
		stage.Stories(map[string]func(*harness.Story){"later": pauseOfAllHoldsALaterPoolAndEndsByItself})
		stage.Stories(map[string]func(*harness.Story){"lease": c.losingTheLeaseEndsTheProcess})
		stage.Stories(map[string]func(*harness.Story){"release": releaseLeavesNodesAsTheyWere})
		stage.Stories(map[string]func(*harness.Story){"uninstalled": marksOutlastTheCRDs})
	}
}

// refused runs a command that must fail, and returns its exit status and all that it wrote.
func refused(s *harness.Story, args ...string) (int, string) {
	cmd := s.Command(args...)
	output, err := cmd.CombinedOutput()
	require.Error(s, err, "%s", output)
	return cmd.ProcessState.ExitCode(), string(output)
}

func cliJSON[T any](s *harness.Story, args ...string) (result T) {
	require.NoError(s, json.Unmarshal([]byte(s.CLI(append(args, "-o", "json")...)), &result))
	return result
}

func httpText(s *harness.Story, address, path string) string {
	response, err := http.Get("http://" + address + path)
	require.NoError(s, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s, err)
	return string(body)
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func planChangesNothing(s *harness.Story) {
	node := s.AddOldNodes(1, time.Hour)[0]
	s.Pool("policies: {expiration: [{settings: {after: 30m}}]}")
	s.Until("the node is Ready", func() bool { return s.Node(node) != nil && sandbox.Ready(s.Node(node)) })

	plan := cliJSON[core.Report](s, "plan")
	require.Len(s, plan.Nodes, 1)
	assert.Equal(s, v1alpha1.Start, plan.Nodes[0].Decision, "its age is the instance's, which only the provider knows")
	assert.Contains(s, s.CLI("explain", node), "nodes of this pool expire after 30m")
	s.CLI("pause", s.ID)
	assert.Contains(s, s.CLI("explain", node), "Paused "+s.ID)
	statusSaysThatNoControllerRuns(s)

	assert.Empty(s, s.Tenure(node).Phase)
	assert.Empty(s, harness.Marks(s.Node(node)))
	assert.Len(s, s.Stage.Cloud.Machines(), 1)
	s.Delete(&v1alpha1.TenurePool{ObjectMeta: named(s.ID)})
}

func (c served) retirementIsOnRecord(s *harness.Story) {
	node := s.AddNodes(1)[0]
	s.Pool("")
	s.Await(node + " enters Active")
	assert.Equal(s, "ok", httpText(s, c.health, "/healthz"))
	assert.Equal(s, "ok", httpText(s, c.health, "/readyz"))
	status, output := refused(s, "retire", "nowhere")
	assert.Equal(s, 2, status, output)

	s.CLI("retire", node, "--mode", "eventual")
	s.Await(node + " enters Retired Requested")

	var audit struct{ Node, Reason, Mode, CreatedAt, TerminatedAt string }
	s.Until("the audit line is logged", func() bool {
		return slices.ContainsFunc(strings.Split(c.Log(), "\n"), func(line string) bool {
			return strings.Contains(line, `"msg":"node retired"`) && json.Unmarshal([]byte(line), &audit) == nil && audit.Node == node
		})
	})
	assert.Equal(s, "Requested Eventual", audit.Reason+" "+audit.Mode)
	assert.NotEmpty(s, audit.CreatedAt)
	assert.Greater(s, audit.TerminatedAt, audit.CreatedAt)
	var events corev1.EventList
	require.NoError(s, s.Stage.Client.List(s.Context(), &events, client.MatchingFields{"involvedObject.name": node, "source": "tenure"}))
	assert.NotEmpty(s, events.Items)
	assert.Contains(s, httpText(s, c.metrics, "/metrics"), `tenure_retirements_total{outcome="retired",pool="retired",reason="Requested"} 1`)
	c.requestIsInTheHistory(s, node)
}

func (c served) endlessPluginHoldsOnlyItsNode(s *harness.Story) {
	nodes := s.AddOldNodes(2, time.Hour)
	s.Until("the nodes have joined", func() bool { return len(s.Nodes()) == 2 })
	s.Patch(s.Node(nodes[0]), "metadata: {labels: {endless: 'true'}}")
	s.Pool("budgets: [{nodes: 2}]\npolicies: {expiration: [{settings: {after: 30m}}], candidate: [{plugin: endless}]}")

	s.Await(nodes[1] + " enters Retired Expired")
	s.Never(nodes[0] + " enters Replacing")
	metrics := httpText(s, c.metrics, "/metrics")
	assert.Regexp(s, `tenure_plugin_failures_total\{hook="candidate",plugin="endless"\} [1-9]`, metrics)
	assert.Contains(s, metrics, `tenure_blocked_nodes{cause="PolicyError",pool="endless"} 1`)
	assert.Contains(s, c.Log(), `"msg":"plugin failed","plugin":"endless"`)
}

func undecodablePoolSaysWhyAndCanBePaused(s *harness.Story) {
	s.Pool("launch: {limits: {cpu: '" + strings.Repeat("9", 70) + "'}}")
	s.AwaitPoolFault("spec.launch.limits.cpu")
	status, output := refused(s, "plan", cliConfig)
	assert.Equal(s, 2, status)
	assert.Contains(s, output, `TenurePool "garbled": spec.launch.limits.cpu`)

	status, output = refused(s, "pause", "garbeld", s.ID)
	assert.Equal(s, 2, status)
	assert.Contains(s, output, "pool garbled paused", "one slip keeps no other pool running")
	assert.Contains(s, output, `did you mean "garbled"?`)
}

func leaveWorkMidway(s *harness.Story) {
	nodes := s.AddOldNodes(1, time.Hour)
	s.Deployment(harness.Workload{Name: "web", Replicas: 2})
	s.AwaitRunning("web", 2)
	s.Protect("web", 0)
	nodes = append(nodes, s.AddNodes(2)...)
	s.Until("the nodes have joined", func() bool { return len(s.Nodes()) == 3 })
	s.Patch(s.Node(nodes[1]), "{spec: {unschedulable: true}, metadata: {labels: {tenure.sh/pool: "+s.ID+", tenure.sh/capacity-type: null}}}")
	s.Patch(s.Node(nodes[2]), "spec: {taints: [{key: theirs, effect: NoSchedule}]}")
	s.Pool("budgets: [{nodes: 1}]")

	// The first is cordoned, with its replacement Ready and empty, and its pods refusing to move.
	s.CLI("retire", nodes[0], "--mode", "Eventual")
	s.Await(nodes[0] + " is cordoned")
	s.CLI("retire", nodes[2])
	s.Until("the budget blocks the other", func() bool { return s.Tenure(nodes[2]).Decision == v1alpha1.Blocked })
}

func launchANode(s *harness.Story) {
	s.Pool("nodeSelector: null\nlaunch: {labels: {" + sandbox.LabelGroup + ": $ID}}")
	s.Deployment(harness.Workload{Name: "web", Replicas: 1})
	node := s.AwaitRunning("web", 1)[0].Spec.NodeName
	s.Until("it has the finalizer", func() bool { return slices.Contains(s.Node(node).Finalizers, v1alpha1.Finalizer) })
}

func (c served) losingTheLeaseEndsTheProcess(s *harness.Story) {
	var leases coordinationv1.LeaseList
	require.NoError(s, s.Stage.Client.List(s.Context(), &leases, client.MatchingFields{"metadata.name": "tenure"}))
	require.Len(s, leases.Items, 1)
	s.Patch(&leases.Items[0], "spec: {holderIdentity: another, leaseDurationSeconds: 3600}")

	require.Eventually(s, func() bool { return !c.Running() }, 2*time.Minute, 200*time.Millisecond)
	assert.Equal(s, 1, c.Stop())
	assert.Contains(s, c.Log(), "leader election lost")

	var nodes corev1.NodeList
	require.NoError(s, s.Stage.Client.List(s.Context(), &nodes, client.MatchingLabels{sandbox.LabelGroup: "midway"}))
	assert.True(s, cliJSON[core.Explanation](s, "explain", nodes.Items[0].Name).Controller.Running)
	s.Patch(&leases.Items[0], `spec: {holderIdentity: ""}`)
	assert.Contains(s, s.CLI("explain", nodes.Items[0].Name), "No controller has run since")
	s.Patch(&leases.Items[0], "spec: {holderIdentity: another}")
}

func releaseLeavesNodesAsTheyWere(s *harness.Story) {
	status, output := refused(s, "release")
	assert.Equal(s, 1, status)
	assert.Contains(s, output, "nothing was changed")
	assert.Contains(s, output, "midway")
	require.NoError(s, s.Stage.Client.DeleteAllOf(s.Context(), &v1alpha1.TenurePool{}))

	require.Contains(s, fetch(s, "", v1alpha1.PauseNamespace, &corev1.Namespace{}).Annotations, v1alpha1.AnnotationPaused)

	released := cliJSON[core.Released](s, "release")

	assert.Empty(s, fetch(s, "", v1alpha1.PauseNamespace, &corev1.Namespace{}).Annotations)
	require.Len(s, released.Terminated, 1)
	assert.Equal(s, "midway", released.Terminated[0].Pool)
	var unmanaged []string
	for _, instance := range released.Unmanaged {
		unmanaged = append(unmanaged, instance.Pool)
	}
	assert.ElementsMatch(s, []string{"endless", "grown", "retired", "watched", "watched"}, unmanaged)

	var nodes corev1.NodeList
	require.NoError(s, s.Stage.Client.List(s.Context(), &nodes))
	var left []string
	for _, node := range nodes.Items {
		assert.NotEqual(s, released.Terminated[0].Node, node.Name)
		node.ManagedFields = nil
		if !slices.ContainsFunc(released.Unmanaged, func(i core.ReleasedInstance) bool { return i.Node == node.Name }) {
			delete(node.Labels, providers.LabelCapacityType) // The sandbox gives it to its own nodes too.
		}
		text, err := json.Marshal(node)
		require.NoError(s, err)
		if strings.Contains(string(text), `"tenure.sh/`) || len(harness.Marks(&node)) > 0 || strings.Contains(string(text), "theirs") {
			left = append(left, node.Name)
		}
	}
	require.Len(s, left, 2, "only what people set is left")
	assert.True(s, s.Node(left[0]).Spec.Unschedulable)
	assert.Equal(s, "midway", s.Node(left[0]).Labels[v1alpha1.LabelPool])
	assert.Equal(s, []corev1.Taint{{Key: "theirs", Effect: corev1.TaintEffectNoSchedule}}, s.Node(left[1]).Spec.Taints)

	var tenures v1alpha1.TenureList
	require.NoError(s, s.Stage.Client.List(s.Context(), &tenures))
	for _, tenure := range tenures.Items {
		assert.Equal(s, v1alpha1.Retired, tenure.Status.Phase, tenure.Name)
	}
	assert.Zero(s, cliJSON[core.Released](s, "release"), "a second run finds nothing to do")
}

func marksOutlastTheCRDs(s *harness.Story) {
	node := s.AddNodes(1)[0]
	deleteCRDs(s)
	status, output := refused(s, "run")
	assert.Equal(s, 1, status)
	assert.Contains(s, output, "deploy/crds")

	s.Until("the node has joined", func() bool { return s.Node(node) != nil })
	s.Patch(s.Node(node), "spec: {taints: [{key: tenure.sh/retiring, effect: NoSchedule}]}")
	assert.Contains(s, s.CLI("release"), "off 1 node: "+node)
}
