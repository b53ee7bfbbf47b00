package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/assess"
	"github.com/tenure-project/tenure/core/internal/engine/drain"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// A drained node's instance may be kept for a person to look at. Its Deadline is then the end of the keep.
// Applications come first: an instance is not kept, or is kept no longer, if that would leave one waiting.

// Keeping says what comes of the request to keep the node's instance, or would as things stand if it went for that finding.
// It is nil if nobody asks for that.
func (lc *Lifecycle) Keeping(m *fleet.Member, f *decision.Finding) *v1alpha1.KeepRecord {
	switch {
	case m.Kept() || m.Status.Phase == v1alpha1.Terminating:
		return m.Status.Retirement.Keep
	case f.Action == v1alpha1.Reboot || personsKeep(m) == nil && repairsKeep(m, f) == 0:
		return nil
	default:
		return lc.of(m).judgeKeep(f, false)
	}
}

// repairsKeep is how long the policies ask for. A broken node is worth keeping whichever reason takes it first.
func repairsKeep(m *fleet.Member, f *decision.Finding) time.Duration {
	keep := max(f.Keep, fleet.PolicyKeepOf(m.Status.Retirement.Keep))
	if repair := m.DueFor(v1alpha1.Unhealthy); repair != nil {
		keep = max(keep, repair.Keep)
	}
	// A fault that is not due counts only at the start. Later the retirement may have caused it, by stopping a daemon.
	if keep == 0 && !m.StoredPhase.Underway() {
		return m.RepairKeep
	}
	return keep
}

// personsKeep is how long a person asks for, or nil. A request that was lost with the Node still stands.
func personsKeep(m *fleet.Member) *time.Duration {
	if m.KeepFor == nil && keepRequestLost(m) {
		return new(fleet.KeepOf(m.Status.Retirement.Keep))
	}
	return m.KeepFor
}

func keepRequestLost(m *fleet.Member) bool { return m.KeepRequested() && m.Rejoined() }

// askedKeep is what is asked for, or nil. A person's word overrules the policies, even if it is not to keep.
func (m *node) askedKeep(f *decision.Finding) *v1alpha1.KeepRecord {
	request := personsKeep(m.Member)
	keep := *cmp.Or(request, new(repairsKeep(m.Member, f)))
	if keep <= 0 {
		return nil
	}
	return &v1alpha1.KeepRecord{Seconds: wholeSeconds(keep), Requested: request != nil}
}

func wholeSeconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

// judgeKeep is askedKeep, with the reason why the instance cannot be kept, if there is one.
func (m *node) judgeKeep(f *decision.Finding, drained bool) *v1alpha1.KeepRecord {
	keep := m.askedKeep(f)
	if keep == nil {
		return nil
	}
	goneBy, _ := assess.GoneBy(m.Member)
	// A person's request may take the place of a policy's, so only other requests count against it.
	rivals := slices.DeleteFunc(m.fleet.KeptIn(m.Pool), func(other *fleet.Member) bool { return keep.Requested && !other.KeepRequested() })
	switch {
	case m.Pool.WhyNoKeep() != "":
		keep.WhyNot = m.Pool.WhyNoKeep()
	case f.Reason == v1alpha1.Interrupted:
		keep.WhyNot = "it is interrupted"
	case !goneBy.IsZero() && !goneBy.After(m.clock.Now().Add(deadlineLead)):
		keep.WhyNot = whyExpired
	case len(rivals) >= v1alpha1.MaxKept:
		keep.WhyNot = fmt.Sprintf("pool %s keeps %d instances already", m.Pool.Name, len(rivals))
	default:
		keep.WhyNot = m.keepObstacle(drained)
	}
	return keep
}

const whyExpired = "its Forceful expiry, or its maxAge, has come"

const whyDeleted = "its Node was deleted"

