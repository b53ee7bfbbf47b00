package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// decisions are in the order in which a reader cares about them.
var decisions = []struct {
	v1alpha1.Decision
	words string
}{
	{v1alpha1.Start, "would start"}, {v1alpha1.InProgress, "in progress"}, {v1alpha1.Blocked, "blocked"},
	{v1alpha1.Wait, "not due yet"}, {v1alpha1.Keep, "with no reason to go"},
}

var decisionColours = map[string]colour{
	string(v1alpha1.Start): green, string(v1alpha1.InProgress): cyan, string(v1alpha1.Blocked): yellow, failedWord: red,
}

func printPlan(p *page, report *core.Report, limit int) {
	printSummary(p, report)
	printNodes(p, report, limit)
	printCauses(p, "Blocked by", blockagesOf(report.Nodes).causes())
	printClosed(p, report.Nodes, limit)
	printFloors(p, report.Nodes, limit)
	printPlannedGates(p, report, limit)
	printMoves(p, slices.Concat(withDecision(report.Nodes, v1alpha1.Start), withDecision(report.Nodes, v1alpha1.InProgress)), limit)
	printLaunches(p, report.Launches, limit)
	printUnschedulable(p, report.Unschedulable, limit)
	printRefused(p, report.Refused, limit)
	printShadow(p, report, limit)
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
	p.say(count(len(report.Nodes), "node") + " at " + timestamp(report.Now) + prefixed(": ", strings.Join(parts, ", ")))
	printSaving(p, report.Nodes)
	if len(report.Launches) > 0 {
		p.linef("%s would be launched%s", count(len(report.Launches), "node"), prefixed(", for ", priceOf(report.Launches)))
	}
	if n := len(report.Unschedulable); n > 0 {
		p.linef("%s would stay pending", count(n, "pod"))
	}
	if n := len(report.Refused); n > 0 {
		p.linef("The scheduler refuses %s for which there seems to be room", count(n, "pod"))
	}
}

// printSaving counts the blocked nodes too, since a first plan finds them all waiting out the stabilization window.
func printSaving(p *page, nodes []core.NodeDecision) {
	var spare, blocked, unpriced, unproven, nameless int
	var saving float64
	for _, node := range nodes {
		if !node.Reason.Consolidates() || node.Decision != v1alpha1.Start && node.Decision != v1alpha1.Blocked {
			continue
		}
		if node.Unproven() {
			unproven++
			continue
		}
		if slices.ContainsFunc(node.BlockedBy, func(b core.Blocker) bool { return b.Kind == "NoProviderID" }) {
			nameless++
			continue
		}
		spare, saving = spare+1, saving+node.Saving
		if node.Decision == v1alpha1.Blocked {
			blocked++
		}
		if node.Saving == 0 {
			unpriced++
		}
	}
	what := "Consolidating " + count(spare, "node")
	if blocked > 0 {
		what += fmt.Sprintf(" (%d blocked for now)", blocked)
	}
	switch {
	case spare == 0:
	case unpriced == spare:
		p.linef("%s would save an unknown amount. %s", what, howToGetPrices)
	case unpriced > 0:
		p.linef("%s would save %s an hour, %s, not counting %d with no price", what, money(saving), monthly(saving), unpriced)
	default:
		p.linef("%s would save %s an hour, %s", what, money(saving), monthly(saving))
	}
	if unproven > 0 {
		p.linef("No saving is counted for %s, whose pods or volumes are missing from the dump", count(unproven, "node"))
	}
	if nameless > 0 {
		p.linef("No saving is counted for %s with no spec.providerID, which Tenure cannot remove", count(nameless, "node"))
	}
}

func blockagesOf(nodes []core.NodeDecision) (all blockages) {
	for _, node := range withDecision(nodes, v1alpha1.Blocked) {
		for _, blocker := range node.BlockedBy {
			all = append(all, blockage{node.Name, blocker.Kind, blocker.Name, blocker.Remedy})
		}
	}
	return all
}

// urgency keeps a few broken nodes from being hidden among many that are old or spare.
func urgency(reason v1alpha1.Reason) int {
	switch {
	case reason.Consolidates():
		return 0
	case reason == v1alpha1.Expired || reason == v1alpha1.Drifted || reason == v1alpha1.Scheduled:
		return 1
	default:
		return 2
	}
}

func printNodes(p *page, report *core.Report, limit int) {
	rows := [][]string{{"NODE", "POOL", "DECISION", "REASON", "ACTION", "MODE", "DUE", "WHY"}}
	var hidden []string
	for _, d := range decisions {
		nodes := withDecision(report.Nodes, d.Decision)
		slices.SortStableFunc(nodes, func(a, b core.NodeDecision) int {
			return cmp.Or(urgency(b.Reason)-urgency(a.Reason), a.At.Compare(b.At))
		})
		shown, more := capped(nodes, limit)
		if d.Decision == v1alpha1.Keep && more != "" {
			shown, more = nil, fmt.Sprint(len(nodes)) // Some of those that nothing happens to say no more than none.
		}
		for _, node := range shown {
			rows = append(rows, []string{
				node.Name, node.Pool, string(node.Decision), string(node.Reason), string(node.Action), string(node.Mode),
				relative(node.At, report.Now), cmp.Or(node.Next, node.Why) + prefixed("; ", keepText(node)),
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

func printClosed(p *page, nodes []core.NodeDecision, limit int) {
	shown, more := capped(slices.DeleteFunc(slices.Clone(nodes), func(node core.NodeDecision) bool { return node.Closed == "" }), limit)
	if len(shown) == 0 {
		return
	}
	p.headingf("Closed to new pods")
	for _, node := range shown {
		p.linef("  %s: %s", node.Name, node.Closed)
	}
	printMore(p, more)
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
	return dollars("%.3f", price) + " an hour"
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
	printFloorLaunches(p, launches)
	if reserved := slices.DeleteFunc(slices.Clone(launches), func(l core.PlannedLaunch) bool { return !l.Reserved }); len(reserved) > 0 {
		p.linef("  Pods would be steered to %s.", count(len(reserved), "node"))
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

func printRefused(p *page, pods []core.RefusedPod, limit int) {
	if len(pods) == 0 {
		return
	}
	groups, first := map[string][]string{}, map[string]core.RefusedPod{}
	for _, pod := range pods {
		key := pod.Message + "\n" + pod.Next
		groups[key], first[key] = append(groups[key], pod.Pod), cmp.Or(first[key], pod)
	}
	p.headingf("Pods that the scheduler refuses, although there seems to be room")
	shown, more := capped(commonestFirst(groups), limit)
	for _, key := range shown {
		p.linef("  %s: %s", few(groups[key]), first[key].Next)
		p.linef("    Room seen on: %s", first[key].Node)
		p.linef("    The scheduler says: %s", cmp.Or(first[key].Message, "nothing"))
	}
	printMore(p, more)
}
