package decision

import "github.com/tenure-project/tenure/core/api/v1alpha1"

// The ranks of the reasons: the first wins.
const (
	rankInterrupted = iota
	rankRequested
	rankExpiredForcefully
	rankUnhealthy
	rankUnreported
	rankRolled
	rankExpired
	rankDrifted
	rankEmpty
	rankUnderutilized
)

// Purpose is what a launch is for, which decides how much a failure holds it back.
type Purpose int

const (
	// ForPods is for pods that have no node, and so cannot wait long.
	ForPods Purpose = iota
	// ForRepair needs a node that works.
	ForRepair
	// ForRoll replaces a node that still works, so the new node must work and must not be due itself.
	ForRoll
)

// reasons has all that the engine needs to know to tell one reason from another.
var reasons = map[v1alpha1.Reason]struct {
	rank    int
	purpose Purpose
}{
	v1alpha1.Interrupted:   {rankInterrupted, ForPods},
	v1alpha1.Requested:     {rankRequested, ForRepair},
	v1alpha1.Scheduled:     {rankRolled, ForRoll},
	v1alpha1.Unhealthy:     {rankUnhealthy, ForRepair},
	v1alpha1.Expired:       {rankExpired, ForRoll},
	v1alpha1.Drifted:       {rankDrifted, ForRoll},
	v1alpha1.Empty:         {rankEmpty, ForRoll},
	v1alpha1.Underutilized: {rankUnderutilized, ForRoll},
}

// Rank orders findings: the lowest goes first.
func (f *Finding) Rank() int {
	switch {
	case f.JudgedAs() == v1alpha1.Expired && f.Mode == v1alpha1.Forceful:
		return rankExpiredForcefully
	case f.Unreported():
		return rankUnreported
	case f.Roll:
		return rankRolled
	default:
		return reasons[f.Reason].rank
	}
}

// Purpose is that of a launch that replaces a node retired for this finding.
func (f *Finding) Purpose() Purpose {
	if f.Unreported() {
		return ForRoll
	}
	if known, found := reasons[f.JudgedAs()]; found {
		return known.purpose
	}
	return ForRepair
}

// PurposeOf is that of a launch for the retirement under way.
func PurposeOf(status *v1alpha1.TenureStatus) Purpose {
	return (&Finding{Reason: status.Reason, Mode: status.Mode, Roll: status.Retirement.Roll}).Purpose()
}
