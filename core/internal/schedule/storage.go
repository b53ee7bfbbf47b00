package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	volumehelper "k8s.io/component-helpers/storage/volume"

	"github.com/tenure-project/tenure/core/internal/view"
)

// volumeBinder works out where a pod's claims let it run, as the scheduler's VolumeBinding plugin does.
type volumeBinder struct {
	cluster    *view.Cluster
	predicates *predicateCache
	// Both are nil until first used.
	claimUsers map[view.Key]int
	unclaimed  []*corev1.PersistentVolume
	// So are these.
	supplies map[string]*supply
	taken    map[*corev1.PersistentVolume]takenVolume
}

// volume is one that a CSI driver attaches to a node.
type volume struct{ driver, handle string }

// storage is what a pod's claims ask of a node.
type storage struct {
	predicates    []*predicate
	volumes       []volume
	wanted        []wantedVolume
	unschedulable *unschedulable
	// claims is nil unless it has resource claims that are yet to be allocated.
	claims *claims
}

func (s storage) appendTo(encoded []byte) []byte {
	for _, t := range s.predicates {
		encoded = fmt.Append(encoded, t.number, " ")
	}
	for _, v := range s.volumes {
		encoded = fmt.Append(encoded, v.driver, " ")
	}
	if s.claims != nil {
		encoded = append(encoded, s.claims.id...)
	}
	for _, w := range s.wanted {
		encoded = fmt.Append(encoded, "supply", w.number, " ")
	}
	if s.unschedulable != nil {
		encoded = append(encoded, s.unschedulable.why...)
	}
	return encoded
}

func (s *storage) require(t *predicate) {
	if t != nil && !slices.Contains(s.predicates, t) {
		s.predicates = append(s.predicates, t)
	}
}

func (s *storage) refuse(claim, why string) {
	s.unschedulable = cmp.Or(s.unschedulable, &unschedulable{NoFit, fmt.Sprintf("its PersistentVolumeClaim %q %s", claim, why)})
}

const aboutVolumes = "where its volumes can be"

// migratedDrivers are the CSI drivers that serve the in-tree provisioners.
var migratedDrivers = map[string]string{
	"kubernetes.io/aws-ebs": ebsDriver, "kubernetes.io/gce-pd": gceDriver, "kubernetes.io/azure-disk": azureDriver,
}

const (
	ebsDriver   = "ebs.csi.aws.com"
	gceDriver   = "pd.csi.storage.gke.io"
	azureDriver = "disk.csi.azure.com"
)

// storageOf says what the pod needs, or if it is running, what its successor does. That has these ephemeral volumes.
func (b *volumeBinder) storageOf(pod *view.Pod, ephemeral []view.EphemeralVolume) storage {
	var s storage
	claims, running := b.requireEphemeral(&s, pod, ephemeral), pod.Node != ""
	s.volumes = append(s.volumes, b.attachedBy(pod.Namespace, claims)...)
	for _, name := range claims {
		claim := b.cluster.Claims[view.Key{Namespace: pod.Namespace, Name: name}]
		switch {
		case running && (claim == nil || b.cluster.Volumes[claim.Spec.VolumeName] == nil):
			s.require(b.presentZone(pod))
		case claim == nil:
			s.refuse(name, "does not exist")
		case running && ownedByPod(claim):
			// The claim goes with its pod, and the next pod gets a new one.
			s.require(b.provisionable(b.classOfClaim(claim), nil))
		case claim.DeletionTimestamp != nil:
			s.refuse(name, "is being deleted")
		case !running && slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) && b.inUse(pod.Namespace, name):
			s.refuse(name, "is ReadWriteOncePod, and another pod has it")
		case claim.Spec.VolumeName != "":
			b.requireBound(&s, claim)
		default:
			b.requireUnbound(&s, claim)
		}
	}
	return s
}

func ownedByPod(claim *corev1.PersistentVolumeClaim) bool {
	owner := metav1.GetControllerOfNoCopy(claim)
	return owner != nil && owner.Kind == "Pod"
}

// presentZone holds a pod to its zone. That is as far as most volumes reach, and a dump often leaves them out.
func (b *volumeBinder) presentZone(pod *view.Pod) *predicate {
	node := b.cluster.Node(pod.Node)
	if node == nil || node.Zone() == "" {
		return nil
	}
	return b.predicates.forSelector(aboutVolumes, map[string]string{corev1.LabelTopologyZone: node.Zone()}, nil)
}

