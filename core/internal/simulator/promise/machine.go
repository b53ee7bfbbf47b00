package promise

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

// machine is an instance, and what was seen of it.
type machine struct {
	sim.Machine
	// node is nil until it joins.
	node    *node
	tenures []*tenureRecord

	// groupPool is the pool whose group launched it, if one did.
	groupPool string
	// provedAt is when a launched one was first seen Ready and healthy.
	provedAt  time.Time
	stoppedAt time.Time

	// schedule is its maintenance over time, and relievedAt when that was last put off or withdrawn.
	schedule      history[providers.Maintenance]
	everScheduled bool
	relievedAt    time.Time

	toldToTerminate             bool
	rebootCalls, rebootsAllowed int
}

func (c *observer) machine(id string) *machine {
	if c.machines[id] == nil {
		c.machines[id] = &machine{}
	}
	return c.machines[id]
}

// tenure returns the machine's live Tenure, if it has one; of two, the one that is under way.
func (m *machine) tenure() (tenure *v1alpha1.Tenure, seen *tenureRecord) {
	for _, p := range m.tenures {
		if t := p.latest(); t != nil && !in(t, v1alpha1.Retired) && !underway(tenure) {
			tenure, seen = t, p
		}
	}
	return tenure, seen
}

// findTenure returns the latest version since the horizon, of any of the machine's Tenures, for which allows is true.
func (m *machine) findTenure(horizon time.Time, allows func(*v1alpha1.Tenure) bool) *v1alpha1.Tenure {
	for _, p := range m.tenures {
		for tenure := range p.since(horizon) {
			if allows(tenure) {
				return tenure
			}
		}
	}
	return nil
}

func (m *machine) name() string {
	if m.Node == nil {
		return m.ID
	}
	return m.Node.Name
}

func (m *machine) ending() bool { return m.State == providers.Terminating || m.State == providers.Gone }

// Launching must be told of each launch before the cloud is.
func (c *Checker) Launching(request providers.LaunchRequest, by *apiserver.Caller) {
	c.writes.reset() // A refusal is news too.
	c.launches.noteAsked(request)
	c.launches.checkOrder(request)
	c.checkLaunchZone(request)
	c.checkPlace(request)
	if !c.pools[request.Pool.Name].ever(by.Horizon, enforcing) {
		c.violated(HandsOff, request.Pool.Name, "an instance was launched, though the pool is deleted or only observes")
	}
	intent := c.tenureRecords[types.UID(request.Token)]
	if intent == nil || !intent.ever(by.Horizon, func(t *v1alpha1.Tenure) bool { return in(t, v1alpha1.Launching) }) {
		c.violated(Instances, request.Token, "an instance was launched whose token is not the UID of a stored Tenure, so a restart would launch it again")
	}
}

// Rebooting must be told of each reboot before the cloud is.
func (c *Checker) Rebooting(id string, by *apiserver.Caller) {
	m := c.machine(id)
	tenure := m.findTenure(by.Horizon, func(t *v1alpha1.Tenure) bool { return in(t, v1alpha1.Rebooting) })
	if m.rebootCalls++; tenure == nil || m.rebootCalls > m.rebootsAllowed {
		c.violated(Instances, m.name(), "it was told to reboot a second time, or with no reboot stored")
		return
	}
	c.checkPlannedReboot(m, tenure, by)
	c.checkEnd(m, tenure, by, "it was told to reboot")
}

// RebootRefused says that the last call surely had no effect, so that another is not a second.
func (c *Checker) RebootRefused(id string) { c.machine(id).rebootCalls-- }

