package harness

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/test/sandbox"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
)

// Story is one test's corner of a stage. Its methods fail the test rather than
// return an error, and those that read may lag a moment behind the cluster.
type Story struct {
	*testing.T
	Stage *Stage
	// ID names the story's pool, its group of nodes and its namespace.
	ID string
}

// Story begins a story. If it fails, it logs its timeline.
func (s *Stage) Story(t *testing.T, id string) *Story {
	s.mu.Lock()
	s.stories[id] = true
	s.mu.Unlock()
	story := &Story{T: t, Stage: s, ID: id}
	story.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: $ID}}\n---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}")
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("What happened:\n%s", story.Timeline())
			for _, tenure := range story.tenures() {
				t.Logf("%s %s is %s, %s: %s", tenure.Name, tenure.Status.NodeName, tenure.Status.Phase, tenure.Status.Decision, tenure.Status.Why)
			}
		}
	})
	return story
}

// Apply applies YAML in the story's namespace, with $ID replaced.
func (s *Story) Apply(objects string) {
	s.Helper()
	require.NoError(s, s.Stage.Apply(s.Context(), s.ID, []byte("---\n"+strings.ReplaceAll(objects, "$ID", s.ID))))
}

// Pool applies the story's pool. The spec is YAML laid over defaults: the sim
// provider, a selector for the story's nodes, and no wait for load balancers.
// As in any merge patch, null removes a default.
func (s *Story) Pool(spec string) {
	s.Helper()
	pool, err := yaml.YAMLToJSON([]byte(`
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata: {name: $ID}
spec:
  provider: sim
  nodeSelector: {matchLabels: {` + sandbox.LabelGroup + `: $ID}}
  drain: {loadBalancerDelay: 0s}`))
	require.NoError(s, err)
	overlay, err := yaml.YAMLToJSON([]byte("---\n" + cmp.Or(spec, "{}")))
	require.NoError(s, err)
	pool, err = jsonpatch.MergePatch(pool, fmt.Appendf(nil, `{"spec": %s}`, overlay))
	require.NoError(s, err)
	s.Apply(string(pool))
}

// AddNodes adds Ready nodes of 4 CPUs in one zone to the story's group, and returns their names.
func (s *Story) AddNodes(count int) []string { return s.AddOldNodes(count, 0) }

// AddOldNodes is AddNodes for instances that were launched so long ago.
func (s *Story) AddOldNodes(count int, age time.Duration) []string {
	s.Helper()
	names, err := s.Stage.AddNodes(s.Context(), sandbox.NodeGroup{Name: s.ID, Count: count, Zone: "a", Age: age})
	require.NoError(s, err)
	return names
}

// Break gives a node a fault.
func (s *Story) Break(node string, fault kubelet.Fault) {
	s.Helper()
	require.NoError(s, s.Stage.Kubelets.Break(node, fault))
}

// Patch merges a YAML patch into an object, of which only the name and namespace need be set.
func (s *Story) Patch(object client.Object, patch string) {
	s.Helper()
	data, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(s, err)
	require.NoError(s, s.Stage.Client.Patch(s.Context(), object, client.RawPatch(types.MergePatchType, data)))
}

// Command is tenure, to be run as the admin.
func (s *Story) Command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), Binary(s), args...)
	cmd.Env = append(environment(s.TempDir()), "KUBECONFIG="+s.Stage.Admin.Kubeconfig)
	return cmd
}

// CLI runs a Command, and returns its standard output. It must succeed.
func (s *Story) CLI(args ...string) string {
	s.Helper()
	var stderr bytes.Buffer
	cmd := s.Command(args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(s, err, "tenure %s\n%s", strings.Join(args, " "), &stderr)
	return string(stdout)
}

// Node returns the node of that name, or nil.
func (s *Story) Node(name string) *corev1.Node {
	var node corev1.Node
	if s.Stage.cache.Get(s.Context(), client.ObjectKey{Name: name}, &node) != nil {
		return nil
	}
	return &node
}

// Nodes lists the nodes of the story's group.
func (s *Story) Nodes() []corev1.Node {
	var nodes corev1.NodeList
	require.NoError(s, s.Stage.cache.List(s.Context(), &nodes, client.MatchingLabels{sandbox.LabelGroup: s.ID}))
	return nodes.Items
}

// Pods lists the pods of the story's namespace, or if app is not empty, those of that workload.
func (s *Story) Pods(app string) []corev1.Pod {
	var pods corev1.PodList
	require.NoError(s, s.Stage.cache.List(s.Context(), &pods, client.InNamespace(s.ID)))
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return app != "" && pod.Labels["app"] != app })
}

func (s *Story) tenures() []v1alpha1.Tenure {
	var tenures v1alpha1.TenureList
	require.NoError(s, s.Stage.cache.List(context.WithoutCancel(s.Context()), &tenures))
	return slices.DeleteFunc(tenures.Items, func(tenure v1alpha1.Tenure) bool { return tenure.Spec.Pool != s.ID })
}

// Tenure returns the status of a node of the story's pool, or an empty one.
func (s *Story) Tenure(node string) v1alpha1.TenureStatus {
	for _, tenure := range s.tenures() {
		if tenure.Status.NodeName == node {
			return tenure.Status
		}
	}
	return v1alpha1.TenureStatus{}
}

// Requests lists all that the stage's controllers have asked of the API server.
func (s *Story) Requests() []Request { return s.Stage.record(s).requests }

// Timeline is what has happened so far, less what concerns the stage's other stories.
func (s *Story) Timeline() Timeline {
	timeline := s.Stage.recorder.timeline()
	s.Stage.mu.Lock()
	defer s.Stage.mu.Unlock()
	return slices.DeleteFunc(timeline, func(line Line) bool {
		subject, _, _ := strings.Cut(line.Text, " ")
		owner, _, namespaced := strings.Cut(subject, "/")
		if !namespaced {
			owner = subject[:max(0, strings.LastIndex(subject, "-"))]
		}
		return owner != s.ID && s.Stage.stories[owner]
	})
}
