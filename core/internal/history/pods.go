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
	if c.Kind != call.EvictPod && c.Kind != call.DeletePod && c.Kind != call.RestartRollout {
		return
	}
	tenure := r.view.StoredTenure(c.For)
	pod := r.podOf(c, tenure)
	if pod == nil || !pod.Workload() {
		return
	}
	d := r.drainOf(tenure)
	a := &attempt{drain: d, departure: d.follow(pod), entry: podEntry(tenure, pod, v1alpha1.PodEvicted), movedFrom: c.MovedFrom}
	a.entry.At = *r.clock.Stamp()
	var overridden []decision.Blocker
	if mark := r.rules.Protection(pod); mark != nil {
		overridden = append(overridden, *mark)
	}
	switch {
	case c.Kind == call.RestartRollout:
		a.entry.What, overridden = v1alpha1.PodRestarted, nil
	case c.Kind == call.DeletePod && c.GraceSeconds == 0:
		a.entry.What, overridden = v1alpha1.PodLost, nil
		// On a dead node, Kubernetes deleted the pod and made its successor long before.
		a.entry.At = *clock.Stamp(cmp.Or(deletedAt(pod), r.clock.Now()))
	case c.Kind == call.DeletePod:
		a.entry.What, overridden = v1alpha1.PodDeleted, append(overridden, r.rules.Refusals(pod)...)
		if len(overridden) == 0 {
			a.entry.Overrides = []string{"an eviction that was refused or not answered"}
		}
	}
	for _, blocker := range overridden {
		a.entry.Overrides = append(a.entry.Overrides, string(blocker.Kind)+" "+blocker.Name)
	}
	a.departure.underWay++
	r.calls[c.Key] = a
}

// podOf returns the pod that a call would move, or nil.
func (r *Recorder) podOf(c call.Call, tenure *v1alpha1.Tenure) *view.Pod {
	if tenure == nil {
		return nil
	}
	for _, pod := range r.view.PodsOn(tenure.Status.NodeName) {
		if c.Deployment == nil && pod.UID == c.UID {
			return pod
		}
		if app, _ := pod.App(); c.Deployment != nil && !pod.Terminating() && app.Kind == "Deployment" && c.Deployment.Key == (view.Key{Namespace: app.Namespace, Name: app.Name}) {
			return pod
		}
	}
	return nil
}

// Finished takes the result of any call.
func (r *Recorder) Finished(result call.Result) {
	a := r.calls[result.Key]
	if a == nil {
		return
	}
	delete(r.calls, result.Key)
	a.departure.underWay--
	switch a.drain.answered = true; {
	case result.Err == nil && (result.Deployment == nil || result.Deployment.MovedFrom == a.movedFrom):
		r.recordMove(a.drain, a.departure, a.entry)
	case result.Err != nil && !definite(result.Err):
		a.departure.unsure = &a.entry
	}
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
	p.recorded, p.unsure = entry.What, nil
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
		r.add(entry)
	}
	if p.recorded != v1alpha1.PodLeft && p.recorded != v1alpha1.PodLost && p.pod.Serving() {
		r.beginOutage(d.tenure, p.pod, p.left)
	}
}
