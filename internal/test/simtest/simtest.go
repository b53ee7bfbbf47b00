// Package simtest puts the simulated cloud under the conformance suite, for the
// tests of that cloud and of the providers that only carry calls to it.
package simtest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/conformance"
	"github.com/tenure-project/tenure/providers/sim"
)

// Subject is the provider that start gives, on cloud. It never waits, which
// suits a cloud without delays.
func Subject(t *testing.T, cloud *sim.Cloud, start func() providers.Provider) conformance.Subject {
	return conformance.Subject{
		Provider: start(),
		Restart:  start,
		Pool:     providers.Pool{Name: "web"},
		Wait:     func() {},
		Adopt: func() providers.Node {
			node := &corev1.Node{}
			node.Name = fmt.Sprint("n", len(cloud.Machines()))
			node.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}
			machine, err := cloud.Add(node)
			require.NoError(t, err)
			return providers.Node{Name: node.Name, ProviderID: machine.ID, Allocatable: node.Status.Allocatable}
		},
		Foreign: func() providers.Node { return providers.Node{ProviderID: "sim:///a/elsewhere"} },
		Live: func() (live int) {
			for _, machine := range cloud.Machines() {
				if machine.TerminatedAt.IsZero() {
					live++
				}
			}
			return live
		},
		Reboots: func(node providers.Node) int {
			machine, _ := cloud.Machine(node.ProviderID)
			return machine.Reboots
		},
	}
}
