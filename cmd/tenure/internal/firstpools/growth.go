package firstpools

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/internal/manifest"
	"github.com/tenure-project/tenure/internal/nodelabels"
	"github.com/tenure-project/tenure/internal/textfile"
)

// workloads is what decides whether a group that sheds nodes would get them back. Objects that cannot be read add nothing: plan names their faults.
type workloads struct {
	// autoscaler means that cluster-autoscaler may run, and discovers that it finds groups by the tag that EKS gives each of its own.
	autoscaler, discovers bool
	// karpenter means that Karpenter runs, and openNodePool that a NodePool takes any pod.
	karpenter, openNodePool bool
	// pods has, by node, those that may need a certain zone.
	pods map[string][]zonalPod
	// zonal says of each bound claim whether only some nodes can reach its volume.
	zonal map[types.NamespacedName]bool
	// controlPlane has the nodes that run the API server or etcd as static pods.
	controlPlane sets.Set[string]
}

type zonalPod struct {
	types.NamespacedName
	claims []string
	// hasRule means that it requires a zone, or a spread or an affinity over zones.
	hasRule bool
}

func (w *workloads) add(object metav1.Object) {
	switch o := object.(type) {
	case *corev1.Pod:
		w.addPod(o)
	case *appsv1.Deployment:
		if o.Spec.Replicas == nil || *o.Spec.Replicas > 0 {
			w.karpenter = w.karpenter || o.Name == "karpenter" || o.Labels["app.kubernetes.io/name"] == "karpenter"
			w.noteAutoscaler(o.Name, o.Spec.Template.Spec)
		}
	}
}

func (w *workloads) noteAutoscaler(name string, spec corev1.PodSpec) {
	if !nodelabels.NamesAutoscaler(name) {
		return
	}
	w.autoscaler = true
	for _, container := range spec.Containers {
		line := strings.Join(slices.Concat(container.Command, container.Args), " ")
		w.discovers = w.discovers || strings.Contains(line, "--node-group-auto-discovery") && strings.Contains(line, "k8s.io/cluster-autoscaler/")
	}
}

func (w *workloads) addVolume(object manifest.Object) {
	var volume corev1.PersistentVolume
	if json.Unmarshal(object.JSON, &volume) == nil && volume.Spec.ClaimRef != nil {
		w.zonal[types.NamespacedName{Namespace: volume.Spec.ClaimRef.Namespace, Name: volume.Spec.ClaimRef.Name}] = volume.Spec.NodeAffinity != nil
	}
}

func (w *workloads) addPod(pod *corev1.Pod) {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return
	}
	w.karpenter = w.karpenter || pod.Labels["app.kubernetes.io/name"] == "karpenter"
	w.noteAutoscaler(pod.Name, pod.Spec)
	if node := pod.Spec.NodeName; pod.Namespace == metav1.NamespaceSystem && (pod.Name == "kube-apiserver-"+node || pod.Name == "etcd-"+node) {
		w.controlPlane.Insert(node)
	}
	found := zonalPod{NamespacedName: types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, hasRule: slices.ContainsFunc(requiredKeys(pod.Spec), isZone)}
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			found.claims = append(found.claims, claim.ClaimName)
		}
	}
	if found.hasRule || len(found.claims) > 0 {
		w.pods[pod.Spec.NodeName] = append(w.pods[pod.Spec.NodeName], found)
	}
}

func isZone(key string) bool { return strings.HasSuffix(key, "/zone") }

