package scenario

import (
	"io"
	"reflect"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/dump"
)

type objectKey struct {
	kind            reflect.Type
	namespace, name string
}

// AddDump reads a cluster and its pools as the starting state, and returns any warnings. A pool in the scenario replaces
// a dumped pool of the same name. Unless the scenario has a start, it is the dump's latest time.
func (s *Scenario) AddDump(paths []string, stdin io.Reader, progress func(done float64)) ([]string, error) {
	places := map[objectKey]int{}
	readable := func(apiVersion, kind string) bool { return kind != "Secret" && !Simulated(apiVersion, kind) }
	summary, err := dump.Read(paths, stdin, progress, readable, func(object runtime.Object) error {
		if pool, ok := object.(*v1alpha1.TenurePool); ok {
			if !slices.Contains(s.poolNames(), pool.Name) {
				s.Pools = append(s.Pools, PoolOf(pool))
			}
			return nil
		}
		meta := object.(metav1.Object)
		if pod, ok := object.(*corev1.Pod); ok {
			slim(pod)
		}
		key := objectKey{reflect.TypeOf(object), meta.GetNamespace(), meta.GetName()}
		if at, repeated := places[key]; !repeated {
			places[key], s.Dump = len(s.Dump), append(s.Dump, object)
		} else if version := versionOf(meta); version == 0 || version >= versionOf(s.Dump[at].(metav1.Object)) {
			s.Dump[at] = object
		}
		return nil
	})
	s.DumpedReads, s.Gaps = summary.Reads, summary.Gaps
	if s.Start.IsZero() {
		s.Start = summary.Time
	}
	if s.Gaps.Pods == dump.NoPods && len(s.Workloads) > 0 {
		s.Gaps.Pods = ""
	}
	return slices.Concat(summary.Warnings, dump.Warnings(s.Gaps), s.dropStrayPods()), err
}

func versionOf(object metav1.Object) uint64 {
	version, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	return version
}

// dropStrayPods leaves out the pods of nodes that the dump does not have. They would be taken for lost, and crowd the nodes that it has.
func (s *Scenario) dropStrayPods() []string {
	nodes := sets.New("")
	for _, object := range s.Dump {
		if node, ok := object.(*corev1.Node); ok {
			nodes.Insert(node.Name)
		}
	}
	for _, group := range s.Nodes {
		nodes.Insert(group.Names()...)
	}
	if len(nodes) == 1 {
		// With no nodes at all, the pods are a load for the pools to launch for.
		return nil
	}
	before := len(s.Dump)
	s.Dump = slices.DeleteFunc(s.Dump, func(object runtime.Object) bool {
		pod, ok := object.(*corev1.Pod)
		return ok && !nodes.Has(pod.Spec.NodeName)
	})
	return dump.StrayWarning("run", before-len(s.Dump))
}

// slim drops the bulk of a pod, which has no bearing on where it runs.
func slim(pod *corev1.Pod) {
	delete(pod.Annotations, corev1.LastAppliedConfigAnnotation)
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i, c := range containers {
			containers[i] = corev1.Container{Name: c.Name, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
		}
	}
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses} {
		for i, s := range statuses {
			statuses[i] = corev1.ContainerStatus{Name: s.Name, State: corev1.ContainerState{Running: s.State.Running}, Resources: s.Resources, AllocatedResources: s.AllocatedResources}
		}
	}
	pod.Spec.Volumes = slices.Clone(slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected != nil || v.ConfigMap != nil || v.Secret != nil || v.EmptyDir != nil || v.HostPath != nil
	}))
}
