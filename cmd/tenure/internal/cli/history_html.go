package cli

import (
	"fmt"

	"github.com/tenure-project/tenure/cmd/tenure/internal/htmlreport"
	"github.com/tenure-project/tenure/core"
)

func (f reportFile) writeHistory(title string, past *core.History, drawn *core.Simulation) error {
	s, total := past.Summary, past.TotalCost()
	run := htmlreport.Run{Simulation: drawn, Actions: deedsOf(past), Saving: costText(past)}
	add := func(name, value, format string, args ...any) {
		run.Figures = append(run.Figures, htmlreport.Figure{Name: name, Value: value, Note: fmt.Sprintf(format, args...)})
	}
	if total.UnpricedNodeHours < total.NodeHours {
		add("Cost", money(total.Amount), "in all, or %s at this rate", monthly(total.Amount/past.Until.Sub(past.From).Hours()))
	}
	retired := retiredIn(drawn.Summary)
	add("Retired", fmt.Sprint(retired), "%s, and %d called off", plural(retired, "node"), s.CalledOff)
	add("Launched", fmt.Sprint(s.Launches), "%s, and %d rebooted", plural(s.Launches, "node"), s.Reboots)
	add("Moved", fmt.Sprint(s.Moved), "%s, of which %d forced by a deadline", plural(s.Moved, "pod"), s.Overrides)
	add("Downtime", seconds(s.DowntimeSeconds), "with no Ready pod after a move, summed over workloads")
	return f.writePage(htmlreport.Page{Title: title, Version: version(), Happened: true, Runs: []htmlreport.Run{run}})
}