// keepObstacle says why the instance must go now, however long it was to be kept.
func (m *node) keepObstacle(drained bool) string {
	room := m.Rooms.Of(m.Member)
	owed := drained && m.Status.Retirement.ReplacementOwed || room.TerminatesFirst() && room.GoesAhead()
	switch state := m.view.Instance(m.Node.ProviderID).State; {
	case state == providers.Terminating || state == providers.Gone:
		// One that is only stopped stays: that may be part of the investigation.
		return "something else has terminated it"
	case m.Node.Deleting:
		return whyDeleted
	case m.RemovedByOther():
		return "another controller is removing it"
	case owed && len(m.fleet.ReplacementsOf(m.Member)) == 0:
		return "its replacement can be launched only once it has gone"
	default:
		return m.Drainer.Stranded(m.Member, drained)
	}
}

// noteKeep stores what a repair asks for as the retirement takes it on, since the fault may clear before the drain ends.
// If the provider cannot keep, that is said now, while there is time to cancel.
func (m *node) noteKeep(f *decision.Finding) {
	if keep := m.askedKeep(f); keep != nil && m.Pool.WhyNoKeep() != "" && m.Status.Action != v1alpha1.Reboot {
		keep.WhyNot = m.Pool.WhyNoKeep()
		m.Status.Retirement.Keep = keep
	} else if asked := repairsKeep(m.Member, f); asked > 0 {
		m.Status.Retirement.Keep = &v1alpha1.KeepRecord{Seconds: wholeSeconds(asked)}
	}
	m.noteRequestedKeep()
}

// noteRequestedKeep stores a person's request, since the annotation goes with the Node. What a repair asks for stays stored instead.
func (m *node) noteRequestedKeep() {
	stored, request := m.Status.Retirement.Keep, personsKeep(m.Member)
	switch {
	case m.Status.Action == v1alpha1.Reboot || stored != nil && (!stored.Requested || stored.WhyNot != ""):
	case request == nil || *request == 0:
		m.Status.Retirement.Keep = nil
	default:
		m.Status.Retirement.Keep = &v1alpha1.KeepRecord{Seconds: wholeSeconds(*request), Requested: true}
	}
}

// noteKeepLost records that the instance is terminated for want of a Node, though it was to be kept.
func (m *node) noteKeepLost() {
	stored := m.Status.Retirement.Keep
	if stored == nil || stored.WhyNot != "" || stored.Since != nil && m.clock.Reached(view.TimeOf(m.Status.Deadline).Add(-deadlineLead)) {
		return
	}
	keep := *stored
	keep.WhyNot = whyDeleted
	m.Status.Retirement.Keep = &keep
}

// stopDaemons spares those of an instance that is to be kept, since whoever looks at it needs its network and its logs.
func (m retiring) stopDaemons() drain.Result {
	if keep := m.judgeKeep(new(m.Current()), true); keep == nil || keep.WhyNot != "" {
		return m.Drainer.StopDaemons(m.Member)
	}
	if !m.Drainer.ConfirmPods(m.Member) {
		return drain.Result{State: drain.Waiting, LeaveBalancers: true}
	}
	return drain.Result{State: drain.Done, LeaveBalancers: true}
}

// beginKeep follows the drain, and reports whether the instance is kept.
func (m retiring) beginKeep() bool {
	current := m.Current()
	if m.askedKeep(&current) != nil {
		m.settleReplacement()
	}
	keep := m.judgeKeep(&current, true)
	if m.Status.Retirement.Keep = keep; keep == nil || keep.WhyNot != "" {
		return false
	}
	m.enter(v1alpha1.Kept)
	keep.Since, m.Status.Deadline = m.Status.PhaseSince, nil
	kept(m).setEnd()
	m.next = kept(m).until()
	m.note = m.next
	return true
}

// kept handles the phase Kept.
type kept struct{ *node }

