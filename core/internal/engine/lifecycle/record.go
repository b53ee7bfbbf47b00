package lifecycle

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
)

// record creates, updates or deletes the Tenure to match this step's status.
func (m concluding) record() {
	switch {
	case m.WritePending || m.Pool == nil && m.Tenure == nil:
	case m.discarded:
		m.KeepWatching()
		m.Store.DeleteTenure(m.Tenure)
	case m.Pool == nil:
		m.KeepWatching()
	case m.Tenure == nil:
		m.adopt()
	default:
		if m.Node != nil {
			m.describeNode()
		}
		m.recordForBudgets()
		m.update()
	}
}

func (m concluding) adopt() {
	// The first write waits for the verdicts, or a second write would follow at once.
	if m.Node.ProviderID == "" || m.Verdicts == nil && len(m.Due) == 0 {
		return
	}
	if m.KeepWatching(); m.fleet.MayBeLaunching(m.Member) {
		return
	}
	name := m.TenureName()
	// A Retired Tenure may already have the name, if the node was once believed to be gone.
	for m.view.Tenure(name) != nil {
		name = fleet.OpaqueName(m.Pool.Name, name)
	}
	m.Status.PhaseSince = m.clock.Stamp()
	m.describeNode()
	fresh, _ := m.notes()
	m.setNotes(fresh)
	tenure := &v1alpha1.Tenure{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.TenureSpec{Pool: m.Pool.Name}, Status: m.Status}
	class := call.Bookkeeping
	if m.Admission.Starting(m.Member) != nil {
		class = call.ClassOf(&m.Status)
	}
	m.save(tenure, class, m.note)
}

// describeNode brings the facts about the node, and the decision on it, up to date.
func (m concluding) describeNode() {
	status, node := &m.Status, m.Node
	status.NodeName, status.NodeUID, status.ProviderID, status.Notice = node.Name, node.UID, node.ProviderID, m.Notice
	status.Maintenance, status.KarpenterReboot = m.Maintenance, m.KarpenterReboot
	if status.Phase == v1alpha1.Launching {
		return
	}
	status.Provider, status.InstanceType, status.Zone = m.Pool.Provider, node.InstanceType(), node.Zone()
	// Keeping the stored pointer lets update's quick comparison succeed.
	if created := clock.Stamp(m.view.CreatedAt(node)); !created.Equal(status.CreatedAt) {
		status.CreatedAt = created
	}
	m.keepEpisodes()
	status.Image, status.History = m.view.Image(node), m.view.History(node, status, m.fleet.Excused(node), m.clock.Now())
	if m.Retiring() {
		return
	}
	if !slices.ContainsFunc(m.Due, func(f decision.Finding) bool { return f.JudgedAs() == v1alpha1.Expired && f.Mode == v1alpha1.Forceful }) {
		if m.Verdicts != nil {
			status.PausedAt = nil
		}
	} else if m.Paused() && status.PausedAt == nil {
		status.PausedAt = m.clock.Stamp()
	}
	if m.candidacyUnknown() && m.Tenure != nil && !m.justActive {
		return
	}
	phase := v1alpha1.Active
	if m.decision.CandidateFor != "" && m.Enforced() && m.Tenure != nil && m.StoredPhase != v1alpha1.Launching {
		phase = v1alpha1.Candidate
	}
	if phase != status.Phase {
		m.enter(phase)
	}
	m.recordSoftening()
	m.describeDecision()
}

// dueTimeTolerance is how much later a due time may move without a write. A policy that reads the clock may move it every minute.
const dueTimeTolerance = time.Hour

// spareRecordedAfter is how long a node is kept from consolidation before its Tenure says so. Many are for a moment, which is not worth two writes.
const spareRecordedAfter = time.Minute

// waitOutSpareChange notes that the node has come into consolidation's plan or left it, and reports whether that is still too recent to store.
func (m concluding) waitOutSpareChange(wait time.Duration, since time.Time) bool {
	m.progress.spareChangedAt = clock.Earliest(since, m.clock.Now().Truncate(time.Second))
	return !m.clock.Reached(m.progress.spareChangedAt.Add(wait))
}

func (m concluding) describeDecision() {
	status, d, since := &m.Status, *m.decision, m.progress.spareChangedAt
	keptSpare := d.Decision == v1alpha1.Blocked && d.Reason.Consolidates() && d.CandidateFor == ""
	recorded := status.Decision == v1alpha1.Blocked && status.Reason.Consolidates()
	switch m.progress.spareChangedAt = (time.Time{}); {
	case recorded && len(m.Due) == 0 && m.StoredPhase == v1alpha1.Active && (m.waitOutSpareChange(noteAfter, since) || m.awaitsFirstPlan()):
		m.KeepWatching()
		return
	case keptSpare && !recorded && m.waitOutSpareChange(spareRecordedAfter, since):
		if d = (decision.Node{Decision: v1alpha1.Keep}); len(m.Upcoming) > 0 && status.Decision != v1alpha1.Blocked {
			return
		}
	}
	if m.undecided && m.Enforced() {
		d.Decision = v1alpha1.Wait
	}
	moved := d.At.Sub(view.TimeOf(status.DueAt))
	rescheduled := d.ForMaintenance() && status.Why != d.Why
	if status.Decision == d.Decision && status.Reason == d.Reason && status.Mode == d.Mode && !rescheduled && moved > -time.Second && moved < dueTimeTolerance {
		return
	}
	if d.Decision == v1alpha1.Blocked && status.Decision != v1alpha1.Blocked && m.note == "" && len(d.BlockedBy) > 0 && !awaitsItsTurn(d) && !keptSpare {
		m.note = string(d.Reason) + ": " + d.Why + "; blocked by " + d.BlockedBy[0].String()
	}
	status.Decision, status.Reason, status.Action, status.Mode = d.Decision, d.Reason, d.Action, d.Mode
	status.DueAt, status.DecidedBy, status.Why = clock.Stamp(d.At), d.DecidedBy, d.Why
}

