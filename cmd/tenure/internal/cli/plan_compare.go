package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core"
)

// comparison is the result of plan --compare.
type comparison struct {
	Now time.Time `json:"now"`
	// Other is the tenure.yaml behind each change's To.
	Other    string   `json:"other"`
	Compared int      `json:"compared"`
	Changes  []change `json:"changes,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

type change struct {
	Name string `json:"name"`
	Pool string `json:"pool"`
	// Fields names those that differ.
	Fields []string          `json:"fields"`
	From   core.NodeDecision `json:"from"`
	To     core.NodeDecision `json:"to"`
}

// aspects are the parts of a decision that make a difference to a node. The
// wording and the digests are left out, since any upgrade changes them.
var aspects = []struct {
	field string
	of    func(core.NodeDecision) string
}{
	{"decision", func(n core.NodeDecision) string { return string(n.Decision) }},
	{"reason", func(n core.NodeDecision) string { return string(n.Reason) }},
	{"action", func(n core.NodeDecision) string { return string(n.Action) }},
	{"mode", func(n core.NodeDecision) string { return string(n.Mode) }},
	{"at", func(n core.NodeDecision) string { return timestamp(n.At) }},
	{"gracePeriodSeconds", func(n core.NodeDecision) string { return secondsText(n.GracePeriodSeconds) }},
	{"taint", func(n core.NodeDecision) string { return string(n.Taint) }},
	{"blockedBy", func(n core.NodeDecision) string {
		var all []string
		for _, blocker := range n.BlockedBy {
			all = append(all, blocker.Kind+prefixed(" ", blocker.Name)+prefixed(" until ", timestamp(blocker.Until)))
		}
		return strings.Join(all, ", ")
	}},
}

// compare takes two plans of one snapshot, which have the same nodes.
func compare(from, to *core.Report, other string) comparison {
	c := comparison{Now: from.Now, Other: other, Compared: len(from.Nodes), Warnings: slices.Clone(from.Warnings)}
	after := map[string]core.NodeDecision{}
	for _, node := range to.Nodes {
		after[node.Name] = node
	}
	for _, node := range from.Nodes {
		found := change{Name: node.Name, Pool: node.Pool, From: node, To: after[node.Name]}
		for _, aspect := range aspects {
			if aspect.of(found.From) != aspect.of(found.To) {
				found.Fields = append(found.Fields, aspect.field)
			}
		}
		if len(found.Fields) > 0 {
			c.Changes = append(c.Changes, found)
		}
	}
	for _, warning := range to.Warnings {
		if !slices.Contains(from.Warnings, warning) {
			c.Warnings = append(c.Warnings, "with "+other+": "+warning)
		}
	}
	return c
}

func (c comparison) print(p *page, limit int) {
	p.say(fmt.Sprintf("%d of %s would change with %s, at %s", len(c.Changes), count(c.Compared, "node"), c.Other, timestamp(c.Now)))
	groups := map[string][]change{}
	for _, found := range c.Changes {
		move := string(found.From.Decision) + " -> " + string(found.To.Decision)
		groups[move] = append(groups[move], found)
	}
	for _, move := range commonestFirst(groups) {
		p.headingf("%s: %s", move, count(len(groups[move]), "node"))
		rows := [][]string{{"NODE", "POOL", "FIELD", "NOW", "THEN"}}
		shown, more := capped(groups[move], limit)
		for _, found := range shown {
			name, pool := found.Name, found.Pool
			for _, aspect := range aspects {
				if slices.Contains(found.Fields, aspect.field) {
					rows = append(rows, []string{name, pool, aspect.field, cmp.Or(aspect.of(found.From), "-"), cmp.Or(aspect.of(found.To), "-")})
					name, pool = "", ""
				}
			}
		}
		p.table(rows, decisionColours)
		printMore(p, more)
	}
}
