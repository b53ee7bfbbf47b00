package pools

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// A budget with a window reads as "only then", but by default it is one more limit in those hours, and says nothing of the rest.

// Budgeted are the reasons that can wait for a budget.
var Budgeted = []v1alpha1.Reason{
	v1alpha1.Requested, v1alpha1.Scheduled, v1alpha1.Unhealthy, v1alpha1.Expired, v1alpha1.Drifted, v1alpha1.Empty, v1alpha1.Underutilized,
}

func (p *Pool) budgetWarnings() (warnings []problem) {
	for _, mistake := range p.Budgets.mistakes {
		warnings = append(warnings, problem{"WindowWithoutEffect", mistake})
	}
	if c := p.census; c.Unlabelled != "" {
		warnings = append(warnings, problem{"MissingTopologyLabel", fmt.Sprintf(
			"spec.budgets: nodes such as %s lack the label %s, so they count as one value and go one at a time: label them, or mend topologyKey", c.Unlabelled, c.MissingLabel)})
	}
	return warnings
}

func (b Budgets) findMistakes() (mistakes []string) {
	for i, one := range b.all {
		if mistake := b.mistakeIn(one); mistake != "" {
			mistakes = append(mistakes, fmt.Sprintf("spec.budgets[%d]: %s", i, mistake))
		}
	}
	return mistakes
}

// mistakeIn says why a budget that allows nodes in a window does not confine them to it, if it is plainly meant to.
func (b Budgets) mistakeIn(one budget) string {
	if one.window == nil || one.applies == v1alpha1.Outside || one.Closed() {
		return ""
	}
	reasons := slices.DeleteFunc(slices.Clone(Budgeted), func(reason v1alpha1.Reason) bool { return !one.Covers(reason) })
	// forEach reports whether each of the budget's reasons has a budget with no window that passes the test.
	forEach := func(test func(Limit) bool) bool {
		return len(reasons) > 0 && !slices.ContainsFunc(reasons, func(reason v1alpha1.Reason) bool {
			return !slices.ContainsFunc(b.all, func(other budget) bool { return other.window == nil && other.Covers(reason) && test(other.Limit) })
		})
	}
	// A pool that closes some hours to these reasons has already said when they may go.
	confined := slices.ContainsFunc(b.all, func(other budget) bool {
		return other.window != nil && (other.Closed() || other.applies == v1alpha1.Only) && slices.ContainsFunc(reasons, other.Covers)
	})
	switch {
	case forEach(Limit.Closed):
		return "its window never opens, since the smallest budget holds and another allows no node at any time: remove that one, and give this one applies: Only"
	case confined:
		return ""
	case slices.ContainsFunc(reasons, b.fallsToDefault):
		return "nodes also go outside its window, where no budget applies and so 10% does: give applies: Only to keep them to the window, " +
			"or add a budget with applies: Outside for the other hours"
	case forEach(one.addsNothingTo):
		return "its window has no effect, since the smallest budget holds and another allows no more at any time: give applies: Only to keep nodes to the window, " +
			"or give the other one this window and applies: Outside"
	case slices.Equal(reasons, []v1alpha1.Reason{v1alpha1.Unhealthy}) && !slices.ContainsFunc(b.all, statesRepairsOutside):
		return "repairs also start outside its window: give applies: Only to keep them to it, or add a budget for Unhealthy with applies: Outside"
	default:
		return ""
	}
}

func statesRepairsOutside(b budget) bool {
	return b.applies != v1alpha1.During && slices.Contains(b.reasons, v1alpha1.Unhealthy)
}

// fallsToDefault reports whether there is a time at which no budget applies to the reason.
func (b Budgets) fallsToDefault(reason v1alpha1.Reason) bool {
	// Any date will do, and a fixed one keeps the pool's condition from changing.
	t := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
	for range edgesSampled {
		limits, next := b.stated(t, reason)
		if len(limits) == 0 || next.IsZero() {
			return len(limits) == 0
		}
		t = next
	}
	return false
}

// edgesSampled is enough for a week of a few daily windows.
const edgesSampled = 64

// addsNothingTo reports whether the other limit is at least as tight, in a pool of any size.
func (l Limit) addsNothingTo(other Limit) bool {
	sameCount := l.TopologyKey == other.TopologyKey || other.TopologyKey == "" && l.Of(1) >= other.Of(largestPool)
	if !sameCount || l.Interval > other.Interval || l.MaxDomains > 0 && (other.MaxDomains == 0 || l.MaxDomains < other.MaxDomains) {
		return false
	}
	return l.Of(1) >= other.Of(1) && l.Of(largestPool) >= other.Of(largestPool)
}

// largestPool is the most nodes that Kubernetes supports.
const largestPool = 5000
