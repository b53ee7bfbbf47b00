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
	"github.com/tenure-project/tenure/internal/duration"
)

var timelineColours = map[string]colour{"Event": cyan, "Blocked": yellow, "Pending": yellow, "Retired": green, "Active": green}

func printSimulation(p *page, result *core.Simulation, all bool) {
	printScenario(p, result)
	printTimeline(p, result, all)
	if unfinished, more := capped(result.Unfinished, rowLimit(all)); len(unfinished) > 0 {
		var rows [][]string
		for _, entry := range unfinished {
			rows = append(rows, []string{cmp.Or(entry.Node, entry.Pod), entry.What, entry.Why})
		}
		p.headingf("At the end")
		p.table(rows, timelineColours)
		printMore(p, more)
	}
	p.headingf("Summary")
	p.table(summaryRows(result), nil)
	printBroken(p, result)
}

func printScenario(p *page, result *core.Simulation) {
	if result.Description != "" {
		p.linef("%s", strings.Join(strings.Fields(result.Description), " "))
	}
	p.linef("Simulated %s from %s.", duration.Format(result.End.Sub(result.Start)), result.Start.Format("2006-01-02 15:04 UTC"))
}

// printTimeline leaves a blank line wherever nothing happened for a while, so that each story stands by itself.
func printTimeline(p *page, result *core.Simulation, all bool) {
	const screenful, lull = 60, time.Hour
	entries, limit := result.Timeline, math.MaxInt
	if !all {
		entries, limit = slices.DeleteFunc(slices.Clone(entries), func(e core.TimelineEntry) bool { return e.Detail }), screenful
	}
	layout := time.TimeOnly
	if result.End.Sub(result.Start.Truncate(duration.Day)) > duration.Day {
		layout = "Jan 02 15:04:05"
	}
	entries, more := capped(entries, limit)
	var rows [][]string
	for i, entry := range entries {
		if i > 0 && entry.At.Sub(entries[i-1].At) >= lull {
			rows = append(rows, nil)
		}
		rows = append(rows, []string{entry.At.Format(layout), cmp.Or(entry.Node, entry.Pool), entry.What, strings.TrimSpace(entry.Pod + " " + entry.Why)})
	}
	p.headingf("Timeline")
	if len(rows) == 0 {
		p.linef("  Nothing happened.")
	}
	p.table(rows, timelineColours)
	printMore(p, more)
}

func summaryRows(result *core.Simulation) [][]string {
	s := result.Summary
	var reasons []string
	retired := 0
	for _, reason := range slices.Sorted(maps.Keys(s.Retired)) {
		reasons, retired = append(reasons, fmt.Sprintf("%d %s", s.Retired[reason], reason)), retired+s.Retired[reason]
	}
	return [][]string{
		{"Nodes", fmt.Sprintf("%d at the start, %d at most, %d at the end", s.NodesAtStart, s.NodesAtPeak, s.NodesAtEnd)},
		{"Actions", fmt.Sprintf("%d launched, %d rebooted, %d retired%s", s.Launches, s.Reboots, retired, prefixed(": ", strings.Join(reasons, ", ")))},
		{"Evictions", fmt.Sprintf("%d, of which %d repeated and %d forced by a deadline", s.Evictions, s.RepeatEvictions, s.Overrides)},
		{"Jobs", fmt.Sprintf("%d completed, %d interrupted", s.CompletedJobs, s.InterruptedJobs)},
		{"Pending", fmt.Sprintf("%s in all, %s at the longest", seconds(s.PendingSeconds), seconds(s.LongestPendingSeconds))},
		{"Cost", fmt.Sprintf("%.2f; no choice of nodes could cost less than %.2f", s.Cost, s.CostBound)},
	}
}

// seconds may be a sum over many pods, too long for a time.Duration.
func seconds(amount float64) string {
	if days := amount / duration.Day.Seconds(); days >= 1000 {
		return fmt.Sprintf("%.0fd", days)
	}
	return duration.Approximate(time.Duration(amount * float64(time.Second)))
}

func printBroken(p *page, results ...*core.Simulation) {
	var rows [][]string
	for _, result := range results {
		for _, broken := range result.Broken {
			rows = append(rows, brokenRow(result.Name, broken))
		}
	}
	if len(rows) == 0 {
		p.linef("")
		p.linef("Every promise was kept.")
		return
	}
	p.headingf("Broken promises")
	p.table(rows, nil)
}

func brokenRow(run string, broken core.BrokenPromise) []string {
	return []string{strings.TrimSpace(run + " " + broken.At.Format(time.DateTime)), string(broken.Promise), broken.Subject, broken.Why}
}

func printComparison(p *page, results []*core.Simulation) {
	printScenario(p, results[0])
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
		if base := results[0].Summary.Cost; r != results[0] && base > 0 {
			return fmt.Sprintf("%.2f (%+.0f%%)", r.Summary.Cost, 100*(r.Summary.Cost/base-1))
		}
		return fmt.Sprintf("%.2f", r.Summary.Cost)
	})
	row("Lower bound", func(r *core.Simulation) string { return fmt.Sprintf("%.2f", r.Summary.CostBound) })
	counted("Most nodes", func(s core.SimulationSummary) int { return s.NodesAtPeak })
	counted("Launches", func(s core.SimulationSummary) int { return s.Launches })
	counted("Evictions", func(s core.SimulationSummary) int { return s.Evictions })
	counted("Repeat evictions", func(s core.SimulationSummary) int { return s.RepeatEvictions })
	counted("Completed jobs", func(s core.SimulationSummary) int { return s.CompletedJobs })
	counted("Interrupted jobs", func(s core.SimulationSummary) int { return s.InterruptedJobs })
	row("Pending in all", func(r *core.Simulation) string { return seconds(r.Summary.PendingSeconds) })
	row("Longest pending", func(r *core.Simulation) string { return seconds(r.Summary.LongestPendingSeconds) })
	row("Unfinished at the end", func(r *core.Simulation) string { return fmt.Sprint(len(r.Unfinished)) })
	p.linef("")
	p.table(rows, nil)
	printBroken(p, results...)
}

func printFindings(p *page, findings *core.ChaosFindings, took time.Duration, all bool) {
	p.linef("%s, %d failed: %.0f simulated hours in %s, which is %.0f times real time.",
		count(findings.Seeds, "seed"), len(findings.Failures), findings.SimulatedHours, duration.Approximate(took), findings.SimulatedHours/took.Hours())
	if failures, more := capped(findings.Failures, rowLimit(all)); len(failures) > 0 {
		var rows [][]string
		for _, failure := range failures {
			rows = append(rows, brokenRow(fmt.Sprintf("seed %d:", failure.Seed), failure.Broken[0]))
		}
		p.headingf("Broken promises")
		p.table(rows, nil)
		printMore(p, more)
	}
	rarest := slices.Sorted(maps.Keys(findings.Reached))
	slices.SortStableFunc(rarest, func(a, b string) int { return cmp.Compare(findings.Reached[a], findings.Reached[b]) })
	reached, more := capped(slices.Concat(findings.Unreached, rarest), len(findings.Unreached)+rowLimit(all)/2)
	var rows [][]string
	for _, what := range reached {
		rows = append(rows, []string{what, count(findings.Reached[what], "seed")})
	}
	p.headingf("Reached, rarest first")
	p.table(rows, nil)
	printMore(p, more)
}
