package schedule

import (
	"cmp"
	"errors"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tenure-project/tenure/core/internal/schedule/devices"
	"github.com/tenure-project/tenure/core/internal/view"
)

// deviceBook keeps the devices that the model has promised.
type deviceBook struct {
	cluster    *view.Cluster
	predicates *predicateCache
	expected   *devices.Expected
	// asScheduler is set where the model looks no further ahead than kube-scheduler does.
	asScheduler bool
	// promised has each room's own devices, and under nil those that several nodes share. A list is replaced and never changed.
	promised map[*room][]promise

	// The rest is worked out on first use.
	byID       map[string]*claims
	parsed     map[*resourcev1.ResourceClaimSpec]parsedClaim
	extended   map[classCount]*devices.Claim
	shared     map[view.Key]*sharedClaim
	pendingFor map[view.Key][]*view.Pod
	ofRoom     map[*room]*devices.Node
	ofOption   map[*option]*devices.Node
}

// promise is a device that has been promised to a pod, or else to a claim that pods share.
type promise struct {
	devices.Held
	pod   *mover
	claim *sharedClaim
}

type parsedClaim struct {
	claim *devices.Claim
	err   error
}

type classCount struct {
	class *resourcev1.DeviceClass
	count int64
}

func newDeviceBook(c *view.Cluster, ps *predicateCache) deviceBook {
	return deviceBook{
		cluster: c, predicates: ps, expected: devices.NewExpected(c), promised: map[*room][]promise{}, byID: map[string]*claims{},
		parsed: map[*resourcev1.ResourceClaimSpec]parsedClaim{}, extended: map[classCount]*devices.Claim{},
		ofRoom: map[*room]*devices.Node{}, ofOption: map[*option]*devices.Node{},
	}
}

// nodeOf returns the devices that the room has, or will have.
func (b *deviceBook) nodeOf(r *room) *devices.Node {
	if r.option != nil {
		return b.nodeOfOption(r.option)
	}
	if b.ofRoom[r] == nil {
		var own []*view.Slice
		switch {
		case r.initialized:
			own = b.cluster.Devices.SlicesOn(r.nodeName)
		case r.node != nil:
			own = b.cluster.Devices.Published(r.nodeName)
		}
		if published := slices.Clone(own); !r.initialized {
			for _, slice := range r.origin.slicesOf(b.expected, r.traits) {
				if !view.HasDriver(published, slice.Spec.Driver) {
					own = append(own, slice)
				}
			}
		}
		b.ofRoom[r] = devices.NewNode(&b.cluster.Devices, r.asNode(), own)
	}
	return b.ofRoom[r]
}

func (b *deviceBook) nodeOfOption(o *option) *devices.Node {
	if b.ofOption[o] == nil {
		origin := Origin{Pool: o.pool}
		if o.pool.original != nil {
			origin.Like = o.pool.original.Name
		}
		b.ofOption[o] = devices.NewNode(&b.cluster.Devices, o.asNode(), origin.slicesOf(b.expected, o.traits))
	}
	return b.ofOption[o]
}

// heldOn lists the devices that a new pod cannot have in the room.
func (c *claims) heldOn(r *room, node *devices.Node) []devices.Held {
	held := c.lessFreed(node.InUse)
	for _, p := range slices.Concat(c.promised[r], c.promised[nil]) {
		held = append(held, p.Held)
	}
	return held
}

// open lists the claims that would be allocated for a pod in the room. It is false if the pod cannot go there whatever devices are free.
func (c *claims) open(r *room, allocatable, free view.Resources) (open []wantedClaim, possible bool) {
	for _, w := range c.wanted {
		switch s := w.shared; {
		case s == nil || s.users == 0:
			open = append(open, w)
		case s.allocation.Local && s.room != r:
			return nil, false
		case s.allocation.Reach != nil && !c.predicates.forSelector(aboutDevices, nil, s.allocation.Reach).onRoom(r):
			return nil, false
		}
	}
	for _, served := range c.served {
		if allocatable.Others[served.name] == 0 {
			open = append(open, wantedClaim{Claim: served.claim})
		} else if served.quantity > free.Others[served.name] {
			return nil, false
		}
	}
	return open, true
}

