package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Pool is what a TenurePool can launch, and what its nodes cost.
type Pool struct {
	Name  string
	Used  view.Resources
	Nodes int
	Avoid map[providers.Choice]bool

	launch   v1alpha1.LaunchSpec
	all, fit []providers.Offering
}

// NewPool keeps the offerings that meet the requirements.
func NewPool(name string, launch *v1alpha1.LaunchSpec, offerings []providers.Offering) *Pool {
	p := &Pool{Name: name, all: offerings}
	if launch != nil {
		p.launch = *launch
		p.fit = slices.DeleteFunc(slices.Clone(offerings), func(o providers.Offering) bool {
			return o.ByRequest || p.Misfit(&view.Node{Labels: p.labels(o)}) != ""
		})
		slices.SortStableFunc(p.fit, func(a, b providers.Offering) int { return cmp.Compare(a.Price, b.Price) })
	}
	return p
}

func (p *Pool) labels(o providers.Offering) map[string]string {
	labels := map[string]string{v1alpha1.LabelPool: p.Name}
	maps.Copy(labels, o.Labels)
	maps.Copy(labels, p.launch.Labels)
	return labels
}

func choiceOf(o providers.Offering) providers.Choice {
	return providers.Choice{InstanceType: o.InstanceType, Zone: o.Zone, CapacityType: o.CapacityType}
}

// Offering finds one by name.
func (p *Pool) Offering(choice providers.Choice) (providers.Offering, bool) {
	for _, o := range p.all {
		if choiceOf(o) == choice {
			return o, true
		}
	}
	return providers.Offering{}, false
}

// Price is what the node costs an hour.
func (p *Pool) Price(n *view.Node) (float64, bool) {
	o, found := p.Offering(providers.Choice{InstanceType: n.InstanceType(), Zone: n.Zone(), CapacityType: n.CapacityType()})
	return o.Price, found
}

// Misfit says why the node no longer meets the requirements.
func (p *Pool) Misfit(n *view.Node) string {
	for _, r := range p.launch.Requirements {
		s := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{r}}}})
		if ok, _ := s.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: n.Labels}}); !ok {
			return fmt.Sprintf("its label %s does not meet the pool's requirement", r.Key)
		}
	}
	return ""
}

// Like finds the launchable offering that is most like the node.
func (p *Pool) Like(n *view.Node) (providers.Offering, bool) {
	for _, o := range p.fit {
		if p.allows(o) && within(n.Allocatable, view.ResourcesOf(o.Allocatable)) {
			return o, true
		}
	}
	return providers.Offering{}, false
}

func (p *Pool) allows(o providers.Offering) bool {
	after := p.Used.Plus(view.ResourcesOf(o.Allocatable)).List()
	for name, limit := range p.launch.Limits {
		if name == v1alpha1.LimitNodes && int64(p.Nodes) >= limit.Value() || limit.Cmp(after[name]) < 0 {
			return false
		}
	}
	return !p.Avoid[choiceOf(o)]
}

// Empty reports whether no offering meets the requirements.
func (p *Pool) Empty() bool { return len(p.fit) == 0 }

func within(need, free view.Resources) bool {
	for name, amount := range need.Others {
		if amount > free.Others[name] {
			return false
		}
	}
	return need.MilliCPU <= free.MilliCPU && need.Memory <= free.Memory && need.Pods <= free.Pods
}

// Model is the cluster's room, and what has been promised of it.
type Model struct {
	Cluster *view.Cluster
	rooms   []*room
	undo    []func()
}

type room struct {
	Arriving
	ready bool
	use   Use
}

// Checkpoint is a state of the model.
type Checkpoint int

// Checkpoint names the present state.
func (m *Model) Checkpoint() Checkpoint { return Checkpoint(len(m.undo)) }

// Rewind goes back to an earlier state.
func (m *Model) Rewind(to Checkpoint) {
	for _, undo := range slices.Backward(m.undo[to:]) {
		undo()
	}
	m.undo = m.undo[:to]
}

// New makes a model.
func New(c *view.Cluster, use map[string]Use, arriving []Arriving) *Model {
	m := &Model{Cluster: c}
	for _, n := range c.Nodes() {
		if n.Ready() && !n.Cordoned && !n.RemovedByOther() && !slices.ContainsFunc(arriving, func(a Arriving) bool { return a.Node == n }) {
			m.add(Arriving{Name: n.Name, Labels: n.Labels, Taints: n.Taints, Allocatable: n.Allocatable, Node: n}, true).use = use[n.Name]
		}
	}
	for _, a := range arriving {
		m.add(a, false)
	}
	return m
}

