//go:build e2e

package schedule_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/process"
	"github.com/tenure-project/tenure/internal/test/sandbox/controlplane"
)

// oracle learns from a real kube-scheduler which nodes pass its filters for a pod. The scheduler
// sends those to an extender, which notes them and refuses them all, so no question changes the cluster.
type oracle struct {
	client client.Client

	mu      sync.Mutex
	allowed map[string]view.Set
	asked   int
}

const oracleName = "oracle"

// The profile is the default one under another name, so that the control plane's own scheduler leaves the pods alone.
const oracleConfig = `
profiles: [{schedulerName: %s}]
extenders: [{urlPrefix: %q, filterVerb: filter, nodeCacheCapable: true, httpTimeout: 1m}]
`

func startOracle(t *testing.T) *oracle {
	o := &oracle{allowed: map[string]view.Set{}}
	extender := httptest.NewServer(o)
	t.Cleanup(extender.Close)
	o.client = startScheduler(t, fmt.Sprintf(oracleConfig, oracleName, extender.URL))
	return o
}

const schedulerConfig = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: 1000, burst: 1000}
leaderElection: {leaderElect: false}
%s`

// startScheduler starts a control plane, and a second kube-scheduler with these settings.
func startScheduler(t *testing.T, settings string) client.Client {
	plane, err := controlplane.Start(t.Context(), controlplane.Options{NoControllerManager: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, plane.Stop()) })
	admin, err := client.New(plane.Admin.Config, client.Options{})
	require.NoError(t, err)

	dir := t.TempDir()
	config := filepath.Join(dir, "scheduler.yaml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, schedulerConfig, plane.Admin.Kubeconfig, settings), 0o600))
	program, err := process.Find("kube-scheduler")
	require.NoError(t, err)
	scheduler, err := process.Start(exec.Command(program, "--config="+config, "--bind-address=127.0.0.1", "--secure-port=0"), filepath.Join(dir, "scheduler.log"))
	require.NoError(t, err)
	t.Cleanup(scheduler.Kill)
	return admin
}

func (o *oracle) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var question struct {
		Pod       corev1.Pod
		NodeNames []string
	}
	if err := json.NewDecoder(r.Body).Decode(&question); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	nodes := view.Set{}
	for _, name := range question.NodeNames {
		nodes.Insert(name)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.allowed[question.Pod.Name] = nodes
	fmt.Fprint(w, `{"NodeNames": []}`)
}

// create stores the object with its status, and returns it as the API server has it.
func (o *oracle) create(t *testing.T, object client.Object) client.Object {
	pv, isVolume := object.(*corev1.PersistentVolume)
	available := isVolume && pv.Status.Phase == corev1.VolumeAvailable
	require.NoError(t, o.client.Create(t.Context(), object))
	if available {
		pv.Status.Phase = corev1.VolumeAvailable
		require.NoError(t, o.client.Status().Update(t.Context(), pv))
	}
	return object
}

// answer is the scheduler's for one pod.
type answer struct {
	// pod is as the API server has it.
	pod     *corev1.Pod
	allowed view.Set
	refusal string
}

// ask submits a copy of each pod, and waits until the scheduler has given up on them all.
func (o *oracle) ask(t *testing.T, pods []*corev1.Pod) []answer {
	o.asked++
	answers := make([]answer, len(pods))
	for i, pod := range pods {
		answers[i].pod = pod.DeepCopy()
		answers[i].pod.Name, answers[i].pod.Spec.SchedulerName = fmt.Sprint(pod.Name, "-", o.asked), oracleName
		o.create(t, answers[i].pod)
	}
	for i := range answers {
		a := &answers[i]
		for deadline := time.Now().Add(2 * time.Minute); len(a.pod.Status.Conditions) == 0; time.Sleep(10 * time.Millisecond) {
			require.True(t, time.Now().Before(deadline), "the scheduler has not looked at %s", a.pod.Name)
			require.NoError(t, o.client.Get(t.Context(), client.ObjectKeyFromObject(a.pod), a.pod))
		}
		o.mu.Lock()
		a.allowed, a.refusal, a.pod.Spec.SchedulerName = o.allowed[a.pod.Name], a.pod.Status.Conditions[0].Message, ""
		o.mu.Unlock()
	}
	return answers
}
