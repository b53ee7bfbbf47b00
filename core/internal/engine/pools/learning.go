package pools

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/schedule/devices"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

const (
	// sampleSize is how many of a type's newest nodes show what the next will be like.
	sampleSize = 16
	// maxLearnedBytes bounds what is stored in the status.
	maxLearnedBytes = 128 << 10
)

// Standing is how far a node shows what the next of its type will have. Only the nodes with the best standing are asked.
type Standing int

const (
	// NoWitness is a node that is half booted or not the pool's own launch.
	NoWitness Standing = iota
	// Unsound is a node that is dead, sick, cordoned or on its way out. If no other has been seen, its repair needs its word.
	Unsound
	// Drifted is a node that the pool would no longer launch. Without its word, pods that need what it has gained could never leave it.
	Drifted
	// Young is a node that may still gain something. It shows what new nodes have, but not what they lack.
	Young
	// Tainted is a node that has had its time to start, but has a taint that the pool does not give. It may have got stuck.
	Tainted
	// Settled is any other node that has had its time to start.
	Settled
)

// Witness is a node and its standing.
type Witness struct {
	Node     *view.Node
	Standing Standing
	// Launch is that of a drifted or unsound node, if known. Its labels were the pool's own, and so are no gain.
	Launch *v1alpha1.LaunchRecord
}

// learning is what a pool's nodes have shown of the next ones.
type learning struct {
	// settings is the digest that types hold for.
	settings string
	types    []v1alpha1.LearnedType
	// stored is what the status should say.
	stored *v1alpha1.Learned
	// counted is types less their misses, as of countedAt. The next miss ends at recountAt.
	counted              []v1alpha1.LearnedType
	countedAt, recountAt time.Time
	// polledWith is the providerConfig that the instances were last held to. Until it is the pool's, drifted nodes are not known.
	polledWith *providers.Pool
}

// launchDigest covers the settings that decide what a new node is, and which DaemonSets run on it.
func launchDigest(s *Settings) string {
	encoded, _ := json.Marshal(v1alpha1.LaunchSpec{Labels: s.Launch.Labels, Taints: s.Launch.Taints}) // It holds only strings.
	sum := sha256.Sum256(append(encoded, s.ForProvider.Config...))
	return fmt.Sprintf("%x", sum[:8])
}

// recall takes over what the status holds, after a restart. It doubts what was learned under other settings.
func (ps *Pools) recall(p *Pool) {
	var digest string
	if p.Launch != nil {
		digest = launchDigest(&p.Settings)
	}
	l := &p.learning
	if stored := p.Source.Status.Learned; l.settings == "" && stored != nil {
		l.settings, l.types, l.stored = stored.Settings, stored.DeepCopy().Types, stored
	}
	if l.settings != digest {
		var types []v1alpha1.LearnedType
		for _, t := range l.types {
			if p.Launch != nil {
				types = append(types, ps.doubted(t, p.Launch.Labels))
			}
		}
		l.settings, l.types, l.stored = digest, types, storable(digest, types)
	}
	p.count(ps.clock.Now())
}

// doubted is what may be taken from nodes that were launched with other settings: all that makes a launch worth a try, and nothing that rules one out.
func (ps *Pools) doubted(t v1alpha1.LearnedType, stated map[string]string) v1alpha1.LearnedType {
	d := v1alpha1.LearnedType{InstanceType: t.InstanceType, Slices: t.Slices}
	for _, g := range gainsOf(t) {
		if _, given := stated[g.Name]; g.Kind == v1alpha1.MissedResource || g.Kind == v1alpha1.MissedLabel && !given {
			carry(&d, *t.DeepCopy(), g)
		}
	}
	maps.DeleteFunc(d.Resources, func(_ corev1.ResourceName, amount resource.Quantity) bool { return amount.IsZero() })
	if len(d.Labels) > 0 {
		d.Unconfirmed, d.UnconfirmedSince = slices.Sorted(maps.Keys(d.Labels)), *ps.clock.Stamp()
	}
	return d
}

// NotePolledWith records the settings with which the provider has reported on the pool's instances.
func (p *Pool) NotePolledWith(asked providers.Pool) { p.learning.polledWith = &asked }

// CanLearn reports whether enough is known to tell what the pool's nodes have gained, and which of them have drifted.
func (p *Pool) CanLearn() bool {
	polled := p.learning.polledWith
	return p.Launch != nil && p.Fault == nil && p.Catalogue != nil && polled != nil && string(polled.Config) == string(p.ForProvider.Config)
}

