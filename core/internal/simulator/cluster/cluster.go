// Package cluster is the rest of Kubernetes: kubelets, the scheduler, and the
// controllers of nodes, workloads, volumes and disruption budgets.
//
// Each part acts when its alarm fires, and never in a watch callback, so that no write happens in the middle of another.
package cluster

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/simulator/agenda"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers/sim"
)

// Kubernetes' own defaults.
const (
	nodeMonitorGrace  = 50 * time.Second
	defaultToleration = 5 * time.Minute
	podGCQuarantine   = 40 * time.Second
	forceDetachAfter  = 6 * time.Minute
)

// How long things take, where the scenario does not say.
const (
	defaultBoot      = 45 * time.Second
	defaultReboot    = 90 * time.Second
	defaultTerminate = 30 * time.Second
	defaultDetach    = 10 * time.Second
	defaultStartup   = 5 * time.Second
	defaultShutdown  = 5 * time.Second
	// networkUp is the time from a node's registration until it is Ready, and
	// agentsUp until it has lost its startup taints and shows its devices.
	networkUp = 10 * time.Second
	agentsUp  = 20 * time.Second
	// reaction is how long a controller or the scheduler takes to notice something.
	reaction = 50 * time.Millisecond
)

// Event is something that the cluster does by itself, in the words of the timeline.
type Event string

// The events.
const (
	Refilled     Event = "its group launches it, to keep its size"
	Provisioned  Event = "Karpenter launches it for pending pods"
	Culled       Event = "its group ends it, as it has stopped or has no Node"
	AtMinimum    Event = "its group is at its minimum size, and will make up for it"
	AtMaximum    Event = "its group is at its maximum size, and launches nothing for it"
	ScaledIn     Event = "its group is scaled in, and lets it go"
	Warmed       Event = "its group is scaled in, and puts it in the warm pool"
	Reused       Event = "its group brings it back from the warm pool"
	FaultShows   Event = "the fault of its image shows"
	VolumeIsLost Event = "a local volume has gone with it, so its claim starts anew"
)

// Events lists those that the search for faults brings about.
func Events() []Event {
	return []Event{Refilled, Provisioned, Culled, AtMaximum, FaultShows, VolumeIsLost}
}

// Cluster is a cluster and its cloud.
type Cluster struct {
	API   *apiserver.Server
	Cloud *sim.Cloud
	// OnEvent is called for what the cluster does by itself, which no write or call of Tenure's would explain.
	OnEvent func(event Event, node string)

	agenda   *agenda.Agenda
	scenario *scenario.Scenario
	// populating makes everything take no time, while the starting state is built.
	populating bool
	// outages counts those under way. While every node looks dead, Kubernetes evicts from none.
	outages int

	state      *view.Cluster
	scheduler  *schedule.Scheduler
	unbound    []*pod
	scheduling *agenda.Alarm

	cloudAlarm      *agenda.Alarm
	machineWatchers []func(sim.Machine)
	kubelets        map[string]*kubelet // by providerID
	images          []*scenario.BadImage
	agentsDown      map[string]int
	added           int
	groups          []*group
	members         map[string]*member // by providerID
	// dumpedSlices are what a new node publishes, by its type.
	dumpedSlices map[string][]*resourcev1.ResourceSlice
	// launching is the member whose machine the cloud is being asked for.
	launching *member

	pods      map[view.Key]*pod
	workloads map[string]*workload
	daemons   []*workload
	rollouts  map[view.Key]*workload
	operators []*operator
	budgets   map[view.Key]*budget
	volumes   map[string]*volume
	// localClaims holds, by node, the claims that are bound to its own disks.
	localClaims map[string][]view.Key
	// tenure is the workload that runs the controller, if one does.
	tenure *workload
	// Overflowed is set once there would be more pods than a scenario may have.
	Overflowed bool
}

// New returns a cluster that is empty until Populate.
func New(s *scenario.Scenario, clock *agenda.Agenda) *Cluster {
	c := &Cluster{
		API: apiserver.New(clock.Now),
		Cloud: sim.New(sim.Options{
			Now:              clock.Now,
			BootDelay:        scenario.Or(s.Timing.Boot, defaultBoot),
			RebootDelay:      scenario.Or(s.Timing.Reboot, defaultReboot),
			TerminationDelay: scenario.Or(s.Timing.Terminate, defaultTerminate),
		}),
		agenda: clock, scenario: s, state: view.New(), agentsDown: map[string]int{},
		kubelets: map[string]*kubelet{}, pods: map[view.Key]*pod{}, workloads: map[string]*workload{},
		budgets: map[view.Key]*budget{}, volumes: map[string]*volume{}, localClaims: map[string][]view.Key{},
		members: map[string]*member{}, rollouts: map[view.Key]*workload{}, OnEvent: func(Event, string) {},
	}
	c.state.SetScoring(s.SchedulerScoring)
	c.scheduler = schedule.NewScheduler(c.state)
	c.scheduling = clock.NewAlarm(c.schedule)
	c.cloudAlarm = clock.NewAlarm(c.SyncCloud)
	c.API.Watch(c.notice)
	c.keepGates()
	c.API.OnEviction = c.noticeEviction
	c.API.NamespaceGone = func(pod view.Key) bool { return c.pods[pod].owner.namespaceGone }
	c.API.RefusesTolerations = func(pod view.Key) bool { return c.pods[pod].owner.refusesTolerations }
	return c
}