// allocate returns an allocation for each claim, and false if they do not fit.
func (c *claims) allocate(node *devices.Node, open []wantedClaim, held []devices.Held) ([]devices.Allocation, bool) {
	if len(open) == 0 || node.Empty() {
		return nil, len(open) == 0
	}
	asked := make([]*devices.Claim, len(open))
	for i, w := range open {
		asked[i] = w.Claim
	}
	got, err := node.Allocate(asked, held)
	if errors.Is(err, devices.ErrTooHard) {
		c.tooHard = true
	} else if !node.Foreseen() {
		// A selector may fail only because it reads an attribute that is not known yet.
		c.refusal = cmp.Or(c.refusal, err)
	}
	return got, got != nil
}

// in says what a pod would get in the room, and whether it fits.
func (c *claims) in(r *room) (open []wantedClaim, got []devices.Allocation, fits bool) {
	if open, fits = c.open(r, r.allocatable, r.free); fits {
		node := c.nodeOf(r)
		got, fits = c.allocate(node, open, c.heldOn(r, node))
	}
	return open, got, fits
}

// fitIn reports whether a pod can have its devices in the room. The first of the pods that share a node's device must leave space for them all.
func (c *claims) fitIn(r *room) bool {
	open, got, fits := c.in(r)
	return fits && (c.asScheduler || leavesSpace(open, got, r.free))
}

func leavesSpace(open []wantedClaim, got []devices.Allocation, free view.Resources) bool {
	for i, w := range open {
		if w.shared != nil && got[i].Local && !within(w.shared.need, free) {
			return false
		}
	}
	return true
}

// promiseDevices gives a pod the devices that it would get in the room.
func (m *Model) promiseDevices(mv *mover, r *room) {
	b := &m.devices
	open, got, fits := mv.class.claims.in(r)
	if !fits {
		// It has been nominated for the node, and gets them from the pods that it preempts.
		open = nil
	}
	own, shared := slices.Clip(b.promised[r]), slices.Clip(b.promised[nil])
	for i, w := range open {
		p := promise{pod: mv}
		if w.shared != nil {
			p = promise{claim: w.shared}
			m.setShared(w.shared, sharedClaim{key: w.shared.key, need: w.shared.need, room: r, allocation: got[i]})
		}
		for _, p.Held = range got[i].Devices {
			if b.nodeOf(r).Owns(p.Held) {
				own = append(own, p)
			} else {
				shared = append(shared, p)
			}
		}
	}
	m.setPromised(r, own, shared)
	m.countUser(mv, 1)
}

// withdrawDevices takes back what promiseDevices gave.
func (m *Model) withdrawDevices(mv *mover, r *room) {
	m.countUser(mv, -1)
	without := func(promised []promise) []promise {
		return slices.DeleteFunc(slices.Clone(promised), func(p promise) bool { return p.pod == mv || p.claim != nil && p.claim.users == 0 })
	}
	m.setPromised(r, without(m.devices.promised[r]), without(m.devices.promised[nil]))
}

func (m *Model) countUser(mv *mover, change int) {
	for _, w := range mv.class.claims.wanted {
		if w.shared != nil {
			next := *w.shared
			next.users += change
			m.setShared(w.shared, next)
		}
	}
}

func (m *Model) setShared(s *sharedClaim, next sharedClaim) {
	old := *s
	*s = next
	m.record(func() { *s = old })
}

func (m *Model) setPromised(r *room, own, shared []promise) {
	promised := m.devices.promised
	oldOwn, oldShared := promised[r], promised[nil]
	promised[r], promised[nil] = own, shared
	m.record(func() { promised[r], promised[nil] = oldOwn, oldShared })
}

// promiseAnew follows a change of a launch's option.
func (m *Model) promiseAnew(r *room) {
	users := slices.DeleteFunc(slices.Clone(r.placed), func(mv *mover) bool { return mv.class.claims == nil })
	if len(users) == 0 {
		return
	}
	for _, mv := range users {
		m.withdrawDevices(mv, r)
	}
	// Their requests have been counted already.
	free := r.free
	r.free = r.allocatable
	for _, mv := range users {
		m.promiseDevices(mv, r)
	}
	r.free = free
}
