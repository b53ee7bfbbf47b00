//go:build e2e

package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/e2e/internal/harness"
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

		"no-eviction": refusedEvictionIsShown,
		"no-label":    refusedLabelIsShown,
		"no-deletion": refusedDeletionIsShown,
		"no-tenure":   refusedTenureIsShown,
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
