package capacity

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

const (
	// floorBatches is the least time between two looks at the floors, as a multiple of Waits.Batch. Spare room needs the scheduler's model.
	floorBatches = 5
	// retryFloorsAfter is the wait for another look while time alone may change the answer.
	retryFloorsAfter = time.Minute
	// misfitCountsFor is how long nothing is launched for spare room after a node that was had none. It is the longest pause after failed launches.
	misfitCountsFor = 6 * time.Hour
)

// floor is what is known of one pool's minimum size and spare room. An edit of the pool resets it.
type floor struct {
	source *view.Pool
	// spare has the placeholders, which were made for that catalogue.
	spare     []schedule.Spare
	catalogue *schedule.Pool
	// holders are the nodes that have spare room. missing counts the placeholders that have neither room nor a launch.
	holders view.Set
	missing int
	// minimumOutOfReach means that the limits or the offerings keep the pool under its minimum.
	minimumOutOfReach bool
	// unmet says what the pool lacks and cannot launch.
	unmet []string
	// givingWay means that a pod has lately needed what the pool's limits allow, so no spare room is kept until givesWayUntil.
	givingWay     bool
	givesWayUntil time.Time
	// misfit names a node that was launched for spare room and had none.
	misfit      string
	misfitUntil time.Time
}

func (md *Model) floorOf(p *pools.Pool) *floor {
	f := md.floors.Of(p)
	if f.source != p.Source {
		*f = floor{source: p.Source}
	}
	if keepsSpare(p) && (f.spare == nil || f.catalogue != p.Catalogue) {
		f.spare, f.catalogue = placeholdersOf(p), p.Catalogue
	}
	return f
}

func hasFloor(p *pools.Pool) bool { return keepsSpare(p) || launching(p) && p.Launch.MinNodes > 0 }

// Floors launches what pools keep although no pod needs it. It comes after pending pods and retirements, and counts their launches.
type Floors struct {
	*Rooms
	pending *Pending
	// outdated means that something has changed since plannedAt. againAt is when to look again even if nothing does.
	outdated           bool
	plannedAt, againAt time.Time
	emptyHolders       []string
}

// NewFloors returns Floors that place pods in the model of the rooms.
func NewFloors(rooms *Rooms, pending *Pending) *Floors {
	return &Floors{Rooms: rooms, pending: pending}
}

// Note takes a step's changes. Only spare room depends on pods.
func (fs *Floors) Note(changes view.Changes) {
	fs.outdated = fs.outdated || changes.Pools || len(changes.Nodes)+len(changes.Tenures) > 0 || changes.Any() && fs.pools.Any(keepsSpare)
}

// TakeEmptyHolders returns the nodes that the last look found to be KeptEmpty, so that the step can taint them.
func (fs *Floors) TakeEmptyHolders() (nodes []string) {
	nodes, fs.emptyHolders = fs.emptyHolders, nil
	return nodes
}

// Replan asks for another look, even if the view has not changed.
func (fs *Floors) Replan() { fs.outdated = true }

// SetBack resets the times when the clock is set back, so that launches do not wait for it to catch up.
func (fs *Floors) SetBack() { fs.outdated, fs.plannedAt = true, time.Time{} }

// Unmet says what the pool lacks of its minimum size and spare room, and why nothing is launched for that.
func (fs *Floors) Unmet(p *pools.Pool) []string {
	if !hasFloor(p) {
		return nil
	}
	unmet := fs.floorOf(p).unmet
	if asked := int(p.Launch.MinNodes); asked > MinNodes(p) {
		return append([]string{fmt.Sprintf("spec.launch.minNodes: %d is above limits.nodes, so the pool keeps only %d: raise the limit, or lower minNodes", asked, MinNodes(p))}, unmet...)
	}
	return unmet
}

// GiveWay suspends the spare room of a pool whose limits keep a pod from its launch, so that consolidation
// may free what the pod needs. It reports whether that has begun or ended for any pool.
func (fs *Floors) GiveWay() (changed bool) {
	for _, p := range fs.pools.All() {
		if !keepsSpare(p) || len(p.Launch.Limits) == 0 {
			continue
		}
		f := fs.floorOf(p)
		if fs.HeldByLimits(p) != nil || fs.pending.limitedIn.Has(p.Name) {
			// A retirement asks for room only while it has a slot in the budget, which the removal of a spare node may take.
			f.givesWayUntil = fs.clock.Now().Add(fs.clock.Waits.Launch)
		}
		givingWay := !fs.clock.Reached(f.givesWayUntil)
		changed, f.givingWay = changed || givingWay != f.givingWay, givingWay
	}
	fs.outdated = fs.outdated || changed
	return changed
}

