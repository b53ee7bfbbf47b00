package view

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Rules are a pod's scheduling constraints. Shapes that differ only in their
// labels or requests, as a StatefulSet's do, share one.
type Rules struct {
	// Spec has only the fields that the scheduler's constraints read, and OS. Its selectors include their matchLabelKeys.
	Spec      *corev1.PodSpec
	HostPorts []HostPort
	// Features are those that its node must declare.
	Features []string
	// Ephemeral are the volumes that each pod gets a new one of.
	Ephemeral []EphemeralVolume
	// Unmodelled names what the pod uses and the scheduler model lacks, if anything.
	Unmodelled string
	// Scheduler is empty for the default one.
	Scheduler string

	identity  ShapeKey
	namespace string
	shapes    int
	terms     *Terms
}

// HostPort is a port that a pod takes on its node. An empty IP means every address.
type HostPort struct {
	IP       string
	Protocol corev1.Protocol
	Port     int32
}

// Clashes reports whether one node cannot give out both.
func (p HostPort) Clashes(other HostPort) bool {
	return p.Port == other.Port && p.Protocol == other.Protocol && (p.IP == other.IP || p.IP == "" || other.IP == "")
}

func newRules(pod *corev1.Pod, namespace string) *Rules {
	rules := &Rules{
		namespace: namespace, HostPorts: hostPortsOf(&pod.Spec), Unmodelled: unmodelled(pod), Scheduler: otherScheduler(&pod.Spec),
		Features: requiredFeatures(&pod.Spec), Ephemeral: ephemeralVolumesOf(&pod.Spec),
		Spec: &corev1.PodSpec{
			NodeSelector: pod.Spec.NodeSelector, Affinity: affinityOf(pod), Tolerations: ownTolerations(pod.Spec.Tolerations),
			TopologySpreadConstraints: slices.Clone(pod.Spec.TopologySpreadConstraints), ResourceClaims: pod.Spec.ResourceClaims, OS: pod.Spec.OS,
		},
	}
	untie(rules.Spec, pod)
	for i := range rules.Spec.TopologySpreadConstraints {
		spread := &rules.Spec.TopologySpreadConstraints[i]
		spread.LabelSelector = narrowed(spread.LabelSelector, metav1.LabelSelectorOpIn, spread.MatchLabelKeys, pod.Labels)
	}
	// The protobuf form sorts its maps, and cannot fail for a PodSpec.
	encoded, _ := rules.Spec.Marshal()
	encoded = appendText(appendText(encoded, namespace), rules.Unmodelled)
	if rules.Scheduler != "" {
		encoded = appendText(encoded, rules.Scheduler)
	}
	if len(rules.HostPorts) > 0 {
		encoded = fmt.Append(encoded, rules.HostPorts)
	}
	for _, feature := range rules.Features {
		encoded = appendText(encoded, feature)
	}
	for _, volume := range rules.Ephemeral {
		encoded = volume.appendTo(encoded)
	}
	rules.identity = digest(encoded)
	return rules
}

