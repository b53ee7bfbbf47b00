package report

import (
	"cmp"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/tenure-project/tenure/core/internal/decision"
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
	vacancies map[promise.Workload]int
	// successors holds when each pod that fills such a vacancy was made.
	successors map[types.UID]time.Time
	// restarted has the pods whose Deployment Tenure has restarted.
	restarted map[types.UID]bool
	// hosts has the machine of each pod that is placed. A pod may outlast its Node.
	hosts    map[types.UID]*machine
	downtime downtime
}

func newPodRecords() podRecords {
	return podRecords{
		pendingSince: map[types.UID]time.Time{}, vacancies: map[promise.Workload]int{}, successors: map[types.UID]time.Time{},
		restarted: map[types.UID]bool{}, hosts: map[types.UID]*machine{}, downtime: downtime{workloads: map[promise.Workload]*availability{}},
	}
}

func waiting(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.NodeName == "" && len(pod.Spec.SchedulingGates) == 0
}

func placed(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil && !apiserver.Finished(pod)
}

func (r *Recorder) noticePod(before, after *corev1.Pod, by *apiserver.Caller) {
	pod := cmp.Or(after, before)
	if placed(before) && !placed(after) && (by != nil || r.pods.restarted[pod.UID]) {
		r.noticeRemoval(pod, by)
	}
	if apiserver.PartOfNode(pod) {
		return
	}
	r.measure()
	r.pods.downtime.note(before, after, by != nil, r.agenda.Now())
	if owner := promise.WorkloadOf(pod); before == nil && r.pods.vacancies[owner] > 0 {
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
		r.place(pod, requests)
		return
	}
	r.unplace(pod, requests)
	if job := apiserver.OwnerKind(pod) == "Job"; job && apiserver.Finished(pod) {
		r.result.Summary.CompletedJobs++
	} else if job && before.Status.Phase == corev1.PodRunning {
		r.result.Summary.InterruptedJobs++
	}
}

// place adds to the demand only on a machine that has a price, so that the bound covers the same nodes as the cost.
func (r *Recorder) place(pod *corev1.Pod, requests view.Resources) {
	m := r.machineUnder(pod)
	r.pods.hosts[pod.UID], m.demand = m, m.demand.Plus(requests)
	if m.priced {
		r.meter.demand = r.meter.demand.Plus(requests)
	}
}

func (r *Recorder) unplace(pod *corev1.Pod, requests view.Resources) {
	m := r.pods.hosts[pod.UID]
	delete(r.pods.hosts, pod.UID)
	if m.demand = m.demand.Minus(requests); m.priced {
		r.meter.demand = r.meter.demand.Minus(requests)
	}
}

// machineUnder returns a blank machine if the pod's node has gone.
func (r *Recorder) machineUnder(pod *corev1.Pod) *machine {
	if node := r.api.Nodes.Named(pod.Spec.NodeName); node != nil {
		return r.machines[apiserver.MachineOf(node)]
	}
	return &machine{}
}

func (r *Recorder) waited(since time.Time) {
	longest := &r.result.Summary.LongestPendingSeconds
	*longest = max(*longest, decision.Round(r.agenda.Now().Sub(since).Seconds()))
}

// noticeRemoval is for a pod that Tenure has evicted or deleted. If by is nil, a rollout that Tenure restarted has deleted it.
func (r *Recorder) noticeRemoval(pod *corev1.Pod, by *apiserver.Caller) {
	evicted := by != nil && by.Call == "EvictPod"
	delete(r.pods.restarted, pod.UID)
	entry, m := r.entryFor(pod, Deleted)
	if evicted {
		entry.What = Evicted
	} else if by == nil {
		entry.Why = "by its Deployment's rollout"
	}
	if r.Add(entry); by != nil {
		r.acted()
	}
	if apiserver.PartOfNode(pod) || m.last.State == providers.Gone {
		return
	}
	summary := &r.result.Summary
	switch summary.Evictions++; {
	case by == nil:
		m.restarted++
	case evicted:
		m.evicted++
	default:
		m.deleted++
	}
	if by != nil && (!evicted || promise.Marked(pod, r.agenda.Now())) {
		summary.Overrides++
	}
	if made, successor := r.pods.successors[pod.UID]; successor && r.agenda.Now().Sub(made) < repeatWithin {
		summary.RepeatEvictions++
	}
	// A rollout deletes a pod only once its successor is there.
	if by != nil {
		r.pods.vacancies[promise.WorkloadOf(pod)]++
	}
}

func (r *Recorder) noticeRestart(deployment *appsv1.Deployment) {
	r.acted()
	r.result.Summary.Restarts++
	if _, pod := promise.Restarted(r.api, deployment); pod != nil {
		entry, _ := r.entryFor(pod, Restarted)
		r.Add(entry)
		r.pods.restarted[pod.UID] = true
		r.pods.vacancies[promise.WorkloadOf(pod)]++
	}
}

// noticeUndoing is for someone else's write to a Deployment. If it undoes a restart, the pod stays, and its end is not Tenure's doing.
func (r *Recorder) noticeUndoing(before, after *appsv1.Deployment) {
	if before == nil || after == nil || maps.Equal(before.Spec.Template.Annotations, after.Spec.Template.Annotations) {
		return
	}
	if _, pod := promise.Restarted(r.api, before); pod != nil {
		delete(r.pods.restarted, pod.UID)
	}
}

func (r *Recorder) entryFor(pod *corev1.Pod, what string) (Entry, *machine) {
	m := r.machineUnder(pod)
	return Entry{What: what, Node: pod.Spec.NodeName, Pod: apiserver.KeyOf(pod).String(), Pool: m.Pool, Detail: true}, m
}
