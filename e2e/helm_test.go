//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/process"
	"github.com/tenure-project/tenure/internal/test/sandbox"
	"github.com/tenure-project/tenure/internal/test/sandbox/controlplane"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
	"github.com/tenure-project/tenure/plugins/loader"
)

const (
	chartDir    = "../deploy/chart"
	releaseHome = controlplane.TenureNamespace

	chartValues = `
image: {repository: registry.example.com/tenure}
nodeSelector: {` + sandbox.LabelGroup + `: system}
extraArgs: [--poll-interval=2s]
pools:
  mended:
    spec:
      provider: sim
      nodeSelector: {matchLabels: {` + sandbox.LabelGroup + `: mended}}
      drain: {loadBalancerDelay: 0s}
      policies: {repair: [{plugin: deadlock}]}
`
	secondPool = `--set-json=pools.kept.spec={"provider": "sim", "nodeSelector": {"matchLabels": {"` + sandbox.LabelGroup + `": "kept"}}}`
)

// helmRelease is the chart in a sandbox, with the files that its user keeps.
type helmRelease struct {
	*harness.Story
	values []string
	pin    loader.Pin
}

func TestHelmChart(t *testing.T) {
	t.Parallel()
	stage := harness.Start(t)
	mended, kept := stage.Story(t, "mended"), stage.Story(t, "kept")
	r := &helmRelease{Story: mended}
	r.writePolicy("")
	system := stage.Story(t, "system").AddNodes(2)
	broken, steady := nodeWithWeb(mended), nodeWithWeb(kept)
	kept.Protect("web", 0)
	before := settingsOf(kept, append(system, steady))

	r.leavesTheCRDsOfOthersWhileTheyServe()
	r.refusesToLeaveAReplicaWithNoNode(system[0])
	r.forgetTenure()
	r.install(chartDir, secondPool, "--wait")
	stage.WatchAnew()
	pods := r.pods()
	require.Len(t, pods, 2)
	assert.ElementsMatch(t, system, []string{pods[0].Spec.NodeName, pods[1].Spec.NodeName})
	r.refusesASecondRelease(`ClusterRole "tenure-controller"`)

	r.theLeaseHasPriority()
	onlyRestartsAreAdmitted(stage.Story(t, "admission"))
	onlyTolerationsAreAdmitted(stage.Story(t, "tolerations"))

	controller := runPod(mended, &pods[0])
	mended.Await(broken + " enters Active")
	mended.Break(broken, kubelet.Fault{Condition: "KernelDeadlock", Age: time.Hour})
	kept.CLI("retire", steady, "--mode", "Eventual")
	awaitReplaced(mended, broken, v1alpha1.Unhealthy)
	decidedBy(mended, broken, r.pin)
	r.refusesASecondRelease("another controller holds the lease " + releaseHome + "/tenure")
	kept.Await(steady + " is cordoned")

	r.upgradesThePolicyThePoolsAndTheCRDs()
	assert.Zero(t, controller.stop())
	r.leavesThePoolsForAReinstall()

	require.NoError(t, stage.Client.DeleteAllOf(t.Context(), &v1alpha1.TenurePool{}))
	require.NotEqual(t, before, settingsOf(kept, append(system, steady)))
	assert.Contains(t, mended.CLI("release"), steady)
	assert.Equal(t, before, settingsOf(kept, append(system, steady)))
	kept.Until("the replacement that is not needed has gone", func() bool { return len(kept.Nodes()) == 1 })
}

func fetch[T client.Object](s *harness.Story, namespace, name string, into T) T {
	s.Helper()
	require.NoError(s, s.Stage.Client.Get(s.Context(), client.ObjectKey{Namespace: namespace, Name: name}, into))
	return into
}

// settingsOf is all that a controller could have set on the nodes.
func settingsOf(s *harness.Story, names []string) (nodes []corev1.Node) {
	for _, name := range names {
		node := fetch(s, "", name, &corev1.Node{})
		nodes = append(nodes, corev1.Node{
			ObjectMeta: metav1.ObjectMeta{UID: node.UID, Labels: node.Labels, Annotations: node.Annotations, Finalizers: node.Finalizers},
			Spec:       node.Spec,
		})
	}
	return nodes
}

