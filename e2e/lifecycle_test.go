//go:build e2e

package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func TestLifecycle(t *testing.T) {
	t.Parallel()
	stage := harness.Start(t)
	stage.Run(harness.Run{Args: []string{"--config", "testdata/tenure.yaml"}})
	stage.Stories(map[string]func(*harness.Story){
		"not-ready":   notReadyNodeIsReplacedAtItsTime,
		"silent":      silentNodeIsReplacedWithoutItsKubelet,
		"cured":       rebootCures,
		"escalated":   rebootThatFailsEscalates,
		"own-rego":    operatorsRegoChangesTheDecision,
		"interrupted": noticeDrainsBesideTheLaunch,

		"graceful": gracefulExpiryWaitsForThePods,
		"eventual": eventualExpiryWaitsUntilItsDeadline,
		"forceful": forcefulExpiryWaitsForNothing,
		"budget":   expiryKeepsToTheNodeBudget,
		"observed": observingTouchesNothing,

		"volumes":   volumesDetachBeforeTheirDriverGoes,
		"late-pod":  podThatLandsLateCallsTheRetirementOff,
		"paused":    pauseHoldsADrain,
		"cancelled": cancellingUndoesADrain,
		"abandoned": deletingThePoolReleasesItsNodes,
		"misspelt":  badPoolSaysWhy,
	})
	if !t.Failed() {
		stage.Stories(map[string]func(*harness.Story){"rest": nothingIsWrittenAtRest})
	}
}

// nothingIsWrittenAtRest comes after the other stories, so it rests with their
// pools, and with their blocked, retired and observed nodes.
func nothingIsWrittenAtRest(s *harness.Story) {
	// The last repairs have yet to be proven, and the pools' statuses to catch up.
	const settling = 30 * time.Second
	settledBy := time.Now().Add(settling)
	for last := time.Now(); time.Since(last) < time.Minute; time.Sleep(2 * time.Second) {
		for _, request := range s.Requests() {
			if request.Writes() && request.At.After(last) {
				require.True(s, request.At.Before(settledBy), "a write at rest: %s", request)
				last = request.At
			}
		}
	}
	assert.True(s, slices.ContainsFunc(s.Requests(), harness.Request.Writes), "the audit log shows no write at all")
}

// nodeWithWeb gives the story one node, an hour old, with two pods of the Deployment "web".
func nodeWithWeb(s *harness.Story) string {
	node := s.AddOldNodes(1, time.Hour)[0]
	s.Deployment(harness.Workload{Name: "web", Replicas: 2})
	s.AwaitRunning("web", 2)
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
