package schedule

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/schedule/devices"
	"github.com/tenure-project/tenure/core/internal/schedule/pack"
	"github.com/tenure-project/tenure/core/internal/view"
)

// This file states resource claims in the numbers that launches are chosen by. The allocator has the last word on each pod.

// places is how many pods with the same claims a node has devices for.
type places struct {
	count int64
	// whole counts, by driver, the node's own devices that the first of them takes for itself.
	whole map[string]int64
}

type sameDevices struct {
	digest       [sha256.Size]byte
	instanceType string
	pool         *Pool
	daemonPods   *daemonPods
}

// countPlaces counts up to most.
func (c *claims) countPlaces(node *devices.Node, held []devices.Held, allocatable, free view.Resources, most int64) places {
	found := places{whole: map[string]int64{}}
	open := slices.Clone(c.wanted)
	for _, served := range c.served {
		if allocatable.Others[served.name] == 0 {
			open = append(open, wantedClaim{Claim: served.claim})
		} else {
			most = min(most, free.Others[served.name]/served.quantity)
		}
	}
	for held = slices.Clip(held); found.count < most; found.count++ {
		got, fits := c.allocate(node, open, held)
		if !fits || !c.asScheduler && !leavesSpace(open, got, free) {
			break
		}
		for _, allocation := range got {
			held = append(held, allocation.Devices...)
			for _, h := range allocation.Devices {
				if found.count == 0 && h.ShareID == nil && h.AdminAccess == nil && node.Owns(h) {
					found.whole[h.Driver]++
				}
			}
		}
		open = slices.DeleteFunc(slices.Clone(open), func(w wantedClaim) bool { return w.shared != nil })
	}
	return found
}

// placesOn counts those of an empty node of the option.
func (c *claims) placesOn(o *option) places {
	node := c.nodeOfOption(o)
	// Most options differ only in their zones and prices.
	key := sameDevices{node.Digest, o.InstanceType, o.pool, o.daemonPods}
	found, known := c.places[key]
	if !known {
		found = c.countPlaces(node, c.lessFreed(node.InUse), o.allocatable, o.free, o.free.Pods)
		c.places[key] = found
	}
	return found
}

// placesIn counts those that are left in a room, up to most.
func (c *claims) placesIn(r *room, most int64) int64 {
	node := c.nodeOf(r)
	return c.countPlaces(node, c.heldOn(r, node), r.allocatable, r.free, most).count
}

// anyDevice is the resource by which a Contest counts claimed devices. It takes any to be one that another pod could have used.
const anyDevice corev1.ResourceName = "(device)"

func ofDevices(count int64) view.Resources {
	return view.Resources{Others: map[corev1.ResourceName]int64{anyDevice: count}}
}

// devicesTakenIn counts what one pod would take in a room, from a driver or a device plugin.
func (c *claims) devicesTakenIn(r *room) (count int64) {
	_, got, _ := c.in(r)
	for _, allocation := range got {
		count += int64(len(allocation.Devices))
	}
	for _, served := range c.served {
		if r.allocatable.Others[served.name] > 0 {
			count += served.quantity
		}
	}
	return count
}

// hasDevicesFor reports whether a node of the option has devices for all of these pods, in this order.
func (o *option) hasDevicesFor(users []*claims) bool {
	if len(users) == 0 {
		return true
	}
	node, allocated, free := users[0].nodeOfOption(o), map[*sharedClaim]bool{}, o.free
	held := node.InUse
	for _, c := range users {
		held = c.lessFreed(held)
	}
	for _, c := range users {
		open := slices.DeleteFunc(slices.Clone(c.wanted), func(w wantedClaim) bool { return allocated[w.shared] })
		for _, w := range open {
			allocated[w.shared] = w.shared != nil
		}
		for _, served := range c.served {
			if o.allocatable.Others[served.name] == 0 {
				open = append(open, wantedClaim{Claim: served.claim})
			} else if free = free.Minus(view.Resources{Others: map[corev1.ResourceName]int64{served.name: served.quantity}}); free.Others[served.name] < 0 {
				return false
			}
		}
		got, fits := c.allocate(node, open, held)
		if !fits {
			return false
		}
		for _, allocation := range got {
			held = append(held, allocation.Devices...)
		}
	}
	return true
}

// deviceDimensions extend a packing's vectors. One for each kind of claims is exact for pods of that kind.
// One for each driver, and for each resource that a device plugin may offer instead, keeps different kinds from counting on the same devices.
type deviceDimensions struct {
	kinds   []*claims
	drivers []string
	served  []corev1.ResourceName
	// fewest is the least that each kind takes of each driver's devices, on any option.
	fewest map[*claims]map[string]int64
}

func (d *deviceDimensions) add(c *claims, options []*option) {
	if c == nil || d.fewest[c] != nil {
		return
	}
	var fewest map[string]int64
	for _, o := range options {
		switch found := c.placesOn(o); {
		case found.count == 0 || len(found.whole) == 0:
		case fewest == nil:
			fewest = maps.Clone(found.whole)
		default:
			for driver := range fewest {
				fewest[driver] = min(fewest[driver], found.whole[driver])
			}
		}
	}
	if d.fewest == nil {
		d.fewest = map[*claims]map[string]int64{}
	}
	d.kinds, d.fewest[c] = append(d.kinds, c), map[string]int64{}
	maps.Copy(d.fewest[c], fewest)
	d.drivers = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(d.drivers, maps.Keys(fewest)))))
	for _, served := range c.served {
		if !slices.Contains(d.served, served.name) {
			d.served = append(d.served, served.name)
		}
	}
}

// ample stands for an amount that another dimension limits.
const ample = math.MaxInt16

func (d *deviceDimensions) appendRoom(room pack.Vector, o *option) pack.Vector {
	for _, c := range d.kinds {
		room = append(room, c.placesOn(o).count)
	}
	for _, driver := range d.drivers {
		room = append(room, cmp.Or(int64(d.kinds[0].nodeOfOption(o).Own(driver)), ample))
	}
	for _, name := range d.served {
		if room = append(room, o.free.Others[name]); o.allocatable.Others[name] == 0 {
			room[len(room)-1] = ample
		}
	}
	return room
}

func (d *deviceDimensions) appendSize(size pack.Vector, c *class) pack.Vector {
	for _, kind := range d.kinds {
		if size = append(size, 0); kind == c.claims {
			size[len(size)-1] = 1
		}
	}
	for _, driver := range d.drivers {
		size = append(size, d.fewest[c.claims][driver])
	}
	for _, name := range d.served {
		size = append(size, c.need.Others[name])
	}
	return size
}

// whyNoDevices says why none of the options has the devices for a pod, or returns nil if one has.
func (c *claims) whyNoDevices(options []*option) *unschedulable {
	switch {
	case c == nil || slices.ContainsFunc(options, func(o *option) bool { return c.placesOn(o).count > 0 }):
		return nil
	case c.isShared():
		return &unschedulable{NoFit, "no new node is known to have the devices that it claims, with space for all the pods that share them"}
	default:
		return &unschedulable{NoFit, "no new node is known to have the devices that it claims"}
	}
}

// trouble says why the allocator gave no answer for a pod, or returns nil if it always did.
func (c *claims) trouble() *unschedulable {
	switch {
	case c == nil:
		return nil
	case c.refusal != nil:
		return &unschedulable{NoFit, "its resource claims cannot be allocated: " + c.refusal.Error()}
	case c.tooHard:
		return &unschedulable{Unmodelled, "its resource claims need " + devices.ErrTooHard.Error() + ", which Tenure does not make"}
	default:
		return nil
	}
}
