package karpenterimport

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/ec2config"
	api "github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/providers"
)

// This file names what changes though no field says so.

var (
	besideDifferences = []string{
		"Nodes that report a fault are now repaired, which Karpenter does not do by default. A repair overrides PodDisruptionBudgets and do-not-disrupt " +
			"after drain.gracePeriod, or 1h. To switch it off, give a pool policies.repair: [{enabled: false}].",
		"Running Jobs, pods with no controller, local volumes, a workload's last Ready replica and safe-to-evict: \"false\" now block a Graceful retirement too.",
		"The marks karpenter.sh/do-not-evict, karpenter.sh/do-not-consolidate and cluster-autoscaler's scale-down-disabled are now honoured too.",
		"After a new node fails, repair, expiry and drift wait for one that works, and launches like it pause for up to 6 hours.",
		"A one-replica Deployment is now moved by a rolling restart, so two of its pods run for a moment. To evict instead, give a pool drain.singleReplica: Evict.",
	}
	standaloneDifferences = append(slices.Clip(besideDifferences),
		"Nodes no longer have the labels karpenter.sh/nodepool, karpenter.sh/registered, karpenter.sh/initialized and karpenter.k8s.aws/ec2nodeclass. "+
			"Change the pods and DaemonSets that select on them to tenure.sh/pool.",
		"Nodes also lack karpenter.k8s.aws/instance-tenancy. They get nvidia.com/gpu.present from Tenure only with an AL2023 alias, from Kubernetes 1.35 on.",
		"Instances no longer have Karpenter's tags, nor eks:eks-cluster-name. Cost reports can use the tag tenure.sh/pool.",
		"A new node may have the taint tenure.sh/reserved for some seconds, which DaemonSets wait for unless they tolerate it. "+
			"A node that is to go, or is too large for its jobs, gets the taint tenure.sh/candidate.",
		"On-demand launches now fill any open capacity reservation that matches, as EC2 does by default.",
		"No node gets EFA interfaces, and none is launched for a pod that asks for vpc.amazonaws.com/efa or vpc.amazonaws.com/pod-eni. Keep Karpenter for such pods.",
	)
)

// noteLaunchDifferences needs the pool's launch and consolidation to be filled in.
func (c *conversion) noteLaunchDifferences() {
	launch := c.Spec.Launch
	if launch.Limits.Cpu().Sign() > 0 || launch.Limits.Memory().Sign() > 0 {
		c.from.note("spec.limits", "now count what pods can use, not the machines' size, so the pool can grow a little larger; Karpenter's remaining nodes do not count")
	}
	spot := slices.ContainsFunc(launch.Requirements, func(r corev1.NodeSelectorRequirement) bool {
		return r.Key == providers.LabelCapacityType && slices.Contains(r.Values, providers.Spot)
	})
	if spot {
		c.from.note(fieldRequirements, "they allow spot, whose warnings Tenure hears only with an --interruption-queue of its own")
	}
	if c.Spec.Consolidation.When != v1alpha1.WhenEmptyOrUnderutilized {
		return
	}
	c.from.note(fieldConsolidationPolicy, "pods now move only for a saving that outweighs their evictions; lower consolidation.evictionCost to take smaller ones")
	if spot {
		c.from.note(fieldConsolidationPolicy, "a spot node may now be replaced by a cheaper spot node, which Karpenter does only behind a feature gate")
	}
}

// fractionalGPUs keeps GPU pods off the types with a fraction of one. Karpenter counts no GPU on those.
// Tenure counts one, so they would be the cheapest choice for every such pod.
func (c *conversion) fractionalGPUs(requirements api.Requirements) {
	const prefix = ec2config.KarpenterLabelPrefix
	var named []string
	for _, r := range requirements {
		if key := api.CanonicalLabel(r.Key); r.Operator == corev1.NodeSelectorOpIn && (key == corev1.LabelInstanceTypeStable || key == prefix+ec2config.LabelFamily || key == labelGPUCount) {
			named = append(named, r.Values...)
		}
	}
	category := prefix + ec2config.LabelCategory
	switch {
	case !requirements.Allow(labelGPUCount, "0") || !requirements.Allow(category, "g") && !requirements.Allow(category, "gr"):
	case len(named) == 0:
		c.Spec.Launch.Requirements = append(c.Spec.Launch.Requirements, corev1.NodeSelectorRequirement{Key: labelGPUCount, Operator: corev1.NodeSelectorOpNotIn, Values: []string{"0"}})
		c.from.note(fieldRequirements, "one on %s is added, to rule out types with a fraction of a GPU, such as g6f: Tenure would launch them for GPU pods", labelGPUCount)
	case slices.ContainsFunc(named, func(value string) bool {
		return strings.HasPrefix(value, "g6f") || strings.HasPrefix(value, "gr6f") || value == "0"
	}):
		c.from.note(fieldRequirements, "they allow types with a fraction of a GPU, such as g6f, which are now launched for pods that ask for a whole one")
	}
}

func (n nodeClass) noteDifferences(from origin, config ec2config.Config) {
	for _, list := range []struct {
		field string
		terms int
	}{{"subnetSelectorTerms", len(n.Subnets)}, {"securityGroupSelectorTerms", len(n.SecurityGroups)}, {"amiSelectorTerms", len(n.Images)}} {
		if list.terms > 1 {
			from.note("spec."+list.field, "each term must now match something, or the pool launches nothing: remove those that do not")
		}
	}
	for i, disk := range config.Disks {
		field := fmt.Sprintf("spec.blockDeviceMappings[%d].ebs", i)
		if disk.KMSKeyID != "" {
			from.note(field+".kmsKeyID", "the key must now let Tenure's IAM role use it, or each instance ends seconds after its launch")
		}
		if disk.Type == "" {
			from.note(field+".volumeType", "is not set, so the volume had the image's type, and is now gp3")
		}
	}
	if family, _ := config.Image.Release(); family != ec2config.Bottlerocket {
		return
	}
	if len(config.Disks) == 1 {
		from.note("spec.blockDeviceMappings", "Bottlerocket's other disk was as its image has it, and is now gp3 and encrypted")
	}
	if config.InstanceStorePolicy != "" && config.Image.Alias == "" {
		from.note("spec.instanceStorePolicy", "the image's release is not known, so only the directories of containerd, the kubelet and pod logs go on the local disks")
	}
	if strings.Contains(n.UserData, "node-taints") {
		from.note("spec.userData", "Karpenter ignored its node-taints, and nodes now get them: remove them, or list them in launch.taints too")
	}
	if len(config.Kubelet.EvictionHard) > 0 {
		from.note("spec.kubelet.evictionHard", "the signals that it leaves out were off on Bottlerocket, and now have the kubelet's defaults")
	}
}
