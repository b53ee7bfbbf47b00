// Package moves knows which pods took the place of one that Tenure moved. It works that out from
// the records of drains on Tenures, so a restart forgets nothing.
package moves

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
)

// History indexes the records of drains.
type History struct {
	view  *view.Cluster
	clock *clock.Clock
	// records are by the Tenure's name, and byWorkload has the same by each of their workloads.
	records    map[string]*v1alpha1.DrainRecord
	byWorkload map[view.App][]*v1alpha1.DrainRecord
	// underLoad counts the records that have each digest.
	underLoad map[string]int
	// load is the digest of the cluster's load, and "" until it is first needed.
	load string
}

// New returns a history with no records.
func New(cluster *view.Cluster, c *clock.Clock) *History {
	return &History{
		view: cluster, clock: c,
		records: map[string]*v1alpha1.DrainRecord{}, byWorkload: map[view.App][]*v1alpha1.DrainRecord{}, underLoad: map[string]int{},
	}
}

// Index takes a Tenure's record, after the Tenure was created, changed or deleted.
func (h *History) Index(name string, record *v1alpha1.DrainRecord) {
	if old := h.records[name]; old != nil {
		for _, each := range old.Workloads {
			key := parse(each)
			if h.byWorkload[key] = slices.DeleteFunc(h.byWorkload[key], func(r *v1alpha1.DrainRecord) bool { return r == old }); len(h.byWorkload[key]) == 0 {
				delete(h.byWorkload, key)
			}
		}
		if h.underLoad[old.Load]--; h.underLoad[old.Load] == 0 {
			delete(h.underLoad, old.Load)
		}
		delete(h.records, name)
	}
	if record != nil {
		h.records[name] = record
		h.underLoad[record.Load]++
		for _, each := range record.Workloads {
			h.byWorkload[parse(each)] = append(h.byWorkload[parse(each)], record)
		}
	}
}

// workloadOf is what a pod shares with its successor. That of a Deployment may have another ReplicaSet, after a restart.
func workloadOf(pod *view.Pod) view.App {
	if app, found := pod.App(); found {
		return app
	}
	return view.App{Namespace: pod.Namespace, Owner: pod.Owner}
}

func parse(workload string) view.App {
	namespace, owner, _ := strings.Cut(workload, "/")
	kind, name, _ := strings.Cut(owner, "/")
	return view.App{Namespace: namespace, Owner: view.Owner{Kind: kind, Name: name}}
}

// Begin returns the record of a drain that begins now.
func (h *History) Begin(node *view.Node, status *v1alpha1.TenureStatus) *v1alpha1.DrainRecord {
	workloads := sets.New[string]()
	for _, pod := range h.view.PodsOn(node.Name) {
		if w := workloadOf(pod); pod.Movable() && w.Kind != "" {
			workloads.Insert(w.Namespace + "/" + w.Kind + "/" + w.Name)
		}
	}
	if len(workloads) == 0 {
		return status.Drain
	}
	record := &v1alpha1.DrainRecord{StartedAt: *h.clock.Stamp()}
	if status.Reason.Consolidates() {
		h.Measure()
		record.Load = h.load
	}
	// A drain that goes on, or is tried again under the same load, must not forget the pods that it has moved.
	if old := status.Drain; old != nil && old.Load == record.Load && (old.Load != "" || status.Retirement.DrainStartedAt != nil) {
		record.StartedAt = old.StartedAt
		workloads.Insert(old.Workloads...)
	}
	record.Workloads = sets.List(workloads)
	return record
}

// End returns the record of a drain that ends now.
func (h *History) End(record *v1alpha1.DrainRecord) *v1alpha1.DrainRecord {
	if record == nil || record.EndedAt != nil {
		return record
	}
	ended := *record
	ended.EndedAt = h.clock.Stamp()
	return &ended
}

// skew is how far the API server's clock, which dates a pod, may be behind the controller's.
const skew = 5 * time.Second

