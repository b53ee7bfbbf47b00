package promise

import (
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// mayAwaitLateRoom reports whether a drain that began without room for a pod may still be waiting for that room.
func (c *observer) mayAwaitLateRoom(tenure *v1alpha1.Tenure, p *tenureRecord) bool {
	retirement := tenure.Status.Retirement
	if !retirement.LaunchDeferred || retirement.GracePeriodSeconds == nil {
		return false
	}
	grace := time.Duration(*retirement.GracePeriodSeconds) * time.Second
	return deadlineOf(tenure).Sub(drainBegan(tenure, p)) <= grace+day
}
