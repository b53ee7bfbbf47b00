package search

import (
	"cmp"
	"fmt"
	rand "math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// world carries plans out against the Scheduler, which knows nothing of them.
type world struct {
	*view.Cluster
	pool      *schedule.Pool
	scheduler *schedule.Scheduler
	hints     map[view.Key]string
	planned   view.Set
	launched  int
	moves     map[view.Key]int
	// stranded counts the evicted pods for which the scheduler found no node.
	stranded int
}

func newWorld(c *view.Cluster, offerings []providers.Offering) *world {
	return &world{
		Cluster: c, pool: schedule.NewPool("general", &v1alpha1.LaunchSpec{}, offerings), scheduler: schedule.NewScheduler(c),
		hints: map[view.Key]string{}, moves: map[view.Key]int{},
	}
}

func (w *world) launch(launch *schedule.Launch) string {
	w.launched++
	name := fmt.Sprintf("new-%04d", w.launched)
	fx.Set(w.Cluster, fx.NodeOf(name, launch.Offerings[0]))
	return name
}

// serve binds the pending pods, and launches for those that are left, until that serves no more.
func (w *world) serve() {
	for {
		for _, pod := range w.UnboundPods() {
			fx.Rebind(w.Cluster, pod, w.scheduler.Pick(pod))
		}
		out := schedule.New(w.Cluster, nil, nil).Place(schedule.Request{Pods: w.UnboundPods(), Pools: []*schedule.Pool{w.pool}})
		if len(out.Launches) == 0 {
			return
		}
		for _, launch := range out.Launches {
			w.launch(launch)
		}
	}
}

// shrink keeps two fifths of each app, taking pods from the nodes that have most of it, as a ReplicaSet does.
func (w *world) shrink(seed uint64) {
	random, apps := rand.New(rand.NewPCG(seed, 0)), map[string][]*view.Pod{}
	var names []string
	for _, node := range w.Nodes() {
		for _, pod := range w.PodsOn(node.Name) {
			if apps[pod.Owner.Name] = append(apps[pod.Owner.Name], pod); len(apps[pod.Owner.Name]) == 1 {
				names = append(names, pod.Owner.Name)
			}
		}
	}
	for _, name := range names {
		pods := apps[name]
		random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
		slices.SortStableFunc(pods, func(a, b *view.Pod) int { return int(a.Shape.Bound[a.Node].All - b.Shape.Bound[b.Node].All) })
		for _, pod := range pods[2*len(pods)/5:] {
			w.DeletePod(pod.Key, pod.UID, time.Time{})
		}
	}
}

// offers leaves out the nodes that have a moved pod, as the engine does under constant load.
func (w *world) offers() []Node {
	var nodes []Node
	for _, node := range w.Nodes() {
		offer := Node{Node: node, Pool: w.pool, Replacing: []*schedule.Pool{w.pool}, Planned: w.planned.Has(node.Name), EvictionCost: 6 * time.Hour, Lull: Horizon}
		if slices.ContainsFunc(w.PodsOn(node.Name), func(pod *view.Pod) bool { return w.moves[pod.Key] > 0 }) {
			continue
		}
		nodes = append(nodes, offer)
	}
	return nodes
}

func once(*view.Pod) float64 { return 1 }

func (w *world) pods() Pods {
	return Pods{Hint: func(pod *view.Pod) string { return w.hints[pod.Key] }, Evictions: once}
}

func (w *world) plan() Result {
	result := Plan(schedule.New(w.Cluster, nil, nil), w.offers(), w.pods())
	w.hints, w.planned = result.Placed, view.Set{}
	for _, group := range result.Groups {
		for _, node := range group.Nodes {
			w.planned.Insert(node.Name)
		}
	}
	return result
}

func (w *world) mark(node *view.Node, marks view.Marks) {
	marked := *node
	marked.Marks = marks
	w.SetNode(&marked, time.Time{})
}

// drain carries out the groups side by side, evicting the largest pods of each node first.
func (w *world) drain(groups []Group) {
	var queues [][]*view.Pod
	for _, group := range groups {
		for _, launch := range group.Launches {
			w.launch(launch)
		}
		for _, node := range group.Nodes {
			w.mark(node, view.Marks{Retiring: true})
			queues = append(queues, slices.SortedStableFunc(slices.Values(w.PodsOn(node.Name)), func(a, b *view.Pod) int {
				return cmp.Or(cmp.Compare(b.Shape.Requests.MilliCPU, a.Shape.Requests.MilliCPU), cmp.Compare(b.Shape.Requests.Memory, a.Shape.Requests.Memory))
			}))
		}
	}
	for ; len(queues) > 0; queues = slices.DeleteFunc(queues, func(queue []*view.Pod) bool { return len(queue) == 0 }) {
		for i, queue := range queues {
			if len(queue) > 0 {
				w.moves[queue[0].Key]++
				pod := fx.Rebind(w.Cluster, queue[0], "")
				if fx.Rebind(w.Cluster, pod, w.scheduler.Pick(pod)).Node == "" {
					w.stranded++
				}
				queues[i] = queue[1:]
			}
		}
	}
	for _, group := range groups {
		for _, node := range group.Nodes {
			w.DeleteNode(node.Name, node.UID)
		}
	}
	w.serve()
}

// settle plans and drains a tenth of the nodes at a time, until a plan is empty.
func (w *world) settle(t testing.TB) {
	for range 100 {
		groups := w.plan().Groups
		if len(groups) == 0 {
			return
		}
		for _, node := range w.Nodes() {
			var marks view.Marks
			if w.planned.Has(node.Name) {
				marks = view.Marks{CandidateReason: v1alpha1.Underutilized, CandidateEffect: corev1.TaintEffectPreferNoSchedule}
			}
			w.mark(node, marks)
		}
		w.drain(groups[:min(len(groups), (len(w.Nodes())+9)/10)])
	}
	require.Fail(t, "consolidation did not come to rest")
}

// excess is by what share the nodes cost more than the lower bound.
func (w *world) excess() float64 {
	var demand view.Resources
	price := 0.0
	for _, node := range w.Nodes() {
		each, _ := w.pool.Price(node)
		price, demand = price+each, demand.Plus(w.Requested(node.Name))
	}
	return price/w.pool.UnitPrices(demand, view.Resources{}).Worth(demand) - 1
}

func (w *world) evictions() (all, repeats int) {
	for _, count := range w.moves {
		all, repeats = all+count, repeats+count-1
	}
	return all, repeats
}

func TestScaleDownSettlesNearTheBoundAndMovesPodsOnce(t *testing.T) {
	var evicted, again int
	for seed := range uint64(4) {
		w := newWorld(fx.View(fx.Deployments(40)...), fx.Twelve())
		w.serve()
		up, nodes := w.excess(), w.launched
		w.shrink(seed)
		w.settle(t)
		all, repeats := w.evictions()
		t.Logf("up: %d nodes, %.1f%% over the bound; down: %d nodes, %.1f%% over, %d evictions, %d repeats, %d stranded, %d launches",
			nodes, 100*up, len(w.Nodes()), 100*w.excess(), all, repeats, w.stranded, w.launched-nodes)
		assert.Empty(t, w.UnboundPods())
		assert.Less(t, w.excess(), 0.05)
		evicted, again = evicted+all, again+repeats
	}
	assert.LessOrEqual(t, 100*again, evicted)
}
