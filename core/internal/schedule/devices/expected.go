package devices

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Expected says what slices new nodes will publish. The view must not change while it is in use.
type Expected struct {
	cluster *view.Cluster
	// byType and heard are by instance type, and are nil until first used.
	byType map[string][]*view.Node
	heard  map[string][]witness
	known  map[poolType][]*view.Slice
}

type poolType struct{ pool, instanceType string }

// NewExpected reads nothing yet.
func NewExpected(c *view.Cluster) *Expected {
	return &Expected{cluster: c, known: map[poolType][]*view.Slice{}}
}

// Cluster is the view that it reads.
func (e *Expected) Cluster() *view.Cluster { return e.cluster }

// Type is an instance type in a pool.
type Type struct {
	Pool, Name string
	// Remembered is what the pool's nodes of the type last published. Stated is what the provider says, which counts last.
	Remembered []*view.Slice
	Stated     []providers.Devices
}

// Of returns the slices of a new node of the type.
func (e *Expected) Of(t Type) []*view.Slice {
	if len(e.cluster.Devices.Classes) == 0 {
		return nil
	}
	key := poolType{t.Pool, t.Name}
	found, known := e.known[key]
	if !known {
		found = e.find(t)
		e.known[key] = found
	}
	return found
}

func (e *Expected) find(t Type) []*view.Slice {
	own := e.shown(t, func(w witness) bool { return w.pool == t.Pool })
	if t.Remembered != nil && makeUpOf(own).partOf(makeUpOf(t.Remembered)) {
		return t.Remembered
	}
	if own != nil {
		return own
	}
	if slices.ContainsFunc(e.witnesses(t.Name), func(w witness) bool { return w.pool == t.Pool && e.doesWithout(w.Node) }) {
		// No driver runs in this pool, so a launch for a claim would stand empty.
		return nil
	}
	if others := e.shown(t, func(witness) bool { return true }); others != nil {
		return others
	}
	var stated []*view.Slice
	for _, object := range providers.Slices(newNode, t.Stated) {
		if slice := view.NewSlice(object); e.inAClass(slice) {
			stated = append(stated, slice)
		}
	}
	return stated
}

// Shown returns what these nodes of the type show of the next, or nil if they have published nothing.
func (e *Expected) Shown(t Type, chosen func(*view.Node) bool) []*view.Slice {
	return e.shown(t, func(w witness) bool { return chosen(w.Node) })
}

func (e *Expected) shown(t Type, chosen func(witness) bool) []*view.Slice {
	all := e.witnesses(t.Name)
	best, found := typical(slices.DeleteFunc(slices.Clone(all), func(w witness) bool { return !chosen(w) }))
	if !found {
		return nil
	}
	return blank(best.slices, best.particular(all, t.Remembered))
}

// Like returns the slices of a healthy copy of the node: its own, unless those are only a part of what its peers have.
func (e *Expected) Like(node *view.Node) []*view.Slice {
	w := witnessOf(e.cluster, node)
	usual := e.find(Type{Pool: w.pool, Name: node.InstanceType()})
	if w.makeUp.partOf(makeUpOf(usual)) {
		return usual
	}
	return blank(w.slices, w.particular(e.witnesses(node.InstanceType()), nil))
}

// Specs is the form in which a new node's slices are stored.
func Specs(all []*view.Slice) (specs []resourcev1.ResourceSliceSpec) {
	for _, slice := range all {
		specs = append(specs, slice.Spec)
	}
	return specs
}

// FromSpecs reverses Specs.
func FromSpecs(specs []resourcev1.ResourceSliceSpec) (all []*view.Slice) {
	for i, spec := range specs {
		all = append(all, view.NewSlice(&resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: newNode + strconv.Itoa(i)}, Spec: spec}))
	}
	return all
}

func (e *Expected) witnesses(instanceType string) []witness {
	if e.byType == nil {
		e.byType, e.heard = map[string][]*view.Node{}, map[string][]witness{}
		for _, node := range e.cluster.Nodes() {
			e.byType[node.InstanceType()] = append(e.byType[node.InstanceType()], node)
		}
	}
	if e.heard[instanceType] == nil {
		for _, node := range e.byType[instanceType] {
			e.heard[instanceType] = append(e.heard[instanceType], witnessOf(e.cluster, node))
		}
	}
	return e.heard[instanceType]
}

// doesWithout reports whether the node is in service, and shows no sign of ever having had a slice.
func (e *Expected) doesWithout(node *view.Node) bool {
	tenure := e.cluster.TenureOf(node)
	return node.Ready() && (tenure == nil || tenure.Status.Phase != v1alpha1.Launching) && len(e.cluster.Devices.SlicesOn(node.Name)) == 0 &&
		!slices.ContainsFunc(e.cluster.PodsOn(node.Name), func(pod *view.Pod) bool { return len(pod.MadeClaims)+len(pod.Shape.Spec.ResourceClaims) > 0 })
}

// inAClass reports whether a DeviceClass selects the slice's devices, which shows that their driver is installed.
func (e *Expected) inAClass(slice *view.Slice) bool {
	object := &corev1.Node{}
	object.Name = newNode
	node := NewNode(&view.Devices{}, object, []*view.Slice{slice})
	for _, class := range e.cluster.Devices.Classes {
		if got, _ := node.Allocate([]*Claim{OfClass(class, 1)}, nil); got != nil {
			return true
		}
	}
	return false
}

// newNode stands for the name of a node that does not exist yet. No real one has it.
const newNode = "(new)"

// Count is how many devices the slices have.
func Count(all []*view.Slice) (count int) {
	for _, slice := range all {
		count += len(slice.Spec.Devices)
	}
	return count
}
