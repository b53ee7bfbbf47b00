package schedule

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/view"
)

// Idle asks for nodes that no pod needs.
type Idle struct {
	Pool  *Pool
	Count int
	// Zones counts the pool's nodes by zone.
	Zones map[string]int
	// MaxPrice caps what each may cost, whichever of its offerings it gets. It is set for a swap, which has no hurry, and otherwise 0.
	MaxPrice float64
}

// anyPod stands for the least that a node must have free beside its DaemonSets. It tolerates every taint.
var anyPod = func() *view.Pod {
	pod := view.NewPod(&corev1.Pod{Spec: corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}})
	pod.Shape.Fresh.MilliCPU, pod.Shape.Fresh.Memory = 1, 1
	// The terms are worked out on first use, and the models of several goroutines share this pod.
	pod.Shape.Terms()
	return pod
}()

// LaunchIdle launches the cheapest nodes that hold their DaemonSets, each in the zone that has the fewest.
// If it makes fewer than Count for any cause but MaxPrice, the outcome's one Unplaced says why.
func (m *Model) LaunchIdle(idle Idle) *Outcome {
	p := &placing{Model: m, start: m.Checkpoint(), pools: []*Pool{idle.Pool}, maxPrice: unlimited, voluntary: idle.MaxPrice > 0, idle: true}
	p.canLaunch()
	p.fixedTopologies = []*topology{m.topologies.topology(corev1.LabelTopologyZone)}
	out, mv, zones := &Outcome{model: m, before: p.start}, m.placeholder(anyPod), map[string]int{}
	maps.Copy(zones, idle.Zones)
	worst := slices.Max(slices.AppendSeq([]int{0}, maps.Values(idle.Pool.Suspect)))
	defer func() { idle.Pool.tolerated = 0 }()
	for len(out.Launches) < idle.Count {
		o := p.idleOption(mv.class, zones)
		if o == nil && !p.voluntary && idle.Pool.tolerated < worst {
			idle.Pool.tolerated++
			continue
		}
		if o == nil {
			out.Unplaced = []Unplaced{p.whyNoIdle(mv)}
			break
		}
		premium := unlimited
		if p.voluntary {
			// A cheaper zone is not tried, or swaps would gather the pool there.
			if premium = idle.MaxPrice / o.Price; premium < 1 {
				break
			}
		}
		r := p.openLaunch(o)
		p.put(mv, r)
		launch := p.describe(r, premium)
		p.meetMinValues(launch, r, premium)
		p.unassign(mv)
		launch.Pods, out.Launches = nil, append(out.Launches, launch)
		zones[o.Zone]++
	}
	return out
}

// idleOption chooses among the cheapest type, whatever it costs in each zone, and those that cost little more. It returns nil if none can be had.
func (p *placing) idleOption(c *class, zones map[string]int) *option {
	set := p.optionsFor(c)
	cheapest := p.firstIn(set, c)
	if cheapest == nil {
		return nil
	}
	best := cheapest
	for _, o := range set.options {
		alike := o.Price <= maxPremium*cheapest.Price || o.InstanceType == cheapest.InstanceType && o.CapacityType == cheapest.CapacityType
		if alike && zones[o.Zone] < zones[best.Zone] && o.holds(c) && p.available(o) {
			best = o
		}
	}
	p.work += len(set.options) / 8
	return best
}

func (p *placing) whyNoIdle(mv *mover) Unplaced {
	pool := p.pools[0]
	switch found := p.whyNotIn(pool, mv); {
	case found.cause == overLimit:
		return Unplaced{Cause: Refused, Why: found.why, LimitedBy: []string{pool.Name}}
	case found.cause == beyondLimit:
		return Unplaced{Cause: Refused, Why: found.why}
	case found.cause == NoFit && !pool.Empty():
		return Unplaced{Cause: NoFit, Why: "no offering has room for its DaemonSets"}
	default:
		return Unplaced{Cause: found.cause, Why: found.why}
	}
}
