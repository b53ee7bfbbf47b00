package promise

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
)

// Workload names the pods of one controller. A Deployment's ReplicaSets are one, and a bare pod is its own.
type Workload struct{ Namespace, Kind, Name string }

// WorkloadOf returns the workload that a pod is part of.
func WorkloadOf(pod *corev1.Pod) Workload {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return Workload{pod.Namespace, "Pod", pod.Name}
	}
	name := owner.Name
	if hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; hash != "" && owner.Kind == "ReplicaSet" {
		name = strings.TrimSuffix(name, "-"+hash)
	}
	return Workload{pod.Namespace, owner.Kind, name}
}

// Serving reports whether a pod takes traffic. A terminating pod does not, whatever its Ready condition says.
func Serving(pod *corev1.Pod) bool { return active(pod) && apiserver.PodReady(pod) }

// active reports whether a pod counts towards its workload's size.
func active(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && !apiserver.Finished(pod)
}

// replicas is what was seen of one workload.
type replicas struct {
	// pods counts the terminating ones too.
	pods, active, unbound, serving int
	// vacancies are the pods that Tenure removed, which are still shutting down and have not been replaced yet.
	vacancies []vacancy
	// grewAt is when it last gained a replica.
	grewAt time.Time
	// lostAt is when it last lost a Ready pod, by the number of the controller that chose to evict it, or by noController.
	lostAt map[int]time.Time
}

const noController = 0

type vacancy struct {
	pod types.UID
	at  time.Time
}

// podRecord is what was seen of one pod.
type podRecord struct {
	runningAt, servingAt time.Time
	restarted            bool
	evictionAsked        bool
}

// noteReplica must be told of each change to a pod. evictor is the controller that chose to remove it, with no deadline forcing it.
func (c *evictionChecker) noteReplica(before, after *corev1.Pod, byTenure bool, evictor int) {
	pod := cmp.Or(after, before)
	if apiserver.PartOfNode(pod) {
		return
	}
	key := WorkloadOf(pod)
	w := c.workloads[key]
	if w == nil {
		w = &replicas{lostAt: map[int]time.Time{}}
		c.workloads[key] = w
	}
	w.count(before, -1)
	w.count(after, 1)
	if Serving(before) && !Serving(after) {
		w.lostAt[evictor] = c.now()
	}
	switch {
	case before == nil && len(w.vacancies) > 0:
		w.vacancies = w.vacancies[1:]
	case before == nil:
		w.grewAt = c.now()
	case after == nil:
		w.vacancies = slices.DeleteFunc(w.vacancies, func(v vacancy) bool { return v.pod == pod.UID })
	case byTenure && active(before):
		w.vacancies = append(w.vacancies, vacancy{pod.UID, c.now()})
	}
	if w.pods == 0 {
		delete(c.workloads, key)
	}
	c.notePodRecord(before, after)
}

func (w *replicas) count(pod *corev1.Pod, sign int) {
	if pod == nil {
		return
	}
	if w.pods += sign; !active(pod) {
		return
	}
	w.active += sign
	if pod.Spec.NodeName == "" {
		w.unbound += sign
	}
	if Serving(pod) {
		w.serving += sign
	}
}

func (c *evictionChecker) notePodRecord(before, after *corev1.Pod) {
	if after == nil {
		delete(c.podRecords, before.UID)
		return
	}
	record := c.podRecords[after.UID]
	if after.Status.Phase == corev1.PodRunning && record.runningAt.IsZero() {
		record.runningAt = c.now()
	}
	if Serving(after) && !Serving(before) {
		record.servingAt = c.now()
	}
	c.podRecords[after.UID] = record
}

// Evicting must be told of each eviction that is asked for, whatever comes of it.
func (c *Checker) Evicting(pod types.UID) {
	if record, exists := c.evictions.podRecords[pod]; exists {
		record.evictionAsked = true
		c.evictions.podRecords[pod] = record
	}
}

func runsOnce(pod *corev1.Pod) bool {
	return pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
}

// checkLastReplica is for a pod that is removed with no deadline forcing it.
func (c *evictionChecker) checkLastReplica(pod *corev1.Pod, m *machine, by *apiserver.Caller) {
	key := WorkloadOf(pod)
	w := c.workloads[key]
	if w == nil || w.serving > 1 || !Serving(pod) || runsOnce(pod) || len(c.api.BudgetsOver(pod)) > 0 ||
		!c.podRecords[pod.UID].servingAt.Before(by.Horizon) || !w.grewAt.Before(by.Horizon) {
		return
	}
	for evictor, at := range w.lostAt {
		if evictor != by.Controller && !at.Before(by.Horizon) {
			return
		}
	}
	size := w.active
	for _, v := range w.vacancies {
		// Only a StatefulSet waits for the old pod. Any other that makes no successor at once has been scaled down.
		if key.Kind == "StatefulSet" || c.now().Sub(v.at) < promptly {
			size++
		}
	}
	if size > 1 {
		c.violated(Applications, m.name(), "its pod %s was evicted, though it was the last Ready one of %d replicas", apiserver.KeyOf(pod), size)
	}
}

// losesWork reports whether the pod would start again from nothing, and its owner has not said that it may.
func (c *evictionChecker) losesWork(pod *corev1.Pod) bool {
	// An annotated pod is not judged here: "false" or an expired duration releases it, and promise 2 covers any other value.
	hasMark := slices.ContainsFunc(doNotDisrupt, func(key string) bool {
		_, found := pod.Annotations[key]
		return found
	})
	return runsOnce(pod) && pod.Status.Phase == corev1.PodRunning && !apiserver.PartOfNode(pod) &&
		!hasMark && pod.Annotations[safeToEvict] != "true" && len(c.api.BudgetsOver(pod)) == 0
}

func (c *evictionChecker) checkRunsToCompletion(pod *corev1.Pod, m *machine, by *apiserver.Caller) {
	if c.losesWork(pod) && c.podRecords[pod.UID].runningAt.Before(by.Horizon) &&
		m.findTenure(by.Horizon, func(t *v1alpha1.Tenure) bool { return underway(t) && t.Status.Mode != v1alpha1.Graceful }) == nil {
		c.violated(Applications, m.name(), "its Graceful drain evicted %s, which had yet to finish", apiserver.KeyOf(pod))
	}
}

// checkAskedFirst is for a deletion. An eviction that is slow, or that a crash cut off, may not have arrived.
func (c *evictionChecker) checkAskedFirst(pod *corev1.Pod, m *machine, by *apiserver.Caller) {
	if !c.podRecords[pod.UID].evictionAsked && c.unhindered(by.Horizon) && !c.mayBeDead(m.node, by.Horizon) {
		c.violated(Applications, m.name(), "its pod %s was deleted before any eviction was asked for", apiserver.KeyOf(pod))
	}
}

// holdsLastReplica reports whether the node has every Ready pod of a workload that has other pods.
func (c *evictionChecker) holdsLastReplica(pods []*corev1.Pod) bool {
	here := map[*replicas]int{}
	for _, pod := range pods {
		if w := c.workloads[WorkloadOf(pod)]; w != nil && Serving(pod) && !runsOnce(pod) && len(c.api.BudgetsOver(pod)) == 0 {
			if here[w]++; here[w] == w.serving && w.pods > 1 {
				return true
			}
		}
	}
	return false
}
