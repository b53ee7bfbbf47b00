package view

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// daemonMark is cluster-autoscaler's, which controllers such as ExtendedDaemonSet put on their pods.
const daemonMark = "cluster-autoscaler.kubernetes.io/daemonset-pod"

// PerNode reports whether the pod is a daemon. Being tied to one node is not enough, since an operator may tie a database there.
func PerNode(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet" || pod.Annotations[daemonMark] == "true"
}

// DaemonKey names the daemon of which this is a pod. Another controller may have an owner for each node
// or each revision, and a new node gets a pod from only one of them. So its pods are known by what they run.
func (p *Pod) DaemonKey() Key {
	if p.Owner.Kind == "DaemonSet" {
		return Key{p.Namespace, p.Owner.Name}
	}
	labels, first := p.Shape.Labels, ""
	if at := slices.IndexFunc(p.Shape.parts, func(each part) bool { return each.kind == container }); at >= 0 {
		first = p.Shape.parts[at].name
	}
	return Key{p.Namespace, strings.ToLower(cmp.Or(p.Owner.Kind, "Pod")) + "." + cmp.Or(labels["app.kubernetes.io/name"], labels["app"], labels["k8s-app"], first)}
}

// TiedTo names the one node that an unbound pod allows, by its name or its hostname, as a daemon's does. It is empty for any other pod.
func (c *Cluster) TiedTo(pod *Pod) string {
	hostname := pod.Shape.Spec.NodeSelector[corev1.LabelHostname]
	for _, term := range ptr.Deref(requiredNodes(pod.Shape.Spec), corev1.NodeSelector{}).NodeSelectorTerms {
		if name := onlyValue(term.MatchFields, metav1.ObjectNameField); name != "" {
			return name
		}
		hostname = cmp.Or(hostname, onlyValue(term.MatchExpressions, corev1.LabelHostname))
	}
	if hostname == "" {
		return ""
	}
	for _, node := range c.Nodes() {
		if node.Labels[corev1.LabelHostname] == hostname {
			return node.Name
		}
	}
	return ""
}

// onlyValue is the one value that the requirements allow for a key, or "".
func onlyValue(requirements []corev1.NodeSelectorRequirement, key string) string {
	for _, r := range requirements {
		if r.Key == key && r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1 {
			return r.Values[0]
		}
	}
	return ""
}

// untie takes from a bound daemon's rules what ties it to its node. That would keep it from sharing a shape, and from standing for the
// daemon's pod on a new node. A DaemonSet ties by name, and other controllers may do so by hostname.
func untie(spec *corev1.PodSpec, pod *corev1.Pod) {
	if pod.Spec.NodeName == "" || !PerNode(pod) {
		return
	}
	byHostname := pod.Annotations[daemonMark] == "true"
	if _, tied := spec.NodeSelector[corev1.LabelHostname]; tied && byHostname {
		spec.NodeSelector = maps.Clone(spec.NodeSelector)
		delete(spec.NodeSelector, corev1.LabelHostname)
	}
	if required := requiredNodes(spec); required != nil && slices.ContainsFunc(required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return len(term.MatchFields) > 0 || byHostname && onlyValue(term.MatchExpressions, corev1.LabelHostname) != ""
	}) {
		spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
	}
}

// Daemon is a DaemonSet, known from its object, its pods or both; or another controller's daemon, known from its pods.
type Daemon struct {
	Key
	// Shape says where its pods run.
	Shape *Shape
	// Requests are the most that a live pod asks for, since admission often adds to the template's.
	Requests Resources
}

// Daemons lists them by namespace and name.
func (c *Cluster) Daemons() []Daemon {
	live := c.pods.shapes.daemons
	keys := slices.AppendSeq(slices.Collect(maps.Keys(c.daemonTemplates)), maps.Keys(live))
	slices.SortFunc(keys, CompareKeys)
	var daemons []Daemon
	for _, key := range slices.Compact(keys) {
		template := c.daemonTemplates[key]
		daemon := Daemon{Key: key, Shape: template}
		for shape := range live[key] {
			daemon.Requests = daemon.Requests.AtLeast(shape.Fresh)
			if template == nil && (daemon.Shape == nil || bytes.Compare(shape.Key[:], daemon.Shape.Key[:]) < 0) {
				daemon.Shape = shape
			}
		}
		if len(live[key]) == 0 {
			daemon.Requests = template.Fresh
		}
		daemons = append(daemons, daemon)
	}
	return daemons
}

// AtLeast returns the larger amount of each resource.
func (r Resources) AtLeast(other Resources) Resources {
	larger := Resources{max(r.MilliCPU, other.MilliCPU), max(r.Memory, other.Memory), max(r.Pods, other.Pods), maps.Clone(other.Others)}
	if larger.Others == nil {
		larger.Others = r.Others
		return larger
	}
	for name, amount := range r.Others {
		larger.Others[name] = max(amount, other.Others[name])
	}
	return larger
}

// templateShape is the shape of the pods that the DaemonSet's controller would make.
func templateShape(set *appsv1.DaemonSet) *Shape {
	template := set.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = set.Namespace
	for _, key := range []string{
		corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable,
	} {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	}
	// A limit with no request becomes the request when the pod is made.
	for _, container := range slices.Concat(pointersTo(pod.Spec.InitContainers), pointersTo(pod.Spec.Containers)) {
		requests := corev1.ResourceList{}
		maps.Copy(requests, container.Resources.Limits)
		maps.Copy(requests, container.Resources.Requests)
		container.Resources.Requests = requests
	}
	return NewShape(pod)
}

func pointersTo[T any](values []T) []*T {
	pointers := make([]*T, len(values))
	for i := range values {
		pointers[i] = &values[i]
	}
	return pointers
}
