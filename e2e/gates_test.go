//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/sandbox"
	"github.com/tenure-project/tenure/internal/test/sandbox/controlplane"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
)

func TestGates(t *testing.T) {
	t.Parallel()
	stage := harness.Start(t)
	controller := stage.Run(harness.Run{Args: []string{"--namespace", controlplane.TenureNamespace}})
	stage.Stories(map[string]func(*harness.Story){
		"runners": func(s *harness.Story) { runnersRecipeOutlastsKills(s, controller) },
	})
	stage.Stories(map[string]func(*harness.Story){
		"pinned":  jobOnTheNodeHoldsNothingUp,
		"broken":  brokenGateLeavesTheNode,
		"ended":   jobEndsWithItsRetirement,
		"invalid": badGatesAreRefused,
	})
}

// runnersRecipeOutlastsKills plays the manual's recipe, with a gate for a person's approval after its first.
func runnersRecipeOutlastsKills(s *harness.Story, controller *harness.Controller) {
	recipe, err := os.ReadFile("../examples/gates/ci-runners.yaml")
	require.NoError(s, err)
	documents := strings.Split(string(recipe), "\n---\n")
	var pool v1alpha1.TenurePool
	require.NoError(s, yaml.UnmarshalStrict([]byte(documents[0]), &pool))
	for _, document := range documents[1:] {
		var cronJob batchv1.CronJob
		require.NoError(s, yaml.UnmarshalStrict([]byte(document), &cronJob))
		job := &cronJob.Spec.JobTemplate.Spec
		job.Template.Annotations, job.TTLSecondsAfterFinished = map[string]string{kubelet.AnnotationRunFor: "8s"}, new(int32(0))
		job.Template.Spec.AutomountServiceAccountToken = new(false)
		s.Create(&cronJob)
	}
	gates, err := json.Marshal(append(pool.Spec.Gates, v1alpha1.Gate{Name: "approval", Before: v1alpha1.BeforeDrain, Timeout: "1h", OnTimeout: v1alpha1.CallOff}))
	require.NoError(s, err)

	s.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: " + controlplane.TenureNamespace + "}}")
	node := nodeWithWeb(s)
	s.Patch(s.Node(node), "metadata: {annotations: {gate.tenure.sh/approval: open}}")
	s.Pool(expire(v1alpha1.Graceful, "1h") + "gates: " + string(gates))

	// The first kill falls around the Job's start. The Job then finishes while no controller runs.
	awaitGate(s, node, "builds")
	controller.Restart()
	s.Until("the Job has a pod", func() bool { return len(gatePods(s, node)) == 1 })
	controller.Kill()
	s.Until("the Job has succeeded", func() bool { return gateJobs(s, node)[0].Status.CompletionTime != nil })
	controller.Restart()

	awaitGate(s, node, "approval")
	s.Until("the node's label names the gate", func() bool { return s.Node(node).Labels[v1alpha1.LabelGate] == "approval" })
	assert.NotContains(s, s.Node(node).Annotations, "gate.tenure.sh/approval", "it was there before the retirement")
	assert.Contains(s, s.CLI("explain", node), "waiting at gate approval for tenure open "+node+" approval")
	assert.Regexp(s, node+` +deregister +Termination +CronJob deregister-runner +5m, then Proceed +Ahead`, s.CLI("plan"))
	assert.Contains(s, tenureRow(s, node), "approval")
	awaitEvent(s, node, "GateAwaited", "approval")
	controller.Restart()
	s.Quiet(3*time.Second, node+" is cordoned")

	output, err := s.Command("open", node, "approvals").CombinedOutput()
	require.Error(s, err)
	assert.Contains(s, string(output), `did you mean "approval"`)
	assert.Contains(s, s.CLI("open", node, "approval"), "gate approval is opened")
	awaitGate(s, node, "deregister")
	s.Until("the second Job has a pod", func() bool { return len(gatePods(s, node)) == 2 })
	controller.Restart()
	awaitReplaced(s, node, v1alpha1.Expired)
	s.InOrder(launched+` pod builds-\S+ is Succeeded`, node+" is cordoned", webLeaving, launched+` pod deregister-\S+ is Succeeded`, node+" gets terminate")

	assert.Len(s, gateJobs(s, node), 2, "each Job ran once, and stays for its logs")
	pods := gatePods(s, node)
	require.Len(s, pods, 2)
	for _, pod := range pods {
		assert.Subset(s, pod.Spec.Containers[0].Env, []corev1.EnvVar{
			{Name: "TENURE_NODE", Value: node}, {Name: "TENURE_REASON", Value: "Expired"}, {Name: "TENURE_PROVIDER_ID", Value: s.Tenure(node).ProviderID},
		})
	}
}

