// Package nodelabels reads what others' labels say about a node.
package nodelabels

// ComputeType is EKS's label for a node that is no ordinary instance.
const ComputeType = "eks.amazonaws.com/compute-type"

// OffLimits returns the label that keeps every pool off a control-plane or Fargate node, and "" for any other node.
func OffLimits(labels map[string]string) string {
	for _, key := range []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"} {
		if _, found := labels[key]; found {
			return key
		}
	}
	if labels[ComputeType] == "fargate" {
		return ComputeType
	}
	return ""
}
