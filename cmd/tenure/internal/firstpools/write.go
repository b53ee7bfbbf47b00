package firstpools

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/cmd/tenure/internal/karpenterimport"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/internal/nodelabels"
	"github.com/tenure-project/tenure/internal/textfile"
)

const preamble = `# Written by tenure init. A pool in Observe decides and reports, and touches nothing.
# To see what enforcing would do and save: tenure simulate -f cluster.json -f pools.yaml --enforce
# Each pool repairs its nodes by the built-in rules: one that is not Ready for 30 minutes is replaced.
`

var (
	//go:embed group.yaml.tmpl
	groupText     string
	groupTemplate = template.Must(template.New("group").Parse(groupText))
)

// Result is the pools, and what became of the nodes.
type Result struct {
	// YAML is for plan, simulate and kubectl apply. It is empty if there is no pool.
	YAML []byte
	// Pools counts the pools, and Nodes the nodes that they hold.
	Pools, Nodes int
	// Notes are about nodes that need no new pool, labels that were guessed, and pools that do not consolidate.
	Notes []string
	// Warnings are about what the user may want to mend.
	Warnings []string
}

// Write makes a pool for each group. With an error, the result still has its notes and warnings.
func (in *Input) Write() (Result, error) {
	if len(in.nodes)+len(in.nodePools) == 0 {
		return Result{}, badinput.Errorf("found no Node: give a cluster that has some, or with -f the output of kubectl get nodes -o json")
	}
	guesses := in.guessGroupings()
	groups, leftOut := in.sort()
	in.name(groups)
	result := Result{Pools: len(groups)}
	imported, faults := in.importNodePools()
	for _, why := range slices.Sorted(maps.Keys(leftOut)) {
		line := fmt.Sprintf("left out %s: %s", some(leftOut[why]), why)
		if why == ungrouped && in.proposal != "" {
			line += ", such as --group-label " + in.proposal
		}
		if why == neverTouched || why == autoMode || why == alreadyHeld || why == virtual {
			result.Notes = append(result.Notes, line)
		} else {
			result.Warnings = append(result.Warnings, line)
		}
	}
	if len(groups) == 0 && len(result.Warnings) > 0 {
		return result, badinput.Errorf("no pool could be written: see the warnings above, or write one as docs/pools.md shows")
	}
	result.Warnings = append(result.Warnings, faults...)
	if len(groups) == 0 {
		return result, nil
	}

	result.Notes = slices.Concat(result.Notes, guesses)
	result.Warnings = append(result.Warnings, providerWarnings(groups)...)
	out := bytes.NewBufferString(preamble)
	for _, line := range slices.Concat(result.Notes, result.Warnings) {
		fmt.Fprintf(out, "# %s\n", textfile.Safe(line))
	}
	for _, g := range groups {
		result.Nodes += len(g.nodes)
		var err error
		if g.isKarpenter() {
			err = g.writeBesideKarpenter(out, imported)
		} else {
			grows := in.growthOf(g)
			if err = g.write(out, grows); grows.Doubt != "" {
				result.Notes = append(result.Notes, fmt.Sprintf("pool %s does not consolidate: %s. To see what that would save, edit its consolidation.when", g.name, grows.Doubt))
			}
		}
		if err != nil {
			return result, err
		}
	}
	result.YAML = out.Bytes()
	return result, nil
}

// providerWarnings say what Tenure can and cannot do for the groups that it has no provider for.
func providerWarnings(groups []*group) (warnings []string) {
	pools := map[string][]string{}
	for _, g := range groups {
		if platform := g.unserved(); platform != "" {
			pools[platform] = append(pools[platform], g.name)
		}
	}
	for _, platform := range slices.Sorted(maps.Keys(pools)) {
		warnings = append(warnings, fmt.Sprintf("Tenure has no provider for %s, so it cannot replace, remove or launch the nodes of %s. "+
			"plan -f and simulate show what it would do with one: see docs/writing-a-provider.md", platform, some(pools[platform])))
	}
	return warnings
}

// importNodePools gives the pool for each NodePool, by the NodePool's name. One with a fault is still worth repairing.
func (in *Input) importNodePools() (pools map[string]karpenterimport.Pool, warnings []string) {
	if len(in.nodePools) == 0 {
		return nil, nil
	}
	result, err := in.karpenter.Beside()
	pools = map[string]karpenterimport.Pool{}
	for _, pool := range result.Pools {
		pools[pool.Spec.NodeSelector.MatchLabels[karpenterapi.LabelNodePool]] = pool
	}
	if err != nil {
		for fault := range strings.SplitSeq(err.Error(), "\n") {
			warnings = append(warnings, fault+" (that NodePool's settings are left out)")
		}
	}
	return pools, warnings
}

func (g *group) writeBesideKarpenter(out *bytes.Buffer, imported map[string]karpenterimport.Pool) error {
	pool, found := imported[g.value]
	if !found {
		pool = karpenterimport.Adopting(g.value)
		pool.Notes = []string{
			"This pool only repairs. To take over expiry too, tenure init needs the NodePool: kubectl get nodepools -o json.",
		}
	}
	pool.Name, pool.Spec.NodeSelector = g.name, &g.selector
	pool.Notes = slices.Insert(pool.Notes, 0, g.heading(), "Karpenter goes on launching and consolidating, so this pool saves nothing.")
	text, err := karpenterimport.Result{Pools: []karpenterimport.Pool{pool}}.YAML()
	out.Write(text)
	return err
}

// write quotes every value. All are valid in a label, so Go's quoting is YAML's too.
func (g *group) write(out *bytes.Buffer, grows growth) error {
	return groupTemplate.Execute(out, struct {
		Heading, Name, Label, Value string
		Apart                       []metav1.LabelSelectorRequirement
		OnAWS                       bool
		Growth                      growth
	}{g.heading(), g.name, g.label, g.value, g.selector.MatchExpressions, g.onAWS(), grows})
}

// heading is, say: EKS managed node group "general": 4 m6i.xlarge, 2 m5.large.
func (g *group) heading() string {
	counts := map[string]int{}
	for _, n := range g.nodes {
		counts[cmp.Or(nodelabels.InstanceType(n.labels), "of no known type")]++
	}
	types := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
	for i, name := range types {
		types[i] = fmt.Sprintf("%d %s", counts[name], name)
	}
	return textfile.Safe(fmt.Sprintf("%s: %s.", g, cmp.Or(some(types), "no nodes now")))
}

// some lists the first few of what may be thousands.
func some(names []string) string {
	const most = 5
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, fmt.Sprintf("%.253s", name))
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-most)
	}
	return strings.Join(shown, ", ")
}
