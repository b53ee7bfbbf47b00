package promise

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/providers"
)

// evictionChecker checks each pod that Tenure evicts or deletes.
type evictionChecker struct {
	*observer
	verdicts   *verdictChecker
	storage    *volumeChecker
	pdbs       *pdbChecker
	podRecords map[types.UID]podRecord
	// deployedAt is when each Deployment last changed, and refusedAt when its restart was last refused.
	deployedAt, refusedAt map[view.Key]time.Time
	restartedAt           map[departure]time.Time
}

func (c *evictionChecker) noticePod(before, after *corev1.Pod, by *apiserver.Caller) {
	evictor := noController
	if by != nil && c.checkRemoval(before, after, by) {
		evictor = by.Controller
	}
	c.noteReplica(before, after, by != nil, evictor)
	c.pods.note(before, after, c.needsOf, c.now())
}

// checkRemoval is for an eviction or a deletion. It reports whether the controller was free to leave the pod.
func (c *evictionChecker) checkRemoval(pod, after *corev1.Pod, by *apiserver.Caller) (chosen bool) {
	name, n := apiserver.KeyOf(pod).String(), c.nodes[pod.Spec.NodeName]
	if n != nil && n.predecessor != nil && n.predecessor.ever(by.Horizon, func(object *corev1.Node) bool { return object != nil }) {
		n = n.predecessor // The caller cannot know that the name has passed on.
	}
	if n == nil || apiserver.Finished(pod) || n.machine.State == providers.Gone {
		return false
	}
	m := n.machine
	if after == nil && apiserver.GraceSeconds(pod) > 0 {
		c.violated(GoneFirst, name, "it was force-deleted while the instance of %s was %s", m.name(), m.State)
	}
	if pod.DeletionTimestamp != nil {
		return false
	}
	tenure := m.findTenure(by.Horizon, func(t *v1alpha1.Tenure) bool { return draining(t) || endingKeep(t) || in(t, v1alpha1.Terminating) })
	if tenure == nil {
		c.violated(Restart, name, "it was removed from %s with no drain stored, so a restart would forget the drain", m.name())
		return false
	}
	action := "its pod " + name + " was removed"
	c.checkHandsOff(tenure, by, action)
	if apiserver.PartOfNode(pod) {
		c.storage.checkDetached(m, tenure, by.Horizon, action)
		return false
	}
	if by.Call == "DeletePod" || Marked(pod, by.DecidedAt.Add(c.skew)) {
		c.checkOverride(pod, tenure, m, by, action)
	}
	if kept(tenure) {
		// It came after the drain, so no room was promised to it, and it would otherwise end with the instance.
		c.pdbs.noteEviction(pod, c.tenureRecords[tenure.UID])
		return false
	}
	c.verdicts.checkHolds(tenure, n, by, true, action)
	c.checkRoom(pod, tenure, n, by)
	c.noteStranded(pod, tenure, n)
	c.pdbs.noteEviction(pod, c.tenureRecords[tenure.UID])
	if c.leaving(tenure, by.Horizon) {
		return false
	}
	if by.Call == "DeletePod" {
		c.checkAskedFirst(pod, m, by)
	}
	if c.forced(pod, m, by.Horizon, 0) {
		return false
	}
	c.checkLastReplica(pod, m, by)
	c.checkOnlyReplica(pod, tenure, n, by)
	c.checkOperatorsFirst(pod, n, by)
	c.checkRunsToCompletion(pod, m, by)
	c.checkOtherScheduler(pod, m, by)
	c.checkGang(pod, m, by)
	return true
}

// Marked reports whether a pod asks to be left alone.
func Marked(pod *corev1.Pod, now time.Time) bool {
	for _, key := range doNotDisrupt {
		value, found := pod.Annotations[key]
		if !found || value == "false" {
			continue
		}
		if length, err := duration.Parse(value); err != nil || pod.Status.StartTime != nil && now.Before(pod.Status.StartTime.Add(length)) {
			return true
		}
	}
	return slices.Contains([]string{"false", "on-completion"}, pod.Annotations[safeToEvict])
}

