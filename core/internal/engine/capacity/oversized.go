package capacity

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// A job that lands on a large node saves a launch of its own, but keeps the whole node if it outlasts the jobs that are there.
// A node on which that risk outweighs the saving is oversized, and is closed to new pods.

const (
	// typicalRun is how long a new job is expected to run. One that is running is expected to run for as long again as it has.
	typicalRun = 4 * time.Hour
	// longJobs is the mean age of a pool's jobs from which its nodes are closed. Shorter jobs keep no node for long, and a
	// launch for each would spend much of its life booting and idle.
	longJobs = time.Hour
	// measureJobsEvery paces that measure, which reads every pod of the pool.
	measureJobsEvery = time.Minute
	// ordinaryLaunch is the longest that a pod waits for a launch while a closed node has room for it.
	ordinaryLaunch = 5 * time.Minute
	// refusalCountsFor is how long after a refused launch the pool's nodes stay open. The cheap types may be the ones that have run out.
	refusalCountsFor = time.Hour
)

// Oversize compares a node's price with that of a launch for each of its jobs.
type Oversize struct {
	price, alone float64
	jobs         int
}

func (o Oversize) String() string {
	if o.jobs == 0 {
		return "its jobs have ended"
	}
	return fmt.Sprintf("it costs %.3f an hour, and runs only jobs that would cost %.3f on nodes of their own", o.price, o.alone)
}

// aloneKey is all that the price of a launch for one pod depends on.
type aloneKey struct {
	catalogue        *schedule.Pool
	shape            *view.Shape
	milliCPU, memory int64
}

// RunsOnlyJobs reports whether the node has workload pods, and each of them runs to completion and cannot be moved.
func (md *Model) RunsOnlyJobs(node string) bool {
	pods := md.view.PodsOn(node)
	return slices.ContainsFunc(pods, (*view.Pod).Movable) && !slices.ContainsFunc(pods, func(pod *view.Pod) bool { return pod.Movable() && !md.isJob(pod) })
}

// isJob reports whether the pod keeps its node until it ends by itself, and would be kept off a closed node.
func (md *Model) isJob(pod *view.Pod) bool {
	return pod.RunsToCompletion && md.rules.Unmovable(pod) && !schedule.Tolerates(pod, fleet.OversizedTaint())
}

// Oversized reports whether the node is oversized. A closed node whose jobs have ended still is, or the next job would keep it.
func (md *Model) Oversized(m *fleet.Member) (Oversize, bool) { return md.oversizedWith(m, nil) }

func (md *Model) oversizedWith(m *fleet.Member, newcomers []*view.Pod) (o Oversize, oversized bool) {
	if !launching(m.Pool) || m.Pool.Grows() || m.Pool.Catalogue == nil || !m.Closed() && !md.RunsOnlyJobs(m.Node.Name) {
		return o, false
	}
	var daemons view.Resources
	jobs := slices.Clone(newcomers)
	for _, pod := range md.view.PodsOn(m.Node.Name) {
		if pod.Movable() {
			jobs = append(jobs, pod)
		} else if pod.Daemon() && !pod.Finished() && !pod.Terminating() {
			daemons = daemons.Plus(view.Resources{MilliCPU: pod.Shape.Requests.MilliCPU, Memory: pod.Shape.Requests.Memory})
		}
	}
	o.price, _ = m.Pool.Catalogue.Price(m.Node)
	var first time.Time
	for _, pod := range jobs {
		alone := md.priceAlone(m.Pool.Catalogue, pod, daemons)
		if o.alone += alone; alone == 0 || o.alone >= o.price || !md.isJob(pod) {
			return o, false
		}
		o.jobs, first = o.jobs+1, clock.Earliest(first, pod.CreatedAt)
	}
	if o.jobs == 0 {
		return o, true
	}
	// One more job like these saves their mean price. It outlasts the oldest with the chance typicalRun/(typicalRun+age), and then costs the excess.
	// The cap only keeps the duration from overflowing.
	const mostRuns = 1000
	excess, saving := o.price-o.alone, o.alone/float64(o.jobs)
	return o, excess > saving && !md.clock.Reached(first.Add(time.Duration(float64(typicalRun)*min(excess/saving-1, mostRuns))))
}

