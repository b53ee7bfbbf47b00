//go:build e2e

package schedule_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	resourcev1alpha3 "k8s.io/api/resource/v1alpha3"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crlog "sigs.k8s.io/controller-runtime/pkg/log"

	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/test/sandbox/controlplane"
)

// oracle learns from a real kube-scheduler which nodes pass its filters for a pod. The scheduler
// sends those to an extender, which notes them and refuses them all, so no question changes the cluster.
type oracle struct {
	client client.Client
	// failed yields an error if a program of the control plane ends.
	failed <-chan error

	mu      sync.Mutex
	allowed map[string]view.Set
	asked   int
}

const (
	// oracleName is the default profile's under another name. The extender lets the pods of other profiles pass.
	oracleName = "oracle"
	// annotationBindTo names the one node that the extender does not refuse.
	annotationBindTo = "example.com/bind-to"

	oracleSettings = `
extenders: [{urlPrefix: %q, filterVerb: filter, nodeCacheCapable: true, httpTimeout: 1m}]
profiles:
- schedulerName: default-scheduler
- schedulerName: ` + oracleName + scoringProfiles
)

func startOracle(t *testing.T) *oracle {
	crlog.SetLogger(logr.Discard())
	o := &oracle{allowed: map[string]view.Set{}}
	extender := httptest.NewServer(o)
	t.Cleanup(extender.Close)
	plane, err := controlplane.Start(t.Context(), controlplane.Options{
		Controllers: []string{"daemonset-controller", "ephemeral-volume-controller", "resourceclaim-controller"},
		// These are off by default in Kubernetes 1.34.
		FeatureGates:      []string{"DRAExtendedResource", "DRAPartitionableDevices", "DRAConsumableCapacity", "DRADeviceTaints"},
		AlphaAPIs:         []string{"resource.k8s.io/v1alpha3"},
		SchedulerSettings: fmt.Sprintf(oracleSettings, extender.URL),
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, plane.Stop()) })
	o.failed = plane.Failed()
	o.client, err = client.New(plane.Admin.Config, client.Options{})
	require.NoError(t, err)
	return o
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
	o.mu.Lock()
	defer o.mu.Unlock()
	o.allowed[question.Pod.Name] = sets.New(question.NodeNames...)
	passed := slices.DeleteFunc(question.NodeNames, func(node string) bool {
		return question.Pod.Spec.SchedulerName == oracleName && node != question.Pod.Annotations[annotationBindTo]
	})
	_ = json.NewEncoder(w).Encode(map[string][]string{"NodeNames": passed}) // The scheduler asks again.
}

