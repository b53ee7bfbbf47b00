package cluster

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/providers"
)

// Undo ends a fault.
type Undo func()

// ReportFault has a node report a fault.
func (c *Cluster) ReportFault(node *corev1.Node, fault scenario.Fault) Undo {
	k := c.kubelets[apiserver.MachineOf(node)]
	k.faults = append(k.faults, &fault)
	k.alarm.Within(0)
	return func() {
		k.clear(func(other *scenario.Fault) bool { return other == &fault })
		k.alarm.Within(0)
	}
}

// Silence has a node's kubelet stop reporting.
func (c *Cluster) Silence(node *corev1.Node, curedByReboot bool) Undo {
	k, silence := c.kubelets[apiserver.MachineOf(node)], &scenario.Silence{CuredByReboot: curedByReboot}
	k.silences = append(k.silences, silence)
	k.alarm.Within(0)
	return func() {
		k.silences = slices.DeleteFunc(k.silences, func(other *scenario.Silence) bool { return other == silence })
		k.alarm.Within(0)
	}
}

// ListAsGone has the cloud's listing say that a node's machine is gone.
func (c *Cluster) ListAsGone(node *corev1.Node) Undo {
	k := c.kubelets[apiserver.MachineOf(node)]
	k.misreports++
	return func() { k.misreports-- }
}

// ListedAsGone reports whether the listing is wrong about a machine now. It is wrong only
// while the kubelet reports: otherwise nothing could tell a controller not to believe it.
func (c *Cluster) ListedAsGone(id string) bool {
	k := c.kubelets[id]
	return k.reporting() && k.misreports > 0 && c.kubeletOf(k.machine.Node.Name) == k
}

// UseBadImage gives a fault to each machine that is launched from now on.
func (c *Cluster) UseBadImage(image scenario.BadImage) Undo {
	c.images = append(c.images, &image)
	return func() {
		c.images = slices.DeleteFunc(c.images, func(other *scenario.BadImage) bool { return other == &image })
	}
}

// kubeletsBackWithin is how long kubelets take to come out of their back-off after an outage.
const kubeletsBackWithin = 90 * time.Second

// CutOff silences every kubelet. Afterwards they come back one by one.
func (c *Cluster) CutOff() Undo {
	var undos []Undo
	for _, node := range c.API.Nodes.List() {
		undos = append(undos, c.Silence(node, false))
	}
	c.outages++
	return func() {
		for i, undo := range undos {
			c.agenda.After(kubeletsBackWithin*time.Duration(i+1)/time.Duration(len(undos)), undo)
		}
		c.agenda.After(kubeletsBackWithin+time.Second, func() {
			c.outages--
			for _, node := range c.API.Nodes.List() {
				c.wakePodsOn(node.Name)
			}
		})
	}
}

// DeleteNode is `kubectl delete node`, and what follows.
func (c *Cluster) DeleteNode(node *corev1.Node, then scenario.AfterDelete) error {
	k := c.kubelets[apiserver.MachineOf(node)]
	c.API.RequestNodeDeletion(node)
	switch then {
	case scenario.Rejoin:
		c.agenda.After(networkUp, func() {
			k.registering = k.machine.State == providers.Running
			k.alarm.Within(0)
		})
	case scenario.ReuseName:
		successor := k.machine.Node.DeepCopy()
		successor.CreationTimestamp.Time, successor.Annotations = time.Time{}, nil
		return c.addMachine(successor, k.machine.Devices)
	}
	return nil
}

// addMachine starts a machine for a node that Tenure did not launch.
func (c *Cluster) addMachine(node *corev1.Node, devices []providers.Devices) error {
	c.added++
	node.Spec.ProviderID = fmt.Sprintf("sim:///%s/%s.%d", node.Labels[corev1.LabelTopologyZone], node.Name, c.added)
	_, err := c.Cloud.Add(node, devices...)
	c.SyncCloud()
	return err
}
