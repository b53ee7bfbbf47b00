// Package sim is a cloud that exists only in memory.
//
// It is a deterministic state machine: it starts no goroutine and reads only
// the clock that it is given, so the same calls at the same times always have
// the same results. `tenure simulate` drives it in virtual time, and `tenure
// sandbox` in real time.
package sim

import (
	"cmp"
	"container/heap"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/providers"
)

// Options set a Cloud's clock and pace. A zero delay is no delay.
type Options struct {
	// Now is time.Now if nil.
	Now func() time.Time
	// BootDelay is how long a launched machine is Pending, unless its pool's
	// providerConfig says otherwise.
	BootDelay time.Duration
	// RebootDelay is how long a rebooting machine's kubelet is down.
	RebootDelay time.Duration
	// TerminationDelay is how long a machine is Terminating.
	TerminationDelay time.Duration
}

// Cloud is a providers.Provider. Its other methods let a simulation add, stop and interrupt machines. It is safe for concurrent use.
type Cloud struct {
	options Options

	mu       sync.Mutex
	machines []*machine // in order of creation
	byID     map[string]*machine
	byToken  map[string]*machine
	names    map[string]bool
	launched map[string][]*machine // by pool, until Gone
	serial   int
	timers   timers
	changed  []*machine
	faults   []*Fault
	configs  map[string]config
	// reservations are by ID, and lastConfigs by pool.
	reservations map[string]reservation
	lastConfigs  map[string]string
}

// New returns an empty cloud.
func New(options Options) *Cloud {
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Cloud{
		options:      options,
		byID:         map[string]*machine{},
		byToken:      map[string]*machine{},
		names:        map[string]bool{},
		launched:     map[string][]*machine{},
		configs:      map[string]config{},
		reservations: map[string]reservation{},
		lastConfigs:  map[string]string{},
	}
}

// Add makes a running machine for a node that Tenure did not launch. The node
// keeps its providerID and boot ID, and is given them if it has none.
func (c *Cloud) Add(node *corev1.Node, devices ...providers.Devices) (Machine, error) {
	now := c.enter()
	defer c.mu.Unlock()

	m := newMachine(node.DeepCopy(), now)
	if _, exists := c.byID[m.ID]; exists {
		return Machine{}, fmt.Errorf("instance %s exists already: give the node another name or providerID", m.ID)
	}
	if created := node.CreationTimestamp; !created.IsZero() {
		m.LaunchedAt = created.Time
	}
	m.Devices = devices
	m.boot()
	m.BootID = cmp.Or(node.Status.NodeInfo.BootID, m.BootID)
	c.admit(m)
	return m.Machine, nil
}

// Machine returns the machine with that providerID. One that is Gone is remembered.
func (c *Cloud) Machine(id string) (Machine, bool) {
	c.enter()
	defer c.mu.Unlock()

	m, ok := c.byID[id]
	if !ok {
		return Machine{}, false
	}
	return m.Machine, true
}

// Machines returns every machine that there has been, oldest first.
func (c *Cloud) Machines() []Machine {
	c.enter()
	defer c.mu.Unlock()
	return snapshot(c.machines)
}

// Changed returns the machines that are new or different since it was last called.
func (c *Cloud) Changed() []Machine {
	c.enter()
	defer c.mu.Unlock()

	changed := snapshot(c.changed)
	for _, m := range c.changed {
		m.changed = false
	}
	c.changed = c.changed[:0]
	return changed
}

// Next returns when a machine will next change by itself, or the zero time if none will.
func (c *Cloud) Next() time.Time {
	c.enter()
	defer c.mu.Unlock()

	r, ends := c.nextEnd()
	if len(c.timers) == 0 || ends && r.EndsAt.Before(c.timers[0].due()) {
		return r.EndsAt
	}
	return c.timers[0].due()
}

// Stop powers a machine off. It stays Stopped until it is started or terminated.
func (c *Cloud) Stop(id string) error {
	return c.alter(id, func(m *machine) {
		m.State, m.Up, m.doneAt = providers.Stopped, false, time.Time{}
	})
}

// Interrupt gives notice that a machine will be taken away, and takes it away at that time.
func (c *Cloud) Interrupt(id string, at time.Time, why string) error {
	return c.alter(id, func(m *machine) {
		m.Notice = &providers.Notice{InstanceID: id, At: at, Why: why}
	})
}

// Schedule plans maintenance that ends or reboots a machine, in place of any that was planned before. Nil withdraws it.
func (c *Cloud) Schedule(id string, event *providers.Maintenance) error {
	return c.alter(id, func(m *machine) { m.Maintenance = event })
}

// Drift makes a machine report that it no longer fits its pool. An empty why ends that.
func (c *Cloud) Drift(id, why string) error {
	return c.alter(id, func(m *machine) { m.Drift = why })
}

func (c *Cloud) alter(id string, change func(*machine)) error {
	c.enter()
	defer c.mu.Unlock()

	m, ok := c.byID[id]
	if !ok || m.ending() {
		return fmt.Errorf("%w: there is no live instance %s", providers.ErrNotFound, id)
	}
	change(m)
	c.touch(m)
	return nil
}

// enter takes the lock and brings every machine up to the present, which it returns.
func (c *Cloud) enter() time.Time {
	c.mu.Lock()
	now := c.options.Now()
	for len(c.timers) > 0 && !c.timers[0].due().After(now) {
		m := c.timers[0]
		m.advance(c.options.TerminationDelay, c.options.RebootDelay)
		c.touch(m)
	}
	c.endReservations(now)
	return now
}

func (c *Cloud) admit(m *machine) {
	m.order = len(c.machines)
	c.machines = append(c.machines, m)
	c.byID[m.ID] = m
	c.names[m.Node.Name] = true
	c.touch(m)
}

// touch must follow every change to a machine.
func (c *Cloud) touch(m *machine) {
	if !m.changed {
		m.changed = true
		c.changed = append(c.changed, m)
	}
	if m.timer != noTimer {
		heap.Remove(&c.timers, m.timer)
	}
	if !m.due().IsZero() {
		heap.Push(&c.timers, m)
	}
}

func snapshot(machines []*machine) []Machine {
	copies := make([]Machine, len(machines))
	for i, m := range machines {
		copies[i] = m.Machine
	}
	return copies
}
