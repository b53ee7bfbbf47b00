package schedule

import (
	"iter"
	"slices"

	"github.com/tenure-project/tenure/core/internal/view"
)

// A request is placed as if all its pods had left at once, but a drain moves them one after another. Meanwhile
// the others still count where they are, so a rule between pods can refuse a successor the room that was found for it.
// This file says which pods that can happen to, and when one of them may go.

// ordered reports whether the rule's answer depends on the order in which pods move. Anti-affinity
// over hosts does not, since no successor goes to a node that is draining.
func (r *rule) ordered() bool { return r.weight == 0 && (!r.byHost || r.kind != podAntiAffinity) }

// ties lists the tallies by which the pod's move can matter to another's, or another's to its.
func (mv *mover) ties() (ties []*tally) {
	for i := range mv.class.required {
		if r := &mv.class.required[i]; r.ordered() {
			ties = append(ties, r.tally)
		}
	}
	for _, t := range mv.shapeState.tallies {
		if t.orders {
			ties = append(ties, t)
		}
	}
	return ties
}

// minds reports whether the pod has such a rule that counts the other.
func (mv *mover) minds(other *mover, such func(*rule) bool) bool {
	for i := range mv.class.required {
		if r := &mv.class.required[i]; mv != other && such(r) && slices.Contains(other.shapeState.tallies, r.tally) {
			return true
		}
	}
	return false
}

func (mv *mover) follows(other *mover) bool {
	return mv.minds(other, func(r *rule) bool { return r.kind == podAffinity })
}

// Follows reports whether the pod requires affinity to one of the others.
func (m *Model) Follows(pod *view.Pod, others []*view.Pod) bool {
	return m.mindsAny(pod, others, func(r *rule) bool { return r.kind == podAffinity })
}

// FollowsToHost reports whether the pod must be on the node of one of the others.
func (m *Model) FollowsToHost(pod *view.Pod, others []*view.Pod) bool {
	return m.mindsAny(pod, others, func(r *rule) bool { return r.kind == podAffinity && r.byHost })
}

func (m *Model) mindsAny(pod *view.Pod, others []*view.Pod, such func(*rule) bool) bool {
	mv := m.moverOf(pod)
	return len(mv.class.required) > 0 && slices.ContainsFunc(others, func(other *view.Pod) bool { return mv.minds(m.moverOf(other), such) })
}

// hasCompanyIn reports whether the room meets the pod's required affinity.
func (mv *mover) hasCompanyIn(in *room) bool {
	return !slices.ContainsFunc(mv.class.required, func(r rule) bool { return r.kind == podAffinity && !r.allows(in) })
}

// tangle is pods that are tied to each other, directly or through others.
type tangle []*mover

// tanglesOf leaves out the pods with no ties, and keeps the order of the rest.
func tanglesOf(movers []*mover) (tangles []tangle) {
	parents := map[*tally]*tally{}
	root := func(t *tally) *tally {
		for parents[t] != nil {
			t = parents[t]
		}
		return t
	}
	firsts := make([]*tally, len(movers))
	for i, mv := range movers {
		for _, t := range mv.ties() {
			if firsts[i] == nil {
				firsts[i] = t
			} else if a, b := root(firsts[i]), root(t); a != b {
				parents[b] = a
			}
		}
	}
	places := map[*tally]int{}
	for i, mv := range movers {
		if firsts[i] == nil {
			continue
		}
		at, known := places[root(firsts[i])]
		if !known {
			at, tangles = len(tangles), append(tangles, nil)
			places[root(firsts[i])] = at
		}
		tangles[at] = append(tangles[at], mv)
	}
	return tangles
}

func (t tangle) without(mv *mover) tangle {
	return slices.DeleteFunc(slices.Clone(t), func(other *mover) bool { return other == mv })
}

// sharesHost reports whether some of its pods must be on one node.
func (t tangle) sharesHost() bool {
	return slices.ContainsFunc(t, func(mv *mover) bool {
		return mv.class.needsHostAffinity() && slices.ContainsFunc(t, mv.follows)
	})
}

