package controller

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// election is a lock, and the clocks of the process "me" that competes for it.
type election struct {
	resourcelock.Interface
	lock   *watchedLock
	now    instant
	holder string
	// A write takes so long, and then gives this.
	takes time.Duration
	err   error
}

func newElection() *election {
	e := &election{}
	e.lock = &watchedLock{Interface: e, lease: &Lease{clocks: func() instant { return e.now }}, renewDeadline: 10 * time.Second}
	return e
}

func (e *election) Identity() string { return "me" }

func (e *election) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	return &resourcelock.LeaderElectionRecord{HolderIdentity: e.holder}, nil, nil
}

func (e *election) Create(context.Context, resourcelock.LeaderElectionRecord) error { return nil }

func (e *election) Update(context.Context, resourcelock.LeaderElectionRecord) error {
	e.move(e.takes, e.takes)
	return e.err
}

func (e *election) move(wall, monotonic time.Duration) {
	e.now = instant{e.now.wall.Add(wall), e.now.monotonic + monotonic}
}

func TestWhenALeaseIsLost(t *testing.T) {
	const s = time.Second
	type step = func(*election)
	ctx := t.Context()
	move := func(wall, monotonic time.Duration) step { return func(e *election) { e.move(wall, monotonic) } }
	pass := func(d time.Duration) step { return move(d, d) }
	write := func(holder string, takes time.Duration, err error) step {
		return func(e *election) {
			e.takes, e.err = takes, err
			_ = e.lock.Update(ctx, resourcelock.LeaderElectionRecord{HolderIdentity: holder})
		}
	}
	see := func(holder string) step {
		return func(e *election) {
			e.holder = holder
			_, _, _ = e.lock.Get(ctx)
		}
	}
	create := func(e *election) { _ = e.lock.Create(ctx, resourcelock.LeaderElectionRecord{HolderIdentity: "me"}) }
	renew := write("me", 0, nil)

	for name, c := range map[string]struct {
		steps []step
		lost  bool
	}{
		"a standby waits":                     {[]step{see("other"), pass(time.Hour)}, false},
		"a standby takes over":                {[]step{see("other"), pass(time.Hour), renew, see("me")}, false},
		"renewed in time":                     {[]step{create, pass(9 * s), renew, pass(10 * s)}, false},
		"frozen":                              {[]step{renew, pass(73 * s)}, true},
		"frozen after creating the lease":     {[]step{create, pass(11 * s)}, true},
		"frozen, and renewed on waking":       {[]step{renew, pass(11 * s), renew}, true},
		"the answer to a renewal came late":   {[]step{renew, write("me", 8*s, nil), pass(3 * s)}, true},
		"frozen while taking the lease":       {[]step{write("me", 73*s, nil)}, true},
		"a renewal failed":                    {[]step{renew, pass(9 * s), write("me", 0, errors.New("timeout")), pass(2 * s)}, true},
		"handing over renews nothing":         {[]step{renew, pass(9 * s), write("", 0, nil), pass(2 * s)}, true},
		"suspended, with one clock still":     {[]step{renew, move(73*s, 0)}, true},
		"suspended, with both clocks still":   {[]step{renew, see("other")}, true},
		"the wall clock is set back":          {[]step{renew, move(-time.Hour, s)}, false},
		"frozen, and the wall clock set back": {[]step{renew, move(-time.Hour, 11*s)}, true},
	} {
		e := newElection()
		for _, step := range c.steps {
			step(e)
		}
		assert.Equal(t, c.lost, errors.Is(e.lock.lease.Check(), errLeaseLost), name)
	}
}

func TestALostLeaseEndsTheWaitForTheManager(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lease, began := new(Lease), time.Now()
		lease.renew(readClocks(), 10*time.Second)
		assert.ErrorContains(t, lease.await(nil), "past its renew deadline of 10s")
		assert.InDelta(t, 10, time.Since(began).Seconds(), 0.2)
	})
}
