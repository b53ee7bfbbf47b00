//go:build e2e

package ec2

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/providers"
)

var shiftStories = []story{
	{"ZonalShiftIsAskedOnlyWhereItIsOn", func(t *testing.T, w *world) {
		shifts, err := w.provider.ZonalShifts(t.Context())
		require.NoError(t, err)
		assert.Empty(t, shifts)
		assert.Zero(t, w.Calls("GetManagedResource"))
	}},
	{"OnlyAppliedShiftsCount", func(t *testing.T, w *world) {
		until := time.Now().Add(time.Hour).Truncate(time.Second).UTC()
		w.SetShifts(awsmock.Shift{ZoneID: awsmock.ZoneIDA, Until: until}, awsmock.Shift{ZoneID: awsmock.ZoneIDB, NotApplied: true})
		shifts, err := w.provider.ZonalShifts(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []providers.ZonalShift{{Zone: awsmock.ZoneA, Until: until}}, shifts)

		w.SetShifts(awsmock.Shift{ZoneID: awsmock.ZoneIDA, Until: until, NotApplied: true}, awsmock.Shift{ZoneID: awsmock.ZoneIDB})
		shifts, err = w.restart().ZonalShifts(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []providers.ZonalShift{{Zone: awsmock.ZoneB}}, shifts, "an autoshift")
	}},
	{"ShiftsThatMayNotBeReadNameTheRight", func(t *testing.T, w *world) {
		w.SetShifts()
		w.Inject(awsmock.Fault{Action: "GetManagedResource", Code: "AccessDeniedException"})
		_, err := w.provider.ZonalShifts(t.Context())
		assert.ErrorContains(t, err, "arc-zonal-shift:GetManagedResource")
		assert.ErrorContains(t, err, "deploy/aws/cloudformation.yaml")
	}},
}
