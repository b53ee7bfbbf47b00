// Package agenda is a virtual clock and the work that is due on it.
package agenda

import (
	"container/heap"
	"time"
)

// Agenda runs work in order of time, and work of one instant in the order in which it was added.
type Agenda struct {
	start, now time.Time
	// A large cluster does thousands of things at one instant, so only the instants are sorted.
	instants instants
	byOffset map[time.Duration]*instant
}

// New returns an empty agenda whose clock stands at start.
func New(start time.Time) *Agenda {
	return &Agenda{start: start, now: start, byOffset: map[time.Duration]*instant{}}
}

// Now is the virtual time.
func (a *Agenda) Now() time.Time { return a.now }

// At adds work for a time, or for now if that has passed.
func (a *Agenda) At(at time.Time, work func()) {
	if at.Before(a.now) {
		at = a.now
	}
	offset := at.Sub(a.start)
	due := a.byOffset[offset]
	if due == nil {
		due = &instant{at: at, offset: offset}
		a.byOffset[offset] = due
		heap.Push(&a.instants, due)
	}
	due.work = append(due.work, work)
}

// After adds work for some time from now.
func (a *Agenda) After(delay time.Duration, work func()) { a.At(a.now.Add(delay), work) }

// Advance does the next piece of work. If none is due by limit, it moves the clock there and returns false.
func (a *Agenda) Advance(limit time.Time) bool {
	if len(a.instants) == 0 || a.instants[0].at.After(limit) {
		a.now = limit
		return false
	}
	due := a.instants[0]
	work := due.work[0]
	if due.work[0], due.work = nil, due.work[1:]; len(due.work) == 0 {
		heap.Pop(&a.instants)
		delete(a.byOffset, due.offset)
	}
	a.now = due.at
	work()
	return true
}

// Alarm is work that looks at the present state, so that many requests for it need only one run.
type Alarm struct {
	agenda *Agenda
	work   func()
	// due is zero while the alarm is not set.
	due time.Time
}

// NewAlarm returns an alarm that is not set.
func (a *Agenda) NewAlarm(work func()) *Alarm { return &Alarm{agenda: a, work: work} }

// By has the work run no later than at, and ignores the zero time. One run clears all requests
// so far, so work that finds itself too early must set the alarm again.
func (a *Alarm) By(at time.Time) {
	if at.IsZero() || !a.due.IsZero() && !a.due.After(at) {
		return
	}
	a.due = at
	a.agenda.At(at, func() {
		if a.due.Equal(at) {
			a.due = time.Time{}
			a.work()
		}
	})
}

// Within has the work run no later than some time from now.
func (a *Alarm) Within(delay time.Duration) { a.By(a.agenda.now.Add(delay)) }

// Reached reports whether at has come, and sets the alarm for it if not.
func (a *Alarm) Reached(at time.Time) bool {
	if at.After(a.agenda.now) {
		a.By(at)
		return false
	}
	return true
}

type instant struct {
	at     time.Time
	offset time.Duration
	work   []func()
}

type instants []*instant

func (q instants) Len() int           { return len(q) }
func (q instants) Less(i, j int) bool { return q[i].offset < q[j].offset }
func (q instants) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *instants) Push(x any)        { *q = append(*q, x.(*instant)) }

func (q *instants) Pop() any {
	last := len(*q) - 1
	next := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return next
}
