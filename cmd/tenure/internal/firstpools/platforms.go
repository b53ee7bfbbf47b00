package firstpools

import (
	"path"
	"slices"
	"strings"

	"github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/internal/nodelabels"
)

// knownGroupings are in order: a node with several of their labels goes by the first.
// eksctl puts its own label on managed node groups too.
var knownGroupings = []grouping{
	{label: karpenterapi.LabelNodePool, noun: "Karpenter NodePool"},
	{label: nodelabels.EKSGroup, noun: "EKS managed node group", alwaysOnAWS: true},
	{label: nodelabels.EksctlGroup, noun: "eksctl node group", alwaysOnAWS: true},
	{label: nodelabels.SandboxGroup, noun: "Sandbox group"},
	{label: "kops.k8s.io/instancegroup", noun: "kOps instance group"},
	{label: "kubernetes.azure.com/agentpool", noun: "AKS node pool", platform: "AKS"},
	{label: "agentpool", noun: "AKS node pool", platform: "AKS"}, // Older clusters have only this one.
	{label: "cloud.google.com/gke-nodepool", noun: "GKE node pool", platform: "GKE"},
	{label: "doks.digitalocean.com/node-pool", noun: "DOKS node pool", platform: "DOKS"},
	{label: "oke.oraclecloud.com/pool.name", noun: "OKE node pool", platform: oke}, // Oracle's Terraform module sets it.
	{label: "hypershift.openshift.io/nodePool", noun: "OpenShift NodePool", platform: "OpenShift"},
}

const oke = "OKE"

// owner is a group that only a node's annotations name, so that no selector can match it directly.
type owner struct{ platform, noun, name string }

func ownerOf(annotations map[string]string) owner {
	// A MachineSet is named after its MachineDeployment, and a Machine after its MachineSet, each with a random suffix.
	stem := func(name string) string { return name[:max(0, strings.LastIndex(name, "-"))] }
	kind, name := annotations["cluster.x-k8s.io/owner-kind"], annotations["cluster.x-k8s.io/owner-name"]
	machine, nodePool := annotations["machine.openshift.io/machine"], annotations["oci.oraclecloud.com/node-pool-id"]
	switch {
	case machine != "":
		return owner{"OpenShift", "MachineSet", stem(path.Base(machine))}
	case kind == "MachineSet":
		return owner{"Cluster API", "MachineDeployment", stem(name)}
	case kind != "" || annotations["cluster.x-k8s.io/machine"] != "":
		return owner{"Cluster API", kind, name}
	case nodePool != "":
		return owner{oke, "node pool", nodePool}
	default:
		return owner{}
	}
}

// runsControlPlane knows a control-plane node that lacks the labels of one.
func (in *Input) runsControlPlane(n node) bool {
	taints := map[string]string{}
	for _, taint := range n.taints {
		taints[taint.Key] = taint.Value
	}
	return nodelabels.OffLimits(taints) != "" || strings.HasSuffix(n.owner.noun, "ControlPlane") || in.workloads.controlPlane.Has(n.name)
}

// clouds are by the start of a providerID.
var clouds = [][2]string{{"azure:", "Azure"}, {"gce:", "Google Cloud"}, {"digitalocean:", "DigitalOcean"}, {"oci:", "Oracle Cloud"}, {"ocid1.", "Oracle Cloud"}}

// unserved names what runs the group's machines, if Tenure has no provider for that. Cluster API and
// OpenShift make their own instances on AWS too, and those are in no Auto Scaling group of Tenure's to change.
func (g *group) unserved() string {
	owned := slices.IndexFunc(g.nodes, func(n node) bool { return n.owner.platform != "" })
	from := func(prefix string) bool {
		return slices.ContainsFunc(g.nodes, func(n node) bool { return strings.HasPrefix(n.providerID, prefix) })
	}
	switch {
	case g.alwaysOnAWS || g.isKarpenter() || g.label == nodelabels.SandboxGroup:
		return ""
	case owned >= 0 && g.platform == "":
		return g.nodes[owned].owner.platform
	case g.platform != "":
		return g.platform
	case from("aws://"):
		return ""
	}
	for _, cloud := range clouds {
		if from(cloud[0]) {
			return cloud[1]
		}
	}
	return "these machines"
}
