package history

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// drain follows the pods of one node from the start of its drain to the end of its retirement.
type drain struct {
	tenure *v1alpha1.Tenure
	pods   map[types.UID]*departure
	// answered is set when a call on one of its pods has ended.
	answered bool
}

// departure is one pod's way off its node.
type departure struct {
	// pod is as it was last seen before it left.
	pod *view.Pod
	// left is when it was deleted, and zero until then.
	left time.Time
	// underWay counts the calls on it that have no result yet. unsure is the last one that failed, and may still have had effect.
	underWay int
	unsure   *Entry
	// recorded is the last that the book has on it.
	recorded v1alpha1.Happening
	// settled means that its leaving has been dealt with.
	settled bool
}

// attempt is a call under way, with the entry that its success makes.
type attempt struct {
	drain     *drain
	departure *departure
	entry     Entry
	movedFrom string
}

// Asked notes a call that is about to be made. By the time of its result, the pod may have gone.
func (r *Recorder) Asked(c call.Call) {
	tenure := r.view.StoredTenure(c.For)
	if tenure == nil || !c.Kind.Disrupts() {
		return
	}
	for _, pod := range r.view.PodsOn(tenure.Status.NodeName) {
		if pod.Workload() && r.moves(c, tenure, pod) {
			d := r.drainOf(tenure)
			a := &attempt{drain: d, departure: d.follow(pod), entry: r.entryFor(c, tenure, pod), movedFrom: c.MovedFrom}
			a.departure.underWay++
			r.calls[c.Key] = append(r.calls[c.Key], a)
		}
	}
}

// moves reports whether the call would take the pod off the Tenure's node.
func (r *Recorder) moves(c call.Call, tenure *v1alpha1.Tenure, pod *view.Pod) bool {
	switch c.Kind {
	case call.EvictPod, call.DeletePod:
		return pod.UID == c.UID
	case call.RestartRollout:
		app, _ := pod.App()
		return !pod.Terminating() && app.Kind == "Deployment" && c.Deployment.Key == view.Key{Namespace: app.Namespace, Name: app.Name}
	case call.Terminate:
		// The pods of a machine that has failed, or that the cloud takes, are not ended by this call.
		node := r.view.NodeOf(tenure.Status.ProviderID)
		return !pod.Terminating() && node != nil && node.Ready() && tenure.Status.Reason != v1alpha1.Interrupted && tenure.Status.Deadline != nil
	default:
		return false
	}
}

// entryFor is the entry that the call's success makes.
func (r *Recorder) entryFor(c call.Call, tenure *v1alpha1.Tenure, pod *view.Pod) Entry {
	entry := podEntry(tenure, pod, v1alpha1.PodEvicted)
	entry.At = *r.clock.Stamp()
	var overridden []decision.Blocker
	if mark := r.rules.Protection(pod); mark != nil {
		overridden = append(overridden, *mark)
	}
	switch {
	case c.Kind == call.RestartRollout:
		entry.What, overridden = v1alpha1.PodRestarted, nil
	case c.Kind == call.DeletePod && c.GraceSeconds == 0:
		// On a dead node, Kubernetes deleted the pod and made its successor long before. Only a StatefulSet waits.
		if entry.What, overridden = v1alpha1.PodLost, nil; pod.Terminating() && pod.Owner.Kind != "StatefulSet" {
			entry.At = *clock.Stamp(deletedAt(pod))
		}
	case c.Kind == call.DeletePod:
		if entry.What, overridden = v1alpha1.PodDeleted, append(overridden, r.rules.Refusals(pod)...); len(overridden) == 0 {
			entry.Overrides = []string{"an eviction that was refused or not answered"}
		}
	case c.Kind == call.Terminate:
		if entry.What, overridden = v1alpha1.PodKilled, append(overridden, r.rules.Refusals(pod)...); len(overridden) == 0 {
			entry.Overrides = []string{"its graceful shutdown"}
		}
	}
	for _, blocker := range overridden {
		entry.Overrides = append(entry.Overrides, string(blocker.Kind)+" "+blocker.Name)
	}
	return entry
}

// Finished takes the result of any call.
func (r *Recorder) Finished(result call.Result) {
	for _, a := range r.calls[result.Key] {
		a.departure.underWay--
		switch a.drain.answered = true; {
		case result.Err == nil && (result.Deployment == nil || result.Deployment.MovedFrom == a.movedFrom):
			r.recordMove(a.drain, a.departure, a.entry)
		case result.Err != nil && !definite(result.Err):
			a.departure.unsure = &a.entry
		}
	}
	delete(r.calls, result.Key)
}

// definite reports whether the API server has said that it did nothing. A webhook that denies or fails gives any code, but comes before the write.
func definite(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && (status.Status().Code < http.StatusInternalServerError || strings.Contains(status.Status().Message, "webhook"))
}

