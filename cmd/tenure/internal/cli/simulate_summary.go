package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/cmd/tenure/internal/htmlreport"
	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/internal/duration"
)

// These are the words that the terminal and the HTML report share.

func lengthOf(result *core.Simulation) string { return duration.Format(result.End.Sub(result.Start)) }

func retiredIn(s core.SimulationSummary) (nodes int) {
	for _, n := range s.Retired {
		nodes += n
	}
	return nodes
}

// actionsOf says in a sentence what Tenure would do.
func actionsOf(result *core.Simulation) string {
	var deeds []string
	add := func(verb string, nodes int) {
		if nodes > 0 && len(deeds) == 0 {
			deeds = append(deeds, verb+" "+count(nodes, "node"))
		} else if nodes > 0 {
			deeds = append(deeds, fmt.Sprint(verb, " ", nodes))
		}
	}
	add("retire", retiredIn(result.Summary))
	add("launch", result.Summary.Launches)
	add("reboot", result.Summary.Reboots)
	said := "retire, launch and reboot no node"
	if last := len(deeds) - 1; last >= 0 {
		said = strings.TrimPrefix(strings.Join(deeds[:last], ", ")+" and "+deeds[last], " and ")
	}
	return fmt.Sprintf("In %s, Tenure would %s.", lengthOf(result), said)
}

func unpricedIn(result *core.Simulation) (nodes int) {
	for _, life := range result.Nodes {
		if life.Price == 0 && !life.Reserved {
			nodes++
		}
	}
	return nodes
}

// unpricedChanges counts the nodes with no price that a run adds, and those that it loses.
func unpricedChanges(result *core.Simulation) (came, went int) {
	for i, life := range result.Nodes {
		if life.Price != 0 || life.Reserved {
			continue
		}
		if i >= result.Summary.NodesAtStart {
			came++
		}
		if !life.GoneAt.IsZero() {
			went++
		}
	}
	return came, went
}

// priced reports whether a run's cost means anything. That of its launches alone would not.
func priced(result *core.Simulation) bool {
	return result.Summary.PriceAtStart > 0 || unpricedIn(result) == 0
}

// savingOf sets a run's cost against that of leaving the cluster alone. There is nothing to say of one that starts empty.
func savingOf(result *core.Simulation) string {
	s := result.Summary
	switch {
	case result.Incomplete != "":
		return "No saving can be worked out, since " + result.Incomplete + "."
	case !priced(result):
		return "What it would save is not known. " + howToGetPrices
	case s.NodesAtStart == 0:
		return ""
	}
	const halfACent = 0.005
	untouched := s.PriceAtStart * result.End.Sub(result.Start).Hours()
	against := fmt.Sprintf("keeping the %s that it starts with", count(s.NodesAtStart, "node"))
	saved := untouched - s.Cost
	share := fmt.Sprintf(" (%.0f%%)", 100*saved/untouched)
	if unpriced := unpricedIn(result); unpriced > 0 {
		// A share of the priced nodes would be read as one of the bill.
		share, against = "", against+fmt.Sprintf(", not counting %s with no price", count(unpriced, "node"))
	}
	switch came, went := unpricedChanges(result); {
	case went > 0 && saved < halfACent, came > 0 && saved > -halfACent:
		// What is not counted could turn the result round.
		return fmt.Sprintf("What it would save is not known: of the nodes with no price, %d would go and %d would be launched. %s", went, came, howToGetPrices)
	case saved >= halfACent:
		return fmt.Sprintf("It would save %s%s against %s%s.", money(saved), share, against, stillPending(result))
	case saved <= -halfACent:
		return fmt.Sprintf("It would cost %s more than %s.", money(-saved), against)
	default:
		return fmt.Sprintf("It would cost the same as %s.", against)
	}
}

// stillPending reports pending pods, so that a cluster that has lost its nodes does not just look cheap.
func stillPending(result *core.Simulation) string {
	pods := 0
	for _, entry := range result.Unfinished {
		if entry.Pod != "" {
			pods++
		}
	}
	if pods == 0 {
		return ""
	}
	return ", but leave " + count(pods, "pod") + " pending"
}

func figuresOf(result *core.Simulation) []htmlreport.Figure {
	s := result.Summary
	var figures []htmlreport.Figure
	add := func(name, value, format string, args ...any) {
		figures = append(figures, htmlreport.Figure{Name: name, Value: value, Note: fmt.Sprintf(format, args...)})
	}
	if priced(result) && result.Incomplete != "" {
		add("Price", money(s.PriceAtStart), "an hour at the start%s", pricedNodes(result))
	} else if priced(result) {
		add("Price", money(s.PriceAtEnd), "an hour at the end, from %s%s", money(s.PriceAtStart), monthlyChange(s))
		add("Cost", money(s.Cost), "in all%s; no choice of nodes could cost less than %s", pricedNodes(result), money(s.CostBound))
	}
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(s.Retired)) {
		reasons = append(reasons, fmt.Sprintf("%d %s", s.Retired[reason], reason))
	}
	add("Nodes", fmt.Sprint(s.NodesAtEnd), "at the end, %d at the start, %d at most", s.NodesAtStart, s.NodesAtPeak)
	add("Retired", fmt.Sprint(retiredIn(s)), "%s%s", plural(retiredIn(s), "node"), prefixed(": ", strings.Join(reasons, ", ")))
	add("Launched", fmt.Sprint(s.Launches), "%s, and %d rebooted", plural(s.Launches, "node"), s.Reboots)
	add("Evicted", fmt.Sprint(s.Evictions), "%s, of which %d repeated and %d forced by a deadline", plural(s.Evictions, "pod"), s.RepeatEvictions, s.Overrides)
	if s.Restarts > 0 {
		add("Restarted", fmt.Sprint(s.Restarts), "%s of one replica, to start the new pod first", plural(s.Restarts, "Deployment"))
	}
	if s.ShadowVerdicts+s.ShadowFailures > 0 {
		add("In shadow", fmt.Sprint(s.ShadowVerdicts), "%s and %d failed, which nothing acted on", plural(s.ShadowVerdicts, "verdict"), s.ShadowFailures)
	}
	add("Pending", seconds(s.PendingSeconds), "in all, %s at the longest", seconds(s.LongestPendingSeconds))
	add("Downtime", seconds(s.DowntimeSeconds), "with no Ready pod, summed over workloads")
	add("Jobs", fmt.Sprint(s.CompletedJobs), "completed, %d interrupted", s.InterruptedJobs)
	return figures
}

