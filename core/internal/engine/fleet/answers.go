package fleet

import (
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/sdk"
)

// This file says which plugins' answers a finding must wait for.

// Outdated reports whether the finding rests on a plugin, or a provider, whose new answer has not come yet.
func (m *Member) Outdated(f *decision.Finding) bool {
	v := m.Verdicts
	switch {
	case m.AwaitsProvider(f):
		return true
	case f.Reason == v1alpha1.Interrupted, f.Reason == v1alpha1.Requested && f.Mode == v1alpha1.Forceful:
		return false
	case v == nil:
		return true
	case f.Reason == v1alpha1.Unhealthy && m.repairOutdated(f), f.Reason == v1alpha1.Expired && v.Expiration.Outdated:
		return true
	case f.AsksCandidateHook():
		return v.Candidate.Outdated
	default:
		return slices.ContainsFunc(v.Candidate.Answers, func(a decision.Answer[sdk.CandidateVerdict]) bool { return a.Outdated && m.MayHold(a.Powers, f) })
	}
}

// AwaitsProvider reports whether the finding rests on maintenance that an earlier process stored, and that may have been moved or withdrawn since;
// or whether a zonal shift that this process has yet to hear of could hold it. If the provider cannot be asked, what is stored stands.
func (m *Member) AwaitsProvider(f *decision.Finding) bool {
	return !m.Pool.Polled && (f.ForMaintenance() || m.Pool.HasShifts && f.Reason != v1alpha1.Interrupted) &&
		m.Pool.InstancesErr == nil && m.Pool.Source != nil && m.Pool.Fault == nil
}

// repairOutdated does not wait for a plugin that may not put the repair off, unless the repair rests on such plugins alone.
func (m *Member) repairOutdated(f *decision.Finding) bool {
	answers := m.Verdicts.Repair.Answers
	standsAlone := slices.ContainsFunc(answers, func(a decision.Answer[sdk.RepairVerdict]) bool {
		return a.AllowHoldNotReady && slices.Contains(f.DecidedBy, a.By)
	})
	if !standsAlone || !m.NotReadyDue {
		return m.Verdicts.Repair.Outdated
	}
	return slices.ContainsFunc(answers, func(a decision.Answer[sdk.RepairVerdict]) bool { return a.Outdated && m.MayPutOff(a.Powers, f) })
}

// MayPutOff reports whether a plugin may delay the finding at all. Only the repair of a NotReady node takes a grant.
func (m *Member) MayPutOff(p decision.Powers, f *decision.Finding) bool {
	return p.AllowHoldNotReady || !m.NotReadyDue || f.Reason != v1alpha1.Unhealthy || f.Unreported()
}

// MayHold reports whether a candidate plugin could hold the finding, whatever it says just now.
func (m *Member) MayHold(p decision.Powers, f *decision.Finding) bool {
	return m.MayPutOff(p, f) && slices.ContainsFunc(f.HeldAs(), p.MayHold)
}

// MayBeStopped reports whether a plugin could stop the finding's drain, and whether such a plugin has yet to answer.
func (m *Member) MayBeStopped(f *decision.Finding) (possible, outdated bool) {
	if m.Verdicts == nil {
		return true, true
	}
	for _, a := range m.Verdicts.Candidate.Answers {
		if a.StopsDrains && m.MayHold(a.Powers, f) {
			possible, outdated = true, outdated || a.Outdated
		}
	}
	return possible, outdated
}
