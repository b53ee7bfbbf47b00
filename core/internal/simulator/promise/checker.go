// Package promise checks that Tenure keeps its promises. It judges from the
// simulated API server's and cloud's truth, and shares no rule with the engine.
//
// A controller's watches lag. Each call carries a horizon: the time up to which its controller had seen every change. A call
// breaks a promise only if it would have been wrong in every state of the cluster since that horizon.
package promise

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/agenda"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

// Promise names what was broken.
type Promise string

// The seventeen promises, and then the other rules that are checked as they are.
const (
	Budget       Promise = "1 budget"
	Protection   Promise = "2 protection"
	Room         Promise = "3 room"
	Deadline     Promise = "4 deadline"
	Volumes      Promise = "5 volumes"
	GoneFirst    Promise = "6 gone first"
	Instances    Promise = "7 instances"
	Restart      Promise = "8 restart"
	FailSafe     Promise = "9 fail safe"
	NoLeftovers  Promise = "10 no leftovers"
	Applications Promise = "11 applications"
	Data         Promise = "12 data"
	BadNodes     Promise = "13 bad nodes"
	Marks        Promise = "14 marks"
	Ends         Promise = "15 ends"
	Outlasts     Promise = "16 nothing outlasts"
	Rest         Promise = "17 rest"
	// Floors is that a pool keeps its minNodes and its spare room, and launches no more for them than it must.
	Floors Promise = "floors"
	// HandsOff is that a pool that is paused, or only observes, is left alone.
	HandsOff Promise = "hands off"
	// Patience is that kubelets get time to report after the API server was lost.
	Patience Promise = "patience"
	// Liveness is that all that is due is done, or is blocked for a true reason, and that all comes to rest.
	Liveness Promise = "liveness"
)

// Violation is one broken promise.
type Violation struct {
	At      time.Time `json:"at"`
	Promise Promise   `json:"promise"`
	// Subject names the node, pod or instance.
	Subject string `json:"subject"`
	Why     string `json:"why"`
}

func (v Violation) String() string {
	return fmt.Sprintf("%s: promise %q: %s: %s", v.At.Format(time.RFC3339Nano), v.Promise, v.Subject, v.Why)
}

const (
	maxViolations = 100
	// recovery is how long a controller that was hindered has to catch up: its longest back-off, and a little more.
	recovery = 3 * time.Minute
	// rounding allows for times that are stored to the second, and for acting a second early.
	rounding = 2 * time.Second
)

// Checker follows a simulation. It passes each change to the parts that check one subject each.
type Checker struct {
	*observer
	verdicts  *verdictChecker
	storage   *volumeChecker
	pdbs      *pdbChecker
	launches  *launchChecker
	evictions *evictionChecker
	budgets   *budgetChecker
	rest      *restChecker

	// offerings lists what a pool could launch.
	offerings func(pool string) []providers.Offering

	writes writeLedger
	// unbound counts the pods that have no node.
	unbound      int
	releasing    bool
	releasedFrom time.Time
	// connectedAt is when each controller last found the API server.
	connectedAt map[int]time.Time
}

// observer is what every part shares: the clock, the history of the cluster, and the violations found.
type observer struct {
	api    *apiserver.Server
	agenda *agenda.Agenda

	pools         map[string]*history[v1alpha1.TenurePool]
	nodes         map[string]*node // by name
	machines      map[string]*machine
	tenureRecords map[types.UID]*tenureRecord
	selectors     map[*v1alpha1.TenurePool]labels.Selector
	pods          podLedger
	poolRecords   map[string]*poolRecord
	workloads     map[Workload]*replicas
	agents        agentLedger

	// rebootsByDate means that some reboot has been asked for with a date.
	rebootsByDate bool

	shifts        []zonalShift
	hinderedUntil time.Time
	// misinformedAt is when the cloud last failed to report truly on its instances.
	misinformedAt time.Time
	// leader is the latest controller to have started.
	leader int
	// skew is the most that the controller's clock has been off.
	skew time.Duration

	violations []Violation
}

// New returns a checker, which must see every write from the first.
func New(api *apiserver.Server, clock *agenda.Agenda, offerings func(pool string) []providers.Offering) *Checker {
	o := &observer{
		api: api, agenda: clock, pods: newPodLedger(), poolRecords: map[string]*poolRecord{}, workloads: map[Workload]*replicas{},
		pools: map[string]*history[v1alpha1.TenurePool]{}, nodes: map[string]*node{}, machines: map[string]*machine{},
		tenureRecords: map[types.UID]*tenureRecord{}, selectors: map[*v1alpha1.TenurePool]labels.Selector{},
	}
	c := &Checker{observer: o, offerings: offerings, connectedAt: map[int]time.Time{}}
	c.verdicts = &verdictChecker{o, map[answerKey]answer{}, map[answerKey]answer{}}
	c.storage = &volumeChecker{o, newVolumeLedger()}
	c.pdbs = &pdbChecker{o, map[view.Key]*pdbUsage{}}
	c.launches = &launchChecker{o, c.verdicts}
	c.evictions = &evictionChecker{o, c.verdicts, c.storage, c.pdbs, map[types.UID]podRecord{}, map[view.Key]time.Time{}, map[view.Key]time.Time{}, map[departure]time.Time{}}
	c.budgets = &budgetChecker{observer: o, verdicts: c.verdicts, evictions: c.evictions}
	c.rest = newRestChecker(o)
	api.Watch(c.notice)
	api.Watch(c.rest.notice)
	watchGates(o, &c.writes)
	return c
}

