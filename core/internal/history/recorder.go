package history

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/textfile"
)

// maxText bounds what a plugin, a webhook or a user has written.
const maxText = 400

// Recorder follows a view and the calls on its pods. The view's goroutine uses it.
type Recorder struct {
	view    *view.Cluster
	changes *view.Changes
	book    *Book
	clock   *clock.Clock
	rules   workloads.Rules
	// since is how far the book went when the recorder began. What the view shows of earlier times is in the book already.
	since     time.Time
	startedAt time.Time

	nodes      map[string]nodeState
	drains     map[string]*drain
	calls      map[call.Key][]*attempt
	outages    map[view.App]*outage
	pools      standing
	successors successors
	out        Output
}

// Output is what the recorder has for its driver, besides the entries in the book.
type Output struct {
	Moves []Move
	// Downtime is by pool, and adds up the outages since the last Output.
	Downtime map[string]time.Duration
	// WakeAt is when to call Observe again, and zero for only after a change.
	WakeAt time.Time

	entries []Entry
}

// Move is a pod that Tenure has removed, or whose Deployment it has restarted.
type Move struct {
	Pod   *view.Pod
	Entry Entry
	// Reason and Why are those of the node's retirement.
	Reason v1alpha1.Reason
	Why    string
}

// NewRecorder goes on from where the book ends. The view must be filled.
func NewRecorder(cluster *view.Cluster, book *Book, now time.Time) *Recorder {
	r := &Recorder{
		view: cluster, changes: cluster.Watch(), book: book, clock: &clock.Clock{}, since: book.until(), startedAt: now, pools: standing{},
		nodes: map[string]nodeState{}, drains: map[string]*drain{}, calls: map[call.Key][]*attempt{}, outages: map[view.App]*outage{},
	}
	r.successors = successors{vacancies: map[string][]vacancy{}, fresh: map[types.UID]*freshPod{}}
	r.rules = workloads.New(cluster, r.clock)
	r.clock.Set(now)
	for _, entry := range book.inForce() {
		if entry.What == v1alpha1.WorkloadDown {
			r.resumeOutage(entry)
		} else {
			r.pools.apply(entry)
		}
	}
	r.add(Entry{What: v1alpha1.ControllerStarted})
	return r
}

// Observe records what has changed. It follows each step of the engine, and takes that step's transitions.
func (r *Recorder) Observe(now time.Time, transitions []decision.Transition) Output {
	r.clock.Set(now)
	changes := r.changes.Take()
	r.observeNodes(changes, transitions)
	r.observeDrains(changes)
	r.observeSuccessors(changes)
	r.observeOutages()
	r.observePools()
	return r.take()
}

// Stop records that the controller is shutting down.
func (r *Recorder) Stop(now time.Time) {
	r.clock.Set(now)
	r.add(Entry{What: v1alpha1.ControllerStopped})
	r.take()
}

func (r *Recorder) take() (out Output) {
	out, r.out = r.out, Output{}
	r.book.Add(r.clock.Now(), out.entries...)
	out.WakeAt = r.clock.TakeWakeAt()
	return out
}

// add gives an entry the present time, unless it has one.
func (r *Recorder) add(entry Entry) Entry {
	if entry.At.IsZero() {
		entry.At = *r.clock.Stamp()
	}
	entry.Why, entry.AskedBy = textfile.Cut(entry.Why, maxText), textfile.Cut(entry.AskedBy, maxText)
	r.out.entries = append(r.out.entries, entry)
	return entry
}
