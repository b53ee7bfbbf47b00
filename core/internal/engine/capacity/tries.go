package capacity

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// When a doubt lasts, the scheduler is believed. A new node may be free of whatever it objects to, so one is tried.
// The bounds on that are worked out from the Tenures, and so hold across restarts.

// maxTriesInVain bounds a day's tries in the whole cluster, since each run of a CronJob, or each bare pod, is a workload of its own.
const maxTriesInVain = 10

// reviewRefused reports the doubts that have lasted, and returns a try for the first that may have one.
func (ub *Unbound) reviewRefused() (try *Launch, events []decision.Event) {
	told := view.Set{}
	for _, r := range ub.refused {
		told.Insert(r.Pod)
	}
	ub.refused = nil
	lasting := ub.lastingDoubts()
	if len(lasting) == 0 {
		return nil, nil
	}
	past, next := ub.pastTries(), map[string]string{}
	for _, d := range lasting {
		workload := workloads.WorkloadOf(d.pod)
		if next[workload] == "" {
			next[workload] = past.forbids(d.pod)
		}
		if next[workload] == "" {
			if try, next[workload] = ub.tryFor(d.pod); try != nil {
				past.underWay = workload
			}
		}
		ub.refused = append(ub.refused, decision.Refused{Pod: d.pod.String(), Node: d.node.Name, Message: d.pod.Refusal.Message, Next: next[workload]})
		if !told.Has(d.pod.String()) {
			events = append(events, decision.Event{Pod: d.pod, Warning: true, Reason: "SchedulerDisagrees", Message: d.String()})
		}
	}
	return try, events
}

// lastingDoubts returns those that have stood for fleet.RefusalStands, and notes when each of the others was first seen.
func (ub *Unbound) lastingDoubts() (lasting []doubt) {
	now, before := ub.clock.Now(), ub.doubtedSince
	ub.doubtedSince = nil
	// The pods of a burst are all refused at first. Placing them here as well would only double the work.
	if !slices.ContainsFunc(ub.PendingPods(), func(pod *view.Pod) bool {
		return wasRefused(pod) && !now.Before(pod.Refusal.Since.Add(ub.clock.Waits.Lag))
	}) {
		return nil
	}
	ub.doubtedSince = map[types.UID]time.Time{}
	for _, d := range ub.doubts().all {
		d = ub.offTryNode(d)
		since := cmp.Or(before[d.pod.UID], now)
		ub.doubtedSince[d.pod.UID] = since
		if ub.fleet.Preview && ub.looksSettled(d) || !now.Before(since.Add(fleet.RefusalStands(ub.clock.Waits))) {
			lasting = append(lasting, d)
		}
	}
	return lasting
}

// offTryNode gives the pod other room, if it has been promised a try's node and there is some. It would keep that node for ever.
func (ub *Unbound) offTryNode(d doubt) doubt {
	if m := ub.fleet.Node(d.node.Name); m == nil || !m.OnTry() {
		return d
	}
	model := ub.Schedule()
	before, use := model.Checkpoint(), model.UseOf(d.node.Name)
	model.SetUse(d.node.Name, schedule.NoRoom)
	outcome := model.Place(schedule.Request{Pods: []*view.Pod{d.pod}})
	other := ub.view.Node(outcome.Placed[d.pod.Key].Room)
	if other == nil {
		model.Rewind(before)
		return d
	}
	model.SetUse(d.node.Name, use)
	ub.keep(outcome)
	return doubt{d.pod, other}
}

// tries is what the stored tries say.
type tries struct {
	// underWay names the workload of a try whose outcome is not known yet.
	underWay string
	// inVain names, for each workload that may have no other, the Tenure of the try that did not help. today counts those of the last day.
	inVain map[string]string
	today  int
}

func (ub *Unbound) pastTries() tries {
	now, past := ub.clock.Now(), tries{inVain: map[string]string{}}
	for name := range ub.fleet.Launched {
		tenure := ub.view.Tenure(name)
		// A replacement only inherits a try, whose outcome is known.
		if tenure == nil || fleet.TryOf(&tenure.Status) == nil || tenure.Status.Launch.Replaces != "" {
			continue
		}
		launch := tenure.Status.Launch
		if tenure.Status.Phase == v1alpha1.Launching || now.Before(view.TimeOf(launch.ReadyAt).Add(ub.clock.Waits.Lag)) {
			past.underWay = max(past.underWay, launch.Try.Workload)
		} else if ub.fleet.TriedInVain(&tenure.Status) {
			past.inVain[launch.Try.Workload] = max(past.inVain[launch.Try.Workload], name)
			if now.Before(launch.RequestedAt.Add(fleet.TryCountsFor)) {
				past.today++
			}
		}
	}
	return past
}

// forbids says why the pod gets no try now, if that is so.
func (t tries) forbids(pod *view.Pod) string {
	workload := workloads.WorkloadOf(pod)
	switch {
	case !pod.Refusal.Unschedulable:
		return "no node is tried, since the scheduler has not said that it lacks one"
	case pod.Gang != nil:
		return "no node is tried for one pod of a gang"
	case t.inVain[workload] != "":
		return "a new node did not help; to try another, delete the Tenure " + t.inVain[workload]
	case t.underWay == workload:
		return "a new node is being tried"
	case t.underWay != "":
		return "its try waits for that of " + t.underWay
	case t.today >= maxTriesInVain:
		return fmt.Sprintf("no node is tried, since %d tries within a day have not helped", t.today)
	default:
		return ""
	}
}

// tryFor plans a launch for the pod as if no node had room, and says what came of that.
func (ub *Unbound) tryFor(pod *view.Pod) (try *Launch, next string) {
	ub.SteerLaunches(decision.ForPods)
	request := schedule.Request{Pods: []*view.Pod{pod}, Pools: ub.launchingPools(ub.servesPending)}
	if len(request.Pools) == 0 {
		return nil, "no node is tried, since no pool can launch one now"
	}
	model := ub.Schedule()
	before := model.Checkpoint()
	for _, node := range ub.view.Nodes() {
		model.SetUse(node.Name, schedule.NoRoom)
	}
	outcome := model.Place(request)
	model.Rewind(before)
	switch {
	case len(outcome.Unplaced) > 0:
		return nil, "no node is tried: " + outcome.Unplaced[0].Why
	case len(outcome.Launches) == 0:
		return nil, "its try waits for a node that is already launching"
	}
	l := ub.LaunchOf(outcome.Launches[0])
	l.Try = workloads.WorkloadOf(pod)
	// The model has forgotten the launch, and this step's later ones must still keep to the pool's limits.
	l.Pool.Catalogue.Count(l.Offerings[0])
	ub.announce(l, "")
	return &l, "a new node is being tried"
}

// servesPending reports whether pending pods may have the pool's launches. One that only observes gives way to those that enforce.
func (md *Model) servesPending(p *pools.Pool) bool {
	return p.Enforces || !md.pools.Any(pools.Enforcing)
}
