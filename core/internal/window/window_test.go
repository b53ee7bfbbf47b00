package window

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWindowIncludesItsStartAndExcludesItsEnd(t *testing.T) {
	// Berlin's clocks go forward on 29 March 2026, so Saturday's 02:00 moves from 01:00 to 00:00 UTC.
	w, err := Parse("0 2 * * sat", "Europe/Berlin", 4*time.Hour)
	require.NoError(t, err)
	for _, c := range []struct {
		at   string
		open bool
		next string
	}{
		{"2026-03-28T00:59:59Z", false, "2026-03-28T01:00:00Z"},
		{"2026-03-28T01:00:00Z", true, "2026-03-28T05:00:00Z"},
		{"2026-03-28T04:59:59.5Z", true, "2026-03-28T05:00:00Z"},
		{"2026-03-28T05:00:00Z", false, "2026-04-04T00:00:00Z"},
	} {
		at, err := time.Parse(time.RFC3339, c.at)
		require.NoError(t, err)
		open, next := w.At(at)
		assert.Equal(t, c.open, open, c.at)
		assert.Equal(t, c.next, next.Format(time.RFC3339), c.at)
	}
}

func TestOverlappingWindowsStayOpen(t *testing.T) {
	w, err := Parse("0 * * * *", "", 90*time.Minute)
	require.NoError(t, err)
	at := time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	for range 10 {
		open, next := w.At(at)
		require.True(t, open, at)
		require.True(t, next.After(at))
		at = next
	}
}

func TestParseNamesTheFieldAtFault(t *testing.T) {
	for _, c := range []struct {
		schedule, zone string
		length         time.Duration
		want           string
	}{
		{"0 2 * *", "", time.Hour, `schedule: "0 2 * *"`},
		{"0 0 30 2 *", "", time.Hour, "never comes"},
		{"TZ=UTC", "", time.Hour, "the zone in timeZone"},
		{"@every 1h", "", time.Hour, "five cron fields"},
		{"@daily", "Berlin", time.Hour, `timeZone: "Berlin"`},
		{"@daily", "Local", time.Hour, `timeZone: "Local"`},
		{"@daily", "", 0, "duration:"},
	} {
		_, err := Parse(c.schedule, c.zone, c.length)
		assert.ErrorContains(t, err, c.want)
	}
}
