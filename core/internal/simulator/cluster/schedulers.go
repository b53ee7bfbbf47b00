package cluster

import (
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// gangsWithoutRoom names the gangs whose waiting members do not all fit, each gang taken by itself.
func (c *Cluster) gangsWithoutRoom() map[view.Key]bool {
	gangs, held := map[view.Key][]*view.Pod{}, map[view.Key]bool{}
	if !c.state.HasGangs() {
		return held
	}
	for _, pod := range c.state.UnboundPods() {
		if pod.Gang != nil && pod.Pending() {
			gangs[pod.Gang.Key] = append(gangs[pod.Gang.Key], pod)
		}
	}
	for gang, members := range gangs {
		held[gang] = len(schedule.New(c.state, nil, nil).PlaceWhole(schedule.Request{Pods: members}).Unplaced) > 0
	}
	return held
}
