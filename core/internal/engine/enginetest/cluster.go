package enginetest

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/sdk"
)

// PoolName is the name of the one pool.
const PoolName = "general"

// At is a time, counted from when every test begins: noon on a Monday.
func At(d time.Duration) time.Time { return time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC).Add(d) }

// Cluster is one pool, and what runs in it.
type Cluster struct {
	// Pool is the spec in YAML, less its provider and nodeSelector.
	Pool                 string
	Paused, CannotReboot bool
	// Refills means that the instances belong to a group.
	Refills bool
	Nodes   []Node
	Pods    []Pod
	// Budgets gives an app a PodDisruptionBudget, which allows that many disruptions.
	Budgets map[string]int32
}

// Node is a day-old node with 4 CPUs, its instance and its Tenure. Its name is also its provider ID and its boot ID.
type Node struct {
	Name, Zone  string
	Annotations map[string]string
	// Ready is True unless given, and has been so since the test began.
	Ready    corev1.ConditionStatus
	Instance providers.Instance
	Verdicts decision.Verdicts
	Status   v1alpha1.TenureStatus
	Cancel   bool
	// Unmarked leaves off the taint and the cordon that its phase calls for. Attached gives it a volume.
	Unmarked, Attached bool
	Finalizers         []string
	Deleting           bool
}

// Pod is a Ready pod with a grace period of 30 seconds, or a pending one if it has no Node.
type Pod struct {
	Name, Node string
	// App names its controller, and defaults to its own name. Kind defaults to ReplicaSet.
	App, Kind string
	// CPU defaults to 1.
	CPU                              int64
	Annotations                      map[string]string
	Job, Critical, Tolerant, Unready bool
	// GoneBy is set for a pod that is shutting down.
	GoneBy time.Time
}

// Hook is the answer of a single plugin, which is allowed all that the built-in is.
func Hook[V any](verdicts ...V) decision.Hook[V] {
	powers := decision.Powers{AllowForceful: true, AllowHoldNotReady: true}
	return decision.Hook[V]{Answers: []decision.Answer[V]{{By: v1alpha1.Decider{Plugin: "fixed"}, Verdicts: verdicts, Powers: powers}}}
}

// Expires gives a node one expiration verdict.
func Expires(mode v1alpha1.Mode, at time.Duration) decision.Verdicts {
	return decision.Verdicts{Expiration: Hook(sdk.ExpirationVerdict{Mode: sdk.Mode(mode), At: At(at).Unix()})}
}

// Broken gives a node one repair verdict, which is due as the test begins.
func Broken(action sdk.Action, condition string) decision.Verdicts {
	return decision.Verdicts{Repair: Hook(sdk.RepairVerdict{Action: action, Condition: condition, At: At(0).Unix()})}
}

// Retiring is a node that expired, and entered that phase, as the test began. Its grace period is an hour.
func Retiring(name string, phase v1alpha1.Phase, mode v1alpha1.Mode) Node {
	begin := clock.Stamp(At(0))
	status := v1alpha1.TenureStatus{
		Phase: phase, PhaseSince: begin, Reason: v1alpha1.Expired, Action: v1alpha1.Replace, Mode: mode, DueAt: begin,
		Retirement: v1alpha1.Retirement{StartedAt: begin, GracePeriodSeconds: new(int64(3600))},
	}
	if phase != v1alpha1.Replacing {
		status.Retirement.DrainStartedAt = begin
	}
	if mode == v1alpha1.Forceful || mode == v1alpha1.Eventual && phase != v1alpha1.Replacing {
		status.Deadline = clock.Stamp(At(time.Hour))
	}
	return Node{Name: name, Status: status, Verdicts: Expires(mode, 0)}
}

// With returns an edited copy.
func (n Node) With(edit func(*Node)) Node {
	edit(&n)
	return n
}

func meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(At(-24 * time.Hour))}
}

// offering is the only one that the provider has, and what every node is.
func offering(zone string) providers.Offering {
	return providers.Offering{
		InstanceType: "medium", Zone: zone, CapacityType: providers.OnDemand, Price: 1,
		Allocatable: corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("16Gi"), "pods": resource.MustParse("110")},
		Labels:      map[string]string{corev1.LabelInstanceTypeStable: "medium", corev1.LabelTopologyZone: zone, providers.LabelCapacityType: providers.OnDemand},
	}
}

// Object is the Node as the test begins.
func (n Node) Object() *corev1.Node { return n.objects()[0].(*corev1.Node) }

func (n Node) objects() []runtime.Object {
	like := offering(cmp.Or(n.Zone, "east"))
	node := &corev1.Node{ObjectMeta: meta("", n.Name), Spec: corev1.NodeSpec{ProviderID: n.Name}}
	node.Labels, node.Annotations, node.Status.Allocatable = like.Labels, n.Annotations, like.Allocatable
	node.Labels[v1alpha1.LabelPool], node.Status.NodeInfo.BootID = PoolName, n.Name
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: cmp.Or(n.Ready, corev1.ConditionTrue), LastTransitionTime: metav1.NewTime(At(0))}}
	if n.Status.Phase.Underway() && !n.Unmarked {
		view.Marks{Retiring: true, Cordon: n.Status.Phase != v1alpha1.Replacing}.ApplyTo(node)
	}
	if node.Finalizers = n.Finalizers; n.Deleting {
		node.DeletionTimestamp = clock.Stamp(At(0))
	}
	tenure := &v1alpha1.Tenure{ObjectMeta: meta("", "tenure-"+n.Name), Spec: v1alpha1.TenureSpec{Pool: PoolName, Cancel: n.Cancel}, Status: n.Status}
	tenure.Status.NodeName, tenure.Status.NodeUID, tenure.Status.ProviderID, tenure.Status.Zone = n.Name, node.UID, n.Name, like.Zone
	if !n.Attached {
		return []runtime.Object{node, tenure}
	}
	return []runtime.Object{node, tenure, &storagev1.VolumeAttachment{ObjectMeta: meta("", "volume-"+n.Name), Spec: storagev1.VolumeAttachmentSpec{NodeName: n.Name}}}
}

func (p Pod) object() *corev1.Pod {
	app, pod := cmp.Or(p.App, p.Name), &corev1.Pod{ObjectMeta: meta("default", p.Name)}
	pod.Labels, pod.Annotations, pod.DeletionTimestamp = map[string]string{"app": app}, p.Annotations, clock.Stamp(p.GoneBy)
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: cmp.Or(p.Kind, "ReplicaSet"), Name: app, Controller: new(true)}}
	requests := corev1.ResourceList{"cpu": *resource.NewQuantity(cmp.Or(p.CPU, 1), resource.DecimalSI)}
	pod.Spec = corev1.PodSpec{NodeName: p.Node, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}}
	if p.Job {
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
	if p.Critical {
		pod.Spec.PriorityClassName = "system-cluster-critical"
	}
	if p.Tolerant {
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	if p.Node == "" {
		pod.Status.Phase = corev1.PodPending
		return pod
	}
	pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, clock.Stamp(At(0))
	if !p.Unready {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	return pod
}

func (c Cluster) budget(app string) *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: meta("default", app)}
	budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
	status := &budget.Status
	for _, pod := range c.Pods {
		if cmp.Or(pod.App, pod.Name) == app {
			if status.ExpectedPods++; pod.Node != "" && !pod.Unready {
				status.CurrentHealthy++
			}
		}
	}
	status.DisruptionsAllowed, status.DesiredHealthy = c.Budgets[app], status.CurrentHealthy-c.Budgets[app]
	return budget
}
