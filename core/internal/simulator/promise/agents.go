package promise

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

// agentLedger is the truth of what nodes gain after they join, which Tenure has to learn.
type agentLedger struct {
	all []scenario.Agent
	// failed names the agents that have been down.
	failed []string
}

// KnowAgents must be called before any node joins.
func (c *Checker) KnowAgents(agents []scenario.Agent) { c.agents.all = agents }

// AgentDown says that an agent fails, after which Tenure need not count on it.
func (c *Checker) AgentDown(name string) { c.agents.failed = append(c.agents.failed, name) }

// unserved reports whether the node still has an agent's startup taint.
func (l *agentLedger) unserved(node *corev1.Node) bool {
	return slices.ContainsFunc(l.all, func(agent scenario.Agent) bool { return agent.StartupTaint != "" && tainted(node, agent.StartupTaint) })
}

// serve gives a node to come what it will surely gain.
func (l *agentLedger) serve(node *corev1.Node) {
	for _, agent := range l.all {
		if agent.Selects(node) && !slices.Contains(l.failed, agent.Name) && scenario.Or(agent.After, 0) < joinWithin {
			agent.Label(node)
			agent.Equip(node)
		}
	}
}

// newNodeLacked reports whether the pod needs a label or resource that a node launched for the pool has been without.
func (c livenessChecker) newNodeLacked(pod *corev1.Pod, pool string) bool {
	for _, m := range c.machines {
		if m.Pool != pool && m.groupPool != pool || m.node == nil {
			continue
		}
		for key := range pod.Spec.NodeSelector {
			if m.Node.Labels[key] == "" {
				return true
			}
		}
		for name := range pod.Spec.Containers[0].Resources.Requests {
			if _, found := m.Node.Status.Allocatable[name]; !found {
				return true
			}
		}
	}
	return false
}

// shownBy reports whether a node of the pool surely shows what another of that type will gain: it is old enough, and nothing is wrong with it.
func (c livenessChecker) shownBy(pool, instanceType string) bool {
	return len(c.agents.all) > 0 && slices.ContainsFunc(c.api.Nodes.List(), func(object *corev1.Node) bool {
		n := c.nodes[object.Name]
		tenure, _ := n.machine.tenure()
		return object.Labels[v1alpha1.LabelPool] == pool && object.Labels[corev1.LabelInstanceTypeStable] == instanceType &&
			c.now().Sub(object.CreationTimestamp.Time) > time.Hour && apiserver.NodeReady(object) && len(object.Spec.Taints) == 0 && !object.Spec.Unschedulable &&
			in(tenure, v1alpha1.Active) && n.machine.Drift == "" && !mayBeInMaintenance(object) && !c.verdicts.sick(c.leader, n, c.now())
	})
}
