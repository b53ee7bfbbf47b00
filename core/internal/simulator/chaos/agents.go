package chaos

import (
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

const (
	gainedLabel    feature = "pods that need an agent's label"
	gainedResource feature = "pods that need an agent's resource"
	unlistedTaint  feature = "a startup taint that no pool lists"
	handLabel      feature = "pods that need a label which no new node gets"
)

// addAgent sometimes has a pool's nodes change after they join, and brings pods that need what they gain.
func (g generator) addAgent(seed uint64) {
	g.Rand = rand.New(rand.NewPCG(seed, 'L'))
	at := g.IntN(len(g.Pools))
	pool := g.Pools[at]
	if !g.chance(15) {
		return
	}
	agent := scenario.Agent{
		Name: "agent", NodeSelector: pool.MemberLabels(), After: new(g.between(time.Second, 4*time.Minute)),
		Labels: map[string]string{"example.com/ready": "true", "example.com/site": scenario.OfZone, "example.com/node": scenario.OfNode},
	}
	w := scenario.Workload{Name: pool.Name + "-served", Pool: pool.Name, Replicas: new(g.IntN(3)), CPU: cpus(pick(g, "300m", "1200m"))}
	if g.sometimesHas(unlistedTaint, 50) {
		agent.StartupTaint = "example.com/unserved"
	}
	if g.sometimesHas(gainedResource, 50) {
		agent.Resources = map[corev1.ResourceName]scenario.Quantity{"example.com/slot": *cpus(pick(g, "1", "4"))}
		w.Requests = map[corev1.ResourceName]scenario.Quantity{"example.com/slot": *cpus("1")}
	}
	switch {
	case pool.Launch != nil && !pool.Grouped() && g.sometimesHas(handLabel, 25):
		// Each pool's nodes were added with it.
		w.NodeSelector = map[string]string{"example.com/by-hand": "true"}
		g.Nodes[at].Labels = scenario.Merged(g.Nodes[at].Labels, w.NodeSelector)
	case g.sometimesHas(gainedLabel, 70):
		w.NodeSelector = pick(g, map[string]string{"example.com/ready": "true"}, map[string]string{"example.com/site": pick(g, zones[:2]...)})
	}
	g.Agents, g.Workloads = append(g.Agents, agent), append(g.Workloads, w)
	g.Events = append(g.Events, scenario.Event{At: g.between(0, faultWindow), Scale: &scenario.Scale{Workload: w.Name, Replicas: new(2 + g.IntN(6))}})
	if g.chance(35) {
		g.Events = append(g.Events, scenario.Event{At: g.between(0, faultWindow/2), For: g.between(time.Minute, time.Hour), AgentDown: &scenario.AgentDown{Name: agent.Name}})
	}
}