func (b *volumeBinder) inUse(namespace, claim string) bool {
	if b.claimUsers == nil {
		b.claimUsers = map[view.Key]int{}
		for _, node := range b.cluster.Nodes() {
			for _, pod := range b.cluster.PodsOn(node.Name) {
				b.countClaims(pod, pod.Count())
			}
		}
	}
	return b.claimUsers[view.Key{Namespace: namespace, Name: claim}] > 0
}

func (b *volumeBinder) countClaims(pod *view.Pod, change view.PodCount) {
	for _, name := range pod.Claims {
		b.claimUsers[view.Key{Namespace: pod.Namespace, Name: name}] += int(change.All)
	}
}

func (b *volumeBinder) requireBound(s *storage, claim *corev1.PersistentVolumeClaim) {
	pv := b.cluster.Volumes[claim.Spec.VolumeName]
	if pv == nil {
		s.refuse(claim.Name, fmt.Sprintf("is bound to %q, which does not exist", claim.Spec.VolumeName))
		return
	}
	s.require(b.affinityPredicate(nodeAffinityOf(pv)))
	for _, key := range zoneLabels {
		if value, found := pv.Labels[key]; found {
			s.require(b.zonePredicate(key, value))
		}
	}
}

func (b *volumeBinder) classOfClaim(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	return b.cluster.StorageClasses[volumehelper.GetPersistentVolumeClaimClass(claim)]
}

func (b *volumeBinder) requireUnbound(s *storage, claim *corev1.PersistentVolumeClaim) {
	class := b.classOfClaim(claim)
	switch node := claim.Annotations[volumehelper.AnnSelectedNode]; {
	case class == nil || !waitsForPod(class):
		s.refuse(claim.Name, "is not bound yet")
	case class.Provisioner == volumehelper.NotSupportedProvisioner && node != "":
		s.refuse(claim.Name, "matches no available PersistentVolume")
	case class.Provisioner == volumehelper.NotSupportedProvisioner:
		b.requireAvailable(s, claim, class.Name)
	case node != "":
		s.require(b.predicates.get("node "+node, aboutVolumes, func() func(traits) bool { return func(t traits) bool { return t.nodeName == node } }))
		s.require(b.provisionable(class, nil))
	default:
		s.require(b.provisionable(class, b.supplyFor(claim, class.Name).volumes))
	}
}

func waitsForPod(class *storagev1.StorageClass) bool {
	return class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}

func driverOf(class *storagev1.StorageClass) string {
	return cmp.Or(migratedDrivers[class.Provisioner], class.Provisioner)
}

// volumesFor lists the unclaimed volumes that the claim could be bound to.
func (b *volumeBinder) volumesFor(claim *corev1.PersistentVolumeClaim, class string) []*corev1.PersistentVolume {
	selector := labels.Everything()
	if claim.Spec.Selector != nil {
		var err error
		if selector, err = metav1.LabelSelectorAsSelector(claim.Spec.Selector); err != nil {
			return nil
		}
	}
	return slices.DeleteFunc(slices.Clone(b.unclaimedVolumes()), func(pv *corev1.PersistentVolume) bool {
		return volumehelper.GetPersistentVolumeClass(pv) != class || volumehelper.CheckVolumeModeMismatches(&claim.Spec, &pv.Spec) ||
			pv.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) < 0 || !selector.Matches(labels.Set(pv.Labels)) ||
			!volumehelper.CheckAccessModes(claim, pv)
	})
}

func (b *volumeBinder) unclaimedVolumes() []*corev1.PersistentVolume {
	if b.unclaimed == nil {
		b.unclaimed = []*corev1.PersistentVolume{}
		for _, name := range slices.Sorted(maps.Keys(b.cluster.Volumes)) {
			if pv := b.cluster.Volumes[name]; pv.Spec.ClaimRef == nil && pv.DeletionTimestamp == nil && pv.Status.Phase == corev1.VolumeAvailable {
				b.unclaimed = append(b.unclaimed, pv)
			}
		}
	}
	return b.unclaimed
}

