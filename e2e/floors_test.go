//go:build e2e

package e2e

import (
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
)

// Each node has the room for one of the spare pods.
func minimumAndSpareRoomAreKeptUp(s *harness.Story) {
	s.Pool(strings.Replace(launching("v1", v1alpha1.WhenEmptyOrUnderutilized), "launch: {", "launch: {minNodes: 2, spare: [{pods: 1, requests: {cpu: 3}}], ", 1))
	s.Until("two nodes are in service", func() bool { return s.Count(`\S+ enters Active.*`) >= 2 })
	nodes := s.Nodes()
	assert.Equal(s, v1alpha1.MinimumSize, s.Tenure(nodes[0].Name).Launch.For)
	assert.Contains(s, s.CLI("explain", nodes[0].Name), "has a minimum size of 2")

	s.Deployment(harness.Workload{Name: "web", Replicas: 2, CPU: "3"})
	for _, pod := range s.AwaitRunning("web", 2) {
		assert.Contains(s, []string{nodes[0].Name, nodes[1].Name}, pod.Spec.NodeName, "it waits for no launch")
	}
	s.Until("the room is made good", func() bool { return s.Count(`\S+ enters Active.*`) >= 3 })

	s.Scale("web", 0)
	awaitNodes(s, 2)
	assert.Equal(s, 3, launches(s))
}
