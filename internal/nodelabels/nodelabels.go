// Package nodelabels reads what others' labels, annotations and taints say about a node.
package nodelabels

// SandboxGroup is the label that names the group of a node in the sandbox.
const SandboxGroup = "sandbox.tenure.sh/group"

// The labels that name a node's EKS managed node group, and its eksctl node group.
const (
	EKSGroup    = "eks.amazonaws.com/nodegroup"
	EksctlGroup = "alpha.eksctl.io/nodegroup-name"
)

// ComputeType is EKS's label for a node that is no ordinary instance.
const ComputeType = "eks.amazonaws.com/compute-type"

// The values of ComputeType for nodes whose lives EKS manages.
const (
	Fargate  = "fargate"
	AutoMode = "auto"
)

// clusterRoles mark the nodes that run the cluster itself. Their values differ
// between distributions, so only the key counts.
var clusterRoles = []string{
	"node-role.kubernetes.io/control-plane",
	"node-role.kubernetes.io/master",
	"node-role.kubernetes.io/controlplane", // RKE's spelling.
	"node-role.kubernetes.io/etcd",         // RKE, RKE2 and k3s can run etcd on nodes of its own.
	"node-role.kubernetes.io/api-server",   // kOps can do the same with the API server.
	"node.kubernetes.io/microk8s-controlplane",
}

// Role is the label whose value is a node's role in older kOps and Azure clusters.
const Role = "kubernetes.io/role"

// OffLimits returns the label that keeps every pool off a control-plane, etcd,
// Fargate or EKS Auto Mode node, and "" for any other node.
//
// A worker role beside one of these changes nothing. Small RKE and k3s clusters
// give one node every role, and terminating it would still cost etcd a member.
func OffLimits(labels map[string]string) string {
	for _, key := range clusterRoles {
		if _, found := labels[key]; found {
			return key
		}
	}
	if labels[Role] == "master" {
		return Role
	}
	if computeType := labels[ComputeType]; computeType == Fargate || computeType == AutoMode {
		return ComputeType
	}
	return ""
}
