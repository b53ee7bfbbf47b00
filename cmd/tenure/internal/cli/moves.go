package cli

import (
	"slices"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// printMoves lists the pods that do not simply get evicted, with first those that will have downtime.
func printMoves(p *page, nodes []core.NodeDecision, limit int) {
	var down, spared [][]string
	for _, node := range nodes {
		for _, move := range node.Moves {
			if row := []string{move.Pod, node.Name, string(move.How), move.Why}; move.How == v1alpha1.Evict {
				down = append(down, row)
			} else {
				spared = append(spared, row)
			}
		}
	}
	shown, more := capped(slices.Concat(down, spared), limit)
	if len(shown) == 0 {
		return
	}
	p.headingf("How pods move")
	p.table(slices.Concat([][]string{{"POD", "NODE", "MOVE", "WHY"}}, shown), nil)
	printMore(p, more)
}
