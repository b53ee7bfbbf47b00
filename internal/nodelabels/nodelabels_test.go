package nodelabels

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

type marks = map[string]string

func TestOffLimits(t *testing.T) {
	const role = "node-role.kubernetes.io/"
	for name, c := range map[string]struct {
		labels marks
		want   string
	}{
		"no labels":                  {},
		"a worker":                   {marks{role + "worker": "true"}, ""},
		"kubeadm's control plane":    {marks{role + "control-plane": ""}, role + "control-plane"},
		"an old master":              {marks{role + "master": ""}, role + "master"},
		"RKE's control plane":        {marks{role + "controlplane": "true"}, role + "controlplane"},
		"etcd alone":                 {marks{role + "etcd": "true"}, role + "etcd"},
		"a worker that runs etcd":    {marks{role + "worker": "true", role + "etcd": "true"}, role + "etcd"},
		"an RKE node of every role":  {marks{role + "worker": "true", role + "etcd": "true", role + "controlplane": "true"}, role + "controlplane"},
		"a role, whatever its value": {marks{role + "etcd": "false"}, role + "etcd"},
		"an old kOps master":         {marks{Role: "master"}, Role},
		"an old kOps worker":         {marks{Role: "node"}, ""},
		"Fargate":                    {marks{ComputeType: "fargate"}, ComputeType},
		"EKS Auto Mode":              {marks{ComputeType: "auto"}, ComputeType},
		"an EKS hybrid node":         {marks{ComputeType: "hybrid"}, ""},
	} {
		assert.Equal(t, c.want, OffLimits(c.labels), name)
	}
}

func TestCapacityType(t *testing.T) {
	for want, all := range map[string][]marks{
		"spot": {
			{"eks.amazonaws.com/capacityType": "SPOT"}, {"karpenter.sh/capacity-type": "spot"}, {"cloud.google.com/gke-preemptible": "true"},
			{"kubernetes.azure.com/scalesetpriority": "spot"}, {"machine.openshift.io/interruptible-instance": ""}, {"lifecycle": "Ec2Spot"},
		},
		"on-demand": {{"eks.amazonaws.com/capacityType": "ON_DEMAND"}, {"karpenter.sh/capacity-type": "on-demand", "lifecycle": "spot"}},
		"":          {nil, {"cloud.google.com/gke-spot": "false"}, {"node-lifecycle": "normal"}},
	} {
		for _, labels := range all {
			assert.Equal(t, want, CapacityType(labels), labels)
		}
	}
}

func TestMaintenance(t *testing.T) {
	const (
		kured     = "weave.works/kured-reboot-in-progress"
		flatcar   = "flatcar-linux-update.v1.flatcar-linux.net/"
		openShift = "machineconfiguration.openshift.io/state"
		gpu       = "nvidia.com/gpu-driver-upgrade-state"
		ofed      = "nvidia.com/ofed-driver-upgrade-state"
	)
	tainted := func(key string) []corev1.Taint {
		return []corev1.Taint{{Key: corev1.TaintNodeUnschedulable}, {Key: key, Effect: corev1.TaintEffectNoSchedule}}
	}
	for name, c := range map[string]struct {
		labels, annotations marks
		taints              []corev1.Taint
		want                string
	}{
		"no marks":            {},
		"a cordon":            {taints: tainted("example.com/drain")},
		"kured at work":       {annotations: marks{kured: "2026-03-02T11:54:00Z"}, want: "kured is rebooting it (annotation " + kured + ")"},
		"kured done":          {annotations: marks{"weave.works/kured-most-recent-reboot-needed": "2026-03-02T11:54:00Z"}},
		"kured's key, copied": {labels: marks{kured: "true"}},
		"medik8s":             {taints: tainted("medik8s.io/drain"), want: "medik8s has it in maintenance (taint medik8s.io/drain)"},
		"KubeVirt":            {taints: tainted("kubevirt.io/drain"), want: "KubeVirt has it in maintenance (taint kubevirt.io/drain)"},
		"Flatcar queued":      {annotations: marks{flatcar + "reboot-needed": "true", flatcar + "reboot-in-progress": "false"}},
		"Flatcar rebooting": {
			annotations: marks{flatcar + "reboot-ok": "true", flatcar + "reboot-in-progress": "true"},
			want:        "Flatcar's update operator is rebooting it (annotation " + flatcar + "reboot-in-progress)",
		},
		"Flatcar checking": {
			annotations: marks{flatcar + "reboot-ok": "true", flatcar + "reboot-in-progress": "false"},
			want:        "Flatcar's update operator is rebooting it (annotation " + flatcar + "reboot-ok)",
		},
		"Flatcar done":       {annotations: marks{flatcar + "reboot-ok": "false", flatcar + "reboot-in-progress": "false"}},
		"OpenShift at work":  {annotations: marks{openShift: "Working"}, want: "OpenShift's machine config daemon is updating it (annotation " + openShift + ")"},
		"OpenShift done":     {annotations: marks{openShift: "Done"}},
		"OpenShift given up": {annotations: marks{openShift: "Degraded"}},
		"GPU driver queued":  {labels: marks{gpu: "upgrade-required"}},
		"GPU driver at work": {labels: marks{gpu: "pod-restart-required"}, want: "NVIDIA's GPU operator is upgrading its driver (label " + gpu + ")"},
		"GPU driver done":    {labels: marks{gpu: "upgrade-done"}},
		"GPU driver failed":  {labels: marks{gpu: "upgrade-failed"}},
		"GPU driver unknown": {labels: marks{gpu: ""}},
		"network driver":     {labels: marks{ofed: "drain-required"}, want: "NVIDIA's network operator is upgrading its driver (label " + ofed + ")"},
		"one done, and another at work": {
			annotations: marks{openShift: "Done"}, labels: marks{gpu: "cordon-required"},
			want: "NVIDIA's GPU operator is upgrading its driver (label " + gpu + ")",
		},
	} {
		assert.Equal(t, c.want, Maintenance(c.labels, c.annotations, c.taints), name)
	}
}
