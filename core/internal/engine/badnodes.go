package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// This file holds launches and retirements back while a pool's new nodes are bad.

// historyOf is the pool's launches as they stood when the step first asked.
func (s *step) historyOf(p *pool, purpose purpose) *launchHistory {
	t := s.tallyOf(p)
	if t.histories[purpose] == nil {
		h := newLaunchHistory(s.attemptsOf(p), purpose, s.now)
		t.histories[purpose] = h
		s.wake(h.changesAt)
	}
	return t.histories[purpose]
}

// attemptsOf lists the pool's launches since the first that failed. Earlier ones say nothing of it.
func (s *step) attemptsOf(p *pool) []attempt {
	var since time.Time
	for name := range s.failures {
		if tenure := s.view.Tenure(name); tenure != nil && tenure.Spec.Pool == p.name && s.now.Sub(failedAt(&tenure.Status)) < failureCountsFor {
			since = Earliest(since, tenure.Status.Launch.RequestedAt.UTC())
		}
	}
	if since.IsZero() {
		return nil
	}
	var attempts []attempt
	for _, name := range s.launched.Sorted() {
		tenure := s.view.Tenure(name)
		if tenure == nil || tenure.Spec.Pool != p.name || tenure.Status.Launch == nil || tenure.Status.Launch.RequestedAt.Time.Before(since) {
			continue
		}
		if record := tenure.Status.Launch; record.FailedAt != nil || record.ReadyAt != nil || tenure.Status.Phase == v1alpha1.Launching && !s.stalled(tenure) {
			attempts = append(attempts, s.attemptOf(p, tenure))
		}
	}
	return attempts
}

func (s *step) attemptOf(p *pool, tenure *v1alpha1.Tenure) attempt {
	status, record := &tenure.Status, tenure.Status.Launch
	a := attempt{
		placement: placement{status.Zone, status.InstanceType}, bornDue: record.BornDue, outdated: record.PoolGeneration != p.generation(),
		requestedAt: record.RequestedAt.UTC(), readyAt: view.TimeOf(record.ReadyAt), failedAt: view.TimeOf(record.FailedAt),
	}
	if old := s.view.Tenure(record.Replaces); record.Like != nil && old != nil {
		// A group picks the zone itself, so what failed is the request for a node like that one.
		a.placement = placement{old.Status.Zone, old.Status.InstanceType}
	} else if a.placement == (placement{}) && len(record.Choices) > 0 {
		a.placement = placement{record.Choices[0].Zone, record.Choices[0].InstanceType}
	}
	if m := s.memberFor(tenure); m != nil && !s.failsAt(m).IsZero() {
		// It is on trial again.
		a.readyAt = time.Time{}
	}
	if status.Phase == v1alpha1.Retired {
		a.endedAt = view.TimeOf(status.PhaseSince)
	}
	return a
}

// failedAt is when the Tenure's launch failed, if it did.
func failedAt(status *v1alpha1.TenureStatus) time.Time {
	if status.Launch == nil {
		return time.Time{}
	}
	return view.TimeOf(status.Launch.FailedAt)
}

func placementOf(node *view.Node) placement { return placement{node.Zone(), node.InstanceType()} }

func (l launch) placement() placement {
	if l.like != nil {
		return placementOf(&view.Node{Labels: l.like.Labels})
	}
	return placement{l.offerings[0].Zone, l.offerings[0].InstanceType}
}

// launchPause says why no launch with that placement is made now, if that is so.
func (s *step) launchPause(p *pool, at placement, purpose purpose) string {
	until := s.historyOf(p, purpose).prospectOf(at, s.waits).pausedUntil
	if s.reached(until) {
		return ""
	}
	return "new nodes like it have failed, so the next try is at " + text(until) + ", or once the pool is edited"
}

// mayLaunch reports whether failed launches allow this one now, and if so counts it as under way.
func (s *step) mayLaunch(l launch, purpose purpose) bool {
	h, at := s.historyOf(l.pool, purpose), l.placement()
	if s.launchPause(l.pool, at, purpose) != "" || h.awaitsTrial(at, s.waits) {
		return false
	}
	for _, each := range []*launchHistory{s.historyOf(l.pool, forPods), s.historyOf(l.pool, forRepair), s.historyOf(l.pool, forRoll)} {
		each.trials = append(each.trials, attempt{placement: at, requestedAt: s.now})
	}
	return true
}

// doubted reports whether the node may be given up only for a new one that has shown that new nodes work.
func (s *step) doubted(m *member, f *Finding) bool {
	_, found := s.doubtFor(m, f)
	if !found || !s.down(m.node) || failedAt(&m.status).IsZero() {
		return found
	}
	// A bad new node that is down goes, or they would pile up. Only a group would launch another at once, pause or no pause.
	return m.pool.capabilities.Refills && s.launchPause(m.pool, placementOf(m.node), forRepair) != ""
}

// doubtFor is the failure that stands against the node's repair, expiry or drift, if one does.
func (s *step) doubtFor(m *member, f *Finding) (openFailure, bool) {
	if f.Action != v1alpha1.Replace || f.Reason != v1alpha1.Unhealthy && purposeOf(f.Reason) != forRoll {
		return openFailure{}, false
	}
	return s.historyOf(m.pool, purposeOf(f.Reason)).doubt()
}

