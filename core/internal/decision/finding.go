// Package decision has the values that the parts of the engine pass to each other and to its drivers:
// what the policies said, why a node should go, what blocks it, and the report. It holds no state.
package decision

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// Finding is one reason for a node to go.
type Finding struct {
	Reason v1alpha1.Reason
	Action v1alpha1.Action
	Mode   v1alpha1.Mode
	// At is when it fell or falls due, and zero for a reason that has no time.
	At        time.Time
	Grace     time.Duration
	DecidedBy []v1alpha1.Decider
	Why       string
	BlockedBy []Blocker
	// Saving is the node's share of what a consolidation saves an hour, and 0 where prices are not known.
	Saving float64

	// Condition and Priority are a repair's.
	Condition string
	Priority  int
	// Keep is how long a repair asks that the instance be kept after its drain.
	Keep time.Duration
	// GoneAt is an interruption's own deadline.
	GoneAt time.Time
	// LatestAt is set on a Forceful expiry that starts early, and is its verdict's own time.
	LatestAt time.Time
	// Roll marks scheduled maintenance, and a request that is one of many, or has a date, or is for a reboot. It is judged as an expiry is.
	// By is the date of the request or the maintenance, if any.
	Roll bool
	By   time.Time
	// Outlook is set on a roll, in a preview only.
	Outlook Outlook
	// Place is, for a consolidation, the node's place in the plan.
	Place int
	// Surplus marks a replacement that turned out not to be needed.
	Surplus bool
}

// Outlook is what lies ahead of a node in a roll, beyond what blocks it now.
type Outlook struct {
	// NoWindow means that the budgets have no place for it at any time that it can wait for.
	NoWindow bool
	// Hurried means that the date is too near for each node to have its gates' whole timeouts before it is forced.
	Hurried bool
	// LongGates names its gates, if they may take longer than a forced retirement gives them.
	LongGates []string
}

// AsksCandidateHook reports whether all of the candidate hook applies to this finding, and not just the holds that name
// its reason. Only such a finding can make a node a Candidate.
func (f *Finding) AsksCandidateHook() bool { return f.Rank() >= rankRolled }

// JudgedAs is the reason whose vetoes and candidate verdicts apply to the finding.
func (f *Finding) JudgedAs() v1alpha1.Reason {
	if f.Roll {
		return v1alpha1.Expired
	}
	return f.Reason
}

// HeldAs lists the reasons whose holds apply to the finding.
func (f *Finding) HeldAs() []v1alpha1.Reason {
	switch {
	case f.Mode == v1alpha1.Forceful:
		return nil
	case f.Roll:
		return []v1alpha1.Reason{v1alpha1.Expired, f.Reason}
	default:
		return []v1alpha1.Reason{f.Reason}
	}
}

// Unreported reports whether this is a repair for a fault that the node does not report, from a plugin that may not override pods.
func (f *Finding) Unreported() bool {
	return f.Reason == v1alpha1.Unhealthy && f.Mode == v1alpha1.Graceful
}

// PlannedReboot reports whether this is a reboot that was asked for, and not a repair.
func (f *Finding) PlannedReboot() bool {
	return f.Reason == v1alpha1.Requested && f.Action == v1alpha1.Reboot
}

// ForMaintenance reports whether the node goes for its provider's scheduled maintenance: in good time, or interrupted at the last moment.
func (f *Finding) ForMaintenance() bool { return !f.By.IsZero() && f.Reason != v1alpha1.Requested }

// ReplacesInRoll reports whether this is an expiry, a drift or a roll's request that replaces the node.
func (f *Finding) ReplacesInRoll() bool {
	return f.Action == v1alpha1.Replace && f.Purpose() == ForRoll && !f.Reason.Consolidates() && !f.Unreported()
}

// MeetsDate reports whether this is the force that a maxAge or a request's date calls for.
func (f *Finding) MeetsDate() bool { return f.Rank() == rankExpiredForcefully }

// Early reports whether this is a Forceful expiry that starts ahead of its time.
func (f *Finding) Early() bool { return !f.LatestAt.IsZero() }

// lateAfter is the least delay that counts as late. Without it, a tiny grace period would make every node late.
const lateAfter = 30 * time.Second

// Late reports whether a Forceful expiry's deadline passed before it could start, so that hurrying can no longer meet it.
func (f *Finding) Late(now time.Time) bool {
	return f.MeetsDate() && !f.Early() && !now.Before(f.At.Add(max(f.Grace, lateAfter)))
}

// DelayedByPause reports whether a Forceful expiry has been due for a while since a pause began. pausedAt is zero if there was none.
// That time is not taken from its grace period, so it too can no longer meet its deadline.
func (f *Finding) DelayedByPause(pausedAt, now time.Time) bool {
	return f.MeetsDate() && !f.Early() && !pausedAt.IsZero() && min(now.Sub(pausedAt), now.Sub(f.At)) >= lateAfter
}

// Block adds to what holds the finding back.
func (f *Finding) Block(blockers ...Blocker) { f.BlockedBy = append(f.BlockedBy, blockers...) }

// LacksRoom reports whether NoRoom is among its blockers.
func (f *Finding) LacksRoom() bool {
	return slices.ContainsFunc(f.BlockedBy, func(b Blocker) bool { return b.Kind == NoRoom })
}

// NoGrace is the grace period of a verdict or a pool that states none.
const NoGrace time.Duration = -1

// DefaultGracePeriod applies when neither a verdict nor the pool states one.
const DefaultGracePeriod = time.Hour

// Shortest returns the shorter of two grace periods, either of which may be NoGrace.
func Shortest(a, b time.Duration) time.Duration {
	if a == NoGrace || b != NoGrace && b < a {
		return b
	}
	return a
}

// GraceOf reads a grace period that may be left out.
func GraceOf(seconds *int64) time.Duration {
	if seconds == nil {
		return NoGrace
	}
	// A century is as good as for ever, and cannot overflow.
	return time.Duration(min(*seconds, 100*365*86400)) * time.Second
}

// Modes are in order of strength.
var Modes = []v1alpha1.Mode{v1alpha1.Graceful, v1alpha1.Eventual, v1alpha1.Forceful}

// Strength is higher the more a mode overrides.
func Strength(mode v1alpha1.Mode) int { return slices.Index(Modes, mode) }
