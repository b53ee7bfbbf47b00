package schedule

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/tenure-project/tenure/core/internal/view"
)

// traits are the properties of a node, or of a future one, that do not depend on its pods.
type traits struct {
	// nodeName is empty until the node has registered.
	nodeName string
	labels   map[string]string
	taints   []corev1.Taint
	// varies has the labels that a group has yet to pick, with their possible values.
	varies map[string][]string
	// unconfirmed are the keys of the labels that a node to come may not get after all.
	unconfirmed []string
	// features are those that its kubelet declares, if that is known.
	features view.Features
	// initialized is set for a node that has all the labels that it will get.
	initialized bool
	// lastResort is set for an offering that is kept for the pods that need it.
	lastResort bool
	// scarce is set for a last resort that is reserved.
	scarce bool
}

func (t traits) asNode() *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: t.nodeName, Labels: t.labels}}
	if node.Name == "" {
		// With no name, every selector on the name would match.
		node.Name = unnamed
	}
	return node
}

// predicate is a question about traits. Many pods ask the same one, so each answer is worked out once.
type predicate struct {
	id     string
	number int
	// about names what is tested, for a person.
	about  string
	passes func(traits) bool
	// answers is by room: 0 until known, then pass or fail.
	answers []uint8
}

const (
	pass uint8 = iota + 1
	fail
)

// maxResults bounds how many predicates a pool remembers its answers to.
const maxResults = 1024

// predicateCache makes each predicate once, so that pods share its answers.
type predicateCache struct {
	byID      map[string]*predicate
	nodeRules map[*view.Rules]*nodeRules
	// declaredFeatures is set if the scheduler holds pods to the features that nodes declare.
	declaredFeatures bool
}

// get returns the one with that id, and calls build only if it is new.
func (ps *predicateCache) get(id, about string, build func() func(traits) bool) *predicate {
	t := ps.byID[id]
	if t == nil {
		number, test := len(ps.byID), build()
		t = &predicate{id: id, number: number, about: about, passes: func(t traits) bool { return t.always(test) }}
		ps.byID[id] = t
	}
	return t
}

func (t *predicate) onRoom(r *room) bool {
	switch {
	case r.option != nil:
		return t.onPool(r.option.pool)[r.option.index]
	case !r.permanent:
		return t.passes(r.traits)
	case r.id >= len(t.answers):
		t.answers = append(t.answers, make([]uint8, r.id+1-len(t.answers))...)
	}
	if t.answers[r.id] == 0 {
		if t.answers[r.id] = fail; t.passes(r.traits) {
			t.answers[r.id] = pass
		}
	}
	return t.answers[r.id] == pass
}

func (t *predicate) onPool(p *Pool) []bool {
	results, known := p.results[t.id]
	if !known {
		results = make([]bool, len(p.offers))
		for i, o := range p.offers {
			results[i] = t.passes(o.traits)
		}
		if len(p.results) >= maxResults {
			clear(p.results)
		}
		p.results[t.id] = results
	}
	return results
}

// nodeRules are the predicates that follow from a pod's Rules.
type nodeRules struct {
	// selector is nil if the pod selects every node, and features if it needs none.
	selector, taints, features *predicate
	// nodePreferences are its preferred node affinity, weightiest first.
	nodePreferences []nodePreference
}

type nodePreference struct {
	*predicate
	weight int32
}

func (ps *predicateCache) nodeRulesOf(rules *view.Rules) *nodeRules {
	if known := ps.nodeRules[rules]; known != nil {
		return known
	}
	spec, affinity := rules.Spec, &corev1.NodeAffinity{}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		affinity = spec.Affinity.NodeAffinity
	}
	n := &nodeRules{
		selector: ps.forSelector("its node selector or affinity", spec.NodeSelector, affinity.RequiredDuringSchedulingIgnoredDuringExecution),
		taints:   ps.forTaints(spec.Tolerations),
		features: ps.forFeatures(rules.Features),
	}
	for _, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		selector := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term.Preference}}
		n.nodePreferences = append(n.nodePreferences, nodePreference{ps.forSelector("its preferred node affinity", nil, selector), term.Weight})
	}
	slices.SortStableFunc(n.nodePreferences, func(a, b nodePreference) int { return int(b.weight - a.weight) })
	ps.nodeRules[rules] = n
	return n
}

