package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/duration"
)

var statusColours = map[string]colour{"Fault": red, "Paused": yellow, "Observes": yellow, "Warning": yellow, "Unseen": yellow}

func printStatus(p *page, s *core.Status, all bool) {
	switch c := s.Controller; {
	case c == nil:
		p.linef("As the controller last stored it, at %s.", timestamp(s.Now))
	case c.Running:
		p.linef("The controller is running, at %s.", timestamp(s.Now))
	case c.Stopped():
		p.say(fmt.Sprintf("No controller is running: the last was seen at %s.", when(c.LastSeen, s.Now)))
		p.linef("No node is launched, repaired or retired, and what follows may be out of date. tenure doctor looks for the cause.")
	default:
		p.say("No controller is running: none has ever held the lease.")
		p.linef("Only one that runs with --leader-elect=false holds none. tenure doctor checks the installation.")
	}
	if len(s.Pools) == 0 {
		p.linef("There is no TenurePool, so Tenure holds no node. tenure init writes the first.")
		return
	}
	for i := range s.Pools {
		printPool(p, s, &s.Pools[i], all)
	}
	p.write("")
	if len(s.Unheld) > 0 {
		p.linef("No pool holds %s: %s.", count(len(s.Unheld), "node"), few(s.Unheld))
	}
	p.linef("For one node, and why it is still there: tenure explain NODE")
}

func printPool(p *page, s *core.Status, pool *core.PoolSummary, all bool) {
	p.headingf("Pool %s, provider %s", pool.Name, pool.Provider)
	var rows [][]string
	add := func(label string, lines ...string) { rows = append(rows, labelled(label, lines...)...) }
	if !pool.Current {
		add("Unseen", "the controller has not seen this pool as it is now written")
	}
	add("Paused", pauseLines(pool, s.Now)...)
	if pool.Enforcement == v1alpha1.Observe {
		add("Observes", "it only reports, and touches no node until it has enforcement: Enforce")
	}
	for _, fault := range pool.Faults {
		add("Fault", fault)
	}
	for _, warning := range pool.Warnings {
		add("Warning", warning)
	}
	add("Nodes", sizeLines(pool.Size)...)
	if add("Price", priceLines(pool.Price)...); pool.Price == nil && pool.Current {
		add("Price", "not stored yet, and neither is a roll. If that lasts, the controller or its CRDs are older than this program: run tenure doctor")
	}
	add("Budget", budgetLines(pool.Budget, s.Now)...)
	if pool.Current || len(pool.InProgress)+len(pool.Blocked)+len(pool.Waiting) > 0 {
		add("Due", dueText(pool, s.Now))
	}
	switch roll := pool.Roll; {
	case roll == nil || roll.EndedAt != nil && roll.Done == 0:
	case roll.EndedAt != nil:
		add("Last roll", rollProgress(roll, s.Now))
	default:
		add("Roll", rollProgress(roll, s.Now))
		add("Roll ends", endLines(s, pool)...)
	}
	p.table(rows, statusColours)
	printInProgress(p, pool.InProgress, s.Now, all)
	printHeld(p, "Blocked", pool.Blocked, s.Now, all, true)
	printHeld(p, "Waiting", pool.Waiting, s.Now, all, false)
}

// labelled makes a table's rows of the lines that are not empty, with the label beside the first.
func labelled(label string, lines ...string) (rows [][]string) {
	for _, line := range lines {
		if line != "" {
			rows, label = append(rows, []string{label, line}), ""
		}
	}
	return rows
}

// endLines does not repeat an estimate that the controller would take back if it could.
func endLines(s *core.Status, pool *core.PoolSummary) []string {
	switch {
	case s.Controller != nil && s.Controller.Stopped():
		return []string{"not while no controller is running"}
	case pool.Pause != nil && pool.Pause.Until == nil:
		return []string{"not while the pool is paused"}
	default:
		return rollEnd(pool.Roll, s.Now)
	}
}

