//go:build e2e

package e2e

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
)

// mixedBurst runs pods that fit on four nodes only if each gets one of either size, and waits until every node is open.
func mixedBurst(s *harness.Story) (pods []corev1.Pod) {
	s.Deployment(harness.Workload{Name: "small", Replicas: 4, CPU: "900m"})
	s.Deployment(harness.Workload{Name: "large", Replicas: 4, CPU: "3"})
	s.Until("the pods are pending", func() bool { return len(s.Pods("small"))+len(s.Pods("large")) == 8 })
	s.Pool(launching("v1", v1alpha1.WhenNever))
	pods = slices.Concat(s.AwaitRunning("small", 4), s.AwaitRunning("large", 4))
	s.Until("every node is open", func() bool {
		return !slices.ContainsFunc(s.Nodes(), func(node corev1.Node) bool { return len(harness.Marks(&node)) > 0 })
	})
	return pods
}

func steered(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == v1alpha1.TaintReserved })
}

func podsLandOnTheirPlannedNodes(s *harness.Story) {
	for _, pod := range mixedBurst(s) {
		assert.True(s, steered(pod), pod.Name)
	}
	assert.Equal(s, 4, launches(s))
}

func refusedTolerationsKeepNoNodeShut(s *harness.Story) {
	s.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $ID}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $ID}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}]
  validations: [{expression: "false", message: pods are frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $ID}
spec: {policyName: $ID, validationActions: [Deny]}`)
	probe := unschedulablePod(s, "probe")
	s.Until("the policy is in force", func() bool { return tryPatch(s, s.Stage.Client, probe, "metadata: {labels: {a: b}}") != nil })
	assert.False(s, slices.ContainsFunc(mixedBurst(s), steered))
}

func unschedulablePod(s *harness.Story, name string) *corev1.Pod {
	template := s.Template(harness.Workload{Name: name, NodeSelector: map[string]string{"no": "where"}})
	pod := &corev1.Pod{ObjectMeta: s.Meta(name), Spec: template.Spec}
	pod.Labels = template.Labels
	s.Create(pod)
	return pod
}

func tryPatch(s *harness.Story, user client.Client, pod *corev1.Pod, patch string) error {
	data, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(s, err)
	patchType := types.StrategicMergePatchType
	if data[0] == '[' {
		patchType = types.JSONPatchType
	}
	return user.Patch(s.Context(), pod.DeepCopy(), client.RawPatch(patchType, data), client.DryRunAll)
}

// onlyTolerationsAreAdmitted tries the admission policy that is in force, which is the chart's or that of deploy/rbac.yaml.
func onlyTolerationsAreAdmitted(s *harness.Story) {
	pod, tenure := unschedulablePod(s, "pending"), actingAs(s, tenureUser)
	add := func(toleration string) string {
		return "{op: add, path: /spec/tolerations/-, value: " + toleration + "}"
	}
	steer := add("{key: tenure.sh/reserved, operator: Equal, value: abc, effect: NoSchedule}")
	const relabel = "metadata: {labels: {new: label}}"
	s.Until("the role and the policy are in force", func() bool {
		return tryPatch(s, tenure, pod, "["+steer+"]") == nil && tryPatch(s, tenure, pod, relabel) != nil
	})
	assert.NoError(s, tryPatch(s, tenure, pod, "["+add("{key: tenure.sh/reserved, operator: Exists, effect: NoSchedule}")+"]"))

	for _, patch := range []string{
		relabel,
		"metadata: {labels: {app: null}}",
		"metadata: {annotations: {new: annotation}}",
		"metadata: {finalizers: [example.com/hold]}",
		"metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: gone, uid: gone}]}",
		"spec: {containers: [{name: main, image: other}]}",
		"spec: {activeDeadlineSeconds: 1}",
		"[" + add("{operator: Exists}") + "]",
		"[" + add("{key: dedicated, operator: Exists, effect: NoSchedule}") + "]",
		"[" + add("{key: tenure.sh/reserved, operator: Exists, effect: NoExecute}") + "]",
		"[{op: replace, path: /spec/tolerations/0/tolerationSeconds, value: 1}]",
		"[" + steer + ", {op: replace, path: /spec/containers/0/image, value: other}]",
	} {
		assert.ErrorContains(s, tryPatch(s, tenure, pod, patch), "Tenure may change nothing in a pod but", patch)
		assert.NoError(s, tryPatch(s, s.Stage.Client, pod, patch), "another user is not held: %s", patch)
	}
}