// Terminating must be told of each termination before the cloud is.
func (c *Checker) Terminating(id string, by *apiserver.Caller) {
	m := c.machine(id)
	repeated := m.toldToTerminate
	m.toldToTerminate = true
	tenure := m.findTenure(by.Horizon, func(t *v1alpha1.Tenure) bool { return in(t, v1alpha1.Terminating) })
	switch joined := m.node != nil && m.node.always(by.Horizon, func(object *corev1.Node) bool { return object != nil }); {
	case m.ending():
	case tenure == nil && joined:
		c.violated(cmp.Or(c.afterDeletion(m), Instances), m.name(), "it was terminated, though it has a Node and no Tenure says that it is Terminating")
	case tenure == nil && m.Pool == "" && !c.mayCollect(m, by.Horizon):
		c.violated(Instances, m.name(), "it was terminated as a leak, though Tenure did not launch it")
	case tenure != nil && !repeated && m.onlyStopped() && c.pools[tenure.Spec.Pool].always(by.Horizon, surelyPaused):
		c.violated(Data, subject(tenure), "its stopped machine was terminated, though pool %s is paused", tenure.Spec.Pool)
	case tenure != nil && !repeated:
		c.checkEnd(m, tenure, by, "it was told to terminate")
	}
}

// onlyStopped reports whether the machine is stopped, and the cloud has never said that it would take it.
func (m *machine) onlyStopped() bool {
	return m.State == providers.Stopped && m.Notice == nil && !m.everScheduled
}

// afterDeletion is the promise at stake if the machine's Tenure was deleted.
func (c *observer) afterDeletion(m *machine) Promise {
	for _, p := range m.tenures {
		if p.latest() == nil {
			return FailSafe
		}
	}
	return ""
}

// checkEnd is for a call that ends whatever still runs on a machine.
func (c *Checker) checkEnd(m *machine, tenure *v1alpha1.Tenure, by *apiserver.Caller, action string) {
	if c.leaving(tenure, by.Horizon) || tenure.Status.Reason == "" {
		return
	}
	c.checkHandsOff(tenure, by, action)
	// A pod that tolerates the taint can land after the decision to end the node, and is then beyond saving.
	p := c.tenureRecords[tenure.UID]
	decided := earliest(p.entered(tenure.Status.Phase).Add(by.Horizon.Sub(c.now())), p.horizonOf(by))
	for _, pod := range c.api.PodsOn(m.Node.Name) {
		if pod.DeletionTimestamp == nil && !apiserver.PartOfNode(pod) && (!toleratesRetirement(pod) || c.pods.boundAt(pod).Before(decided)) {
			c.evictions.checkOverride(pod, tenure, m, by, action)
		}
	}
	c.storage.checkShutDown(m, decided, action)
	c.storage.checkDetached(m, tenure, decided, action)
}

// horizonOf is the horizon of the decision behind a call. A termination or reboot is decided once, in an earlier step than its call.
func (p *tenureRecord) horizonOf(by *apiserver.Caller) time.Time {
	if p.endedBy.Horizon.IsZero() || !in(p.latest(), v1alpha1.Terminating, v1alpha1.Rebooting) {
		return by.Horizon
	}
	return earliest(by.Horizon, p.endedBy.Horizon)
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// entered is when the Tenure last came into a phase.
func (p *tenureRecord) entered(phase v1alpha1.Phase) time.Time {
	var at time.Time
	for i, v := range p.versions {
		if in(v.object, phase) && (i == 0 || !in(p.versions[i-1].object, phase)) {
			at = v.since
		}
	}
	return at
}

// leakAfter is the time that a launch has to join, and time to spare to find and end it.
const leakAfter = 30 * time.Minute

// watchForLeak looks at a launched machine from time to time, for as long as it lives.
func (c *launchChecker) watchForLeak(m *machine) {
	c.checkBy(c.now().Add(leakAfter), func() {
		since := c.now().Add(-leakAfter)
		lost := m.node == nil || m.node.always(since, func(object *corev1.Node) bool { return object == nil })
		switch {
		case m.ending():
		case lost && c.pools[m.Pool].always(since, working) && !c.mayBeShifted(m.Choice.Zone, since) && c.hinderedUntil.Before(since):
			c.violated(Instances, m.name(), "it has run for %s with no Node", leakAfter)
		default:
			c.watchForLeak(m)
		}
	})
}