// Plan returns the launches that the pools need for their floors, if it is time to look.
func (fs *Floors) Plan() (launches []Launch) {
	if !fs.pools.Any(hasFloor) || !fs.timeToPlan() {
		return nil
	}
	fs.outdated, fs.plannedAt, fs.againAt = false, fs.clock.Now(), time.Time{}
	fs.SteerLaunches(decision.ForRepair)
	for _, p := range fs.pools.All() {
		switch {
		case !hasFloor(p) || p.Catalogue == nil:
		case p.AwaitsFirstPoll() && !fs.fleet.Preview:
			// The first listing may show instances that are on their way, or a zone to keep out of.
			fs.againAt = fs.clock.Now().Add(floorBatches * fs.clock.Waits.Batch)
		default:
			launches = append(launches, fs.planFor(p)...)
		}
	}
	fs.clock.Wake(fs.againAt)
	return launches
}

func (fs *Floors) timeToPlan() bool {
	if fs.fleet.Preview {
		return true
	}
	if !fs.outdated && (fs.againAt.IsZero() || !fs.clock.Reached(fs.againAt)) || !fs.clock.Reached(fs.plannedAt.Add(floorBatches*fs.clock.Waits.Batch)) {
		return false
	}
	// The launches for an open batch may serve the floors too. A node that has just been called off is still no room in this step's model.
	return fs.pending.openedAt.IsZero() && !slices.ContainsFunc(fs.fleet.Members, func(m *fleet.Member) bool { return m.StoredPhase.Underway() && m.InService() })
}

func (fs *Floors) lookAgain() {
	fs.againAt = clock.Earliest(fs.againAt, fs.clock.Now().Add(retryFloorsAfter))
}

func (fs *Floors) planFor(p *pools.Pool) []Launch {
	f, h := fs.floorOf(p), fs.headcountOf(p, nil)
	if h[coming]+h[away]+h[lingering] > 0 {
		fs.lookAgain()
	}
	f.unmet, f.minimumOutOfReach = nil, false
	short, holding := MinNodes(p)-h.staying()-h[lingering], fs.measure(p)
	// The copy that a retiring node gets may be all that is missing.
	if p.Paused || p.Copies() && h[lingering] > 0 || short <= 0 && f.missing == 0 {
		return nil
	}
	if why := fs.Refusal(p, nil); why != "" {
		// The pool's Ready condition says why.
		fs.lookAgain()
		return nil
	}
	model := fs.Schedule()
	start := model.Checkpoint()
	launches := fs.launchMinimum(p, short, nil)
	if f.missing > 0 && model.Hold(f.spare, fs.scopeOf(p)).Missing() > 0 {
		// The cheapest nodes would not have the room, so the nodes for the room go first and count towards the minimum.
		model.Rewind(start)
		f.unmet = nil
		launches = fs.launchSpare(p, holding)
		launches = append(launches, fs.launchMinimum(p, short-len(launches), launches)...)
	} else {
		f.missing = 0
	}
	for i := range launches {
		launches[i].Ordinal = h.staying() + i
		fs.announce(launches[i], "")
	}
	if !p.Enforces {
		model.Rewind(start)
	} else if len(launches) > 0 {
		// The Tenure's write may be backing off, or the launch may have to wait for a trial.
		fs.lookAgain()
	}
	return launches
}

// measure finds where the pool's spare room is.
func (fs *Floors) measure(p *pools.Pool) (holding schedule.Holding) {
	f := fs.floorOf(p)
	if len(f.spare) == 0 {
		return holding
	}
	holding = fs.Schedule().Hold(f.spare, fs.scopeOf(p))
	f.holders, f.missing = view.Set{}, holding.Missing()
	for _, held := range holding.Held {
		f.holders.Insert(held.Room())
		if m := fs.fleet.Node(held.Room()); m != nil && m.Pool == p && fs.KeptEmpty(m) {
			fs.emptyHolders = append(fs.emptyHolders, m.Node.Name)
		}
	}
	return holding
}

