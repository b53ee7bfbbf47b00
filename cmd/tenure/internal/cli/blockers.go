package cli

import (
	"fmt"
	"slices"

	"github.com/tenure-project/tenure/cmd/tenure/internal/htmlreport"
)

// blockage is one thing that holds one node back.
type blockage struct{ node, kind, culprit, remedy string }

// blockages has those of one node together.
type blockages []blockage

// causes groups them by kind, with the one that holds the most nodes first.
func (all blockages) causes() []htmlreport.Cause {
	nodes, names := map[string][]string{}, map[string]map[string][]string{}
	for _, b := range all {
		if nodes[b.kind] == nil {
			names[b.kind] = map[string][]string{}
		}
		nodes[b.kind] = append(nodes[b.kind], b.node)
		names[b.kind][b.culprit] = append(names[b.kind][b.culprit], b.node)
	}
	for kind := range nodes {
		nodes[kind] = slices.Compact(nodes[kind])
	}
	var causes []htmlreport.Cause
	for _, kind := range commonestFirst(nodes) {
		what := kind
		// A node's own annotation has no other name than the node's.
		if named := few(commonestFirst(names[kind])); named != "" && named != few(nodes[kind]) {
			what += " (" + named + ")"
		}
		causes = append(causes, htmlreport.Cause{
			Text:   fmt.Sprintf("%s holds %s: %s", what, count(len(nodes[kind]), "node"), few(nodes[kind])),
			Remedy: all.remedyFor(kind, commonestFirst(names[kind])[0]),
		})
	}
	return causes
}

// remedyFor is that of the first node that the culprit holds. It names the node if others of the kind have another remedy.
func (all blockages) remedyFor(kind, culprit string) string {
	first := all[slices.IndexFunc(all, func(b blockage) bool { return b.kind == kind && b.culprit == culprit })]
	if slices.ContainsFunc(all, func(b blockage) bool { return b.kind == kind && b.node != first.node && b.remedy != first.remedy }) {
		return prefixed("for "+first.node+", ", first.remedy)
	}
	return first.remedy
}

func printCauses(p *page, heading string, causes []htmlreport.Cause) {
	if len(causes) > 0 {
		p.headingf("%s", heading)
	}
	for _, cause := range causes {
		p.linef("  %s", cause.Text)
		printRemedy(p, cause.Remedy)
	}
}

func printRemedy(p *page, remedy string) {
	if remedy != "" {
		p.linef("    Remedy: %s", remedy)
	}
}
