// Package capacity finds room for pods, and says what to launch where there is none. Model is the
// step's picture of the scheduler; Rooms serves the nodes that are retiring, Pending the pods that wait,
// and Floors the pools' minimum sizes and spare room.
package capacity

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/newnodes"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/schedule/devices"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Model owns the room that each pod has been promised. It builds the scheduler's model only if a step needs it.
type Model struct {
	view     *view.Cluster
	clock    *clock.Clock
	pools    *pools.Pools
	fleet    *fleet.Fleet
	rules    workloads.Rules
	newNodes *newnodes.Tracker

	// hints remember the room that each pod was last promised, so that a packing is not lost between steps.
	hints map[view.Key]string
	plan  plan
	// retryAt is when time alone may change what can be launched for pending pods.
	retryAt time.Time
	// launches are those that the last step decided on.
	launches []decision.PlannedLaunch
	domains  schedule.Domains
	// pricesAlone caches priceAlone.
	pricesAlone map[aloneKey]float64
	jobAges     fleet.Memory[*pools.Pool, jobAges]
	floors      fleet.Memory[*pools.Pool, floor]
	scratch
}

// scratch lasts for one step.
type scratch struct {
	built       *schedule.Model
	pendingPods []*view.Pod
	// pendingPlaced means that the pending pods have been placed. They get room before the pods of retiring nodes.
	pendingPlaced bool
	// promised are the rooms that a pod has been placed in.
	promised view.Set
	// limited has, by pool, a pod that cannot wait and that only the pool's limits keep from a launch.
	limited map[string]*view.Pod
	// placed are the pods that have room.
	placed sets.Set[view.Key]
	// aboutToGo are the nodes that are about to go, in no order.
	aboutToGo []*fleet.Member
	// roomless, needs and guests cache needingRoom, needed and Guests.
	roomless []*view.Pod
	needs    map[pools.Gain]bool
	guests   map[string][]*view.Pod
	expected *devices.Expected
	// doubted caches doubts.
	doubted *doubts
	// cordonedOff caches inCordonedZones.
	cordonedOff map[*pools.Pool][]providers.Choice
}

// NewModel returns a model with no promises.
func NewModel(fl *fleet.Fleet, newNodes *newnodes.Tracker) *Model {
	return &Model{view: fl.View, clock: fl.Clock, pools: fl.Pools, fleet: fl, rules: fl.Rules, newNodes: newNodes, hints: map[view.Key]string{}, pricesAlone: map[aloneKey]float64{}}
}

// BeginStep forgets the last step's launches.
func (md *Model) BeginStep() { md.launches = nil }

// EndStep forgets the scheduler's model.
func (md *Model) EndStep() { md.scratch = scratch{} }

// Sweep forgets the promises to pods that have gone, and what it has worked out of their prices and of deleted pools.
func (md *Model) Sweep() {
	clear(md.pricesAlone)
	fleet.ForgetDeleted(md.jobAges, md.pools)
	fleet.ForgetDeleted(md.floors, md.pools)
	maps.DeleteFunc(md.hints, func(pod view.Key, _ string) bool { return md.view.Pod(pod) == nil })
}

// arrivingPrefix makes a Tenure's name the name of its room. No node's name has a slash.
const arrivingPrefix = "tenure/"

// Schedule returns the scheduler model, with the pending pods in it.
func (md *Model) Schedule() *schedule.Model {
	if !md.pendingPlaced {
		md.pendingPlaced = true
		if pods := md.PendingPods(); len(pods) > 0 {
			md.keep(md.bareModel().Place(schedule.Request{Pods: pods, Hint: md.Hint}))
		}
	}
	return md.bareModel()
}

// PendingPods lists the pods that wait for a node.
func (md *Model) PendingPods() []*view.Pod {
	if md.pendingPods == nil {
		md.pendingPods = slices.DeleteFunc(slices.Clone(md.view.UnboundPods()), func(pod *view.Pod) bool { return !pod.Pending() })
	}
	return md.pendingPods
}

// Promised reports whether a pod is to go to the node.
func (md *Model) Promised(node *view.Node) bool {
	if len(md.PendingPods()) > 0 {
		md.Schedule()
	}
	return md.promised.Has(node.Name)
}

