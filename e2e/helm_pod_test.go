//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/process"
)

// container is a pod's container, run as a process: the sandbox's kubelets run none.
type container struct {
	*harness.Story
	pod     *corev1.Pod
	spec    corev1.Container
	root    string
	process *process.Process
	// addresses are on loopback, by the names of the container's ports.
	addresses map[string]string
}

// runPod starts tenure with a pod's arguments, environment, volumes and service account, and waits
// for its probes. Only the places differ: mounts are in a scratch folder, and ports on loopback.
func runPod(s *harness.Story, pod *corev1.Pod) *container {
	c := runPodWith(s, harness.Binary(s), pod)
	s.Until("the pod serves metrics", func() bool { return c.answers("metrics", "/metrics") })
	metrics := httpText(s, c.addresses["metrics"], "/metrics")
	assert.Contains(s, metrics, "\ngo_goroutines ")
	assert.Contains(s, metrics, "\nprocess_start_time_seconds ", "an alert reads it")
	return c
}

func runPodWith(s *harness.Story, binary string, pod *corev1.Pod) *container {
	c := &container{Story: s, pod: pod, spec: pod.Spec.Containers[0], root: s.TempDir(), addresses: map[string]string{}}
	moved := strings.NewReplacer(append(c.mountVolumes(), c.openPorts()...)...)
	cmd := exec.Command(binary)
	for _, arg := range c.spec.Args {
		cmd.Args = append(cmd.Args, moved.Replace(arg))
	}
	require.NotContains(s, strings.Join(cmd.Args, " "), "=:", "it would listen on every interface")
	cmd.Env = []string{"KUBECONFIG=" + c.signIn(), "AWS_EC2_METADATA_DISABLED=true"}
	for _, variable := range c.spec.Env {
		cmd.Env = append(cmd.Env, moved.Replace(variable.Name+"="+c.valueOf(variable)))
	}

	log := filepath.Join(s.ArtifactDir(), "pod.log")
	var err error
	c.process, err = process.Start(cmd, log)
	require.NoError(s, err)
	s.Cleanup(func() {
		c.process.Kill()
		if s.Failed() {
			s.Log(c.process.Obituary())
		}
	})
	for _, probe := range []*corev1.Probe{c.spec.StartupProbe, c.spec.LivenessProbe, c.spec.ReadinessProbe} {
		s.Until("the pod passes its probes", func() bool { return c.answers(probe.HTTPGet.Port.String(), probe.HTTPGet.Path) })
	}
	return c
}

// stop returns the exit status.
func (c *container) stop() int { return c.process.Stop(syscall.SIGTERM) }

func (c *container) answers(port, path string) bool {
	select {
	case <-c.process.Done():
		c.Fatal("The container has ended.")
	default:
	}
	response, err := http.Get("http://" + c.addresses[port] + path)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// openPorts returns pairs of what to replace in an argument, and with what.
func (c *container) openPorts() (moves []string) {
	for _, port := range c.spec.Ports {
		address, err := process.FreeAddress()
		require.NoError(c, err)
		c.addresses[port.Name] = address
		moves = append(moves, fmt.Sprintf("=:%d", port.ContainerPort), "="+address)
	}
	return moves
}

// mountVolumes returns pairs, as openPorts does.
func (c *container) mountVolumes() (moves []string) {
	for _, volume := range c.pod.Spec.Volumes {
		dir := filepath.Join(c.root, volume.Name)
		require.NoError(c, os.Mkdir(dir, 0o700))
		if volume.ConfigMap != nil {
			c.project(volume.ConfigMap, dir)
		}
	}
	for _, mount := range c.spec.VolumeMounts {
		moves = append(moves, "="+mount.MountPath, "="+filepath.Join(c.root, mount.Name))
	}
	return moves
}

// project lays a ConfigMap out as a kubelet does: the files are in a dated
// folder, ..data links to that, and each name at the top links into ..data.
func (c *container) project(source *corev1.ConfigMapVolumeSource, dir string) {
	const dated = "..2026_03_02_12_00_00.000000001"
	config := fetch(c.Story, c.pod.Namespace, source.Name, &corev1.ConfigMap{})
	require.NoError(c, os.Symlink(dated, filepath.Join(dir, "..data")))
	for _, item := range source.Items {
		path := filepath.Join(dir, dated, item.Path)
		require.NoError(c, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(c, os.WriteFile(path, []byte(cmp.Or(config.Data[item.Key], string(config.BinaryData[item.Key]))), 0o400))
	}
	tops, err := os.ReadDir(filepath.Join(dir, dated))
	require.NoError(c, err)
	for _, top := range tops {
		require.NoError(c, os.Symlink(filepath.Join("..data", top.Name()), filepath.Join(dir, top.Name())))
	}
}

func (c *container) valueOf(variable corev1.EnvVar) string {
	switch from := variable.ValueFrom; {
	case from == nil:
		return variable.Value
	case from.FieldRef != nil:
		require.Equal(c, "spec.nodeName", from.FieldRef.FieldPath)
		return c.pod.Spec.NodeName
	default:
		require.Equal(c, "limits.memory", from.ResourceFieldRef.Resource)
		return fmt.Sprint(c.spec.Resources.Limits.Memory().Value())
	}
}

// signIn returns a kubeconfig with a token of the pod's service account.
func (c *container) signIn() string {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: c.pod.Namespace, Name: c.pod.Spec.ServiceAccountName}}
	var request authenticationv1.TokenRequest
	require.NoError(c, c.Stage.Client.SubResource("token").Create(c.Context(), account, &request))
	config, err := clientcmd.LoadFromFile(c.Stage.Tenure.Kubeconfig)
	require.NoError(c, err)
	for _, user := range config.AuthInfos {
		user.Token = request.Status.Token
	}
	path := filepath.Join(c.root, "kubeconfig")
	require.NoError(c, clientcmd.WriteToFile(*config, path))
	return path
}
