package engine

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/window"
)

// share is a count of nodes, or a percentage of a pool.
type share struct {
	amount  int
	percent bool
}

var (
	defaultBudget        = share{10, true}
	defaultCatchUpBudget = share{25, true}
)

// shareOf reads a value that has passed validation.
func shareOf(value *intstr.IntOrString) share {
	digits, percent := strings.CutSuffix(value.String(), "%")
	amount, _ := strconv.Atoi(digits)
	return share{amount, percent}
}

func (s share) of(nodes int) int {
	if s.percent {
		return (s.amount*nodes + 99) / 100
	}
	return s.amount
}

type budget struct {
	share
	reasons []v1alpha1.Reason
	// window is nil for a budget that always applies.
	window  *window.Window
	outside bool
}

type budgets struct {
	all     []budget
	catchUp share
}

// budgetsOf reads a spec that has passed validation.
func budgetsOf(spec v1alpha1.PoolSpec) budgets {
	b := budgets{catchUp: defaultCatchUpBudget}
	if spec.CatchUpBudget != nil {
		b.catchUp = shareOf(spec.CatchUpBudget)
	}
	for _, given := range spec.Budgets {
		next := budget{share: shareOf(given.Nodes), reasons: given.Reasons, outside: given.Applies == v1alpha1.Outside}
		if given.Schedule != "" {
			next.window, _ = window.Parse(given.Schedule, given.TimeZone, given.Duration.Or(0))
		}
		b.all = append(b.all, next)
	}
	return b
}

// at returns how many nodes may be disrupted for a reason, and when that may next change.
func (b budgets) at(t time.Time, reason v1alpha1.Reason, nodes int) (allowed int, next time.Time) {
	allowed = -1
	for _, budget := range b.all {
		if !budget.covers(reason) {
			continue
		}
		if budget.window != nil {
			open, changes := budget.window.At(t)
			if next = Earliest(next, changes); open == budget.outside {
				continue
			}
		}
		if allowed < 0 || budget.of(nodes) < allowed {
			allowed = budget.of(nodes)
		}
	}
	if allowed < 0 {
		allowed = defaultBudget.of(nodes)
	}
	return allowed, next
}

// count is how many nodes may go at once for a reason, leaving aside the budgets that allow none.
func (b budgets) count(reason v1alpha1.Reason, nodes int) int {
	least, always := math.MaxInt, false
	for _, budget := range b.all {
		if budget.covers(reason) && budget.amount > 0 {
			least, always = min(least, budget.of(nodes)), always || budget.window == nil
		}
	}
	if !always {
		least = min(least, defaultBudget.of(nodes))
	}
	return max(1, least)
}

func (b budget) covers(reason v1alpha1.Reason) bool {
	return len(b.reasons) == 0 || slices.Contains(b.reasons, reason)
}

// maxWindowEdges bounds the work of listing windows. Those beyond it are listed when they are nearer.
const maxWindowEdges = 5000

// windows lists the stretches in which a reason is allowed, from the one that is open now until one that ends after a time.
func (b budgets) windows(now, until time.Time, reason v1alpha1.Reason) []stretch {
	var windows []stretch
	var opens time.Time
	// A window that opened longer ago than this is taken to have opened then.
	t := now.Add(-24 * time.Hour)
	for range maxWindowEdges {
		allowed, next := b.at(t, reason, 1)
		switch {
		case allowed > 0:
			opens = Earliest(opens, t)
		case t.After(now) && !opens.IsZero():
			windows, opens = append(windows, stretch{opens, t}), time.Time{}
		default:
			opens = time.Time{}
		}
		if next.IsZero() || t.After(until) {
			break
		}
		t = next
	}
	if opens = cmp.Or(opens, t); len(windows) > 0 && opens.Before(until) {
		// What lies beyond is open, or not known yet. Either way it is no reason to use an earlier window.
		windows = append(windows, stretch{opens, until.AddDate(100, 0, 0)})
	}
	return windows
}

// allowance is what a pool's budgets allow for one reason.
type allowance struct {
	nodes int
	// opensAt is when an allowance of zero ends, if that is in sight.
	opensAt time.Time
}

// maxWindowsAhead bounds the search for the end of an allowance of zero.
const maxWindowsAhead = 100