// pricedNodes says which nodes an amount covers, unless it covers all.
func pricedNodes(result *core.Simulation) string {
	if unpriced := unpricedIn(result); unpriced > 0 {
		return fmt.Sprintf(", for the %s with a price", count(len(result.Nodes)-unpriced, "node"))
	}
	return ""
}

// costKnown reports whether a run's cost can be set against another's, or against a bound.
func costKnown(result *core.Simulation) bool { return priced(result) && result.Incomplete == "" }

func monthlyChange(s core.SimulationSummary) string {
	switch change := s.PriceAtEnd - s.PriceAtStart; {
	case s.PriceAtStart == 0 || change == 0:
		return ""
	case change < 0:
		return ": " + monthly(-change) + " less"
	default:
		return ": " + monthly(change) + " more"
	}
}

// seconds may be a sum over many pods, too long for a time.Duration.
func seconds(amount float64) string {
	if days := amount / duration.Day.Seconds(); days >= 1000 {
		return fmt.Sprintf("%.0fd", days)
	}
	return duration.Approximate(time.Duration(amount * float64(time.Second)))
}

// causesOf groups what holds nodes back at the end.
func causesOf(result *core.Simulation) []htmlreport.Cause {
	var all blockages
	for _, blocker := range result.Blockers {
		all = append(all, blockage{blocker.Node, blocker.Kind, blocker.Name, blocker.Remedy})
	}
	return all.causes()
}

// verdictOf names the settings that do best on each of the competing goals.
func verdictOf(results []*core.Simulation) string {
	// draw treats as a tie any difference too small for the table to show.
	const draw = 1.01
	var wins []string
	best := func(aim string, figure func(core.SimulationSummary) float64) {
		least := slices.MinFunc(results, func(a, b *core.Simulation) int { return cmp.Compare(figure(a.Summary), figure(b.Summary)) })
		var winners []string
		for _, result := range results {
			if figure(result.Summary) <= draw*figure(least.Summary) {
				winners = append(winners, `"`+result.Name+`"`)
			}
		}
		if len(winners) < len(results) {
			wins = append(wins, aim+" with "+few(winners))
		}
	}
	if !slices.ContainsFunc(results, func(r *core.Simulation) bool { return !costKnown(r) }) {
		best("least cost", func(s core.SimulationSummary) float64 { return s.Cost })
	}
	best("fewest evictions", func(s core.SimulationSummary) float64 { return float64(s.Evictions) })
	best("least waiting", func(s core.SimulationSummary) float64 { return s.PendingSeconds })
	return fmt.Sprintf("Of %d settings: %s.", len(results), cmp.Or(strings.Join(wins, "; "), "none does better than another"))
}

// comparisonOf has a column for each run.
func comparisonOf(results []*core.Simulation) [][]string {
	var rows [][]string
	row := func(name string, cell func(*core.Simulation) string) {
		cells := []string{name}
		for _, result := range results {
			cells = append(cells, cell(result))
		}
		rows = append(rows, cells)
	}
	counted := func(name string, figure func(core.SimulationSummary) int) {
		row(name, func(r *core.Simulation) string { return fmt.Sprint(figure(r.Summary)) })
	}
	row("", func(r *core.Simulation) string { return r.Name })
	row("Cost", func(r *core.Simulation) string {
		switch base := results[0]; {
		case !costKnown(r):
			return "not known"
		case r != base && costKnown(base) && base.Summary.Cost > 0:
			return fmt.Sprintf("%s (%+.0f%%)", money(r.Summary.Cost), 100*(r.Summary.Cost/base.Summary.Cost-1))
		default:
			return money(r.Summary.Cost)
		}
	})
	row("Lower bound", func(r *core.Simulation) string {
		if !costKnown(r) {
			return "not known"
		}
		return money(r.Summary.CostBound)
	})
	counted("Most nodes", func(s core.SimulationSummary) int { return s.NodesAtPeak })
	counted("Retired", retiredIn)
	counted("Reboots", func(s core.SimulationSummary) int { return s.Reboots })
	counted("Launches", func(s core.SimulationSummary) int { return s.Launches })
	counted("Evictions", func(s core.SimulationSummary) int { return s.Evictions })
	counted("Repeat evictions", func(s core.SimulationSummary) int { return s.RepeatEvictions })
	counted("Completed jobs", func(s core.SimulationSummary) int { return s.CompletedJobs })
	counted("Interrupted jobs", func(s core.SimulationSummary) int { return s.InterruptedJobs })
	row("Pending in all", func(r *core.Simulation) string { return seconds(r.Summary.PendingSeconds) })
	row("Longest pending", func(r *core.Simulation) string { return seconds(r.Summary.LongestPendingSeconds) })
	row("Downtime", func(r *core.Simulation) string { return seconds(r.Summary.DowntimeSeconds) })
	row("Unfinished at the end", func(r *core.Simulation) string { return fmt.Sprint(len(r.Unfinished)) })
	return rows
}
