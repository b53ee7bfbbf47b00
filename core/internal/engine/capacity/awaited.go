package capacity

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// A Ready node may still lack what agents give it. It counts as arriving while a pod needs that, so that nothing more is launched
// for the pod and it is not evicted yet. If no pod does, the node is in service at once, and a wrong lesson delays nothing.

// AwaitedGain names something that a young node is expected to get and that a pod needs, or returns "".
func (md *Model) AwaitedGain(m *fleet.Member) string {
	if !md.fleet.Young(m.Node) {
		return ""
	}
	for _, gain := range lacking(m) {
		if md.needed(m.Pool, gain) {
			md.clock.Wake(md.fleet.StartsUntil(m.Node))
			return gain.String()
		}
	}
	return ""
}

// OffersInstead reports whether the node has a vendor's devices under a name that its launch did not state, as with MIG, and no pod needs the stated one.
func (md *Model) OffersInstead(m *fleet.Member, stated corev1.ResourceName) bool {
	unstated := m.Node.Allocatable.List()
	for name := range m.Status.Launch.Allocatable {
		delete(unstated, name)
	}
	return pools.Renamed(stated, unstated) && !md.needed(m.Pool, pools.Gain{Kind: v1alpha1.MissedResource, Name: string(stated)})
}

// lacking lists what the node is expected to have and does not.
func lacking(m *fleet.Member) []pools.Gain {
	gains := pools.Lacking(m.Lesson(), m.Node)
	record := m.Status.Launch
	if record == nil {
		for _, name := range slices.Sorted(maps.Keys(m.StatedDevices())) {
			if m.Launched() && m.Node.Allocatable.Get(name) == 0 {
				gains = append(gains, pools.Gain{Kind: v1alpha1.MissedResource, Name: string(name)})
			}
		}
		return gains
	}
	// A group may pick another zone or type, so only a label that is absent counts.
	var promised map[string]string
	if record.Like != nil {
		promised = record.Like.Labels
	} else if offering, _ := m.Pool.OfferingOf(record); offering.Group != "" {
		promised = offering.Labels
	}
	for _, key := range slices.Sorted(maps.Keys(promised)) {
		if _, found := m.Node.Labels[key]; !found {
			gains = append(gains, pools.Gain{Kind: v1alpha1.MissedLabel, Name: key})
		}
	}
	return gains
}

// needed reports whether the gain has a say in where a pod that needs room can go, or in the pool's spare room.
func (md *Model) needed(p *pools.Pool, gain pools.Gain) bool {
	needs, known := md.needs[gain]
	if !known {
		needs = slices.ContainsFunc(md.needingRoom(), func(pod *view.Pod) bool { return schedule.Needs(md.view, pod, gain.Kind, gain.Name) })
		if md.needs == nil {
			md.needs = map[pools.Gain]bool{}
		}
		md.needs[gain] = needs
	}
	return needs || p.Launch != nil && slices.ContainsFunc(p.Launch.Spare, func(spare v1alpha1.Spare) bool {
		_, selects := spare.NodeSelector[gain.Name]
		_, requests := spare.Requests[corev1.ResourceName(gain.Name)]
		return selects || requests
	})
}

// needingRoom lists the pending pods and those of the nodes that are retiring.
func (md *Model) needingRoom() []*view.Pod {
	if md.roomless == nil {
		md.roomless = append([]*view.Pod{}, md.PendingPods()...)
		for _, m := range md.fleet.Members {
			if m.Node != nil && m.Retiring() {
				md.roomless = append(md.roomless, md.rules.NeedingRoom(m.Node, &m.Status)...)
			}
		}
	}
	return md.roomless
}

// Guests reports whether any pod is waiting for a launch's node, and whether the taint would keep one of them out.
func (md *Model) Guests(m *fleet.Member, taint corev1.Taint) (expected, keptOut bool) {
	pods := md.guestsOf(m)
	return len(pods) > 0, slices.ContainsFunc(pods, func(pod *view.Pod) bool { return !schedule.Tolerates(pod, taint) })
}

func (md *Model) guestsOf(m *fleet.Member) []*view.Pod {
	if md.guests == nil {
		md.guests = map[string][]*view.Pod{}
		for _, pod := range md.needingRoom() {
			md.guests[md.Hint(pod)] = append(md.guests[md.Hint(pod)], pod)
		}
	}
	return md.guests[arrivingPrefix+m.Tenure.Name]
}

// Missed says what the pool does not count on just now, although a pod needs it.
func (md *Model) Missed(p *pools.Pool) (messages []string) {
	for instanceType, miss := range p.Missed {
		if gain := (pools.Gain{Kind: miss.Kind, Name: miss.Name}); md.needed(p, gain) {
			messages = append(messages, fmt.Sprintf("a new %s node did not get %s as others had, so it is not counted on until %s: "+
				"mend what adds it, and edit the pool to try again at once", instanceType, gain, clock.Text(miss.Until.Time)))
		}
	}
	return messages
}