// covers reports whether a pod that was created then may be the successor of one that the drain moved.
func (h *History) covers(record *v1alpha1.DrainRecord, created time.Time) bool {
	return !created.Before(record.StartedAt.Add(-skew)) && (record.EndedAt == nil || created.Before(record.EndedAt.Add(h.clock.Waits.Lag)))
}

// Moved reports whether the pod took the place of one that Tenure moved, for any reason.
func (h *History) Moved(pod *view.Pod) bool {
	return slices.ContainsFunc(h.byWorkload[workloadOf(pod)], func(r *v1alpha1.DrainRecord) bool { return h.covers(r, pod.CreatedAt) })
}

// MovedSibling reports whether a drain has moved pods of the pod's workload within that time, or is doing so.
func (h *History) MovedSibling(pod *view.Pod, within time.Duration) bool {
	return slices.ContainsFunc(h.byWorkload[workloadOf(pod)], func(r *v1alpha1.DrainRecord) bool {
		return r.EndedAt == nil || h.clock.Now().Sub(r.EndedAt.Time) < within
	})
}

// Blockers keeps a node from consolidation if that has moved one of its pods there, under the present load.
func (h *History) Blockers(node *view.Node) []decision.Blocker {
	if len(h.records) == 0 {
		return nil
	}
	if h.load == "" {
		h.Measure()
	}
	if h.underLoad[h.load] == 0 {
		return nil
	}
	for _, pod := range h.view.PodsOn(node.Name) {
		if pod.Movable() && slices.ContainsFunc(h.byWorkload[workloadOf(pod)], func(r *v1alpha1.DrainRecord) bool {
			return r.Load == h.load && h.covers(r, pod.CreatedAt)
		}) {
			why := "consolidation has moved it once, and the load has not changed since"
			return []decision.Blocker{{Kind: decision.MoveCost, Name: pod.String(), Cause: decision.MovedOnce, Why: why, Keeps: true}}
		}
	}
	return nil
}

// last returns the record of the consolidation that drains now, or ended last.
func (h *History) last() (last *v1alpha1.DrainRecord) {
	end := func(r *v1alpha1.DrainRecord) time.Time {
		if r.EndedAt == nil {
			return h.clock.Now().Add(time.Second)
		}
		return r.EndedAt.Time
	}
	for _, r := range h.records {
		if r.Load != "" && (last == nil || end(r).After(end(last)) || end(r).Equal(end(last)) && r.Load > last.Load) {
			last = r
		}
	}
	return last
}

// LastLoad is the digest under which consolidation last moved pods.
func (h *History) LastLoad() string {
	if last := h.last(); last != nil {
		return last.Load
	}
	return ""
}

// Measure brings the digest of the load up to date, and returns when to do so again if that must wait.
// While consolidation moves pods, some are missing and some are there twice, so the digest from before it stands.
func (h *History) Measure() (againAt time.Time) {
	if last := h.last(); last != nil {
		if h.load = last.Load; last.EndedAt == nil {
			return time.Time{}
		}
		if againAt = last.EndedAt.Add(h.clock.Waits.Lag); h.clock.Now().Before(againAt) {
			return againAt
		}
	}
	var pods, milliCPU, memory int64
	add := func(all []*view.Pod) {
		for _, pod := range all {
			if pod.Movable() {
				// A move that gives a resized pod its template's size back is no change of load.
				requests := h.view.SuccessorShape(pod).Fresh
				pods, milliCPU, memory = pods+1, milliCPU+requests.MilliCPU, memory+requests.Memory
			}
		}
	}
	add(h.view.UnboundPods())
	for _, node := range h.view.Nodes() {
		add(h.view.PodsOn(node.Name))
	}
	digest := fmt.Append(nil, pods, milliCPU, memory)
	// Whoever edits a pool expects it to be judged afresh.
	for _, pool := range h.view.Pools() {
		digest = fmt.Append(digest, " ", pool.Name, pool.Generation)
	}
	sum := fnv.New32a()
	sum.Write(digest)
	h.load = fmt.Sprintf("%08x", sum.Sum32())
	return time.Time{}
}
