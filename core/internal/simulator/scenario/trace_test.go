package scenario

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var sameTrace = map[string]string{
	"plain":        "at,replicas\n0,2\n1h30m,12\n",
	"semicolons":   "at;replicas\n0;2\n90m;12",
	"tabs":         "Replicas\tAt\tnote\n2\t0\t\n12\t90m\tpeak\n",
	"spreadsheet":  "Load in March,,\n,,\n\"At\", \"Replicas\",Run for\n0,2.0,\n,,\n90m, 12.00 ,\n",
	"exponents":    "at,replicas\n2025/06/01 09:00:00,2E+00\n2025/06/01 10:30:00,1.2e+01\n",
	"out of order": "# a note\nat,replicas\n90m,12\n0,2\n",
	"timestamps":   "at,replicas\n2025-06-01T12:30:00+02:00,12\n2025-06-01 09:00:00,2\n",
}

func TestTraceReadsAlikeHoweverItWasSaved(t *testing.T) {
	for name, text := range sameTrace {
		rows, err := parseTrace([]byte(text))
		require.NoError(t, err, name)
		assert.Equal(t, []Row{{Replicas: 2}, {At: 90 * time.Minute, Replicas: 12}}, rows, name)
	}
}

func TestTraceFaultsNameTheirLine(t *testing.T) {
	for text, message := range map[string]string{
		"0,2\n":                                   "there is no header",
		"at,replicas\n":                           "no rows",
		"at,replicas\n0,2\n600,3\n":               "line 3: at: 600 has no unit",
		"at,replicas\n01/02/2025,3\n":             "line 2: at:",
		"at,replicas\n0,1.000\n":                  `line 2: replicas: "1.000" is not a count`,
		"at,replicas\n0,1,200\n":                  "line 2: it has more cells than the header",
		"at,replicas\n0\n":                        `line 2: replicas: "" is not a count`,
		"at,replicas,runFor\n0,1,-5m\n":           "line 2: runFor: -5m is out of range",
		"at,replicas\n1h,1\n2025-06-01 09:00,2\n": "line 3: at: the column mixes",
	} {
		_, err := parseTrace([]byte(text))
		assert.ErrorContains(t, err, message, text)
	}
}

func FuzzTrace(f *testing.F) {
	for _, text := range sameTrace {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if rows, err := parseTrace([]byte(text)); err == nil {
			assert.GreaterOrEqual(t, rows[0].At, time.Duration(0))
			assert.True(t, slices.IsSortedFunc(rows, func(a, b Row) int { return cmp.Compare(a.At, b.At) }))
		}
	})
}
