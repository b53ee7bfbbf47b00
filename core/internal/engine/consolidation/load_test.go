package consolidation

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var start = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// historyOf has one price for each half hour, and returns the start of the last.
func historyOf(prices ...float64) (h loadHistory, now time.Time) {
	for i, price := range prices {
		now = start.Add(time.Duration(i) * 30 * time.Minute)
		h, _ = h.with(price, now)
	}
	return h, now
}

func TestHowLongLoadStaysOnItsSide(t *testing.T) {
	const noEnd = -1
	for name, test := range map[string]struct {
		prices []float64
		later  time.Duration
		want   time.Duration
	}{
		"one fall sets no end":                      {[]float64{9, 1}, 0, noEnd},
		"nor does the time before the first rise":   {[]float64{1, 9, 1}, 0, noEnd},
		"a lull is expected to be like the last":    {[]float64{9, 1, 1, 9, 1}, 0, time.Hour},
		"less what has passed of it":                {[]float64{9, 1, 1, 9, 1}, 20 * time.Minute, 40 * time.Minute},
		"one that overruns is trusted that far":     {[]float64{9, 1, 1, 9, 1}, 90 * time.Minute, 30 * time.Minute},
		"and at twice the length, without end":      {[]float64{9, 1, 1, 9, 1}, 2 * time.Hour, noEnd},
		"one long lull does not outweigh two short": {[]float64{9, 1, 1, 1, 1, 1, 1, 9, 1, 9, 1, 9, 1}, 0, 30 * time.Minute},
		"until the short ones are ruled out":        {[]float64{9, 1, 1, 1, 1, 1, 1, 9, 1, 9, 1, 9, 1}, time.Hour, 2 * time.Hour},
		"a peak is expected to be like the last":    {[]float64{1, 9, 1, 1, 9}, 0, 30 * time.Minute},
		"swings that stay below do not count":       {[]float64{9, 1, 4, 1, 4, 1}, 0, noEnd},
	} {
		h, now := historyOf(test.prices...)
		got, ends := h.staysOnItsSide(5, now.Add(test.later))
		if !ends {
			got = noEnd
		}
		assert.Equal(t, test.want, got, name)
	}
}

func TestPace(t *testing.T) {
	for want, prices := range map[float64][]float64{2: {1, 2, 3, 5, 7}, 3: {9, 8, 6, 4, 2}} {
		h, now := historyOf(prices...)
		assert.InDelta(t, want, h.pace(now), 1e-9)
		assert.Zero(t, h.pace(now.Add(time.Hour)), "a trend lapses")
	}
	for _, prices := range [][]float64{{1, 1, 1, 9, 9}, {9}, {1, 1, 9, 9, 1}} {
		h, now := historyOf(prices...)
		assert.Zero(t, h.pace(now), "%v", prices)
	}
}

func TestAnEntryKeepsItsPeak(t *testing.T) {
	h, now := historyOf(5)
	h, _ = h.with(9, now.Add(time.Minute))
	same, againAt := h.with(1, now.Add(2*time.Minute))
	assert.Equal(t, h, same)
	assert.InDelta(t, 9, h.at(now), 1e-9)
	assert.Equal(t, now.Add(loadEvery), againAt.UTC())
}

func TestASmallHistoryStillKnowsTheDay(t *testing.T) {
	var prices []float64
	// It ends as the load falls through its mean, for the eleventh time.
	for i := range 10*48 + 26 {
		prices = append(prices, 10+5*math.Sin(float64(i)/48*2*math.Pi))
	}
	h, now := historyOf(prices...)
	assert.LessOrEqual(t, len(h), maxLoadEntries)
	assert.LessOrEqual(t, now.Sub(h[1].At.Time), loadKeptFor)
	lull, ends := h.staysOnItsSide(10, now)
	assert.True(t, ends)
	assert.InDelta(t, 11.5, lull.Hours(), 3)
}