// stopping says how pods stop. Its fields are as in a Request.
type stopping struct {
	staying  func(*view.Pod) bool
	together func([]*view.Pod) bool
}

func (s stopping) stays(pod *view.Pod) bool { return s.staying != nil && s.staying(pod) }

// sequence moves pods one at a time. Its user rewinds the model afterwards.
type sequence struct {
	*Model
	stopping
	// promised has the room that each pod had been placed in.
	promised map[*mover]*room
	// tiers are those whose rooms a successor can have.
	tiers []tier
}

// putBack returns a placed pod to where it really is: on its own node, or nowhere.
func (s *sequence) putBack(mv *mover) {
	if mv.room != nil {
		s.promised[mv] = mv.room
		s.unassign(mv)
	}
	s.keepOnSource(mv)
}

// stop takes a pod off its node, unless it runs until its successor is Ready.
func (s *sequence) stop(mv *mover) {
	if !s.stays(mv.Pod) {
		s.takeOffSource(mv)
	}
}

// rooms yields those that would take the pod.
func (s *sequence) rooms(mv *mover) iter.Seq[*room] {
	return func(yield func(*room) bool) {
		for _, t := range s.tiers {
			for r := s.capacity.next(t, 0, mv.class.space); r != nil; r = s.capacity.next(t, r.position+1, mv.class.space) {
				if s.obstacleTo(mv.class, mv, r) == none && !yield(r) {
					return
				}
			}
		}
	}
}

// roomFor returns the pod's promised room if that takes it now, or else any that does.
func (s *sequence) roomFor(mv *mover) *room {
	if r := s.promised[mv]; r != nil && slices.Contains(s.tiers, r.tier()) && s.obstacleTo(mv.class, mv, r) == none {
		return r
	}
	for r := range s.rooms(mv) {
		return r
	}
	return nil
}

// alone returns the room that the pod's successor would have if it went before the others that wait.
// Otherwise it returns the pod that must go first, if one is to blame.
func (s *sequence) alone(mv *mover, waiting tangle) (r *room, first *mover) {
	defer s.Rewind(s.Checkpoint())
	hasCompany := func(mv *mover) bool {
		defer s.Rewind(s.Checkpoint())
		s.stop(mv)
		return s.promised[mv] != nil && mv.hasCompanyIn(s.promised[mv])
	}
	if at := slices.IndexFunc(waiting, mv.follows); at >= 0 && !hasCompany(mv) {
		return nil, waiting[at]
	}
	// A pod that is to stay in this one's domain can get in only while this one is there.
	followers := slices.DeleteFunc(slices.Clone(waiting), func(other *mover) bool {
		return other.source != mv.source || !other.follows(mv) || mv.follows(other) || !hasCompany(other)
	})
	s.stop(mv)
	r = s.roomFor(mv)
	s.takeOffSource(mv)
	if at := slices.IndexFunc(followers, func(other *mover) bool { return !hasCompany(other) }); at >= 0 {
		return nil, followers[at]
	}
	return r, nil
}

// stopAll takes all the pods off their node, if they may stop at once.
func (s *sequence) stopAll(pods tangle) bool {
	if len(pods) < 2 || slices.ContainsFunc(pods, func(mv *mover) bool { return s.stays(mv.Pod) }) || !s.together(podsOf(pods)) {
		return false
	}
	for _, mv := range pods {
		s.takeOffSource(mv)
	}
	return true
}

// placeAll returns a pod that it could not place, or nil.
func (s *sequence) placeAll(pods tangle) *mover {
	pods = slices.Clone(pods)
	for before := len(pods) + 1; len(pods) < before; {
		before = len(pods)
		pods = slices.DeleteFunc(pods, func(mv *mover) bool {
			r := s.roomFor(mv)
			if r != nil {
				s.put(mv, r)
			}
			return r != nil
		})
	}
	if len(pods) > 0 {
		return pods[0]
	}
	return nil
}