// checkOverride checks a pod that is ended although its PodDisruptionBudget or its do-not-disrupt annotation protects it.
func (c *evictionChecker) checkOverride(pod *corev1.Pod, tenure *v1alpha1.Tenure, m *machine, by *apiserver.Caller, action string) {
	protection := "a PodDisruptionBudget"
	if Marked(pod, by.DecidedAt.Add(c.skew)) && !apiserver.Finished(pod) {
		protection = "its do-not-disrupt mark"
	} else if _, refusal := c.api.Admit(pod); refusal == nil {
		return
	}
	c.pdbs.checkOverrideAgainstPDB(pod, tenure, m, by, action)
	early, timed := c.untilForced(pod, m, by.Horizon, 0)
	if !timed && tenure.Status.Mode != v1alpha1.Graceful && in(tenure, v1alpha1.Rebooting) {
		return
	}
	if !timed {
		c.violated(Protection, m.name(), "%s with no deadline, though %s protects %s", action, protection, apiserver.KeyOf(pod))
	} else if early > c.leeway()+promptly && !c.mayBeDead(m.node, c.tenureRecords[tenure.UID].startedBy.Horizon) {
		c.violated(Protection, m.name(), "%s %s before the deadline called for it, though %s protects %s", action, early.Round(time.Second), protection, apiserver.KeyOf(pod))
	}
}

// inUse reports whether a node has had a workload's pod since before a time.
func (c *observer) inUse(node string, before time.Time) bool {
	return slices.ContainsFunc(c.api.PodsOn(node), func(pod *corev1.Pod) bool {
		return active(pod) && !apiserver.PartOfNode(pod) && c.pods.boundAt(pod).Before(before)
	})
}

func toleratesRetirement(pod *corev1.Pod) bool {
	return tolerates(pod, corev1.Taint{Key: v1alpha1.TaintRetiring, Effect: corev1.TaintEffectNoSchedule})
}

// detachWait is the longest that volumes are waited for.
const detachWait = 5 * time.Minute

// attachment is a VolumeAttachment, and when it was made.
type attachment struct {
	object *storagev1.VolumeAttachment
	since  time.Time
}

func (c *volumeChecker) noticeAttachment(before, after *storagev1.VolumeAttachment) {
	object := cmp.Or(after, before)
	load := c.pods.on(object.Spec.NodeName)
	load.attachments = slices.DeleteFunc(load.attachments, func(a attachment) bool { return a.object.Name == object.Name })
	if after != nil {
		load.attachments = append(load.attachments, attachment{after, c.now()})
	}
}

// checkDetached is for the end of a machine, or of a daemon on it that may be the storage driver.
func (c *volumeChecker) checkDetached(m *machine, tenure *v1alpha1.Tenure, horizon time.Time, action string) {
	p, leeway := c.tenureRecords[tenure.UID], c.leeway()
	waited := !p.entered(v1alpha1.Detaching).IsZero() && c.now().Sub(p.entered(v1alpha1.Detaching)) >= detachWait-leeway
	if c.deadlineReached(m, horizon) || waited || c.mayBeDead(m.node, horizon) {
		return
	}
	for _, a := range c.pods.on(m.Node.Name).attachments {
		if volume := a.object.Spec.Source.PersistentVolumeName; volume != nil && a.since.Before(horizon) && !c.staysInUse(*volume, m.Node.Name) {
			c.violated(Volumes, m.name(), "%s while volume %s was attached", action, *volume)
		}
	}
}

// staysInUse reports whether a pod that no drain can remove has the volume.
func (c *volumeChecker) staysInUse(volume, node string) bool {
	for _, pod := range c.api.PodsOn(node) {
		for _, spec := range pod.Spec.Volumes {
			if spec.PersistentVolumeClaim == nil || !apiserver.PartOfNode(pod) && !toleratesRetirement(pod) {
				continue
			}
			claim := c.api.Claims.Get(view.Key{Namespace: pod.Namespace, Name: spec.PersistentVolumeClaim.ClaimName})
			if claim != nil && claim.Spec.VolumeName == volume {
				return true
			}
		}
	}
	return false
}