// Learn takes all of the pool's witnesses. A type that has none keeps what was learned of it.
func (ps *Pools) Learn(p *Pool, witnesses []Witness) {
	byType := map[string][]Witness{}
	for _, w := range witnesses {
		byType[w.Node.InstanceType()] = append(byType[w.Node.InstanceType()], w)
	}
	delete(byType, "")
	types, expected := slices.Clone(p.learning.types), devices.NewExpected(ps.view)
	for _, name := range slices.Sorted(maps.Keys(byType)) {
		at, found := slices.BinarySearchFunc(types, name, func(t v1alpha1.LearnedType, name string) int { return cmp.Compare(t.InstanceType, name) })
		if !found {
			types = slices.Insert(types, at, v1alpha1.LearnedType{InstanceType: name})
		}
		before := types[at]
		current, doubtful := askedOf(byType[name], before)
		if len(current) == 0 {
			if len(doubtful) == 0 {
				continue
			}
			if types[at] = ps.learnFromDoubtful(p, before, doubtful); before.Slices == nil {
				ps.learnDevices(p, &types[at], before, doubtful, expected)
				types[at].Unlisted = nil
			}
			continue
		}
		types[at] = ps.learnType(p, *before.DeepCopy(), current)
		ps.learnDevices(p, &types[at], before, current, expected)
	}
	if !equality.Semantic.DeepEqual(types, p.learning.types) {
		p.learning.types, p.learning.stored = types, storable(p.learning.settings, types)
		ps.teach(p)
	}
}

// askedOf sorts out a type's witnesses. Unsound nodes often bear the marks of their trouble, so they are asked last, and only until a sound one has been judged.
func askedOf(witnesses []Witness, before v1alpha1.LearnedType) (current, doubtful []Witness) {
	var unsound []Witness
	for _, w := range witnesses {
		switch w.Standing {
		case Unsound:
			unsound = append(unsound, w)
		case Drifted:
			doubtful = append(doubtful, w)
		default:
			current = append(current, w)
		}
	}
	if len(doubtful) == 0 && before.NewestNodeAt.IsZero() {
		return current, unsound
	}
	return current, doubtful
}

func newestFirst(a, b Witness) int {
	return cmp.Or(b.Node.CreatedAt.Compare(a.Node.CreatedAt), cmp.Compare(a.Node.Name, b.Node.Name))
}

// learnFromDoubtful only adds to what is known, since these nodes cannot show what a new one lacks.
func (ps *Pools) learnFromDoubtful(p *Pool, before v1alpha1.LearnedType, witnesses []Witness) v1alpha1.LearnedType {
	slices.SortFunc(witnesses, newestFirst)
	s := sample{view: ps.view}
	s.statedLabels, s.stated = p.Catalogue.Stated(witnesses[0].Node)
	for _, w := range witnesses[:min(len(witnesses), sampleSize)] {
		if s.nodes = append(s.nodes, w.Node); w.Launch != nil {
			maps.Copy(s.statedLabels, w.Launch.Labels)
		}
	}
	t := adding(*before.DeepCopy(), ps.doubted(s.consensus(before), nil))
	ps.confirm(&t, before, &view.Node{})
	return t
}

func (ps *Pools) learnType(p *Pool, before v1alpha1.LearnedType, witnesses []Witness) v1alpha1.LearnedType {
	slices.SortFunc(witnesses, newestFirst)
	best := slices.MaxFunc(witnesses, func(a, b Witness) int { return cmp.Compare(a.Standing, b.Standing) }).Standing
	was := *before.DeepCopy()
	s, judgedUntil := sample{view: ps.view}, before.NewestNodeAt.Time
	for _, w := range witnesses {
		if w.Standing == best && len(s.nodes) < sampleSize {
			s.nodes = append(s.nodes, w.Node)
		}
		if w.Standing != Young && w.Node.CreatedAt.After(judgedUntil) {
			ps.noteMisses(p, &before, w.Node)
			before.NewestNodeAt = *clock.Stamp(clock.Latest(before.NewestNodeAt.Time, w.Node.CreatedAt))
		}
	}
	s.statedLabels, s.stated = p.Catalogue.Stated(s.nodes[0])
	t := s.consensus(before)
	t.NewestNodeAt, t.Misses = before.NewestNodeAt, before.Misses
	switch {
	case best != Young:
		for _, miss := range t.Misses {
			carry(&t, before, gainOf(miss))
		}
	case before.NewestNodeAt.IsZero():
		t = adding(t, before)
	default:
		// A value that a settled node has shown outweighs one that may still change.
		t = adding(before, t)
	}
	endMisses(&t, witnesses[0].Node, ps.clock.Now())
	ps.confirm(&t, was, witnesses[0].Node)
	return t
}

