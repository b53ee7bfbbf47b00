//go:build e2e

package e2e

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
)

// Patterns for a story's timeline.
const (
	// launched is any node that Tenure launched: theirs are the only names that end in four digits.
	launched   = `\S+-\d{4}`
	anyLaunch  = `\S+ gets launch`
	anyEnd     = `\S+ gets terminate`
	webLeaving = `\S+ pod web-\S+ is leaving`
)

// nodeWithWeb gives the story one node, an hour old, with two pods of the Deployment "web".
func nodeWithWeb(s *harness.Story) string {
	node := s.AddOldNodes(1, time.Hour)[0]
	s.Deployment(harness.Workload{Name: "web", Replicas: 2})
	s.AwaitRunning("web", 2)
	return node
}

// nodeToReboot is nodeWithWeb with a budget that lets both pods go. Otherwise the last would stay until the deadline, since it has no other node.
func nodeToReboot(s *harness.Story) string {
	node := nodeWithWeb(s)
	s.Protect("web", 2)
	return node
}

// expire is a pool's spec under which nodeWithWeb's node is overdue, and its replacement is not.
func expire(mode v1alpha1.Mode, gracePeriod string) string {
	return "policies: {expiration: [{settings: {after: 30m, mode: " + string(mode) + ", gracePeriod: " + gracePeriod + "}}]}\n"
}

// awaitReplaced waits for the end of a node and for the pods of web to run elsewhere, after just one launch.
func awaitReplaced(s *harness.Story, node string, reason v1alpha1.Reason) {
	s.Helper()
	s.InOrder(node+" gets terminate", node+" is deleted")
	s.Await(node + " enters Retired " + string(reason))
	s.AwaitRunning("web", 2, node)
	assert.Equal(s, 1, launches(s), "instances launched")
}

func launches(s *harness.Story) (count int) {
	for _, machine := range s.Stage.Cloud.Machines() {
		if machine.Pool == s.ID {
			count++
		}
	}
	return count
}

func awaitUnmarked(s *harness.Story, node string) {
	s.Helper()
	s.Until(node+" has none of Tenure's marks", func() bool { return len(harness.Marks(s.Node(node))) == 0 })
}

// awaitDeadline waits for the node's drain to begin, and returns its deadline.
func awaitDeadline(s *harness.Story, node string) time.Time {
	s.Helper()
	s.Await(node + " enters Draining")
	deadline := s.Tenure(node).Deadline
	require.NotNil(s, deadline)
	return deadline.Time
}

// onTime checks that a line came no sooner than lead before a time, and not long after it.
func onTime(s *harness.Story, line harness.Line, at time.Time, lead time.Duration) {
	s.Helper()
	assert.WithinRange(s, line.At, at.Add(-lead), at.Add(harness.Lateness), line.Text)
}

func conditionOf(node *corev1.Node, conditionType corev1.NodeConditionType) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == conditionType {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// every calls do until the test ends.
func every(t *testing.T, interval time.Duration, do func()) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(interval) {
			do()
		}
	})
}
