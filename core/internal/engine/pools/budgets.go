package pools

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/window"
)

// Share is a count of nodes, or a percentage of a pool.
type Share intstr.IntOrString

var (
	defaultBudget        = Share(intstr.FromString("10%"))
	defaultCatchUpBudget = Share(intstr.FromString("25%"))
)

// Of is the share of that many nodes. It rounds up, so that a percentage of a small pool still allows one node.
// It ignores errors, since the value has passed validation.
func (s Share) Of(nodes int) int {
	value := intstr.IntOrString(s)
	if value.Type == intstr.String && !strings.HasSuffix(value.StrVal, "%") {
		return value.IntValue()
	}
	count, _ := intstr.GetScaledValueFromIntOrPercent(&value, nodes, true)
	return count
}

type budget struct {
	Share
	reasons []v1alpha1.Reason
	// window is nil for a budget that always applies.
	window  *window.Window
	outside bool
}

// Budgets say how many of a pool's nodes may be disrupted at once, and when.
type Budgets struct {
	all     []budget
	CatchUp Share
}

// budgetsOf reads a spec that has passed validation.
func budgetsOf(spec v1alpha1.PoolSpec) Budgets {
	b := Budgets{CatchUp: defaultCatchUpBudget}
	if spec.CatchUpBudget != nil {
		b.CatchUp = Share(*spec.CatchUpBudget)
	}
	for _, given := range spec.Budgets {
		next := budget{Share: Share(*given.Nodes), reasons: given.Reasons, outside: given.Applies == v1alpha1.Outside}
		if given.Schedule != "" {
			next.window, _ = window.Parse(given.Schedule, given.TimeZone, given.Duration.Or(0))
		}
		b.all = append(b.all, next)
	}
	return b
}

// At returns how many nodes may be disrupted for a reason, and when that may next change.
func (b Budgets) At(t time.Time, reason v1alpha1.Reason, nodes int) (allowed int, next time.Time) {
	allowed = -1
	for _, budget := range b.all {
		if !budget.covers(reason) {
			continue
		}
		if budget.window != nil {
			open, changes := budget.window.At(t)
			if next = clock.Earliest(next, changes); open == budget.outside {
				continue
			}
		}
		if allowed < 0 || budget.Of(nodes) < allowed {
			allowed = budget.Of(nodes)
		}
	}
	if allowed < 0 {
		allowed = defaultBudget.Of(nodes)
	}
	return allowed, next
}

// Count is how many nodes may go at once for a reason, at any time of day. It ignores the budgets that allow none.
func (b Budgets) Count(reason v1alpha1.Reason, nodes int) int {
	least, always := math.MaxInt, false
	for _, budget := range b.all {
		if budget.covers(reason) && budget.Of(1) > 0 {
			least, always = min(least, budget.Of(nodes)), always || budget.window == nil
		}
	}
	if !always {
		least = min(least, defaultBudget.Of(nodes))
	}
	return max(1, least)
}

func (b budget) covers(reason v1alpha1.Reason) bool {
	return len(b.reasons) == 0 || slices.Contains(b.reasons, reason)
}

// Window is a time in which the budgets allow a reason.
type Window struct{ Opens, Closes time.Time }

// maxWindowEdges bounds the work of listing windows. Those beyond it are listed when they are nearer.
const maxWindowEdges = 5000

// Windows lists the windows in which a reason is allowed, from now to until. It starts with the window that is open now, if any.
func (b Budgets) Windows(now, until time.Time, reason v1alpha1.Reason) []Window {
	var windows []Window
	var opens time.Time
	// A window that opened longer ago than this is taken to have opened then.
	t := now.Add(-24 * time.Hour)
	for range maxWindowEdges {
		allowed, next := b.At(t, reason, 1)
		switch {
		case allowed > 0:
			opens = clock.Earliest(opens, t)
		case t.After(now) && !opens.IsZero():
			windows, opens = append(windows, Window{opens, t}), time.Time{}
		default:
			opens = time.Time{}
		}
		if next.IsZero() || t.After(until) {
			break
		}
		t = next
	}
	if opens = cmp.Or(opens, t); len(windows) > 0 && opens.Before(until) {
		// The time after the last window is open, or not known yet. It counts as open, so that no node goes early to catch an earlier window.
		windows = append(windows, Window{opens, until.AddDate(100, 0, 0)})
	}
	return windows
}
