package drain

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAShutdownGetsHalfOfADrainAtMost(t *testing.T) {
	drain := drainTime{deadline: minute(60), length: time.Hour}
	assert.Equal(t, minute(50), drain.latestStart(10*time.Minute))
	assert.Equal(t, minute(30), drain.latestStart(7*24*time.Hour))
}

func TestWaitingForRoomCutsNoShutdownShort(t *testing.T) {
	drain := drainTime{deadline: minute(60), length: time.Hour}
	for grace, want := range map[int]int{10: 45, 28: 30, 40: 20, 60: 0, 61: 30} {
		assert.Equal(t, minute(want), drain.lastWaitForRoom(time.Duration(grace)*time.Minute, 5*time.Minute), "a grace period of %dm", grace)
	}
}
