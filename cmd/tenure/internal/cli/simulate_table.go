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

var timelineColours = map[string]colour{"Event": cyan, "Blocked": yellow, "Pending": yellow, "Retired": green, "Active": green}

func printSimulation(p *page, result *core.Simulation, all bool) {
	printScenario(p, result)
	p.say(actionsOf(result))
	p.say(savingOf(result))
	var rows [][]string
	for _, figure := range figuresOf(result) {
		rows = append(rows, []string{figure.Name, figure.Value + " " + figure.Note})
	}
	p.headingf("Summary")
	p.table(rows, nil)
	printBroken(p, result)
	printCauses(p, "Blocked at the end", causesOf(result))
	printUnfinished(p, result, all)
	printTimeline(p, result, all)
}

func printComparison(p *page, results []*core.Simulation) {
	printScenario(p, results[0])
	p.say(verdictOf(results))
	if !priced(results[0]) {
		p.linef("%s", howToGetPrices)
	}
	p.linef("")
	p.table(comparisonOf(results), nil)
	printBroken(p, results...)
}

func printScenario(p *page, result *core.Simulation) {
	if result.Description != "" {
		p.linef("%s", strings.Join(strings.Fields(result.Description), " "))
	}
	p.linef("Simulated %s from %s.", lengthOf(result), result.Start.Format("2006-01-02 15:04 UTC"))
	p.linef("")
}

// printUnfinished leaves the blocked nodes, of which there may be thousands, to their causes.
func printUnfinished(p *page, result *core.Simulation, all bool) {
	var rows [][]string
	for _, entry := range result.Unfinished {
		if all || entry.What != string(v1alpha1.Blocked) {
			rows = append(rows, []string{cmp.Or(entry.Node, entry.Pod), entry.What, entry.Why})
		}
	}
	if shown, more := capped(rows, rowLimit(all)); len(shown) > 0 {
		p.headingf("Unfinished at the end")
		p.table(shown, timelineColours)
		printMore(p, more)
	}
}

// printTimeline leaves a blank line wherever nothing happened for a while, so that each story stands by itself.
func printTimeline(p *page, result *core.Simulation, all bool) {
	const screenful, lull = 30, time.Hour
	entries, limit := result.Timeline, math.MaxInt
	if !all {
		entries, limit = groupBySecond(slices.DeleteFunc(slices.Clone(entries), func(e core.TimelineEntry) bool { return e.Detail })), screenful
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

// groupBySecond makes one entry of what happens to many nodes in the same second.
func groupBySecond(entries []core.TimelineEntry) (folded []core.TimelineEntry) {
	const many = 4
	type wave struct {
		at   int64
		what string
	}
	waveOf := func(e core.TimelineEntry) wave { return wave{e.At.Unix(), e.What} }
	sizes := map[wave]int{}
	for _, entry := range entries {
		if entry.Node != "" {
			sizes[waveOf(entry)]++
		}
	}
	for _, entry := range entries {
		switch size, untold := sizes[waveOf(entry)]; {
		case entry.Node == "" || untold && size < many:
			folded = append(folded, entry)
		case untold:
			entry.Node, entry.Why = count(size, "node"), "such as "+entry.Node+prefixed(": ", entry.Why)
			folded = append(folded, entry)
			delete(sizes, waveOf(entry))
		}
	}
	return folded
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
