package view

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/tenure-project/tenure/internal/nodelabels"
	"github.com/tenure-project/tenure/providers"
)

// An image runs on one operating system, but most pods do not say which, and the scheduler does not read spec.os. This file knows better.

// systemIndex has the nodes by operating system.
type systemIndex struct {
	// nodes has a key for each system that a node or an offering has ever had.
	nodes map[string]Set
	// foreign holds the answers of ForeignNodeFor until a node changes.
	foreign map[foreignKey]string
}

type foreignKey struct {
	rules  *Rules
	system string
}

func (x *systemIndex) note(system string) {
	if system != "" && x.nodes[system] == nil {
		x.nodes[system] = Set{}
	}
}

func (x *systemIndex) add(node *Node) {
	if system := node.System(); system != "" {
		x.note(system)
		x.nodes[system].Insert(node.Name)
	}
	x.foreign = nil
}

func (x *systemIndex) remove(node *Node) {
	delete(x.nodes[node.System()], node.Name)
	x.foreign = nil
}

func (x *systemIndex) mixed() bool { return len(x.nodes) > 1 }

// System is the node's operating system, and "" if no label says.
func (n *Node) System() string { return nodelabels.System(n.Labels) }

// NoteOfferings records the operating systems that could be launched, which no node may show yet.
func (c *Cluster) NoteOfferings(offerings []providers.Offering) {
	for _, o := range offerings {
		c.systems.note(nodelabels.System(o.Labels))
		for _, system := range o.Varies[corev1.LabelOSStable] {
			c.systems.note(system)
		}
	}
}

// SystemFor is the operating system that a pod or its successor needs, beyond what its selector says. next is its SuccessorShape.
// It is "" if that is not known, or if the cluster has no other to mistake for it.
func (c *Cluster) SystemFor(pod *Pod, next *Shape) string {
	switch {
	case next.Spec.OS != nil:
		return string(next.Spec.OS.Name)
	case !c.systems.mixed() || nodelabels.System(next.Spec.NodeSelector) != "":
		return ""
	case pod.Node != "" || pod.Expected:
		return cmp.Or(c.systemOfNode(pod.Node), pod.ranOn)
	}
	// A pending pod needs what its replicas run on, if they agree.
	var agreed string
	for node := range pod.Shape.Bound {
		system := c.systemOfNode(node)
		if system != "" && agreed != "" && system != agreed {
			return ""
		}
		agreed = cmp.Or(agreed, system)
	}
	return agreed
}

func (c *Cluster) systemOfNode(name string) string {
	if node := c.Node(name); node != nil {
		return node.System()
	}
	return ""
}

// ForeignNodeFor returns a node of another operating system on which the scheduler could put the pod's successor, or nil.
// A full node counts too, since it may have room by the time of the eviction.
func (c *Cluster) ForeignNodeFor(pod *Pod) *Node {
	x := &c.systems
	if !x.mixed() {
		return nil
	}
	next := c.SuccessorShape(pod)
	key := foreignKey{next.Rules, c.SystemFor(pod, next)}
	if key.system == "" {
		return nil
	}
	first, known := x.foreign[key]
	if !known {
		if x.foreign == nil || len(x.foreign) > 2*c.ShapeCount() {
			x.foreign = map[foreignKey]string{}
		}
		first = c.firstForeign(next.Spec, key.system)
		x.foreign[key] = first
	}
	return c.Node(first)
}

func (c *Cluster) firstForeign(spec *corev1.PodSpec, own string) (first string) {
	required := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity)
	repels := func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !helpers.TolerationsTolerateTaint(klog.Logger{}, spec.Tolerations, &taint, true)
	}
	for system, names := range c.systems.nodes {
		if system == own {
			continue
		}
		for name := range names {
			node := c.Node(name)
			if first != "" && name > first || slices.ContainsFunc(node.Taints, repels) {
				continue
			}
			if selects, _ := required.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: node.Labels}}); selects {
				first = name
			}
		}
	}
	return first
}
