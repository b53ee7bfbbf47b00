package cli

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/duration"
)

// decisions are in the order in which a reader cares about them.
var decisions = []struct {
	v1alpha1.Decision
	words string
}{
	{v1alpha1.Start, "would start"}, {v1alpha1.InProgress, "in progress"}, {v1alpha1.Blocked, "blocked"},
	{v1alpha1.Wait, "not due yet"}, {v1alpha1.Keep, "kept"},
}

var decisionColours = map[string]colour{
	string(v1alpha1.Start): green, string(v1alpha1.InProgress): cyan, string(v1alpha1.Blocked): yellow, failedWord: red,
}

// remedies say what to do about each kind of blocker.
var remedies = map[string]string{
	"DoNotDisrupt":        "remove the annotation or let the pod finish; an Eventual retirement would not wait for pods",
	"DoNotRepair":         "remove the node's do-not-repair annotation",
	"PodDisruptionBudget": "add replicas, mend those that are not Ready, or loosen the budget; an Eventual retirement would not wait",
	"NoController":        `delete the pod, or annotate it cluster-autoscaler.kubernetes.io/safe-to-evict: "true"`,
	"Budget":              "wait for other nodes or for the window, or raise the pool's spec.budgets",
	"CatchUp":             "wait for other nodes, or raise the pool's spec.catchUpBudget",
	"Restraint":           "wait for the repair under way to prove itself; if many nodes fail alike, look for a common cause",
	"Stabilization":       "wait, or shorten the pool's spec.consolidation.stabilizationWindow",
	"NoRoom":              "raise the pool's launch.limits, widen its requirements, or set replacement: PreferLaunchFirst",
	"Policy":              "wait, or change the plugin's settings in the pool's spec.policies.candidate",
	"PolicyError":         "mend the plugin or its settings; tenure explain NODE shows its error",
	"Paused":              "tenure resume POOL",
	"BackOff":             "wait: the last drain was stuck, or was cancelled by hand",
	"NoProviderID":        "have its kubelet or cloud controller set spec.providerID",
}

// rowLimit is how many rows of one kind a table shows, so that 5,000 nodes fit a screen or two.
func rowLimit(all bool) int {
	if all {
		return math.MaxInt
	}
	return 10
}

// capped returns the first rows, and a note of how many more there are if there are any.
func capped[T any](rows []T, limit int) ([]T, string) {
	if len(rows) <= limit {
		return rows, ""
	}
	return rows[:limit], fmt.Sprintf("%d more", len(rows)-limit)
}

func printPlan(p *page, report *core.Report, limit int) {
	printSummary(p, report)
	printNodes(p, report, limit)
	printBlockers(p, report.Nodes)
	printLaunches(p, report.Launches, limit)
	printUnschedulable(p, report.Unschedulable, limit)
}

func withDecision(nodes []core.NodeDecision, decision v1alpha1.Decision) []core.NodeDecision {
	return slices.DeleteFunc(slices.Clone(nodes), func(node core.NodeDecision) bool { return node.Decision != decision })
}

func printSummary(p *page, report *core.Report) {
	var parts []string
	for _, d := range decisions {
		if n := len(withDecision(report.Nodes, d.Decision)); n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, d.words))
		}
	}
	p.linef("%s at %s%s", count(len(report.Nodes), "node"), report.Now.Format(time.RFC3339), prefixed(": ", strings.Join(parts, ", ")))
	if len(report.Launches) > 0 {
		p.linef("%s would be launched%s", count(len(report.Launches), "node"), prefixed(", for ", priceOf(report.Launches)))
	}
	if n := len(report.Unschedulable); n > 0 {
		p.linef("%s would stay pending", count(n, "pod"))
	}
}

// prefixed is nothing for no text.
func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func printNodes(p *page, report *core.Report, limit int) {
	rows := [][]string{{"NODE", "POOL", "DECISION", "REASON", "ACTION", "MODE", "DUE", "WHY"}}
	var hidden []string
	for _, d := range decisions {
		nodes := withDecision(report.Nodes, d.Decision)
		slices.SortStableFunc(nodes, func(a, b core.NodeDecision) int { return a.At.Compare(b.At) })
		shown, more := capped(nodes, limit)
		if d.Decision == v1alpha1.Keep && more != "" {
			shown, more = nil, fmt.Sprint(len(nodes)) // Some of those that nothing happens to say no more than none.
		}
		for _, node := range shown {
			rows = append(rows, []string{
				node.Name, node.Pool, string(node.Decision), string(node.Reason), string(node.Action), string(node.Mode),
				relative(node.At, report.Now), cmp.Or(node.Next, node.Why),
			})
		}
		if more != "" {
			hidden = append(hidden, more+" "+d.words)
		}
	}
	if len(rows) > 1 {
		p.headingf("Nodes")
		p.table(rows, decisionColours)
		printMore(p, strings.Join(hidden, ", "))
	}
}

