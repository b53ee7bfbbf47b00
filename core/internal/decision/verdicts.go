package decision

import (
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/sdk"
)

// Verdicts is what a node's policies said, hook by hook.
type Verdicts struct {
	Repair     Hook[sdk.RepairVerdict]
	Expiration Hook[sdk.ExpirationVerdict]
	Candidate  Hook[sdk.CandidateVerdict]
}

// Hook is the answers of all of a pool's plugins on one hook.
type Hook[V any] struct {
	Answers []Answer[V]
	// Outdated means that the input has changed and a new answer is on its way.
	// Nothing starts, and nothing is called off, because of an outdated answer.
	Outdated bool
}

// Answer is one plugin's verdicts, or its failure.
type Answer[V any] struct {
	By       v1alpha1.Decider
	Verdicts []V
	Err      error
	// Conditions are those that the plugin's manifest lists. If its repair hook fails, only their fallbacks are dropped. Empty means all.
	Conditions []string
}

// Policies gives the engine the latest verdicts. Its methods call no plugin.
type Policies interface {
	// Verdicts returns nil until a node's policies have been asked. What it returns is never changed.
	Verdicts(node string) *Verdicts
	// Changed returns the nodes whose verdicts changed since it was last called.
	Changed() []string
	// Faults says what is wrong with a pool's entries: an unknown plugin, a missing hook, refused settings.
	Faults(pool string) []error
}

// MightName reports whether a repair plugin has failed that could have given a verdict on the condition.
func MightName(hook Hook[sdk.RepairVerdict], condition string) bool {
	return slices.ContainsFunc(hook.Answers, func(answer Answer[sdk.RepairVerdict]) bool {
		return answer.Err != nil && (len(answer.Conditions) == 0 || slices.Contains(answer.Conditions, condition))
	})
}
