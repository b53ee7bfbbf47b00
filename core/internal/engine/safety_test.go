package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

func TestLastReplica(t *testing.T) {
	own, other, none := view.Key{Name: "own"}, view.Key{Name: "other"}, time.Time{}
	for name, test := range map[string]struct {
		deadline   time.Time
		serving    int
		departures []departure
		want       bool
	}{
		"alone":                           {none, 1, nil, true},
		"another stays":                   {none, 2, nil, false},
		"the other is being evicted":      {minute(5), 2, []departure{{other, none}}, true},
		"its own eviction is tried again": {none, 2, []departure{{own, none}}, false},
		"the other has a deadline":        {none, 2, []departure{{other, minute(9)}}, true},
		"the other has more time":         {minute(5), 2, []departure{{other, minute(9)}}, false},
		"both have the same time":         {minute(5), 2, []departure{{other, minute(5)}}, false},
	} {
		assert.Equal(t, test.want, lastReplica(own, test.deadline, test.serving, test.departures), name)
	}
}

func TestDrawOnABudget(t *testing.T) {
	for name, test := range map[string]struct {
		draw           draw
		allowed        int32
		spares, usedUp bool
	}{
		"unused":                           {draw{}, 1, true, false},
		"claimed by another":               {draw{claimed: 1}, 1, false, false},
		"enough for both":                  {draw{claimed: 1}, 2, true, false},
		"spent by someone else":            {draw{}, 0, true, false},
		"a pod is shutting down":           {draw{ending: true}, 0, false, false},
		"a successor is starting":          {draw{healthyBefore: 3}, 0, false, true},
		"it allowed nothing to begin with": {draw{healthyBefore: 2}, 0, false, false},
	} {
		budget := &view.DisruptionBudget{Allowed: test.allowed, Desired: 2}
		assert.Equal(t, test.spares, test.draw.spares(budget), name)
		assert.Equal(t, test.usedUp, test.draw.usedUp(budget), name)
	}
}

func TestRecovering(t *testing.T) {
	d := api.Disruption{Healthy: 3, At: *stamp(midnight)}
	assert.True(t, recovering(d, &view.DisruptionBudget{Healthy: 2, Expected: 3}, hour(23)))
	assert.False(t, recovering(d, &view.DisruptionBudget{Healthy: 2, Expected: 3}, hour(24)), "a day has passed")
	assert.False(t, recovering(d, &view.DisruptionBudget{Healthy: 3, Expected: 4}, hour(1)), "the fourth was not Ready before")
	assert.False(t, recovering(d, &view.DisruptionBudget{Healthy: 2, Expected: 2, Allowed: 1}, hour(1)), "it was scaled down")
	assert.True(t, recovering(d, &view.DisruptionBudget{Healthy: 2, Expected: 2}, hour(1)), "the third has yet to be made again")
	assert.False(t, recovering(d, nil, hour(1)), "it was deleted")
}

func TestAShutdownGetsHalfOfADrainAtMost(t *testing.T) {
	drain := drainTime{deadline: minute(60), length: time.Hour}
	assert.Equal(t, minute(50), drain.lastMoment(10*time.Minute))
	assert.Equal(t, minute(30), drain.lastMoment(7*24*time.Hour))
}

func TestWaitingForRoomCutsNoShutdownShort(t *testing.T) {
	drain := drainTime{deadline: minute(60), length: time.Hour}
	for grace, want := range map[int]int{10: 45, 28: 30, 40: 20, 60: 0, 61: 30} {
		assert.Equal(t, minute(want), drain.lastWaitForRoom(time.Duration(grace)*time.Minute, 5*time.Minute), "a grace period of %dm", grace)
	}
}

