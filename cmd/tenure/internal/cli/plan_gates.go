package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

var gateColumns = []string{"GATE", "BEFORE", "OPENED BY", "TIMEOUT", "STATE"}

func gateRow(gate core.Gate, now time.Time) []string {
	opener, state, timeout := "annotation", cmp.Or(string(gate.State), "Ahead"), ""
	if gate.Job != "" {
		opener = "Job " + gate.Job
	} else if gate.CronJob != "" {
		opener = "CronJob " + gate.CronJob
	} else if gate.State == v1alpha1.GateSkipped {
		opener = ""
	}
	if gate.TimeoutSeconds > 0 {
		timeout = fmt.Sprintf("%s, then %s", secondsText(&gate.TimeoutSeconds), gate.OnTimeout)
	}
	return []string{gate.Name, string(gate.Before), opener, timeout, state + prefixed(", ends ", relative(gate.Until, now)) + prefixed(": ", gate.Why)}
}

// printPlannedGates shows what the nodes that are under way, or would start, have yet to get through.
func printPlannedGates(p *page, report *core.Report, limit int) {
	var rows [][]string
	for _, decision := range []v1alpha1.Decision{v1alpha1.InProgress, v1alpha1.Start} {
		for _, node := range withDecision(report.Nodes, decision) {
			for _, gate := range node.Gates {
				if gate.State == "" || gate.State == v1alpha1.GateAwaited {
					rows = append(rows, append([]string{node.Name}, gateRow(gate, report.Now)...))
				}
			}
		}
	}
	if len(rows) > 0 {
		shown, more := capped(rows, limit)
		p.headingf("Gates")
		p.table(append([][]string{append([]string{"NODE"}, gateColumns...)}, shown...), nil)
		printMore(p, more)
	}
}

func printGates(p *page, e *core.Explanation) {
	rows := [][]string{gateColumns}
	for _, gate := range e.Gates {
		rows = append(rows, gateRow(gate, e.Now))
	}
	if len(e.Gates) > 0 {
		p.headingf("Gates")
		p.table(rows, nil)
	}
}
