package dump

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/manifest"
	"github.com/tenure-project/tenure/internal/podcensus"
)

// NoPods is the gap of a dump that has nodes and no pod at all.
const NoPods = podcensus.NoPods

// census gathers the signs that a dump is not the whole cluster.
type census struct {
	pods    *podcensus.Census
	budgets int
	nodes   sets.Set[string]
	// bound counts the unfinished pods on each node.
	bound   map[string]int
	mounted sets.Set[view.Key]
	// claims has each claim's volume.
	claims  map[view.Key]string
	volumes sets.Set[string]
}

func newCensus() census {
	return census{
		pods: podcensus.New(), nodes: sets.New[string](), bound: map[string]int{},
		mounted: sets.New[view.Key](), claims: map[view.Key]string{}, volumes: sets.New[string](),
	}
}

func (c *census) add(object typed) {
	c.pods.Add(object)
	switch o := object.(type) {
	case *corev1.Node:
		c.nodes.Insert(o.Name)
	case *corev1.Pod:
		c.addPod(o)
	case *corev1.PersistentVolumeClaim:
		c.claims[view.Key{Namespace: o.Namespace, Name: o.Name}] = o.Spec.VolumeName
	case *corev1.PersistentVolume:
		c.volumes.Insert(o.Name)
	case *policyv1.PodDisruptionBudget:
		c.budgets++
	}
}

func (c *census) addPod(pod *corev1.Pod) {
	if pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return
	}
	c.bound[pod.Spec.NodeName]++
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			c.mounted.Insert(view.Key{Namespace: pod.Namespace, Name: claim.ClaimName})
		}
	}
}

func (c *census) gaps(info manifest.ClusterInfo) view.Gaps {
	gaps := view.Gaps{Pods: c.pods.Missing(info), Claims: map[view.Key]bool{}}
	for key := range c.mounted {
		if volume, found := c.claims[key]; !found || volume != "" && !c.volumes.Has(volume) {
			gaps.Claims[key] = true
		}
	}
	return gaps
}

// strays counts the pods whose nodes are missing. With no nodes at all, the dump is only a load.
func (c *census) strays() (pods int) {
	for node, bound := range c.bound {
		if len(c.nodes) > 0 && !c.nodes.Has(node) {
			pods += bound
		}
	}
	return pods
}

// StrayWarning says that so many pods are left out of a plan or a run.
func StrayWarning(what string, pods int) []string {
	if pods == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the %s leaves out %d of the pods, whose nodes are not in the dump: add the output of kubectl get nodes -o json", what, pods)}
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
