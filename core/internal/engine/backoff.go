package engine

import (
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

const (
	// cancelLasts is how long a cancelled node is left alone: time enough to mend its policy or to veto it.
	cancelLasts = time.Hour
	// maxBackOff is the longest wait, in Waits.StuckDrain, before a stuck drain is tried again.
	maxBackOff = 16
	// maxBackOffUndrained is that for a retirement that moved no pod. Its next try costs less, and its node may be broken.
	maxBackOffUndrained = 8
	// triesCountFor is how long after its back-off a try is held against the next.
	triesCountFor = 24 * time.Hour
)

// nextBackOff doubles the wait with each try, so that nothing starts and is called off in a loop.
func nextBackOff(last *v1alpha1.BackOff, first, longest time.Duration, now time.Time) *v1alpha1.BackOff {
	next := &v1alpha1.BackOff{Tries: 1}
	if last != nil && now.Sub(last.Until.Time) < triesCountFor {
		next.Tries += last.Tries
	}
	next.Until = *stamp(now.Add(doubled(first, int(next.Tries), longest)))
	return next
}

// backOffFrom is for a retirement that is called off before its drain.
func (s *step) backOffFrom(m *member, why string, noRoom bool) {
	first := s.waits.FailurePause
	if m.status.Reason.Consolidates() {
		// The next plan may find it a replacement instead.
		first = s.waits.Consolidate
	}
	next := nextBackOff(m.status.BackOff, first, maxBackOffUndrained*s.waits.StuckDrain, s.now)
	next.Reason, next.Mode, next.Why, next.NoRoom, next.PoolGeneration = m.status.Reason, m.status.Mode, why, noRoom, m.pool.generation()
	m.status.BackOff = next
}

func (s *step) backOff(m *member, f *Finding) []Blocker {
	b := m.status.BackOff
	if b == nil || !s.now.Before(b.Until.Time) {
		return nil
	}
	blocker := Blocker{Kind: BackOff, Name: m.node.Name, Until: b.Until.UTC()}
	sameReason := b.Reason == f.Reason || b.Reason.Consolidates() && f.Reason.Consolidates()
	switch {
	case b.Cancelled && f.Reason != v1alpha1.Requested:
		blocker.Why, blocker.keeps = "its last retirement was cancelled", true
	case b.Cancelled || f.Mode == v1alpha1.Forceful:
		return nil
	case b.Reason == "" && f.Mode == v1alpha1.Graceful:
		blocker.Why = "its last drain was stuck"
	case b.PoolGeneration != m.pool.generation(), strength(f.Mode) > strength(b.Mode), s.down(m.node) && !s.doubted(m, f):
		// The next try will not go as the last did.
		return nil
	case b.NoRoom && (sameReason || f.Action == v1alpha1.Replace && !b.Reason.Consolidates()):
		blocker.Kind, blocker.Name, blocker.Why = NoRoom, m.pool.name, b.Why
	case sameReason:
		blocker.Why = "its last retirement was called off, since " + b.Why
	default:
		return nil
	}
	return []Blocker{blocker}
}
