package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
)

var midnight = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return midnight.Add(time.Duration(n) * time.Minute) }

func hour(n int) time.Time { return minute(60 * n) }

func TestBackOffDoublesAndIsForgotten(t *testing.T) {
	next := func(tries int32, endedAt int) time.Time {
		return nextBackOff(&v1alpha1.BackOff{Tries: tries, Until: *clock.Stamp(hour(endedAt))}, time.Minute, 4*time.Hour, midnight).Until.Time
	}
	assert.Equal(t, minute(8), next(3, -1))
	assert.Equal(t, hour(4), next(30, -1))
	assert.Equal(t, minute(1), next(30, -24))
}