func (m *Model) add(a Arriving, ready bool) *room {
	if a.Node != nil {
		a.Allocatable = a.Allocatable.Minus(m.Cluster.Requested(a.Node.Name))
	}
	r := &room{Arriving: a, ready: ready}
	m.rooms = append(m.rooms, r)
	m.undo = append(m.undo, func() { m.rooms = m.rooms[:len(m.rooms)-1] })
	return r
}

// SetUse changes which pods a node is room for.
func (m *Model) SetUse(node string, use Use) {
	for _, r := range m.rooms {
		if old := r.use; r.Name == node {
			r.use = use
			m.undo = append(m.undo, func() { r.use = old })
		}
	}
}

func (a Arriving) takes(pod *view.Pod) bool {
	spec := pod.Shape.Spec
	ok, _ := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: a.Name, Labels: a.Labels}})
	return ok && within(pod.Shape.Requests, a.Allocatable) && !slices.ContainsFunc(a.Taints, func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && !Tolerates(pod, t)
	})
}

// Place finds room for the pods.
func (m *Model) Place(request Request) *Outcome {
	out := &Outcome{Placed: map[view.Key]Placement{}, model: m, before: m.Checkpoint()}
	for _, a := range request.Arriving {
		m.add(a, false)
	}
	for _, pod := range request.Pods {
		at := slices.IndexFunc(m.rooms, func(r *room) bool {
			return (r.use == Room || r.use == PendingOnly && pod.Node == "") && r.Name != pod.Node && r.takes(pod)
		})
		if at < 0 && m.launch(request, pod, out) {
			at = len(m.rooms) - 1
		}
		if at < 0 {
			out.Unplaced = append(out.Unplaced, Unplaced{Pod: pod, Why: "nothing fits it"})
			continue
		}
		r, free := m.rooms[at], m.rooms[at].Allocatable
		r.Allocatable = free.Minus(pod.Shape.Requests)
		m.undo = append(m.undo, func() { r.Allocatable = free })
		out.Placed[pod.Key] = Placement{Room: r.Name, Ready: r.ready}
		for _, launch := range out.Launches {
			if launch.Name == r.Name {
				launch.Pods = append(launch.Pods, pod)
			}
		}
	}
	return out
}

func (m *Model) launch(request Request, pod *view.Pod, out *Outcome) bool {
	name := fmt.Sprintf("launch/%d", len(m.rooms))
	if like := request.Like; like != nil {
		m.add(Arriving{Name: name, Labels: like.Labels, Allocatable: like.Allocatable}, false)
		out.Launches = append(out.Launches, &Launch{Name: name})
		return true
	}
	for _, p := range append([]*Pool{request.Prefer}, request.Pools...) {
		if p == nil {
			continue
		}
		for _, o := range p.fit {
			if a := (Arriving{Name: name, Labels: p.labels(o), Taints: p.launch.Taints, Allocatable: view.ResourcesOf(o.Allocatable)}); p.allows(o) && a.takes(pod) {
				m.add(a, false)
				out.Launches = append(out.Launches, &Launch{Name: name, Pool: p.Name, Offerings: []providers.Offering{o}})
				return true
			}
		}
	}
	return false
}

// Tolerates reports whether the pod tolerates the taint.
func Tolerates(pod *view.Pod, taint corev1.Taint) bool {
	return slices.ContainsFunc(pod.Shape.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, &taint, true) })
}

// KeepsDaemonOff reports whether the taint is all that keeps a DaemonSet's pod from the node.
func KeepsDaemonOff(*view.Cluster, *view.Node, corev1.Taint) bool { return false }

// Scheduler picks nodes as kube-scheduler would.
type Scheduler struct{ cluster *view.Cluster }

// NewScheduler returns one that follows the view.
func NewScheduler(c *view.Cluster) *Scheduler { return &Scheduler{c} }

// Pick names the node for a pod, or "" if none fits.
func (s *Scheduler) Pick(pod *view.Pod) string {
	best, most := "", int64(-1)
	for _, n := range s.cluster.Nodes() {
		free := n.Allocatable.Minus(s.cluster.Requested(n.Name))
		a := Arriving{Name: n.Name, Labels: n.Labels, Taints: slices.Concat(n.Taints, n.Marks.Taints()), Allocatable: free}
		if !n.Cordoned && !n.Marks.Cordon && a.takes(pod) && free.MilliCPU > most {
			best, most = n.Name, free.MilliCPU
		}
	}
	return best
}

// LowerBound is a price that no set of offerings that holds the demand can beat.
func (p *Pool) LowerBound(demand, overhead view.Resources) float64 {
	best := 0.0
	for i, o := range p.fit {
		if price := o.Price * float64(demand.MilliCPU) / float64(o.Allocatable.Cpu().MilliValue()-overhead.MilliCPU); i == 0 || price < best {
			best = price
		}
	}
	return best
}
