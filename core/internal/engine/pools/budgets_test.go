package pools

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

func hour(n int) time.Time { return time.Date(2026, 3, 2, n, 0, 0, 0, time.UTC) }

func TestBudgetsAsRoundsSeeThem(t *testing.T) {
	nodes := func(amount string) *intstr.IntOrString { return new(intstr.Parse(amount)) }
	nightly := v1alpha1.Budget{Nodes: nodes("0"), Schedule: "0 2 * * *", Duration: "4h", Applies: v1alpha1.Outside}
	only := v1alpha1.Budget{Nodes: nodes("8"), Schedule: "0 2 * * *", Duration: "4h", Applies: v1alpha1.Only}
	for name, test := range map[string]struct {
		budgets []v1alpha1.Budget
		count   int
		windows []Window
	}{
		"the default":      {nil, 5, nil},
		"a freeze":         {[]v1alpha1.Budget{{Nodes: nodes("0")}}, 5, nil},
		"another reason's": {[]v1alpha1.Budget{{Nodes: nodes("1"), Reasons: []v1alpha1.Reason{v1alpha1.Drifted}}, {Nodes: nodes("8")}}, 8, nil},
		"only in a window": {[]v1alpha1.Budget{only}, 8, []Window{{hour(2), hour(6)}, {hour(26), hour(30)}}},
		"a window":         {[]v1alpha1.Budget{{Nodes: nodes("8")}, nightly}, 8, []Window{{hour(2), hour(6)}, {hour(26), hour(30)}}},
	} {
		b := budgetsOf(v1alpha1.PoolSpec{Budgets: test.budgets})
		_, queues := b.Rounds([]Leaver{{Reason: v1alpha1.Expired}}, make([]map[string]string, 50))
		assert.Equal(t, test.count, slices.MinFunc(queues, func(a, b Queue) int { return a.Width - b.Width }).Width, name)
		assert.Equal(t, test.windows, b.Windows(hour(3), hour(40), v1alpha1.Expired), name)
	}
}

func parse(t *testing.T, budgets string) Budgets {
	var spec v1alpha1.PoolSpec
	require.NoError(t, yaml.UnmarshalStrict([]byte("budgets: ["+budgets+"]"), &spec))
	return budgetsOf(spec)
}

func TestRoundsKeepADomainTogether(t *testing.T) {
	for name, test := range map[string]struct {
		budgets string
		// Each letter is a node's rack, and each space a day between their times. Otherwise they are a second apart.
		racks, want string
	}{
		"no limit on domains keeps the order": {"{nodes: 2, topologyKey: rack}", "ababab", "ababab"},
		"one at a time":                       {"{nodes: 2, topologyKey: rack, maxDomains: 1}", "ababab", "aaabbb"},
		"a distant node stays in its place":   {"{nodes: 2, topologyKey: rack, maxDomains: 1}", "abab a", "aabba"},
	} {
		var leavers []Leaver
		var pool []map[string]string
		at := hour(0)
		for _, rack := range test.racks {
			if at = at.Add(time.Second); rack == ' ' {
				at = at.Add(24 * time.Hour)
				continue
			}
			pool = append(pool, map[string]string{"rack": string(rack)})
			leavers = append(leavers, Leaver{Labels: pool[len(pool)-1], Reason: v1alpha1.Expired, By: at, Grace: time.Hour})
		}
		order, _ := parse(t, test.budgets).Rounds(leavers, pool)
		var got strings.Builder
		for _, i := range order {
			got.WriteString(leavers[i].Labels["rack"])
		}
		assert.Equal(t, test.want, got.String(), name)
	}
}

func TestWindowsThatDoNotDoWhatTheySeemTo(t *testing.T) {
	const night, day = `schedule: "0 20 * * *", duration: 12h`, `schedule: "0 8 * * *", duration: 12h`
	const outside, never, idle, repairs = "nodes also go outside", "never opens", "has no effect", "repairs also start outside"
	for budgets, want := range map[string]string{
		"{nodes: 10%, NIGHT}":                                   outside,
		"{nodes: 1, reasons: [Unhealthy], NIGHT}":               outside,
		"{nodes: 3, NIGHT}, {nodes: 1, reasons: [Unhealthy]}":   outside,
		"{nodes: 2, NIGHT}, {nodes: 0}":                         never,
		"{nodes: 2, NIGHT, applies: Only}, {nodes: 0}":          never,
		"{nodes: 30%, NIGHT}, {nodes: 10%}":                     idle,
		"{nodes: 10%, reasons: [Expired], NIGHT}, {nodes: 1}":   idle,
		"{nodes: 1, reasons: [Unhealthy], NIGHT}, {nodes: 10%}": repairs,

		"{nodes: 0, DAY}":                                                         "",
		"{nodes: 0, NIGHT, applies: Outside}":                                     "",
		"{nodes: 1, NIGHT, applies: Only}":                                        "",
		"{nodes: 50%, NIGHT, applies: Only}, {nodes: 10%}":                        "",
		"{nodes: 1, DAY}, {nodes: 10%}":                                           "",
		"{nodes: 1, DAY}, {nodes: 30%, NIGHT}":                                    "",
		"{nodes: 30%, NIGHT}, {nodes: 1, NIGHT, applies: Outside}":                "",
		"{nodes: 30%, NIGHT}, {nodes: 0, reasons: [Expired], DAY}":                "",
		"{nodes: 2, DAY, interval: 1h}, {nodes: 2}":                               "",
		"{nodes: 2, DAY, topologyKey: rack, maxDomains: 1}, {nodes: 2}":           "",
		"{nodes: 1, reasons: [Unhealthy], DAY}, {nodes: 3, reasons: [Unhealthy]}": "",
	} {
		mistakes := parse(t, strings.NewReplacer("NIGHT", night, "DAY", day).Replace(budgets)).mistakes
		if want == "" {
			assert.Empty(t, mistakes, budgets)
		} else if assert.Len(t, mistakes, 1, budgets) {
			assert.Regexp(t, fmt.Sprintf(`^spec.budgets\[0\]: .*%s.*applies: Only`, want), mistakes[0])
		}
	}
}