func (md *Model) bareModel() *schedule.Model {
	if md.built != nil {
		return md.built
	}
	use := make(map[string]schedule.Use, len(md.fleet.Members)+len(md.fleet.Parked))
	var arriving []schedule.Arriving
	booting := map[string]*fleet.Member{}
	for _, m := range md.fleet.Members {
		if m.Node != nil {
			use[m.Node.Name] = md.useOf(m)
		}
		if md.arrives(m) {
			delete(use, m.Name())
			arriving = append(arriving, arrivingWith(m.Lesson(), arrivingPrefix+m.Tenure.Name, m.Pool, m.Status.Launch, m.Node))
		} else if md.Booting(m) {
			booting[m.Node.Name] = m
		}
	}
	for name, m := range md.fleet.Parked {
		use[name] = md.useOf(m)
	}
	for name, m := range md.fleet.All() {
		if m.AboutToGoFor != "" && m.InService() {
			use[name], md.aboutToGo = md.useOf(m), append(md.aboutToGo, m)
		}
		// A young node that is Ready gets no look in most steps.
		if md.fleet.Young(m.Node) && md.Booting(m) {
			booting[name] = m
		}
	}
	for _, name := range slices.Sorted(maps.Keys(booting)) {
		m := booting[name]
		delete(use, name)
		arriving = append(arriving, arrivingWith(m.Lesson(), "booting/"+name, m.Pool, md.fleet.InferredLaunch(m), m.Node))
	}
	for _, p := range md.pools.All() {
		if p.Catalogue != nil && p.Launch != nil {
			p.Catalogue.Used, p.Catalogue.Nodes = md.usage(p)
		}
		if p.Catalogue != nil && p.Grows() {
			arriving, p.Catalogue.Held = append(arriving, md.joining(p)...), md.groupSizes(p)
		}
	}
	md.countReservations()
	md.built, md.promised, md.placed = schedule.New(md.view, use, arriving), view.Set{}, sets.New[view.Key]()
	md.built.Inherit(&md.domains)
	md.discountEnding()
	return md.built
}

// arrives reports whether the member is a launch that can still be counted on.
func (md *Model) arrives(m *fleet.Member) bool {
	return m.Pool != nil && m.Status.Phase == v1alpha1.Launching && m.Status.Launch != nil && !m.Shifted() &&
		!md.fleet.Stalled(m.Tenure) && !md.fleet.Abandoned(m.Tenure) && fleet.FailedAt(&m.Status).IsZero()
}

func (md *Model) useOf(m *fleet.Member) schedule.Use {
	switch {
	case m.Shifted():
		return schedule.NoRoom
	case m.Node.Marks.Reserved != "" && (m.Pool == nil || m.InService()):
		// Its taint is about to be lifted, but a pod that was evicted now could not get in.
		return schedule.PendingOnly
	case m.Pool == nil:
		return schedule.Room
	case !m.InService() || md.fleet.InstanceEnded(m.Node.ProviderID) || m.Node.Deleting || md.fleet.MayBeLaunching(m):
		return schedule.NoRoom
	case m.Node.Marks.CandidateEffect == corev1.TaintEffectNoSchedule:
		return schedule.NoRoom
	case md.fleet.ServedBy(m) != nil && !md.plan.removes(m.Node.Name):
		return schedule.Room
	case m.Leaving() || md.plan.removes(m.Node.Name):
		return schedule.PendingOnly
	default:
		return schedule.Room
	}
}

// usage is what counts against the pool's limits: every instance that it has or has asked for.
func (md *Model) usage(p *pools.Pool) (used view.Resources, nodes int) {
	if len(p.Launch.Limits) == 0 {
		return used, 0
	}
	for _, m := range md.fleet.In(p) {
		used, nodes = used.Plus(p.Catalogue.Counted(m.Node.InstanceType(), m.Allocatable())), nodes+1
	}
	for _, m := range md.fleet.Members {
		if m.Node == nil && m.Pool == p && m.Status.Phase != v1alpha1.Retired {
			used, nodes = used.Plus(largestOutcome(m)), nodes+1
		}
	}
	return used, nodes
}

