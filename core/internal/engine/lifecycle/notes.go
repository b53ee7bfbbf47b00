package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
)

// A Tenure's notes say what blocks its node and what it waits for. They are for people, and no decision rests on them.
// They go with every write of the Tenure, but earn a write of their own only once a change has lasted.
// So a slot of a budget that is freed and taken again costs no write, however many nodes wait for it.

const (
	// noteAfter is how long the stored notes must have been wrong, without a break.
	noteAfter = 10 * time.Second
	// notePace lengthens that wait by this much for each Tenure whose notes are wrong, so that they cost ten writes a second at most.
	notePace = 100 * time.Millisecond
	// rewordAfter is how long new words for the same blockers must have stayed the same. It outlasts every back-off,
	// so a message that quotes the clock, or differs with each try, is never stored again.
	rewordAfter = 10 * time.Minute
	// quietBeforeDeadline outlasts a call's timeout, so that a write of notes that hangs cannot delay the deadline's own.
	quietBeforeDeadline = time.Minute
	// maxNote is the most bytes of one sentence.
	maxNote = 800
)

type notes struct {
	blockedBy     []v1alpha1.Blocker
	blocker, next string
}

// unstoredNotes is what is remembered of a Tenure whose notes are out of date.
type unstoredNotes struct {
	// wrongSince is zero while only the words differ.
	wrongSince time.Time
	// worded are the notes as they have been since wordedSince.
	worded      notes
	wordedSince time.Time
}

func notesIn(status *v1alpha1.TenureStatus) notes {
	return notes{status.BlockedBy, status.Blocker, status.Next}
}

func (n notes) equal(other notes) bool {
	return n.blocker == other.blocker && n.next == other.next && slices.EqualFunc(n.blockedBy, other.blockedBy, func(a, b v1alpha1.Blocker) bool {
		return sameBlocker(a, b) && a.Why == b.Why && a.Until.Equal(b.Until)
	})
}

// sameGist reports whether the notes name the same blockers and the same wait, in whatever words.
func (n notes) sameGist(other notes) bool {
	return n.blocker == other.blocker && slices.EqualFunc(n.blockedBy, other.blockedBy, sameBlocker) && decision.SameWait(n.next, other.next)
}

func sameBlocker(a, b v1alpha1.Blocker) bool {
	return a.Kind == b.Kind && a.Name == b.Name && a.Cause == b.Cause
}

func (n notes) refused() bool {
	return len(n.blockedBy) > 0 && n.blockedBy[0].Kind == string(decision.WriteRefused)
}

// notes returns what the Tenure should say after this step, and false if too little is known just now.
func (m concluding) notes() (fresh notes, known bool) {
	status := &m.Status
	var blockers []decision.Blocker
	switch {
	case m.Retiring() || status.Phase == v1alpha1.Launching:
		stayed := status.Phase == m.StoredPhase
		if blockers = m.Store.RefusedFor(m.Member); stayed && m.next == "" && len(blockers) == 0 && !notesIn(status).refused() {
			// The handler has changed the Tenure, and did not get as far as its wait.
			return notesIn(status), false
		}
		if stayed {
			blockers = slices.Concat(blockers, m.holds)
		}
		fresh.next = shorten(cmp.Or(decision.WithoutCounts(m.next), decision.UsualNext(status.Phase)))
	case status.Decision != v1alpha1.Blocked || status.Phase == v1alpha1.Retired:
	case m.decision == nil || m.decision.Decision != v1alpha1.Blocked || m.decision.Reason != status.Reason || m.candidacyUnknown() && !m.justActive:
		return notes{blockedBy: status.BlockedBy, blocker: status.Blocker}, false
	default:
		blockers = m.decision.BlockedBy
	}
	fresh.blockedBy, fresh.blocker = storedBlockers(blockers)
	return fresh, true
}

