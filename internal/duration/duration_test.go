package duration

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "0s": 0, "90s": 90 * time.Second, "30d": 30 * Day, "1d12h": 36 * time.Hour, "1.5d": 36 * time.Hour,
		"-1d1h": -25 * time.Hour, "1h30m250ms": 90*time.Minute + 250*time.Millisecond, "106751d": 106751 * Day,
	} {
		got, err := Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestParseSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"720": "720 has no unit: write 720s, 720m, 720h or 720d", "": "not a duration", "2w": "not a duration",
		"1 d": "not a duration", "1h-5m": "not a duration", "106752d": "too long", "106751d24h": "too long",
		"99999999999999999999s": "too long",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestFormat(t *testing.T) {
	assert.Equal(t, "1d12h", Format(36*time.Hour))
	assert.Equal(t, "-1h1.5s", Format(-time.Hour-1500*time.Millisecond))
	assert.Equal(t, "0s", Format(0))
	assert.Equal(t, "3d5h", Approximate(3*Day+4*time.Hour+40*time.Minute))
	assert.Equal(t, "2h", Approximate(2*time.Hour+time.Second))
}

func TestValueInJSON(t *testing.T) {
	var values []Value
	require.NoError(t, json.Unmarshal([]byte(`["1d", 0, null]`), &values))
	assert.Equal(t, []Value{Value(Day), 0, 0}, values)
	assert.ErrorContains(t, json.Unmarshal([]byte(`[720]`), &values), "720 has no unit")
	assert.ErrorContains(t, json.Unmarshal([]byte(`["-1m"]`), &values), "negative")
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1d12h", "-.5s", "720", "2562047h47m16.854775807s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Parse(text)
		if want, goErr := time.ParseDuration(text); goErr == nil && want != 0 && want != math.MinInt64 {
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
		again, err := Parse(Format(got))
		require.NoError(t, err)
		require.Equal(t, got, again)
	})
}
