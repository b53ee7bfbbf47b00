package kubelet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
)

// unmountDelay is how long a volume stays in use after its last pod has gone.
const unmountDelay = time.Second

func isDriver(pod *corev1.Pod) bool { return pod.Annotations[AnnotationStorageDriver] == "true" }

func hasClaims(pod *corev1.Pod) bool { return len(claimNames(pod)) > 0 }

func claimNames(pod *corev1.Pod) []string {
	var names []string
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		} else if volume.Ephemeral != nil {
			names = append(names, ephemeral.VolumeClaimName(pod, &volume))
		}
	}
	return names
}

// driverRuns reports whether the node can mount and unmount. A driver that is shutting down cannot.
func (f *Fleet) driverRuns(k kubelet) bool {
	return !k.hadDriver || slices.ContainsFunc(f.pods.by(indexDrivers, k.Node.Name), func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
	})
}

// volumesOf names a pod's CSI volumes as the attach-detach controller does.
func (f *Fleet) volumesOf(pod *corev1.Pod) ([]corev1.UniqueVolumeName, error) {
	var names []corev1.UniqueVolumeName
	for _, claimName := range claimNames(pod) {
		claim, ok := f.claims.get(pod.Namespace + "/" + claimName)
		if !ok {
			return nil, fmt.Errorf("claim %s does not exist", claimName)
		}
		volume, ok := f.volumes.get(claim.Spec.VolumeName)
		if !ok {
			return nil, fmt.Errorf("claim %s has no volume", claimName)
		}
		if csi := volume.Spec.CSI; csi != nil {
			names = append(names, corev1.UniqueVolumeName("kubernetes.io/csi/"+csi.Driver+"^"+csi.VolumeHandle))
		}
	}
	return names, nil
}

// mounted reports whether every volume of the pod is attached, and known to be in use.
func (f *Fleet) mounted(k kubelet, pod *corev1.Pod) (bool, error) {
	names, err := f.volumesOf(pod)
	if err != nil || len(names) == 0 {
		return err == nil, err
	}
	node, exists := f.nodes.get(pod.Spec.NodeName)
	if !exists || !f.driverRuns(k) {
		return false, nil
	}
	for _, name := range names {
		if !slices.Contains(node.Status.VolumesInUse, name) {
			f.nodeLoop.add(node.Name) // The claim may have been bound since the node was last reported.
			return false, nil
		}
		if !slices.ContainsFunc(node.Status.VolumesAttached, func(v corev1.AttachedVolume) bool { return v.Name == name }) {
			return false, nil
		}
	}
	return true, nil
}

// reportVolumes sets the node's volumesInUse, which hold off a detach, and says how soon to look again.
func (f *Fleet) reportVolumes(k kubelet, node *corev1.Node) (again time.Duration) {
	inUse := map[corev1.UniqueVolumeName]bool{}
	for _, pod := range f.pods.by(indexClaimants, node.Name) {
		if !Finished(pod) {
			names, _ := f.volumesOf(pod) // The pod's own sync reports and retries it.
			for _, name := range names {
				inUse[name] = true
			}
		}
	}
	unusedSince := map[corev1.UniqueVolumeName]time.Time{}
	for _, name := range node.Status.VolumesInUse {
		if inUse[name] {
			continue
		}
		unusedSince[name] = cmp.Or(k.unusedSince[name], time.Now())
		left := unmountDelay - time.Since(unusedSince[name])
		if left > 0 || !f.driverRuns(k) {
			inUse[name], again = true, max(again, left)
		}
	}
	f.edit(node.Name, func(k *kubelet) { k.unusedSince = unusedSince })
	node.Status.VolumesInUse = slices.Sorted(maps.Keys(inUse))
	return again
}
