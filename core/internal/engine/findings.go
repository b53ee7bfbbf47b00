package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/providers"
)

// noGrace is the grace period of a verdict or a pool that states none.
const noGrace time.Duration = -1

// noticeLapses is how long after its time a notice is dropped if the instance is still there.
const noticeLapses = time.Hour

var modes = []v1alpha1.Mode{v1alpha1.Graceful, v1alpha1.Eventual, v1alpha1.Forceful}

func strength(mode v1alpha1.Mode) int { return slices.Index(modes, mode) }

// The ranks of the reasons: the first wins.
const (
	rankInterrupted = iota
	rankRequested
	rankExpiredForcefully
	rankUnhealthy
	rankExpired
	rankDrifted
	rankEmpty
	rankUnderutilized
)

// Nodes that must go start before consolidation is planned, so that it counts on none of them.
var (
	mustGo = []int{rankInterrupted, rankRequested, rankExpiredForcefully, rankUnhealthy, rankExpired, rankDrifted}
	mayGo  = []int{rankEmpty, rankUnderutilized}
)

func (f *Finding) rank() int {
	switch f.Reason {
	case v1alpha1.Interrupted:
		return rankInterrupted
	case v1alpha1.Requested:
		return rankRequested
	case v1alpha1.Unhealthy:
		return rankUnhealthy
	case v1alpha1.Expired:
		if f.Mode == v1alpha1.Forceful {
			return rankExpiredForcefully
		}
		return rankExpired
	case v1alpha1.Drifted:
		return rankDrifted
	case v1alpha1.Empty:
		return rankEmpty
	default:
		return rankUnderutilized
	}
}

// asksCandidateHook reports whether the candidate hook has a say, and so whether the node can be a Candidate for it.
func (f *Finding) asksCandidateHook() bool { return f.rank() >= rankExpired }

// assess finds each node's reasons to go, and what vetoes or holds each one.
func (s *step) assess() {
	rescheduled := s.planLifetimes()
	for _, m := range s.members {
		if m.held() {
			s.assessNode(m)
		}
	}
	for _, name := range rescheduled {
		s.watch(name)
	}
	// Whether a replacement is surplus depends on what was found for the node that it replaces.
	for _, m := range s.members {
		if m.held() {
			s.findSurplus(m)
		}
	}
}

func (s *step) assessNode(m *member) {
	m.verdicts = s.policies.Verdicts(m.node.Name)
	s.noteFailures(m)
	s.findInterruption(m)
	s.findRequest(m)
	if m.verdicts != nil {
		s.findRepair(m)
		s.findExpiry(m)
	}
	s.findDrift(m)
	s.fillIn(m)
}

// add files a finding as due or foreseen.
func (s *step) add(m *member, f Finding) {
	f.Action = cmp.Or(f.Action, v1alpha1.Replace)
	f.Grace = m.pool.graceWith(f.Grace)
	if f.Action == v1alpha1.Replace && f.Reason == v1alpha1.Unhealthy && m.surplusLaunch() {
		// The node that it was to replace gets another, so nothing makes up for this one.
		f.Action = v1alpha1.Remove
	}
	byRank := func(a, b Finding) int { return a.rank() - b.rank() }
	if f.At.After(s.now) {
		m.recheck(f.At)
		m.foreseen = append(m.foreseen, f)
		slices.SortStableFunc(m.foreseen, byRank)
		return
	}
	f.BlockedBy = s.standingBlockers(m, &f)
	m.due = append(m.due, f)
	slices.SortStableFunc(m.due, byRank)
}

// graceWith is the shortest grace period that the verdicts or the pool state, and the default if none does.
func (p *pool) graceWith(verdicts time.Duration) time.Duration {
	if grace := shortest(verdicts, p.grace); grace != noGrace {
		return grace
	}
	return DefaultGracePeriod
}

func shortest(a, b time.Duration) time.Duration {
	if a == noGrace || b != noGrace && b < a {
		return b
	}
	return a
}

func graceOf(seconds *int64) time.Duration {
	if seconds == nil {
		return noGrace
	}
	// A century is as good as for ever, and cannot overflow.
	return time.Duration(min(*seconds, 100*365*86400)) * time.Second
}

