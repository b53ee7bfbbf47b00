package pools

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// This file works out what some nodes of one type have in common.

// sample is those nodes, newest first.
type sample struct {
	view  *view.Cluster
	nodes []*view.Node
	// statedLabels and stated are what the provider and the pool say of them. That needs no learning.
	statedLabels map[string]string
	stated       corev1.ResourceList
}

// consensus is what the next node will have, going by the sample. before tells what more nodes have shown of the labels that depend on others.
func (s sample) consensus(before v1alpha1.LearnedType) v1alpha1.LearnedType {
	t := v1alpha1.LearnedType{InstanceType: before.InstanceType, Resources: s.resources()}
	keys := map[string]string{}
	for _, n := range s.newest().nodes {
		maps.Copy(keys, n.Labels)
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if _, stated := s.statedLabels[key]; !stated && s.expects(key, before) {
			s.having(key).learnLabel(&t, key, before)
		}
	}
	var features view.Features
	for _, n := range s.nodes {
		features = features.Common(n.Features)
	}
	t.DeclaredFeatures, t.FeaturesKnown = slices.Clone(features.Names()), s.view.DeclaresFeatures()
	return t
}

// quorum is the fewest nodes among which an odd one is outvoted.
const quorum = 3

func (s sample) newest() sample {
	s.nodes = s.nodes[:min(len(s.nodes), quorum)]
	return s
}

func (s sample) where(test func(*view.Node) bool) sample {
	s.nodes = slices.DeleteFunc(slices.Clone(s.nodes), func(n *view.Node) bool { return !test(n) })
	return s
}

func (s sample) having(key string) sample {
	return s.where(func(n *view.Node) bool { _, has := n.Labels[key]; return has })
}

// expects reports whether most of the newest nodes have a label. Of two that disagree, the older counts only for a label that was expected before.
func (s sample) expects(key string, before v1alpha1.LearnedType) bool {
	voters := s.newest()
	have := voters.having(key).nodes
	if 2*len(have) == len(voters.nodes) {
		return have[0].CreatedAt.After(voters.nodes[1].CreatedAt) || slices.Contains(gainsOf(before), Gain{v1alpha1.MissedLabel, key})
	}
	return 2*len(have) > len(voters.nodes)
}

// learnLabel finds the rule behind a label that all of the sample has. If there is none, the newest node's value is expected.
func (s sample) learnLabel(t *v1alpha1.LearnedType, key string, before v1alpha1.LearnedType) {
	for _, n := range s.newest().nodes {
		of := n.Repeats(key)
		if of != "" && of != key && 2*len(s.where(func(n *view.Node) bool { return n.Labels[key] == n.Labels[of] }).nodes) > len(s.nodes) {
			t.Aliases = with(t.Aliases, key, of)
			return
		}
	}
	first, counts := s.nodes[0], map[string]int{}
	for _, n := range s.nodes {
		counts[n.Labels[key]]++
	}
	if view.MarksWork(key, first.Labels[key]) {
		return
	}
	if counts[first.Labels[key]] == 1 && s.view.Identifies(first, key) {
		t.Labels = with(t.Labels, key, view.OwnValue)
		return
	}
	allDiffer := len(s.nodes) >= quorum && len(counts) == len(s.nodes)
	// Nodes in one zone cannot show whether a label is the zone's, so its words and what is known already decide.
	suggested := map[string]bool{
		corev1.LabelTopologyZone:    view.NamesZone(key),
		providers.LabelCapacityType: strings.EqualFold(strings.ReplaceAll(first.Labels[key], "_", "-"), first.CapacityType()),
	}
	for _, on := range []string{corev1.LabelTopologyZone, providers.LabelCapacityType} {
		known := dependentIn(before, key)
		values, agreed := s.valuesBy(key, on)
		follows := agreed && len(values) == len(counts) && (known.On == on || len(counts) > 1 && !allDiffer)
		if follows || suggested[on] && values != nil {
			if known.On == on {
				values = merged(known.Values, values)
			}
			t.Dependent = append(t.Dependent, v1alpha1.DependentLabel{Key: key, On: on, Values: values})
			return
		}
	}
	if allDiffer {
		t.Labels = with(t.Labels, key, view.OwnValue)
		return
	}
	// Among nodes of one age, the commoner value wins.
	latest := s.where(func(n *view.Node) bool { return n.CreatedAt.Equal(first.CreatedAt) }).nodes
	t.Labels = with(t.Labels, key, slices.MaxFunc(latest, func(a, b *view.Node) int { return counts[a.Labels[key]] - counts[b.Labels[key]] }).Labels[key])
}

