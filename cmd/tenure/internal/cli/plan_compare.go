package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/cmd/tenure/internal/decisionlog"
	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/plugins/loader"
)

// comparison is the result of plan --compare.
type comparison struct {
	Now time.Time `json:"now"`
	// Other is the tenure.yaml behind each change's To.
	Other    string   `json:"other"`
	Compared int      `json:"compared"`
	Changes  []change `json:"changes,omitempty"`
	// Failures are all those that Other has.
	Failures []comparedFailure `json:"failures,omitempty"`
	// NotRun names the plugins whose code differs in Other, and was not called for any node.
	NotRun   []string `json:"notRun,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

type comparedFailure struct {
	core.PolicyFailure
	// New is false if the same call fails now too, in whatever way.
	New bool `json:"new"`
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

// compare plans from one reading of the cluster with the plugins of --config, and with those of the other file.
func (p planning) compare(cmd *cobra.Command, other string, log *decisionlog.Log) (c comparison, _ error) {
	loaded, err := loader.Load(cmd.Context(), other, *p.wiring.plugins)
	if err != nil {
		return c, err
	}
	defer loaded.Close()
	err = p.with(cmd, func(snapshot *core.Snapshot, options core.PlanOptions) error {
		options.Plugins = log.Wrap(options.Plugins)
		from, err := core.Plan(cmd.Context(), snapshot, options)
		if err != nil {
			return err
		}
		watched, notRun := watchUpgrades(options.Plugins, loaded.Plugins())
		options.Plugins = log.Wrap(watched)
		to, err := core.Plan(cmd.Context(), snapshot, options)
		if err == nil {
			c = compare(from, to, other)
			c.NotRun = notRun()
		}
		return withConfig(other, err)
	}, loaded.Plugins()...)
	return c, err
}

// withConfig says which side of a comparison has a fault.
func withConfig(name string, err error) error {
	if badinput.Is(err) {
		return badinput.In("with "+name, err)
	}
	return err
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
	call := func(f core.PolicyFailure) core.PolicyFailure {
		f.Error = ""
		return f
	}
	failed := sets.New[core.PolicyFailure]()
	for _, failure := range from.Failures {
		failed.Insert(call(failure))
	}
	for _, failure := range to.Failures {
		c.Failures = append(c.Failures, comparedFailure{failure, !failed.Has(call(failure))})
	}
	c.Warnings = append(c.Warnings, addedWarnings(from.Warnings, to.Warnings, other)...)
	return c
}

func addedWarnings(before, after []string, name string) (added []string) {
	known := sets.New(before...)
	for _, warning := range after {
		if !known.Has(warning) {
			added = append(added, "with "+name+": "+warning)
		}
	}
	return added
}

// fault is what makes the command fail, once it has printed. "No change" counts
// for nothing unless the other file's plugins have really answered.
func (c comparison) fault(failOnChange bool) error {
	switch {
	case c.Compared == 0:
		return errors.New("nothing was compared, since no pool holds a node")
	case len(c.Failures) > 0:
		return errors.Join(c.failed(true, "would fail anew"), c.failed(false, "would still fail, which is not new"))
	case len(c.NotRun) > 0:
		return fmt.Errorf("with %s, the new code of %s was never run: compare on a node of a pool that uses it", c.Other, strings.Join(c.NotRun, ", "))
	case failOnChange && len(c.Changes) > 0:
		return fmt.Errorf("%s would change, and --fail-on-change is set", count(len(c.Changes), "node"))
	}
	return nil
}

// failed sums up the failures that are new, or those that are not. It returns nil if there are none.
func (c comparison) failed(isNew bool, how string) error {
	failures := slices.DeleteFunc(slices.Clone(c.Failures), func(f comparedFailure) bool { return f.New != isNew })
	if len(failures) == 0 {
		return nil
	}
	return fmt.Errorf("with %s, %s %s, such as on node %s: %s", c.Other, count(len(failures), "call"), how, failures[0].Node, failures[0].Error)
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