// jobOnTheNodeHoldsNothingUp has pods that would each block a Graceful retirement, if they were anyone else's.
func jobOnTheNodeHoldsNothingUp(s *harness.Story) {
	node := nodeWithWeb(s)
	gateCronJob(s, true, map[string]string{kubelet.AnnotationRunFor: "4s", v1alpha1.AnnotationDoNotDisrupt: "true"})
	s.Pool(expire(v1alpha1.Graceful, "1h") + `gates:
- {name: first, before: Drain, cronJob: $ID, runOnNode: true, timeout: 1h, onTimeout: CallOff}
- {name: last, before: Termination, cronJob: $ID, runOnNode: true, timeout: 1h, onTimeout: CallOff}`)
	s.InOrder(node+` pod first-\S+ is Succeeded`, webLeaving, node+` pod last-\S+ is Succeeded`, node+" gets terminate")
	awaitReplaced(s, node, v1alpha1.Expired)
	assert.Equal(s, 1, s.Count(node+" enters Draining"))
	assert.Len(s, gateJobs(s, node), 2)
}

func brokenGateLeavesTheNode(s *harness.Story) {
	node := nodeWithWeb(s)
	s.Pool(expire(v1alpha1.Graceful, "1h") + "gates: [{name: hook, before: Drain, cronJob: $ID, timeout: 1h, onTimeout: CallOff}]")
	awaitEvent(s, node, "GateFailing", "there is no CronJob tenure-system/broken")
	cronJob := gateCronJob(s, false, nil)
	awaitEvent(s, node, "GateFailing", "CronJob tenure-system/broken is not suspended")
	assert.Empty(s, gateJobs(s, node))

	s.Patch(cronJob, "spec: {suspend: true, jobTemplate: {spec: {activeDeadlineSeconds: 3}}}")
	awaitEvent(s, node, "GateCalledOff", "failed: DeadlineExceeded")
	s.Until("the node takes pods again", func() bool {
		return !slices.Contains(harness.Marks(s.Node(node)), "tainted "+v1alpha1.TaintRetiring+":NoSchedule") && s.Node(node).Labels[v1alpha1.LabelGate] == ""
	})
	s.Never(webLeaving)
	assert.Len(s, gateJobs(s, node), 1, "a Job that failed stays")
}

func jobEndsWithItsRetirement(s *harness.Story) {
	node := s.AddNodes(1)[0]
	gateCronJob(s, true, nil)
	s.Pool("gates: [{name: hook, before: Drain, cronJob: $ID, runOnNode: true, timeout: 1h, onTimeout: CallOff}]")
	for _, end := range []func(){
		func() { s.CLI("retire", node, "--cancel") },
		func() { s.Delete(&v1alpha1.TenurePool{ObjectMeta: metav1.ObjectMeta{Name: s.ID}}) },
	} {
		s.CLI("retire", node)
		s.Until("the Job has a pod", func() bool { return len(gatePods(s, node)) == 1 })
		end()
		s.Until("the Job and its pod have gone", func() bool { return len(gateJobs(s, node))+len(gatePods(s, node)) == 0 })
		awaitUnmarked(s, node)
		assert.NotContains(s, s.Node(node).Labels, v1alpha1.LabelGate)
	}
	s.Never(anyEnd)
}