// awaitsItsTurn reports whether a consolidation waits only for a free slot, which is not worth an Event.
func awaitsItsTurn(d decision.Node) bool {
	return d.Reason.Consolidates() && len(d.BlockedBy) == 1 && d.BlockedBy[0].Kind == decision.Budget && d.BlockedBy[0].Until.IsZero()
}

// keepEpisodes stores when each faulty condition really began, if its own time differs, so that a restart does not reset its age.
func (m concluding) keepEpisodes() {
	if m.Verdicts == nil {
		return
	}
	var episodes []v1alpha1.Episode
	for _, c := range m.view.Conditions(m.Node) {
		_, faulty := m.Faults[c.Type]
		kept := slices.ContainsFunc(m.Status.Episodes, func(episode v1alpha1.Episode) bool {
			return episode.Type == c.Type && episode.Since.Time.Equal(c.Since)
		})
		if !c.Since.Equal(c.Reported) && (faulty && !m.Verdicts.Repair.Outdated || kept) {
			episodes = append(episodes, v1alpha1.Episode{Type: c.Type, Status: c.Status, Since: *clock.Stamp(c.Since), Reported: clock.Stamp(c.Reported)})
		}
	}
	// An instance's conditions are not known until the provider has been asked.
	if m.Pool.Polled || len(episodes) >= len(m.Status.Episodes) {
		m.Status.Episodes = episodes
	}
}

func (m concluding) update() {
	spec := v1alpha1.TenureSpec{Pool: m.Pool.Name}
	// reflect.DeepEqual is quick, but sees the same instant in two time zones as different.
	same := m.Tenure.Spec == spec && (reflect.DeepEqual(&m.Status, &m.Tenure.Status) || equality.Semantic.DeepEqual(&m.Status, &m.Tenure.Status))
	fresh, known := m.notes()
	if same && (!known || !m.notesAreDue(fresh)) {
		return
	}
	m.KeepWatching()
	m.setNotes(fresh)
	// The group is saved only with another change, since it is not worth a write of its own.
	m.Status.Group = m.fleet.ForProvider(m.Member).Group
	next := *m.Tenure
	next.Spec, next.Status = spec, m.Status
	class := call.Bookkeeping
	if !same && (m.Status.Phase != v1alpha1.Active && m.Status.Phase != v1alpha1.Candidate || m.justActive) {
		class = call.ClassOf(&m.Status)
	}
	if m.save(&next, class, m.note) {
		m.notesWritten(same)
	}
}

// save requests a write of the Tenure, and reports whether the request was made. note is the Event's message.
func (lc *Lifecycle) save(tenure *v1alpha1.Tenure, class call.Class, note string) bool {
	return lc.Store.Save(tenure, class, func(before, saved *v1alpha1.Tenure) { lc.stored(before, saved, note) })
}

// stored runs after a write by this process has succeeded. It grants the permit, and reports the transition and the Event.
func (lc *Lifecycle) stored(before, saved *v1alpha1.Tenure, note string) {
	status, change := &saved.Status, decision.Transition{Tenure: saved, Note: note}
	if before != nil {
		change.From, change.Since = before.Status.Phase, view.TimeOf(before.Status.PhaseSince)
	}
	event := decision.Event{Node: lc.view.NodeOf(status.ProviderID), Reason: string(status.Decision), Message: note}
	if change.From != status.Phase {
		lc.news.Transitions = append(lc.news.Transitions, change)
		lc.remembered.Of(saved.Name).permit = status.Phase == v1alpha1.Rebooting || status.Phase == v1alpha1.Launching
		event.Reason, event.Message = string(status.Phase), cmp.Or(note, phaseMessage(status))
	}
	lc.tellOfGates(before, saved)
	if status.Phase == v1alpha1.Retired {
		lc.view.ForgetInstance(status.ProviderID)
	}
	if event.Node != nil && event.Message != "" {
		lc.news.Events = append(lc.news.Events, event)
	}
	lc.tellNotKept(event.Node, before, saved)
}

// phaseMessage is the Event's message for a new phase, or "" if the phase deserves no Event.
func phaseMessage(status *v1alpha1.TenureStatus) string {
	// Consolidation retires hundreds of nodes, whose phases follow within seconds with the same message. One Event each is enough.
	if status.Reason.Consolidates() && status.Phase != v1alpha1.Draining {
		return ""
	}
	switch status.Phase {
	case v1alpha1.Replacing, v1alpha1.Draining, v1alpha1.Rebooting, v1alpha1.Terminating:
		if status.Reason == "" {
			return status.Why
		}
		message := fmt.Sprintf("%s, %s: %s", status.Reason, status.Mode, status.Why)
		if status.Deadline != nil {
			message += "; the deadline is " + clock.Text(status.Deadline.Time)
		}
		return message
	default:
		return ""
	}
}
