// Package call describes, as plain data, each call that the engine can make on the API server or a provider.
// Its Ledger paces them, and a driver makes them.
package call

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/request"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Kind names the method of a Cluster or a Provider.
type Kind string

// The calls on a Cluster, then those on a Provider.
const (
	SaveTenure     Kind = "SaveTenure"
	ReadTenure     Kind = "ReadTenure"
	DeleteTenure   Kind = "DeleteTenure"
	SavePoolStatus Kind = "SavePoolStatus"
	EditNode       Kind = "EditNode"
	DeleteNode     Kind = "DeleteNode"
	ReadPods       Kind = "ReadPods"
	EvictPod       Kind = "EvictPod"
	DeletePod      Kind = "DeletePod"
	SteerPod       Kind = "SteerPod"

	CreateJob      Kind = "CreateJob"
	StartJob       Kind = "StartJob"
	ReadJob        Kind = "ReadJob"
	StopJob        Kind = "StopJob"
	RestartRollout Kind = "RestartRollout"

	Describe  Kind = "Describe"
	Instances Kind = "Instances"
	Launch    Kind = "Launch"
	Find      Kind = "Find"
	Reboot    Kind = "Reboot"
	Terminate Kind = "Terminate"
	Unshield  Kind = "Unshield"
)

// Disrupts reports whether such a call takes a pod or a machine out of service, as a gate's Job may.
func (k Kind) Disrupts() bool {
	return k == CreateJob || k == StartJob || k == EvictPod || k == DeletePod || k == RestartRollout || k == Reboot || k == Terminate || k == DeleteNode
}

// Key names a call, so that only one like it is under way and each backs off by itself.
type Key struct {
	Kind Kind
	// Subject names the Tenure, node, pod, pool or instance.
	Subject string
	// Variant tells apart calls on one subject that must not wait for each other.
	Variant string
}

// Call is one call, with its arguments. A driver makes it once, on any goroutine and with a
// timeout, and hands its Result to the engine. Nothing may change what it points to.
type Call struct {
	Key
	Class Class
	// Provider is set when the call is a provider's.
	Provider string
	// Rest is the least time between one that succeeded and the next.
	Rest time.Duration
	// MaxBackOff is the longest wait after a failure, if not the usual.
	MaxBackOff time.Duration
	// For names the Tenure that the call carries out, if any.
	For string
	// Timed means that the Tenure's deadline is running. Such a node may always have one call of each kind under
	// way, beyond the caps. Otherwise other nodes' calls could use up its time, and its pods would be forced.
	Timed bool
	// ExpectsDenial marks an eviction that a budget forbids, or that asks an operator to move its pod. A webhook's denial of it is no fault.
	ExpectsDenial bool

	// Each kind has those of the following that its method takes. Do shows which.
	Tenure       *v1alpha1.Tenure
	TenurePool   *v1alpha1.TenurePool
	Pod          view.Key
	UID          types.UID
	Edit         NodeEdit
	GraceSeconds int64
	Tolerations  []corev1.Toleration
	Deployment   *view.Deployment
	MovedFrom    string
	Pool         providers.Pool
	Node         providers.Node
	Nodes        []providers.Node
	Request      *providers.LaunchRequest
	Shrink       bool
	Job          *JobRequest
}

// For returns a call, without its arguments, that carries out what the named Tenure's status says.
func For(tenure string, status *v1alpha1.TenureStatus, key Key) Call {
	return Call{Key: key, Class: ClassOf(status), For: tenure, Timed: status.Deadline != nil && status.Phase != v1alpha1.Retired}
}

// Result is what came of a call. Only the field that its kind returns is set.
type Result struct {
	Key
	Err error
	// Took is how long the call took. The driver sets it.
	Took time.Duration

	Tenure      *v1alpha1.Tenure
	TenurePool  *v1alpha1.TenurePool
	Node        *corev1.Node
	Pods        []*view.Pod
	Deployment  *view.Deployment
	Description providers.Description
	Instance    providers.Instance
	Instances   []providers.Instance
	// Shifts is nil if the provider was not asked for them.
	Shifts *Shifts
	Job    Job
}

// Shifts is a provider's word on zonal shifts. It comes with a poll of instances, but apart from that poll's error,
// since a zone in trouble may be the cause of that.
type Shifts struct {
	InEffect []providers.ZonalShift
	Err      error
}

// Refused reports whether the API server would give the same answer again.
func Refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// NodeEdit is a change to a Node. It is applied to a fresh read, so it undoes nobody else's.
type NodeEdit struct {
	// Marks replace Tenure's own, unless nil.
	Marks *view.Marks
	// Labels are added where the node has none of that key, once DropLabels are gone.
	Labels                      map[string]string
	DropLabels, DropAnnotations []string
	// DropRebootFrom removes the request for a reboot from that boot ID, if the node still has it.
	DropRebootFrom string
	// OutOfService adds the taint that has Kubernetes detach volumes by force.
	OutOfService bool
}

// Apply makes the change.
func (e NodeEdit) Apply(node *corev1.Node) {
	if e.Marks != nil {
		e.Marks.ApplyTo(node)
	}
	for _, key := range e.DropLabels {
		delete(node.Labels, key)
	}
	if len(e.Labels) > 0 {
		all := maps.Clone(e.Labels)
		maps.Copy(all, node.Labels)
		node.Labels = all
	}
	for _, key := range e.DropAnnotations {
		delete(node.Annotations, key)
	}
	if e.DropRebootFrom != "" {
		request.DropReboot(node.Annotations, e.DropRebootFrom)
	}
	if e.OutOfService {
		taint := corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute}
		node.Spec.Taints = append(slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool { return t.MatchTaint(&taint) }), taint)
	}
}
