package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

func TestALargePlanFitsTwoScreens(t *testing.T) {
	report := &core.Report{Now: time.Now()}
	for i := range 5000 {
		name := fmt.Sprint("n", i)
		report.Nodes = append(report.Nodes, core.NodeDecision{Name: name, Decision: decisions[i%len(decisions)].Decision, Finding: core.Finding{
			BlockedBy: []core.Blocker{{Kind: "NoController", Name: "a/" + name}, {Kind: "NoController", Name: "b/" + name}},
		}})
		report.Launches = append(report.Launches, core.PlannedLaunch{InstanceType: fmt.Sprint("t", i%400), Price: 0.1})
		report.Unschedulable = append(report.Unschedulable, core.UnschedulablePod{Pod: name, Why: "too large"})
	}
	var short, whole strings.Builder
	printPlan(newPage(&short), report, rowLimit(false))
	printPlan(newPage(&whole), report, rowLimit(true))

	assert.Less(t, strings.Count(short.String(), "\n"), 80)
	assert.Contains(t, short.String(), "1000 would start, 1000 in progress, 1000 blocked, 1000 not due yet, 1000 with no reason to go")
	assert.Contains(t, short.String(), "NoController (a/n1002, a/n1007, a/n1012 and 1997 more) holds 1000 nodes")
	assert.Greater(t, strings.Count(whole.String(), "\n"), 5400)
}

func TestColourIsOnlyOursAndKeepsColumnsInLine(t *testing.T) {
	var out strings.Builder
	p := &page{out: &out, coloured: true}
	p.table([][]string{{string(v1alpha1.Start), "a"}, {"\x1b[2J", "b"}}, decisionColours)
	assert.Equal(t, "  \x1b[32mStart\x1b[0m    a\n  \\x1b[2J  b\n", out.String())
}

func TestANearTieIsNoWin(t *testing.T) {
	assert.Equal(t, `Of 2 settings: least cost with "b".`, verdictOf([]*core.Simulation{
		{Name: "a", Summary: core.SimulationSummary{Cost: 20, PendingSeconds: 7740}},
		{Name: "b", Summary: core.SimulationSummary{Cost: 10, PendingSeconds: 7741}},
	}))
}
