package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenure-project/tenure/internal/duration"
)

// Kind is a kind of workload.
type Kind string

// The kinds of workload.
const (
	Deployment  Kind = "Deployment"
	StatefulSet Kind = "StatefulSet"
	DaemonSet   Kind = "DaemonSet"
	Job         Kind = "Job"
	CronJob     Kind = "CronJob"
	// Pod is pods that nothing would recreate.
	Pod Kind = "Pod"
)

// Workload is a controller, and the pods that it makes.
type Workload struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	Kind      Kind   `json:"kind,omitempty"`
	// Replicas is, for a job, how many pods each run has.
	Replicas *int `json:"replicas,omitempty"`

	CPU    *Quantity `json:"cpu,omitempty"`
	Memory *Quantity `json:"memory,omitempty"`
	// Requests holds any other resources.
	Requests map[corev1.ResourceName]Quantity `json:"requests,omitempty"`
	Claim    *Claim                           `json:"claim,omitempty"`

	// Pool keeps the pods on that pool's nodes, and has them tolerate the taints that it launches with.
	Pool string `json:"pool,omitempty"`
	// StartOn deals the first pods out to the nodes that match these patterns, in place of the scheduler.
	StartOn                   []string                          `json:"startOn,omitempty"`
	Labels                    map[string]string                 `json:"labels,omitempty"`
	Annotations               map[string]string                 `json:"annotations,omitempty"`
	NodeSelector              map[string]string                 `json:"nodeSelector,omitempty"`
	Tolerations               []corev1.Toleration               `json:"tolerations,omitempty"`
	Affinity                  *corev1.Affinity                  `json:"affinity,omitempty"`
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`
	// SchedulerName is only a name: the one simulated scheduler places every pod.
	SchedulerName string `json:"schedulerName,omitempty"`
	// Gang puts the pods in one scheduling group, of which the scheduler binds all that wait or none.
	Gang bool `json:"gang,omitempty"`
	// RefusedOn has patterns of the nodes that the scheduler refuses the pods, for a cause that Tenure cannot see.
	RefusedOn []string `json:"refusedOn,omitempty"`
	// Critical is the priority class system-cluster-critical.
	Critical bool    `json:"critical,omitempty"`
	Budget   *Budget `json:"budget,omitempty"`
	// SecondBudget covers the same pods, so that the API server refuses to evict them.
	SecondBudget *Budget `json:"secondBudget,omitempty"`
	// Strategy is a Deployment's. OnRestart is what goes wrong when its rollout is restarted.
	Strategy  appsv1.DeploymentStrategyType `json:"strategy,omitempty"`
	OnRestart OnRestart                     `json:"onRestart,omitempty"`
	// Operator keeps a budget that allows nothing over the pods. Unless the kind is StatefulSet, they belong to a custom resource.
	Operator Operator `json:"operator,omitempty"`
	// RefusesTolerations means that an admission webhook lets no toleration be added to the pods.
	RefusesTolerations bool `json:"refusesTolerations,omitempty"`
	// NamespaceGone means that the namespace was deleted by force, so that no eviction reaches the pods.
	NamespaceGone bool `json:"namespaceGone,omitempty"`
	// RunsTenure marks the Deployment in one of whose pods the controller runs.
	RunsTenure bool `json:"runsTenure,omitempty"`

	// Startup is the time from a pod's binding until it is Ready.
	Startup    *duration.Value `json:"startup,omitempty"`
	NeverReady bool            `json:"neverReady,omitempty"`
	// Shutdown is how long a pod takes to stop, if its grace period lets it.
	Shutdown    *duration.Value `json:"shutdown,omitempty"`
	GracePeriod *duration.Value `json:"gracePeriod,omitempty"`

	// Volume gives each pod of a StatefulSet a disk.
	Volume Volume `json:"volume,omitempty"`
	// StorageDriver marks the DaemonSet without which no volume detaches.
	StorageDriver bool `json:"storageDriver,omitempty"`

	// RunFor is how long a job's pod works. One that is interrupted starts again.
	RunFor   duration.Value `json:"runFor,omitempty"`
	Schedule string         `json:"schedule,omitempty"`
	// Trace names a CSV file of sizes or of job runs.
	Trace string `json:"trace,omitempty"`
	// Rows are the trace's.
	Rows []Row `json:"-"`
}

// Claim asks for a driver's devices.
type Claim struct {
	Driver string `json:"driver"`
	// Count is 1 unless given.
	Count int `json:"count,omitempty"`
	// Name makes it one ResourceClaim, for all the pods that give this name. Otherwise each pod gets its own, from a template.
	Name string `json:"name,omitempty"`
}

// ClaimName is that of the workload's ResourceClaim or ResourceClaimTemplate.
func (w *Workload) ClaimName() string { return cmp.Or(w.Claim.Name, w.Name) }

// OnRestart is a way in which the restart of a rollout fails.
type OnRestart string

// The ways to fail.
const (
	// NeverReady means that the new pod never becomes Ready.
	NeverReady OnRestart = "NeverReady"
	// Undone means that something puts the template back.
	Undone OnRestart = "Undone"
	// Refused means that the API server forbids it.
	Refused OnRestart = "Refused"
)

// Operator says what makes an operator let a pod go.
type Operator string

// The kinds of operator.
const (
	// OnCordon loosens its budget while one of its pods is on a cordoned node.
	OnCordon Operator = "OnCordon"
	// OnEviction deletes a pod itself, once its eviction has been asked for.
	OnEviction Operator = "OnEviction"
	// Unmoved lets none go.
	Unmoved Operator = "Never"
)

// Volume is a kind of disk.
type Volume string

// The kinds of disk.
const (
	// Zonal can be attached to any node of its zone.
	Zonal Volume = "Zonal"
	// Local is part of one node, and is lost with it.
	Local Volume = "Local"
	// Scratch is a local disk whose owner has said that it may be lost.
	Scratch Volume = "Scratch"
)

// UnmarshalJSON takes true for Zonal, and false for none.
func (v *Volume) UnmarshalJSON(data []byte) error {
	switch text := strings.Trim(string(data), `"`); text {
	case "true":
		*v = Zonal
	case "false", "null":
		*v = ""
	default:
		*v = Volume(text)
	}
	return nil
}

