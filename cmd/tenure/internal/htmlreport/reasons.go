package htmlreport

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// reason is the nodes that were retired for one.
type reason struct {
	Name  v1alpha1.Reason
	Nodes int
	// Share is a percentage of all that were retired.
	Share float64
	// Whys are the commonest sentences that were given.
	Whys []string
}

func reasonsOf(result *core.Simulation) []reason {
	const mostWhys = 2
	total := 0
	for _, nodes := range result.Summary.Retired {
		total += nodes
	}
	var reasons []reason
	for _, name := range commonestFirst(result.Summary.Retired) {
		given := map[string]int{}
		for _, life := range result.Nodes {
			if life.Reason == name {
				given[life.Why]++
			}
		}
		nodes := result.Summary.Retired[name]
		reasons = append(reasons, reason{name, nodes, 100 * float64(nodes) / float64(total), commonestFirst(given)[:min(mostWhys, len(given))]})
	}
	return reasons
}

func commonestFirst[K ~string](counts map[K]int) []K {
	return slices.SortedFunc(maps.Keys(counts), func(a, b K) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
}

// excerpt is the start of a list.
type excerpt struct {
	Lines []string
	More  int
}

// notable lists what a reader must know before trusting a run's figures.
func notable(run Run) excerpt {
	const most = 10
	var lines []string
	for _, broken := range run.Broken {
		lines = append(lines, "A promise was broken, which is a fault in Tenure: "+broken.String())
	}
	lines = append(lines, run.Warnings...)
	return excerpt{lines[:min(most, len(lines))], max(0, len(lines)-most)}
}
