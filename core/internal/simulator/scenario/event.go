package scenario

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/providers/sim"
	"github.com/tenure-project/tenure/sdk"
)

// Event is one thing that happens, and when.
type Event struct {
	// At is the time since the start.
	At duration.Value `json:"at,omitempty"`
	// When waits from then on until a node enters this phase. That node is the target, unless the event names others.
	When v1alpha1.Phase `json:"when,omitempty"`
	// Delay is the time from that change of phase.
	Delay duration.Value `json:"delay,omitempty"`
	// Every repeats the event.
	Every duration.Value `json:"every,omitempty"`
	// Until is the time since the start at which it stops repeating, or waiting for a phase.
	Until duration.Value `json:"until,omitempty"`
	// For undoes the event after this time.
	For duration.Value `json:"for,omitempty"`

	// Exactly one of the rest is set.
	Condition    *Condition    `json:"condition,omitempty"`
	Silence      *Silence      `json:"silence,omitempty"`
	Stop         *Stop         `json:"stop,omitempty"`
	Notice       *Notice       `json:"notice,omitempty"`
	Maintenance  *Maintenance  `json:"maintenance,omitempty"`
	Drift        *Drift        `json:"drift,omitempty"`
	ListedGone   *ListedGone   `json:"listedGone,omitempty"`
	EditNode     *EditNode     `json:"editNode,omitempty"`
	Retire       *Retire       `json:"retire,omitempty"`
	Cancel       *Cancel       `json:"cancel,omitempty"`
	DeleteNode   *DeleteNode   `json:"deleteNode,omitempty"`
	DeleteTenure *DeleteTenure `json:"deleteTenure,omitempty"`
	AddNodes     *NodeGroup    `json:"addNodes,omitempty"`
	Scale        *Scale        `json:"scale,omitempty"`
	Apply        *Object       `json:"apply,omitempty"`
	DeleteObject *DeleteObject `json:"deleteObject,omitempty"`
	Read         *Read         `json:"read,omitempty"`
	Pause        *Pause        `json:"pause,omitempty"`
	Resume       *Resume       `json:"resume,omitempty"`
	EditPool     *PoolPatch    `json:"editPool,omitempty"`
	DeletePool   *DeletePool   `json:"deletePool,omitempty"`
	BadImage     *BadImage     `json:"badImage,omitempty"`
	AgentDown    *AgentDown    `json:"agentDown,omitempty"`
	CloudFault   *CloudFault   `json:"cloudFault,omitempty"`
	ZonalShift   *ZonalShift   `json:"zonalShift,omitempty"`
	PluginFault  *PluginFault  `json:"pluginFault,omitempty"`
	CallFault    *CallFault    `json:"callFault,omitempty"`
	Release      *Release      `json:"release,omitempty"`
	Restart      *Restart      `json:"restart,omitempty"`
	SecondLeader *SecondLeader `json:"secondLeader,omitempty"`
	Outage       *Outage       `json:"outage,omitempty"`
	Lag          *Lag          `json:"lag,omitempty"`
	Rewind       *Rewind       `json:"rewind,omitempty"`
	MissEvents   *MissEvents   `json:"missEvents,omitempty"`
	ClockJump    *ClockJump    `json:"clockJump,omitempty"`
}

// Phases lists those that an event can wait for.
func Phases() []v1alpha1.Phase {
	return []v1alpha1.Phase{
		v1alpha1.Launching, v1alpha1.Active, v1alpha1.Candidate, v1alpha1.Replacing, v1alpha1.Draining,
		v1alpha1.Detaching, v1alpha1.Rebooting, v1alpha1.Kept, v1alpha1.Terminating, v1alpha1.Retired,
	}
}

// Verb is what an event does.
type Verb interface {
	check(v *validator, event *Event)
}