func crdOf(plural string) *metav1.PartialObjectMetadata {
	crd := &metav1.PartialObjectMetadata{ObjectMeta: named(plural + ".tenure.sh")}
	crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	return crd
}

func deleteCRDs(s *harness.Story) {
	for _, crd := range []client.Object{crdOf("tenurepools"), crdOf("tenures"), crdOf("tenurehistories")} {
		s.Delete(crd)
		s.Until("the CRD is gone", func() bool { return s.Stage.Client.Get(s.Context(), client.ObjectKeyFromObject(crd), crd) != nil })
	}
}

// writePolicy pins a policy as its author would, and puts its text in the values.
func (r *helmRelease) writePolicy(addition string) {
	dir := r.TempDir()
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		require.NoError(r, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(r, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	rules, err := os.ReadFile("testdata/deadlock.rego")
	require.NoError(r, err)
	policy := string(rules) + addition + "\r\nawkward :=\t{{\"it's\": `{{ .Values }} <no value>`}}"
	write("policies/deadlock/policy.rego", policy)
	config := write("tenure.yaml", "plugins: [{name: deadlock, source: ./policies/deadlock}]")
	pins, err := loader.Lock(r.Context(), config, loader.LockOptions{})
	require.NoError(r, err)
	r.pin = pins[0]
	values := write("values.yaml", fmt.Sprintf("%sfiles: {policies/deadlock/policy.rego: %q}", chartValues, policy))
	r.values = []string{"-f", config, "-f", values, "--set-file", "lock=" + filepath.Join(dir, "tenure.lock")}
}

func (r *helmRelease) helm(args ...string) (string, error) {
	program, err := process.Find("helm")
	require.NoError(r, err)
	cmd := exec.CommandContext(r.Context(), program, args...)
	cmd.Env = []string{"HOME=" + r.TempDir(), "KUBECONFIG=" + r.Stage.Admin.Kubeconfig, "HELM_NAMESPACE=" + releaseHome}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (r *helmRelease) succeed(args ...string) string {
	r.Helper()
	output, err := r.helm(args...)
	require.NoError(r, err, output)
	return output
}

func (r *helmRelease) install(chart string, flags ...string) string {
	r.Helper()
	return r.succeed(slices.Concat([]string{"upgrade", "--install", "tenure", chart}, r.values, flags)...)
}

func (r *helmRelease) pods() []corev1.Pod {
	var pods corev1.PodList
	require.NoError(r, r.Stage.Client.List(r.Context(), &pods, client.InNamespace(releaseHome)))
	return pods.Items
}

// laterChart is a copy of the chart in which the CRD of pools has changed.
func (r *helmRelease) laterChart() string {
	dir := r.TempDir()
	require.NoError(r, os.CopyFS(dir, os.DirFS(chartDir)))
	path := filepath.Join(dir, "files/crds/tenure.sh_tenurepools.yaml")
	text, err := os.ReadFile(path)
	require.NoError(r, err)
	require.NoError(r, os.WriteFile(path, []byte(strings.Replace(string(text), "name: Provider", "name: Later", 1)), 0o600))
	return dir
}

func (r *helmRelease) leavesTheCRDsOfOthersWhileTheyServe() {
	assert.NotContains(r, r.install(chartDir, "--dry-run=server"), "kind: CustomResourceDefinition")
	output, err := r.helm(append([]string{"install", "tenure", r.laterChart(), "--dry-run=server"}, r.values...)...)
	assert.Error(r, err, "a new controller must not run on old CRDs")
	assert.Contains(r, output, `CustomResourceDefinition "tenurepools.tenure.sh"`)
}

func (r *helmRelease) refusesToLeaveAReplicaWithNoNode(name string) {
	node := &corev1.Node{ObjectMeta: named(name)}
	r.Patch(node, "metadata: {labels: {tenure.sh/pool: launching}}")
	output, err := r.helm(append([]string{"install", "tenure", chartDir, "--dry-run=server"}, r.values...)...)
	assert.Error(r, err)
	assert.Contains(r, output, "which leaves 1 for its pods, and they need 2")
	assert.NotContains(r, r.install(chartDir, "--dry-run=server", "--set=affinity.nodeAffinity=null"), "nodeSelectorTerms:\n")
	r.Patch(node, "metadata: {labels: {tenure.sh/pool: null}}")
}

// forgetTenure removes what a sandbox comes with, so that the install is a first one and only the chart's roles count.
func (r *helmRelease) forgetTenure() {
	deleteCRDs(r.Story)
	// Helm goes by discovery, which lags behind.
	served := discovery.NewDiscoveryClientForConfigOrDie(r.Stage.Admin.Config)
	r.Until("the API group has gone", func() bool {
		groups, err := served.ServerGroups()
		return err == nil && !slices.Contains(metav1.ExtractGroupVersions(groups), v1alpha1.GroupVersion.String())
	})
	r.Delete(&rbacv1.ClusterRoleBinding{ObjectMeta: named("tenure")})
	r.Delete(&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named("tenure-only-restarts")})
	r.Delete(&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named("tenure-only-steers")})
	require.NoError(r, r.Stage.Client.DeleteAllOf(r.Context(), &rbacv1.RoleBinding{}, client.InNamespace(releaseHome)))
	r.Patch(&corev1.Namespace{ObjectMeta: named(releaseHome)}, "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
}

// theLeaseHasPriority asks as the controller does. The API server's answer names the priority that it gave.
func (r *helmRelease) theLeaseHasPriority() {
	config := rest.CopyConfig(r.Stage.Admin.Config)
	config.Impersonate.UserName = "system:serviceaccount:" + releaseHome + ":tenure"
	asTenure, err := rest.HTTPClientFor(config)
	require.NoError(r, err)
	level := fetch(r.Story, "", "leader-election", &flowcontrolv1.PriorityLevelConfiguration{})
	r.Until("the lease has the priority of leader election", func() bool {
		response, err := asTenure.Get(strings.TrimSuffix(config.Host, "/") + "/apis/coordination.k8s.io/v1/namespaces/" + releaseHome + "/leases/tenure")
		require.NoError(r, err)
		defer response.Body.Close()
		return response.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID) == string(level.UID)
	})
}

func (r *helmRelease) refusesASecondRelease(why string) {
	output, err := r.helm("install", "second", chartDir, "--namespace", "default", "--set", "image.repository=registry.example.com/tenure")
	assert.Error(r, err, "two controllers would both lead")
	assert.Contains(r, output, why)
}

func (r *helmRelease) upgradesThePolicyThePoolsAndTheCRDs() {
	r.CLI("pause", "mended")
	oldPool := fetch(r.Story, "", "mended", &v1alpha1.TenurePool{})
	oldPods := fetch(r.Story, releaseHome, "tenure", &appsv1.Deployment{}).Spec.Template
	r.writePolicy("# Revised.\n")

	notes := r.install(r.laterChart(), "--set", "pools.mended.spec.catchUpBudget=50%")

	assert.NotEqual(r, oldPods, fetch(r.Story, releaseHome, "tenure", &appsv1.Deployment{}).Spec.Template)
	assert.Greater(r, fetch(r.Story, "", "tenurepools.tenure.sh", crdOf("tenurepools")).Generation, int64(1))
	pool := fetch(r.Story, "", "mended", &v1alpha1.TenurePool{})
	assert.Equal(r, oldPool.UID, pool.UID)
	assert.Equal(r, "50%", pool.Spec.CatchUpBudget.String())
	assert.Equal(r, "true", pool.Annotations[v1alpha1.AnnotationPaused], "an upgrade ends no pause")
	assert.Contains(r, notes, "the pool kept is no longer in the values")
}

func (r *helmRelease) leavesThePoolsForAReinstall() {
	pool := fetch(r.Story, "", "mended", &v1alpha1.TenurePool{})
	r.succeed("uninstall", "tenure")
	r.Until("the controller's pods have gone", func() bool { return len(r.pods()) == 0 })
	r.install(chartDir)
	assert.Nil(r, fetch(r.Story, "", "mended", &v1alpha1.TenurePool{}).Spec.CatchUpBudget)
	r.succeed("uninstall", "tenure")
	assert.Equal(r, pool.UID, fetch(r.Story, "", "mended", &v1alpha1.TenurePool{}).UID)
	assert.Nil(r, fetch(r.Story, "", "tenures.tenure.sh", crdOf("tenures")).DeletionTimestamp)
}
