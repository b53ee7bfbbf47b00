// Package drain gets the pods off a node. It asks for the restarts, evictions and deletions that may be made
// now, and says what the rest wait for. It changes no Tenure: package lifecycle acts on its results.
package drain

import (
	"cmp"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Drainer owns the progress of each drain, and the evictions that the watch may not show yet.
type Drainer struct {
	view  *view.Cluster
	clock *clock.Clock
	fleet *fleet.Fleet
	rules workloads.Rules
	calls *call.Ledger

	// progress is by the Tenure's name.
	progress  fleet.Memory[string, progress]
	evictions map[view.Key]eviction
	// budgetSpentAt is when an eviction under each PodDisruptionBudget was last asked for.
	budgetSpentAt map[view.Key]time.Time
	// departures lasts for one step, and is nil until it is first needed.
	departures map[view.App][]departure
	// contest lasts for one step too. It may be nil even once contested is set.
	contest   *schedule.Contest
	contested bool
	// flying caches inFlight for one step.
	flying []*view.Pod
	events []decision.Event
}

type progress struct {
	// taintedAt and outOfBalancersAt are when the marks were first seen. A restart only makes their waits longer.
	taintedAt, outOfBalancersAt time.Time
	read                        podRead
	// evicted has the pods whose eviction or deletion was accepted, which the watch may not show yet.
	evicted map[view.Key]types.UID
	// movedAt is when the drain last made progress. refused means that the last eviction or deletion failed.
	movedAt time.Time
	refused bool
	// lastReplica means that a pod stays because it is the last Ready one of its workload.
	lastReplica bool
	// waitedOut means that its pods have waited for harder ones for as long as they may.
	waitedOut bool
	// stopped means that a policy has stopped it, so that no other pod should wait for its pods.
	stopped bool
	// forcedAt is when each pod ran out of time, if its eviction could not be sent then.
	forcedAt fleet.Memory[types.UID, time.Time]
	// cleared has the pods that were force-deleted after the instance had gone.
	cleared map[view.Key]types.UID
}

func (p *progress) wasEvicted(pod *view.Pod) bool {
	uid, found := p.evicted[pod.Key]
	return found && uid == pod.UID
}

// New returns a drainer that makes its calls through the ledger.
func New(fl *fleet.Fleet, calls *call.Ledger) *Drainer {
	return &Drainer{
		view: fl.View, clock: fl.Clock, fleet: fl, rules: fl.Rules, calls: calls,
		evictions: map[view.Key]eviction{}, budgetSpentAt: map[view.Key]time.Time{},
	}
}

func (dr *Drainer) of(m *fleet.Member) *progress { return dr.progress.Of(m.TenureName()) }

// Reset clears the drain's progress when a new retirement begins.
func (dr *Drainer) Reset(m *fleet.Member) { *dr.of(m) = progress{} }

// Resume restarts the stuck-drain timer after a pause, so that the pause does not count as being stuck.
func (dr *Drainer) Resume(m *fleet.Member) { dr.of(m).movedAt = dr.clock.Now() }

// NoteMarks starts the waits that run from when the node's marks are first seen.
func (dr *Drainer) NoteMarks(m *fleet.Member) {
	p, now := dr.of(m), dr.clock.Now()
	since := func(present bool, first time.Time) time.Time {
		if !present {
			return time.Time{}
		}
		return clock.Earliest(first, now)
	}
	// After a restart the stuck-drain timer starts again, since a pod may have left just before it.
	p.movedAt = cmp.Or(p.movedAt, now)
	p.taintedAt, p.outOfBalancersAt = since(m.Node.Marks.Retiring, p.taintedAt), since(m.Node.Marks.OutOfBalancers, p.outOfBalancersAt)
}

// Refused reports whether the node's last eviction was refused.
func (dr *Drainer) Refused(m *fleet.Member) bool { return dr.of(m).refused }

// AwaitsSuccessors reports whether the drain may be waiting for the successors of pods that it has evicted: an eviction is refused, or a last replica stays.
func (dr *Drainer) AwaitsSuccessors(m *fleet.Member) bool {
	return dr.of(m).refused || dr.of(m).lastReplica
}

// TakeEvents returns the Events since it was last called.
func (dr *Drainer) TakeEvents() (events []decision.Event) {
	events, dr.events = dr.events, nil
	return events
}

// Forget drops the progress of a Tenure that was deleted.
func (dr *Drainer) Forget(tenure string) { delete(dr.progress, tenure) }

// EndStep forgets what was true of one step only.
func (dr *Drainer) EndStep() {
	dr.departures, dr.contest, dr.contested, dr.flying = nil, nil, false, nil
}

// SetBack shifts the times of evictions when the clock is set back, so that their waits do not grow.
func (dr *Drainer) SetBack(by time.Duration) {
	for key, asked := range dr.evictions {
		asked.firstAt, asked.lastAt = asked.firstAt.Add(-by), asked.lastAt.Add(-by)
		dr.evictions[key] = asked
	}
}

// Sweep forgets the evictions that no longer matter.
func (dr *Drainer) Sweep() {
	maps.DeleteFunc(dr.evictions, func(key view.Key, e eviction) bool {
		pod := dr.view.Pod(key)
		return pod == nil || pod.UID != e.uid
	})
	maps.DeleteFunc(dr.budgetSpentAt, func(_ view.Key, at time.Time) bool { return dr.clock.Now().Sub(at) > readFreshFor })
}
