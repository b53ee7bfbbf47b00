package view

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// SetPod adds or updates a pod, and takes it over: its Shape becomes the shared one.
func (c *Cluster) SetPod(pod *Pod, now time.Time) {
	old := c.pods.byKey[pod.Key]
	if old == pod || old != nil && pod.Version.Before(old.Version) {
		return
	}
	c.pods.shapes.acquire(pod)
	same := old != nil && old.UID == pod.UID
	moved := !same || old.Node != pod.Node || old.Finished() != pod.Finished()
	if !moved && old.equals(pod) {
		old.Version = pod.Version
		c.pods.shapes.release(pod)
		return
	}
	c.replicas.replace(old, pod, now)
	c.gangs.count(old, -1)
	c.gangs.count(pod, 1)
	if c.pods.replace(old, pod); old != nil {
		c.noteRemoval(old, moved, now)
	}
	if moved {
		// A pod that is first seen bound may have been there for long: after a restart, or in a dump.
		arrived := now
		if !same && (!pod.StartedAt.IsZero() || !pod.CreatedAt.IsZero()) {
			arrived = cmp.Or(pod.StartedAt, pod.CreatedAt)
		}
		c.notePodChange(pod, arrived)
	}
	c.changed(func(changes *Changes) {
		changes.Pending = changes.Pending || pod.Pending() && (!same || !old.Pending())
		changes.Demand = changes.Demand || (moved || old.Terminating() != pod.Terminating()) && !pod.Daemon()
		changes.notePod(pod)
	})
}

// equals leaves the versions aside.
func (p *Pod) equals(other *Pod) bool {
	// These change most, and are far quicker to compare.
	if p.Ready != other.Ready || p.Phase != other.Phase || !p.GoneBy.Equal(other.GoneBy) {
		return false
	}
	same := *p
	same.Version = other.Version
	return reflect.DeepEqual(&same, other)
}

// DeletePod removes a pod, unless a newer one has its name.
func (c *Cluster) DeletePod(key Key, uid types.UID, now time.Time) {
	if old := c.pods.byKey[key]; old != nil && old.UID == uid {
		c.pods.remove(old)
		c.replicas.replace(old, nil, now)
		c.gangs.count(old, -1)
		c.noteRemoval(old, !old.Finished(), now)
	}
}

func (c *Cluster) noteRemoval(pod *Pod, left bool, now time.Time) {
	c.pods.shapes.release(pod)
	if left && c.Node(pod.Node) != nil {
		c.notePodChange(pod, now)
	}
	c.changed(func(changes *Changes) {
		changes.Demand = changes.Demand || left && !pod.Daemon()
		changes.notePod(pod)
	})
}

func (c *Changes) notePod(pod *Pod) {
	if pod.Node == "" {
		c.Other = true
	} else {
		c.PodsOn.Insert(pod.Node)
	}
}

func (c *Cluster) notePodChange(pod *Pod, at time.Time) {
	if pod.Node != "" && !pod.Daemon() && !pod.Mirror && at.After(c.pods.lastChange[pod.Node]) {
		c.pods.lastChange[pod.Node] = at
	}
}

// Pod returns the pod of that name, or nil.
func (c *Cluster) Pod(key Key) *Pod { return c.pods.byKey[key] }

// AnyPod reports whether a pod passes the test. It reads every pod.
func (c *Cluster) AnyPod(test func(*Pod) bool) bool {
	for _, pod := range c.pods.byKey {
		if test(pod) {
			return true
		}
	}
	return false
}

// PodsOn lists the pods bound to a node, finished ones too, by namespace and name.
func (c *Cluster) PodsOn(node string) []*Pod { return c.pods.byNode[node].all() }

// UnboundPods lists the pods that have no node, by namespace and name.
func (c *Cluster) UnboundPods() []*Pod { return c.pods.unbound.all() }

// Requested sums the requests of a node's pods, but for finished ones.
func (c *Cluster) Requested(node string) Resources {
	if group := c.pods.byNode[node]; group != nil {
		return group.requested
	}
	return Resources{}
}

// LastPodChange is when a pod, other than a DaemonSet's or a mirror, last came to the node or went; else the node's creation.
func (c *Cluster) LastPodChange(node *Node) time.Time {
	return slices.MaxFunc([]time.Time{c.pods.lastChange[node.Name], node.CreatedAt, c.pods.missedUntil}, time.Time.Compare)
}

// MissedPodsUntil records that pods were not watched until now, so that no node looks idle only because its changes were missed.
func (c *Cluster) MissedPodsUntil(now time.Time) {
	// It changes every node's input to the policies, so it is not done more finely than needed.
	if now.Sub(c.pods.missedUntil) < time.Minute {
		return
	}
	c.pods.missedUntil = now.UTC()
	c.changed(func(changes *Changes) {
		for name := range c.nodes.byName {
			changes.PodsOn.Insert(name)
		}
	})
}