// largestOutcome is the most that a member with no node may turn out to offer.
func largestOutcome(m *fleet.Member) view.Resources {
	var offerings []providers.Offering
	if launch := m.Status.Launch; launch != nil {
		for _, choice := range launch.Choices {
			offering, _ := m.Pool.Catalogue.Offering(providers.Choice(choice))
			offerings = append(offerings, offering)
		}
	}
	return m.Allocatable().AtLeast(m.Pool.Catalogue.Largest(offerings))
}

// arrivingOf is the node that a launch is expected to make.
func arrivingOf(name string, p *pools.Pool, launch *v1alpha1.LaunchRecord, joined *view.Node) schedule.Arriving {
	return arrivingWith(p.LessonOf(launch), name, p, launch, joined)
}

func arrivingWith(lesson *schedule.Lesson, name string, p *pools.Pool, launch *v1alpha1.LaunchRecord, joined *view.Node) schedule.Arriving {
	a := schedule.Arriving{
		Name: name, Labels: map[string]string{}, Taints: launch.Taints, Allocatable: lesson.Allocatable(launch.Allocatable), Node: joined,
		Origin: originOf(p, launch),
	}
	if launch.Like != nil {
		maps.Copy(a.Labels, launch.Like.Labels)
		a.Taints = launch.Like.Taints
	} else if offering, found := p.OfferingOf(launch); found {
		maps.Copy(a.Labels, offering.Labels)
		a.VolumeLimits, a.Varies = offering.VolumeLimits, maps.Clone(offering.Varies)
	}
	maps.Copy(a.Labels, launch.Labels)
	a.Labels[corev1.LabelHostname] = name
	if joined != nil {
		maps.Copy(a.Labels, joined.Labels)
		maps.DeleteFunc(a.Varies, func(key string, _ []string) bool { return joined.Labels[key] != "" })
	}
	a.Varies, a.Unconfirmed, a.Features = lesson.Label(a.Labels, a.Varies), lesson.Unconfirmed, lesson.Features()
	return a
}

// keep remembers an outcome's promises for the next step.
func (md *Model) keep(outcome *schedule.Outcome) {
	for pod, placement := range outcome.Placed {
		md.hints[pod] = placement.Room
		md.promised.Insert(placement.Room)
		md.placed.Insert(pod)
	}
}

// Hint returns the room last promised to the pod. A planned launch resolves to the real launch, and that to its node once it has joined.
func (md *Model) Hint(pod *view.Pod) string {
	room := md.hints[pod.Key]
	if made, found := md.plan.made[room]; found {
		room = made
	}
	if name, arriving := strings.CutPrefix(room, arrivingPrefix); arriving {
		if tenure := md.view.Tenure(name); tenure != nil && tenure.Status.Phase != v1alpha1.Launching {
			return tenure.Status.NodeName
		}
	}
	return room
}

// launchingPools lists the pools that could launch now.
func (md *Model) launchingPools(wanted func(*pools.Pool) bool) []*schedule.Pool {
	var catalogues []*schedule.Pool
	for _, p := range md.pools.All() {
		if p.Launch != nil && p.Fault == nil && p.Catalogue != nil && md.Refusal(p, nil) == "" && wanted(p) {
			catalogues = append(catalogues, p.Catalogue)
		}
	}
	return catalogues
}

// Refusal says why the pool can launch nothing now, or nothing like that node, if that is so.
func (md *Model) Refusal(p *pools.Pool, like *v1alpha1.NodeLikeness) string {
	why, retryAt := md.pools.Refusal(p, like)
	md.retryAt = clock.Earliest(md.retryAt, retryAt)
	return why
}