// provisionable requires a node on which a new volume of the class, or one of the available volumes, could be mounted.
func (b *volumeBinder) provisionable(class *storagev1.StorageClass, available []*corev1.PersistentVolume) *predicate {
	var terms []corev1.NodeSelectorTerm
	if class != nil && class.Provisioner != volumehelper.NotSupportedProvisioner {
		if len(class.AllowedTopologies) == 0 {
			return nil
		}
		for _, topology := range class.AllowedTopologies {
			var term corev1.NodeSelectorTerm
			for _, label := range topology.MatchLabelExpressions {
				term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: label.Key, Operator: corev1.NodeSelectorOpIn, Values: label.Values})
			}
			terms = append(terms, term)
		}
	}
	for _, pv := range available {
		if len(nodeAffinityOf(pv)) == 0 {
			return nil
		}
		terms = append(terms, nodeAffinityOf(pv)...)
	}
	return b.affinityPredicate(terms)
}

func nodeAffinityOf(pv *corev1.PersistentVolume) []corev1.NodeSelectorTerm {
	if affinity := pv.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		return affinity.Required.NodeSelectorTerms
	}
	return nil
}

// affinityPredicate tests a volume's node affinity. A CSI driver adds its own zone label
// only once it runs, so on a node to come the standard label stands in for it.
func (b *volumeBinder) affinityPredicate(terms []corev1.NodeSelectorTerm) *predicate {
	if len(terms) == 0 {
		return nil
	}
	selector := &corev1.NodeSelector{NodeSelectorTerms: terms}
	exact := b.predicates.forSelector(aboutVolumes, nil, selector)
	return b.predicates.get("reach "+exact.id, aboutVolumes, func() func(traits) bool {
		standard := selector.DeepCopy()
		for _, term := range standard.NodeSelectorTerms {
			for i, requirement := range term.MatchExpressions {
				if strings.HasSuffix(requirement.Key, "/zone") {
					term.MatchExpressions[i].Key = corev1.LabelTopologyZone
				} else if strings.HasSuffix(requirement.Key, "/region") {
					term.MatchExpressions[i].Key = corev1.LabelTopologyRegion
				}
			}
		}
		foreseen := b.predicates.forSelector(aboutVolumes, nil, standard)
		return func(t traits) bool { return exact.passes(t) || !t.initialized && foreseen.passes(t) }
	})
}

// zoneLabels are those by which older volumes say where they are.
var zoneLabels = []string{corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyZone, corev1.LabelTopologyRegion}

func (b *volumeBinder) zonePredicate(key, value string) *predicate {
	return b.predicates.get("label "+key+"="+value, aboutVolumes, func() func(traits) bool {
		allowed, successor := strings.Split(value, "__"), zoneLabels[2+slices.Index(zoneLabels, key)%2]
		return func(t traits) bool {
			// A node with none of these labels is taken to be in a cluster with one zone.
			return slices.Contains(allowed, cmp.Or(t.labels[key], t.labels[successor])) ||
				!slices.ContainsFunc(zoneLabels, func(key string) bool { return t.labels[key] != "" })
		}
	})
}

// attachedBy lists the claims' volumes that count against attach limits.
func (b *volumeBinder) attachedBy(namespace string, claims []string) []volume {
	var volumes []volume
	for _, name := range claims {
		key := view.Key{Namespace: namespace, Name: name}
		claim := b.cluster.Claims[key]
		if claim == nil {
			continue
		}
		var v volume
		if pv := b.cluster.Volumes[claim.Spec.VolumeName]; pv != nil {
			v = volumeOf(pv)
		} else if class := b.classOfClaim(claim); class != nil {
			v = volume{driverOf(class), "claim " + key.String()}
		}
		if v.driver != "" && !slices.Contains(volumes, v) {
			volumes = append(volumes, v)
		}
	}
	return volumes
}

func volumeOf(pv *corev1.PersistentVolume) volume {
	switch source := pv.Spec.PersistentVolumeSource; {
	case source.CSI != nil:
		return volume{source.CSI.Driver, source.CSI.VolumeHandle}
	case source.AWSElasticBlockStore != nil:
		return volume{ebsDriver, source.AWSElasticBlockStore.VolumeID}
	case source.GCEPersistentDisk != nil:
		return volume{gceDriver, source.GCEPersistentDisk.PDName}
	case source.AzureDisk != nil:
		return volume{azureDriver, source.AzureDisk.DataDiskURI}
	default:
		return volume{}
	}
}

func volumeLimitsOf(c *view.Cluster, node string) map[string]int {
	csiNode := c.CSINodes[node]
	if csiNode == nil {
		return nil
	}
	limits := map[string]int{}
	for _, driver := range csiNode.Spec.Drivers {
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			limits[driver.Name] = int(*driver.Allocatable.Count)
		}
	}
	return limits
}