// jobAges is when a pool's running jobs were last measured, and their mean age then.
type jobAges struct {
	at   time.Time
	mean time.Duration
}

// RunsLongJobs reports whether the jobs that run in the pool are old enough for closing a node to pay.
func (md *Model) RunsLongJobs(p *pools.Pool) bool {
	ages, now := md.jobAges.Of(p), md.clock.Now()
	if now.Sub(ages.at).Abs() >= measureJobsEvery {
		var seconds, jobs float64
		for _, m := range md.fleet.In(p) {
			for _, pod := range md.view.PodsOn(m.Name()) {
				if pod.Movable() && pod.RunsToCompletion {
					seconds, jobs = seconds+now.Sub(pod.CreatedAt).Seconds(), jobs+1
				}
			}
		}
		*ages = jobAges{now, time.Duration(seconds/max(jobs, 1)) * time.Second}
	}
	if ages.mean < longJobs {
		md.clock.Wake(ages.at.Add(measureJobsEvery))
	}
	return ages.mean >= longJobs
}

// priceAlone is 0 if the pool could launch nothing for the pod.
func (md *Model) priceAlone(catalogue *schedule.Pool, pod *view.Pod, daemons view.Resources) float64 {
	key := aloneKey{catalogue, pod.Shape, daemons.MilliCPU, daemons.Memory}
	price, known := md.pricesAlone[key]
	if !known {
		price, _ = catalogue.PriceAlone(pod, daemons)
		md.pricesAlone[key] = price
	}
	return price
}

// CanDoWithout reports whether new pods can count on a launch in place of the node, and none that waits now needs it.
func (pp *Pending) CanDoWithout(m *fleet.Member) bool {
	if !pp.launchesFreely(m) {
		return false
	}
	free := pp.freeOn(m.Node)
	needed := slices.ContainsFunc(pp.PendingPods(), func(pod *view.Pod) bool {
		_, unplaced := pp.unplaced[pod.Key]
		return pp.Hint(pod) == m.Node.Name || (unplaced || pp.clock.Reached(pod.CreatedAt.Add(ordinaryLaunch))) && schedule.MayFit(pod, m.Node, free)
	})
	return !needed && (m.Closed() || !pp.Promised(m.Node))
}

// launchesFreely reports whether the node's pool could launch as much again, and has had no trouble with its launches.
func (md *Model) launchesFreely(m *fleet.Member) bool {
	p := m.Pool
	if p.Paused || p.LaunchErr != nil || p.DescribeErr != nil || md.newNodes.Failing(p) || !md.clock.Reached(p.RefusedAt().Add(refusalCountsFor)) {
		return false
	}
	used, nodes := md.usage(p)
	return p.Catalogue.HasHeadroom(m.Node.Allocatable, used, nodes)
}

func (md *Model) freeOn(node *view.Node) view.Resources {
	return node.Allocatable.Minus(md.view.Requested(node.Name))
}

// reopenFor undoes the outcome if closed nodes would serve the pods that it launches for, and makes those nodes room. It reports whether it did.
func (pp *Pending) reopenFor(outcome *schedule.Outcome) bool {
	var waiting []*view.Pod
	for _, l := range outcome.Launches {
		waiting = append(waiting, l.Pods...)
	}
	var reopened []string
	for _, m := range pp.fleet.Members {
		if len(waiting) == 0 || !m.InService() || !m.Closed() || !m.Node.Ready() {
			continue
		}
		var taken, left []*view.Pod
		free := pp.freeOn(m.Node)
		for _, pod := range waiting {
			if schedule.MayFit(pod, m.Node, free) {
				taken, free = append(taken, pod), free.Minus(pod.Shape.Requests)
			} else {
				left = append(left, pod)
			}
		}
		if len(taken) == 0 {
			continue
		}
		if _, oversized := pp.oversizedWith(m, taken); !oversized || !pp.launchesFreely(m) {
			reopened, waiting = append(reopened, m.Node.Name), left
		}
	}
	if len(reopened) == 0 {
		return false
	}
	outcome.Undo()
	for _, name := range reopened {
		pp.built.SetUse(name, schedule.PendingOnly)
	}
	return true
}
