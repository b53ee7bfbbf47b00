package schedule

import (
	"iter"
	"math"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// search is what one request has learnt of a class, so that its pods do not each start over.
type search struct {
	// of is the Model.searches that it belongs to.
	of int
	// from is the position, in each tier, before which no room can take the class.
	from [tiers]int
	// preferencesUnmet is set once no room of the tier has met its preferences.
	preferencesUnmet [tiers]bool
	// noRoomAt and noLaunchAt are the Model.changes at which it last found neither.
	noRoomAt, noLaunchAt int
}

func (m *Model) searchOf(c *class) *search {
	if c.search.of != m.searches {
		c.search = search{of: m.searches, noRoomAt: -1, noLaunchAt: -1}
	}
	return &c.search
}

// placeInRoom places a pod in the best tier that has room. A preference is no
// reason to pass over one, since the scheduler would bind the pod there anyway.
func (p *placing) placeInRoom(mv *mover) bool {
	s := p.searchOf(p.classOf(mv))
	// Pods of one class may differ in which of their volumes are attached already.
	alike := len(mv.volumes)+len(mv.wanted) == 0 && !p.mustLaunch[mv]
	if p.failed || s.noRoomAt == p.changes && alike {
		return false
	}
	for t := range tiers {
		if !p.mayUse(t, mv) {
			continue
		}
		var r *room
		if p.voluntary && t == readyTier {
			r = p.bestOfSample(mv)
		} else if r = p.firstFit(mv, t, true); r == nil && s.preferencesUnmet[t] {
			r = p.firstFit(mv, t, false)
		}
		if r != nil {
			p.put(mv, r)
			return true
		}
	}
	if alike {
		s.noRoomAt = p.changes
	}
	p.failed = p.voluntary && p.move.Pool == nil && !p.classOf(mv).dependsOnOthers()
	return false
}

// firstFit returns the first room of the tier that takes the pod. If withPreferences is set, the room must meet its preferences too.
func (p *placing) firstFit(mv *mover, t tier, withPreferences bool) *room {
	c := p.classOf(mv)
	s := p.searchOf(c)
	withPreferences = withPreferences && len(c.nodePreferences)+len(c.preferred) > 0
	if withPreferences && s.preferencesUnmet[t] {
		return nil
	}
	skippable := len(mv.volumes)+len(mv.wanted) == 0
	for r := p.capacity.next(t, s.from[t], c.space); r != nil; r = p.capacity.next(t, r.position+1, c.space) {
		obstacle := p.obstacleTo(c, mv, r)
		if obstacle == none && (!withPreferences || c.meetsPreferences(r)) {
			return r
		}
		if skippable = skippable && (obstacle == byResources || obstacle == byNode); skippable {
			s.from[t] = r.position + 1
		}
	}
	s.preferencesUnmet[t] = s.preferencesUnmet[t] || withPreferences
	return nil
}

// moveSample is how many rooms a Move compares for each pod. The scheduler scores more, but its
// spreading of replicas outweighs its resource scores, which leaves it about this good at finding the emptiest.
const moveSample = 3

// bestOfSample returns the Ready room that a Move chooses for a pod.
func (p *placing) bestOfSample(mv *mover) *room {
	c := p.classOf(mv)
	var best *room
	bestScore := math.Inf(-1)
	if p.move.Gather {
		p.nextStart = 0
	}
	for r := range p.feasible(c, mv, readyTier, moveSample) {
		if score := p.resourceScore(c.need, r); score > bestScore {
			best, bestScore = r, score
		}
	}
	return best
}

// feasible yields up to count rooms of the tier that take the pod. Each call goes on where the last one stopped.
func (m *Model) feasible(c *class, mv *mover, t tier, count int) iter.Seq[*room] {
	return func(yield func(*room) bool) {
		start := m.nextStart
		for _, span := range [...][2]int{{start, math.MaxInt}, {0, start}} {
			for r := m.capacity.next(t, span[0], c.space); r != nil && r.position < span[1]; r = m.capacity.next(t, r.position+1, c.space) {
				if m.obstacleTo(c, mv, r) != none {
					continue
				}
				if count--; !yield(r) || count == 0 {
					m.nextStart = r.position + 1
					return
				}
			}
		}
	}
}

// resourceScore is the sum of the scheduler's NodeResourcesFit and BalancedAllocation scores, each out of 100.
func (m *Model) resourceScore(need view.Resources, r *room) float64 {
	cpu, memory := sharesLeft(need, r)
	fit := 100 * (cpu + memory) / 2
	if m.cluster.Scoring() == providers.MostAllocated {
		fit = 100 - fit
	}
	return fit + 100*(1-math.Abs(cpu-memory)/2)
}

func sharesLeft(need view.Resources, r *room) (cpu, memory float64) {
	return float64(max(r.free.MilliCPU-need.MilliCPU, 0)) / float64(max(r.allocatable.MilliCPU, 1)),
		float64(max(r.free.Memory-need.Memory, 0)) / float64(max(r.allocatable.Memory, 1))
}
