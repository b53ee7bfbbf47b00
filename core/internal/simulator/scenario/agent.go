package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/textfile"
)

// Agent changes nodes after they join, as a device plugin or a network plugin does. No pool or provider knows of it.
type Agent struct {
	Name string `json:"name"`
	// NodeSelector picks its nodes by the labels that they register with.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// After is the time from a node's registration until the agent has served it.
	After *duration.Value `json:"after,omitempty"`
	// Labels may have OfNode or OfZone in a value.
	Labels map[string]string `json:"labels,omitempty"`
	// Resources are extended resources. They take the place of the instance type's amounts.
	Resources map[corev1.ResourceName]Quantity `json:"resources,omitempty"`
	// StartupTaint is the key of a NoSchedule taint that its nodes have until then.
	StartupTaint string `json:"startupTaint,omitempty"`
}

// In the value of an agent's label, these stand for the node's name and zone.
const (
	OfNode = "$node"
	OfZone = "$zone"
)

// AgentDown keeps an agent from serving any further node.
type AgentDown struct {
	Name string `json:"name"`
}

// Selects reports whether the agent runs on the node.
func (a *Agent) Selects(node *corev1.Node) bool {
	return labels.SelectorFromValidatedSet(a.NodeSelector).Matches(labels.Set(node.Labels))
}

// Label adds its labels to a shallow copy of a node.
func (a *Agent) Label(node *corev1.Node) {
	filled := strings.NewReplacer(OfNode, node.Name, OfZone, node.Labels[corev1.LabelTopologyZone])
	node.Labels = Merged(node.Labels)
	for key, value := range a.Labels {
		node.Labels[key] = filled.Replace(value)
	}
}

// Equip adds its resources to a shallow copy of a node.
func (a *Agent) Equip(node *corev1.Node) {
	if len(a.Resources) == 0 {
		return
	}
	for _, list := range []*corev1.ResourceList{&node.Status.Allocatable, &node.Status.Capacity} {
		equipped := corev1.ResourceList{}
		maps.Copy(equipped, *list)
		for name, amount := range a.Resources {
			equipped[name] = amount.Quantity
		}
		*list = equipped
	}
}

func (s *Scenario) agentNames() (names []string) {
	for _, a := range s.Agents {
		names = append(names, a.Name)
	}
	return names
}

func (v *validator) checkAgents() {
	names := v.agentNames()
	for i, a := range v.Agents {
		v.place = fmt.Sprintf("agents[%d]", i)
		if v.name("name", a.Name); slices.Contains(names[:i], a.Name) {
			v.fail("name", "there is an agent %q already: give another name", a.Name)
		}
		v.atMost("after", Or(a.After, 0), duration.Day)
		sample := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node", Labels: map[string]string{corev1.LabelTopologyZone: "zone"}}}
		a.Label(sample)
		v.checkLabels("labels", sample.Labels)
		v.checkLabels("nodeSelector", a.NodeSelector)
		if a.StartupTaint != "" {
			v.checkLabels("startupTaint", map[string]string{a.StartupTaint: ""})
		}
		for _, name := range slices.Sorted(maps.Keys(a.Resources)) {
			if amount := a.Resources[name]; !strings.Contains(string(name), "/") {
				v.fail("resources", "%.80q is no extended resource: give a name such as example.com/device", name)
			} else if amount.Sign() < 0 || amount.Cmp(maxRequest) > 0 {
				v.fail("resources", "the amount of %.80s is out of range: give 0 to %s", name, "1Pi")
			}
		}
	}
}

func (v *validator) checkLabels(field string, set map[string]string) {
	_, err := labels.ValidatedSelectorFromSet(set)
	v.failWith(field, err)
}

func (d *AgentDown) check(v *validator, _ *Event) {
	if names := v.agentNames(); !slices.Contains(names, d.Name) {
		v.fail("name", "there is no agent %.80q: %s", d.Name, textfile.Suggest(d.Name, names))
	}
}
