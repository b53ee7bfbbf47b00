package promise

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
)

// Room is owed to a pod's successor. That is made from a template, and is scheduled among the pods as they are at the eviction.

// successorRequests is the more of what the pod and its template ask for.
func (c *observer) successorRequests(pod *corev1.Pod) amounts {
	requests := c.pods.bound[apiserver.KeyOf(pod)].requests
	if template := c.api.TemplateOf(pod); template != nil {
		for i, amount := range requestsOf(&corev1.Pod{Spec: *template}) {
			requests[i] = max(requests[i], amount)
		}
	}
	return requests
}

// neighbourhood has the domains that a pod's required affinity and anti-affinity allow and forbid.
type neighbourhood []domainRule

type domainRule struct {
	key    string
	values []string
	// within means that the node must have one of the values, and otherwise it must have none.
	within bool
}

func (rules neighbourhood) allow(n *node) bool {
	return n.latest() == nil || !slices.ContainsFunc(rules, func(r domainRule) bool { return slices.Contains(r.values, n.latest().Labels[r.key]) != r.within })
}

// neighbourhoodOf leaves out each rule of which the controller could not be sure, or which no order of evictions would meet.
func (c *observer) neighbourhoodOf(pod *corev1.Pod, horizon time.Time) (rules neighbourhood) {
	affinity := pod.Spec.Affinity
	if affinity == nil || c.api.TemplateOf(pod) != nil {
		return nil
	}
	if apart := affinity.PodAntiAffinity; apart != nil {
		for _, term := range apart.RequiredDuringSchedulingIgnoredDuringExecution {
			others := slices.DeleteFunc(c.boundMatches(pod, term), func(other *corev1.Pod) bool { return !active(other) || !c.pods.boundAt(other).Before(horizon) })
			if term.TopologyKey != corev1.LabelHostname {
				rules = append(rules, domainRule{term.TopologyKey, c.domainsOf(others, term.TopologyKey), false})
			}
		}
	}
	if near := affinity.PodAffinity; near != nil && c.pods.leftAt.Before(horizon) {
		for _, term := range near.RequiredDuringSchedulingIgnoredDuringExecution {
			others := c.boundMatches(pod, term)
			// Pods that hold each other to a node stop at once, and none waits for the last wave.
			goesWithIt := func(other *corev1.Pod) bool {
				return other.Spec.NodeName == pod.Spec.NodeName && (toleratesRetirement(other) || other.Spec.Affinity != nil && other.Spec.Affinity.PodAffinity != nil)
			}
			if len(others) > 0 && !slices.ContainsFunc(others, goesWithIt) {
				rules = append(rules, domainRule{term.TopologyKey, c.domainsOf(others, term.TopologyKey), true})
			}
		}
	}
	return rules
}

// boundMatches lists the other pods on nodes that a term finds. It finds none if it reaches beyond the pod's namespace, or is narrowed.
func (c *observer) boundMatches(pod *corev1.Pod, term corev1.PodAffinityTerm) []*corev1.Pod {
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	if err != nil || term.NamespaceSelector != nil || len(term.Namespaces)+len(term.MatchLabelKeys)+len(term.MismatchLabelKeys) > 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.api.Pods.List()), func(other *corev1.Pod) bool {
		return !takesRoom(other) || other.Namespace != pod.Namespace || other.Name == pod.Name || !selector.Matches(labels.Set(other.Labels))
	})
}

func (c *observer) domainsOf(pods []*corev1.Pod, key string) (values []string) {
	for _, pod := range pods {
		if node := c.api.Nodes.Named(pod.Spec.NodeName); node != nil && node.Labels[key] != "" {
			values = append(values, node.Labels[key])
		}
	}
	return values
}