func (m kept) advance() {
	switch {
	case !m.staysKept():
		m.cancel()
		return
	case !m.Enforced():
		m.leaveAlone()
		return
	}
	m.progress.toldUnheld = false
	m.setEnd()
	m.next = m.until()
	timeIsUp, why := m.clock.Reached(m.Status.Deadline.Add(-deadlineLead)), m.keepObstacle(true)
	switch {
	case !timeIsUp && why == "":
		if !m.Paused() {
			m.stopNewcomers(m.Drainer.LastCallOnKept(m.Member))
		}
	case m.Paused() && m.view.Instance(m.Status.ProviderID).State != providers.Gone:
		m.next = m.WhyPaused()
	case timeIsUp && m.Status.Deadline.Time.Before(m.askedEnd()):
		m.end(whyExpired)
	case timeIsUp:
		m.end("")
	default:
		if m.holds = m.Drainer.ProtectsKept(m.Member); len(m.holds) == 0 && m.stopNewcomers(true) {
			m.end(why)
		}
	}
}

// stopNewcomers gives the pods that have landed on the node a graceful stop, if the keep is ending. It reports whether that is over.
// It is one wave, as the drain's last is, since their successors may land here too.
func (m kept) stopNewcomers(ending bool) (over bool) {
	retirement := &m.Status.Retirement
	begun := view.TimeOf(retirement.LastWaveAt).After(m.Status.PhaseSince.Time)
	switch {
	case !begun && ending && m.Drainer.HasNewcomers(m.Member):
		retirement.LastWaveAt = clock.Stamp(m.clock.Now().Add(time.Second))
		return false
	case !begun:
		return true
	case !ending && !m.Drainer.HasNewcomers(m.Member):
		// They have gone elsewhere, so the keep goes on, and the next to land get a wave of their own.
		retirement.LastWaveAt = nil
		return true
	default:
		return !ending || m.Drainer.EvictNewcomers(m.Member)
	}
}

// staysKept reports whether the node is kept, and nobody has asked to have it back.
func (m *node) staysKept() bool {
	if !m.Kept() || m.Tenure.Spec.Cancel {
		return false
	}
	_, requested := m.Node.Annotations[v1alpha1.AnnotationRetire]
	return m.Status.Reason != v1alpha1.Requested || requested || m.Node.Deleting || m.Rejoined()
}

func (m kept) cancel() {
	if m.Tenure.Spec.Cancel {
		m.Status.BackOff = &v1alpha1.BackOff{Until: *clock.Stamp(m.clock.Now().Add(cancelBackOff)), Cancelled: true}
	}
	m.callOff("it was cancelled")
}

// setEnd follows a change in the person's request, and in the node's expiry.
// A request that is removed changes nothing: only an explicit one ends a keep, since that cannot be undone.
func (m kept) setEnd() {
	// A Tenure that a person wrote may have only a phase and a deadline.
	before := *cmp.Or(m.Status.Retirement.Keep, &v1alpha1.KeepRecord{Seconds: wholeSeconds(max(0, view.TimeOf(m.Status.Deadline).Sub(m.Status.PhaseSince.Time)))})
	keep := before
	if keep.Since = cmp.Or(keep.Since, m.Status.PhaseSince); m.KeepFor != nil {
		keep.Seconds, keep.Requested = wholeSeconds(*m.KeepFor), true
	}
	m.Status.Retirement.Keep = &keep
	goneBy, known := assess.GoneBy(m.Member)
	if !known && keep.Seconds == before.Seconds && m.Status.Deadline != nil {
		return
	}
	if end := clock.Stamp(clock.Earliest(m.askedEnd(), goneBy)); !end.Equal(m.Status.Deadline) {
		m.Status.Deadline = end
		m.note = m.until()
	}
}

func (m kept) askedEnd() time.Time {
	keep := m.Status.Retirement.Keep
	return keep.Since.Add(fleet.KeepOf(keep))
}

func (m kept) until() string {
	text := "its instance is kept until " + clock.Text(m.Status.Deadline.Time)
	if m.Status.Deadline.Time.Before(m.askedEnd()) {
		text += ", when its Forceful expiry or its maxAge comes"
	}
	return text
}

// endEarly ends the keep before its time, unless that would end a protected pod.
func (m kept) endEarly(why string) {
	if m.holds = m.Drainer.ProtectsKept(m.Member); len(m.holds) == 0 {
		m.end(why)
	}
}