func TestWhichSlotsHoldARetirementBack(t *testing.T) {
	unreplaced, overtime := slotUse{reason: api.Unhealthy, dead: true, unreplaced: true}, slotUse{reason: api.Unhealthy, overtime: true}
	for name, test := range map[string]struct {
		use     slotUse
		starter starter
		want    bool
	}{
		"a dead node holds an expiry":          {slotUse{dead: true}, starter{reason: api.Expired}, true},
		"but not a repair":                     {slotUse{dead: true}, starter{reason: api.Unhealthy}, false},
		"nor an empty node":                    {slotUse{reason: api.Unhealthy, dead: true}, starter{reason: api.Empty}, false},
		"nor a round of maxAge":                {slotUse{dead: true}, starter{reason: api.Expired, early: true}, false},
		"a drain holds an empty node":          {slotUse{reason: api.Expired}, starter{reason: api.Empty}, true},
		"unreplaced holds one that goes first": {unreplaced, starter{reason: api.Expired}, true},
		"but not one that launches first":      {unreplaced, starter{reason: api.Expired, launchFirst: true}, false},
		"overtime holds a node that works":     {overtime, starter{reason: api.Unhealthy, launchFirst: true}, true},
		"but not one that is down":             {overtime, starter{reason: api.Unhealthy, down: true}, false},
		"catching up counts only its own":      {slotUse{reason: api.Expired}, starter{catchingUp: true}, false},
	} {
		assert.Equal(t, test.want, test.use.holdsBack(test.starter), name)
	}
}

func TestGrowthIsBounded(t *testing.T) {
	for _, test := range []struct {
		standing, more, slots int
		want                  bool
	}{{2, 1, 1, true}, {3, 1, 1, false}, {3, 3, 2, true}, {0, 8, 1, true}, {9, 0, 1, true}, {2, 1, 0, true}} {
		assert.Equal(t, test.want, mayGrow(test.standing, test.more, test.slots), "%+v", test)
	}
}

func TestBackOffDoublesAndIsForgotten(t *testing.T) {
	next := func(tries int32, endedAt int) time.Time {
		return nextBackOff(&api.BackOff{Tries: tries, Until: *stamp(hour(endedAt))}, time.Minute, 4*time.Hour, midnight).Until.Time
	}
	assert.Equal(t, minute(8), next(3, -1))
	assert.Equal(t, hour(4), next(30, -1))
	assert.Equal(t, minute(1), next(30, -24))
}

func TestVetoes(t *testing.T) {
	const kured = "weave.works/kured-reboot-in-progress"
	for _, test := range []struct {
		key, value string
		reason     api.Reason
		broken     bool
		want       BlockerKind
	}{
		{api.AnnotationDoNotDisrupt, "yes", api.Expired, false, DoNotDisrupt},
		{api.AnnotationDoNotDisrupt, "", api.Drifted, false, DoNotDisrupt},
		{api.AnnotationDoNotDisrupt, "false", api.Expired, false, ""},
		{api.AnnotationDoNotDisrupt, "true", api.Unhealthy, true, ""},
		{"karpenter.sh/do-not-evict", "true", api.Empty, false, DoNotDisrupt},
		{scaleDownDisabled, "1", api.Underutilized, false, DoNotDisrupt},
		{scaleDownDisabled, "true", api.Expired, false, ""},
		{api.AnnotationDoNotRepair, "INC-1", api.Unhealthy, true, DoNotRepair},
		{api.AnnotationDoNotRepair, "true", api.Drifted, true, DoNotRepair},
		{api.AnnotationDoNotRepair, "true", api.Drifted, false, ""},
		{api.AnnotationDoNotRepair, "true", api.Requested, true, ""},
		{kured, "2026-03-02T00:00:00Z", api.Unhealthy, true, Maintenance},
	} {
		var got BlockerKind
		for _, blocker := range vetoes(&view.Node{Annotations: map[string]string{test.key: test.value}}, test.reason, test.broken) {
			got = blocker.Kind
		}
		assert.Equal(t, test.want, got, "%+v", test)
	}
}

func TestOnlyALongSilenceIsDeath(t *testing.T) {
	for _, test := range []struct {
		status     corev1.ConditionStatus
		minutes    int
		down, live bool
	}{
		{corev1.ConditionTrue, 60, false, true},
		{corev1.ConditionFalse, 4, false, true},
		{corev1.ConditionFalse, 60, true, true},
		{corev1.ConditionUnknown, 4, false, true},
		{corev1.ConditionUnknown, 5, true, false},
	} {
		e := &Engine{view: view.New(), waits: DefaultWaits(), now: minute(test.minutes)}
		node := &view.Node{Conditions: []view.Condition{{Type: string(corev1.NodeReady), Status: test.status, Reported: midnight}}}
		assert.Equal(t, []bool{test.down, test.live}, []bool{e.down(node), e.live(node)}, "%+v", test)
	}
}