// Quantity is an amount of a resource.
type Quantity struct{ resource.Quantity }

// UnmarshalJSON says in plain words what is allowed.
func (q *Quantity) UnmarshalJSON(data []byte) error {
	if q.Quantity.UnmarshalJSON(data) != nil {
		return fmt.Errorf("%.40s is not an amount: write it like 2, 500m, 512Mi or 4Gi", strings.Trim(string(data), `"`))
	}
	return nil
}

// KindOrDefault is the kind, which is Deployment unless another is given.
func (w *Workload) KindOrDefault() Kind { return cmp.Or(w.Kind, Deployment) }

// Size is how many pods there are at first, or in each run of a job.
func (w *Workload) Size() int {
	if w.Replicas == nil {
		return 1
	}
	return *w.Replicas
}

// ID is the namespace and the name.
func (w *Workload) ID() string { return w.namespace() + "/" + w.Name }

func (w *Workload) namespace() string { return cmp.Or(w.Namespace, metav1.NamespaceDefault) }

// appLabel holds the workload's name, for budgets and affinities to select.
const appLabel = "app"

func (w *Workload) podLabels() map[string]string {
	return Merged(map[string]string{appLabel: w.Name}, w.Labels)
}

// Template is what the workload's pods have in common.
func (s *Scenario) Template(w *Workload) *corev1.Pod {
	requests := corev1.ResourceList{}
	for name, amount := range w.Requests {
		requests[name] = amount.Quantity
	}
	if w.CPU != nil {
		requests[corev1.ResourceCPU] = w.CPU.Quantity
	}
	if w.Memory != nil {
		requests[corev1.ResourceMemory] = w.Memory.Quantity
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace(), Labels: w.podLabels(), Annotations: w.Annotations},
		Spec: corev1.PodSpec{
			Containers:   []corev1.Container{{Name: "main", Resources: corev1.ResourceRequirements{Requests: requests}}},
			NodeSelector: w.NodeSelector, Affinity: w.Affinity, TopologySpreadConstraints: w.TopologySpreadConstraints,
			Tolerations:                   append([]corev1.Toleration(nil), w.Tolerations...),
			TerminationGracePeriodSeconds: new(int64(Or(w.GracePeriod, corev1.DefaultTerminationGracePeriodSeconds*time.Second).Seconds())),
		},
	}
	if pod.Spec.SchedulerName = w.SchedulerName; w.Gang {
		pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new(w.Name)}
	}
	if w.Kind == Job || w.Kind == CronJob {
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
	if w.Claim != nil && w.Claim.Name != "" {
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "devices", ResourceClaimName: new(w.ClaimName())}}
	} else if w.Claim != nil {
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "devices", ResourceClaimTemplateName: new(w.ClaimName())}}
	}
	if w.Critical {
		pod.Spec.PriorityClassName, pod.Spec.Priority = "system-cluster-critical", new(int32(2_000_000_000))
	}
	if pool, found := s.Pool(w.Pool); found && w.Pool != "" {
		pod.Spec.NodeSelector = Merged(pool.MemberLabels(), w.NodeSelector)
		if pool.Launch != nil {
			for _, taint := range pool.Launch.Taints {
				pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists})
			}
		}
	}
	return pod
}

// DisruptionBudgets lists the workload's.
func (w *Workload) DisruptionBudgets() (budgets []*policyv1.PodDisruptionBudget) {
	if w.Operator != "" {
		budgets = append(budgets, w.disruptionBudget(w.Name, &Budget{MaxUnavailable: new(intstr.FromInt32(0))}))
	}
	if w.Budget != nil {
		budgets = append(budgets, w.disruptionBudget(w.Name, w.Budget))
	}
	if w.SecondBudget != nil {
		budgets = append(budgets, w.disruptionBudget(w.Name+secondBudgetSuffix, w.SecondBudget))
	}
	return budgets
}

const secondBudgetSuffix = "-second"

func (w *Workload) disruptionBudget(name string, spec *Budget) *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace(), Name: name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: spec.MinAvailable, MaxUnavailable: spec.MaxUnavailable,
			Selector: &metav1.LabelSelector{MatchLabels: w.podLabels()},
		},
	}
	if spec.AlwaysAllowUnready {
		budget.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	}
	return budget
}

// Merged returns a new map of all the entries, of which later ones win.
func Merged(layers ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}