// badNodeBlockers hold back a retirement that no failed replacement of its own would stop in time.
func (s *step) badNodeBlockers(m *member, f *Finding) []Blocker {
	stop := func(until time.Time, why string) []Blocker {
		return []Blocker{{Kind: Restraint, Name: m.pool.name, Until: until, Why: why}}
	}
	why := purposeOf(f.Reason)
	if f.Action == v1alpha1.Replace && why == forRoll {
		if old := s.servedBy(m); old != nil {
			return stop(time.Time{}, "it is taking the pods of "+old.Status.NodeName)
		}
		if fresh := s.sickNewNode(m.pool); fresh != nil {
			return stop(time.Time{}, fmt.Sprintf("the new node %s is sick", fresh.node.Name))
		}
	}
	failure, doubted := s.doubtFor(m, f)
	if !doubted {
		return nil
	}
	if f.Mode != v1alpha1.Forceful && m.pool.replacement != v1alpha1.TerminateFirst {
		// Looking for room would find the same, at a far higher price when a whole pool waits for hours.
		if until := s.noLaunchUntil(m, why); s.now.Before(until) && !m.underway() && s.doubted(m, f) && len(s.replacementsOf(m)) == 0 {
			return stop(until, "new nodes have failed, so launches pause; an edit of the pool ends that")
		}
		return nil
	}
	// Such a retirement can try a new node only by giving up an old one. The bad ones go first, and none while one is unreplaced.
	if until := s.historyOf(m.pool, why).prospectOf(failure.placement, s.waits).pausedUntil; s.now.Before(until) {
		return stop(until, "the pool's last launch failed")
	}
	if slices.ContainsFunc(s.members, func(other *member) bool { return other.pool == m.pool && other.status.Retirement.ReplacementOwed }) {
		return stop(time.Time{}, "a launch failed, and a node that has gone is still to be replaced")
	}
	if !failedAt(&m.status).IsZero() {
		return nil
	}
	for _, name := range s.failures.Sorted() {
		if tenure := s.view.Tenure(name); tenure != nil && tenure.Spec.Pool == m.pool.name && !failedAt(&tenure.Status).Before(failure.requestedAt) {
			if bad := s.memberFor(tenure); bad != nil && (bad.sick() || why == forRoll && bad.unfit()) {
				return stop(failure.failedAt.Add(failureCountsFor), fmt.Sprintf("the new node %s is sick or due, and no later one has worked", bad.node.Name))
			}
		}
	}
	return nil
}

// memberFor is the node of a Tenure, if it has one.
func (e *Engine) memberFor(tenure *v1alpha1.Tenure) *member {
	if m := e.nodes[tenure.Status.NodeName]; m != nil && m.held() && m.tenure != nil && m.tenure.Name == tenure.Name {
		return m
	}
	return nil
}

// sickNewNode returns a node of the pool that has fallen sick soon after joining, while it is too early to call its launch failed.
func (s *step) sickNewNode(p *pool) *member {
	t := s.tallyOf(p)
	if !t.soughtSickNew {
		t.soughtSickNew = true
		if at := slices.IndexFunc(s.members, func(m *member) bool { return m.pool == p && !s.failsAt(m).IsZero() }); at >= 0 {
			t.sickNew = s.members[at]
		}
	}
	return t.sickNew
}

// failsAt is when a new node that has fallen sick counts as a failed launch, and zero for any other node.
func (s *step) failsAt(m *member) time.Time {
	if !m.sick() || m.tenure == nil || !m.idle() || !m.enforced() || m.status.Launch == nil || m.status.Launch.ReadyAt == nil || !failedAt(&m.tenure.Status).IsZero() {
		return time.Time{}
	}
	since, at := s.sickSince(m)
	if since.Sub(m.status.Launch.ReadyAt.Time) >= s.waits.RestraintReset {
		return time.Time{}
	}
	return at
}

// judgeNewNode marks the launch of a node that fell sick soon after it joined. Many faults take minutes to show.
func (s *step) judgeNewNode(m *member) {
	if at := s.failsAt(m); !at.IsZero() && !m.verdicts.Repair.Outdated && !s.excused(m.node) && s.reached(at) {
		s.failLaunch(m, false)
		m.undecided = true
	}
}

// failLaunch records that a node which has joined is bad. It is turned down while the node that it was to replace can still serve.
func (s *step) failLaunch(m *member, bornDue bool) {
	record, old := *m.status.Launch, s.replaced(m)
	record.ReadyAt, record.FailedAt, record.BornDue = cmp.Or(record.ReadyAt, stamp(s.now)), stamp(s.now), bornDue
	record.Kept = old == nil || old.Status.Phase == v1alpha1.Terminating || bornDue && takesAnyNode(&old.Status)
	m.status.Launch = &record
}

// turnedDown reports whether the Tenure is of a failed launch that replaces nothing.
func turnedDown(status *v1alpha1.TenureStatus) bool {
	return !failedAt(status).IsZero() && !status.Launch.Kept
}

// surplusLaunch reports whether the node was turned down as a replacement. A group's own refill is needed all the same.
func (m *member) surplusLaunch() bool {
	return turnedDown(&m.status) && m.status.Launch.Replaces != "" && !m.status.Launch.Refill
}

// takesAnyNode reports whether a replacement that is due itself is good enough: the retirement is no roll, or goes ahead in any case.
func takesAnyNode(status *v1alpha1.TenureStatus) bool {
	return purposeOf(status.Reason) != forRoll || status.Mode == v1alpha1.Forceful || status.Retirement.ReplacementOwed
}

// servedBy returns such a retirement, if it is under way and the node is its replacement.
func (s *step) servedBy(m *member) *v1alpha1.Tenure {
	if m.status.Launch == nil || m.sick() || turnedDown(&m.status) {
		return nil
	}
	if old := s.view.Tenure(m.status.Launch.Replaces); old != nil && old.Status.Phase.Underway() && takesAnyNode(&old.Status) {
		return old
	}
	return nil
}