func pauseLines(pool *core.PoolSummary, now time.Time) []string {
	pause := pool.Pause
	if pause == nil {
		return nil
	}
	text, until, resume := "since "+when(pause.Since.Time, now)+prefixed(", by ", pause.By), "until someone runs ", "tenure resume "+pool.Name
	if pause.ClusterWide {
		text, resume = text+", with every other pool", "tenure resume --all"
	}
	if pause.Until != nil {
		until = "until " + when(pause.Until.Time, now) + ", or "
	}
	return []string{text + prefixed(": ", pause.Reason), until + resume}
}

func sizeLines(size core.PoolSize) []string {
	var types, limits []string
	for _, name := range slices.SortedFunc(maps.Keys(size.InstanceTypes), func(a, b string) int {
		return cmp.Or(size.InstanceTypes[b]-size.InstanceTypes[a], cmp.Compare(a, b))
	}) {
		if name != "" {
			types = append(types, fmt.Sprint(size.InstanceTypes[name], " ", name))
		}
	}
	if shown, more := capped(types, 3); more != "" {
		types = append(shown, more+" "+plural(len(types)-len(shown), "type"))
	}
	text := strconv.Itoa(size.Nodes) + counted(", %d not Ready", size.NotReady)
	if size.Nodes > 0 {
		const gibibyte = 1 << 30
		text += fmt.Sprintf(", with %.0f CPUs and %.0f GiB", size.Allocatable.Cpu().AsApproximateFloat64(), size.Allocatable.Memory().AsApproximateFloat64()/gibibyte)
	}
	if size.MinNodes > 0 {
		limits = append(limits, "at least "+count(int(size.MinNodes), "node"))
	}
	for _, name := range slices.Sorted(maps.Keys(size.Limits)) {
		limits = append(limits, fmt.Sprintf("at most %s %s", new(size.Limits[name]), name))
	}
	return []string{text + prefixed(": ", strings.Join(types, ", ")), strings.Join(limits, ", ")}
}

func priceLines(price *v1alpha1.PoolPrice) []string {
	if price == nil {
		return nil
	}
	unpriced := count(int(price.UnpricedNodes), "node") + " whose price is not known: spec.prices can give one"
	hourly, err := strconv.ParseFloat(price.Hourly, 64)
	if err != nil {
		return []string{"none, for " + unpriced}
	}
	text := money(hourly) + " an hour, " + monthly(hourly)
	if bound, err := strconv.ParseFloat(price.LowerBound, 64); err == nil && hourly > 0 {
		text += "; no packing of its pods could cost less than " + money(bound)
	}
	lines := []string{text}
	if price.UnpricedNodes > 0 {
		lines = append(lines, "that leaves out "+unpriced)
	}
	if price.ListPricedNodes > 0 {
		lines = append(lines, "it takes the list price of us-east-1 for "+count(int(price.ListPricedNodes), "node")+", since the provider gives none")
	}
	if price.ReservedNodes > 0 {
		lines = append(lines, "it counts nothing for "+count(int(price.ReservedNodes), "reserved node"))
	}
	return lines
}

func budgetLines(use *core.BudgetUse, now time.Time) (lines []string) {
	if use == nil {
		return nil
	}
	for i, a := range use.Allowances {
		allows := count(a.Nodes, "node") + " at a time"
		if a.Nodes == 0 {
			allows = "no node" + prefixed(" until ", when(a.OpensAt, now))
		}
		if i == 0 {
			lines = append(lines, fmt.Sprintf("%d in use; it allows %s", use.InUse, allows))
		} else {
			lines = append(lines, fmt.Sprintf("but for %s, %s", joined(a.Reasons), allows))
		}
	}
	if use.IntervalSeconds > 0 {
		lines = append(lines, "after a node has gone, the next one waits for up to "+secondsText(&use.IntervalSeconds))
	}
	return lines
}

