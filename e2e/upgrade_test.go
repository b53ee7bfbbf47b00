//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
)

// lastRelease is the commit from which an upgrade must lose nothing.
const lastRelease = "c82a469079c205654fc0c78f3dc32cf5f9d918b1"

const startupTaint = "example.com/starting"

// TestUpgrade has the last release's controller leave a drain under a deadline, a replacement that is starting,
// a paused pool and a retired node. This controller takes them up after `helm upgrade`.
func TestUpgrade(t *testing.T) {
	old := harness.BuildReleased(t, lastRelease)
	t.Parallel()
	stage := harness.Start(t)
	held, mended, paused, gone := stage.Story(t, "held"), stage.Story(t, "mended"), stage.Story(t, "paused"), stage.Story(t, "gone")
	r := &helmRelease{Story: held}
	stage.Story(t, "system").AddNodes(2)
	expired, broken, waiting, empty := nodeWithWeb(held), nodeWithWeb(mended), nodeWithWeb(paused), gone.AddNodes(1)[0]
	held.Protect("web", 0)
	gone.Until("the node has joined", func() bool { return gone.Node(empty) != nil })
	config := r.pinWith(old.Binary)
	r.forgetTenure()
	r.install(old.Chart, "--set=image.tag=old", "--wait")
	stage.WatchAnew()
	r.poolsUseEveryFieldOf(old.CRDs)

	warning := succeeds(paused, "pause", paused.ID, "--for", "1h", "--reason", "upgrade")
	assert.Contains(t, warning, "older than this command")
	paused.CLI("retire", waiting, "--mode", "Forceful")
	gone.CLI("retire", empty, "--mode", "Forceful")
	mended.Break(broken, kubelet.Fault{Condition: "KernelDeadlock", Age: time.Hour})
	controller := runPodWith(held, old.Binary, r.podOf("old"))

	status, output := refused(held, "run", "--leader-elect=false")
	assert.Equal(t, 1, status)
	assert.Contains(t, output, "CRDs are older than this binary", "they would drop what it stores")
	assert.Contains(t, output, "deploy/crds")

	deadline := awaitDeadline(held, expired)
	held.Await(expired + " is cordoned")
	var replacement *corev1.Node
	mended.Until("the replacement has joined, and is still starting", func() bool {
		nodes := slices.DeleteFunc(mended.Nodes(), func(node corev1.Node) bool { return node.Name == broken })
		if len(nodes) > 0 {
			replacement = &nodes[0]
		}
		return replacement != nil && mended.Tenure(replacement.Name).Phase == v1alpha1.Launching
	})
	gone.Await(empty + " enters Retired")
	gone.Await(launched + " enters Active")
	paused.Until("the old controller heeds the new command's pause", func() bool { return paused.Tenure(waiting).Decision == v1alpha1.Blocked })

	plan := cliJSON[core.Report](held, "plan", "--config", config)
	assert.Len(t, slices.DeleteFunc(plan.Nodes, func(n core.NodeDecision) bool {
		return n.Decision != v1alpha1.InProgress || n.Name != expired && n.Name != broken
	}), 2)
	require.Zero(t, controller.stop())
	require.Equal(t, v1alpha1.Replacing, mended.Tenure(broken).Phase)
	before, decided := storedFields(held), mended.Tenure(broken).DecidedBy

	r.succeed("upgrade", "tenure", chartDir, "--reuse-values", "--dry-run=server")
	r.install(chartDir, "--set=image.tag=new")
	assert.Equal(t, before, storedFields(held), "the new CRDs and the chart change nothing that is stored")
	runPod(held, r.podOf("new"))
	assert.Equal(t, "upgrade", awaitPause(paused).Reason)
	held.Throughout(3*time.Second, "both retirements stand where they stood", func() bool {
		return held.Tenure(expired).Phase == v1alpha1.Draining && held.Tenure(expired).Deadline.Time.Equal(deadline) && mended.Tenure(broken).Phase == v1alpha1.Replacing
	})
	after := storedFields(held)
	for path, value := range before {
		if !reported.MatchString(path) {
			assert.Equal(t, value, after[path], path)
		}
	}
	held.Never(webLeaving)
	mended.Never(webLeaving)
	paused.Never(waiting + " enters Replacing")

	held.Protect("web", 1)
	liftStartupTaint(mended, replacement.Name)
	paused.CLI("resume", paused.ID)
	awaitReplaced(held, expired, v1alpha1.Expired)
	awaitReplaced(mended, broken, v1alpha1.Unhealthy)
	awaitReplaced(paused, waiting, v1alpha1.Requested)
	assert.Equal(t, "deadlock", decided[0].Plugin)
	assert.Equal(t, decided, mended.Tenure(broken).DecidedBy, "the old lock pins the same policy")
	assert.Equal(t, 1, launches(gone))
	for _, s := range []*harness.Story{held, mended, paused, gone} {
		assert.Equal(t, 1, s.Count(anyEnd), "terminations in pool %s", s.ID)
		s.Never(launched + " enters (Candidate|Replacing)")
	}
}

