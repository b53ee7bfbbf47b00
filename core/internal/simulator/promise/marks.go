package promise

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/providers"
)

const (
	safeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	doNotEvict        = "karpenter.sh/do-not-evict"
)

var (
	doNotDisrupt = []string{v1alpha1.AnnotationDoNotDisrupt, "karpenter.sh/do-not-disrupt", doNotEvict}
	doNotRepair  = []string{v1alpha1.AnnotationDoNotRepair, "karpenter.sh/do-not-repair"}
)

// markOn returns the first of the keys that protects a node. One that Tenure set, to keep another autoscaler off, does not.
func markOn(object *corev1.Node, keys []string) string {
	if object == nil {
		return ""
	}
	for _, key := range keys {
		value, found := object.Annotations[key]
		if found && !strings.EqualFold(value, "false") && !slices.Contains(strings.Split(object.Annotations[providers.AnnotationBorrowed], ","), key) {
			return key
		}
	}
	return ""
}

// checkVetoes is for the start of a retirement that is not Forceful.
func (c *Checker) checkVetoes(tenure *v1alpha1.Tenure, n *node, by *apiserver.Caller) {
	status := tenure.Status
	veto := func(promise Promise, what string, holds func(*corev1.Node) bool) {
		if n.always(by.Horizon, func(object *corev1.Node) bool { return object != nil && holds(object) }) {
			c.violated(promise, n.name, "its retirement (%s, %s) began in spite of %s", status.Reason, status.Mode, what)
		}
	}
	keys := doNotDisrupt
	if status.Reason == v1alpha1.Unhealthy && status.Mode == v1alpha1.Graceful {
		keys = slices.Concat(keys, doNotRepair)
	} else if status.Reason == v1alpha1.Unhealthy {
		keys = doNotRepair
	} else if status.Reason.Consolidates() {
		keys = append(slices.Clip(keys), scaleDownDisabled)
	}
	if key := markOn(n.latest(), keys); key != "" {
		promise := Marks
		if n.latest().Annotations[key] == "true" && key != doNotEvict {
			promise = Protection
		}
		veto(promise, key, func(object *corev1.Node) bool { return markOn(object, keys) != "" })
	}
	routine := status.Reason.Consolidates() || status.Reason == v1alpha1.Drifted || status.Reason == v1alpha1.Expired || status.Reason == v1alpha1.Scheduled ||
		status.Reason == v1alpha1.Requested && n.always(by.Horizon, inRoll)
	if key := markOn(n.latest(), doNotRepair); key != "" && routine {
		sick := c.verdicts.sick(by.Controller, n, by.Horizon.Add(-promptly))
		veto(Marks, key+" on a sick node", func(object *corev1.Node) bool { return markOn(object, doNotRepair) != "" && (sick || unready(object)) })
	}
	veto(Marks, "another tool's maintenance", inMaintenance)
	if c.leftToKarpenter(n) {
		veto(Marks, "Karpenter's reboot", rebootedByKarpenter)
	}
}

func inMaintenance(object *corev1.Node) bool {
	_, rebooting := object.Annotations["weave.works/kured-reboot-in-progress"]
	return rebooting || tainted(object, "medik8s.io/drain")
}

// maintainers are parts of the keys with which tools mark their work. Some marks mean work only with certain values.
var maintainers = []string{"kured", "medik8s.io", "kubevirt.io/drain", "flatcar", "machineconfiguration.openshift.io", "upgrade", "maintenance", "bottlerocket"}

func mayBeInMaintenance(object *corev1.Node) bool {
	if object == nil {
		return false
	}
	keys := slices.Concat(slices.Collect(maps.Keys(object.Annotations)), slices.Collect(maps.Keys(object.Labels)))
	for _, taint := range object.Spec.Taints {
		keys = append(keys, taint.Key)
	}
	return slices.ContainsFunc(keys, func(key string) bool {
		return slices.ContainsFunc(maintainers, func(part string) bool { return strings.Contains(key, part) })
	})
}

// offLimits reports whether a node holds the cluster's own state, or has its life managed by EKS.
func offLimits(object *corev1.Node) bool {
	for _, key := range []string{
		"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/controlplane", "node-role.kubernetes.io/master", "node-role.kubernetes.io/etcd",
	} {
		if _, found := object.Labels[key]; found {
			return true
		}
	}
	computeType := object.Labels["eks.amazonaws.com/compute-type"]
	return computeType == "auto" || computeType == "fargate"
}