// scopeOf also counts the room of the nodes that will be back, and of those whose replacement must wait for their end.
func (fs *Floors) scopeOf(p *pools.Pool) (scope schedule.Scope) {
	for _, m := range fs.fleet.Members {
		if m.Pool != p || m.Node == nil {
			continue
		}
		if s := fs.standingOf(m); s == away || s == lingering && p.Replacement == v1alpha1.TerminateFirst {
			scope.Also = append(scope.Also, m.Node.Name)
		}
	}
	return scope
}

// launchMinimum launches that many of the cheapest nodes, beside the others of this look.
func (fs *Floors) launchMinimum(p *pools.Pool, count int, others []Launch) []Launch {
	if count <= 0 {
		return nil
	}
	f, zones := fs.floorOf(p), fs.ZonesOf(p, nil)
	for _, l := range others {
		zones[l.Offerings[0].Zone]++
	}
	outcome := fs.built.LaunchIdle(schedule.Idle{Pool: p.Catalogue, Count: count, Zones: zones})
	for _, u := range outcome.Unplaced {
		f.minimumOutOfReach = !fs.passes(u)
		f.unmet = append(f.unmet, fmt.Sprintf("spec.launch.minNodes: the pool has fewer than %d nodes: %s", MinNodes(p), u.Why))
	}
	return fs.launchesFor(v1alpha1.MinimumSize, outcome)
}

// passes reports whether time alone may end what keeps a launch back, and sees to another look if so.
func (fs *Floors) passes(u schedule.Unplaced) bool {
	passes := u.Cause == schedule.Refused && len(u.LimitedBy) == 0
	if passes {
		fs.lookAgain()
	}
	return passes
}

func (fs *Floors) launchSpare(p *pools.Pool, holding schedule.Holding) []Launch {
	f := fs.floorOf(p)
	if why := fs.whyNoSpare(p); why != "" {
		f.unmet = append(f.unmet, "spec.launch.spare: it is not made good for now: "+why)
		return nil
	}
	outcome := fs.built.MakeGood(f.spare, holding, p.Catalogue)
	f.missing = len(outcome.Unplaced)
	for i, pods := range f.spare {
		if at := slices.IndexFunc(outcome.Unplaced, func(u schedule.Unplaced) bool { return len(pods) > 0 && u.Pod.Shape == pods[0].Shape }); at >= 0 {
			fs.passes(outcome.Unplaced[at])
			f.unmet = append(f.unmet, fmt.Sprintf("spec.launch.spare[%d]: one of its pods would stay pending: %s", i, outcome.Unplaced[at].Why))
		}
	}
	return fs.launchesFor(v1alpha1.SpareRoom, outcome)
}

// whyNoSpare says why nothing is launched for spare room, although it could be.
func (fs *Floors) whyNoSpare(p *pools.Pool) string {
	f := fs.floorOf(p)
	if f.givingWay {
		return "pods need all that launch.limits allows"
	}
	if fs.clock.Reached(f.misfitUntil) {
		if f.misfit = fs.misfitIn(p); f.misfit == "" {
			return ""
		}
		f.misfitUntil = fs.clock.Now().Add(misfitCountsFor)
	}
	fs.againAt = clock.Earliest(fs.againAt, f.misfitUntil)
	return fmt.Sprintf("node %s was launched for it, but has no such room: compare its labels, taints and DaemonSets with the pool's, and edit the pool to try again", f.misfit)
}

// misfitIn names a new node that was launched for spare room and has none, although it is empty. More would turn out the same, without end.
func (fs *Floors) misfitIn(p *pools.Pool) (name string) {
	spare := fs.floorOf(p).spare
	for _, m := range fs.fleet.In(p) {
		record := m.Status.Launch
		if record == nil || record.For != v1alpha1.SpareRoom || record.PoolGeneration != p.Generation() || !m.InService() || unusable(m.Node) ||
			fs.clock.Now().Sub(view.TimeOf(record.ReadyAt)) > fs.clock.Waits.Launch || !fs.rules.Empty(m.Node) {
			continue
		}
		fits := slices.ContainsFunc(spare, func(pods schedule.Spare) bool {
			return len(pods) > 0 && schedule.MayFit(pods[0], m.Node, fs.freeOn(m.Node))
		})
		if !fits && (name == "" || m.Node.Name < name) {
			name = m.Node.Name
		}
	}
	return name
}

func (md *Model) launchesFor(floor v1alpha1.Floor, outcome *schedule.Outcome) (launches []Launch) {
	for _, planned := range outcome.Launches {
		l := md.LaunchOf(planned)
		l.For = floor
		launches = append(launches, l)
	}
	return launches
}
