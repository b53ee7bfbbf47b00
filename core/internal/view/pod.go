package view

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// Pod is what Tenure needs of a pod. All that decides where it may run is in its Shape, which pods share.
type Pod struct {
	// What a pass over every pod reads comes first, in few cache lines.
	Shape *Shape
	Phase corev1.PodPhase
	// GoneBy is the deletionTimestamp: the end of a terminating pod's grace period.
	GoneBy   time.Time
	Priority int32
	Critical bool
	Ready    bool
	Gated    bool
	Mirror   bool
	// Expected means that it is not in the view, and stands for a successor that is yet to be made.
	Expected bool
	// perNode means that its controller runs one on each node, and does not make it again elsewhere.
	perNode bool
	// ForGate means that it belongs to the Job of a gate of the node that it is on. It must not hold up the retirement that it serves.
	ForGate bool
	// RunsToCompletion means that its restartPolicy is Never or OnFailure, so an eviction throws its work away.
	RunsToCompletion bool
	// AtWork means that such a pod has begun. Its init containers may be the steps of the job.
	AtWork bool
	// Gang is nil for a pod that is scheduled by itself.
	Gang *Gang
	// Owner is the pod's controller, if it has one.
	Owner       Owner
	Annotations map[string]string
	Key
	// Node is empty until the pod is bound.
	Node string
	// Claims names the pod's PersistentVolumeClaims, those of ephemeral volumes too.
	Claims []string
	// MadeClaims names the ResourceClaims that were made for the pod, and end with it.
	MadeClaims []corev1.PodResourceClaimStatus

	// OwnerGroup is the API group of its controller, if that is a custom resource.
	OwnerGroup string
	// OwnerIdentity is set with Owner. The pods of one controller share it.
	OwnerIdentity unique.Handle[OwnerIdentity]
	UID           types.UID
	Version       Version
	// ranOn is the operating system of the pod that an Expected one succeeds.
	ranOn string
	// Nominated is the node on which the scheduler is making room for it.
	Nominated string
	// Refusal is set for an unbound pod that its scheduler has not taken.
	Refusal *SchedulerRefusal
	// Reservations are those that an unbound pod has been given a toleration for, oldest first. Its Shape leaves these out.
	Reservations []Reservation
	CreatedAt    time.Time
	StartedAt    time.Time
	// Startup is how long it took to become Ready, or zero if that is not known.
	Startup time.Duration
	// Grace is the pod's termination grace period.
	Grace time.Duration
}

// Owner names a controller in the pod's namespace.
type Owner struct{ Kind, Name string }

// OwnerIdentity is what else an Event needs to name a controller.
type OwnerIdentity struct {
	APIVersion string
	UID        types.UID
}

const criticalPriority = 2_000_000_000

// longestStartup tells a slow start from a later recovery, which resets the time of the Ready condition too.
const longestStartup = 2 * time.Hour

// NewPod makes the compact form. It reads nothing else, so it may run on any goroutine.
func NewPod(pod *corev1.Pod) *Pod { return NewPodOfShape(pod, NewShape(pod)) }

// NewPodOfShape spares a caller that knows the pod's shape most of NewPod's work. The shape may be another view's.
func NewPodOfShape(pod *corev1.Pod, shape *Shape) *Pod {
	p := &Pod{
		Key: Key{pod.Namespace, pod.Name}, UID: pod.UID, Version: versionOf(pod.ResourceVersion),
		Node: pod.Spec.NodeName, Nominated: pod.Status.NominatedNodeName, Shape: shape, Annotations: pod.Annotations,
		Phase: pod.Status.Phase, CreatedAt: pod.CreationTimestamp.UTC(), StartedAt: TimeOf(pod.Status.StartTime),
		GoneBy: TimeOf(pod.DeletionTimestamp), Grace: corev1.DefaultTerminationGracePeriodSeconds * time.Second,
		Reservations:     reservationsOf(pod),
		Gated:            len(pod.Spec.SchedulingGates) > 0,
		RunsToCompletion: pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure,
	}
	p.AtWork = p.RunsToCompletion && (p.Phase == corev1.PodRunning || p.Phase == corev1.PodPending &&
		slices.ContainsFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Running != nil }))
	p.Namespace = cmp.Or(p.Namespace, metav1.NamespaceDefault)
	if _, found := pod.Annotations[corev1.LastAppliedConfigAnnotation]; found {
		// It holds the whole pod over again.
		p.Annotations = maps.Clone(pod.Annotations)
		delete(p.Annotations, corev1.LastAppliedConfigAnnotation)
	}
	_, p.Mirror = pod.Annotations[corev1.MirrorPodAnnotationKey]
	p.perNode, p.Refusal, p.Gang = PerNode(pod), refusalOf(pod), gangOf(pod, p.Namespace)
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		p.Owner, p.OwnerIdentity = Owner{owner.Kind, owner.Name}, unique.Make(OwnerIdentity{owner.APIVersion, owner.UID})
		// A custom resource's group must have a dot, and that of no built-in controller of pods has one.
		if group, _, _ := strings.Cut(owner.APIVersion, "/"); strings.Contains(group, ".") {
			p.OwnerGroup = group
		}
	}
	p.ForGate = p.Owner.Kind == "Job" && p.Node != "" && pod.Annotations[v1alpha1.AnnotationGateNode] == p.Node
	if seconds := pod.Spec.TerminationGracePeriodSeconds; seconds != nil {
		p.Grace = time.Duration(min(*seconds, 1<<31)) * time.Second
	}
	p.Priority, p.MadeClaims = helpers.PodPriority(pod), madeClaimsOf(pod)
	class := pod.Spec.PriorityClassName
	p.Critical = p.Priority >= criticalPriority || class == "system-cluster-critical" || class == "system-node-critical"
	for _, condition := range pod.Status.Conditions {
		if condition.Type != corev1.PodReady || condition.Status != corev1.ConditionTrue {
			continue
		}
		p.Ready = true
		if took := condition.LastTransitionTime.Sub(p.StartedAt); took > 0 && took <= longestStartup {
			p.Startup = took
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			p.Claims = append(p.Claims, claim.ClaimName)
		} else if volume.Ephemeral != nil {
			p.Claims = append(p.Claims, ephemeral.VolumeClaimName(pod, &volume))
		}
	}
	return p
}

// Finished reports whether the pod has ended, and so takes no room.
func (p *Pod) Finished() bool { return p.Phase == corev1.PodSucceeded || p.Phase == corev1.PodFailed }

// Terminating reports whether the pod has been deleted and is shutting down.
func (p *Pod) Terminating() bool { return !p.GoneBy.IsZero() }

// Daemon reports whether a DaemonSet owns the pod, or another controller that runs one on each node.
func (p *Pod) Daemon() bool { return p.perNode }

// Workload reports whether the pod runs, or waits to, and is not part of its node.
func (p *Pod) Workload() bool { return !p.Finished() && !p.Daemon() && !p.Mirror && !p.ForGate }

// Movable reports whether the pod would need room elsewhere if its node went.
func (p *Pod) Movable() bool { return p.Workload() && !p.Terminating() }

// Pending reports whether the pod waits for a node, and could take one.
func (p *Pod) Pending() bool { return p.Node == "" && p.Movable() && !p.Gated }