func affinityOf(pod *corev1.Pod) *corev1.Affinity {
	affinity := pod.Spec.Affinity.DeepCopy()
	if affinity == nil {
		return nil
	}
	narrow := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		for i := range required {
			narrowTerm(&required[i], pod.Labels)
		}
		for i := range preferred {
			narrowTerm(&preferred[i].PodAffinityTerm, pod.Labels)
		}
	}
	if a := affinity.PodAffinity; a != nil {
		narrow(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := affinity.PodAntiAffinity; a != nil {
		narrow(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return affinity
}

func narrowTerm(term *corev1.PodAffinityTerm, labels map[string]string) {
	term.LabelSelector = narrowed(term.LabelSelector, metav1.LabelSelectorOpIn, term.MatchLabelKeys, labels)
	term.LabelSelector = narrowed(term.LabelSelector, metav1.LabelSelectorOpNotIn, term.MismatchLabelKeys, labels)
}

// narrowed adds the pod's own values of some keys to a selector. Newer API servers have done so already, which does no harm.
func narrowed(selector *metav1.LabelSelector, operator metav1.LabelSelectorOperator, keys []string, labels map[string]string) *metav1.LabelSelector {
	if selector == nil || len(keys) == 0 {
		return selector
	}
	selector = selector.DeepCopy()
	for _, key := range keys {
		if value, found := labels[key]; found {
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
		}
	}
	return selector
}

func hostPortsOf(spec *corev1.PodSpec) []HostPort {
	var ports []HostPort
	add := func(container *corev1.Container) {
		for _, port := range container.Ports {
			taken := HostPort{IP: port.HostIP, Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP), Port: port.HostPort}
			if taken.IP == "0.0.0.0" {
				taken.IP = ""
			}
			if spec.HostNetwork {
				// The API server does this for pods, but not for templates.
				taken.Port = cmp.Or(port.HostPort, port.ContainerPort)
			}
			if taken.Port > 0 {
				ports = append(ports, taken)
			}
		}
	}
	for i := range spec.InitContainers {
		if policy := spec.InitContainers[i].RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
			add(&spec.InitContainers[i])
		}
	}
	for i := range spec.Containers {
		add(&spec.Containers[i])
	}
	return ports
}

func unmodelled(pod *corev1.Pod) string {
	spec := &pod.Spec
	if name := otherScheduler(spec); name != "" && beyondRequests(pod) != "" {
		return fmt.Sprintf("%s from the scheduler %q", beyondRequests(pod), name)
	}
	for i := range spec.Volumes {
		// Nothing in the cluster says which nodes can reach such a disk.
		v := &spec.Volumes[i]
		if v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil || v.Cinder != nil || v.RBD != nil || v.ISCSI != nil {
			return fmt.Sprintf("a disk with no PersistentVolumeClaim (volume %q)", v.Name)
		}
	}
	return ""
}

// Terms are the Rules that speak of other pods, parsed.
type Terms struct {
	Affinity, AntiAffinity []Term
	Spread                 []Spread
}

// Term is about the pods that a selector finds in each domain of a topology.
type Term struct {
	*Selector
	TopologyKey string
	// Weight is 0 for a requirement, and from 1 to 100 for a preference.
	Weight int32
}

// Spread is a topology spread constraint.
type Spread struct {
	Term
	MaxSkew, MinDomains          int32
	HonorsAffinity, HonorsTaints bool
}

// Terms parses them once.
func (r *Rules) Terms() *Terms {
	if r.terms != nil {
		return r.terms
	}
	r.terms = &Terms{}
	if affinity := r.Spec.Affinity; affinity != nil {
		if a := affinity.PodAffinity; a != nil {
			r.terms.Affinity = r.parse(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
		}
		if a := affinity.PodAntiAffinity; a != nil {
			r.terms.AntiAffinity = r.parse(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
		}
	}
	for _, constraint := range r.Spec.TopologySpreadConstraints {
		r.terms.Spread = append(r.terms.Spread, r.parseSpread(constraint))
	}
	return r.terms
}

func (r *Rules) parse(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) []Term {
	var terms []Term
	add := func(term corev1.PodAffinityTerm, weight int32) {
		if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
			term.Namespaces = []string{r.namespace}
		}
		terms = append(terms, Term{NewSelector(term.LabelSelector, term.Namespaces, term.NamespaceSelector), term.TopologyKey, weight})
	}
	for _, term := range required {
		add(term, 0)
	}
	for _, term := range preferred {
		add(term.PodAffinityTerm, max(term.Weight, 1))
	}
	return terms
}

// preferredSpreadWeight puts a ScheduleAnyway constraint level with the strongest preferred affinity.
const preferredSpreadWeight = 100

func (r *Rules) parseSpread(constraint corev1.TopologySpreadConstraint) Spread {
	selector := constraint.LabelSelector
	if selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		// Here alone, the scheduler counts no pod for an empty selector.
		selector = nil
	}
	spread := Spread{
		Term:           Term{Selector: NewSelector(selector, []string{r.namespace}, nil), TopologyKey: constraint.TopologyKey},
		MaxSkew:        max(constraint.MaxSkew, 1),
		HonorsAffinity: constraint.NodeAffinityPolicy == nil || *constraint.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor,
		HonorsTaints:   constraint.NodeTaintsPolicy != nil && *constraint.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor,
	}
	if constraint.MinDomains != nil {
		spread.MinDomains = *constraint.MinDomains
	}
	if constraint.WhenUnsatisfiable == corev1.ScheduleAnyway {
		spread.Weight = preferredSpreadWeight
	}
	return spread
}
