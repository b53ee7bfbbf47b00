package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/providers"
)

// FaultKind is a way in which a cloud goes wrong.
type FaultKind string

// The kinds of fault.
const (
	// NoCapacity passes over a launch's choices that match, and refuses the launch if none is left.
	NoCapacity FaultKind = "NoCapacity"
	// OverQuota is like NoCapacity, but the launch says all that the fault covers, and that a person could end it.
	OverQuota FaultKind = "OverQuota"
	// Throttled refuses a call with providers.ErrThrottled.
	Throttled FaultKind = "Throttled"
	// Misconfigured refuses a call with providers.ErrMisconfigured.
	Misconfigured FaultKind = "Misconfigured"
	// LostRequest fails a call before it takes effect, with an error that does not say so.
	LostRequest FaultKind = "LostRequest"
	// LostReply fails a launch, reboot or termination after it has taken effect.
	LostReply FaultKind = "LostReply"
	// NeverJoins launches machines that run, but whose kubelets never come up.
	NeverJoins FaultKind = "NeverJoins"
)

// Fault says what goes wrong, and where. A field left empty matches everything.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// Call is a method of providers.Provider, such as "Launch".
	Call string `json:"call,omitempty"`
	Pool string `json:"pool,omitempty"`
	// Zone, InstanceType and CapacityType match the machine that a call concerns.
	// A call that concerns no one machine is spared by a fault that names any.
	Zone         string `json:"zone,omitempty"`
	InstanceType string `json:"instanceType,omitempty"`
	CapacityType string `json:"capacityType,omitempty"`
	// Times ends the fault once it has struck so often, and Until ends it at a time.
	Times int       `json:"times,omitempty"`
	Until time.Time `json:"until,omitzero"`
}

const (
	callDescribe  = "Describe"
	callLaunch    = "Launch"
	callFind      = "Find"
	callInstances = "Instances"
	callReboot    = "Reboot"
	callTerminate = "Terminate"
)

// errTimeout stands for a lost request and a lost reply, which a caller cannot tell apart.
var errTimeout = errors.New("the simulated cloud did not answer")

// calls lists the calls that a kind of fault can strike.
func (k FaultKind) calls() []string {
	switch k {
	case NoCapacity, OverQuota, NeverJoins:
		return []string{callLaunch}
	case LostReply:
		return []string{callLaunch, callReboot, callTerminate}
	case Throttled, Misconfigured, LostRequest:
		return []string{callDescribe, callLaunch, callFind, callInstances, callReboot, callTerminate}
	}
	return nil
}

// Inject adds a fault.
func (c *Cloud) Inject(fault Fault) error {
	switch calls := fault.Kind.calls(); {
	case calls == nil:
		return fmt.Errorf("unknown kind of fault %q: use one of %v", fault.Kind,
			[]FaultKind{NoCapacity, OverQuota, Throttled, Misconfigured, LostRequest, LostReply, NeverJoins})
	case fault.Call != "" && !slices.Contains(calls, fault.Call):
		return fmt.Errorf("a %s fault cannot strike the call %q: use one of %v", fault.Kind, fault.Call, calls)
	case fault.Times < 0:
		return fmt.Errorf("a fault cannot strike %d times: give a positive count, or none for no limit", fault.Times)
	}
	c.enter()
	defer c.mu.Unlock()
	c.faults = append(c.faults, &fault)
	return nil
}

// ClearFaults ends the faults that name a pool, or all faults if pool is empty.
func (c *Cloud) ClearFaults(pool string) {
	c.enter()
	defer c.mu.Unlock()
	c.faults = slices.DeleteFunc(c.faults, func(f *Fault) bool { return matches(pool, f.Pool) })
}

// call is what a fault is matched against.
type call struct {
	name   string
	pool   string
	choice providers.Choice
	at     time.Time
}

func (f *Fault) hits(call call) bool {
	return matches(f.Call, call.name) && matches(f.Pool, call.pool) &&
		matches(f.Zone, call.choice.Zone) && matches(f.InstanceType, call.choice.InstanceType) &&
		matches(f.CapacityType, call.choice.CapacityType) && (f.Until.IsZero() || call.at.Before(f.Until))
}

func matches(wanted, value string) bool { return wanted == "" || wanted == value }

// strikes reports whether a fault of that kind hits the call, and counts it if so.
func (c *Cloud) strikes(kind FaultKind, call call) bool { return c.striking(kind, call) != nil }

// striking returns the fault of that kind that hits the call, if one does, and counts it.
func (c *Cloud) striking(kind FaultKind, call call) *Fault {
	i := slices.IndexFunc(c.faults, func(f *Fault) bool { return f.Kind == kind && f.hits(call) })
	if i < 0 {
		return nil
	}
	f := c.faults[i]
	switch {
	case f.Times == 1:
		c.faults = slices.Delete(c.faults, i, i+1)
	case f.Times > 1:
		f.Times--
	}
	return f
}

// passOver returns the refusal of a launch's choice, or nil if it can be had.
func (c *Cloud) passOver(call call) *providers.Refusal {
	if refusal := c.noPlace(call); refusal != nil {
		return refusal
	}
	if c.strikes(NoCapacity, call) {
		return &providers.Refusal{InstanceTypes: []string{call.choice.InstanceType}, Zone: call.choice.Zone, CapacityType: call.choice.CapacityType, Reservation: call.choice.Reservation}
	}
	f := c.striking(OverQuota, call)
	if f == nil {
		return nil
	}
	scope := strings.Join(strings.Fields(fmt.Sprint(f.CapacityType, " ", f.InstanceType, " instances")), " ")
	if f.Zone != "" {
		scope += " in zone " + f.Zone
	}
	return &providers.Refusal{
		InstanceTypes: strings.Fields(f.InstanceType), Zone: f.Zone, CapacityType: f.CapacityType,
		Warning: "the simulated cloud's quota of " + scope + " is used up until the injected fault is cleared",
	}
}

// refusal is the error, if any, that stops a call before it has any effect.
func (c *Cloud) refusal(call call) error {
	switch {
	case c.strikes(LostRequest, call):
		return errTimeout
	case c.strikes(Throttled, call):
		return fmt.Errorf("%w: the simulated cloud limits the rate of %s", providers.ErrThrottled, call.name)
	case c.strikes(Misconfigured, call):
		return fmt.Errorf("%w: the simulated cloud denies %s until the injected fault is cleared", providers.ErrMisconfigured, call.name)
	}
	return nil
}

// reply is the error, if any, of a call that has taken effect.
func (c *Cloud) reply(call call) error {
	if c.strikes(LostReply, call) {
		return errTimeout
	}
	return nil
}
