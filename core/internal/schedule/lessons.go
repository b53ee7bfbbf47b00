package schedule

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule/devices"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Lesson is what a new node is expected to gain once it has joined. The zero value adds nothing.
type Lesson v1alpha1.LearnedType

// Lessons has a pool's lesson for each instance type. The zero value adds nothing.
type Lessons struct {
	byType map[string]*Lesson
	// common is for the types that have had no node, and for groups, which pick the type themselves.
	// It holds what does not come from the hardware, if every known type has it.
	common Lesson
	// slices are each type's, ready for the allocator.
	slices map[string][]*view.Slice
}

// NewLessons takes what has been learned, less what is not to be counted on just now.
func NewLessons(types []v1alpha1.LearnedType) Lessons {
	ls := Lessons{byType: make(map[string]*Lesson, len(types)), slices: map[string][]*view.Slice{}}
	var features view.Features
	for i, t := range types {
		if ls.byType[t.InstanceType] = new(Lesson(t)); i == 0 {
			ls.common = Lesson{Aliases: maps.Clone(t.Aliases)}
		}
		ls.slices[t.InstanceType] = devices.FromSpecs(t.Slices)
		maps.DeleteFunc(ls.common.Aliases, func(key, of string) bool { return t.Aliases[key] != of })
		if t.FeaturesKnown {
			features, ls.common.FeaturesKnown = features.Common(view.FeaturesOf(t.DeclaredFeatures)), true
		}
	}
	ls.common.DeclaredFeatures = features.Names()
	return ls
}

// Of returns the lesson for a choice's type or group.
func (ls Lessons) Of(choice providers.Choice) *Lesson {
	if lesson := ls.byType[choice.InstanceType]; lesson != nil && choice.Group == "" {
		return lesson
	}
	return &ls.common
}

// LabelsFor returns the labels that a node with the known ones will gain.
func (l *Lesson) LabelsFor(known map[string]string) map[string]string {
	if len(l.Labels)+len(l.Aliases)+len(l.Dependent) == 0 {
		return nil
	}
	gained := make(map[string]string, len(l.Labels)+len(l.Aliases))
	maps.Copy(gained, l.Labels)
	for key, of := range l.Aliases {
		if value, found := known[of]; found {
			gained[key] = value
		}
	}
	for _, label := range l.Dependent {
		if value, found := label.Values[known[label.On]]; found {
			gained[label.Key] = value
		}
	}
	return gained
}

// Label adds to the labels of a node to come. It returns varies, with the aliases of the labels that a group has yet to pick.
func (l *Lesson) Label(labels map[string]string, varies map[string][]string) map[string][]string {
	for key, value := range l.LabelsFor(labels) {
		if _, has := labels[key]; !has || value != view.OwnValue {
			labels[key] = value
		}
	}
	for key, of := range l.Aliases {
		if values := varies[of]; values != nil {
			delete(labels, key)
			varies = maps.Clone(varies)
			varies[key] = values
		}
	}
	return varies
}

// Features are those that its kubelet will declare, if that is known.
func (l *Lesson) Features() view.Features {
	if !l.FeaturesKnown {
		return view.Features{}
	}
	return view.FeaturesOf(l.DeclaredFeatures)
}

// Allocatable corrects what the provider says that a node offers.
func (l *Lesson) Allocatable(stated corev1.ResourceList) view.Resources {
	if len(l.Resources)+len(l.Unlisted) == 0 {
		return view.ResourcesOf(stated)
	}
	corrected := corev1.ResourceList{}
	maps.Copy(corrected, stated)
	maps.Copy(corrected, l.Resources)
	for _, name := range l.Unlisted {
		delete(corrected, name)
	}
	return view.ResourcesOf(corrected)
}

// Teach gives the offers of a new pool what their nodes will gain. The offerings stay the provider's own, so nothing
// that was learned is asked of a provider, put on a node by Tenure, or held against a launch.
func (p *Pool) Teach(lessons Lessons) *Pool {
	if p.lessons = lessons; len(lessons.byType) == 0 {
		return p
	}
	for _, o := range p.offers {
		lesson := lessons.Of(o.Choice())
		o.varies, o.allocatable, o.features = lesson.Label(o.labels, o.varies), lesson.Allocatable(o.Allocatable), lesson.Features()
		o.unconfirmed, o.missed = lesson.Unconfirmed, lesson.Misses
	}
	return p
}

// Needs reports whether a label, a resource or a declared feature has a say in where the pod can go.
func Needs(c *view.Cluster, pod *view.Pod, kind v1alpha1.MissKind, name string) bool {
	switch kind {
	case v1alpha1.MissedLabel:
		return pod.Shape.Reads(name) || c.VolumesRead(pod, name)
	case v1alpha1.MissedResource:
		return pod.Shape.Fresh.Get(corev1.ResourceName(name)) > 0
	default:
		return slices.Contains(pod.Shape.Features, name)
	}
}

// restsOnMiss reports whether a Move would count on something that the last node of the offer's type lacked. No saving is worth that try.
func (p *placing) restsOnMiss(o *offer) bool {
	return slices.ContainsFunc(o.missed, func(miss v1alpha1.Miss) bool {
		return slices.ContainsFunc(p.move.Pods, func(mv *mover) bool { return Needs(p.cluster, mv.Pod, miss.Kind, miss.Name) })
	})
}

// AllocatableOf is what a node of the offering will offer once it is ready.
func (p *Pool) AllocatableOf(offering providers.Offering) view.Resources {
	return p.lessons.Of(offering.Choice()).Allocatable(offering.Allocatable)
}

// Stated returns what the provider and the pool say of a node like this one.
func (p *Pool) Stated(node *view.Node) (labels map[string]string, allocatable corev1.ResourceList) {
	offering := p.offeringOf(node)
	if offering == nil {
		offering = &providers.Offering{}
	}
	return p.labelsOf(offering), offering.Allocatable
}

// doubting leaves out those of the labels that are unconfirmed. If such a label ruled out a launch, no node would ever show that it was wrong.
func (t traits) doubting(keys []string) traits {
	t.labels = maps.Clone(t.labels)
	for _, key := range keys {
		if slices.Contains(t.unconfirmed, key) {
			delete(t.labels, key)
		}
	}
	return t
}

// avoidedBy lists the labels that a node may fail the selector by having.
func avoidedBy(selector *corev1.NodeSelector) (keys []string) {
	if selector == nil {
		return nil
	}
	for _, term := range selector.NodeSelectorTerms {
		for _, r := range term.MatchExpressions {
			if r.Operator == corev1.NodeSelectorOpNotIn || r.Operator == corev1.NodeSelectorOpDoesNotExist {
				keys = append(keys, r.Key)
			}
		}
	}
	return keys
}
