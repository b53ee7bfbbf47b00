package admit_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/admit"
	et "github.com/tenure-project/tenure/core/internal/engine/enginetest"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/sdk"
)

// admitAll starts every node that nothing blocks, and lists the due ones in starting order: "a" starts, and "b:Budget" is blocked.
func admitAll(w *et.World) string {
	var all []string
	for _, c := range w.Admission.Contenders(func(m *fleet.Member, _ *decision.Finding) bool { return m.InService() }) {
		if c.Finding.Block(w.Admission.Blockers(c.Member, c.Finding)...); len(c.Finding.BlockedBy) > 0 {
			all = append(all, c.Name()+":"+et.Kinds(c.Finding.BlockedBy))
		} else {
			w.Admission.Start(c.Member, c.Finding)
			all = append(all, c.Name())
		}
	}
	return strings.Join(all, " ")
}

// each makes a node with those verdicts for each letter of names.
func each(names string, verdicts decision.Verdicts, others ...et.Node) []et.Node {
	for _, name := range names {
		others = append(others, et.Node{Name: string(name), Verdicts: verdicts})
	}
	return others
}

func TestWhichNodesStart(t *testing.T) {
	const one, none, all = "budgets: [{nodes: 1}]", "budgets: [{nodes: 0}]", "budgets: [{nodes: 100%}]"
	expired, forceful, late := et.Expires(v1alpha1.Eventual, 0), et.Expires(v1alpha1.Forceful, 0), et.Expires(v1alpha1.Forceful, -2*time.Hour)
	broken, unready := et.Broken(sdk.Replace, "Disk"), et.Node{Name: "x", Ready: corev1.ConditionFalse}
	draining := et.Retiring("x", v1alpha1.Draining, v1alpha1.Eventual)
	repaired := func(outcome v1alpha1.RepairOutcome, ago time.Duration) et.Node {
		record := &v1alpha1.RepairRecord{Condition: "Disk", StartedAt: *clock.Stamp(et.At(-ago - time.Minute)), Outcome: outcome, SettledAt: clock.Stamp(et.At(-ago))}
		return et.Node{Name: "x", Status: v1alpha1.TenureStatus{Repair: record}}
	}
	web := []et.Pod{{Name: "web-a", App: "web", Node: "a"}, {Name: "web-b", App: "web", Node: "b"}, {Name: "web-x", App: "web", Node: "x"}}
	sharing := func(allowed int32, nodes []et.Node) et.Cluster {
		return et.Cluster{Pool: all, Nodes: nodes, Pods: web, Budgets: map[string]int32{"web": allowed}}
	}
	for name, test := range map[string]struct {
		in   et.Cluster
		want string
	}{
		"the default is 10%":        {et.Cluster{Nodes: each("abc", expired, each("defghijk", decision.Verdicts{})...)}, "a b c:Budget"},
		"a count":                   {et.Cluster{Pool: "budgets: [{nodes: 2}]", Nodes: each("abc", expired)}, "a b c:Budget"},
		"a percentage rounds up":    {et.Cluster{Pool: "budgets: [{nodes: 34%}]", Nodes: each("abc", expired)}, "a b c:Budget"},
		"the smallest holds":        {et.Cluster{Pool: "budgets: [{nodes: 3}, {nodes: 1}, {nodes: 2}]", Nodes: each("ab", expired)}, "a b:Budget"},
		"a budget for one reason":   {et.Cluster{Pool: "budgets: [{nodes: 2}, {nodes: 0, reasons: [Expired]}]", Nodes: each("a", expired, each("b", broken)...)}, "b a:Budget"},
		"a window has its start":    {et.Cluster{Pool: `budgets: [{nodes: 0, schedule: "0 12 * * *", duration: 1h}]`, Nodes: each("a", expired)}, "a:Budget"},
		"a window lacks its end":    {et.Cluster{Pool: `budgets: [{nodes: 0, schedule: "0 11 * * *", duration: 1h}]`, Nodes: each("a", expired)}, "a"},
		"outside a window":          {et.Cluster{Pool: `budgets: [{nodes: 0, schedule: "0 2 * * sat", duration: 4h, applies: Outside}]`, Nodes: each("a", expired)}, "a:Budget"},
		"a drain takes a slot":      {et.Cluster{Pool: one, Nodes: each("a", expired, draining)}, "a:Budget"},
		"a termination takes none":  {et.Cluster{Pool: one, Nodes: each("a", expired, et.Retiring("x", v1alpha1.Terminating, v1alpha1.Eventual))}, "a"},
		"an unready node takes one": {et.Cluster{Pool: one, Nodes: each("a", expired, unready)}, "a:Budget"},
		"but none from a repair":    {et.Cluster{Pool: one, Nodes: each("a", broken, unready)}, "a"},

		"Forceful waits for no budget": {et.Cluster{Pool: none, Nodes: each("abc", forceful)}, "a b c"},
		"Forceful counts against it":   {et.Cluster{Pool: one, Nodes: each("a", expired, each("b", forceful)...)}, "b a:Budget"},
		"a quarter catch up at once":   {et.Cluster{Pool: none, Nodes: each("abcde", late)}, "a b c:CatchUp d:CatchUp e:CatchUp"},
		"the oldest catches up first":  {et.Cluster{Pool: "catchUpBudget: 1", Nodes: each("a", late, each("b", et.Expires(v1alpha1.Forceful, -3*time.Hour))...)}, "b a:CatchUp"},

		"one unproven repair at a time": {et.Cluster{Pool: all, Nodes: each("ab", broken)}, "a b:Restraint"},
		"for each zone and condition":   {et.Cluster{Pool: all, Nodes: each("a", broken, each("b", et.Broken(sdk.Replace, "Fan"), et.Node{Name: "c", Zone: "west", Verdicts: broken})...)}, "a b c"},
		"a proof doubles the width":     {et.Cluster{Pool: all, Nodes: each("abc", broken, repaired(v1alpha1.RepairProven, time.Minute))}, "a b c:Restraint"},
		"a quiet hour resets it":        {et.Cluster{Pool: all, Nodes: each("ab", broken, repaired(v1alpha1.RepairProven, time.Hour))}, "a b:Restraint"},
		"a failure pauses repairs":      {et.Cluster{Pool: all, Nodes: each("a", broken, repaired(v1alpha1.RepairFailed, 59*time.Second))}, "a:Restraint"},

		"a PDB that spares two":       {sharing(2, each("ab", expired)), "a b"},
		"a PDB that spares one":       {sharing(1, each("ab", expired)), "a b:PodDisruptionBudget"},
		"a spent PDB lets one go":     {sharing(0, each("ab", expired)), "a b:PodDisruptionBudget"},
		"a PDB that a drain is using": {sharing(1, each("a", expired, draining)), "a:PodDisruptionBudget"},
		"Forceful waits for no PDB":   {sharing(0, each("ab", forceful, draining)), "a b"},
	} {
		t.Run(name, func(t *testing.T) {
			w := et.New(t, test.in)
			w.Step(0)
			assert.Equal(t, test.want, admitAll(w))
		})
	}
}

