package drain

import (
	"time"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
)

const readFreshFor = 5 * time.Second

// podRead is a node's pods as the API server itself listed them.
type podRead struct {
	askedAt, answeredAt time.Time
	pods                []*view.Pod
}

// ConfirmPods reports whether the view has every pod on the node, by a read made after the taint has settled.
// The read is not merged into the view, since it could bring back a pod whose deletion the watch has shown.
func (dr *Drainer) ConfirmPods(m *fleet.Member) bool {
	pods, read := dr.ReadPods(m)
	if read && !dr.viewShows(pods) {
		dr.readAgain(m)
		return false
	}
	return read
}

// ReadPods returns the node's pods from a fresh read, made after the taint has settled. Without such a read, it asks for one.
func (dr *Drainer) ReadPods(m *fleet.Member) (pods []*view.Pod, read bool) {
	progress := dr.of(m)
	settled := progress.taintedAt.Add(dr.clock.Waits.TaintSettle)
	if progress.taintedAt.IsZero() || !dr.clock.Reached(settled) {
		return nil, false
	}
	if last := progress.read; !last.askedAt.Before(settled) && dr.clock.Now().Sub(last.answeredAt) < readFreshFor {
		return last.pods, true
	}
	dr.readAgain(m)
	return nil, false
}

func (dr *Drainer) readAgain(m *fleet.Member) {
	progress, now := dr.of(m), dr.clock.Now()
	c := call.For(m.TenureName(), &m.Status, call.Key{Kind: call.ReadPods, Subject: m.Node.Name})
	// A deadline gives no place beyond the cap here: it does not wait for the read, and many at once can bring an API server down.
	c.Rest, c.Timed = time.Second, false
	dr.calls.Request(c, func(r call.Result) {
		if r.Err == nil {
			progress.read = podRead{askedAt: now, answeredAt: dr.clock.Now(), pods: r.Pods}
		}
	})
}

func (dr *Drainer) viewShows(pods []*view.Pod) bool {
	for _, read := range pods {
		if read.Finished() || read.Terminating() {
			continue
		}
		if held := dr.view.Pod(read.Key); held == nil || held.UID != read.UID || held.Version.Before(read.Version) {
			return false
		}
	}
	return true
}