// SteerLaunches tells the model which offerings to leave alone, and which to try last. It returns when that next changes.
func (md *Model) SteerLaunches(purpose decision.Purpose) (changesAt time.Time) {
	for _, p := range md.pools.All() {
		if p.Catalogue == nil || p.Launch == nil {
			continue
		}
		st := md.newNodes.SteeringOf(p, purpose)
		avoid, retryAt := md.pools.Avoided(p)
		md.retryAt = clock.Earliest(md.retryAt, retryAt)
		p.Catalogue.Avoid, p.Catalogue.Suspect, changesAt = avoid, st.Suspect, clock.Earliest(changesAt, st.ChangesAt)
		for _, choice := range slices.Concat(st.Paused, st.OnTrial) {
			p.Catalogue.Avoid[choice] = true
		}
		interrupted, until := md.pools.Interrupted(p)
		if doubtful := append(interrupted, md.inCordonedZones(p)...); len(doubtful) > 0 {
			// They are only tried last, since a pod may be able to run nowhere else.
			p.Catalogue.Suspect, changesAt = map[providers.Choice]int{}, clock.Earliest(changesAt, until)
			maps.Copy(p.Catalogue.Suspect, st.Suspect)
			for _, choice := range doubtful {
				p.Catalogue.Suspect[choice]++
			}
		}
	}
	return changesAt
}

// settleTime is how long after joining a node may be briefly unusable, and still count as launching.
const settleTime = time.Minute

// Booting reports whether a young node that is not usable now still counts as capacity that is launching.
func (md *Model) Booting(m *fleet.Member) bool {
	if !m.InService() || len(m.Due) > 0 || m.Node.Cordoned || m.Shifted() {
		return false
	}
	var until time.Time
	switch {
	case m.Status.Launch == nil:
		until = md.bootsUntil(m)
	case md.reconnecting(m):
		until = md.fleet.ExcusedUntil
	default:
		until = md.settlesUntil(m)
	}
	if m.Node.Ready() && (md.AwaitedGain(m) != "" || md.fleet.Young(m.Node) && md.AwaitedDriver(m) != "") {
		until = clock.Latest(until, md.fleet.StartsUntil(m.Node))
	}
	if md.clock.Reached(until) {
		return false
	}
	md.retryAt = clock.Earliest(md.retryAt, until)
	return true
}

// bootsUntil is when a node with no launch record, as in a dump without Tenures, stops counting as booting. It is zero if the node is not booting.
func (md *Model) bootsUntil(m *fleet.Member) time.Time {
	if m.Pool.Launch == nil || !m.Launched() && !m.Pool.Grows() || md.fleet.MayBeLaunching(m) {
		return time.Time{}
	}
	ready := m.Node.ReadyCondition()
	// A node that was Ready once and is not now is broken, not booting.
	neverReady := ready.Status == "" || ready.Status == corev1.ConditionFalse && ready.Since.Sub(m.Node.CreatedAt) < time.Minute
	starting := m.Node.Ready() && md.fleet.HasStartupTaint(m)
	if !neverReady && !starting {
		return time.Time{}
	}
	return md.fleet.StartsUntil(m.Node)
}

// settlesUntil is when a node that has just joined, but is unusable, stops counting as booting. It is zero for a usable node.
// Kubernetes can put the not-ready taint back for a moment, which is no reason to launch another node.
func (md *Model) settlesUntil(m *fleet.Member) time.Time {
	if !unusable(m.Node) || m.Status.Launch.FailedAt != nil {
		return time.Time{}
	}
	return clock.Earliest(view.TimeOf(m.Status.PhaseSince).Add(settleTime), m.Status.Launch.RequestedAt.Add(md.clock.Waits.Launch))
}

func unusable(node *view.Node) bool {
	return !node.Ready() || slices.ContainsFunc(node.Taints, func(taint corev1.Taint) bool {
		return fleet.TransientTaint(taint) && taint.Effect != corev1.TaintEffectPreferNoSchedule
	})
}

// reconnecting reports whether a replacement may look broken only because the API server was out of reach, which is
// no reason to launch another. Its taints and its verdict outlast the silence by a moment.
func (md *Model) reconnecting(m *fleet.Member) bool {
	if m.Node == nil || !md.fleet.StandsIn(m) || md.fleet.InstanceEnded(m.Node.ProviderID) {
		return false
	}
	recovering := m.Node.Ready() && (unusable(m.Node) || m.Sick() && m.Verdicts != nil && m.Verdicts.Repair.Outdated)
	return md.fleet.Excused(m.Node) || recovering && !md.clock.Reached(md.fleet.ExcusedUntil)
}