// VerbNames lists all that an event can do.
func VerbNames() []string {
	var names []string
	for field := range reflect.TypeFor[Event]().Fields() {
		if field.Type.Implements(reflect.TypeFor[Verb]()) {
			names = append(names, jsonName(field))
		}
	}
	return names
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

// Verb returns what a valid event does, and its name.
func (e *Event) Verb() (string, Verb) {
	names, verbs := e.verbs()
	return names[0], verbs[0]
}

func (e *Event) verbs() (names []string, verbs []Verb) {
	for field, value := range reflect.ValueOf(e).Elem().Fields() {
		if verb, ok := reflect.TypeAssert[Verb](value); ok && !value.IsNil() {
			names, verbs = append(names, jsonName(field)), append(verbs, verb)
		}
	}
	return names, verbs
}

// Nodes picks the nodes that match all that it gives.
type Nodes struct {
	// Node is a name, or a pattern with * and ?.
	Node string `json:"node,omitempty"`
	Pool string `json:"pool,omitempty"`
	Zone string `json:"zone,omitempty"`
	// Selector is a label selector, as kubectl's -l takes.
	Selector string `json:"selector,omitempty"`
}

// Selects reports whether the nodes are picked by what they are, and not by name alone.
func (n Nodes) Selects() bool { return n != Nodes{Node: n.Node} }

// Target is the nodes that a verb acts on.
func (n Nodes) Target() Nodes { return n }

// Fault is a bad condition of a node.
type Fault struct {
	Type          corev1.NodeConditionType `json:"type"`
	Status        Status                   `json:"status"`
	Reason        string                   `json:"reason,omitempty"`
	Message       string                   `json:"message,omitempty"`
	CuredByReboot bool                     `json:"curedByReboot,omitempty"`
}

// Status is a condition's, which YAML may have taken for a boolean.
type Status corev1.ConditionStatus

// UnmarshalJSON takes true and false too.
func (s *Status) UnmarshalJSON(data []byte) error {
	*s = Status(strings.NewReplacer(`"`, "", "true", "True", "false", "False").Replace(string(data)))
	return nil
}

// Events on nodes.
type (
	// Condition has nodes report a fault.
	Condition struct {
		Nodes
		Fault
	}
	// Silence has kubelets stop reporting, while their machines run on.
	Silence struct {
		Nodes
		CuredByReboot bool `json:"curedByReboot,omitempty"`
	}
	// Stop powers machines off. Undoing it starts those that are still stopped.
	Stop struct{ Nodes }
	// Notice has the cloud say that it will take machines away, and then do so.
	Notice struct {
		Nodes
		In duration.Value `json:"in"`
	}
	// Maintenance has the cloud schedule the end of machines. A later one moves that, and its event's `for` withdraws it.
	Maintenance struct {
		Nodes
		In duration.Value `json:"in"`
		// Reboot has it reboot them instead.
		Reboot bool `json:"reboot,omitempty"`
	}
	// Drift has the cloud say that machines no longer fit their pool.
	Drift struct{ Nodes }
	// ListedGone has the cloud say that machines are gone, for as long as their kubelets report.
	ListedGone struct{ Nodes }
	// EditNode is a person's change to nodes. A null value removes its key.
	EditNode struct {
		Nodes
		Labels      map[string]*string `json:"labels,omitempty"`
		Annotations map[string]*string `json:"annotations,omitempty"`
		// Taints gives each key its effect.
		Taints map[string]*corev1.TaintEffect `json:"taints,omitempty"`
		Cordon *bool                          `json:"cordon,omitempty"`
	}
	// Retire is `tenure retire`.
	Retire struct {
		Nodes
		Mode v1alpha1.Mode `json:"mode,omitempty"`
		// By is a time, a day, or a duration from the event.
		By     string          `json:"by,omitempty"`
		Reboot bool            `json:"reboot,omitempty"`
		Keep   *duration.Value `json:"keep,omitempty"`
	}
	// Cancel is `tenure retire --cancel`.
	Cancel struct{ Nodes }
	// DeleteNode is `kubectl delete node`.
	DeleteNode struct {
		Nodes
		// Then is what becomes of a machine that outlives its Node. By default it runs on unseen.
		Then AfterDelete `json:"then,omitempty"`
	}
	// DeleteTenure is `kubectl delete tenure`.
	DeleteTenure struct{ Nodes }
)

// AfterDelete is what follows the deletion of a Node.
type AfterDelete string

// What can follow.
const (
	// Rejoin has the same machine register again.
	Rejoin AfterDelete = "Rejoin"
	// ReuseName has another machine register under the name.
	ReuseName AfterDelete = "ReuseName"
)

// Events on workloads and pools.
type (
	// Scale sets the size of a Deployment or a StatefulSet, or starts a run of a job with that many pods.
	Scale struct {
		Workload string `json:"workload"`
		Replicas *int   `json:"replicas"`
	}
	// Pause is `tenure pause`.
	Pause struct {
		Pool string `json:"pool,omitempty"`
		All  bool   `json:"all,omitempty"`
		// For is the command's --for, after which the controller ends the pause. The event's own for is a resume.
		For    duration.Value `json:"for,omitempty"`
		By     string         `json:"by,omitempty"`
		Reason string         `json:"reason,omitempty"`
	}
	// Resume is `tenure resume`.
	Resume struct {
		Pool string `json:"pool,omitempty"`
		All  bool   `json:"all,omitempty"`
	}
	// DeletePool is `kubectl delete tenurepool`.
	DeletePool struct {
		Pool string `json:"pool,omitempty"`
	}
	// BadImage gives a fault to each machine that is launched from now on.
	BadImage struct {
		Pool string `json:"pool,omitempty"`
		Fault
		// After is how long each node looks healthy once it has joined.
		After duration.Value `json:"after,omitempty"`
		// NoDrivers takes the place of the fault: the nodes are healthy, but publish no ResourceSlices.
		NoDrivers bool `json:"noDrivers,omitempty"`
	}
	// ZonalShift shifts traffic away from a zone, and cordons its nodes.
	ZonalShift struct {
		Zone string `json:"zone"`
	}
	// CloudFault makes the cloud go wrong.
	CloudFault struct {
		Kind         sim.FaultKind `json:"kind"`
		Call         string        `json:"call,omitempty"`
		Pool         string        `json:"pool,omitempty"`
		Zone         string        `json:"zone,omitempty"`
		InstanceType string        `json:"instanceType,omitempty"`
		CapacityType string        `json:"capacityType,omitempty"`
		Times        int           `json:"times,omitempty"`
	}
)

// Fault is the fault as the cloud takes it, with no end in time.
func (f *CloudFault) Fault() sim.Fault {
	return sim.Fault{Kind: f.Kind, Call: f.Call, Pool: f.Pool, Zone: f.Zone, InstanceType: f.InstanceType, CapacityType: f.CapacityType, Times: f.Times}
}

// Faults of the controller.
type (
	// PluginFault makes a plugin's calls fail.
	PluginFault struct {
		Plugin string   `json:"plugin,omitempty"`
		Hook   sdk.Hook `json:"hook,omitempty"`
		// LateBy has the calls succeed instead, but only after this long.
		LateBy duration.Value `json:"lateBy,omitempty"`
	}
	// CallFault strikes the controller's calls: one, unless Times or For says otherwise.
	CallFault struct {
		Fate Fate `json:"fate"`
		// Call is, by default, any but the polls of the cloud.
		Call call.Kind `json:"call,omitempty"`
		// Skip spares that many calls first.
		Skip  int `json:"skip,omitempty"`
		Times int `json:"times,omitempty"`
	}
	// Release stops the controller for good, deletes every pool, and runs `tenure release`.
	Release struct{}
	// Restart kills the controller. The next starts after For.
	Restart struct{}
	// SecondLeader starts another controller, and ends the first only after For.
	SecondLeader struct{}
	// Outage cuts the controller and every kubelet off from the API server.
	Outage struct{}
	// Lag delays the controller's watches.
	Lag struct {
		By    duration.Value `json:"by"`
		Watch Watch          `json:"watch,omitempty"`
	}
	// Rewind has the watches go back, and deliver old events again.
	Rewind struct {
		By    duration.Value `json:"by"`
		Watch Watch          `json:"watch,omitempty"`
	}
	// MissEvents breaks the watches, and then lists anew.
	MissEvents struct {
		Watch Watch `json:"watch,omitempty"`
	}
	// ClockJump sets the controller's clock forward, or back.
	ClockJump struct {
		By   duration.Value `json:"by"`
		Back bool           `json:"back,omitempty"`
	}
)

// Fate is how a call goes wrong.
type Fate string

// The fates of a call.
const (
	// Fail is an error, and no effect.
	Fail Fate = "Fail"
	// Conflict is the API server's answer to a write that lost a race.
	Conflict Fate = "Conflict"
	// Hang is no effect, and no answer until the call times out.
	Hang Fate = "Hang"
	// Slow is an effect and an answer just before the call would time out.
	Slow Fate = "Slow"
	// Throttle is no effect, and a request to slow down. The API server's has a Retry-After.
	Throttle Fate = "Throttle"
	// LoseReply is an effect, and an error all the same.
	LoseReply Fate = "LoseReply"
	// Refuse is an admission policy's denial of a write to the API server. It leaves other calls alone.
	Refuse Fate = "Refuse"
	// CrashBefore and CrashAfter kill the controller on either side of the effect.
	CrashBefore Fate = "CrashBefore"
	CrashAfter  Fate = "CrashAfter"
)

// Fates lists the fates that any call can meet.
func Fates() []Fate {
	return []Fate{Fail, Conflict, Hang, Slow, Throttle, LoseReply, CrashBefore, CrashAfter}
}

// Calls lists the calls that a fault can strike.
func Calls() []call.Kind {
	return slices.DeleteFunc(slices.Concat(call.OnCluster, call.OnProvider), func(kind call.Kind) bool { return kind == call.Unshield })
}

// Watch names one of the controller's watches. Empty stands for all.
type Watch string

// The watches.
const (
	WatchNodes   Watch = "Nodes"
	WatchPods    Watch = "Pods"
	WatchPools   Watch = "Pools"
	WatchTenures Watch = "Tenures"
	// WatchOthers is PodDisruptionBudgets, storage and the rest.
	WatchOthers Watch = "Others"
)

// Watches lists every watch.
func Watches() []Watch { return []Watch{WatchPools, WatchTenures, WatchNodes, WatchPods, WatchOthers} }
