package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

// StopAgent keeps an agent from serving any further node. Afterwards it catches up.
func (c *Cluster) StopAgent(name string) Undo {
	c.agentsDown[name]++
	return func() {
		c.agentsDown[name]--
		for _, node := range c.API.Nodes.List() {
			c.kubelets[apiserver.MachineOf(node)].alarm.Within(0)
		}
	}
}

// awaitAgents is for a Node that is about to be created, and so has nothing from any agent.
func (k *kubelet) awaitAgents(node *corev1.Node) {
	k.awaited, k.served = nil, nil
	for i := range k.scenario.Agents {
		if agent := &k.scenario.Agents[i]; agent.Selects(node) {
			k.awaited = append(k.awaited, agent)
			if agent.StartupTaint != "" {
				node.Spec.Taints = append(withoutTaint(node, agent.StartupTaint), corev1.Taint{Key: agent.StartupTaint, Effect: corev1.TaintEffectNoSchedule})
			}
		}
	}
}

// runAgents has each agent whose time has come serve a shallow copy of the node. It labels a node only once, so that an event can edit the label.
func (k *kubelet) runAgents(node *corev1.Node) {
	k.awaited = slices.DeleteFunc(k.awaited, func(agent *scenario.Agent) bool {
		if !k.alarm.Reached(k.registeredAt.Add(scenario.Or(agent.After, agentsUp))) || k.agentsDown[agent.Name] > 0 {
			return false
		}
		agent.Label(node)
		node.Spec.Taints, k.served = withoutTaint(node, agent.StartupTaint), append(k.served, agent)
		return true
	})
	for _, agent := range k.served {
		agent.Equip(node)
	}
}

// asServed returns a copy of a node with what the working agents would give it.
func (c *Cluster) asServed(node *corev1.Node) *corev1.Node {
	served := node.DeepCopy()
	for i := range c.scenario.Agents {
		if agent := &c.scenario.Agents[i]; agent.Selects(node) && c.agentsDown[agent.Name] == 0 {
			agent.Label(served)
			agent.Equip(served)
		}
	}
	return served
}

func withoutTaint(node *corev1.Node, key string) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool { return taint.Key == key })
}