// reported matches the fields that a controller words or counts anew, and that no decision rests on.
var reported = regexp.MustCompile(`^TenurePool/[^.]*\.status\.|\.status\.why$`)

// pinWith has the old binary write the lock, and returns the path of tenure.yaml.
func (r *helmRelease) pinWith(binary string) string {
	dir := r.TempDir()
	config, policy := filepath.Join(dir, "tenure.yaml"), filepath.Join(dir, "deadlock.rego")
	rules, err := os.ReadFile("testdata/deadlock.rego")
	require.NoError(r, err)
	require.NoError(r, os.WriteFile(policy, rules, 0o600))
	require.NoError(r, os.WriteFile(config, []byte("plugins: [{name: deadlock, source: ./deadlock.rego}]"), 0o600))
	lock := exec.CommandContext(r.Context(), binary, "plugin", "lock", "--config", config)
	lock.Env = []string{"HOME=" + dir}
	output, err := lock.CombinedOutput()
	require.NoError(r, err, "%s", output)
	r.values = []string{"-f", "testdata/upgrade/values.yaml", "-f", config, "--set-file", `files.deadlock\.rego=` + policy, "--set-file", "lock=" + filepath.Join(dir, "tenure.lock")}
	return config
}

// podOf waits for a pod of the controller's that has a node, and an image with that tag.
func (r *helmRelease) podOf(tag string) *corev1.Pod {
	var pods []corev1.Pod
	r.Until("a pod has the image "+tag, func() bool {
		pods = slices.DeleteFunc(r.pods(), func(pod corev1.Pod) bool {
			return pod.Spec.NodeName == "" || !strings.HasSuffix(pod.Spec.Containers[0].Image, ":"+tag)
		})
		return len(pods) > 0
	})
	return &pods[0]
}

func liftStartupTaint(s *harness.Story, name string) {
	s.Until("the startup taint is off", func() bool {
		node := fetch(s, "", name, &corev1.Node{})
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == startupTaint })
		return s.Stage.Client.Update(s.Context(), node) == nil
	})
}

// storedFields has every value in the pools and Tenures, by its path. It uses no Go type, which could itself drop a field.
func storedFields(s *harness.Story) map[string]string {
	fields := map[string]string{}
	var add func(path string, value any)
	add = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, inner := range value {
				add(path+"."+key, inner)
			}
			if len(value) == 0 {
				fields[path] = "{}"
			}
		case []any:
			for i, inner := range value {
				add(fmt.Sprintf("%s[%d]", path, i), inner)
			}
		default:
			fields[path] = fmt.Sprint(value)
		}
	}
	for _, kind := range []string{"TenurePool", "Tenure"} {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
		require.NoError(s, s.Stage.Client.List(s.Context(), &list))
		for _, item := range list.Items {
			annotations := item.GetAnnotations()
			// A first install makes the pools in a hook, and the next upgrade adopts them.
			maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, "helm.sh/hook") })
			add(kind+"/"+item.GetName(), map[string]any{"uid": item.GetUID(), "annotations": annotations, "spec": item.Object["spec"], "status": item.Object["status"]})
		}
	}
	return fields
}

func (r *helmRelease) poolsUseEveryFieldOf(crds string) {
	text, err := os.ReadFile(filepath.Join(crds, "tenure.sh_tenurepools.yaml"))
	require.NoError(r, err)
	var crd apiextensionsv1.CustomResourceDefinition
	require.NoError(r, yaml.Unmarshal(text, &crd))
	used := regexp.MustCompile(`\[\d+\]`).ReplaceAllString(strings.Join(slices.Collect(maps.Keys(storedFields(r.Story))), "\n"), "")
	var check func(path string, schema apiextensionsv1.JSONSchemaProps)
	check = func(path string, schema apiextensionsv1.JSONSchemaProps) {
		if schema.Items != nil {
			schema = *schema.Items.Schema
		}
		for name, inner := range schema.Properties {
			check(path+"."+name, inner)
		}
		// Only Kubernetes sets a taint's time.
		assert.True(r, strings.Contains(used, path) || strings.HasSuffix(path, ".timeAdded"), "no pool uses %s", path)
	}
	check(".spec", crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"])
}
