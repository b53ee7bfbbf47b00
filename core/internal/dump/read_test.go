package dump

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/badinput"
)

const nodeA = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}`

func read(documents ...string) (objects []runtime.Object, summary Summary, err error) {
	summary, err = Read([]string{"-"}, strings.NewReader(strings.Join(documents, "\n---\n")), nil, func(string, string) bool { return false }, func(object runtime.Object) error {
		objects = append(objects, object)
		return nil
	})
	return objects, summary, err
}

func pool(metadata, spec string) string {
	return fmt.Sprintf("apiVersion: tenure.sh/v1alpha1\nkind: TenurePool\nmetadata: {%s}\nspec: {launch: {}, %s}", metadata, spec)
}

func TestReadPassesOverWhatDoesNotMatter(t *testing.T) {
	objects, summary, err := read(
		"{apiVersion: v1, kind: Service, metadata: {name: web}}",
		"{apiVersion: longhorn.io/v1beta2, kind: Node, metadata: {name: a}, spec: {taints: 7}}",
		"{apiVersion: v1, kind: Pod, metadata: {name: web, creationTimestamp: 2026-03-02 12:00:00+00:00}, spec: {future: 1, volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]}}",
		nodeA, nodeA)
	require.NoError(t, err)
	require.Len(t, objects, 3)
	pod := objects[0].(*corev1.Pod)
	assert.Equal(t, "default", pod.Namespace)
	assert.EqualValues(t, 1772452800, pod.CreationTimestamp.Unix())
	assert.Equal(t, "c", pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName)
	assert.Contains(t, summary.Warnings[0], `Node "a" is given more than once`)
}

func TestABareWordIsTextWhereTheFieldIs(t *testing.T) {
	const pod = `
  metadata:
    name: y
    namespace: no
    labels: &labels {app: y, on: Off}
    annotations: {<<: *labels}
    ownerReferences: [{kind: ReplicaSet, name: n, controller: yes}]
  spec: {hostNetwork: on, hostUsers: no, tolerations: [{value: yes}]}`
	padding := "\n- {kind: Service, bulk: " + strings.Repeat("a", 300<<10) + "}"
	for name, text := range map[string]string{
		"alone":           "  kind: Pod" + pod,
		"in a typed list": "apiVersion: v1\nkind: PodList\nitems:\n-" + pod,
		"in a long list":  "apiVersion: v1\nitems:" + padding + "\n- kind: Pod" + pod + padding + "\nkind: List",
	} {
		objects, _, err := read(text, pool("name: n", "provider: sim, nodeSelector: {matchLabels: {spot: no}}"))
		require.NoError(t, err, name)
		got := objects[0].(*corev1.Pod)
		assert.Equal(t, "no/y", got.Namespace+"/"+got.Name, name)
		assert.Equal(t, map[string]string{"app": "y", "on": "Off"}, got.Labels, name)
		assert.Equal(t, got.Labels, got.Annotations, name)
		assert.Equal(t, "yes", got.Spec.Tolerations[0].Value, name)
		assert.True(t, *got.OwnerReferences[0].Controller && got.Spec.HostNetwork && !*got.Spec.HostUsers, name)
		assert.Equal(t, "no", objects[1].(*v1alpha1.TenurePool).Spec.NodeSelector.MatchLabels["spot"], name)
	}
}

func TestAMountIsKeptIfItNeedsAFeature(t *testing.T) {
	objects, _, err := read("{kind: Pod, metadata: {name: a}, spec: {containers: [{volumeMounts: [{name: a}]}, {volumeMounts: [{bindMountOptions: [noexec]}]}]}}")
	require.NoError(t, err)
	containers := objects[0].(*corev1.Pod).Spec.Containers
	assert.Empty(t, containers[0].VolumeMounts)
	assert.Equal(t, []string{"noexec"}, containers[1].VolumeMounts[0].BindMountOptions)
}

func TestAWrittenPoolIsAppliedToADumpedOne(t *testing.T) {
	dumped := pool("name: p, uid: u, annotations: {tenure.sh/paused: 'true'}", "provider: ec2") + "\nstatus: {nodes: 3}"
	written := pool("name: p", "provider: sim")
	for _, documents := range [][]string{{dumped, written}, {written, dumped}, {written, written, dumped}} {
		objects, _, err := read(documents...)
		require.NoError(t, err)
		require.Len(t, objects, 1)
		got := objects[0].(*v1alpha1.TenurePool)
		assert.Equal(t, "sim", got.Spec.Provider)
		assert.EqualValues(t, 3, got.Status.Nodes)
		assert.Equal(t, "true", got.Annotations[v1alpha1.AnnotationPaused])
	}
}

func TestReadNamesTheObjectAndTheField(t *testing.T) {
	for want, documents := range map[string][]string{
		`standard input: TenurePool "p": spec.budget: unknown field: did you mean "budgets"?` + "\n" +
			`standard input: TenurePool "q": spec.drain.gracePeriod: 720 has no unit`: {
			pool("name: p", "provider: sim, budget: []"), pool("name: q", "provider: sim, drain: {gracePeriod: 720}")},
		"has another pool of this name":                          {pool("name: p", "provider: sim"), pool("name: p", "provider: ec2")},
		`apiVersion: "tenure.sh/v1" is`:                          {"{apiVersion: tenure.sh/v1, kind: TenurePool}"},
		`did you mean "TenurePool"?`:                             {"{apiVersion: tenure.sh/v1alpha1, kind: Tenurepool}"},
		"larger than a pool's limit of 256 KiB":                  {pool("name: p", "provider: "+strings.Repeat("a", maxPoolSize))},
		"more than the limit of 50000 maps":                      {`{"kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [` + strings.Repeat("{},", maxMaps) + "{}]}}"},
		`status.allocatable.cpu: "1e-999999999" is out of range`: {"{kind: Node, metadata: {name: a}, status: {allocatable: {cpu: '1e-999999999'}}}"},
		`spec.launch.limits.cpu: "1e-999999999" is out of range`: {
			"{apiVersion: tenure.sh/v1alpha1, kind: TenurePool, spec: {launch: {limits: {cpu: '1e-999999999'}}}}"},
		`kind: "pod" is not known: did you mean "Pod"?`:                      {"{apiVersion: v1, kind: pod, metadata: {name: a}}"},
		`kind: "Node " is not known`:                                         {"{apiVersion: v1, kind: 'Node ', metadata: {name: a}}"},
		`metadata.creationTimestamp: "2026-03-02" is not a time`:             {"{kind: Node, metadata: {name: a, creationTimestamp: 2026-03-02}}"},
		"standard input: it is empty":                                        {"\n"},
		`metadata.labels.a: got true, but it must be text: put it in quotes`: {pool("name: p, labels: {a: true}", "provider: sim")},
		"spec.minAvailable: got 1.0, but it must be a whole number":          {`{"kind": "PodDisruptionBudget", "metadata": {"name": "a"}, "spec": {"minAvailable": 1.0}}`},
		"metadata.name is missing":                                           {"{apiVersion: v1, kind: Node}"},
		`Node "a": status.conditions[0].status: got false, but it must be text: put it in quotes`: {
			"{apiVersion: v1, kind: Node, metadata: {name: a}, status: {conditions: [{status: False}]}}"},
		`Node "a": status.allocatable.cpu: "four" is not a quantity`: {
			"{apiVersion: v1, kind: Node, metadata: {name: a}, status: {allocatable: {cpu: four}}}"},
	} {
		_, _, err := read(documents...)
		assert.ErrorContains(t, err, want)
		assert.True(t, badinput.Is(err), want)
	}
}

func TestManyObjectsKeepTheirOrderUpToTheFirstFault(t *testing.T) {
	// Each object is 5 KiB, so that they span many batches.
	const faulty = 700
	var documents []string
	for i := range 1000 {
		cpu := "4"
		if i >= faulty {
			cpu = "four"
		}
		documents = append(documents, fmt.Sprintf("kind: Node\nmetadata:\n  name: n%d\nstatus:\n  capacity:\n    cpu: %s\nbulk: %s", i, cpu, strings.Repeat("a", 5<<10)))
	}
	objects, _, err := read(append(documents, "[")...)
	require.ErrorContains(t, err, `Node "n700": status.capacity.cpu`)
	require.Len(t, objects, faulty)
	for i, object := range objects {
		require.Equal(t, fmt.Sprint("n", i), object.(*corev1.Node).Name)
	}
}
