package consolidation_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/internal/engine/consolidation"
	et "github.com/tenure-project/tenure/core/internal/engine/enginetest"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
)

// plan makes a plan at that time, and says what it makes of node a.
func plan(w *et.World, planner *consolidation.Planner, at time.Duration) string {
	w.Step(at)
	planner.Plan(func(*fleet.Member) bool { return false })
	planner.Stabilize()
	m := w.Node("a")
	if planner.Assess(m); len(m.Due) == 0 {
		return "stays"
	}
	if f := m.Due[0]; len(f.BlockedBy) > 0 {
		return string(f.Reason) + ": " + et.Kinds(f.BlockedBy)
	}
	return string(m.Due[0].Reason)
}

func TestTheStabilizationWindow(t *testing.T) {
	web := []et.Pod{{Name: "web", Node: "a"}}
	for name, test := range map[string]struct {
		pool string
		pods []et.Pod
		at   time.Duration
		want string
	}{
		"with no history everything was needed": {"launch: {}", nil, 0, "Empty: Stabilization"},
		"just within the window":                {"launch: {}", web, 5*time.Minute - time.Second, "Underutilized: Stabilization"},
		"at its end":                            {"launch: {}", web, 5 * time.Minute, "Underutilized"},
		"a longer window":                       {"{launch: {}, consolidation: {stabilizationWindow: 1h}}", web, 59 * time.Minute, "Underutilized: Stabilization"},
		"0 turns it off":                        {"{launch: {}, consolidation: {stabilizationWindow: 0s}}", nil, 0, "Empty"},
		"a node that is needed stays":           {"launch: {}", []et.Pod{{Name: "web", Node: "a", CPU: 3}}, time.Hour, "stays"},
		"when: Empty moves no pod":              {"{launch: {}, consolidation: {when: Empty}}", web, time.Hour, "stays"},
		"an adopting pool must ask":             {"", nil, time.Hour, "stays"},
	} {
		t.Run(name, func(t *testing.T) {
			w := et.New(t, et.Cluster{Pool: test.pool, Nodes: []et.Node{{Name: "a"}, {Name: "b"}}, Pods: append(test.pods, et.Pod{Name: "db-1", Node: "b"}, et.Pod{Name: "db-2", Node: "b"})})
			planner := consolidation.New(w.Fleet, w.Assessor, w.Rooms, w.Admission)
			plan(w, planner, 0)
			assert.Equal(t, test.want, plan(w, planner, test.at))
		})
	}
}