func (n *nodeRules) required() []*predicate {
	return slices.Clip(slices.DeleteFunc([]*predicate{n.selector, n.taints, n.features}, func(t *predicate) bool { return t == nil }))
}

func (ps *predicateCache) forFeatures(required []string) *predicate {
	if len(required) == 0 || !ps.declaredFeatures {
		return nil
	}
	about := "the features that it needs a node to declare: " + strings.Join(required, ", ")
	return ps.get(about, about, func() func(traits) bool {
		return func(t traits) bool { return t.features.Include(required) }
	})
}

func (ps *predicateCache) forSelector(about string, labels map[string]string, terms *corev1.NodeSelector) *predicate {
	if len(labels) == 0 && terms == nil {
		return nil
	}
	return ps.get(selectorID(about, labels, terms), about, func() func(traits) bool {
		required := nodeaffinity.NewRequiredNodeAffinity(labels, &corev1.Affinity{
			NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms},
		})
		avoided := avoidedBy(terms)
		return func(t traits) bool {
			// As for the scheduler, a term that does not parse matches nothing.
			matches, _ := required.Match(t.asNode())
			if !matches && len(avoided) > 0 && len(t.unconfirmed) > 0 {
				matches, _ = required.Match(t.doubting(avoided).asNode())
			}
			return matches
		}
	})
}

// selectorID is worked out for each volume in each model, so it avoids fmt.
func selectorID(about string, labels map[string]string, terms *corev1.NodeSelector) string {
	id := append(make([]byte, 0, 128), about...)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		id = strconv.AppendQuote(strconv.AppendQuote(id, key), labels[key])
	}
	if terms != nil {
		encoded, _ := terms.Marshal() // It holds only strings.
		id = append(append(id, ' '), encoded...)
	}
	return string(id)
}

func (ps *predicateCache) forTaints(tolerations []corev1.Toleration) *predicate {
	id := []byte("taints")
	for _, t := range tolerations {
		for _, field := range [...]string{t.Key, string(t.Operator), t.Value, string(t.Effect)} {
			id = append(append(id, 0), field...)
		}
	}
	return ps.get(string(id), "its tolerations", func() func(traits) bool {
		return func(t traits) bool { return untoleratedTaint(tolerations, t.taints) == nil }
	})
}

// untoleratedTaint returns the first taint that keeps out a pod with these tolerations, or nil.
// helpers.FindMatchingUntoleratedTaint would copy the taints, for each node that a pod is tried on.
func untoleratedTaint(tolerations []corev1.Toleration, taints []corev1.Taint) *corev1.Taint {
	for i, taint := range taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !tolerates(tolerations, taint) {
			return &taints[i]
		}
	}
	return nil
}

// softTaints counts the PreferNoSchedule taints that the pod does not tolerate.
func softTaints(tolerations []corev1.Toleration, taints []corev1.Taint) int {
	count := 0
	for _, taint := range taints {
		if taint.Effect == corev1.TaintEffectPreferNoSchedule && !tolerates(tolerations, taint) {
			count++
		}
	}
	return count
}

func tolerates(tolerations []corev1.Toleration, taint corev1.Taint) bool {
	// An API server that lacks the comparison operators refuses pods that use them.
	return helpers.TolerationsTolerateTaint(klog.Logger{}, tolerations, &taint, true)
}

// Tolerates reports whether the pod tolerates the taint.
func Tolerates(pod *view.Pod, taint corev1.Taint) bool {
	return tolerates(pod.Shape.Spec.Tolerations, taint)
}
