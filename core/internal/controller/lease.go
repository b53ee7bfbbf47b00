package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var errLeaseLost = errors.New("leader election lost")

// instant is a reading of both clocks. The monotonic one may stand still while
// a machine is suspended, and the wall clock may be set back.
type instant struct {
	wall      time.Time
	monotonic time.Duration
}

var processStart = time.Now()

func readClocks() instant {
	now := time.Now()
	return instant{wall: now.Round(0), monotonic: now.Sub(processStart)}
}

// since believes the clock that has run further. At worst a wall clock that is set forward costs a restart.
func (i instant) since(earlier instant) time.Duration {
	return max(i.wall.Sub(earlier.wall), i.monotonic-earlier.monotonic)
}

// Lease says whether this process may still make calls. client-go cannot: it
// counts the renew deadline from its next attempt, so a leader that wakes from
// a freeze goes on for that long again. The zero value has not led yet.
type Lease struct {
	// clocks is readClocks, but in tests.
	clocks func() instant

	mutex sync.Mutex
	// renewed is when the last renewal that succeeded was sent. It holds for validFor, which is 0 before the first.
	renewed  instant
	validFor time.Duration
	// lost is never cleared: what the process knows of the cluster may be out of date.
	lost error
}

func (l *Lease) now() instant {
	if l.clocks != nil {
		return l.clocks()
	}
	return readClocks()
}

// Check returns an error once the lease is lost. A standby passes, since it must be able to ask for the lease.
func (l *Lease) Check() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.expire()
	return l.lost
}

// expire needs the mutex held.
func (l *Lease) expire() {
	if l.lost != nil || l.validFor == 0 {
		return
	}
	if age := l.now().since(l.renewed); age > l.validFor {
		l.lost = fmt.Errorf("%w: the lease was last renewed %s ago, past its renew deadline of %s: "+
			"this process was frozen or starved of CPU, or could not reach the API server",
			errLeaseLost, age.Round(time.Millisecond), l.validFor.Round(time.Millisecond))
	}
}

// renew counts from when the request was sent, since a standby may have begun to count then.
func (l *Lease) renew(sent instant, validFor time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.expire()
	l.renewed, l.validFor = sent, validFor
}

// heldByOther is how a leader finds out when both of its clocks stood still.
func (l *Lease) heldByOther(holder string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.lost == nil && l.validFor != 0 {
		l.lost = fmt.Errorf("%w: the lease's holder is now %q", errLeaseLost, holder)
	}
}

// await returns what done gives, unless the lease is lost first.
func (l *Lease) await(done <-chan error) error {
	// A timer for the deadline itself would follow the monotonic clock alone.
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			if lost := l.Check(); lost != nil {
				return lost
			}
			return err
		case <-ticker.C:
			if lost := l.Check(); lost != nil {
				return lost
			}
		}
	}
}

// watchedLock tells a Lease what the leader election does with its lock.
type watchedLock struct {
	resourcelock.Interface
	lease         *Lease
	renewDeadline time.Duration
}

func (w *watchedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := w.Interface.Get(ctx)
	if err == nil && record.HolderIdentity != w.Identity() {
		w.lease.heldByOther(record.HolderIdentity)
	}
	return record, raw, err
}

func (w *watchedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return w.write(ctx, record, w.Interface.Create)
}

func (w *watchedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return w.write(ctx, record, w.Interface.Update)
}

func (w *watchedLock) write(
	ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error,
) error {
	sent := w.lease.now()
	err := send(ctx, record)
	// A write that names no holder hands the lease over, and renews nothing.
	if err == nil && record.HolderIdentity == w.Identity() {
		w.lease.renew(sent, w.renewDeadline)
	}
	return err
}
