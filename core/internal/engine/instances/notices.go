package instances

import (
	"maps"
	"path"
	"time"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Notice records a provider's warning that an instance will be taken away. It returns the name of the node
// whose Tenure has yet to store the notice, or "" if nothing is left to store.
func (tr *Tracker) Notice(notice providers.Notice, now time.Time) (node string) {
	if now.Sub(notice.At) > fleet.NoticeLapses {
		return ""
	}
	for _, node := range tr.view.Nodes() {
		id := node.ProviderID
		if id == "" || id != notice.InstanceID && path.Base(id) != notice.InstanceID {
			continue
		}
		if pool, _ := tr.view.PoolOf(node); pool == nil || tr.fleet.InstanceEnded(id) || tr.view.Instance(id).State == providers.Warm {
			return ""
		}
		if notice.Stopped {
			// A stored notice would end the instance even in a pause, or after it has been started again.
			report := tr.view.Instance(id)
			report.ID, report.State = id, providers.Stopped
			tr.setInstance(report, now)
			return ""
		}
		if tenure := tr.view.TenureOf(node); tenure != nil {
			if kept := tr.view.StoredTenure(tenure.Name); kept != nil && kept.Status.Notice != nil && !kept.Status.Notice.At.After(notice.At) {
				return ""
			}
		}
		// Notices come in any order, and the earliest counts.
		if heard, found := tr.notices[id]; !found || notice.At.Before(heard.At) {
			tr.notices[id] = notice
		}
		return node.Name
	}
	return ""
}

// Heard returns the notice that has come for an instance, or nil.
func (tr *Tracker) Heard(providerID string) *providers.Notice {
	if notice, found := tr.notices[providerID]; found {
		return new(notice)
	}
	return nil
}

// freshFor is how long an answer to LookAgain is good for.
const freshFor = 30 * time.Second

// LookAgain asks the provider about the instance of a node that is being retired. It reports
// whether the view has a fresh answer, or the provider cannot give one and so its last word stands.
func (tr *Tracker) LookAgain(m *fleet.Member) bool {
	fresh, err := tr.lookAgain(m)
	return fresh || err != nil
}

func (tr *Tracker) lookAgain(m *fleet.Member) (fresh bool, lastErr error) {
	id := m.Status.ProviderID
	if at := tr.lookedAt[id]; tr.clock.Now().Sub(at).Abs() < freshFor && !at.Before(view.TimeOf(m.Status.Retirement.StartedAt)) {
		return true, nil
	}
	c := call.Call{
		Key: call.Key{Kind: call.Instances, Subject: m.Pool.Name, Variant: "again " + id}, Class: call.ClassOf(&m.Status),
		Provider: m.Pool.Provider, Rest: ClosePoll, Pool: m.Pool.ForProvider, Nodes: []providers.Node{tr.fleet.ForProvider(m)},
	}
	tr.calls.Request(c, func(r call.Result) {
		if r.Err == nil {
			tr.lookedAt[id] = tr.clock.Now()
			tr.noteInstances(c.Nodes, r.Instances)
		}
	})
	return false, tr.calls.LastError(c.Key)
}

// StillStopped asks again about a stop that was seen some time ago, since someone who lifts a pause may have just started
// the instance. If the provider cannot answer, its last word does not stand: the instance would be ended with no drain.
func (tr *Tracker) StillStopped(m *fleet.Member) bool {
	if tr.clock.Now().Sub(tr.stoppedAt[m.Node.ProviderID]).Abs() < ClosePoll {
		return true
	}
	fresh, _ := tr.lookAgain(m)
	return fresh
}

// Sweep forgets the notices and the answers whose time is long past.
func (tr *Tracker) Sweep() {
	stale := func(_ string, at time.Time) bool { return tr.clock.Now().Sub(at) > freshFor }
	maps.DeleteFunc(tr.lookedAt, stale)
	maps.DeleteFunc(tr.stoppedAt, stale)
	maps.DeleteFunc(tr.notices, func(_ string, notice providers.Notice) bool {
		return tr.clock.Now().Sub(notice.At) > fleet.NoticeLapses
	})
}