func dueText(pool *core.PoolSummary, now time.Time) string {
	byReason := map[string][]core.NodeStatus{}
	for _, node := range slices.Concat(pool.InProgress, pool.Blocked, pool.Waiting) {
		if node.Reason != "" {
			byReason[string(node.Reason)] = append(byReason[string(node.Reason)], node)
		}
	}
	var due []string
	for _, reason := range commonestFirst(byReason) {
		due = append(due, fmt.Sprint(len(byReason[reason]), " ", reason))
	}
	text := cmp.Or(strings.Join(due, ", "), "nothing")
	// A node that is about to start waits for a moment too, with no time of its own.
	if at := slices.IndexFunc(pool.Upcoming, func(node core.NodeStatus) bool { return !node.At.IsZero() }); at >= 0 {
		next := pool.Upcoming[at]
		text += fmt.Sprintf("; next is %s, %s at %s", next.Name, next.Reason, when(next.At, now))
	}
	return text
}

func printInProgress(p *page, nodes []core.NodeStatus, now time.Time, all bool) {
	if len(nodes) == 0 {
		return
	}
	p.write("")
	rows := [][]string{{"UNDER WAY", "PHASE", "REASON", "FOR", "DEADLINE", "NOW"}}
	shown, more := capped(nodes, rowLimit(all))
	for _, node := range shown {
		lasted, doing := "-", cmp.Or(node.Next, node.Why)
		if !node.Since.IsZero() {
			lasted = duration.Approximate(max(0, now.Sub(node.Since)))
		}
		if len(node.BlockedBy) > 0 {
			doing = "held by " + blockerText(node.BlockedBy[0], now)
		}
		rows = append(rows, []string{
			cmp.Or(node.Name, "(a new node)"), string(node.Phase), cmp.Or(string(node.Reason), "-"), lasted, cmp.Or(relative(node.Deadline, now), "-"), doing,
		})
	}
	p.table(rows, nil)
	printMore(p, more)
}

// printHeld has together the nodes that one thing holds, so that thousands fit a few lines. A node is listed under each of its blockers.
func printHeld(p *page, heading string, nodes []core.NodeStatus, now time.Time, all, remedies bool) {
	if len(nodes) == 0 {
		return
	}
	held, firsts := map[string][]string{}, map[string]core.Blocker{}
	for _, node := range nodes {
		blockers := node.BlockedBy
		if len(blockers) == 0 {
			blockers = []core.Blocker{{Why: withoutBlocker[node.Decision]}}
		}
		for _, b := range blockers {
			if b.Name == node.Name {
				b.Name = ""
			}
			key := fmt.Sprint(b.Kind, " ", b.Name, " ", node.Mode)
			if held[key] == nil {
				firsts[key] = b
			}
			held[key] = append(held[key], node.Name)
		}
	}
	p.write("")
	p.linef("  %s: %s", heading, count(len(nodes), "node"))
	shown, more := capped(commonestFirst(held), rowLimit(all))
	for _, key := range shown {
		names := few(held[key])
		if all {
			names = strings.Join(held[key], ", ")
		}
		p.linef("    %s", names)
		p.linef("      %s", blockerText(firsts[key], now))
		switch remedy := firsts[key].Remedy; {
		case remedy == "" || !remedies:
		case len(held[key]) > 1:
			p.linef("      Remedy, as for %s: %s", held[key][0], remedy)
		default:
			p.linef("      Remedy: %s", remedy)
		}
	}
	printMore(p, more)
}

// withoutBlocker is for a node that is due, and has no blocker stored.
var withoutBlocker = map[v1alpha1.Decision]string{
	v1alpha1.Start:   "it would start now, if the pool did not only observe",
	v1alpha1.Blocked: "no blocker is stored yet: tenure explain NODE works it out",
}

func blockerText(b core.Blocker, now time.Time) string {
	if b.Kind == "" {
		return b.Why
	}
	return b.Kind + prefixed(" ", b.Name) + prefixed(", until ", when(b.Until, now)) + prefixed(": ", b.Why)
}
