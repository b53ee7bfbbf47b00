package pools

import (
	"cmp"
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

// Limit is what one budget allows while it is in force.
type Limit struct {
	Share
	// TopologyKey is empty for a limit on the whole pool, and MaxDomains is 0 if any number of its values may be disrupted.
	TopologyKey string
	MaxDomains  int
	Interval    time.Duration
	reasons     []v1alpha1.Reason
}

// Covers reports whether the limit applies to a reason.
func (l Limit) Covers(reason v1alpha1.Reason) bool {
	return len(l.reasons) == 0 || slices.Contains(l.reasons, reason)
}

// Closed reports whether the limit allows no node, however large the pool.
func (l Limit) Closed() bool { return l.Of(1) == 0 }

// In is how many nodes may be disrupted in a domain: those with one value of TopologyKey. The nodes that lack
// the label go one at a time, or a misspelt key would make "a whole rack at once" mean the whole pool.
func (l Limit) In(domain string, nodes int) int {
	if l.TopologyKey == "" {
		return l.Of(nodes)
	}
	if domain == "" {
		return min(1, l.Of(1))
	}
	return l.Of(max(1, nodes))
}

// Limits all hold at once.
type Limits []Limit

// Closed reports whether no node may start.
func (ls Limits) Closed() bool { return slices.ContainsFunc(ls, Limit.Closed) }

type budget struct {
	Limit
	// window is nil for a budget that always applies.
	window  *window.Window
	applies v1alpha1.Applies
}

// Budgets say how many of a pool's nodes may be disrupted at once, and when.
type Budgets struct {
	all     []budget
	CatchUp Share
	// TopologyKeys are the labels that any of them counts by, and LongestInterval the longest pause that any asks for.
	TopologyKeys    []string
	LongestInterval time.Duration
	// LookBack means that what they allow depends on retirements that have ended.
	LookBack bool
	// mistakes describe the windows that do not do what they seem meant to.
	mistakes []string
}

// budgetsOf reads a spec that has passed validation.
func budgetsOf(spec v1alpha1.PoolSpec) Budgets {
	b := Budgets{CatchUp: defaultCatchUpBudget}
	if spec.CatchUpBudget != nil {
		b.CatchUp = Share(*spec.CatchUpBudget)
	}
	for _, given := range spec.Budgets {
		next := budget{Limit: Limit{Share: Share(*given.Nodes), TopologyKey: given.TopologyKey, Interval: given.Interval.Or(0), reasons: given.Reasons}}
		if given.MaxDomains != nil {
			next.MaxDomains = int(*given.MaxDomains)
		}
		if given.Schedule != "" {
			next.applies = cmp.Or(given.Applies, v1alpha1.During)
			next.window, _ = window.Parse(given.Schedule, given.TimeZone, given.Duration.Or(0))
		}
		if next.TopologyKey != "" && !slices.Contains(b.TopologyKeys, next.TopologyKey) {
			b.TopologyKeys = append(b.TopologyKeys, next.TopologyKey)
		}
		b.all, b.LongestInterval = append(b.all, next), max(b.LongestInterval, next.Interval)
		b.LookBack = b.LookBack || next.Interval > 0 || next.MaxDomains > 0
	}
	b.mistakes = b.findMistakes()
	return b
}

// InForce returns the limits on a reason at a time, and when they may next change. There is always at least one.
func (b Budgets) InForce(t time.Time, reason v1alpha1.Reason) (limits Limits, next time.Time) {
	if limits, next = b.stated(t, reason); len(limits) == 0 {
		limits = Limits{{Share: defaultBudget}}
	}
	return limits, next
}

// stated is InForce without the default.
func (b Budgets) stated(t time.Time, reason v1alpha1.Reason) (limits Limits, next time.Time) {
	var confined, inWindow bool
	for _, budget := range b.all {
		if !budget.Covers(reason) {
			continue
		}
		only := budget.applies == v1alpha1.Only
		if confined = confined || only; budget.window != nil {
			open, changes := budget.window.At(t)
			if next = clock.Earliest(next, changes); open == (budget.applies == v1alpha1.Outside) {
				continue
			}
		}
		limits, inWindow = append(limits, budget.Limit), inWindow || only
	}
	if confined && !inWindow {
		limits = append(limits, Limit{})
	}
	return limits, next
}

// AtAnyTime returns the limits on nodes that cannot wait for a window: those of every budget but the ones that allow none.
func (b Budgets) AtAnyTime(reason v1alpha1.Reason) (limits Limits) {
	always := false
	for _, budget := range b.all {
		if budget.Covers(reason) && !budget.Closed() {
			limits, always = append(limits, budget.Limit), always || budget.window == nil || budget.applies == v1alpha1.Only
		}
	}
	if !always {
		limits = append(limits, Limit{Share: defaultBudget})
	}
	return limits
}

// AlwaysClosed reports whether a budget with no window allows no node for the reason.
func (b Budgets) AlwaysClosed(reason v1alpha1.Reason) bool {
	return slices.ContainsFunc(b.all, func(one budget) bool { return one.window == nil && one.Covers(reason) && one.Closed() })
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
		limits, next := b.InForce(t, reason)
		switch {
		case !limits.Closed():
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
