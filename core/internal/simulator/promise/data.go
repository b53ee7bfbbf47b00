package promise

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// volumeChecker checks that no node ends while it has data to lose.
type volumeChecker struct {
	*observer
	volumes volumeLedger
}

// checkShutDown is for the end of a machine: a pod that is still shutting down may be writing its data.
func (c *volumeChecker) checkShutDown(m *machine, decided time.Time, action string) {
	if c.deadlineReached(m, decided) || c.mayBeDead(m.node, decided) {
		return
	}
	for _, pod := range c.api.PodsOn(m.Node.Name) {
		if pod.DeletionTimestamp == nil || apiserver.Finished(pod) || apiserver.PartOfNode(pod) || toleratesRetirement(pod) {
			continue
		}
		if left := pod.DeletionTimestamp.Sub(c.now()); left > c.leeway() && c.pods.boundAt(pod).Before(decided) {
			c.violated(Data, m.name(), "%s while the node was live and %s had %s left to shut down", action, apiserver.KeyOf(pod), left.Round(time.Second))
		}
	}
}

// checkNotGone is for a write that takes an instance to have been lost.
func (c *Checker) checkNotGone(before, after *v1alpha1.Tenure, by *apiserver.Caller) {
	if before == nil || after == nil {
		return
	}
	lost := func(t *v1alpha1.Tenure) bool {
		return t.Status.TerminatedAt != nil || underway(t) && t.Status.Reason == v1alpha1.Interrupted && t.Status.Notice == nil
	}
	m := c.machines[after.Status.ProviderID]
	if m != nil && after.Status.TerminatedAt == nil && c.mayKnowOfMaintenance(m, by.Horizon) {
		return // checkMaintenance judges it.
	}
	if lost(after) && !lost(before) && m != nil && m.State == providers.Running && m.Up && m.Notice == nil && !m.toldToTerminate && m.node.readyThroughout(by.Horizon) {
		c.violated(Data, m.name(), "it was taken for gone while its instance ran and its kubelet reported")
	}
}

// volumeLedger finds the local volumes of a node without reading every volume.
type volumeLedger struct {
	// byHost holds the names of volumes under each node that they name, or under anyHost if they select nodes another way.
	byHost map[string]view.Set
	claims map[string]view.Key
	// changedAt is when a volume or its claim last changed.
	changedAt map[string]time.Time
}

const anyHost = ""

func newVolumeLedger() volumeLedger {
	return volumeLedger{byHost: map[string]view.Set{}, claims: map[string]view.Key{}, changedAt: map[string]time.Time{}}
}

func (l *volumeLedger) noteVolume(volume *corev1.PersistentVolume, now time.Time) {
	l.changedAt[volume.Name] = now
	for _, host := range hostsOf(volume) {
		if l.byHost[host] == nil {
			l.byHost[host] = view.Set{}
		}
		l.byHost[host].Insert(volume.Name)
	}
}

func (l *volumeLedger) noteClaim(claim *corev1.PersistentVolumeClaim, now time.Time) {
	if name := claim.Spec.VolumeName; name != "" {
		l.claims[name], l.changedAt[name] = apiserver.KeyOf(claim), now
	}
}

func hostsOf(volume *corev1.PersistentVolume) (hosts []string) {
	if volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return nil
	}
	named := false
	for _, term := range volume.Spec.NodeAffinity.Required.NodeSelectorTerms {
		for _, requirement := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			// CSI drivers of local disks name the node under a key of their own, so only the widely shared keys are passed over.
			if requirement.Operator == corev1.NodeSelectorOpIn && requirement.Key != corev1.LabelTopologyZone && requirement.Key != corev1.LabelTopologyRegion {
				hosts = append(hosts, requirement.Values...)
				named = named || requirement.Key == corev1.LabelHostname || requirement.Key == metav1.ObjectNameField
			}
		}
	}
	if !named && (volume.Spec.Local != nil || volume.Spec.HostPath != nil) {
		return []string{anyHost}
	}
	return hosts
}

// dataOn returns a volume whose data would go with the node, and that has been so since before a time.
func (c *volumeChecker) dataOn(object *corev1.Node, before time.Time) string {
	for _, host := range []string{object.Name, object.Labels[corev1.LabelHostname], anyHost} {
		for _, name := range sets.List(c.volumes.byHost[host]) {
			volume := c.api.Volumes.Named(name)
			if volume == nil || !c.volumes.changedAt[name].Before(before) || !c.holdsData(volume) {
				continue
			}
			if here, _ := nodeaffinity.NewLazyErrorNodeSelector(volume.Spec.NodeAffinity.Required).Match(object); here {
				return name
			}
		}
	}
	return ""
}

func (c *volumeChecker) holdsData(volume *corev1.PersistentVolume) bool {
	scratch := func(object metav1.Object) bool { return object.GetAnnotations()[v1alpha1.AnnotationScratch] == "true" }
	if class := c.api.StorageClasses.Named(volume.Spec.StorageClassName); scratch(volume) || class != nil && scratch(class) {
		return false
	}
	claim := c.api.Claims.Get(c.volumes.claims[volume.Name])
	if claim == nil {
		return volume.Status.Phase == corev1.VolumeBound
	}
	ephemeral := slices.ContainsFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == "Pod" })
	return !ephemeral && !scratch(claim) && (volume.Status.Phase == corev1.VolumeBound || volume.Status.Phase == "")
}

// checkLocalData is for the start of a retirement.
func (c *volumeChecker) checkLocalData(tenure *v1alpha1.Tenure, n *node, by *apiserver.Caller) {
	if tenure.Status.Mode != v1alpha1.Graceful || tenure.Status.Action == v1alpha1.Reboot || n.latest() == nil {
		return
	}
	if volume := c.dataOn(n.latest(), by.Horizon); volume != "" {
		c.violated(Data, n.name, "its Graceful retirement (%s) began, though local volume %s is bound", tenure.Status.Reason, volume)
	}
}
