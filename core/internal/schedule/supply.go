package schedule

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/view"
)

// A class with no provisioner has only the volumes that exist, and each serves one claim. The model gives them out as it places pods.

// supply is the available volumes that would serve some claims, smallest first.
type supply struct {
	number  int
	volumes []*corev1.PersistentVolume
	// reach requires a node that could mount one of them, once a claim has needed it.
	reach  *predicate
	byRoom map[*room][]*corev1.PersistentVolume
}

// wantedVolume is a claim that must get one of a supply.
type wantedVolume struct {
	claim view.Key
	*supply
}

// takenVolume says which claim a volume has been promised to, and how many of the placed pods have that claim.
type takenVolume struct {
	claim view.Key
	pods  int
}

func (b *volumeBinder) supplyFor(claim *corev1.PersistentVolumeClaim, class string) *supply {
	spec, _ := claim.Spec.Marshal() // It cannot fail for a claim.
	key := class + "\n" + string(spec)
	if b.supplies[key] == nil {
		if b.supplies == nil {
			b.supplies, b.taken = map[string]*supply{}, map[*corev1.PersistentVolume]takenVolume{}
		}
		volumes := b.volumesFor(claim, class)
		slices.SortStableFunc(volumes, func(a, b *corev1.PersistentVolume) int {
			return a.Spec.Capacity.Storage().Cmp(*b.Spec.Capacity.Storage())
		})
		b.supplies[key] = &supply{number: len(b.supplies), volumes: volumes}
	}
	return b.supplies[key]
}

// requireAvailable adds a claim for which no volume can be provisioned.
func (b *volumeBinder) requireAvailable(s *storage, claim *corev1.PersistentVolumeClaim, class string) {
	from := b.supplyFor(claim, class)
	if len(from.volumes) == 0 {
		s.refuse(claim.Name, "matches no available PersistentVolume")
		return
	}
	if from.byRoom == nil {
		from.reach, from.byRoom = b.provisionable(nil, from.volumes), map[*room][]*corev1.PersistentVolume{}
	}
	s.require(from.reach)
	s.wanted = append(s.wanted, wantedVolume{view.Key{Namespace: claim.Namespace, Name: claim.Name}, from})
}

func (b *volumeBinder) reachable(from *supply, r *room) []*corev1.PersistentVolume {
	volumes, known := from.byRoom[r]
	if !known {
		for _, pv := range from.volumes {
			if reach := b.affinityPredicate(nodeAffinityOf(pv)); reach == nil || reach.passes(r.traits) {
				volumes = append(volumes, pv)
			}
		}
		if r.permanent {
			from.byRoom[r] = volumes
		}
	}
	return volumes
}

// match returns a volume for each of the claims, or nil if the room has too few.
func (b *volumeBinder) match(wanted []wantedVolume, r *room) (matched []*corev1.PersistentVolume) {
	for _, w := range wanted {
		volumes := b.reachable(w.supply, r)
		at := slices.IndexFunc(volumes, func(pv *corev1.PersistentVolume) bool { return b.taken[pv].pods > 0 && b.taken[pv].claim == w.claim })
		if at < 0 {
			at = slices.IndexFunc(volumes, func(pv *corev1.PersistentVolume) bool { return b.taken[pv].pods == 0 && !slices.Contains(matched, pv) })
		}
		if at < 0 {
			return nil
		}
		matched = append(matched, volumes[at])
	}
	return matched
}

// holdVolumes gives a pod these volumes, one for each of its wanted claims, in place of those that it had.
func (m *Model) holdVolumes(mv *mover, volumes []*corev1.PersistentVolume) {
	hold := func(volumes []*corev1.PersistentVolume) {
		for i, pv := range mv.held {
			m.binder.taken[pv] = takenVolume{mv.wanted[i].claim, m.binder.taken[pv].pods - 1}
		}
		mv.held = volumes
		for i, pv := range mv.held {
			m.binder.taken[pv] = takenVolume{mv.wanted[i].claim, m.binder.taken[pv].pods + 1}
		}
	}
	before := mv.held
	hold(volumes)
	m.record(func() { hold(before) })
}
