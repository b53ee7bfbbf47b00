// Package agenda is a virtual clock and the work that is due on it.
package agenda

import (
	"container/heap"
	"time"
)

// Agenda runs work in order of time, and work of one instant in the order in which it was added.
type Agenda struct {
	now   time.Time
	items items
	added uint64
}

// New returns an empty agenda whose clock stands at start.
func New(start time.Time) *Agenda { return &Agenda{now: start} }

// Now is the virtual time.
func (a *Agenda) Now() time.Time { return a.now }

// At adds work for a time, or for now if that has passed.
func (a *Agenda) At(at time.Time, work func()) {
	if at.Before(a.now) {
		at = a.now
	}
	a.added++
	heap.Push(&a.items, &item{at, a.added, work})
}

// After adds work for some time from now.
func (a *Agenda) After(delay time.Duration, work func()) { a.At(a.now.Add(delay), work) }

// Advance does the next piece of work. If none is due by limit, it moves the clock there and returns false.
func (a *Agenda) Advance(limit time.Time) bool {
	if len(a.items) == 0 || a.items[0].at.After(limit) {
		a.now = limit
		return false
	}
	next := heap.Pop(&a.items).(*item)
	a.now = next.at
	next.work()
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

// By has the work run no later than at, and ignores the zero time. A run answers
// every request so far, so work that is too early for one must ask again.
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

type item struct {
	at    time.Time
	order uint64
	work  func()
}

type items []*item

func (q items) Len() int      { return len(q) }
func (q items) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *items) Push(x any)   { *q = append(*q, x.(*item)) }

func (q items) Less(i, j int) bool {
	if order := q[i].at.Compare(q[j].at); order != 0 {
		return order < 0
	}
	return q[i].order < q[j].order
}

func (q *items) Pop() any {
	last := len(*q) - 1
	next := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return next
}
