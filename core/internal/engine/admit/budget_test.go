package admit

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

func TestWhichSlotsHoldARetirementBack(t *testing.T) {
	unreplaced, overtime := slotUse{reason: v1alpha1.Unhealthy, dead: true, unreplaced: true}, slotUse{reason: v1alpha1.Unhealthy, overtime: true}
	for name, test := range map[string]struct {
		use         slotUse
		slotRequest slotRequest
		want        bool
	}{
		"a dead node holds an expiry":          {slotUse{dead: true}, slotRequest{reason: v1alpha1.Expired}, true},
		"but not a repair":                     {slotUse{dead: true}, slotRequest{reason: v1alpha1.Unhealthy}, false},
		"nor an empty node":                    {slotUse{reason: v1alpha1.Unhealthy, dead: true}, slotRequest{reason: v1alpha1.Empty}, false},
		"nor a round of maxAge":                {slotUse{dead: true}, slotRequest{reason: v1alpha1.Expired, early: true}, false},
		"a drain holds an empty node":          {slotUse{reason: v1alpha1.Expired}, slotRequest{reason: v1alpha1.Empty}, true},
		"unreplaced holds one that goes first": {unreplaced, slotRequest{reason: v1alpha1.Expired}, true},
		"but not one that launches first":      {unreplaced, slotRequest{reason: v1alpha1.Expired, launchFirst: true}, false},
		"overtime holds a node that works":     {overtime, slotRequest{reason: v1alpha1.Unhealthy, launchFirst: true}, true},
		"but not one that is down":             {overtime, slotRequest{reason: v1alpha1.Unhealthy, down: true}, false},
		"catching up counts only its own":      {slotUse{reason: v1alpha1.Expired}, slotRequest{catchingUp: true}, false},
	} {
		assert.Equal(t, test.want, test.use.holdsBack(test.slotRequest), name)
	}
}
