// Package devices answers "which devices would these resource claims get on this node?", and says what devices a node
// to come will have. It is the only user of kube-scheduler's own allocator, and bounds what that is asked.
package devices

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"

	"github.com/tenure-project/tenure/core/internal/view"
)

const (
	// maxDevices bounds the devices that one node can reach, and maxSteps the allocator's search among them.
	// The scheduler stops that search after ten seconds, but the model reads no clock.
	maxDevices = 4096
	maxSteps   = 20_000
)

// ErrTooHard means that the claims may or may not fit.
var ErrTooHard = fmt.Errorf("a search of more than %d devices or %d steps", maxDevices, maxSteps)

// Held is one device, or a share of one, that a claim holds.
type Held = resourcev1.DeviceRequestAllocationResult

// Allocation is what one claim would get. It is shared, and must not be changed.
type Allocation struct {
	Devices []Held
	// Local means that only this node can reach them. Otherwise the nodes of Reach can, or all if that is nil.
	Local bool
	Reach *corev1.NodeSelector
}

type answer struct {
	allocations []Allocation
	err         error
}

// An answer follows from its question alone, so every model of the process can use it.
var (
	answers     = lru.New(1 << 15)
	expressions = sync.OnceValue(func() *cel.Cache {
		return cel.NewCache(256, cel.Features{EnableConsumableCapacity: true, EnableListTypeAttributes: true})
	})
)

// features are all on. An API server drops the fields of a feature that is off, and a feature changes nothing while no object uses it.
var features = structured.Features{
	AdminAccess: true, CompatibilityGroups: true, ConsumableCapacity: true, DerivedAttributes: true, DeviceBindingAndStatus: true, DeviceTaints: true,
	FractionalCapacityRange: true, ListTypeAttributes: true, OptionalNodeOperations: true, PartitionableDevices: true, PrioritizedList: true,
}

// Allocate returns an allocation for each claim, beside what is held already, or nil if they do not all fit.
// An error other than ErrTooHard is one for which the scheduler would refuse the pod.
func (n *Node) Allocate(claims []*Claim, held []Held) ([]Allocation, error) {
	if n.count > maxDevices {
		return nil, ErrTooHard
	}
	question := slices.Clone(n.Digest[:])
	for _, claim := range claims {
		question = append(question, claim.digest[:]...)
	}
	for _, h := range held {
		h.Request = ""
		question = appendMessage(question, &h)
	}
	key := sha256.Sum256(question)
	known, found := answers.Get(key)
	if !found {
		var a answer
		a.allocations, a.err = n.search(claims, held)
		answers.Add(key, a)
		known = a
	}
	return known.(answer).allocations, known.(answer).err
}

func (n *Node) search(claims []*Claim, held []Held) ([]Allocation, error) {
	objects, classes := make([]*resourcev1.ResourceClaim, len(claims)), classList{}
	for i, claim := range claims {
		objects[i], classes = claim.object, append(classes, claim.classes...)
	}
	steps := &stepLimit{Context: context.Background(), left: maxSteps}
	allocator, err := structured.NewAllocator(steps, features, stateOf(held), classes, countersApart(n.slices()), expressions())
	if err != nil {
		return nil, err
	}
	results, err := allocator.Allocate(steps, n.object, objects)
	switch {
	case steps.left < 0:
		return nil, ErrTooHard
	case errors.Is(err, structured.ErrFailedAllocationOnNode):
		return nil, nil
	case err != nil:
		return nil, err
	}
	var allocations []Allocation
	for _, result := range results {
		a := Allocation{Devices: result.Devices.Results, Local: view.NamesNode(result.NodeSelector)}
		for i := range a.Devices {
			if device := &a.Devices[i]; device.ShareID != nil {
				// The allocator draws it at random, so no later question would be like an earlier one.
				device.ShareID = new(anyShare)
			}
		}
		if !a.Local {
			a.Reach = result.NodeSelector
		}
		allocations = append(allocations, a)
	}
	return allocations, nil
}

const anyShare types.UID = "share"

func stateOf(held []Held) structured.AllocatedState {
	state := structured.AllocatedState{
		AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity: structured.NewConsumedCapacityCollection(),
	}
	for _, h := range held {
		switch id := structured.MakeDeviceID(h.Driver, h.Pool, h.Device); {
		case ptr.Deref(h.AdminAccess, false):
			// A monitor takes nothing from the device's users.
		case h.ShareID != nil:
			state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, h.ShareID))
			if h.ConsumedCapacity != nil {
				state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, h.ConsumedCapacity))
			}
		default:
			state.AllocatedDevices.Insert(id)
		}
	}
	return state
}

// stepLimit ends the search by a count, since the allocator asks for Err once in each step.
type stepLimit struct {
	context.Context
	left int
}

func (s *stepLimit) Err() error {
	if s.left--; s.left < 0 {
		return ErrTooHard
	}
	return nil
}

type classList []*resourcev1.DeviceClass

func (l classList) List() ([]*resourcev1.DeviceClass, error) { return l, nil }

func (l classList) Get(name string) (*resourcev1.DeviceClass, error) {
	if at := slices.IndexFunc(l, func(class *resourcev1.DeviceClass) bool { return class.Name == name }); at >= 0 {
		return l[at], nil
	}
	return nil, fmt.Errorf("DeviceClass %q does not exist", name)
}

// appendMessage appends an object's protobuf form, which sorts its maps and cannot fail.
func appendMessage(encoded []byte, message interface{ Marshal() ([]byte, error) }) []byte {
	data, _ := message.Marshal()
	return append(binary.AppendUvarint(encoded, uint64(len(data))), data...)
}
