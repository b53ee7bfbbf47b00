package history

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

const (
	// succeededWithin is how long a controller takes to make a pod again, once the old one has shut down.
	succeededWithin = 2 * time.Minute
	// clockSkew is how far the API server's clock may be behind the controller's.
	clockSkew = 2 * time.Second
)

// vacancy is a moved pod that has no successor yet.
type vacancy struct {
	pod   *view.Pod
	entry Entry
	until time.Time
}

// successors matches each moved pod with one new pod, so that a later scale-up or deploy is not put down to the move.
type successors struct {
	// vacancies are by workload, oldest first.
	vacancies map[string][]vacancy
	// fresh has the pods that were made lately, since the watch can show a successor before the reply to the move comes.
	fresh map[types.UID]*freshPod
}

type freshPod struct {
	*view.Pod
	workload string
	taken    bool
}

func (r *Recorder) awaitSuccessor(pod *view.Pod, entry Entry) {
	if s := &r.successors; !workloads.Bare(pod) {
		s.vacancies[entry.Workload] = append(s.vacancies[entry.Workload], vacancy{pod, entry, r.clock.Now().Add(pod.Grace + succeededWithin)})
	}
}

// observeSuccessors looks at no pod while no node is drained.
func (r *Recorder) observeSuccessors(changes view.Changes) {
	s, now := &r.successors, r.clock.Now()
	if len(s.vacancies)+len(r.drains) == 0 {
		clear(s.fresh)
		return
	}
	recent := now.Add(-succeededWithin)
	note := func(pods []*view.Pod) {
		for _, pod := range pods {
			if pod.CreatedAt.After(recent) && s.fresh[pod.UID] == nil && pod.Workload() {
				s.fresh[pod.UID] = &freshPod{Pod: pod, workload: workloads.WorkloadOf(pod)}
			}
		}
	}
	if changes.Pending {
		note(r.view.UnboundPods())
	}
	for node := range changes.PodsOn {
		note(r.view.PodsOn(node))
	}
	var candidates []*freshPod
	for uid, pod := range s.fresh {
		if !pod.CreatedAt.After(recent) {
			delete(s.fresh, uid)
		} else if !pod.taken && s.vacancies[pod.workload] != nil {
			candidates = append(candidates, pod)
		}
	}
	slices.SortFunc(candidates, func(a, b *freshPod) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), view.CompareKeys(a.Key, b.Key))
	})
	for _, pod := range candidates {
		open := s.vacancies[pod.workload]
		if at := slices.IndexFunc(open, func(v vacancy) bool { return v.filledBy(pod.Pod) }); at >= 0 {
			old := open[at].entry
			r.add(Entry{What: v1alpha1.PodReplaced, Tenure: old.Tenure, Pod: old.Pod, Successor: &v1alpha1.HistoryPod{Name: pod.Name, CreatedAt: *clock.Stamp(pod.CreatedAt)}})
			pod.taken, s.vacancies[pod.workload] = true, slices.Delete(open, at, at+1)
		}
	}
	maps.DeleteFunc(s.vacancies, func(_ string, open []vacancy) bool {
		return !slices.ContainsFunc(open, func(v vacancy) bool { return now.Before(v.until) })
	})
}

// filledBy takes a pod of the same workload. The pods of a StatefulSet keep their names.
func (v vacancy) filledBy(pod *view.Pod) bool {
	inTime := !pod.CreatedAt.Before(v.entry.At.Add(-clockSkew)) && pod.CreatedAt.Before(v.until)
	return inTime && pod.UID != v.pod.UID && (v.pod.Owner.Kind != "StatefulSet" || pod.Name == v.pod.Name)
}