// requiredKeys lists the node labels that the pod's hard rules are about.
func requiredKeys(spec corev1.PodSpec) []string {
	keys := sets.KeySet(spec.NodeSelector).UnsortedList()
	for _, spread := range spec.TopologySpreadConstraints {
		if spread.WhenUnsatisfiable != corev1.ScheduleAnyway {
			keys = append(keys, spread.TopologyKey)
		}
	}
	if spec.Affinity == nil {
		return keys
	}
	var terms []corev1.PodAffinityTerm
	if affinity := spec.Affinity.PodAffinity; affinity != nil {
		terms = affinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if affinity := spec.Affinity.PodAntiAffinity; affinity != nil {
		terms = slices.Concat(terms, affinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	for _, term := range terms {
		keys = append(keys, term.TopologyKey)
	}
	if affinity := spec.Affinity.NodeAffinity; affinity != nil && affinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			for _, requirement := range term.MatchExpressions {
				keys = append(keys, requirement.Key)
			}
		}
	}
	return keys
}

// podBoundToAZone names a pod of a group with several zones that needs a certain one, if there is such a pod.
func (w *workloads) podBoundToAZone(g *group) string {
	if !slices.ContainsFunc(g.nodes, func(n node) bool {
		return n.labels[corev1.LabelTopologyZone] != g.nodes[0].labels[corev1.LabelTopologyZone]
	}) {
		return ""
	}
	// A pod that has no node yet may be meant for this group.
	for _, n := range append(slices.Clip(g.nodes), node{}) {
		for _, pod := range w.pods[n.name] {
			isZonal := func(claim string) bool {
				// A running pod has a volume, so the dump has left it out. Most are zonal.
				zonal, known := w.zonal[types.NamespacedName{Namespace: pod.Namespace, Name: claim}]
				return zonal || !known && n.name != ""
			}
			if pod.hasRule || slices.ContainsFunc(pod.claims, isZonal) {
				return pod.String()
			}
		}
	}
	return ""
}

// takesAnyPod reports whether none of the taints keeps pods out.
func takesAnyPod(taints []corev1.Taint) bool {
	return !slices.ContainsFunc(taints, func(taint corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule })
}

// karpenterLaunches reports whether Karpenter, or Auto Mode, would launch for the pods that a group would be raised for.
func (in *Input) karpenterLaunches() bool {
	// With no node to show its taints, it may take any pod.
	unseen := in.workloads.karpenter
	for _, n := range in.nodes {
		if n.labels.Has(karpenterapi.LabelNodePool) {
			if unseen = false; takesAnyPod(n.taints) {
				return true
			}
		}
	}
	return unseen || in.workloads.openNodePool
}

// growth says who gives a group its nodes back. Its pool consolidates only if somebody surely does.
type growth struct {
	// Launch means that the pool raises the group, and Autoscaler that cluster-autoscaler does.
	Launch, Autoscaler bool
	// Doubt says why the group might not grow back, and is empty if it would.
	Doubt string
}

func bootsSlowly(n node) bool {
	return strings.Contains(nodelabels.InstanceType(n.labels), ".metal") || nodelabels.Windows(n.labels)
}

func (in *Input) growthOf(g *group) growth {
	switch {
	case in.workloads.discovers && g.label == nodelabels.EKSGroup:
		return growth{Autoscaler: true}
	case in.workloads.autoscaler:
		return growth{Doubt: "cluster-autoscaler runs, but may not manage this group"}
	case !g.onAWS():
		return growth{Doubt: "nothing is known to grow this group"}
	case g.guessed:
		return growth{Doubt: "no label says that these nodes are in an Auto Scaling group (if they are, run init with --group-label " + g.label + ")"}
	case in.karpenterLaunches():
		return growth{Doubt: "Karpenter launches for pending pods, and nothing grows this group"}
	case in.unseen != "":
		return growth{Doubt: in.unseen + ", so another autoscaler may run unseen, and the pool does not launch"}
	}
	if slices.ContainsFunc(g.nodes, bootsSlowly) {
		return growth{Launch: true, Doubt: "bare metal and Windows nodes may take longer to join than the controller's --launch-timeout allows"}
	}
	if pod := in.workloads.podBoundToAZone(g); pod != "" {
		return growth{Launch: true, Doubt: textfile.Safe(fmt.Sprintf("this group picks each new node's zone, so it is not raised for a pod that needs a certain one, such as %.320s", pod))}
	}
	return growth{Launch: true}
}
