package schedule

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/internal/view"
)

// team is the unmovable pods that are taken to end together: those of one controller. A pod with none is a team by itself.
type team struct {
	namespace string
	owner     view.Owner
}

// teamOf numbers the pod's team from 1, and returns 0 for a pod that can be moved.
func (t *packInput) teamOf(p *placing, pod *view.Pod) int {
	if p.unmovable == nil || !p.unmovable(pod) {
		return 0
	}
	key := team{pod.Namespace, cmp.Or(pod.Owner, view.Owner{Name: pod.Name})}
	if t.teams[key] == 0 {
		t.teams[key] = len(t.teams) + 1
	}
	return t.teams[key]
}

// assumedIdleShare stands in for the idle share until there are nodes to measure it on. It weighs as much as one of them.
const assumedIdleShare = 0.1

// wave is how far apart pods may be created and still have come together. Pods are pending only once the
// others of their wave have filled the nodes, so the idle share is measured without those.
const wave = time.Minute

// idleShare measures how much of the room beside a node's oldest unmovable pod is unused, over all nodes that have one.
// It is high where a few long jobs outlast the others, and low where jobs end together or other pods take their place.
func (p *placing) idleShare() float64 {
	if p.measuredIdleShare > 0 {
		return p.measuredIdleShare
	}
	newest := slices.MaxFunc(p.movers, func(a, b *mover) int { return a.CreatedAt.Compare(b.CreatedAt) })
	before := newest.CreatedAt.Add(-wave)
	unused, beside := assumedIdleShare, 1.0
	for _, r := range p.rooms {
		var oldest *view.Pod
		var used view.Resources
		for pod := range p.boundPods(r) {
			if pod.CreatedAt.After(before) {
				continue
			}
			used = used.Plus(pod.Shape.Requests)
			if pod.Movable() && (oldest == nil || pod.CreatedAt.Before(oldest.CreatedAt)) && p.unmovable(pod) {
				oldest = pod
			}
		}
		if oldest != nil {
			unused += 1 - largestShare(used, r.allocatable)
			beside += 1 - largestShare(oldest.Shape.Requests, r.allocatable)
		}
	}
	p.measuredIdleShare = unused / beside
	return p.measuredIdleShare
}

// largestShare is the most that part takes of any one resource of the whole, from 0 to 1.
func largestShare(part, whole view.Resources) (share float64) {
	for _, name := range dimensionsOf(part.Others) {
		share = max(share, float64(part.Get(name))/float64(max(whole.Get(name), 1)))
	}
	return min(share, 1)
}
