package engine

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// rooms is the step's scheduler model, which is built only if something needs room.
type rooms struct {
	built *schedule.Model
	// pendingPlaced means that the pending pods have had their first call on the room.
	pendingPlaced bool
	// promised are the rooms that a pod has been placed in.
	promised view.Set
	// roomChecks counts those made only to be reported.
	roomChecks int
}

// arrivingPrefix makes a Tenure's name the name of its room. No node's name has a slash.
const arrivingPrefix = "tenure/"

// model returns the scheduler model, with the pending pods in it.
func (s *step) model() *schedule.Model {
	if !s.pendingPlaced {
		s.pendingPlaced = true
		if pods := s.pendingPods(); len(pods) > 0 {
			s.keep(s.bareModel().Place(schedule.Request{Pods: pods, Hint: s.hint}))
		}
	}
	return s.bareModel()
}

func (s *step) promisedToAPod(node *view.Node) bool {
	if len(s.pendingPods()) > 0 {
		s.model()
	}
	return s.promised.Has(node.Name)
}

func (s *step) bareModel() *schedule.Model {
	if s.built != nil {
		return s.built
	}
	use := map[string]schedule.Use{}
	var arriving []schedule.Arriving
	for _, m := range s.members {
		if m.node != nil {
			use[m.node.Name] = s.useOf(m)
		}
		if m.pool != nil && m.status.Phase == v1alpha1.Launching && m.status.Launch != nil && !s.stalled(m.tenure) && !m.progress.fruitless && failedAt(&m.status).IsZero() {
			delete(use, m.slot())
			arriving = append(arriving, arrivingOf(arrivingPrefix+m.tenure.Name, m.pool, m.status.Launch, m.node))
		} else if s.onItsWay(m) {
			delete(use, m.slot())
			arriving = append(arriving, arrivingOf("booting/"+m.node.Name, m.pool, s.inferLaunch(m), m.node))
		}
	}
	for name := range s.parking.nodes {
		use[name] = s.useOf(s.nodes[name])
	}
	for _, p := range s.pools {
		if p.catalogue != nil && p.launch != nil {
			p.catalogue.Used, p.catalogue.Nodes = s.usage(p)
		}
	}
	s.built, s.promised = schedule.New(s.view, use, arriving), view.Set{}
	return s.built
}

func (s *step) useOf(m *member) schedule.Use {
	switch {
	case m.pool == nil:
		return schedule.Room
	case !m.idle() || s.instanceEnded(m.node.ProviderID) || m.node.Deleting || s.mayBeLaunching(m):
		return schedule.NoRoom
	case m.node.Marks.CandidateEffect == corev1.TaintEffectNoSchedule:
		return schedule.NoRoom
	case s.servedBy(m) != nil && !s.consolidation.leaving(m.node.Name):
		return schedule.Room
	case m.leaving() || s.consolidation.leaving(m.node.Name):
		return schedule.PendingOnly
	default:
		return schedule.Room
	}
}

// leaving reports whether the node is sick or due, or could be spared and nothing keeps it but what passes by itself.
func (m *member) leaving() bool {
	return m.unfit() || slices.ContainsFunc(m.due, func(f Finding) bool { return !keeps(f.BlockedBy) })
}

// usage is what counts against the pool's limits: every instance that it has or has asked for.
func (s *step) usage(p *pool) (used view.Resources, nodes int) {
	if len(p.launch.Limits) == 0 {
		return used, 0
	}
	for _, m := range p.members {
		used, nodes = used.Plus(m.allocatable()), nodes+1
	}
	for _, m := range s.members {
		if m.node == nil && m.pool == p && m.status.Phase != v1alpha1.Retired {
			used, nodes = used.Plus(m.allocatable()), nodes+1
		}
	}
	return used, nodes
}

func (m *member) allocatable() view.Resources {
	if launch := m.status.Launch; launch != nil && (m.node == nil || m.status.Phase == v1alpha1.Launching) {
		return view.ResourcesOf(launch.Allocatable)
	}
	if m.node == nil {
		return view.Resources{}
	}
	return m.node.Allocatable
}

// arrivingOf is the node that a launch is expected to make.
func arrivingOf(name string, p *pool, launch *v1alpha1.LaunchRecord, joined *view.Node) schedule.Arriving {
	a := schedule.Arriving{
		Name: name, Labels: map[string]string{}, Taints: launch.Taints, Allocatable: view.ResourcesOf(launch.Allocatable), Node: joined,
	}
	if launch.Like != nil {
		maps.Copy(a.Labels, launch.Like.Labels)
		a.Taints = launch.Like.Taints
	} else if offering, found := p.offeringOf(launch); found {
		maps.Copy(a.Labels, offering.Labels)
		a.VolumeLimits = offering.VolumeLimits
	}
	maps.Copy(a.Labels, launch.Labels)
	a.Labels[corev1.LabelHostname] = name
	if joined != nil {
		maps.Copy(a.Labels, joined.Labels)
	}
	return a
}

// keep remembers an outcome's promises for the next step.
func (s *step) keep(outcome *schedule.Outcome) {
	for pod, placement := range outcome.Placed {
		s.hints[pod] = placement.Room
		s.promised.Add(placement.Room)
	}
}

// hint follows a promise from the plan to the launch that was made for it, and on to the node that came of that.
func (e *Engine) hint(pod *view.Pod) string {
	room := e.hints[pod.Key]
	if made, found := e.consolidation.made[room]; found {
		room = made
	}
	if name, arriving := strings.CutPrefix(room, arrivingPrefix); arriving {
		if tenure := e.view.Tenure(name); tenure != nil && tenure.Status.Phase != v1alpha1.Launching {
			return tenure.Status.NodeName
		}
	}
	return room
}

// launchingPools lists the pools that could launch now.
func (s *step) launchingPools(wanted func(*pool) bool) []*schedule.Pool {
	var pools []*schedule.Pool
	for _, p := range s.sortedPools() {
		if p.launch != nil && p.fault == nil && p.catalogue != nil && s.refusal(p, nil) == "" && wanted(p) {
			pools = append(pools, p.catalogue)
		}
	}
	return pools
}

func (e *Engine) anyPool(test func(*pool) bool) bool {
	for _, p := range e.pools {
		if test(p) {
			return true
		}
	}
	return false
}

func enforcing(p *pool) bool { return p.enforces }
