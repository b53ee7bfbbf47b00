//go:build e2e

package e2e

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/sandbox"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
	"github.com/tenure-project/tenure/providers"
)

// trainer creates the Deployment "train", each of whose pods claims a GPU.
func trainer(s *harness.Story, replicas int32) {
	s.Apply(`
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: gpu}
spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: ` + sandbox.GPUDriver + `}}]}}}`)
	pod := s.Template(harness.Workload{Name: "train", CPU: "500m"})
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("gpu")}}
	pod.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "gpu"}}
	s.Create(&appsv1.Deployment{
		ObjectMeta: s.Meta("train"),
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod},
	})
}

func addGPUNode(s *harness.Story, gpus int) string {
	names, err := s.Stage.AddNodes(s.Context(), sandbox.NodeGroup{Name: s.ID, Count: 1, Zone: "a", Age: time.Hour, Devices: gpus})
	require.NoError(s, err)
	return names[0]
}

// assertHasALocalDevice checks that the pod's claim holds one device, which is its own node's.
func assertHasALocalDevice(s *harness.Story, pod corev1.Pod) {
	require.Len(s, pod.Status.ResourceClaimStatuses, 1)
	claim := fetch(s, s.ID, *pod.Status.ResourceClaimStatuses[0].ResourceClaimName, &resourcev1.ResourceClaim{})
	require.NotNil(s, claim.Status.Allocation)
	require.Len(s, claim.Status.Allocation.Devices.Results, 1)
	// The sandbox's pools have one slice each, of the same name.
	slice := fetch(s, "", claim.Status.Allocation.Devices.Results[0].Pool, &resourcev1.ResourceSlice{})
	assert.Equal(s, &pod.Spec.NodeName, slice.Spec.NodeName)
}

// devicesFollowTheirNode needs no controller.
func devicesFollowTheirNode(s *harness.Story) {
	trainer(s, 1)
	s.CLI("sandbox", "add", s.ID, "--devices", "1")
	pod := s.AwaitRunning("train", 1)[0]
	node := s.Node(pod.Spec.NodeName)
	s.InOrder(node.Name+" is Ready", node.Name+" devices are published", node.Name+` pod \S+ is bound`)
	assertHasALocalDevice(s, pod)

	require.NoError(s, s.Stage.Cloud.Reboot(s.Context(), providers.Pool{}, providers.Node{ProviderID: node.Spec.ProviderID}))
	s.Until("the devices are back after the reboot", func() bool { return s.Count(node.Name+" devices are published") == 2 })
	s.Delete(node)
	s.Until("the devices have gone with the node", func() bool { return s.Count(node.Name+" devices are withdrawn") == 2 })
}

// claimedDeviceIsReplacedFirst has a node beside the broken one, with room for all of the pod but its GPU.
func claimedDeviceIsReplacedFirst(s *harness.Story) {
	broken := addGPUNode(s, 1)
	plain, err := s.Stage.AddNodes(s.Context(), sandbox.NodeGroup{Name: s.ID, Count: 1, InstanceType: "general-8"})
	require.NoError(s, err)
	trainer(s, 1)
	old := s.AwaitRunning("train", 1)[0]
	// A restart of the Deployment would keep the pod until its successor runs, whatever Tenure took the new node to be.
	s.Pool(`{drain: {singleReplica: Evict}, consolidation: {when: Never}, policies: {repair: [{settings: {rules: [{condition: GPULost, status: "True", after: 1m}]}}]}}`)
	s.Await(broken + " enters Active")
	s.Break(broken, kubelet.Fault{Condition: "GPULost", Status: corev1.ConditionTrue, Age: time.Hour})

	successor := s.AwaitRunning("train", 1, broken)[0]
	fresh := successor.Spec.NodeName
	s.InOrder(fresh+" gets launch", fresh+" is Ready", fresh+" devices are published", broken+" pod "+old.Name+" is leaving", broken+" gets terminate")
	assertHasALocalDevice(s, successor)
	s.Await(broken + " enters Retired " + string(v1alpha1.Unhealthy))
	s.Await(broken + " devices are withdrawn")
	assert.Equal(s, 1, launches(s))
	assert.Equal(s, 1, evictions(s))
	s.Never(plain[0] + " (is cordoned|gets terminate)")
}

// claimsGetALaunch starts from no node, so only the provider can say which type has devices.
func claimsGetALaunch(s *harness.Story) {
	s.Pool(fmt.Sprintf(`
nodeSelector: null
launch: {labels: {%s: $ID}}
providerConfig:
  instanceTypes:
  - {name: plain, allocatable: {cpu: "4", memory: 16Gi, pods: "30"}, price: 0.2}
  - {name: two-gpus, allocatable: {cpu: "4", memory: 16Gi, pods: "30"}, price: 1, devices: [{driver: %s, count: 2}]}`, sandbox.LabelGroup, sandbox.GPUDriver))
	trainer(s, 3)
	for _, pod := range s.AwaitRunning("train", 3) {
		assertHasALocalDevice(s, pod)
		s.InOrder(pod.Spec.NodeName+" devices are published", pod.Spec.NodeName+" enters Active")
	}
	assert.Equal(s, 2, launches(s), "a node that is Ready and has yet to publish is still room")
}