func badGatesAreRefused(s *harness.Story) {
	const good = "{name: g, before: Drain, timeout: 1h, onTimeout: Proceed}"
	for gates, message := range map[string]string{
		good + ", " + good:                                   "a name of its own",
		strings.Replace(good, "1h", "0s", 1):                 "longer than 0",
		strings.Replace(good, "1h", "0", 1):                  "longer than 0",
		strings.Replace(good, "g,", "G,", 1):                 "gates[0].name",
		strings.Replace(good, "}", ", runOnNode: true}", 1):  "give cronJob too",
		strings.Replace(good, "}", ", cronJob: ci/hook}", 1): "gates[0].cronJob",
		"{name: g, before: Drain, timeout: 1h}":              "gates[0].onTimeout",
	} {
		pool := fmt.Sprintf("---\n{apiVersion: tenure.sh/v1alpha1, kind: TenurePool, metadata: {name: invalid}, spec: {provider: sim, launch: {}, gates: [%s]}}", gates)
		assert.ErrorContains(s, s.Stage.Apply(s.Context(), "", []byte(pool)), message)
	}
}

// gateCronJob creates a CronJob with the story's name. Its pods run for ever, unless their annotations say otherwise.
func gateCronJob(s *harness.Story, suspended bool, annotations map[string]string) *batchv1.CronJob {
	pod := s.Template(harness.Workload{Name: "hook", CPU: "10m", Annotations: annotations, NodeSelector: map[string]string{sandbox.LabelGroup: s.ID}})
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	cronJob := &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Namespace: controlplane.TenureNamespace, Name: s.ID},
		// February has no 31st.
		Spec: batchv1.CronJobSpec{Schedule: "0 0 31 2 *", Suspend: &suspended, JobTemplate: batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{Template: pod}}},
	}
	s.Create(cronJob)
	return cronJob
}

func awaitGate(s *harness.Story, node, gate string) {
	s.Helper()
	s.Until(node+" waits at gate "+gate, func() bool {
		retirement := s.Tenure(node).Retirement
		return retirement.AwaitedGate() != nil && retirement.AwaitedGate().Name == gate
	})
}

func awaitEvent(s *harness.Story, node, reason, text string) {
	s.Helper()
	s.Until(fmt.Sprintf("%s has an Event %s that says %q", node, reason, text), func() bool {
		var events corev1.EventList
		require.NoError(s, s.Stage.Client.List(s.Context(), &events, client.MatchingFields{"involvedObject.name": node, "reason": reason}))
		return slices.ContainsFunc(events.Items, func(event corev1.Event) bool { return strings.Contains(event.Message, text) })
	})
}

func gateJobs(s *harness.Story, node string) []batchv1.Job {
	var jobs batchv1.JobList
	require.NoError(s, s.Stage.Client.List(s.Context(), &jobs, client.InNamespace(controlplane.TenureNamespace)))
	return slices.DeleteFunc(jobs.Items, func(job batchv1.Job) bool { return job.Annotations[v1alpha1.AnnotationGateNode] != node })
}

func gatePods(s *harness.Story, node string) []corev1.Pod {
	var pods corev1.PodList
	require.NoError(s, s.Stage.Client.List(s.Context(), &pods, client.InNamespace(controlplane.TenureNamespace)))
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Annotations[v1alpha1.AnnotationGateNode] != node })
}

// tenureRow returns the cells that kubectl get tenures shows for the node.
func tenureRow(s *harness.Story, node string) []any {
	text, err := kubernetes.NewForConfigOrDie(s.Stage.Admin.Config).RESTClient().Get().AbsPath("/apis/tenure.sh/v1alpha1/tenures").
		Param("fieldSelector", "status.nodeName="+node).SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(s.Context())
	require.NoError(s, err)
	var table metav1.Table
	require.NoError(s, json.Unmarshal(text, &table))
	require.Len(s, table.Rows, 1)
	return table.Rows[0].Cells
}
