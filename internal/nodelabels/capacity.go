package nodelabels

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// CapacityTypeKeys are the labels whose value is the capacity type: Tenure's, Karpenter's and that of EKS.
var CapacityTypeKeys = []string{"tenure.sh/capacity-type", "karpenter.sh/capacity-type", "eks.amazonaws.com/capacityType"}

// spotLabels are those by which other clouds and tools mark a machine that the cloud may take back.
var spotLabels = [][2]string{
	{"cloud.google.com/gke-spot", "true"},
	{"cloud.google.com/gke-preemptible", "true"},
	{"cloud.google.com/gke-provisioning", "spot"},
	{"cloud.google.com/gke-provisioning", "preemptible"},
	{"kubernetes.azure.com/scalesetpriority", "spot"},
	{"kubernetes.azure.com/priority", "spot"},
	{"oci.oraclecloud.com/oke-is-preemptible", "true"},
	{"node-role.kubernetes.io/spot-worker", "true"}, // kOps.
	{"node-role.kubernetes.io/spot-worker", ""},
	{"machine.openshift.io/interruptible-instance", ""},
	{"cluster.x-k8s.io/interruptible", ""},
	{"spotinst.io/node-lifecycle", "spot"},
	{"scheduling.cast.ai/spot", "true"},
	// Self-managed groups on AWS have one of these by custom.
	{"node-lifecycle", "spot"},
	{"node.kubernetes.io/lifecycle", "spot"},
	{"kubernetes.io/lifecycle", "spot"},
	{"lifecycle", "spot"},
	{"lifecycle", "Ec2Spot"},
}

// CapacityType is on-demand, spot or reserved, and "" if no label says.
func CapacityType(labels map[string]string) string {
	for _, key := range CapacityTypeKeys {
		if value := labels[key]; value != "" {
			return strings.ReplaceAll(strings.ToLower(value), "_", "-")
		}
	}
	for _, spot := range spotLabels {
		if value, found := labels[spot[0]]; found && strings.EqualFold(value, spot[1]) {
			return "spot"
		}
	}
	return ""
}

// InstanceType is the machine's type, and "" if no label says.
func InstanceType(labels map[string]string) string {
	return cmp.Or(labels[corev1.LabelInstanceTypeStable], labels[corev1.LabelInstanceType])
}

// System is the machine's operating system, and "" if no label says.
func System(labels map[string]string) string {
	return cmp.Or(labels[corev1.LabelOSStable], labels["beta.kubernetes.io/os"])
}

// Windows reports whether the labels are those of a Windows machine, whose price includes a licence.
func Windows(labels map[string]string) bool { return System(labels) == string(corev1.Windows) }
