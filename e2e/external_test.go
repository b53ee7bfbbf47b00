//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/sandbox"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
)

const commandExample = "../examples/providers/command"

// TestCommandProvider runs the example as its page says to, on a rack made of files.
func TestCommandProvider(t *testing.T) {
	t.Parallel()
	r := newRack(t, "metal-1", "metal-2", "power-1", "power-2", "stuck-1")
	stage := harness.Start(t)
	every(t, 100*time.Millisecond, func() { r.drive(stage.Kubelets) })
	config := r.path("tenure.yaml")
	stage.Story(t, "setup").CLI("plugin", "lock", "--config", config)
	stage.Run(harness.Run{Args: []string{"--config", config}})
	stage.Stories(map[string]func(*harness.Story){
		"metal": r.aDeadlockIsRebooted,
		"power": r.aBrokenMachineIsPoweredOffThoughTheProviderDies,
		"stuck": r.launchFirstSaysThatItCannot,
	})
}

func (r *rack) aDeadlockIsRebooted(s *harness.Story) {
	pool, err := os.ReadFile(filepath.Join(commandExample, "pool.yaml"))
	require.NoError(s, err)
	s.Apply(strings.Replace(string(pool), "example.com/hardware", sandbox.LabelGroup, 1))
	s.Patch(&v1alpha1.TenurePool{ObjectMeta: s.Meta(s.ID)}, "spec: {drain: {loadBalancerDelay: 0s}}")
	s.Deployment(harness.Workload{Name: "web", Replicas: 2, CPU: "3"})
	s.AwaitRunning("web", 2)
	s.Break("metal-1", kubelet.Fault{Condition: "KernelDeadlock", Reason: "DockerHung", Age: 10 * time.Minute, RebootCures: true})

	s.InOrder(`metal-1 pod web-\S+ is leaving`, "metal-1 enters Rebooting", "metal-1 is no longer cordoned")
	s.AwaitRunning("web", 2)
	assert.Equal(s, 1, r.reboots("metal-1"))
	assert.Zero(s, r.reboots("metal-2"))
}

func (r *rack) aBrokenMachineIsPoweredOffThoughTheProviderDies(s *harness.Story) {
	s.Pool("{provider: metal, replacement: TerminateFirst}")
	s.Deployment(harness.Workload{Name: "web", Replicas: 1})
	node := s.AwaitRunning("web", 1)[0].Spec.NodeName
	// A crash would also cut short the other story's reboot, which is never asked for twice.
	s.Until("the reboot is over", func() bool { return s.Tenure(node).Phase == v1alpha1.Active && r.reboots("metal-1") > 0 })
	r.write(node+".ignores", "")
	s.Break(node, kubelet.Fault{Condition: "KernelReady", Age: time.Hour})

	s.Until("it is told to power off", func() bool { return r.read(node+".asked-by") != "" })
	pid, err := strconv.Atoi(r.read(node + ".asked-by"))
	require.NoError(s, err)
	provider, err := os.FindProcess(pid)
	require.NoError(s, err)
	require.NoError(s, provider.Kill())
	s.Throughout(5*time.Second, "the Node stays while its machine is on", func() bool { return s.Node(node) != nil })

	require.NoError(s, os.Remove(r.path(node+".ignores")))
	s.InOrder(node+` pod web-\S+ is leaving`, node+" is deleted", node+" enters Retired")
	assert.Equal(s, "off", r.read(node))
	s.AwaitRunning("web", 1, node)

	// Mended, it comes back under the same providerID, and must not pass for the machine that went.
	require.NoError(s, s.Stage.Kubelets.Heal(node))
	r.write(node+".reboot.mended", "")
	r.write(node, "on")
	s.Until("it is Active again", func() bool { return len(s.Timeline().Matching(node+" enters Active")) == 2 })
	s.Throughout(5*time.Second, "it stays on", func() bool { return r.read(node) == "on" && s.Node(node) != nil })
	s.Never(node + " enters Replacing Interrupted")
}

func (r *rack) launchFirstSaysThatItCannot(s *harness.Story) {
	s.Pool("provider: metal")
	s.Deployment(harness.Workload{Name: "web", Replicas: 1})
	s.AwaitRunning("web", 1)
	s.Break("stuck-1", kubelet.Fault{Condition: "KernelReady", Age: time.Hour})
	s.AwaitPoolFault("TerminateFirst")
	s.Until("the node is blocked", func() bool { return s.Tenure("stuck-1").Decision == v1alpha1.Blocked })
	s.Never("stuck-1 enters Draining")
	assert.Equal(s, "on", r.read("stuck-1"))
}

// rack is a folder with the provider, its settings, and a file for each machine's power.
type rack struct {
	t   *testing.T
	dir string
	// machines holds what each kubelet was last told.
	machines map[string]string
}

func newRack(t *testing.T, machines ...string) *rack {
	r := &rack{t: t, dir: t.TempDir(), machines: map[string]string{}}
	output, err := exec.Command("go", "build", "-o", r.path("command"), commandExample).CombinedOutput()
	require.NoError(t, err, "%s", output)
	config, err := os.ReadFile(filepath.Join(commandExample, "tenure.yaml"))
	require.NoError(t, err)
	r.write("tenure.yaml", string(config))

	r.write("power-off.sh", `echo $PPID > "$1.asked-by"; [ -e "$1.ignores" ] || { echo off > "$1.new" && mv "$1.new" "$1"; }`)
	inventory := `
query: [cat, "{{file}}"]
reboot: [mktemp, "{{file}}.reboot.XXXXXX"]
powerOff: [sh, power-off.sh, "{{file}}"]
whenOn: ^on$
whenOff: ^off$
machines:
`
	for _, name := range machines {
		r.machines[name] = ""
		r.write(name, "on")
		inventory += fmt.Sprintf("  metal://%s: {file: %[1]s}\n", name)
	}
	r.write("machines.yaml", inventory)
	return r
}

func (r *rack) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rack) write(name, text string) {
	assert.NoError(r.t, os.WriteFile(r.path(name), []byte(text), 0o600))
}

// read is empty for a file that is not there.
func (r *rack) read(name string) string {
	text, _ := os.ReadFile(r.path(name))
	return strings.TrimSpace(string(text))
}

func (r *rack) reboots(name string) int {
	files, _ := filepath.Glob(r.path(name + ".reboot.*")) // The pattern is well formed.
	return len(files)
}

// drive has the kubelets follow the files.
func (r *rack) drive(kubelets *kubelet.Fleet) {
	for name, last := range r.machines {
		power, boot := r.read(name), fmt.Sprint("boot-", r.reboots(name))
		if power+boot == last {
			continue
		}
		r.machines[name] = power + boot
		group, _, _ := strings.Cut(name, "-")
		node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: "metal://" + name}}
		node.Name, node.Labels = name, map[string]string{sandbox.LabelGroup: group, corev1.LabelHostname: name}
		node.Status.Allocatable = corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("16Gi"), corev1.ResourcePods: resource.MustParse("30"),
		}
		kubelets.Set(kubelet.Machine{Node: node, Up: power == "on", BootID: boot})
	}
}
