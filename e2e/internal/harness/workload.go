package harness

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/internal/test/sandbox"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
)

// Workload is some pods, labelled app=Name.
type Workload struct {
	Name     string
	Replicas int32
	// CPU is each pod's request: 1 by default.
	CPU         string
	Annotations map[string]string
	// GraceSeconds is the termination grace period: 5 by default.
	GraceSeconds int64
	// NodeSelector is by default the story's group of nodes.
	NodeSelector map[string]string
}

// Template is the workload's pod.
func (s *Story) Template(w Workload) corev1.PodTemplateSpec {
	if w.NodeSelector == nil {
		w.NodeSelector = map[string]string{sandbox.LabelGroup: s.ID}
	}
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cmp.Or(w.CPU, "1"))}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector(w.Name).MatchLabels, Annotations: w.Annotations},
		Spec: corev1.PodSpec{
			NodeSelector:                  w.NodeSelector,
			TerminationGracePeriodSeconds: new(cmp.Or(w.GraceSeconds, 5)),
			AutomountServiceAccountToken:  new(false),
			Containers:                    []corev1.Container{{Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Requests: requests}}},
		},
	}
}

func selector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

// Meta names an object of the story's namespace.
func (s *Story) Meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.ID, Name: name}
}

// Create creates an object as the admin.
func (s *Story) Create(object client.Object) {
	s.Helper()
	require.NoError(s, s.Stage.Client.Create(s.Context(), object))
}

// Delete deletes an object as the admin.
func (s *Story) Delete(object client.Object) {
	s.Helper()
	require.NoError(s, s.Stage.Client.Delete(s.Context(), object))
}

// Deployment creates one.
func (s *Story) Deployment(w Workload) {
	s.Helper()
	s.Create(&appsv1.Deployment{
		ObjectMeta: s.Meta(w.Name),
		Spec:       appsv1.DeploymentSpec{Replicas: &w.Replicas, Selector: selector(w.Name), Template: s.Template(w)},
	})
}

// Scale sets a Deployment's replicas.
func (s *Story) Scale(name string, replicas int) {
	s.Helper()
	s.Patch(&appsv1.Deployment{ObjectMeta: s.Meta(name)}, fmt.Sprintf("spec: {replicas: %d}", replicas))
}

// StatefulSet creates one, with a volume for each pod.
func (s *Story) StatefulSet(w Workload) {
	s.Helper()
	claim := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}}
	claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	s.Create(&appsv1.StatefulSet{
		ObjectMeta: s.Meta(w.Name),
		Spec: appsv1.StatefulSetSpec{
			Replicas: &w.Replicas, Selector: selector(w.Name), Template: s.Template(w),
			VolumeClaimTemplates: []corev1.PersistentVolumeClaim{claim},
		},
	})
}

// Job creates one that runs Replicas pods at a time, until so many have succeeded.
func (s *Story) Job(w Workload, completions int32) {
	s.Helper()
	template := s.Template(w)
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	s.Create(&batchv1.Job{
		ObjectMeta: s.Meta(w.Name),
		Spec:       batchv1.JobSpec{Parallelism: &w.Replicas, Completions: &completions, Template: template},
	})
}

// StorageDriver creates the DaemonSet "csi", without whose pod the story's nodes mount and unmount nothing.
func (s *Story) StorageDriver() {
	s.Helper()
	w := Workload{Name: "csi", CPU: "10m", Annotations: map[string]string{kubelet.AnnotationStorageDriver: "true"}}
	s.Create(&appsv1.DaemonSet{ObjectMeta: s.Meta(w.Name), Spec: appsv1.DaemonSetSpec{Selector: selector(w.Name), Template: s.Template(w)}})
}

// Protect sets a workload's PodDisruptionBudget, and waits for Kubernetes to take it in.
func (s *Story) Protect(app string, maxUnavailable int) {
	s.Helper()
	s.Apply(fmt.Sprintf(`
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %s}
spec: {maxUnavailable: %d, selector: {matchLabels: {app: %[1]s}}}`, app, maxUnavailable))
	s.Until("the budget of "+app+" has a status", func() bool {
		var budget policyv1.PodDisruptionBudget
		require.NoError(s, s.Stage.Client.Get(s.Context(), client.ObjectKey{Namespace: s.ID, Name: app}, &budget))
		return budget.Status.ObservedGeneration == budget.Generation
	})
}

// AwaitRunning waits until just so many pods of a workload run, none of them on the nodes named.
func (s *Story) AwaitRunning(app string, count int, notOn ...string) []corev1.Pod {
	s.Helper()
	var pods []corev1.Pod
	s.Until(fmt.Sprintf("%d pods of %q run, and not on %v", count, app, notOn), func() bool {
		pods = slices.DeleteFunc(s.Pods(app), func(pod corev1.Pod) bool {
			return pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil || slices.Contains(notOn, pod.Spec.NodeName)
		})
		return len(pods) == count
	})
	return pods
}
