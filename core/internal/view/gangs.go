package view

import (
	"cmp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Gang is a pod's membership of a group that its scheduler starts together or not at all.
type Gang struct {
	Key
	// Least is how many members must have a place, if the pod says so, and otherwise 0.
	Least int
}

// gangMarks name a pod's gang. Some are labels in one release and annotations in another, so both are read.
var gangMarks = [...]string{
	"scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name", // Volcano
	"scheduling.x-k8s.io/pod-group", "pod-group.scheduling.sigs.k8s.io", "pod-group.scheduling.sigs.k8s.io/name", // coscheduling
	"kueue.x-k8s.io/pod-group-name",
	"pod-group-name", // KAI
}

func gangOf(pod *corev1.Pod, namespace string) *Gang {
	mark := func(keys ...string) (value string) {
		for i := 0; i < len(keys) && value == ""; i++ {
			value = cmp.Or(pod.Annotations[keys[i]], pod.Labels[keys[i]])
		}
		return value
	}
	name := mark(gangMarks[:]...)
	if group := pod.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
		name = *group.PodGroupName
	} else if task := pod.Annotations["yunikorn.apache.org/task-group-name"]; task != "" && name == "" {
		// YuniKorn starts all the task groups of an application together.
		name = cmp.Or(mark("yunikorn.apache.org/app-id", "applicationId", "spark-app-selector"), task)
	}
	if name == "" {
		return nil
	}
	least, _ := strconv.Atoi(mark("scheduling.volcano.sh/group-min-member", "pod-group.scheduling.sigs.k8s.io/min-available")) // Anything but a number says nothing.
	if least == 1 || least <= 0 && madeByVolcano(name, pod) {
		return nil
	}
	return &Gang{Key{namespace, name}, max(least, 0)}
}

// madeByVolcano reports whether the group is the one that Volcano makes for the pods of any controller. By default those start one by one.
func madeByVolcano(name string, pod *corev1.Pod) bool {
	uid, found := strings.CutPrefix(name, "podgroup-")
	owner := metav1.GetControllerOfNoCopy(pod)
	return found && owner != nil && uid == string(owner.UID)
}

// GangSize counts the members of a gang that have not ended, and are not shutting down.
type GangSize struct {
	All int
	// Gated are those that no scheduler may take yet.
	Gated int
	// Bound are those that have a node.
	Bound int
	// Succeeded are those that have done their work. They are not among All.
	Succeeded int
}

// Needed is how many members must still have a place, if the gang says how many are enough, and otherwise 0.
func (s GangSize) Needed(gang *Gang) int {
	if gang.Least == 0 {
		return 0
	}
	return max(gang.Least-s.Succeeded, 1)
}

type gangIndex map[Key]GangSize

func (x gangIndex) count(pod *Pod, sign int) {
	if pod == nil || pod.Gang == nil || !pod.Movable() && pod.Phase != corev1.PodSucceeded {
		return
	}
	size := x[pod.Gang.Key]
	if pod.Finished() {
		size.Succeeded += sign
	} else if size.All += sign; pod.Gated {
		size.Gated += sign
	} else if pod.Node != "" {
		size.Bound += sign
	}
	setOrDelete(x, pod.Gang.Key, size, size != GangSize{})
}

// SizeOf counts a gang's members.
func (c *Cluster) SizeOf(gang *Gang) GangSize { return c.gangs[gang.Key] }

// HasGangs reports whether any pod is in a gang.
func (c *Cluster) HasGangs() bool { return len(c.gangs) > 0 }