// valuesBy returns a label's newest value for each value of another, and whether the older nodes agree. It is nil if a node lacks that other.
func (s sample) valuesBy(key, on string) (values map[string]string, agreed bool) {
	values, agreed = map[string]string{}, true
	for _, n := range s.nodes {
		if value, seen := values[n.Labels[on]]; n.Labels[on] == "" {
			return nil, false
		} else if seen {
			agreed = agreed && value == n.Labels[key]
		} else {
			values[n.Labels[on]] = n.Labels[key]
		}
	}
	return values, agreed
}

// resources are the extended resources and huge pages whose amounts are not the stated ones. Each is the median, since
// one node's device plugin may be down and another's status may have been patched by hand.
func (s sample) resources() (learned corev1.ResourceList) {
	names := map[corev1.ResourceName]int64{}
	for _, n := range s.nodes {
		maps.Copy(names, n.Allocatable.Others)
	}
	for name := range names {
		hugePages := strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
		if amount, stated := s.median(name), s.stated[name]; amount > stated.Value() && hugePages {
			// Huge pages are taken out of the memory.
			learned = with(learned, name, *resource.NewQuantity(amount, resource.BinarySI))
			learned[corev1.ResourceMemory] = *resource.NewQuantity(s.median(corev1.ResourceMemory), resource.BinarySI)
		} else if amount > stated.Value() && vendorOf(name) != "" {
			learned = with(learned, name, *resource.NewQuantity(amount, resource.DecimalSI))
		}
	}
	// Fewer devices than stated are a fault, unless their plugin offers them under another name, as with MIG.
	for name, stated := range s.stated {
		if amount := s.median(name); amount < stated.Value() && Renamed(name, learned) {
			learned[name] = *resource.NewQuantity(amount, resource.DecimalSI)
		}
	}
	return learned
}

func (s sample) median(name corev1.ResourceName) int64 {
	amounts := make([]int64, len(s.nodes))
	for i, n := range s.nodes {
		amounts[i] = amountOn(s.view, n, name)
	}
	slices.Sort(amounts)
	return amounts[(len(amounts)-1)/2]
}

// amountOn is how much of a resource a node has. A device plugin that restarts withdraws its devices for a moment, but not from the capacity.
func amountOn(c *view.Cluster, n *view.Node, name corev1.ResourceName) int64 {
	if vendorOf(name) == "" {
		return n.Allocatable.Get(name)
	}
	return max(n.Allocatable.Get(name), n.Capacity.Get(name), c.Allotted(n.Name).Get(name))
}

// vendorOf is the prefix of an extended resource, and "" for any other.
func vendorOf(name corev1.ResourceName) string {
	if vendor, _, extended := strings.Cut(string(name), "/"); extended {
		return vendor
	}
	return ""
}

// Renamed reports whether another of the resources has the same vendor.
func Renamed(name corev1.ResourceName, resources corev1.ResourceList) bool {
	for other, amount := range resources {
		if other != name && vendorOf(name) != "" && vendorOf(other) == vendorOf(name) && amount.Sign() > 0 {
			return true
		}
	}
	return false
}

func dependentIn(t v1alpha1.LearnedType, key string) v1alpha1.DependentLabel {
	if at := slices.IndexFunc(t.Dependent, func(label v1alpha1.DependentLabel) bool { return label.Key == key }); at >= 0 {
		return t.Dependent[at]
	}
	return v1alpha1.DependentLabel{}
}

// with sets an entry in a map that may be nil.
func with[M ~map[K]V, K comparable, V any](m M, key K, value V) M {
	if m == nil {
		m = M{}
	}
	m[key] = value
	return m
}

func merged(under, over map[string]string) map[string]string {
	all := maps.Clone(over)
	for key, value := range under {
		if _, found := all[key]; !found {
			all[key] = value
		}
	}
	return all
}
