package report

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/promise"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// repeatWithin is how soon after a pod took an evicted one's place its own eviction counts as a repeat.
const repeatWithin = time.Hour

type podRecords struct {
	pendingSince map[types.UID]time.Time
	// vacancies counts each owner's evicted pods that have no successor yet.
	vacancies map[view.Key]int
	// successors holds when each pod that fills such a vacancy was made.
	successors map[types.UID]time.Time
	downtime   downtime
}

func newPodRecords() podRecords {
	return podRecords{
		pendingSince: map[types.UID]time.Time{}, vacancies: map[view.Key]int{}, successors: map[types.UID]time.Time{},
		downtime: downtime{workloads: map[promise.Workload]*availability{}},
	}
}

func ownerOf(pod *corev1.Pod) view.Key {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return view.Key{Namespace: pod.Namespace, Name: owner.Name}
	}
	return apiserver.KeyOf(pod)
}

func waiting(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.NodeName == "" && len(pod.Spec.SchedulingGates) == 0
}

func placed(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil && !apiserver.Finished(pod)
}

func (r *Recorder) noticePod(before, after *corev1.Pod, by *apiserver.Caller) {
	pod := cmp.Or(after, before)
	if by != nil && placed(before) {
		r.noticeRemoval(pod, by.Call == "EvictPod")
	}
	if apiserver.PartOfNode(pod) {
		return
	}
	r.measure()
	r.pods.downtime.note(before, after, by != nil, r.agenda.Now())
	if owner := ownerOf(pod); before == nil && r.pods.vacancies[owner] > 0 {
		r.pods.vacancies[owner]--
		r.pods.successors[pod.UID] = r.agenda.Now()
	} else if after == nil {
		delete(r.pods.successors, pod.UID)
	}

	if waiting(after) && !waiting(before) {
		r.pods.pendingSince[pod.UID] = r.agenda.Now()
	} else if waiting(before) && !waiting(after) {
		r.waited(r.pods.pendingSince[pod.UID])
		delete(r.pods.pendingSince, pod.UID)
	}
	r.meter.pending = len(r.pods.pendingSince)

	if placed(before) == placed(after) {
		return
	}
	requests := view.ResourcesOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	requests.Pods = 1
	if r.meter.boundKnown = false; placed(after) {
		r.meter.demand = r.meter.demand.Plus(requests)
		return
	}
	r.meter.demand = r.meter.demand.Minus(requests)
	if job := apiserver.OwnerKind(pod) == "Job"; job && apiserver.Finished(pod) {
		r.result.Summary.CompletedJobs++
	} else if job && before.Status.Phase == corev1.PodRunning {
		r.result.Summary.InterruptedJobs++
	}
}

func (r *Recorder) waited(since time.Time) {
	longest := &r.result.Summary.LongestPendingSeconds
	*longest = max(*longest, round(r.agenda.Now().Sub(since).Seconds()))
}

func (r *Recorder) noticeRemoval(pod *corev1.Pod, evicted bool) {
	entry := Entry{What: Deleted, Node: pod.Spec.NodeName, Pod: apiserver.KeyOf(pod).String(), Detail: true}
	if evicted {
		entry.What = Evicted
	}
	m := &machine{}
	if node := r.api.Nodes.Named(pod.Spec.NodeName); node != nil {
		m = r.machines[node.Spec.ProviderID]
	}
	entry.Pool = m.Pool
	r.Add(entry)
	r.acted()
	if apiserver.PartOfNode(pod) || m.last.State == providers.Gone {
		return
	}
	summary := &r.result.Summary
	if summary.Evictions++; evicted {
		m.evicted++
	} else {
		m.deleted++
	}
	if !evicted || promise.Marked(pod, r.agenda.Now()) {
		summary.Overrides++
	}
	if made, successor := r.pods.successors[pod.UID]; successor && r.agenda.Now().Sub(made) < repeatWithin {
		summary.RepeatEvictions++
	}
	r.pods.vacancies[ownerOf(pod)]++
}
