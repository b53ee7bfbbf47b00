package history

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
)

// nodeState is what was last recorded of a Tenure. A change to its stage makes an entry.
type nodeState struct {
	stage
	uid        types.UID
	pool, node string
}

type stage struct {
	phase  v1alpha1.Phase
	reason v1alpha1.Reason
	action v1alpha1.Action
	mode   v1alpha1.Mode
	// deadline is in Unix seconds.
	deadline int64
}

// stageOf takes a node that is merely due, or a Candidate, as Active: nothing has been done to it yet.
func stageOf(status *v1alpha1.TenureStatus) stage {
	switch phase := status.Phase; {
	case phase.Underway(), phase == v1alpha1.Retired:
		return stage{phase, status.Reason, status.Action, status.Mode, view.TimeOf(status.Deadline).Unix()}
	case phase == v1alpha1.Launching:
		return stage{phase: phase}
	default:
		return stage{phase: v1alpha1.Active}
	}
}

// observeNodes goes by the stored Tenures, since a write whose reply was lost makes no transition. A transition adds only its note.
func (r *Recorder) observeNodes(changes view.Changes, transitions []decision.Transition) {
	for _, t := range transitions {
		r.observeNode(t.Tenure, t.Note)
	}
	for _, name := range sets.List(changes.Tenures) {
		stored := r.view.StoredTenure(name)
		switch last := r.nodes[name]; {
		case stored == nil:
			if last.phase.Underway() {
				r.add(Entry{What: v1alpha1.Happening(v1alpha1.Active), Pool: last.pool, Tenure: name, Node: last.node, Why: "called off, since its Tenure was deleted"})
			}
			delete(r.nodes, name)
		case stored.ResourceVersion == r.view.Tenure(name).ResourceVersion:
			// Otherwise the watch is ahead of the reply to a write, whose transition is still to come.
			r.observeNode(stored, "")
		}
	}
}

func (r *Recorder) observeNode(tenure *v1alpha1.Tenure, note string) {
	status := &tenure.Status
	// A launch with no instance may yet be dropped without trace.
	if status.Phase == v1alpha1.Launching && status.ProviderID == "" {
		return
	}
	last, known := r.nodes[tenure.Name]
	r.nodes[tenure.Name] = nodeState{stageOf(status), tenure.UID, tenure.Spec.Pool, status.NodeName}
	switch node := r.view.NodeOf(status.ProviderID); {
	case !known || last.uid != tenure.UID:
		for _, entry := range entriesSince(tenure, node, r.since) {
			r.add(entry)
		}
	case last.stage != stageOf(status):
		r.add(phaseEntry(tenure, node, last.stage, note))
	}
}

// entriesSince returns what a Tenure itself shows to have happened since that time. node may be nil.
func entriesSince(tenure *v1alpha1.Tenure, node *view.Node, since time.Time) (entries []Entry) {
	status := &tenure.Status
	recent := func(at time.Time) bool { return !at.IsZero() && !at.Before(since) }
	launched := status.Launch != nil && recent(cmp.Or(view.TimeOf(status.Launch.ReadyAt), view.TimeOf(status.CreatedAt), status.Launch.RequestedAt.Time))
	if launched && (status.ProviderID != "" || status.Phase != v1alpha1.Launching) {
		entries = append(entries, launchEntry(tenure))
	}
	// A Tenure that has always been Active is one of a node that was adopted, which is no news.
	changed := status.Phase != v1alpha1.Launching && (stageOf(status).phase != v1alpha1.Active || launched || status.BackOff != nil || status.Drain != nil)
	if at := view.TimeOf(status.PhaseSince); changed && recent(at) {
		entry := phaseEntry(tenure, node, stage{}, "")
		entry.At = *clock.Stamp(at)
		entries = append(entries, entry)
	}
	return entries
}

func entryOn(tenure *v1alpha1.Tenure, what v1alpha1.Happening) Entry {
	return Entry{What: what, Pool: tenure.Spec.Pool, Tenure: tenure.Name, Node: tenure.Status.NodeName}
}

func machineOf(status *v1alpha1.TenureStatus) *v1alpha1.HistoryMachine {
	return &v1alpha1.HistoryMachine{InstanceType: status.InstanceType, Zone: status.Zone, CreatedAt: status.CreatedAt}
}

func launchEntry(tenure *v1alpha1.Tenure) Entry {
	entry, launch := entryOn(tenure, v1alpha1.Happening(v1alpha1.Launching)), tenure.Status.Launch
	entry.At, entry.Replaces, entry.Machine = launch.RequestedAt, launch.Replaces, machineOf(&tenure.Status)
	if launch.Replaces == "" {
		entry.Why = launch.For.Purpose()
	}
	return entry
}

// phaseEntry repeats the reason only if it is new, since most entries are the later phases of a retirement.
func phaseEntry(tenure *v1alpha1.Tenure, node *view.Node, last stage, note string) Entry {
	status, next := &tenure.Status, stageOf(&tenure.Status)
	entry := entryOn(tenure, v1alpha1.Happening(next.phase))
	if next.phase == v1alpha1.Active {
		entry.Why = note
		return entry
	}
	if last.reason != next.reason || last.action != next.action || last.mode != next.mode || !last.phase.Underway() {
		entry.Reason, entry.Action, entry.Mode, entry.Why, entry.DecidedBy = next.reason, next.action, next.mode, status.Why, status.DecidedBy
		if node != nil && next.reason == v1alpha1.Requested {
			entry.AskedBy = node.Annotations[v1alpha1.AnnotationRequestedBy]
		}
	}
	switch next.phase {
	case v1alpha1.Retired:
		entry.Machine = machineOf(status)
	case v1alpha1.Replacing, v1alpha1.Draining, v1alpha1.Kept:
		entry.Until = status.Deadline
	}
	return entry
}
