package pools

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// A lesson may be wrong. The node that shows it is soon removed for being empty, and the nodes that
// taught it would then teach it again. So what a new node lacked is recorded, and is tried ever more rarely.

// longestMiss is the longest wait before the next try.
const longestMiss = 90 * 24 * time.Hour

// Gain is one thing that a new node is expected to get after it joins.
type Gain struct {
	Kind v1alpha1.MissKind
	Name string
}

func gainOf(miss v1alpha1.Miss) Gain { return Gain{miss.Kind, miss.Name} }

func compareGains(a, b Gain) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

// String names it for a person.
func (g Gain) String() string {
	switch g.Kind {
	case v1alpha1.MissedLabel:
		return "the label " + g.Name
	case v1alpha1.MissedFeature:
		return "the declared feature " + g.Name
	default:
		return "the resource " + g.Name
	}
}

// Lacking lists, in order, what the lesson expects of the node and the node does not have.
func Lacking(lesson *schedule.Lesson, node *view.Node) (gains []Gain) {
	for key, value := range lesson.LabelsFor(node.Labels) {
		if !node.Shows(key, value) {
			gains = append(gains, Gain{v1alpha1.MissedLabel, key})
		}
	}
	for name, amount := range lesson.Resources {
		if name != corev1.ResourceMemory && node.Allocatable.Get(name) < amount.Value() {
			gains = append(gains, Gain{v1alpha1.MissedResource, string(name)})
		}
	}
	for _, name := range lesson.DeclaredFeatures {
		if !slices.Contains(node.Features.Names(), name) {
			gains = append(gains, Gain{v1alpha1.MissedFeature, name})
		}
	}
	slices.SortFunc(gains, compareGains)
	return gains
}

// gainsOf lists all that is expected of a type.
func gainsOf(t v1alpha1.LearnedType) (gains []Gain) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(t.Labels)), maps.Keys(t.Aliases))
	for _, label := range t.Dependent {
		keys = append(keys, label.Key)
	}
	for _, key := range keys {
		gains = append(gains, Gain{v1alpha1.MissedLabel, key})
	}
	for name := range t.Resources {
		gains = append(gains, Gain{v1alpha1.MissedResource, string(name)})
	}
	for _, name := range t.DeclaredFeatures {
		gains = append(gains, Gain{v1alpha1.MissedFeature, name})
	}
	return gains
}

// carry gives a type a gain that another record of it has, unless it has that already. Of a resource it keeps the larger amount.
func carry(to *v1alpha1.LearnedType, from v1alpha1.LearnedType, g Gain) {
	switch name := corev1.ResourceName(g.Name); {
	case g.Kind == v1alpha1.MissedResource:
		if amount, found := from.Resources[name]; found {
			if has, known := to.Resources[name]; !known || amount.Cmp(has) > 0 && name != corev1.ResourceMemory {
				to.Resources = with(to.Resources, name, amount)
			}
		}
	case slices.Contains(gainsOf(*to), g) || !slices.Contains(gainsOf(from), g):
	case g.Kind == v1alpha1.MissedFeature:
		to.DeclaredFeatures = append(to.DeclaredFeatures, g.Name)
		slices.Sort(to.DeclaredFeatures)
	case from.Aliases[g.Name] != "":
		to.Aliases = with(to.Aliases, g.Name, from.Aliases[g.Name])
	case dependentIn(from, g.Name).On != "":
		to.Dependent = append(to.Dependent, dependentIn(from, g.Name))
		slices.SortFunc(to.Dependent, func(a, b v1alpha1.DependentLabel) int { return cmp.Compare(a.Key, b.Key) })
	default:
		to.Labels = with(to.Labels, g.Name, from.Labels[g.Name])
	}
}

// holds reports whether the miss still keeps the pool from counting on its gain.
func (p *Pool) holds(miss v1alpha1.Miss, now time.Time) bool {
	return miss.PoolGeneration == p.Generation() && now.Before(miss.Until.Time)
}

