package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/duration"
)

// This file prints the history of the cluster or a pool, with one line for each node.

// moment is a time in a table, whose heading says UTC.
func moment(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.DateTime)
}

func periodText(past *core.History) string {
	if past.From.IsZero() {
		return "until " + moment(past.Until) + " UTC"
	}
	return fmt.Sprintf("from %s to %s UTC (%s)", moment(past.From), moment(past.Until), duration.Approximate(past.Until.Sub(past.From)))
}

func printOverview(p *page, past *core.History, query core.HistoryQuery, all bool) {
	p.linef("History %s", periodText(past))
	if !query.From.IsZero() && past.From.After(query.From) {
		p.linef("The records go no further back.")
	}
	p.linef("")
	p.say(deedsOf(past))
	p.say(harmOf(past))
	p.say(costText(past))
	if len(past.Costs) > 1 {
		rows := [][]string{{"POOL", "COST", "LOWER BOUND", "NODE-HOURS"}}
		for _, cost := range past.Costs {
			row := []string{cost.Pool, money(cost.Amount), money(cost.Bound), fmt.Sprintf("%.1f", cost.NodeHours)}
			if cost.UnpricedNodeHours == cost.NodeHours {
				row[1], row[2] = "not known", ""
			}
			rows = append(rows, row)
		}
		p.headingf("Cost")
		p.table(rows, nil)
	}
	printOutages(p, past, all)
	rows := timelineOf(past)
	if len(rows) == 0 {
		return
	}
	p.headingf("Timeline")
	const latest = 40
	earlier := 0
	if !all {
		earlier = max(0, len(rows)-latest)
	}
	p.table(append([][]string{{"STARTED", "POOL", "NODE", "WHAT", "WHY"}}, rows[earlier:]...), outcomeColours)
	if earlier > 0 {
		printMore(p, fmt.Sprintf("%d earlier", earlier))
	}
	if past.Summary.Moved > 0 {
		p.linef("")
		p.linef("To see the pods, name a node, a pod or a workload: tenure history NAME")
	}
}

var outcomeColours = map[string]colour{"Retired": green, "Rebooted": green, "CalledOff": yellow, "Paused": yellow, "Failed": red, "PoolNotReady": red, "Deleted": red, "Killed": red, "Lost": red}

func deedsOf(past *core.History) string {
	s, retired := past.Summary, 0
	var reasons, deeds []string
	for _, reason := range slices.Sorted(maps.Keys(s.Retired)) {
		retired, reasons = retired+s.Retired[reason], append(reasons, fmt.Sprint(s.Retired[reason], " ", reason))
	}
	if retired > 0 {
		deeds = append(deeds, fmt.Sprintf("retired %s (%s)", count(retired, "node"), strings.Join(reasons, ", ")))
	}
	for _, deed := range []struct {
		verb, noun string
		times      int
	}{{"launched", "node", s.Launches}, {"rebooted", "node", s.Reboots}, {"called off", "retirement", s.CalledOff}} {
		if deed.times > 0 {
			deeds = append(deeds, deed.verb+" "+count(deed.times, deed.noun))
		}
	}
	if last := len(deeds) - 1; last > 0 {
		deeds = append(deeds[:last-1], deeds[last-1]+" and "+deeds[last])
	}
	return "Tenure " + cmp.Or(strings.Join(deeds, ", "), "retired, launched and rebooted no node") + "."
}

func harmOf(past *core.History) string {
	s := past.Summary
	if s.Moved == 0 && s.DowntimeSeconds == 0 {
		return "It moved no pod."
	}
	downtime := "no downtime"
	if len(past.Outages) > 0 {
		downtime = seconds(s.DowntimeSeconds) + " of downtime"
	}
	return fmt.Sprintf("It moved %s, with %s. A deadline forced %s.", count(s.Moved, "pod"), downtime, cmp.Or(strings.TrimPrefix(fmt.Sprint(s.Overrides), "0"), "none"))
}