func (r *Recorder) recordMove(d *drain, p *departure, entry Entry) {
	// Only a restart leaves the pod running, so that it may be evicted after all.
	if p.recorded != "" && (p.recorded != v1alpha1.PodRestarted || entry.What == v1alpha1.PodRestarted) {
		return
	}
	// The instance has gone, so a termination whose reply was lost did have its effect.
	if entry.What == v1alpha1.PodLost && p.unsure != nil && p.unsure.What == v1alpha1.PodKilled {
		entry = *p.unsure
	}
	if p.recorded, p.unsure = entry.What, nil; entry.What == v1alpha1.PodKilled {
		p.left = entry.At.Time
	}
	r.awaitSuccessor(p.pod, entry)
	r.out.Moves = append(r.out.Moves, Move{Pod: p.pod, Entry: r.add(entry), Reason: d.tenure.Status.Reason, Why: d.tenure.Status.Why})
}

func podEntry(tenure *v1alpha1.Tenure, pod *view.Pod, what v1alpha1.Happening) Entry {
	entry := entryOn(tenure, what)
	entry.Pod, entry.Workload = pod.String(), workloads.WorkloadOf(pod)
	return entry
}

// deletedAt is zero for a pod that is not terminating. It is too early for one that was given less than its grace period.
func deletedAt(pod *view.Pod) time.Time {
	if !pod.Terminating() {
		return time.Time{}
	}
	return pod.GoneBy.Add(-pod.Grace)
}

func (r *Recorder) drainOf(tenure *v1alpha1.Tenure) *drain {
	if d := r.drains[tenure.Name]; d != nil {
		return d
	}
	d := &drain{tenure: tenure, pods: map[types.UID]*departure{}, answered: true}
	r.drains[tenure.Name] = d
	began := view.TimeOf(tenure.Status.Retirement.DrainStartedAt)
	for _, pod := range r.view.PodsOn(tenure.Status.NodeName) {
		// Such a pod went before the drain, or an earlier controller has recorded it.
		if at := deletedAt(pod); pod.Workload() && pod.Terminating() && (began.IsZero() || !at.After(clock.Latest(began, r.since))) {
			d.pods[pod.UID] = &departure{pod: pod, left: at, settled: true}
		} else if pod.Workload() && workloads.RestartOf(&tenure.Status, pod) != nil && began.Before(r.since) {
			d.pods[pod.UID] = &departure{pod: pod, recorded: v1alpha1.PodRestarted}
		}
	}
	return d
}

func (d *drain) follow(pod *view.Pod) *departure {
	if d.pods[pod.UID] == nil {
		d.pods[pod.UID] = &departure{pod: pod, left: deletedAt(pod)}
	}
	return d.pods[pod.UID]
}

func (r *Recorder) observeDrains(changes view.Changes) {
	for name := range changes.Tenures {
		if tenure := r.view.StoredTenure(name); tenure != nil && tenure.Status.Phase.Underway() && tenure.Status.Phase != v1alpha1.Replacing {
			r.drainOf(tenure).tenure = tenure
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.drains)) {
		d := r.drains[name]
		if d.answered || changes.PodsOn.Has(d.tenure.Status.NodeName) {
			r.observeDrain(d)
		}
		if tenure := r.view.StoredTenure(name); tenure == nil || !tenure.Status.Phase.Underway() {
			delete(r.drains, name)
		}
	}
}

func (r *Recorder) observeDrain(d *drain) {
	d.answered = false
	for _, pod := range r.view.PodsOn(d.tenure.Status.NodeName) {
		if pod.Workload() {
			d.follow(pod)
		}
	}
	for _, p := range slices.SortedFunc(maps.Values(d.pods), func(a, b *departure) int {
		return cmp.Or(view.CompareKeys(a.pod.Key, b.pod.Key), cmp.Compare(a.pod.UID, b.pod.UID))
	}) {
		if pod := r.view.Pod(p.pod.Key); pod != nil && pod.UID == p.pod.UID && !pod.Terminating() {
			p.pod = pod
			continue
		}
		if p.left = cmp.Or(p.left, r.clock.Now()); !p.settled && p.underWay == 0 {
			r.settle(d, p)
		}
	}
}

// settle says why a pod has left, if no reply has, and whether its workload is down for that.
func (r *Recorder) settle(d *drain, p *departure) {
	p.settled = true
	switch {
	case p.unsure != nil:
		r.recordMove(d, p, *p.unsure)
	case p.recorded == "" && !p.pod.Finished():
		entry := podEntry(d.tenure, p.pod, v1alpha1.PodLeft)
		entry.At, p.recorded = *clock.Stamp(p.left), v1alpha1.PodLeft
		r.awaitSuccessor(p.pod, r.add(entry))
	}
	if p.recorded != v1alpha1.PodLeft && p.recorded != v1alpha1.PodLost && p.pod.Serving() {
		r.beginOutage(d.tenure, p.pod, p.left)
	}
}
