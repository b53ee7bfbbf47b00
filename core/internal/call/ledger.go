package call

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/providers"
)

const (
	firstBackOff = 250 * time.Millisecond
	usualBackOff = 30 * time.Second
	// A misconfiguration lasts until a person acts, so asking often gains nothing.
	firstMisconfiguredBackOff = 30 * time.Second
	maxMisconfiguredBackOff   = 5 * time.Minute
	// forgetCallAfter is how long the pace of a call that is no longer wanted is kept.
	forgetCallAfter = 10 * time.Minute
)

// Ledger knows which calls are under way, and when each may be made again.
//
// It keeps no queue of decisions. A call that is over its cap is refused, and a later step decides on it afresh,
// so a pause stops whatever has not been sent. Only the write of a Tenure waits its turn: see Request.
type Ledger struct {
	clock *clock.Clock
	// allows can forbid a call, whoever asks for it.
	allows  func(Call) bool
	entries map[Key]*entry
	// waiting are the calls that have been taken and not yet released.
	waiting []Call
	// taken counts each lane's calls from Request to Finish, and sent from Release to Finish.
	taken, sent map[lane]int
	// reserved has the places beyond the caps that are in use. See Call.Timed.
	reserved map[place]bool
	throttle throttle
	refusals map[Key]*refusalRun
	sweptAt  time.Time
}

// place is one node's own, for one kind of call.
type place struct {
	tenure string
	kind   Kind
}

type entry struct {
	// place is zero unless the call has a reserved one.
	place            place
	lane             lane
	rest, maxBackOff time.Duration
	// done is set from Request to Finish.
	done func(Result)
	// round is its speed's when the call was released. crowded means that its lane was over half full then.
	round     int
	crowded   bool
	failures  int
	err       error
	notBefore time.Time
	// tenure, pool and expectsDenial are the call's, for noteRefusal.
	tenure, pool  string
	expectsDenial bool
}

// NewLedger returns an empty ledger, which takes only the calls that pass allows.
func NewLedger(c *clock.Clock, allows func(Call) bool) *Ledger {
	return &Ledger{
		clock: c, allows: allows, entries: map[Key]*entry{}, taken: map[lane]int{}, sent: map[lane]int{}, reserved: map[place]bool{},
		throttle: newThrottle(), refusals: map[Key]*refusalRun{},
	}
}

// May reports whether Request would take the call. Of its arguments, only Pool need be set.
// If the call must only wait, a step follows when the wait ends.
func (l *Ledger) May(c Call) bool {
	e := l.entries[c.Key]
	if !l.allows(c) || e != nil && (e.done != nil || !l.clock.Reached(e.notBefore)) {
		return false
	}
	lane := laneOf(&c, e != nil && e.failures > 0)
	return c.Kind == SaveTenure && c.Class != Bookkeeping || l.hasPlace(&c) || l.taken[lane] < l.throttle.capOf(lane, l.clock)
}

func (l *Ledger) hasPlace(c *Call) bool { return c.Timed && !l.reserved[place{c.For, c.Kind}] }

// UnderWay reports whether the call has been asked for, and has no result yet.
func (l *Ledger) UnderWay(key Key) bool { return l.entries[key] != nil && l.entries[key].done != nil }

// LastError is the failure of the call's last try, if that failed.
func (l *Ledger) LastError(key Key) error {
	if e := l.entries[key]; e != nil {
		return e.err
	}
	return nil
}

// Request takes a call if it May be made, and reports whether it did. Finish gives done the result.
//
// A write that moves a Tenure on is taken even over the cap, since the step has counted on it. It
// disrupts nothing by itself, and whatever it announces is decided afresh once it is stored.
func (l *Ledger) Request(c Call, done func(Result)) bool {
	if !l.May(c) {
		return false
	}
	e := l.entries[c.Key]
	if e == nil {
		e = &entry{}
		l.entries[c.Key] = e
	}
	e.lane, e.rest, e.maxBackOff, e.done = laneOf(&c, e.failures > 0), c.Rest, c.MaxBackOff, done
	e.tenure, e.pool = c.owner()
	e.expectsDenial = c.ExpectsDenial
	if e.place = (place{}); l.hasPlace(&c) {
		e.place = place{c.For, c.Kind}
		l.reserved[e.place] = true
	} else {
		l.taken[e.lane]++
	}
	l.waiting = append(l.waiting, c)
	return true
}

// Release ends a step. It returns the calls to make, by class and then in the order in which they were asked for.
func (l *Ledger) Release() (calls []Call) {
	var left []Call
	for _, c := range l.waiting {
		e := l.entries[c.Key]
		limit := l.throttle.capOf(e.lane, l.clock)
		if e.place == (place{}) {
			if l.sent[e.lane] >= limit {
				left = append(left, c)
				continue
			}
			l.sent[e.lane]++
		}
		e.round, e.crowded, calls = l.throttle.speedOf(e.lane).round, 2*l.taken[e.lane] > limit, append(calls, c)
	}
	l.waiting = left
	slices.SortStableFunc(calls, func(a, b Call) int { return cmp.Compare(a.Class, b.Class) })
	return calls
}

// Finish takes a call's result, and passes it to whoever asked.
func (l *Ledger) Finish(result Result) {
	e, now := l.entries[result.Key], l.clock.Now()
	done := e.done
	e.done, e.err = nil, result.Err
	if e.place == (place{}) {
		l.taken[e.lane]--
		l.sent[e.lane]--
	}
	if delete(l.reserved, e.place); e.lane.provider == "" {
		l.throttle.note(e, &result, now)
	}
	switch {
	case result.Err == nil && e.rest == 0:
		delete(l.entries, result.Key)
	case result.Err == nil:
		e.failures, e.notBefore = 0, now.Add(e.rest)
	case errors.Is(result.Err, providers.ErrMisconfigured), errors.Is(result.Err, providers.ErrUnsupported):
		e.failures++
		e.notBefore = now.Add(clock.Doubled(firstMisconfiguredBackOff, e.failures, maxMisconfiguredBackOff))
	default:
		e.failures++
		e.notBefore = now.Add(max(retryAfter(result.Err), clock.Doubled(firstBackOff, e.failures, cmp.Or(e.maxBackOff, usualBackOff))))
	}
	l.noteRefusal(e, &result)
	done(result)
}

// SetBack follows a clock that was set back, so that no call waits for it to catch up.
func (l *Ledger) SetBack(by time.Duration) {
	l.throttle.heldUntil = l.throttle.heldUntil.Add(-by)
	for _, e := range l.entries {
		e.notBefore = e.notBefore.Add(-by)
	}
	for _, run := range l.refusals {
		run.lapsesAt = run.lapsesAt.Add(-by)
	}
}

// Sweep forgets the calls that are no longer wanted, and reports whether it was time to.
func (l *Ledger) Sweep() bool {
	now := l.clock.Now()
	if now.Sub(l.sweptAt) < forgetCallAfter {
		return false
	}
	l.sweptAt = now
	maps.DeleteFunc(l.entries, func(_ Key, e *entry) bool { return e.done == nil && now.Sub(e.notBefore) > forgetCallAfter })
	return true
}