func costText(past *core.History) string {
	total := past.TotalCost()
	text := fmt.Sprintf("The nodes cost %s. No choice of nodes could have cost less than %s.", money(total.Amount), money(total.Bound))
	switch {
	case total.NodeHours == 0:
		return ""
	case total.UnpricedNodeHours == total.NodeHours:
		return "The cost is not known, since the controller has no price for these nodes."
	case total.UnpricedNodeHours > 0:
		text += fmt.Sprintf(" Both figures leave out %.1f of %.1f node-hours, which have no price.", total.UnpricedNodeHours, total.NodeHours)
	}
	if total.ListPricedNodeHours > 0 {
		text += " Nodes whose provider gives no price count at EC2's list price in us-east-1."
	}
	return text
}

func printOutages(p *page, past *core.History, all bool) {
	if len(past.Outages) == 0 {
		return
	}
	rows, earlier := [][]string{{"FROM", "FOR", "WORKLOAD", "MOVED OFF", "WHY"}}, max(0, len(past.Outages)-rowLimit(all))
	for _, o := range past.Outages[earlier:] {
		length := duration.Approximate(cmp.Or(o.Until, past.Until).Sub(o.From))
		if o.Until.IsZero() {
			length += ", and still down"
		}
		rows = append(rows, []string{moment(o.From), length, o.Workload, o.Node, cmp.Or(o.Why, "it had no other Ready pod")})
	}
	p.headingf("Downtime: workloads with no Ready pod after a move")
	if p.table(rows, nil); earlier > 0 {
		printMore(p, fmt.Sprintf("%d earlier", earlier))
	}
}

func timelineOf(past *core.History) (rows [][]string) {
	for _, note := range past.Notes {
		rows = append(rows, []string{moment(note.At.Time), note.Pool, "", string(note.What), noteText(note)})
	}
	for _, r := range past.Retirements {
		rows = append(rows, []string{moment(r.StartedAt), r.Pool, r.Node, outcomeOf(r), retirementText(r)})
	}
	for _, l := range past.Launches {
		outcome := launchOutcome(string(l.Outcome))
		rows = append(rows, []string{moment(l.At), l.Pool, l.Node, outcome, l.Purpose() + prefixed(", as ", l.InstanceType) + prefixed(": ", l.Ending)})
	}
	slices.SortStableFunc(rows, func(a, b []string) int { return cmp.Compare(a[0], b[0]) })
	return rows
}

// launchOutcome shows a launch that is under way by its Tenure's phase.
func launchOutcome(outcome string) string {
	return strings.Replace(outcome, "UnderWay", string(v1alpha1.Launching), 1)
}

func noteText(note v1alpha1.HistoryEntry) string {
	if note.What != v1alpha1.PoolPaused {
		return note.Why
	}
	until := "until it is resumed"
	if note.Until != nil {
		until = "until " + moment(note.Until.Time)
	}
	return strings.TrimSpace(prefixed("by ", note.AskedBy)+" "+until) + prefixed(": ", note.Why)
}

// outcomeOf gives the phase of a retirement that is under way.
func outcomeOf(r *core.PastRetirement) string {
	if r.EndedAt.IsZero() && len(r.Phases) > 0 {
		return string(r.Phases[len(r.Phases)-1].Phase)
	}
	return string(r.Outcome)
}

func retirementText(r *core.PastRetirement) string {
	text, moved, forced := r.Cause(), 0, 0
	for _, pod := range r.Pods {
		if pod.What.Moves() {
			moved, forced = moved+1, forced+min(1, len(pod.Overrides))
		}
	}
	if moved > 0 {
		text += "; " + count(moved, "pod") + " moved"
	}
	if forced > 0 {
		text += fmt.Sprintf(", %d by force", forced)
	}
	if r.Reason != "" {
		text += prefixed("; ", r.Ending)
	}
	return text
}
