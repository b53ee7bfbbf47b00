package schedule

import (
	"cmp"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/internal/view"
)

// Spare room is measured with placeholders: pending pods that the view does not have.
// None stays in the model, so a real pod never has to get past one.

// Spare is placeholders of one shape.
type Spare []*view.Pod

// SharedTaints lists the taints that the pool launches every node with, of those that have the labels. Its groups may differ in theirs.
func (p *Pool) SharedTaints(selector map[string]string) []corev1.Taint {
	shared, first := slices.Clone(p.launch.Taints), true
	for _, o := range p.offers {
		if !labels.SelectorFromSet(selector).Matches(labels.Set(o.labels)) {
			continue
		}
		if first {
			shared, first = slices.Clone(o.taints), false
		}
		shared = slices.DeleteFunc(shared, func(taint corev1.Taint) bool { return !slices.Contains(o.taints, taint) })
	}
	return shared
}

// Scope changes which rooms count for spare room. The zero value is all that would take a pending pod.
type Scope struct {
	// ReadyOnly leaves out those that are still arriving.
	ReadyOnly bool
	// Also names rooms that count although they take no pod now.
	Also []string
	// AlsoOnly leaves out all others, which is quicker.
	AlsoOnly bool
	// Without reports whether a room is left out. It may be nil.
	Without func(name string) bool
}

// Holding is where spare room is.
type Holding struct {
	Held []Held
	// Short counts, for each Spare, the placeholders that have no room.
	Short []int
}

// Held is the placeholders of one Spare that a room has space for.
type Held struct {
	Pods []*view.Pod
	room *room
}

// Room is the node's name, once it has one.
func (h Held) Room() string { return cmp.Or(h.room.nodeName, h.room.name) }

// Missing counts all the placeholders that have no room.
func (h Holding) Missing() (count int) {
	for _, short := range h.Short {
		count += short
	}
	return count
}

// Covers reports whether it has as much room for each Spare as the other.
func (h Holding) Covers(other Holding) bool {
	for i, short := range h.Short {
		if short > other.Short[i] {
			return false
		}
	}
	return true
}

// Hold finds room for the placeholders, and changes nothing. Those that select nodes go first, and then the largest.
// It uses no hint and takes the rooms in order, so that those who launch for spare room and those who remove nodes get the same answer.
func (m *Model) Hold(spare []Spare, scope Scope) Holding {
	holding, taken := Holding{Short: make([]int, len(spare))}, map[*room]view.Resources{}
	var order []int
	for i, pods := range spare {
		if len(pods) > 0 {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int {
		x, y := m.placeholder(spare[a][0]).class, m.placeholder(spare[b][0]).class
		return cmp.Or(len(y.rules.Spec.NodeSelector)-len(x.rules.Spec.NodeSelector), cmp.Compare(y.size(), x.size()))
	})
	for _, i := range order {
		left, mv := spare[i], m.placeholder(spare[i][0])
		for r := range m.roomsIn(scope, mv.class.space) {
			if scope.Without != nil && scope.Without(r.name) || m.obstacleTo(mv.class, mv, r) != none {
				continue
			}
			count, free := 0, r.free.Minus(taken[r])
			for ; count < len(left) && mv.class.within(free); count++ {
				free = free.Minus(mv.class.need)
			}
			if count > 0 {
				holding.Held, taken[r] = append(holding.Held, Held{left[:count], r}), r.free.Minus(free)
			}
			if left = left[count:]; len(left) == 0 {
				break
			}
		}
		holding.Short[i] = len(left)
	}
	return holding
}

// roomsIn yields the rooms of the scope that may have that much space. Their order does not depend on their tiers.
func (m *Model) roomsIn(scope Scope, need space) iter.Seq[*room] {
	var also []*room
	for _, name := range scope.Also {
		if r := m.byName[name]; r != nil {
			also = append(also, r)
		}
	}
	slices.SortFunc(also, func(a, b *room) int { return a.position - b.position })
	open := tiers
	if scope.AlsoOnly {
		open = 0
	} else if scope.ReadyOnly {
		open = arrivingTier
	}
	return func(yield func(*room) bool) {
		for from := 0; ; {
			var first *room
			for len(also) > 0 && also[0].position < from {
				also = also[1:]
			}
			if len(also) > 0 {
				first = also[0]
			}
			for t := range open {
				if r := m.capacity.next(t, from, need); r != nil && (first == nil || r.position < first.position) {
					first = r
				}
			}
			if first == nil || !yield(first) {
				return
			}
			from = first.position + 1
		}
	}
}

// placeholder is moverOf, for a pod that no rule between pods counts.
func (m *Model) placeholder(pod *view.Pod) *mover {
	if m.topologies.byShape[pod.Shape] == nil {
		m.topologies.byShape[pod.Shape] = &shapeState{shape: pod.Shape}
	}
	return m.moverOf(pod)
}

// MakeGood has the pool launch for the placeholders that the holding has no room for. The launches have no Pods.
func (m *Model) MakeGood(spare []Spare, holding Holding, pool *Pool) *Outcome {
	start, request := m.Checkpoint(), Request{Pools: []*Pool{pool}}
	for _, held := range holding.Held {
		for _, pod := range held.Pods {
			m.put(m.placeholder(pod), held.room)
		}
	}
	for i, pods := range spare {
		request.Pods = append(request.Pods, pods[len(pods)-holding.Short[i]:]...)
	}
	outcome := m.Place(request)
	m.withdraw(spare, outcome.Launches)
	outcome.before = start
	return outcome
}

// TryMoveWith is TryMove, with launches that also have room for the placeholders once the scheduler has placed the pods.
// holding is from before the move. It makes no move that needs no launch, since that would hold the pods to the model's own packing.
func (m *Model) TryMoveWith(move Move, spare []Spare, holding Holding) (launches []*Launch, made bool) {
	start := m.Checkpoint()
	move.Pods = slices.Clone(move.Pods)
	add := func(pods []*view.Pod) {
		for _, pod := range pods {
			move.Pods = append(move.Pods, m.placeholder(pod))
		}
	}
	for _, held := range holding.Held {
		// No pod is moved to the other rooms, so what they hold is safe.
		if t := held.room.tier(); t == readyTier || t == arrivingTier {
			add(held.Pods)
		}
	}
	for i, pods := range spare {
		add(pods[len(pods)-holding.Short[i]:])
	}
	if launches, made = m.TryMove(move); !made || len(launches) == 0 {
		m.Rewind(start)
		return nil, false
	}
	m.withdraw(spare, launches)
	return launches, true
}

// withdraw takes the placeholders out of the model, and out of the launches.
func (m *Model) withdraw(spare []Spare, launches []*Launch) {
	for _, pods := range spare {
		for _, pod := range slices.Backward(pods) {
			m.unassign(m.placeholder(pod))
		}
	}
	for _, launch := range launches {
		launch.Pods = slices.DeleteFunc(launch.Pods, func(pod *view.Pod) bool { return m.movers[pod].room == nil })
	}
}
