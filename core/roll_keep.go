package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/request"
)

// keeps reports whether the request asks that instances be kept.
func (r Request) keeps() bool { return r.Keep != nil && *r.Keep > 0 }

// forNode returns the request as the node of that Tenure is given it.
func (r Request) forNode(tenure *v1alpha1.Tenure, now time.Time) Request {
	r.Keep = request.KeepFromNow(r.Keep, tenure, now)
	return r
}

// followKeeps says which of the roll's nodes are kept already, and why any would not be kept as the request asks.
func (r *Roll) followKeeps(asked Request, decisions map[string]decision.Node) {
	requested := map[string]int{}
	for i := range r.Nodes {
		node, d := &r.Nodes[i], decisions[r.Nodes[i].Name]
		switch {
		case d.Keeping == nil:
		case d.Keeping.WhyNot != "" && asked.keeps():
			r.NotKept = append(r.NotKept, fmt.Sprintf("node %s: %s", node.Name, d.Keeping.Refusal()))
		case d.Phase == v1alpha1.Kept && d.Deadline.After(r.Now):
			if node.KeptUntil = d.Deadline; asked.Keep == nil {
				r.warn("node %s is out of service, and its instance is kept until %s: --keep 0 ends that now", node.Name, clock.Text(d.Deadline))
			}
		}
		if asked.keeps() {
			requested[node.Pool] = 0
		}
	}
	for _, d := range decisions {
		if _, inRoll := requested[d.Pool]; inRoll && d.RequestsKeep() {
			requested[d.Pool]++
		}
	}
	for _, pool := range slices.Sorted(maps.Keys(requested)) {
		if requested[pool] > v1alpha1.MaxKept {
			r.NotKept = append(r.NotKept, fmt.Sprintf("pool %s keeps %d instances at once, and would be asked for %d", pool, v1alpha1.MaxKept, requested[pool]))
		}
	}
}

// RequestLost reports whether the Node has registered again during its retirement. Withdrawing the request then cancels nothing: the Tenure's spec.cancel does.
func RequestLost(nodeCreatedAt time.Time, status *v1alpha1.TenureStatus) bool {
	return request.Lost(nodeCreatedAt, status)
}
