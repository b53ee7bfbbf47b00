package workloads

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/view"
)

var midnight = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return midnight.Add(time.Duration(n) * time.Minute) }

func hour(n int) time.Time { return minute(60 * n) }

func TestRecovering(t *testing.T) {
	d := v1alpha1.Disruption{Healthy: 3, At: *clock.Stamp(midnight)}
	assert.True(t, recovering(d, &view.DisruptionBudget{Healthy: 2, Expected: 3}, hour(23)))
	assert.False(t, recovering(d, &view.DisruptionBudget{Healthy: 2, Expected: 3}, hour(24)), "a day has passed")
	assert.False(t, recovering(d, &view.DisruptionBudget{Healthy: 3, Expected: 4}, hour(1)), "the fourth was not Ready before")
	assert.False(t, recovering(d, &view.DisruptionBudget{Healthy: 2, Expected: 2, Allowed: 1}, hour(1)), "it was scaled down")
	assert.True(t, recovering(d, &view.DisruptionBudget{Healthy: 2, Expected: 2}, hour(1)), "the third has yet to be made again")
	assert.False(t, recovering(d, nil, hour(1)), "it was deleted")
}