// Violations lists what was broken, each promise once for a subject.
func (c *Checker) Violations() []Violation { return c.violations }

// Hindered says that the controller is down, cut off or failing for this long, so that it cannot be expected to be on time.
func (c *Checker) Hindered(length time.Duration) {
	c.writes.reset()
	c.rest.hold(nil, c.now(), c.now().Add(length+recovery))
	if until := c.now().Add(length); until.After(c.hinderedUntil) {
		c.hinderedUntil = until
	}
}

// Skewed says that the controller's clock is off by this much.
func (c *Checker) Skewed(by time.Duration) {
	c.skew = max(c.skew, by.Abs())
	c.followPauses()
	for _, pool := range c.api.Pools.List() {
		c.awaitEndsOfPauses(pool)
	}
}

// Connected says that a controller has started, or has found the API server again.
func (c *Checker) Connected(controller int) {
	c.connectedAt[controller], c.leader = c.now(), max(c.leader, controller)
}

// unhindered reports whether the controller has been at full strength all the time since then.
func (c *observer) unhindered(since time.Time) bool {
	return c.hinderedUntil.Add(recovery).Before(since)
}

func (c *observer) now() time.Time { return c.agenda.Now() }

// leeway is how far a time of the controller's may be from the true one.
func (c *observer) leeway() time.Duration { return rounding + 2*c.skew }

func (c *observer) violated(promise Promise, subject, format string, args ...any) {
	known := slices.ContainsFunc(c.violations, func(v Violation) bool { return v.Promise == promise && v.Subject == subject })
	if !known && len(c.violations) < maxViolations {
		c.violations = append(c.violations, Violation{c.now(), promise, subject, fmt.Sprintf(format, args...)})
	}
}

// checkBy runs a check of something that the controller must have done by then. After a fault, it waits for the controller to recover.
func (c *observer) checkBy(at time.Time, check func()) {
	c.agenda.At(at, func() {
		if recovered := c.hinderedUntil.Add(recovery); recovered.After(c.now()) {
			c.checkBy(recovered, check)
		} else {
			check()
		}
	})
}

func (c *Checker) notice(change apiserver.Change) {
	c.countWrite(change)
	switch object := change.Object().(type) {
	case *v1alpha1.TenurePool:
		c.noticePool(apiserver.Sides[*v1alpha1.TenurePool](change))
	case *corev1.Namespace:
		c.noticeNamespace(object)
	case *v1alpha1.Tenure:
		before, after := apiserver.Sides[*v1alpha1.Tenure](change)
		c.noticeTenure(before, after, change.By)
	case *corev1.Node:
		before, after := apiserver.Sides[*corev1.Node](change)
		c.noticeNode(before, after, change.By)
	case *corev1.Pod:
		before, after := apiserver.Sides[*corev1.Pod](change)
		c.countUnbound(before, after)
		c.evictions.noticePod(before, after, change.Remover())
	case *appsv1.Deployment:
		before, after := apiserver.Sides[*appsv1.Deployment](change)
		c.evictions.noticeDeployment(before, after, change.By)
	case *policyv1.PodDisruptionBudget:
		c.pdbs.noticeBudget(apiserver.Sides[*policyv1.PodDisruptionBudget](change))
	case *corev1.PersistentVolume:
		c.storage.volumes.noteVolume(object, c.now())
	case *corev1.PersistentVolumeClaim:
		c.storage.volumes.noteClaim(object, c.now())
	case *resourcev1.ResourceSlice:
		before, after := apiserver.Sides[*resourcev1.ResourceSlice](change)
		c.pods.noteSlice(before, after, c.now())
	case *storagev1.VolumeAttachment:
		c.storage.noticeAttachment(apiserver.Sides[*storagev1.VolumeAttachment](change))
	}
}

// NoticeMachine must be told of every change to a machine.
func (c *Checker) NoticeMachine(truth sim.Machine) {
	c.writes.reset()
	m := c.machine(truth.ID)
	fresh := m.ID == ""
	c.noticeChoice(m, truth.Choice)
	if truth.State == providers.Stopped && m.State != providers.Stopped {
		m.stoppedAt = c.now()
	}
	m.Machine = truth
	c.noticeSchedule(m)
	if fresh && truth.Pool != "" {
		c.launches.watchForLeak(m)
		c.launches.watchLaunch(m)
	}
}
