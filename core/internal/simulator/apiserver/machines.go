package apiserver

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const unnamed = "unnamed:///"

// MachineOf is the ID of the simulated machine behind a node. A dumped node that has no providerID runs on one too, which no controller can name.
func MachineOf(node *corev1.Node) string {
	if node.Spec.ProviderID == "" {
		return unnamed + node.Name
	}
	return node.Spec.ProviderID
}

// Unnamed reports whether the machine is that of a node with no providerID.
func Unnamed(machine string) bool { return strings.HasPrefix(machine, unnamed) }
