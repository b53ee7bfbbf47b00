package nodelabels

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// markKind is where on a node a mark is found.
type markKind string

const (
	label      markKind = "label"
	annotation markKind = "annotation"
	taint      markKind = "taint"
)

// maintenanceMark is how one tool shows that it is working on a node.
type maintenanceMark struct {
	work string
	kind markKind
	key  string
	// values are those that mean work under way. With none, the key is enough.
	values []string
}

const flatcarPrefix = "flatcar-linux-update.v1.flatcar-linux.net/"

// nvidiaUpgrading runs from the cordon to the uncordon. It leaves out
// upgrade-required, which is only a place in the queue, and upgrade-failed,
// which can stay until a person steps in.
var nvidiaUpgrading = []string{
	"cordon-required", "wait-for-jobs-required", "pod-deletion-required", "drain-required", "node-maintenance-required",
	"post-maintenance-required", "pod-restart-required", "validation-required", "uncordon-required",
}

// maintenanceMarks has only marks that their tool takes off when the work ends.
// One that stays, such as kured's most-recent-reboot-needed or OpenShift's state
// Degraded, would keep a node from repair for good.
var maintenanceMarks = []maintenanceMark{
	// kured sets this only with --annotate-nodes, and from before it has its turn to reboot.
	{"kured is rebooting it", annotation, "weave.works/kured-reboot-in-progress", nil},
	{"medik8s has it in maintenance", taint, "medik8s.io/drain", nil},
	{"KubeVirt has it in maintenance", taint, "kubevirt.io/drain", nil},
	{"Flatcar's update operator is rebooting it", annotation, flatcarPrefix + "reboot-in-progress", []string{"true"}},
	// This one also lasts through the checks that follow the reboot.
	{"Flatcar's update operator is rebooting it", annotation, flatcarPrefix + "reboot-ok", []string{"true"}},
	{"OpenShift's machine config daemon is updating it", annotation, "machineconfiguration.openshift.io/state", []string{"Working"}},
	{"NVIDIA's GPU operator is upgrading its driver", label, "nvidia.com/gpu-driver-upgrade-state", nvidiaUpgrading},
	{"NVIDIA's network operator is upgrading its driver", label, "nvidia.com/ofed-driver-upgrade-state", nvidiaUpgrading},
}

// Maintenance says which tool is working on a node now, and by which mark, as in
// "kured is rebooting it (annotation weave.works/kured-reboot-in-progress)". It
// returns "" if none is. The phrase has no mark's value, so it stays the same
// while the work moves from step to step.
func Maintenance(labels, annotations map[string]string, taints []corev1.Taint) string {
	for _, mark := range maintenanceMarks {
		var value string
		var found bool
		switch mark.kind {
		case label:
			value, found = labels[mark.key]
		case annotation:
			value, found = annotations[mark.key]
		case taint:
			found = slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.Key == mark.key })
		}
		if found && (mark.values == nil || slices.Contains(mark.values, value)) {
			return fmt.Sprintf("%s (%s %s)", mark.work, mark.kind, mark.key)
		}
	}
	return ""
}