// storedBlockers puts first what a person must act on, and keeps one of each kind before a second of any.
func storedBlockers(blockers []decision.Blocker) (stored []v1alpha1.Blocker, summary string) {
	// A Tenure cannot say that its own write is refused, and to try would keep the refusal alive.
	blockers = slices.DeleteFunc(slices.Clone(blockers), func(b decision.Blocker) bool { return b.Cause == decision.Cause(call.SaveTenure) })
	if len(blockers) == 0 {
		return nil, ""
	}
	blockers = decision.Distinct(blockers)
	slices.SortStableFunc(blockers, func(a, b decision.Blocker) int {
		return cmp.Or(decision.TrueFirst(a.Kind == decision.WriteRefused, b.Kind == decision.WriteRefused),
			decision.TrueFirst(a.Cause != decision.Turn, b.Cause != decision.Turn), decision.TrueFirst(a.Keeps, b.Keeps))
	})
	var firsts, rest []decision.Blocker
	for _, b := range blockers {
		if slices.ContainsFunc(firsts, func(other decision.Blocker) bool { return other.Kind == b.Kind }) {
			rest = append(rest, b)
		} else {
			firsts = append(firsts, b)
		}
	}
	for _, b := range append(firsts, rest...)[:min(len(blockers), v1alpha1.MaxBlockers)] {
		if b.Kind == decision.Budget && b.Cause == decision.Turn {
			// Its counts and its end change with each node that goes.
			b.Until, b.Why = time.Time{}, "other nodes are using the budget: they are being retired, are out of service, or have only just gone"
		}
		stored = append(stored, v1alpha1.Blocker{Kind: string(b.Kind), Name: b.Name, Cause: string(b.Cause), Until: clock.Stamp(b.Until), Why: shorten(b.Why)})
	}
	if summary = strings.TrimSpace(stored[0].Kind + " " + stored[0].Name); len(blockers) > 1 {
		summary += fmt.Sprintf(" +%d", len(blockers)-1)
	}
	return stored, summary
}

func shorten(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxNote)], "") }

func (m concluding) setNotes(n notes) {
	m.Status.BlockedBy, m.Status.Blocker, m.Status.Next = n.blockedBy, n.blocker, n.next
}

// notesAreDue reports whether the notes alone are worth a write now. If they may be later, it asks for a step then.
func (m concluding) notesAreDue(fresh notes) bool {
	// Whole seconds let the Tenures that change within one be written in one step.
	stored, now := notesIn(&m.Status), m.clock.Now().Truncate(time.Second)
	if fresh.equal(stored) {
		m.forgetNotes(m.Tenure.Name)
		return false
	}
	if !m.InService() || m.Status.Decision != v1alpha1.Blocked {
		m.KeepWatching()
	}
	// Thousands of blocked nodes must not keep the news of a drain waiting, so the two are counted apart.
	unstored := &m.blockedNotes
	if !m.InService() {
		unstored = &m.underWayNotes
	}
	u := unstored.Of(m.Tenure.Name)
	if !fresh.equal(u.worded) || u.wordedSince.IsZero() || u.wordedSince.After(now) {
		u.worded, u.wordedSince = fresh, now
	}
	dueAt := u.wordedSince.Add(rewordAfter)
	if fresh.sameGist(stored) {
		u.wrongSince = time.Time{}
	} else {
		u.wrongSince = clock.Earliest(u.wrongSince, now)
		dueAt = u.wrongSince.Add(max(noteAfter, time.Duration(len(*unstored))*notePace))
		dueAt = clock.Latest(dueAt, clock.Earliest(m.progress.notedAt, now).Add(m.progress.notesRest))
	}
	if deadline := m.Status.Deadline; deadline != nil && deadline.Sub(now).Abs() < quietBeforeDeadline && m.Status.Phase != v1alpha1.Terminating && !m.Paused() {
		return false
	}
	// A refusal has lasted already, or it would not be a blocker.
	return fresh.refused() != stored.refused() || m.clock.Reached(dueAt)
}

// notesWritten follows a write of the Tenure, which with alone was for the notes only. Where they keep changing,
// as on a node of short jobs, each such write doubles the rest until the next.
func (m concluding) notesWritten(alone bool) {
	p, now := m.progress, m.clock.Now().Truncate(time.Second)
	if m.forgetNotes(m.Tenure.Name); !alone || now.Sub(p.notedAt) > p.notesRest+rewordAfter {
		p.notesRest = 0
	}
	if alone {
		p.notedAt, p.notesRest = now, min(max(2*p.notesRest, noteAfter), rewordAfter)
	}
}

func (lc *Lifecycle) forgetNotes(tenure string) {
	for _, unstored := range [...]fleet.Memory[string, unstoredNotes]{lc.blockedNotes, lc.underWayNotes} {
		delete(unstored, tenure)
	}
}
