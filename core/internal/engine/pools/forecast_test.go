package pools

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

var forecastAt = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// rollOf has that many nodes over three zones, all due, of which each takes ten minutes.
func rollOf(t testing.TB, nodes int, budgets string) (Budgets, Roll) {
	var spec v1alpha1.PoolSpec
	require.NoError(t, yaml.UnmarshalStrict([]byte("budgets: "+budgets), &spec))
	sizes := map[string]map[string]int{"": {"": nodes}, "zone": {}}
	r := Roll{Now: forecastAt, Each: 10 * time.Minute, Stride: 10 * time.Minute, Sizes: func(key string) map[string]int { return sizes[key] }, TriedAt: func(time.Time) time.Time { return time.Time{} }}
	for i := range nodes {
		zone := fmt.Sprint(i % 3)
		sizes["zone"][zone]++
		r.Turns = append(r.Turns, Turn{Labels: map[string]string{"zone": zone}, Reason: v1alpha1.Drifted, AwaitsUntried: func(_, _ time.Time) bool { return true }})
	}
	return budgetsOf(spec), r
}

func TestForecast(t *testing.T) {
	each := func(edit func(*Turn)) func(*Roll) {
		return func(r *Roll) {
			for i := range r.Turns {
				edit(&r.Turns[i])
			}
		}
	}
	for name, c := range map[string]struct {
		budgets string
		edit    func(*Roll)
		want    string
	}{
		"the default budget":        {budgets: "[]", want: "1h0m0s []"},
		"four at a time":            {budgets: "[{nodes: 4}]", want: "30m0s []"},
		"another reason's budget":   {budgets: "[{nodes: 12}, {nodes: 0, reasons: [Expired]}]", want: "10m0s []"},
		"an interval":               {budgets: "[{nodes: 4, interval: 1h}]", want: "2h30m0s [Interval]"},
		"one in each zone":          {budgets: "[{nodes: 1, topologyKey: zone}]", want: "40m0s []"},
		"a zone at a time":          {budgets: "[{nodes: 3, topologyKey: zone, maxDomains: 1}]", want: "1h0m0s []"},
		"two nights":                {budgets: `[{nodes: 2, schedule: "0 2 * * *", duration: 30m, applies: Only}]`, want: "38h30m0s [Window]"},
		"a wider budget in a while": {budgets: `[{nodes: 12}, {nodes: 1, schedule: "0 12 * * *", duration: 25m}]`, want: "35m0s []"},
		"a budget of none":          {budgets: "[{nodes: 0}]", want: "12 never"},
		"pods that start slowly":    {budgets: "[{nodes: 4}]", edit: func(r *Roll) { r.Gap = time.Minute }, want: "32m0s []"},
		"pods that take turns":      {budgets: "[{nodes: 4}]", edit: each(func(t *Turn) { t.Shares = true }), want: "2h0m0s [Workloads]"},
		"late nodes":                {budgets: "[{nodes: 0}]", edit: each(func(t *Turn) { t.CatchingUp = true }), want: "40m0s []"},
		"a date":                    {budgets: "[{nodes: 1}]", edit: each(func(t *Turn) { t.Deadline = forecastAt.Add(time.Hour) }), want: "1h0m0s []"},
		"a dead node":               {budgets: "[{nodes: 4}]", edit: func(r *Roll) { r.Slots = []Slot{{}} }, want: "40m0s []"},
		"a dead node, with windows": {budgets: `[{nodes: 1, schedule: "0 2 * * *", duration: 30m, applies: Only}]`, edit: func(r *Roll) { r.Slots = []Slot{{}} }, want: "12 never"},
		"one held node": {budgets: "[{nodes: 4}]", want: "5h10m0s [Hold]", edit: func(r *Roll) {
			r.Turns[0].NotBefore, r.Turns[0].Delay = forecastAt.Add(5*time.Hour), v1alpha1.DelayHold
		}},
		"a new image": {budgets: "[{nodes: 4}]", want: "1h30m0s [UntriedNodes]", edit: func(r *Roll) {
			r.TriedAt = func(firstNew time.Time) time.Time { return firstNew.Add(time.Hour) }
		}},
	} {
		budgets, roll := rollOf(t, 12, c.budgets)
		if c.edit != nil {
			c.edit(&roll)
		}
		f := budgets.Forecast(roll)
		got := fmt.Sprint(f.End.Sub(forecastAt), f.Delays)
		if len(f.Never) > 0 {
			got = fmt.Sprint(len(f.Never), " never")
		}
		assert.Equal(t, c.want, got, name)
	}
}

func BenchmarkForecast(b *testing.B) {
	for _, budgets := range []string{"[]", "[{nodes: 1}]", `[{nodes: 10%, topologyKey: zone, maxDomains: 1, interval: 5m}]`} {
		b.Run(budgets, func(b *testing.B) {
			budgets, roll := rollOf(b, largestPool, budgets)
			for b.Loop() {
				budgets.Forecast(roll)
			}
		})
	}
}