// create stores the object with its status, and returns it as the API server has it.
func (o *oracle) create(t *testing.T, object client.Object) client.Object {
	if rule, isRule := object.(*resourcev1.DeviceTaintRule); isRule {
		// Kubernetes 1.34 serves it only in this version.
		selector, taint := rule.Spec.DeviceSelector, rule.Spec.Taint
		o.create(t, &resourcev1alpha3.DeviceTaintRule{ObjectMeta: rule.ObjectMeta, Spec: resourcev1alpha3.DeviceTaintRuleSpec{
			DeviceSelector: &resourcev1alpha3.DeviceTaintSelector{Driver: selector.Driver, Pool: selector.Pool, Device: selector.Device},
			Taint:          resourcev1alpha3.DeviceTaint{Key: taint.Key, Effect: resourcev1alpha3.DeviceTaintEffect(taint.Effect)},
		}})
		return rule
	}
	pv, isVolume := object.(*corev1.PersistentVolume)
	available := isVolume && pv.Status.Phase == corev1.VolumeAvailable
	require.NoError(t, o.client.Create(t.Context(), object))
	if available {
		pv.Status.Phase = corev1.VolumeAvailable
		require.NoError(t, o.client.Status().Update(t.Context(), pv))
	}
	return object
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// reread reports whether the object exists.
func (o *oracle) reread(t *testing.T, object client.Object) bool {
	err := o.client.Get(t.Context(), client.ObjectKeyFromObject(object), object)
	require.NoError(t, client.IgnoreNotFound(err))
	return err == nil
}

// answer is the scheduler's for one pod.
type answer struct {
	// asked is the caller's pod. created is its copy as the API server first had it, and pod as it was answered: by then its claims have been made.
	asked, created, pod *corev1.Pod
	allowed             view.Set
	refusal             string
}

// ask submits a copy of each pod, and waits until the scheduler has given up on them all.
// It does not wait for those that are never queued, but a last pod gives the scheduler the time to show otherwise.
func (o *oracle) ask(t *testing.T, pods []*corev1.Pod, neverQueued func(pod string) bool) []answer {
	o.asked++
	answers := make([]answer, len(pods))
	for i, pod := range pods {
		pod = pod.DeepCopy()
		pod.Name, pod.Spec.SchedulerName = fmt.Sprint(pod.Name, "-", o.asked), oracleName
		answers[i] = answer{asked: pods[i], created: o.create(t, pod).(*corev1.Pod).DeepCopy(), pod: pod}
	}
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return neverQueued(pod.Name) }) {
		last := fx.Pod("last", "last", nil)
		last.Namespace = pods[0].Namespace
		o.ask(t, []*corev1.Pod{last}, neverQueued)
	}
	for i := range answers {
		a := &answers[i]
		await(t, "the scheduler has looked at "+a.pod.Name, func() bool {
			if o.reread(t, a.pod); len(a.pod.Status.Conditions) == 0 {
				return neverQueued(pods[i].Name)
			}
			a.refusal = a.pod.Status.Conditions[0].Message
			// It tries again once its caches have the pod's ephemeral claim.
			return !strings.Contains(a.refusal, "waiting for ephemeral volume controller") && !strings.Contains(a.refusal, "error getting PVC")
		})
		o.mu.Lock()
		a.allowed, a.created.Spec.SchedulerName, a.pod.Spec.SchedulerName = o.allowed[a.pod.Name], "", ""
		o.mu.Unlock()
	}
	return answers
}

// bind has the scheduler put the pod on the node, and allocate its devices there.
func (o *oracle) bind(t *testing.T, pod *corev1.Pod, node string) {
	pod.Spec.SchedulerName = oracleName
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotationBindTo, node)
	o.create(t, pod)
	await(t, fmt.Sprintf("the scheduler has bound %s to %s, as the model allows", pod.Name, node), func() bool { return o.reread(t, pod) && pod.Spec.NodeName != "" })
	pod.Spec.SchedulerName = ""
}

// deleteAll works even once the test is over.
func (o *oracle) deleteAll(t *testing.T, kind client.Object, options ...client.DeleteAllOfOption) {
	namespaces := []string{""}
	if namespaced, _ := o.client.IsObjectNamespaced(kind); namespaced {
		namespaces = []string{fx.Namespaces[0].Name, fx.Namespaces[1].Name}
	}
	for _, namespace := range namespaces {
		options := append(slices.Clip(options), client.InNamespace(namespace), client.GracePeriodSeconds(0))
		require.NoError(t, o.client.DeleteAllOf(context.WithoutCancel(t.Context()), kind, options...))
	}
}

// forgetQuestions removes the pending pods, which the scheduler would try again at each change.
func (o *oracle) forgetQuestions(t *testing.T) {
	o.deleteAll(t, &corev1.Pod{}, client.MatchingFields{"spec.nodeName": ""})
}

// clear removes what one cluster's pods could meet in the next. All else has a name of its own.
func (o *oracle) clear(t *testing.T) {
	for _, kind := range []client.Object{
		&appsv1.DaemonSet{}, &corev1.Pod{}, &corev1.Node{}, &corev1.PersistentVolumeClaim{}, &corev1.PersistentVolume{}, &storagev1.VolumeAttachment{},
		&resourcev1.ResourceClaim{}, &resourcev1.ResourceSlice{}, &resourcev1.DeviceClass{}, &resourcev1alpha3.DeviceTaintRule{},
	} {
		o.deleteAll(t, kind)
	}
}