// adding gives a type the gains of another record that it lacks.
func adding(t, other v1alpha1.LearnedType) v1alpha1.LearnedType {
	for _, g := range gainsOf(other) {
		carry(&t, other, g)
	}
	t.FeaturesKnown = t.FeaturesKnown || other.FeaturesKnown
	return t
}

// confirm works out which labels no node has got since they were first expected.
func (ps *Pools) confirm(t *v1alpha1.LearnedType, was v1alpha1.LearnedType, newest *view.Node) {
	t.Unconfirmed, t.UnconfirmedSince = nil, metav1.Time{}
	since := was.UnconfirmedSince
	for _, key := range slices.Sorted(maps.Keys(t.Labels)) {
		value, expected := was.Labels[key]
		if !expected || value != t.Labels[key] {
			since = *ps.clock.Stamp()
		} else if !slices.Contains(was.Unconfirmed, key) || newest.Shows(key, value) && newest.CreatedAt.After(was.UnconfirmedSince.Time) {
			continue
		}
		t.Unconfirmed, t.UnconfirmedSince = append(t.Unconfirmed, key), since
	}
}

// storable leaves out the types whose nodes were seen longest ago, if they do not all fit. It is nil if nothing has been learned.
func storable(settings string, types []v1alpha1.LearnedType) *v1alpha1.Learned {
	if !slices.ContainsFunc(types, func(t v1alpha1.LearnedType) bool { return t.FeaturesKnown || len(gainsOf(t))+len(t.Slices) > 0 }) {
		return nil
	}
	learned, size := &v1alpha1.Learned{Settings: settings}, 0
	for _, t := range slices.SortedStableFunc(slices.Values(types), func(a, b v1alpha1.LearnedType) int { return b.NewestNodeAt.Compare(a.NewestNodeAt.Time) }) {
		if encoded, _ := json.Marshal(t); size+len(encoded) <= maxLearnedBytes { // It is plain data.
			learned.Types, size = append(learned.Types, t), size+len(encoded)
		}
	}
	slices.SortFunc(learned.Types, func(a, b v1alpha1.LearnedType) int { return cmp.Compare(a.InstanceType, b.InstanceType) })
	return learned
}

// sameLearned is asked in every step, and mostly of one record.
func sameLearned(a, b *v1alpha1.Learned) bool { return a == b || equality.Semantic.DeepEqual(a, b) }

// Recount has the pool count again on what it missed, once the wait is over.
func (ps *Pools) Recount(p *Pool) {
	if at := p.learning.recountAt; !at.IsZero() && !ps.clock.Now().Before(at) {
		ps.teach(p)
	}
}

// teach makes a new catalogue, if what can be counted on has changed.
func (ps *Pools) teach(p *Pool) {
	if p.count(ps.clock.Now()) && p.Catalogue != nil {
		p.describe(p.description)
		ps.news.Described = true
	}
}

// count works out the lessons, and reports whether they have changed.
func (p *Pool) count(now time.Time) (changed bool) {
	l := &p.learning
	var counted []v1alpha1.LearnedType
	if l.stored != nil {
		for _, t := range l.types {
			counted = append(counted, p.counted(t, now))
		}
	}
	changed = !equality.Semantic.DeepEqual(counted, l.counted)
	l.counted, l.countedAt, l.recountAt, p.Lessons = counted, now, time.Time{}, schedule.NewLessons(counted)
	for _, miss := range p.Missed {
		l.recountAt = clock.Earliest(l.recountAt, miss.Until.Time)
	}
	return changed
}

// LessonOf is the lesson for the node of a launch. A copy has none, since it is expected to be like its original.
func (p *Pool) LessonOf(launch *v1alpha1.LaunchRecord) *schedule.Lesson {
	if len(launch.Choices) == 0 {
		return &schedule.Lesson{}
	}
	return p.Lessons.Of(providers.Choice(launch.Choices[0]))
}
