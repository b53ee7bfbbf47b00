package schedule

import (
	"math/bits"
	"slices"

	"github.com/tenure-project/tenure/core/internal/view"
)

// tier orders rooms: a pod takes one of the lowest tier that has space.
type tier int

const (
	readyTier tier = iota
	pendingOnlyTier
	arrivingTier
	tiers
)

// tier returns tiers for a room that takes no pod.
func (r *room) tier() tier {
	switch {
	case r.closed || r.use == NoRoom:
		return tiers
	case r.use == PendingOnly || r.leaving:
		return pendingOnlyTier
	case r.initialized:
		return readyTier
	default:
		return arrivingTier
	}
}

// capacityIndex finds the next room that may have space for a pod without looking at the full ones, so that placing stays
// near-linear in a large cluster. Each tier has a binary tree whose inner nodes hold the most that is free below them.
type capacityIndex struct {
	order []*room
	// trees are built on first use. The leaves are the second half.
	trees [tiers][]space
}

// space is an amount of CPU and memory. both is the lesser of the two on one
// scale: it rules out a subtree whose rooms each lack one or the other.
type space struct{ cpu, memory, both int64 }

// memoryPerMilliCPU is that scale: 2 GiB to a CPU.
const memoryPerMilliCPU = 2 << 20

// spaceOf counts from 1, so that the zero space holds nothing, not even a pod that asks for nothing.
func spaceOf(r view.Resources) space {
	cpu, memory := max(r.MilliCPU, 0)+1, max(r.Memory, 0)+1
	return space{cpu, memory, min(cpu, memory/memoryPerMilliCPU+1)}
}

func (s space) holds(need space) bool {
	return s.cpu >= need.cpu && s.memory >= need.memory && s.both >= need.both
}

func (s space) or(other space) space {
	return space{max(s.cpu, other.cpu), max(s.memory, other.memory), max(s.both, other.both)}
}

func (r *room) spaceIn(t tier) space {
	if r.tier() != t || r.free.Pods <= 0 {
		return space{}
	}
	return spaceOf(r.free)
}

func (s *capacityIndex) add(r *room) {
	s.order = append(s.order, r)
	for t, tree := range s.trees {
		if len(s.order) > len(tree)/2 {
			s.trees[t] = nil
		}
	}
	s.update(r)
}

func (s *capacityIndex) removeLast() {
	r := s.order[len(s.order)-1]
	r.closed = true
	s.update(r)
	s.order = s.order[:r.position]
}

func (s *capacityIndex) swap(a, b *room) {
	a.position, b.position = b.position, a.position
	s.order[a.position], s.order[b.position] = a, b
	s.update(a)
	s.update(b)
}

func (s *capacityIndex) update(r *room) {
	for t, tree := range s.trees {
		if tree == nil {
			continue
		}
		value := r.spaceIn(tier(t))
		for at := len(tree)/2 + r.position; at > 0 && tree[at] != value; at /= 2 {
			tree[at] = value
			value = value.or(tree[at^1])
		}
	}
}

func (s *capacityIndex) tree(t tier) []space {
	if s.trees[t] == nil {
		leaves := 1 << bits.Len(uint(len(s.order)))
		tree := make([]space, 2*leaves)
		for position, r := range s.order {
			tree[leaves+position] = r.spaceIn(t)
		}
		for at := leaves - 1; at > 0; at-- {
			tree[at] = tree[2*at].or(tree[2*at+1])
		}
		s.trees[t] = tree
	}
	return s.trees[t]
}

// next returns the first room of the tier, from that position on, with the CPU and memory, or nil.
func (s *capacityIndex) next(t tier, from int, need space) *room {
	tree := s.tree(t)
	leaves := len(tree) / 2
	if from >= len(s.order) || !tree[1].holds(need) {
		return nil
	}
	for at := leaves + from; ; {
		switch {
		case !tree[at].holds(need):
			// Go on to the largest subtree that starts where this one ends.
			if at++; at&(at-1) == 0 {
				return nil
			}
			at >>= bits.TrailingZeros(uint(at))
		case at < leaves:
			at *= 2
		default:
			return s.order[at-leaves]
		}
	}
}

func (s *capacityIndex) arrange(order []*room) {
	copy(s.order, order)
	for position, r := range s.order {
		r.position = position
	}
	s.trees = [tiers][]space{}
}

// FillLast has pods go to these nodes only when no other has room, and then to the last of them first.
func (m *Model) FillLast(nodes []string) {
	old := slices.Clone(m.capacity.order)
	rank := make([]int, len(m.rooms))
	for i, name := range nodes {
		if r := m.byName[name]; r != nil {
			rank[r.id] = len(nodes) - i
		}
	}
	m.capacity.arrange(slices.SortedStableFunc(slices.Values(old), func(a, b *room) int { return rank[a.id] - rank[b.id] }))
	m.record(func() { m.capacity.arrange(old) })
}