// end goes on to the termination. whyEarly is empty if the instance has had all its time.
func (m kept) end(whyEarly string) {
	keep := *m.Status.Retirement.Keep
	keep.WhyNot = whyEarly
	m.Status.Retirement.Keep, m.next, m.note = &keep, "", "its instance is kept no longer"
	m.beginTermination()
}

// leaveAlone is for a kept node that no enforcing pool holds. It is neither terminated nor put back in service,
// and its Tenure stays, so that the machine is not forgotten.
func (m kept) leaveAlone() {
	m.next = "no pool that enforces holds it, so its instance runs on, cordoned, until one does or you terminate it"
	if !m.progress.toldUnheld {
		m.progress.toldUnheld = true
		m.news.Events = append(m.news.Events, decision.Event{Node: m.Node, Warning: true, Reason: "StillKept", Message: m.next})
	}
}

// GiveUpKept ends one keep in each pool that keeps too many, or whose limits hold back a launch that cannot wait.
// A policy's keep goes before a person's, and an old one before a new.
func (lc *Lifecycle) GiveUpKept() {
	for _, p := range lc.pools.All() {
		all, why := lc.fleet.KeptIn(p), ""
		// An instance that is terminating will soon make room within the limits.
		freeing := func(m *fleet.Member) bool { return m.Pool == p && m.Status.Phase == v1alpha1.Terminating }
		switch pod := lc.Rooms.HeldByLimits(p); {
		case len(all) == 0 || !p.Enforces || p.Paused:
			continue
		case len(all) > v1alpha1.MaxKept:
			why = fmt.Sprintf("pool %s keeps %d instances at most, and another takes its place", p.Name, v1alpha1.MaxKept)
		case pod != nil && !slices.ContainsFunc(lc.fleet.Members, freeing):
			why = fmt.Sprintf("it counts against the limits of pool %s, which hold back a launch for pod %s", p.Name, pod)
		default:
			continue
		}
		if all = slices.DeleteFunc(slices.Clone(all), (*fleet.Member).Shifted); len(all) == 0 {
			continue
		}
		first := slices.MinFunc(all, func(a, b *fleet.Member) int {
			return cmp.Or(decision.TrueFirst(!a.KeepRequested(), !b.KeepRequested()), view.TimeOf(a.Status.PhaseSince).Compare(view.TimeOf(b.Status.PhaseSince)))
		})
		if !first.WritePending && first.StoredPhase == v1alpha1.Kept {
			kept{lc.of(first)}.endEarly(why)
		}
	}
}

// tellNotKept warns, once it is stored, that an instance is not kept as was asked.
func (lc *Lifecycle) tellNotKept(node *view.Node, before, saved *v1alpha1.Tenure) {
	keep, told := saved.Status.Retirement.Keep, view.StatusOf(before).Retirement.Keep
	if keep == nil || keep.WhyNot == "" || told != nil && told.WhyNot == keep.WhyNot {
		return
	}
	if node == nil {
		// An Event outlives its object, and is still found by the node's name.
		node = &view.Node{Name: saved.Status.NodeName, UID: saved.Status.NodeUID}
	}
	lc.news.Events = append(lc.news.Events, decision.Event{Node: node, Warning: true, Reason: "NotKept", Message: keep.Refusal()})
}

// handOver lists a kept instance, and reports whether its cordon has become the user's own.
// A release terminates nothing that has served, and must not send pods back to a broken machine.
func (m releasing) handOver() bool {
	if instance := m.instance(); !m.listed.Has(instance.ProviderID) {
		m.listed.Insert(instance.ProviderID)
		m.released.Kept = append(m.released.Kept, instance)
	}
	if m.Node == nil || !m.Node.Marks.Cordon {
		return true
	}
	m.Store.EditNode(m.Member, call.ForDrain, call.NodeEdit{DropAnnotations: []string{providers.AnnotationBorrowed}})
	return false
}