// WatchMachines has notice called whenever a machine is new or has changed. One that a group launched unasked has no pool and no token.
func (c *Cluster) WatchMachines(notice func(sim.Machine)) {
	c.machineWatchers = append(c.machineWatchers, notice)
}

// SyncCloud must follow whatever may have changed a machine.
func (c *Cluster) SyncCloud() {
	for _, machine := range c.Cloud.Changed() {
		told := machine
		if m := c.track(machine); m != nil && m.unasked {
			told.Pool, told.Token = "", ""
		}
		c.kubeletFor(machine).follow(machine)
		for _, notice := range c.machineWatchers {
			notice(told)
		}
	}
	c.cloudAlarm.By(c.Cloud.Next())
}

// ShapeOf returns the shape of a stored pod.
func (c *Cluster) ShapeOf(pod *corev1.Pod) *view.Shape {
	return c.state.Pod(apiserver.KeyOf(pod)).Shape
}

// BusyUntil is when the last wait that is running ends: for a pod to start, finish or stop, or for an image's fault to show.
func (c *Cluster) BusyUntil() time.Time {
	var until time.Time
	note := func(at time.Time) {
		if at.After(until) {
			until = at
		}
	}
	for _, p := range c.pods {
		if deletion := p.object.DeletionTimestamp; deletion == nil {
			note(p.readyAt.Add(p.owner.runFor))
		} else if p.stopAt.Before(deletion.Time) {
			note(p.stopAt)
		} else {
			note(deletion.Time)
		}
	}
	for _, k := range c.kubelets {
		for _, image := range k.latent {
			if k.reporting() {
				note(k.registeredAt.Add(time.Duration(image.After)))
			}
		}
	}
	return until
}

// takes is how long something takes now.
func (c *Cluster) takes(usually time.Duration) time.Duration {
	if c.populating {
		return 0
	}
	return usually
}

func (c *Cluster) notice(change apiserver.Change) {
	switch object := change.Object().(type) {
	case *corev1.Pod:
		before, after := apiserver.Sides[*corev1.Pod](change)
		if c.noticePod(before, after); before != nil && after != nil && len(before.Spec.Tolerations) == len(after.Spec.Tolerations) {
			// No other edit in a simulation changes a pod's shape.
			c.state.SetPod(view.NewPodOfShape(object, c.ShapeOf(object)), c.agenda.Now())
			return
		}
	case *corev1.Node:
		c.noticeNode(object, change.New != nil)
	case *appsv1.Deployment:
		c.noticeDeployment(object)
	case *v1alpha1.Tenure:
		// No scheduler reads a Tenure, so writing one must not change which of two equal nodes gets a pod.
		return
	case *corev1.PersistentVolumeClaim, *corev1.PersistentVolume, *resourcev1.ResourceSlice, *resourcev1.ResourceClaim:
		c.wakeScheduler()
	}
	if change.New == nil {
		c.state.Delete(change.Old, c.agenda.Now())
	} else {
		c.state.Set(change.New, c.agenda.Now())
	}
}

func (c *Cluster) noticeNode(node *corev1.Node, exists bool) {
	if m := c.members[apiserver.MachineOf(node)]; m != nil {
		m.noticeNode(node, exists)
	}
	if !exists {
		c.wakePodsOn(node.Name)
		if len(c.state.Devices.SlicesOn(node.Name)) > 0 {
			c.agenda.After(0, func() { c.collectSlices(node.Name) })
		}
		if len(c.localClaims[node.Name]) > 0 {
			c.agenda.After(claimCleanUp, func() { c.releaseClaimsOn(node.Name) })
		}
		return
	}
	c.wakeScheduler()
	c.wakeOperatorsOn(node.Name)
	c.agenda.After(0, func() { c.runDaemonsOn(node.Name) })
}

func (c *Cluster) wakeScheduler() {
	if len(c.unbound) > 0 {
		c.scheduling.Within(c.takes(reaction))
	}
}

// schedule tries every pod that waits, by priority and then oldest first.
func (c *Cluster) schedule() {
	waiting := c.unbound
	slices.SortStableFunc(waiting, func(a, b *pod) int { return cmp.Compare(b.priority, a.priority) })
	c.unbound = nil
	var left []*pod
	unfit, held := map[*view.Shape]bool{}, c.gangsWithoutRoom()
	for _, p := range waiting {
		if p.object == nil || p.node() != "" {
			continue
		}
		pending := c.state.Pod(apiserver.KeyOf(p.object))
		if pending.Gang != nil && held[pending.Gang.Key] {
			left = append(left, p)
			continue
		}
		node := ""
		if pending.Pending() && (!unfit[pending.Shape] || len(pending.Claims) > 0 || c.scheduler.HasReserved(pending)) {
			node = p.pick(pending)
		}
		if node == "" {
			unfit[pending.Shape] = unfit[pending.Shape] || pending.Pending() && len(pending.Claims)+len(p.owner.refusedOn) == 0
			left = append(left, p)
			continue
		}
		p.allocate(node)
		c.API.Pods.Edit(p.object, func(object *corev1.Pod) { c.bind(object, node) })
		p.claimEphemeral()
	}
	c.unbound = left
	for _, g := range c.groups {
		if g.karpenter && len(left) > 0 {
			g.alarm.Within(groupReaction)
		}
	}
	if len(left) < len(waiting) {
		// One pod's arrival can satisfy another's affinity or spread.
		c.wakeScheduler()
	}
}

func (c *Cluster) bind(pod *corev1.Pod, node string) {
	pod.Spec.NodeName, pod.Status.NominatedNodeName, pod.Status.StartTime = node, "", new(c.API.Timestamp())
}