func TestConsolidationStartsInThePlansOrderUnlessCostsDiffer(t *testing.T) {
	costly := decision.Verdicts{Candidate: et.Hook(sdk.CandidateVerdict{Cost: 1})}
	w := et.New(t, et.Cluster{Nodes: each("ab", decision.Verdicts{}, each("c", costly)...)})
	w.Step(0)
	contender := func(node string, place int) admit.Contender {
		return w.Admission.Contender(w.Node(node), &decision.Finding{Reason: v1alpha1.Underutilized, Place: place})
	}
	assert.Negative(t, admit.StartingOrder(contender("b", 1), contender("a", 2)))
	assert.Negative(t, admit.StartingOrder(contender("a", 2), contender("c", 1)))
}

func TestStartingOrder(t *testing.T) {
	repair := func(priority int, overdue time.Duration) decision.Verdicts {
		return decision.Verdicts{Repair: et.Hook(sdk.RepairVerdict{Action: sdk.Replace, Condition: "Disk", Priority: priority, At: et.At(-overdue).Unix()})}
	}
	expiry := func(overdue time.Duration, cost float64) decision.Verdicts {
		return decision.Verdicts{Expiration: et.Expires(v1alpha1.Graceful, -overdue).Expiration, Candidate: et.Hook(sdk.CandidateVerdict{Cost: cost})}
	}
	// The first is on the node whose name comes last.
	for name, test := range map[string]struct{ first, second decision.Verdicts }{
		"a Forceful expiry before a repair": {et.Expires(v1alpha1.Forceful, 0), repair(99, time.Hour)},
		"a repair before any other expiry":  {repair(0, 0), expiry(time.Hour, 0)},
		"priority outweighs fewer minutes":  {repair(10, 0), repair(0, 9*time.Minute)},
		"more minutes outweigh priority":    {repair(0, 11*time.Minute), repair(10, 0)},
		"the earlier expiry, at any cost":   {expiry(time.Minute, 9), expiry(0, 1)},
		"then the lower cost":               {expiry(0, 1), expiry(0, 2)},
	} {
		t.Run(name, func(t *testing.T) {
			w := et.New(t, et.Cluster{Nodes: each("z", test.first, each("a", test.second)...)})
			w.Step(0)
			contender := func(node string) admit.Contender { return w.Admission.Contender(w.Node(node), &w.Node(node).Due[0]) }
			assert.Negative(t, admit.StartingOrder(contender("z"), contender("a")))
			assert.Positive(t, admit.StartingOrder(contender("a"), contender("z")))
		})
	}
}
