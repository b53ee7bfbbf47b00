//go:build e2e

package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/process"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
	"github.com/tenure-project/tenure/providers"
)

// TestSimulatedKubelets checks, with no controller, the behaviour that the other tests rest on.
func TestSimulatedKubelets(t *testing.T) {
	t.Parallel()
	harness.Start(t).Stories(map[string]func(*harness.Story){
		"pods":    podsTakeTheirTime,
		"mounts":  volumesNeedTheirDriver,
		"faults":  faultsComeAndGo,
		"devices": devicesFollowTheirNode,
		"budgets": theAPIServerChecksBudgets,
	})
}

func podsTakeTheirTime(s *harness.Story) {
	s.AddNodes(1)
	s.Job(harness.Workload{Name: "job", Replicas: 1, Annotations: map[string]string{kubelet.AnnotationRunFor: "3s"}}, 1)
	s.Deployment(harness.Workload{Name: "slow", Replicas: 1, GraceSeconds: 4, Annotations: map[string]string{kubelet.AnnotationShutdownTakes: "1h"}})
	s.AwaitRunning("slow", 1)
	asked := time.Now()
	s.Scale("slow", 0)
	assert.Greater(s, s.Await(`pods-1 pod slow-\S+ is deleted`).At.Sub(asked), 3*time.Second)
	s.InOrder(`pods-1 pod job-\S+ is Running`, `pods-1 pod job-\S+ is Succeeded`)
}

func volumesNeedTheirDriver(s *harness.Story) {
	node := s.AddNodes(1)[0]
	s.StorageDriver()
	s.AwaitRunning("csi", 1)
	s.StatefulSet(harness.Workload{Name: "db", Replicas: 1})
	s.InOrder("mounts-1 volume is attached", "mounts-1 pod db-0 is Running")

	s.Patch(s.Node(node), "spec: {taints: [{key: closed, effect: NoSchedule}]}")
	s.Delete(&s.Pods("csi")[0])
	s.Await(`mounts-1 pod csi-\S+ is deleted`)
	s.Delete(&s.Pods("db")[0])
	s.Quiet(4*time.Second, "mounts-1 pod db-0 is deleted")

	s.Patch(s.Node(node), "spec: {taints: null, unschedulable: true}")
	s.InOrder("mounts-1 pod db-0 is deleted", "mounts-1 volume is detached")
}

func faultsComeAndGo(s *harness.Story) {
	s.AddNodes(2)
	s.Deployment(harness.Workload{Name: "web", Replicas: 2, CPU: "3"})
	s.AwaitRunning("web", 2)
	shows := func(node string, condition corev1.NodeConditionType, status corev1.ConditionStatus) {
		s.Until(node+" is "+string(condition)+"="+string(status), func() bool { return conditionOf(s.Node(node), condition).Status == status })
	}
	s.CLI("sandbox", "break", "faults-2", "--silent")

	s.CLI("sandbox", "break", "faults-1", "--condition", "KernelDeadlock", "--since", "1h", "--reboot-cures")
	s.CLI("sandbox", "break", "faults-1", "--condition", "StorageReady")
	shows("faults-1", "StorageReady", corev1.ConditionFalse)
	before := s.Node("faults-1")
	assert.WithinDuration(s, time.Now().Add(-time.Hour), conditionOf(before, "KernelDeadlock").LastTransitionTime.Time, time.Minute)

	require.NoError(s, s.Stage.Cloud.Reboot(s.Context(), providers.Pool{}, providers.Node{ProviderID: before.Spec.ProviderID}))
	shows("faults-1", "KernelDeadlock", corev1.ConditionFalse)
	assert.NotEqual(s, before.Status.NodeInfo.BootID, s.Node("faults-1").Status.NodeInfo.BootID)
	assert.Equal(s, corev1.ConditionFalse, conditionOf(s.Node("faults-1"), "StorageReady").Status)

	shows("faults-2", corev1.NodeReady, corev1.ConditionUnknown)
	s.CLI("sandbox", "heal", "faults-2")
	shows("faults-2", corev1.NodeReady, corev1.ConditionTrue)
}

func TestSandboxCommand(t *testing.T) {
	t.Parallel()
	// The space and the quote must survive the shell that reads the printed line.
	scratch := filepath.Join(t.TempDir(), "it's here")
	require.NoError(t, os.Mkdir(scratch, 0o700))
	cmd := exec.Command(harness.Binary(t), "sandbox", "--nodes", "2")
	cmd.Env = append(os.Environ(), "TMPDIR="+scratch)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	sandbox, err := process.Start(cmd, filepath.Join(t.ArtifactDir(), "sandbox.log"))
	require.NoError(t, err)
	t.Cleanup(sandbox.Kill)
	export, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		require.NoError(t, sandbox.Obituary())
	}
	require.True(t, strings.HasPrefix(export, "export KUBECONFIG="), export)

	tenure := func(args string) (string, int) {
		shell := exec.Command("sh", "-ec", export+`exec "$0" sandbox `+args, harness.Binary(t))
		output, _ := shell.CombinedOutput()
		return string(output), shell.ProcessState.ExitCode()
	}
	for _, step := range []struct {
		args, says string
		status     int
	}{
		{"add gpu --type gpu-8 --taint gpu:NoSchedule", "gpu-1\n", 0},
		{"add --taint gpu:Never", "NoSchedule", 2},
		{"add --devices 129", "from 0 to 128", 2},
		{"add --type gpu8", `"gpu-8"`, 2},
		{"break demo-2 --stop", "", 0},
		{"break demo2 --silent", `did you mean "demo-2"`, 2},
		{"break demo-1", "silent", 2},
		{"instances", "demo-2 +Stopped", 0},
		{"fault NoCapacity --zone a", "", 0},
		{"fault Slow", "Throttled", 2},
		{"fault clear", "", 0},
	} {
		output, status := tenure(step.args)
		assert.Equal(t, step.status, status, "%s: %s", step.args, output)
		assert.Regexp(t, step.says, output, step.args)
	}

	assert.Zero(t, sandbox.Stop(syscall.SIGTERM))
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left)
	output, status := tenure("instances")
	assert.NotZero(t, status, output)
}
