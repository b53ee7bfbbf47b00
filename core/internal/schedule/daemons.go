package schedule

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tenure-project/tenure/core/internal/view"
)

// daemonSets works out which DaemonSet pods a node will get.
type daemonSets struct {
	cluster      *view.Cluster
	predicates   *predicateCache
	knownDaemons []daemon
	byMembers    map[string]*daemonPods
}

// daemonPods is the pods that come with a node.
type daemonPods struct {
	shapes   []*view.Shape
	requests view.Resources
	ports    []view.HostPort
}

func (c *daemonPods) add(shape *view.Shape, requests view.Resources) {
	c.shapes, c.requests, c.ports = append(c.shapes, shape), c.requests.Plus(requests), append(c.ports, shape.HostPorts...)
}

// noDaemonPods is for a node whose own pods are all in the view.
var noDaemonPods = &daemonPods{}

// daemon is a DaemonSet, with the predicates that say where it runs.
type daemon struct {
	view.Daemon
	predicates []*predicate
}

func (ds *daemonSets) daemons() []daemon {
	if ds.knownDaemons == nil {
		ds.knownDaemons = []daemon{}
		for _, d := range ds.cluster.Daemons() {
			ds.knownDaemons = append(ds.knownDaemons, daemon{d, ds.predicates.nodeRulesOf(d.Shape.Rules).required()})
		}
	}
	return ds.knownDaemons
}

// expectedOn returns the DaemonSet pods that a room is still to get.
func (ds *daemonSets) expectedOn(r *room) *daemonPods {
	var present []*view.Pod
	if r.node != nil {
		present = ds.cluster.PodsOn(r.node.Name)
	}
	var members []byte
	for _, d := range ds.daemons() {
		if members = append(members, 0); r.passes(d.predicates) && !runs(present, d.Key) {
			members[len(members)-1] = 1
		}
	}
	if ds.byMembers[string(members)] == nil {
		c := &daemonPods{}
		for i, d := range ds.daemons() {
			if members[i] == 1 {
				c.add(d.Shape, d.Requests)
			}
		}
		ds.byMembers[string(members)] = c
	}
	return ds.byMembers[string(members)]
}

// runningOn returns the pods that are part of a node.
func (ds *daemonSets) runningOn(node *view.Node) *daemonPods {
	c := &daemonPods{}
	for _, pod := range ds.cluster.PodsOn(node.Name) {
		if !pod.Finished() && !pod.Terminating() && !pod.Workload() {
			c.add(pod.Shape, pod.Shape.Fresh)
		}
	}
	return c
}

func runs(pods []*view.Pod, daemonSet view.Key) bool {
	return slices.ContainsFunc(pods, func(pod *view.Pod) bool {
		return pod.Daemon() && !pod.Finished() && !pod.Terminating() && pod.DaemonKey() == daemonSet
	})
}

// KeepsDaemonOff reports whether the taint is, or would be, all that keeps a DaemonSet's missing pod from the node.
func KeepsDaemonOff(c *view.Cluster, node *view.Node, taint corev1.Taint) bool {
	return slices.ContainsFunc(c.Daemons(), func(d view.Daemon) bool {
		spec := d.Shape.Spec
		// With no DaemonSet to read, there is no telling that a pod is missing.
		if c.DaemonSets[d.Key] == nil || untoleratedTaint(spec.Tolerations, []corev1.Taint{taint}) == nil ||
			untoleratedTaint(spec.Tolerations, node.Taints) != nil || runs(c.PodsOn(node.Name), d.Key) {
			return false
		}
		selects, _ := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity).Match(traits{nodeName: node.Name, labels: node.Labels}.asNode())
		return selects
	})
}

// DaemonLacks says what the node lacks for a daemon's unbound pod, if that is resources or a host port. Pods that are
// shutting down do not count. Nor do those of a lower priority, until the scheduler has tried the pod and preempted none.
func DaemonLacks(c *view.Cluster, pod *view.Pod, node *view.Node) string {
	free := node.Allocatable
	for _, other := range c.PodsOn(node.Name) {
		if other.Finished() || other.Terminating() || pod.Refusal == nil && other.Priority < pod.Priority {
			continue
		}
		if clash(pod.Shape.HostPorts, other.Shape.HostPorts) {
			return fmt.Sprintf("pod %s has a host port that it needs", other)
		}
		free = free.Minus(other.Shape.Requests)
	}
	need := pod.Shape.Fresh
	for _, name := range dimensionsOf(need.Others) {
		if need.Get(name) > max(free.Get(name), 0) {
			want, has := need.List()[name], free.AtLeast(view.Resources{}).List()[name]
			return fmt.Sprintf("it requests %s of %s, and %s is free", &want, name, &has)
		}
	}
	return ""
}
