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
			planner := consolidation.New(w.Fleet, w.Assessor, w.Model)
			plan(w, planner, 0)
			assert.Equal(t, test.want, plan(w, planner, test.at))
		})
	}
}

func TestBackOffFromPodsThatWereLeftPending(t *testing.T) {
	// A miss is the eviction of a pod like node a's, and then a launch.
	type miss struct{ evicted, launched time.Duration }
	for name, test := range map[string]struct {
		misses []miss
		// launchFor is the node whose pod the launches are like.
		launchFor string
		at        time.Duration
		want      string
	}{
		"a miss keeps the node":          {[]miss{{0, 0}}, "a", 2*time.Minute - time.Second, "stays"},
		"for two minutes":                {[]miss{{0, 0}}, "a", 2 * time.Minute, "Underutilized"},
		"a second miss keeps it longer":  {[]miss{{0, 0}, {time.Hour, time.Hour}}, "a", 68*time.Minute - time.Second, "stays"},
		"four times as long":             {[]miss{{0, 0}, {time.Hour, time.Hour}}, "a", 68 * time.Minute, "Underutilized"},
		"a much later launch is no miss": {[]miss{{0, time.Hour}}, "a", time.Hour, "Underutilized"},
		"nor is one for other pods":      {[]miss{{0, 0}}, "b", 0, "Underutilized"},
	} {
		t.Run(name, func(t *testing.T) {
			w := et.New(t, et.Cluster{
				Pool: "{launch: {}, consolidation: {stabilizationWindow: 0s}}", Nodes: []et.Node{{Name: "a"}, {Name: "b"}},
				Pods: []et.Pod{{Name: "web", Node: "a"}, {Name: "db-1", Node: "b"}, {Name: "db-2", Node: "b"}},
			})
			planner := consolidation.New(w.Fleet, w.Assessor, w.Model)
			for _, miss := range test.misses {
				w.Step(miss.evicted)
				planner.NoteEviction(w.Node("a").Pool, w.View.PodsOn("a")[0])
				w.Step(miss.launched)
				planner.NoteLaunch(w.View.PodsOn(test.launchFor))
			}
			assert.Equal(t, test.want, plan(w, planner, test.at))
		})
	}
}
