package devices

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Expected says what slices new nodes will publish. The view must not change while it is in use.
type Expected struct {
	cluster *view.Cluster
	// byType has the Ready nodes, and is nil until first used.
	byType map[string][]witness
	known  map[poolType][]*view.Slice
}

type poolType struct{ pool, instanceType string }

// witness is a node, and its whole pools.
type witness struct {
	*view.Node
	pool   string
	slices []*view.Slice
}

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
	if seen := e.Seen(t); seen != nil {
		return seen
	}
	all := e.witnesses(t.Name)
	if slices.ContainsFunc(all, func(w witness) bool { return w.pool == t.Pool && e.doesWithout(w.Node) }) {
		// No driver runs in this pool, so a launch for a claim would stand empty.
		return nil
	}
	if others := learn(all, nil); others != nil {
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

// Seen returns what the pool's own nodes of the type publish, or last did.
func (e *Expected) Seen(t Type) []*view.Slice {
	own := slices.DeleteFunc(slices.Clone(e.witnesses(t.Name)), func(w witness) bool { return w.pool != t.Pool })
	if now := learn(own, t.Remembered); now != nil {
		return now
	}
	return t.Remembered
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

// Like returns the slices of a healthy copy of the node: its own, unless it has stopped showing some.
func (e *Expected) Like(node *view.Node) []*view.Slice {
	w := e.witnessOf(node)
	usual := e.find(Type{Pool: w.pool, Name: node.InstanceType()})
	if usual != nil && (len(w.slices) == 0 || !e.showsAllInUse(w.slices)) {
		return usual
	}
	return blank(w.slices, particular(w, e.witnesses(node.InstanceType()), usual))
}

func (e *Expected) showsAllInUse(own []*view.Slice) bool {
	listed := map[[3]string]bool{}
	for _, slice := range own {
		for _, device := range slice.Spec.Devices {
			listed[[3]string{slice.Spec.Driver, slice.Spec.Pool.Name, device.Name}] = true
		}
	}
	return !slices.ContainsFunc(own, func(slice *view.Slice) bool {
		return slices.ContainsFunc(e.cluster.Devices.InUse(slice.Pool()), func(h Held) bool { return !listed[[3]string{h.Driver, h.Pool, h.Device}] })
	})
}

func (e *Expected) witnesses(instanceType string) []witness {
	if e.byType == nil {
		e.byType = map[string][]witness{}
		for _, node := range e.cluster.Nodes() {
			if node.Ready() {
				e.byType[node.InstanceType()] = append(e.byType[node.InstanceType()], e.witnessOf(node))
			}
		}
	}
	return e.byType[instanceType]
}

func (e *Expected) witnessOf(node *view.Node) witness {
	w := witness{Node: node, slices: e.cluster.Devices.Published(node.Name)}
	if pool, _ := e.cluster.PoolOf(node); pool != nil {
		w.pool = pool.Name
	}
	return w
}

// doesWithout reports whether the node is in service, and shows no sign of ever having had a slice.
func (e *Expected) doesWithout(node *view.Node) bool {
	tenure := e.cluster.TenureOf(node)
	return (tenure == nil || tenure.Status.Phase != v1alpha1.Launching) && len(e.cluster.Devices.SlicesOn(node.Name)) == 0 &&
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

// learn copies the slices of the node with the most devices, since a broken one shows fewer. last is what was learnt before.
func learn(witnesses []witness, last []*view.Slice) []*view.Slice {
	if len(witnesses) == 0 {
		return nil
	}
	best := slices.MaxFunc(witnesses, func(a, b witness) int {
		return cmp.Or(Count(a.slices)-Count(b.slices), a.CreatedAt.Compare(b.CreatedAt))
	})
	if Count(best.slices) == 0 {
		return nil
	}
	return blank(best.slices, particular(best, witnesses, last))
}

// Count is how many devices the slices have.
func Count(all []*view.Slice) (count int) {
	for _, slice := range all {
		count += len(slice.Spec.Devices)
	}
	return count
}

// attribute names an attribute of a driver's devices.
type attribute struct {
	driver string
	name   resourcev1.QualifiedName
}

// textsOf lists the values of each attribute that is text.
func textsOf(all []*view.Slice) map[attribute][]string {
	texts := map[attribute][]string{}
	for _, slice := range all {
		for _, device := range slice.Spec.Devices {
			for name, value := range device.Attributes {
				if key := (attribute{slice.Spec.Driver, name}); value.StringValue != nil {
					texts[key] = append(texts[key], *value.StringValue)
				}
			}
		}
	}
	return texts
}

// particular finds the attributes that are the node's own, such as serial numbers: those of which another node has no value in common.
// With no other node to compare, what was found before stands.
func particular(w witness, others []witness, last []*view.Slice) map[attribute]bool {
	own, found := textsOf(w.slices), map[attribute]bool{}
	other := last
	if at := slices.IndexFunc(others, func(o witness) bool { return o.Name != w.Name && len(o.slices) > 0 }); at >= 0 {
		other = others[at].slices
	}
	for key, values := range textsOf(other) {
		found[key] = !slices.ContainsFunc(values, func(value string) bool { return slices.Contains(own[key], value) })
	}
	return found
}

// blank copies slices for another node. A value that is particular becomes one that no selector asks for, but equal values stay equal.
func blank(all []*view.Slice, particular map[attribute]bool) (copies []*view.Slice) {
	pools, values := map[view.DevicePool]string{}, map[string]string{}
	for i, slice := range all {
		if pools[slice.Pool()] == "" {
			pools[slice.Pool()] = newNode + strconv.Itoa(len(pools))
		}
		object := &resourcev1.ResourceSlice{Spec: *slice.Spec.DeepCopy()}
		object.Name, object.Spec.NodeName = newNode+strconv.Itoa(i), nil
		object.Spec.Pool.Name, object.Spec.Pool.Generation = pools[slice.Pool()], 0
		for j := range object.Spec.Devices {
			device := &object.Spec.Devices[j]
			device.Taints = nil
			for _, name := range slices.Sorted(maps.Keys(device.Attributes)) {
				if text := ptr.Deref(device.Attributes[name].StringValue, ""); text != "" && particular[attribute{slice.Spec.Driver, name}] {
					values[text] = cmp.Or(values[text], newNode+strconv.Itoa(len(values)))
					device.Attributes[name] = resourcev1.DeviceAttribute{StringValue: new(values[text])}
				}
			}
		}
		copies = append(copies, view.NewSlice(object))
	}
	return copies
}
