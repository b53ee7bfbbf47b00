//go:build e2e

package e2e

import (
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
)

// gpuFault is one for which the built-in policy's defaults order a reboot, now.
func gpuFault(rebootCures bool) kubelet.Fault {
	return kubelet.Fault{Condition: "AcceleratedHardwareReady", Reason: "NvidiaXID63Error", Age: 10 * time.Minute, RebootCures: rebootCures}
}

func notReadyNodeIsReplacedAtItsTime(s *harness.Story) {
	const tolerated, remaining = 30 * time.Minute, 12 * time.Second
	node := nodeWithWeb(s)
	s.Pool("")
	s.Await(node + " enters Active")
	s.Break(node, kubelet.Fault{Condition: corev1.NodeReady, Age: tolerated - remaining})
	s.Await(node + " is no longer Ready")
	due := conditionOf(s.Node(node), corev1.NodeReady).LastTransitionTime.Add(tolerated)

	onTime(s, s.Await(node+` enters \w+ Unhealthy Eventual`), due, 0)
	onTime(s, s.Await(anyLaunch), due, 0)
	awaitReplaced(s, node, v1alpha1.Unhealthy)
}

func silentNodeIsReplacedWithoutItsKubelet(s *harness.Story) {
	node := nodeWithWeb(s)
	s.StatefulSet(harness.Workload{Name: "db", Replicas: 1})
	s.AwaitRunning("db", 1)
	s.Pool(`policies: {repair: [{settings: {rules: [{condition: Ready, status: Unknown, after: 2s}]}}]}`)
	s.Break(node, kubelet.Fault{})

	awaitReplaced(s, node, v1alpha1.Unhealthy)
	// Until the instance has gone, the database may still be writing.
	s.InOrder(node+" gets terminate", node+" pod db-0 is deleted", launched+" pod db-0 is bound")
	// Its volume follows it well within the six minutes that Kubernetes would wait by itself.
	s.AwaitRunning("db", 1, node)
}

func rebootCures(s *harness.Story) {
	node := nodeToReboot(s)
	bootID := s.Node(node).Status.NodeInfo.BootID
	s.Pool("")
	s.Break(node, gpuFault(true))

	s.InOrder(node+" is cordoned", webLeaving, node+" gets reboot", node+" is no longer cordoned")
	awaitUnmarked(s, node)
	s.AwaitRunning("web", 2)
	assert.NotEqual(s, bootID, s.Node(node).Status.NodeInfo.BootID)
	assert.Len(s, s.Tenure(node).Reboots, 1)
	assert.Equal(s, 1, s.Count(node+" gets reboot"))
	s.Never(anyLaunch + "|" + anyEnd)
}

func rebootThatFailsEscalates(s *harness.Story) {
	node := nodeToReboot(s)
	s.Pool("")
	s.Break(node, gpuFault(false))

	s.InOrder(node+" gets reboot", anyLaunch)
	awaitReplaced(s, node, v1alpha1.Unhealthy)
	assert.Equal(s, 1, s.Count(node+" gets reboot"))
}

func operatorsRegoChangesTheDecision(s *harness.Story) {
	node := nodeWithWeb(s)
	s.Break(node, kubelet.Fault{Condition: "KernelDeadlock", Age: time.Hour})
	s.Pool("")
	s.Await(node + " enters Active")
	s.Quiet(3*time.Second, node+` enters \w+ Unhealthy`)

	s.Pool("policies: {repair: [{plugin: deadlock}]}")
	awaitReplaced(s, node, v1alpha1.Unhealthy)
	deciders := s.Tenure(node).DecidedBy
	require.Len(s, deciders, 1)
	assert.Equal(s, "deadlock", deciders[0].Plugin)
	assert.Contains(s, deciders[0].Digest, "sha256:")
}

func noticeDrainsBesideTheLaunch(s *harness.Story) {
	node := nodeWithWeb(s)
	s.Pool("{providerConfig: {bootDelay: 20s}, budgets: [{nodes: 0}]}")
	s.Await(node + " enters Active")
	s.CLI("sandbox", "break", node, "--notice", "2m")

	// There is time for the replacement, so the pods wait for it.
	s.InOrder(node+" is cordoned", launched+" is Ready", webLeaving)
	awaitReplaced(s, node, v1alpha1.Interrupted)
}