// counted is what may be counted on now. Its misses name what is due for another try, and has not been seen since.
func (p *Pool) counted(t v1alpha1.LearnedType, now time.Time) v1alpha1.LearnedType {
	c := *t.DeepCopy()
	c.NewestNodeAt.Time, c.UnconfirmedSince.Time, c.Misses = time.Time{}, time.Time{}, nil
	for _, miss := range t.Misses {
		switch name := corev1.ResourceName(miss.Name); {
		case !p.holds(miss, now):
			c.Misses = append(c.Misses, v1alpha1.Miss{Kind: miss.Kind, Name: miss.Name})
		case miss.Kind == v1alpha1.MissedLabel:
			delete(c.Labels, miss.Name)
			delete(c.Aliases, miss.Name)
			c.Dependent = slices.DeleteFunc(c.Dependent, func(label v1alpha1.DependentLabel) bool { return label.Key == miss.Name })
		case miss.Kind == v1alpha1.MissedFeature:
			c.DeclaredFeatures = slices.DeleteFunc(c.DeclaredFeatures, func(feature string) bool { return feature == miss.Name })
		case miss.Got != nil && miss.Got.Sign() > 0:
			c.Resources = with(c.Resources, name, *miss.Got)
		default:
			delete(c.Resources, name)
		}
	}
	// Devices that are not offered under another name are expected under their own.
	maps.DeleteFunc(c.Resources, func(name corev1.ResourceName, amount resource.Quantity) bool {
		return amount.IsZero() && !Renamed(name, c.Resources)
	})
	return c
}

// noteMisses records what a node lacks, now that it has had its time to start.
func (ps *Pools) noteMisses(p *Pool, t *v1alpha1.LearnedType, node *view.Node) {
	now := ps.clock.Now()
	for _, g := range Lacking(new(schedule.Lesson(p.counted(*t, now))), node) {
		at, found := slices.BinarySearchFunc(t.Misses, g, func(miss v1alpha1.Miss, g Gain) int { return compareGains(gainOf(miss), g) })
		if !found {
			t.Misses = slices.Insert(t.Misses, at, v1alpha1.Miss{Kind: g.Kind, Name: g.Name})
		}
		miss := &t.Misses[at]
		if g.Kind == v1alpha1.MissedResource {
			miss.Got = resource.NewQuantity(node.Allocatable.Get(corev1.ResourceName(g.Name)), resource.DecimalSI)
		}
		miss.Tries++
		miss.NodeAt, miss.PoolGeneration = *clock.Stamp(node.CreatedAt), p.Generation()
		miss.Until = *clock.Stamp(now.Add(clock.Doubled(ps.clock.Waits.RestraintReset, 2*int(miss.Tries)-1, longestMiss)))
	}
}

// endMisses drops each miss whose gain the newest node has, if that is the node that lacked it or a later one.
// One whose gain is no longer expected stays for its time, since the gain comes back if that node goes.
func endMisses(t *v1alpha1.LearnedType, newest *view.Node, now time.Time) {
	lacking, gains := Lacking(new(schedule.Lesson(*t)), newest), gainsOf(*t)
	t.Misses = slices.DeleteFunc(t.Misses, func(miss v1alpha1.Miss) bool {
		if !slices.Contains(gains, gainOf(miss)) {
			return !now.Before(miss.Until.Time)
		}
		return !newest.CreatedAt.Before(miss.NodeAt.Time) && !slices.Contains(lacking, gainOf(miss))
	})
}

// Missed yields the misses that hold now, each with its instance type.
func (p *Pool) Missed(yield func(string, v1alpha1.Miss) bool) {
	for _, t := range p.learning.types {
		for _, miss := range t.Misses {
			if p.holds(miss, p.learning.countedAt) && !yield(t.InstanceType, miss) {
				return
			}
		}
	}
}

// Unproven yields what a new node has missed since the pool's last edit, and no later one has had. With each comes whether its wait still holds.
func (p *Pool) Unproven(yield func(Gain, bool) bool) {
	for _, t := range p.learning.types {
		for _, miss := range t.Misses {
			if miss.PoolGeneration == p.Generation() && !yield(gainOf(miss), p.holds(miss, p.learning.countedAt)) {
				return
			}
		}
	}
}