// outdated reports whether a verdict that the finding rests on is being worked out anew.
func (m *member) outdated(f *Finding) bool {
	if f.rank() <= rankRequested {
		return false
	}
	v := m.verdicts
	return v == nil || f.Reason == v1alpha1.Unhealthy && v.Repair.Outdated ||
		f.Reason == v1alpha1.Expired && v.Expiration.Outdated || f.asksCandidateHook() && v.Candidate.Outdated
}

func (s *step) findInterruption(m *member) {
	f := Finding{Reason: v1alpha1.Interrupted, Mode: v1alpha1.Forceful, Grace: noGrace}
	instance := s.view.Instance(m.node.ProviderID)
	if s.instanceEnded(instance.ID) {
		f.goneAt, f.Why = s.now, "its instance is "+strings.ToLower(string(instance.State))
		s.add(m, f)
		return
	}
	if heard, found := s.notices[m.node.ProviderID]; found && (m.status.Notice == nil || stamp(heard.At).Before(&m.status.Notice.At)) {
		m.status.Notice = &v1alpha1.Notice{At: *stamp(heard.At), Why: heard.Why}
	}
	if m.status.Notice != nil && !m.underway() && s.now.Sub(m.status.Notice.At.Time) > noticeLapses {
		m.status.Notice = nil
	}
	notice := instance.Notice
	if stored := m.status.Notice; stored != nil && (notice == nil || stored.At.Time.Before(notice.At)) {
		notice = &providers.Notice{At: stored.At.UTC(), Why: stored.Why}
	}
	if notice == nil {
		return
	}
	f.Grace = m.pool.graceWith(noGrace)
	f.goneAt, f.At = notice.At.UTC(), notice.At.UTC().Add(-f.Grace)
	f.Why = fmt.Sprintf("its instance will be taken away at %s: %s", text(notice.At), cmp.Or(notice.Why, "the provider gave notice"))
	s.add(m, f)
}

func (s *step) findRequest(m *member) {
	f := Finding{Reason: v1alpha1.Requested, Grace: noGrace}
	if value, asked := m.node.Annotations[v1alpha1.AnnotationRetire]; asked {
		if at := slices.IndexFunc(modes, func(mode v1alpha1.Mode) bool { return strings.EqualFold(string(mode), value) }); at >= 0 {
			f.Mode, f.Why = modes[at], "its retirement was asked for"
		} else {
			m.warnings = append(m.warnings, fmt.Sprintf("node %s: annotation %s: %q is passed over: give Graceful, Eventual or Forceful",
				m.node.Name, v1alpha1.AnnotationRetire, value))
		}
	}
	if m.deletedByHand() && f.Mode != v1alpha1.Forceful {
		f.Mode, f.Why = v1alpha1.Eventual, "its Node was deleted"
	}
	if f.Mode != "" {
		s.add(m, f)
	}
}

// noteFailures makes sure that a failed plugin is seen: in the warnings, the pool's conditions and an Event.
func (s *step) noteFailures(m *member) {
	if m.verdicts == nil {
		return
	}
	failures := slices.Concat(failuresOf(m.verdicts.Repair), failuresOf(m.verdicts.Expiration), failuresOf(m.verdicts.Candidate))
	for _, failure := range failures {
		m.warnings = append(m.warnings, fmt.Sprintf("node %s: %s", m.node.Name, failure))
	}
	all := strings.Join(failures, "; ")
	if all != "" && m.pool.failing != nil {
		m.pool.failing[m.node.Name] = all
	}
	// A message may differ from try to try, so only the start of a run of failures is told.
	if all != "" && m.toldFailure == "" {
		s.out.Events = append(s.out.Events, Event{Node: m.node, Warning: true, Reason: "PolicyFailed", Message: all})
	}
	m.toldFailure = all
}

func failuresOf[V any](hook Hook[V]) []string {
	var failures []string
	for _, answer := range hook.Answers {
		if answer.Err != nil {
			failures = append(failures, answer.Err.Error())
		}
	}
	return failures
}

func addDecider(deciders []v1alpha1.Decider, by v1alpha1.Decider) []v1alpha1.Decider {
	at, found := slices.BinarySearchFunc(deciders, by, func(a, b v1alpha1.Decider) int { return strings.Compare(a.Plugin, b.Plugin) })
	if found {
		return deciders
	}
	return slices.Insert(deciders, at, by)
}
