package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/nodelabels"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

const (
	// LabelGroup is on each node that AddNodes makes, for a pool to select it by.
	LabelGroup = nodelabels.SandboxGroup
	// DefaultInstanceType is that of a NodeGroup that names none.
	DefaultInstanceType = "general-4"
	// GPUDriver publishes a NodeGroup's devices. The sandbox has a DeviceClass of the same name for them.
	GPUDriver = "gpu.sandbox.tenure.sh"
	// maxNodes is the most nodes that can be added at once.
	maxNodes = 5000

	// A group's name leaves room for a number in a hostname label.
	maxGroupName = 50
	joinTimeout  = 10 * time.Minute
)

// NodeGroup is some nodes that Tenure did not launch.
type NodeGroup struct {
	// Name is the value of LabelGroup, and the nodes are NAME-1, NAME-2 and so on.
	Name  string
	Count int
	// InstanceType is one of sim's built-in catalogue.
	InstanceType string
	// Zone is empty to take the catalogue's zones in turn.
	Zone   string
	Labels map[string]string
	Taints []corev1.Taint
	// Age dates the instances' launch back.
	Age time.Duration
	// Devices is how many GPUs each node publishes for resource claims.
	Devices int
}

// Validate says what is wrong with the group, as bad input.
func (g NodeGroup) Validate() error {
	if len(g.Name) > maxGroupName || len(validation.IsDNS1123Label(g.Name)) > 0 {
		return badinput.Errorf("%q is no name for a group: give at most %d lower-case letters, digits and dashes", g.Name, maxGroupName)
	}
	if g.Count < 0 || g.Count > maxNodes {
		return badinput.Errorf("cannot add %d nodes: give a number from 0 to %d", g.Count, maxNodes)
	}
	if g.Devices < 0 || g.Devices > providers.MaxDevices {
		return badinput.Errorf("a node cannot have %d devices: give a number from 0 to %d", g.Devices, providers.MaxDevices)
	}
	if faults := metav1validation.ValidateLabels(g.Labels, field.NewPath("label")); len(faults) > 0 {
		return badinput.Mark(faults.ToAggregate())
	}
	_, err := g.offerings()
	return err
}

// offerings lists what the nodes run as, in turn.
func (g NodeGroup) offerings() ([]providers.Offering, error) {
	all, err := sim.Offerings(nil)
	if err != nil {
		return nil, err
	}
	var matching []providers.Offering
	types, zones := sets.New[string](), sets.New[string]()
	instanceType := cmp.Or(g.InstanceType, DefaultInstanceType)
	for _, o := range all {
		types.Insert(o.InstanceType)
		zones.Insert(o.Zone)
		if o.InstanceType == instanceType && o.Zone == cmp.Or(g.Zone, o.Zone) && o.CapacityType == providers.OnDemand {
			matching = append(matching, o)
		}
	}
	switch {
	case !types.Has(instanceType):
		return nil, badinput.Errorf("unknown instance type %q: %s", instanceType, textfile.Suggest(instanceType, sets.List(types)))
	case len(matching) == 0:
		return nil, badinput.Errorf("unknown zone %q: %s", g.Zone, textfile.Suggest(g.Zone, sets.List(zones)))
	}
	return matching, nil
}

// AddNodes starts a group's machines, and returns their nodes' names once pods can be scheduled on them.
func (s *Sandbox) AddNodes(ctx context.Context, group NodeGroup) ([]string, error) {
	if err := group.Validate(); err != nil {
		return nil, err
	}
	names, err := s.addMachines(ctx, group)
	if err != nil {
		return nil, err
	}
	s.followCloud()
	for _, name := range names {
		if err := s.awaitJoin(ctx, name); err != nil {
			return nil, fmt.Errorf("waiting for node %s to join: %w", name, err)
		}
	}
	return names, nil
}

func (s *Sandbox) addMachines(ctx context.Context, group NodeGroup) ([]string, error) {
	offerings, err := group.offerings()
	if err != nil {
		return nil, err
	}
	s.naming.Lock()
	defer s.naming.Unlock()
	taken := map[string]bool{}
	for _, m := range s.Cloud.Machines() {
		taken[m.Node.Name] = true
	}
	var names []string
	for number := 1; len(names) < group.Count; number++ {
		name := fmt.Sprintf("%s-%d", group.Name, number)
		if taken[name] {
			continue
		}
		node := group.node(name, offerings[(number-1)%len(offerings)])
		if len(names) == 0 {
			// A node that the API server refuses would leave its kubelet trying for ever.
			if err := s.Client.Create(ctx, node.DeepCopy(), client.DryRunAll); err != nil {
				return nil, badinput.Mark(err)
			}
		}
		if _, err := s.Cloud.Add(node, group.devices()...); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

func (g NodeGroup) node(name string, offering providers.Offering) *corev1.Node {
	labels := maps.Clone(offering.Labels)
	labels[LabelGroup], labels[corev1.LabelHostname] = g.Name, name
	maps.Copy(labels, g.Labels)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, CreationTimestamp: metav1.NewTime(time.Now().Add(-g.Age))},
		Spec:       corev1.NodeSpec{Taints: g.Taints},
		Status:     corev1.NodeStatus{Allocatable: offering.Allocatable},
	}
}

func (g NodeGroup) devices() []providers.Devices {
	if g.Devices == 0 {
		return nil
	}
	return []providers.Devices{{Driver: GPUDriver, Count: g.Devices}}
}

// awaitJoin waits until the node is Ready, and rid of the taint that it got at admission.
func (s *Sandbox) awaitJoin(ctx context.Context, name string) error {
	return wait.PollUntilContextTimeout(ctx, 4*glance, joinTimeout, true, func(ctx context.Context) (bool, error) {
		var node corev1.Node
		if err := s.Client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
			// A pool may have retired it before it was seen.
			_, gone := s.instanceOf(name)
			return gone != nil, client.IgnoreNotFound(err)
		}
		return Schedulable(&node), nil
	})
}

// Schedulable reports whether Kubernetes takes the node to be Ready, and has lifted its taint for not being so.
func Schedulable(node *corev1.Node) bool {
	return Ready(node) && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
}

// Ready reports whether the node's Ready condition is True.
func Ready(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// instanceOf returns the providerID of a node's machine, unless that is gone.
func (s *Sandbox) instanceOf(name string) (string, error) {
	var names []string
	for _, m := range s.Cloud.Machines() {
		if m.State == providers.Gone {
			continue
		}
		if m.Node.Name == name {
			return m.ID, nil
		}
		names = append(names, m.Node.Name)
	}
	if nearest := textfile.Nearest(name, names); nearest != "" {
		return "", badinput.Errorf("the sandbox has no node %q: did you mean %q?", name, nearest)
	}
	return "", badinput.Errorf("the sandbox has no node %q: `tenure sandbox instances` lists them", name)
}
