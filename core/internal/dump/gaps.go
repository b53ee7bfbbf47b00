package dump

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/manifest"
)

// NoPods is the gap of a dump that has nodes and no pod at all.
const NoPods = "the dump has no pods"

// census gathers the signs that a dump is not the whole cluster.
type census struct {
	nodes, pods, budgets, namespaces int
	// realNodes means that a kubelet wrote a node's status. People who write nodes by hand leave out the system's pods.
	realNodes bool
	// withPods are the namespaces that the dump has pods of, and running those in which an object reports Ready pods.
	withPods, running sets.Set[string]
	mounted           sets.Set[view.Key]
	// claims has each claim's volume.
	claims  map[view.Key]string
	volumes sets.Set[string]
}

func newCensus() census {
	return census{withPods: sets.New[string](), running: sets.New[string](), mounted: sets.New[view.Key](), claims: map[view.Key]string{}, volumes: sets.New[string]()}
}

func (c *census) add(object typed) {
	var ready int32
	switch o := object.(type) {
	case *corev1.Node:
		c.nodes, c.realNodes = c.nodes+1, c.realNodes || o.Status.DaemonEndpoints.KubeletEndpoint.Port != 0
	case *corev1.Pod:
		c.addPod(o)
	case *corev1.Namespace:
		c.namespaces++
	case *corev1.PersistentVolumeClaim:
		c.claims[view.Key{Namespace: o.Namespace, Name: o.Name}] = o.Spec.VolumeName
	case *corev1.PersistentVolume:
		c.volumes.Insert(o.Name)
	case *policyv1.PodDisruptionBudget:
		c.budgets, ready = c.budgets+1, o.Status.CurrentHealthy
	case *appsv1.Deployment:
		ready = o.Status.ReadyReplicas
	case *appsv1.ReplicaSet:
		ready = o.Status.ReadyReplicas
	case *appsv1.StatefulSet:
		ready = o.Status.ReadyReplicas
	case *appsv1.DaemonSet:
		ready = o.Status.NumberReady
	}
	if ready > 0 {
		c.running.Insert(object.GetNamespace())
	}
}

func (c *census) addPod(pod *corev1.Pod) {
	c.pods++
	c.withPods.Insert(pod.Namespace)
	if pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return
	}
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			c.mounted.Insert(view.Key{Namespace: pod.Namespace, Name: claim.ClaimName})
		}
	}
}

func (c *census) gaps(info manifest.ClusterInfo) view.Gaps {
	gaps := view.Gaps{Pods: c.missingPods(info), Claims: map[view.Key]bool{}}
	for key := range c.mounted {
		if volume, found := c.claims[key]; !found || volume != "" && !c.volumes.Has(volume) {
			gaps.Claims[key] = true
		}
	}
	return gaps
}

func (c *census) missingPods(info manifest.ClusterInfo) string {
	system := func(namespace string) bool {
		return namespace == metav1.NamespaceSystem || strings.HasPrefix(namespace, "openshift-")
	}
	having, lacking := sets.List(c.withPods), sets.List(c.running.Difference(c.withPods))
	// Pods beyond those of its own lists come from a second dump, which may well be complete.
	switch onlyInfo := info.Namespaces > 0 && info.Pods >= c.pods; {
	case c.nodes == 0:
		return ""
	case c.pods == 0:
		return NoPods
	case len(lacking) > 0:
		return fmt.Sprintf("the dump lacks the pods of namespace %.63s", lacking[0])
	case onlyInfo && info.CutShort:
		return "the dump was cut short before its last namespaces"
	case onlyInfo && info.AllNamespaces():
		return ""
	case onlyInfo,
		c.realNodes && !slices.ContainsFunc(having, system),
		c.realNodes && len(having) == 1 && c.namespaces == 0:
		return "the dump has the pods of only " + namespacesText(having)
	default:
		return ""
	}
}

func namespacesText(names []string) string {
	if len(names) > 2 {
		return fmt.Sprintf("%d namespaces", len(names))
	}
	return fmt.Sprintf("%.140s", strings.Join(names, " and "))
}

// Warnings says what each gap means for the result, and how to fill it.
func Warnings(gaps view.Gaps) (warnings []string) {
	if gaps.Pods != "" {
		warnings = append(warnings, gaps.Pods+", so no node is consolidated and no saving is given: add the output of kubectl get pods -A -o json")
	}
	if len(gaps.Claims) > 0 {
		first := slices.MinFunc(slices.Collect(maps.Keys(gaps.Claims)), func(a, b view.Key) int { return strings.Compare(a.String(), b.String()) })
		warnings = append(warnings, fmt.Sprintf("the dump lacks claims or volumes that pods mount (%d in all, such as %.320s), "+
			"so only a deadline moves those pods: add the output of kubectl get pvc,pv,sc -A -o json", len(gaps.Claims), first))
	}
	return warnings
}

// budgetWarning is for the one kind of dump that is known to leave budgets out. In any other, the cluster may just have none.
func (c *census) budgetWarning(info manifest.ClusterInfo) []string {
	if info.Namespaces == 0 || c.budgets > 0 {
		return nil
	}
	return []string{"kubectl cluster-info dump leaves out PodDisruptionBudgets, so none blocks a node here: if you have any, add the output of kubectl get pdb -A -o json"}
}