// relative writes a time as a person thinks of it, and nothing for none.
func relative(at, now time.Time) string {
	switch d := at.Sub(now).Round(time.Second); {
	case at.IsZero():
		return ""
	case d > 0:
		return "in " + duration.Approximate(d)
	case d < 0:
		return duration.Approximate(d.Abs()) + " ago"
	default:
		return "now"
	}
}

// commonestFirst lists the keys by falling size, then by name.
func commonestFirst[T any](groups map[string][]T) []string {
	return slices.SortedFunc(maps.Keys(groups), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(groups[b]), len(groups[a])), cmp.Compare(a, b))
	})
}

// few names the first of many.
func few(names []string) string {
	shown, more := capped(names, 3)
	return strings.Join(shown, ", ") + prefixed(" and ", more)
}

func printBlockers(p *page, nodes []core.NodeDecision) {
	blocked, culprits := map[string][]string{}, map[string]map[string][]string{}
	for _, node := range withDecision(nodes, v1alpha1.Blocked) {
		for _, blocker := range node.BlockedBy {
			if names := blocked[blocker.Kind]; len(names) == 0 || names[len(names)-1] != node.Name {
				blocked[blocker.Kind] = append(names, node.Name)
			}
			if culprits[blocker.Kind] == nil {
				culprits[blocker.Kind] = map[string][]string{}
			}
			culprits[blocker.Kind][blocker.Name] = append(culprits[blocker.Kind][blocker.Name], node.Name)
		}
	}
	if len(blocked) > 0 {
		p.headingf("Blocked by")
	}
	for _, kind := range commonestFirst(blocked) {
		p.linef("  %s (%s) holds %s: %s", kind, few(commonestFirst(culprits[kind])), count(len(blocked[kind]), "node"), few(blocked[kind]))
		printRemedy(p, kind)
	}
}

func printRemedy(p *page, kind string) {
	if remedy := remedies[kind]; remedy != "" {
		p.linef("    Remedy: %s", remedy)
	}
}

// priceOf is nothing where no price is known.
func priceOf(launches []core.PlannedLaunch) string {
	var price float64
	for _, launch := range launches {
		price += launch.Price
	}
	if price == 0 {
		return ""
	}
	return fmt.Sprintf("$%.3f an hour", price)
}

func printLaunches(p *page, launches []core.PlannedLaunch, limit int) {
	if len(launches) == 0 {
		return
	}
	groups := map[string][]core.PlannedLaunch{}
	for _, l := range launches {
		key := fmt.Sprintf("%q", []string{l.Pool, l.InstanceType, l.Zone, l.CapacityType})
		groups[key] = append(groups[key], l)
	}
	rows := [][]string{{"NODES", "POOL", "TYPE", "ZONE", "CAPACITY", "PRICE", "PODS", "REPLACING"}}
	shown, more := capped(commonestFirst(groups), limit)
	for _, key := range shown {
		var pods int
		var replaced []string
		for _, launch := range groups[key] {
			pods += len(launch.Pods)
			if launch.Replaces != "" {
				replaced = append(replaced, launch.Replaces)
			}
		}
		l := groups[key][0]
		rows = append(rows, []string{fmt.Sprint(len(groups[key])), l.Pool, l.InstanceType, l.Zone, l.CapacityType, priceOf(groups[key]), fmt.Sprint(pods), few(replaced)})
	}
	p.headingf("Launches")
	p.table(rows, nil)
	printMore(p, more)
}

func printMore(p *page, more string) {
	if more != "" {
		p.linef("  Not shown: %s. --all lists them.", more)
	}
}

func printUnschedulable(p *page, pods []core.UnschedulablePod, limit int) {
	if len(pods) == 0 {
		return
	}
	groups := map[string][]string{}
	for _, pod := range pods {
		groups[pod.Why] = append(groups[pod.Why], pod.Pod)
	}
	p.headingf("Pods that would stay pending")
	shown, more := capped(commonestFirst(groups), limit)
	for _, why := range shown {
		p.linef("  %s: %s", few(groups[why]), why)
	}
	printMore(p, more)
}
