package schedule

import (
	"hash/crc32"
	"maps"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/internal/schedule/devices"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Scheduler picks nodes as kube-scheduler does with its default profile and the view's
// Scoring, but never preempts. Like that, it reads taints, Tenure's too,
// and not a node's conditions.
type Scheduler struct {
	cluster *view.Cluster
	changes *view.Changes
	// model is nil when it must be made anew.
	model *Model
	// revision and antiAffinities are the view's revisions when the model last caught up.
	revision, antiAffinities int
	// defaults holds the tallies by which each shape is spread when it has no constraints of its own.
	defaults map[*view.Shape][]rule
	// reserved has the rooms of reserved nodes. They are left out of the search, since a pod's shape does not say which it tolerates.
	reserved reservedRooms
	rooms    []*room
	totals   []float64
	scores   []float64
}

// NewScheduler returns one that follows the view.
func NewScheduler(c *view.Cluster) *Scheduler {
	s := &Scheduler{cluster: c, changes: c.Watch()}
	c.ObserveBound(s.observe)
	return s
}

// The weights of the default profile's scores. Those for resources have 1.
const (
	taintWeight    = 3
	affinityWeight = 2
	spreadWeight   = 2
)

// Pick names the node for a pod, or returns "" if none fits. It changes nothing: the caller binds the pod in the view.
func (s *Scheduler) Pick(pod *view.Pod) string { return s.PickBut(pod, nil) }

// PickBut is Pick with one more filter, of which the model knows nothing. refuses may be nil.
func (s *Scheduler) PickBut(pod *view.Pod, refuses func(node string) bool) string {
	m := s.catchUp()
	mv := m.newMover(pod)
	c := mv.class
	if c.unschedulable != nil {
		return ""
	}
	s.rooms = slices.AppendSeq(s.rooms[:0], m.feasible(c, mv, readyTier, sampleSize(len(s.cluster.Nodes()))))
	for _, r := range s.reserved.toleratedBy(pod) {
		if m.obstacleTo(c, mv, r) == none {
			s.rooms = append(s.rooms, r)
		}
	}
	if refuses != nil {
		s.rooms = slices.DeleteFunc(s.rooms, func(r *room) bool { return refuses(r.name) })
	}
	if len(s.rooms) == 0 {
		return ""
	}
	s.totals = s.totals[:0]
	for _, r := range s.rooms {
		s.totals = append(s.totals, m.resourceScore(c.need, r))
	}
	s.add(taintWeight, s.taintScore(c), func(score, _, most float64) float64 { return 1 - score/most })
	if len(c.nodePreferences) > 0 {
		s.add(affinityWeight, c.nodeAffinityScore, func(score, _, most float64) float64 { return score / most })
	}
	if len(c.preferred) > 0 {
		s.add(affinityWeight, c.podAffinityScore, func(score, least, most float64) float64 { return (score - least) / (most - least) })
	}
	s.addSpread(mv)
	return s.rooms[slices.Index(s.totals, slices.Max(s.totals))].name
}

// Allocate returns the devices that a pod gets on the node that was picked for it: a list for each of its claims that
// needs any, and then one for each extended resource that a DeviceClass serves there.
func (s *Scheduler) Allocate(pod *view.Pod, node string) []devices.Allocation {
	m := s.catchUp()
	c := m.newMover(pod).class
	if c.claims == nil || m.byName[node] == nil {
		return nil
	}
	_, got, _ := c.claims.in(m.byName[node])
	return got
}

// sampleSize is how many feasible nodes are scored: kube-scheduler's share of the
// cluster, but no more than 250, so that a pick costs the same in any large one.
func sampleSize(nodes int) int { return min(max(nodes*max(50-nodes/125, 5)/100, 100), maxSample) }

const maxSample = 250

// add adds one plugin's scores, which normalize brings between 0 and 1.
func (s *Scheduler) add(weight float64, score func(*room) float64, normalize func(score, least, most float64) float64) {
	s.scores = s.scores[:0]
	least, most := math.Inf(1), math.Inf(-1)
	for _, r := range s.rooms {
		value := score(r)
		if s.scores = append(s.scores, value); value < least {
			least = value
		}
		if value > most {
			most = value
		}
	}
	if least == most {
		return
	}
	for i, value := range s.scores {
		s.totals[i] += 100 * weight * normalize(value, least, most)
	}
}

// taintScore counts a room's untolerated PreferNoSchedule taints. Most rooms have none or one, so those two answers are cached.
func (s *Scheduler) taintScore(c *class) func(*room) float64 {
	tolerations, id := c.rules.Spec.Tolerations, s.model.predicates.nodeRulesOf(c.rules).taints.id
	atMost := func(prefix string, most int) *predicate {
		return s.model.predicates.get(prefix+id, "", func() func(traits) bool {
			return func(t traits) bool { return softTaints(tolerations, t.taints) <= most }
		})
	}
	none, single := atMost("no soft taint ", 0), atMost("one soft taint ", 1)
	return func(r *room) float64 {
		switch {
		case none.onRoom(r):
			return 0
		case single.onRoom(r):
			return 1
		default:
			return float64(softTaints(tolerations, r.taints))
		}
	}
}

func (c *class) nodeAffinityScore(r *room) float64 {
	sum := int32(0)
	for _, l := range c.nodePreferences {
		if l.onRoom(r) {
			sum += l.weight
		}
	}
	return float64(sum)
}

// podAffinityScore scores a room by the pods that the class prefers to be with, less those that it prefers to be apart from.
func (c *class) podAffinityScore(r *room) float64 {
	sum := int32(0)
	for i := range c.preferred {
		switch rule := &c.preferred[i]; rule.kind {
		case podAffinity:
			sum += rule.weight * rule.counts.of(rule.domainOf(r))
		case podAntiAffinity:
			sum -= rule.weight * rule.counts.of(rule.domainOf(r))
		}
	}
	return float64(sum)
}

func (s *Scheduler) addSpread(mv *mover) {
	rules := slices.DeleteFunc(slices.Clone(mv.class.preferred), func(r rule) bool { return r.kind != spread })
	if len(mv.Shape.Terms().Spread) == 0 {
		rules = s.defaultSpread(mv.Pod)
	}
	if len(rules) == 0 {
		return
	}
	weights := make([]float64, len(rules))
	for i, r := range rules {
		weights[i] = math.Log(float64(min(len(r.scope.rooms), len(s.rooms)) + 2))
	}
	s.add(spreadWeight, func(in *room) float64 {
		sum := 0.0
		for i := range rules {
			if d := rules[i].domainOf(in); d != nowhere {
				sum += float64(rules[i].counts.of(d))*weights[i] + float64(rules[i].maxSkew-1)
			}
		}
		return math.Round(sum)
	}, func(score, least, most float64) float64 { return (most + least - score) / most })
}

// defaultSpread returns kube-scheduler's default constraints. The view has no ReplicaSets
// or StatefulSets, so the labels that their pods share stand in for their selectors.
func (s *Scheduler) defaultSpread(pod *view.Pod) []rule {
	if kind := pod.Owner.Kind; kind != "ReplicaSet" && kind != "StatefulSet" && kind != "ReplicationController" {
		return nil
	}
	rules, known := s.defaults[pod.Shape]
	if known {
		return rules
	}
	shared := maps.Clone(pod.Shape.Labels)
	for _, key := range []string{appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel, appsv1.ControllerRevisionHashLabelKey} {
		delete(shared, key)
	}
	if m := s.model; len(shared) > 0 {
		selector := view.NewSelector(&metav1.LabelSelector{MatchLabels: shared}, []string{pod.Namespace}, nil)
		over := func(key string, maxSkew int32) rule {
			return rule{tally: m.topologies.tallyOf(key, m.topologies.internScope(key, &scope{topology: m.topologies.topology(key)}), selector), maxSkew: maxSkew}
		}
		rules = []rule{over(corev1.LabelHostname, 3), over(corev1.LabelTopologyZone, 5)}
	}
	s.defaults[pod.Shape] = rules
	return rules
}

// observe follows a pod that has come to a node, or left it.
func (s *Scheduler) observe(pod *view.Pod, change view.PodCount) {
	m := s.model
	if m == nil {
		return
	}
	if m.binder.claimUsers != nil {
		m.binder.countClaims(pod, change)
	}
	r := m.byName[pod.Node]
	if r == nil {
		return
	}
	if change.All > 0 {
		r.free = r.free.Minus(pod.Shape.Requests)
	} else {
		r.free = r.free.Plus(pod.Shape.Requests)
	}
	r.hostUsage = nil
	m.capacity.update(r)
	m.topologies.stateOf(pod.Shape).count(r, change)
}

// staleAllowance is how many rooms and shapes that have gone the model may hold, beyond as many as remain.
const staleAllowance = 1000

func (s *Scheduler) catchUp() *Model {
	c, m := s.cluster, s.model
	var changed []string
	if len(s.changes.Nodes) > 0 {
		changed = sets.List(s.changes.Take().Nodes)
	}
	if m == nil || s.revision != c.Revision || m.predicates.declaredFeatures != c.DeclaresFeatures() ||
		len(m.rooms) > 2*len(m.byName)+staleAllowance || len(m.topologies.byShape) > 2*c.ShapeCount()+staleAllowance {
		m, changed = newModel(c), nil
		m.devices.asScheduler, m.ignoresSystems = true, true
		s.model, s.revision, s.defaults, s.reserved = m, c.Revision, map[*view.Shape][]rule{}, reservedRooms{}
		for _, node := range c.Nodes() {
			changed = append(changed, node.Name)
		}
	}
	if s.antiAffinities != c.AntiAffinityRevision() {
		s.antiAffinities = c.AntiAffinityRevision()
		for _, k := range m.topologies.byShape {
			k.class = nil
		}
	}
	for _, name := range changed {
		s.renew(name)
	}
	return m
}

// renew gives a changed node a new room, since cached answers about a room are never invalidated.
func (s *Scheduler) renew(name string) {
	m := s.model
	if old := m.byName[name]; old != nil {
		m.topologies.enter(m, old, -1)
		old.gone, old.closed = true, true
		m.capacity.update(old)
		delete(m.byName, name)
		s.reserved.remove(old)
	}
	if node := s.cluster.Node(name); node != nil {
		r := &room{}
		m.describe(r, node)
		r.taints = r.realTaints()
		s.reserved.add(r)
		m.open(r)
		if len(m.byName) > maxSample {
			// A sample is a run of neighbouring rooms. Shuffle, or nodes that were tainted together would fill one, unlike in kube-scheduler.
			m.capacity.swap(r, m.capacity.order[int(crc32.ChecksumIEEE([]byte(name))>>1)%(r.position+1)])
		}
	}
}
