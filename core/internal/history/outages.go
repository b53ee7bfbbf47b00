package history

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/view"
)

const (
	// recreatedWithin is how long a workload can have no pod at all and still want one: a StatefulSet makes the next only when the last has gone.
	recreatedWithin = time.Minute
	// countedEvery is how often a lasting outage is added to the downtime.
	countedEvery = 30 * time.Second
)

// outage is a workload that has had no Ready pod since Tenure moved its last.
type outage struct {
	entry Entry
	// counted is how far it has been added to the downtime, and emptySince is zero while the workload wants a pod.
	counted, emptySince time.Time
}

func (r *Recorder) beginOutage(tenure *v1alpha1.Tenure, pod *view.Pod, at time.Time) {
	if app, replica := pod.App(); replica && r.outages[app] == nil && r.view.ReplicasOf(app).Serving == 0 {
		entry := podEntry(tenure, pod, v1alpha1.WorkloadDown)
		entry.At = *clock.Stamp(at)
		if deployment := r.deploymentOf(app); deployment != nil && deployment.Replicas == 1 && deployment.NoSecondPod != "" {
			entry.Why = "a new pod could not start first, since " + deployment.NoSecondPod
		}
		r.outages[app] = &outage{entry: r.add(entry), counted: at}
	}
}

// resumeOutage goes on with an earlier controller's. If it is over by now, it ended when the first pod became Ready, or else when it was last seen.
func (r *Recorder) resumeOutage(entry Entry) {
	parts := strings.Split(entry.Workload, "/")
	if len(parts) != 3 {
		return
	}
	app := view.App{Namespace: parts[0], Owner: view.Owner{Kind: parts[1], Name: parts[2]}}
	if r.view.ReplicasOf(app).Serving == 0 && r.wantsPod(app) {
		r.outages[app] = &outage{entry: entry, counted: r.clock.Now()}
		return
	}
	var readyAt time.Time
	r.view.AnyPod(func(pod *view.Pod) bool {
		if pod.Namespace == app.Namespace && pod.Serving() && pod.Startup > 0 {
			if of, _ := pod.App(); of == app {
				readyAt = clock.Earliest(readyAt, pod.StartedAt.Add(pod.Startup))
			}
		}
		return false
	})
	r.add(Entry{At: *clock.Stamp(cmp.Or(readyAt, r.since)), What: v1alpha1.WorkloadUp, Workload: entry.Workload})
}

func (r *Recorder) observeOutages() {
	now := r.clock.Now()
	for _, app := range slices.SortedFunc(maps.Keys(r.outages), func(a, b view.App) int { return cmp.Compare(r.outages[a].entry.Workload, r.outages[b].entry.Workload) }) {
		o := r.outages[app]
		if r.wantsPod(app) {
			o.emptySince = time.Time{}
		} else {
			o.emptySince = cmp.Or(o.emptySince, now)
		}
		until := cmp.Or(o.emptySince, now)
		if r.out.Downtime == nil {
			r.out.Downtime = map[string]time.Duration{}
		}
		r.out.Downtime[o.entry.Pool] += max(0, until.Sub(o.counted))
		o.counted = until
		if r.view.ReplicasOf(app).Serving > 0 || now.Sub(until) >= recreatedWithin {
			r.add(Entry{At: *clock.Stamp(until), What: v1alpha1.WorkloadUp, Workload: o.entry.Workload})
			delete(r.outages, app)
		} else {
			r.clock.Wake(now.Add(countedEvery))
		}
	}
}

// wantsPod is false once the workload has been deleted or scaled to zero. A Deployment whose pods are refused still wants one.
func (r *Recorder) wantsPod(app view.App) bool {
	deployment := r.deploymentOf(app)
	return r.view.ReplicasOf(app).Count > 0 || deployment != nil && deployment.Replicas > 0
}

// deploymentOf is nil for another kind of workload, and if Deployments may not be read.
func (r *Recorder) deploymentOf(app view.App) *view.Deployment {
	if app.Kind != "Deployment" {
		return nil
	}
	return r.view.Deployments.Get(view.Key{Namespace: app.Namespace, Name: app.Name})
}
