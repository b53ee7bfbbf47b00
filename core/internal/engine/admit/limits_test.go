package admit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	et "github.com/tenure-project/tenure/core/internal/engine/enginetest"
	"github.com/tenure-project/tenure/sdk"
)

const byZone = "topologyKey: topology.kubernetes.io/zone"

func in(zone string, nodes []et.Node) []et.Node {
	for i := range nodes {
		nodes[i].Zone = zone
	}
	return nodes
}

// ended is a node in service whose reboot ended that long ago.
func ended(name, zone string, reason v1alpha1.Reason, ago time.Duration) et.Node {
	return et.Node{Name: name, Zone: zone, Status: v1alpha1.TenureStatus{
		Topology: map[string]string{corev1.LabelTopologyZone: zone}, LastRetirement: &v1alpha1.PastRetirement{Reason: reason, EndedAt: *clock.Stamp(et.At(-ago))},
	}}
}

func TestDomainsAndPauses(t *testing.T) {
	const oneZone = "{nodes: 1, maxDomains: 1, " + byZone + "}"
	expired, broken := et.Expires(v1alpha1.Eventual, 0), et.Broken(sdk.Replace, "Disk")
	zones := func(others ...et.Node) []et.Node {
		return append(append(in("east", each("ab", expired)), in("west", each("cde", expired))...), others...)
	}
	drainingWest := et.Retiring("x", v1alpha1.Draining, v1alpha1.Eventual).With(func(n *et.Node) { n.Zone = "west" })
	for name, test := range map[string]struct {
		budgets string
		nodes   []et.Node
		want    string
	}{
		"a count for each value":         {"{nodes: 1, " + byZone + "}", zones(), "a b:Budget c d:Budget e:Budget"},
		"a percentage of each":           {"{nodes: 50%, " + byZone + "}", zones(), "a b:Budget c d e:Budget"},
		"a whole zone, and no other":     {"{nodes: 100%, maxDomains: 1, " + byZone + "}", zones(), "a b c:Budget d:Budget e:Budget"},
		"the pool's budget holds too":    {"{nodes: 2, " + byZone + "}, {nodes: 3}", zones(), "a b c d:Budget e:Budget"},
		"no label means one at a time":   {"{nodes: 100%, topologyKey: rack}", each("ab", expired), "a b:Budget"},
		"a drain picks the zone":         {"{nodes: 2, maxDomains: 1, " + byZone + "}", zones(drainingWest), "a:Budget b:Budget c d:Budget e:Budget"},
		"a live repair waits for it":     {oneZone, each("a", broken, drainingWest), "a:Budget"},
		"but not for a dead node":        {oneZone, each("a", broken, et.Node{Name: "x", Zone: "west", Ready: corev1.ConditionFalse}), "a"},
		"the zone in hand goes on first": {oneZone, zones(ended("x", "west", v1alpha1.Expired, 20*time.Hour)), "c d:Budget e:Budget a:Budget b:Budget"},
		"a finished zone holds no other": {oneZone, each("a", expired, ended("x", "west", v1alpha1.Expired, 0)), "a"},

		"a pause keeps one slot":       {"{nodes: 2, interval: 1h}", each("ab", expired, ended("x", "east", v1alpha1.Expired, time.Minute)), "a b:Budget"},
		"until it is over":             {"{nodes: 2, interval: 1h}", each("ab", expired, ended("x", "east", v1alpha1.Expired, time.Hour)), "a b"},
		"only its own reasons pause":   {"{nodes: 1, interval: 1h, reasons: [Expired]}", each("a", expired, ended("x", "east", v1alpha1.Empty, 0)), "a"},
		"a repair waits for no expiry": {"{nodes: 1, interval: 1h}", each("a", broken, ended("x", "east", v1alpha1.Expired, 0)), "a"},
		"a pause is for its own zone":  {"{nodes: 1, interval: 1h, " + byZone + "}", zones(ended("x", "east", v1alpha1.Expired, 0)), "a:Budget b:Budget c d:Budget e:Budget"},

		"only in a window": {`{nodes: 2, schedule: "0 2 * * *", duration: 1h, applies: Only}`, each("a", expired), "a:Budget"},
		"any of several":   {`{nodes: 1, schedule: "0 2 * * *", duration: 1h, applies: Only}, {nodes: 2, schedule: "0 12 * * *", duration: 1h, applies: Only}`, each("abc", expired), "a b c:Budget"},
	} {
		t.Run(name, func(t *testing.T) {
			w := et.New(t, et.Cluster{Pool: "budgets: [" + test.budgets + "]", Nodes: test.nodes})
			w.Step(0)
			assert.Equal(t, test.want, admitAll(w))
		})
	}
}

func TestABudgetSaysWhyAndUntilWhen(t *testing.T) {
	expired := et.Expires(v1alpha1.Eventual, 0)
	for why, test := range map[string]struct {
		budgets string
		others  []et.Node
		until   time.Duration
	}{
		"the budget pauses for 1h between nodes": {
			"{nodes: 2, interval: 1h}", []et.Node{ended("x", "east", v1alpha1.Expired, 20*time.Minute), ended("y", "east", v1alpha1.Expired, time.Minute)}, 40 * time.Minute,
		},
		"the budget allows 1 of the values of topology.kubernetes.io/zone at a time, and west is to be finished first": {
			"{nodes: 1, maxDomains: 1, " + byZone + "}", append(in("west", each("b", expired)), ended("x", "west", v1alpha1.Expired, 5*time.Minute)), 10 * time.Minute,
		},
		"the budget allows no node now": {`{nodes: 1, schedule: "0 14 * * *", duration: 1h, applies: Only}`, nil, 2 * time.Hour},
	} {
		w := et.New(t, et.Cluster{Pool: "budgets: [" + test.budgets + "]", Nodes: each("a", expired, test.others...)})
		w.Step(0)
		blockers := w.Admission.Blockers(w.Node("a"), &w.Node("a").Due[0])
		require.Len(t, blockers, 1, why)
		assert.Equal(t, why, blockers[0].Why)
		assert.Equal(t, et.At(test.until), blockers[0].Until, why)
	}
}

func TestHardTaintsKeepToTheDomains(t *testing.T) {
	w := et.New(t, et.Cluster{
		Pool:  "budgets: [{nodes: 2, maxDomains: 1, " + byZone + "}]",
		Nodes: []et.Node{{Name: "a"}, {Name: "b", Zone: "west"}, {Name: "c"}, {Name: "d"}},
	})
	w.Step(0)
	var tainted []string
	for _, m := range w.Members {
		if w.Admission.MayTaint(m, v1alpha1.Expired, false) {
			w.Admission.Taint(m)
			tainted = append(tainted, m.Name())
		}
	}
	assert.Equal(t, []string{"a", "c"}, tainted)
}
