package drain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// turn sorts a node's pods by what may be done to each in this step.
type turn struct {
	restarts             []restart
	evictions, outOfTime []*view.Pod
	shuttingDown         int
	holds                []decision.Blocker
	next                 string
	// tied has the turns of the pods whose room depends on other pods.
	tied map[*view.Pod]schedule.Turn
}

// takeTurn is given the pods in the order of leftToDrain.
//
// An operator may refuse, and a new pod may never start. So a Graceful drain, which is then called off,
// moves those pods first: the operators', then the restarted ones. The others have lost nothing if it fails.
func (dr *Drainer) takeTurn(m *fleet.Member, room Room, pods []*view.Pod) turn {
	t, graceful := turn{next: fmt.Sprintf("waiting for %d of its pods to go", len(pods))}, m.Current().Mode == v1alpha1.Graceful
	asked := slices.IndexFunc(pods, func(pod *view.Pod) bool { return graceful && workloads.Asked(&m.Status, pod) })
	wave := dr.currentWave(m, pods)
	t.tied = dr.turnsOf(m, room, pods)
	var restarting *view.Deployment
	for _, pod := range pods {
		if pod.Terminating() || dr.of(m).wasEvicted(pod) {
			t.shuttingDown++
			continue
		}
		if dr.outOfTime(m, pod.Grace) {
			t.outOfTime = append(t.outOfTime, pod)
			continue
		}
		if mark := cmp.Or(dr.markOn(m, pod), room.Deferral(pod), outOfTurn(room, pod, t.tied[pod])); mark != nil {
			t.holds = append(t.holds, *mark)
			continue
		}
		if asked >= 0 && !workloads.Asked(&m.Status, pod) {
			continue
		}
		move := dr.rules.MoveOf(m.Source(), pod)
		if move.How != v1alpha1.Restart || !t.addRestart(pod, move, room, dr.noRoom(m, room, pod)) {
			t.addEviction(pod, dr.evictionBlocker(m, room, pod), dr.rules.Refusals(pod), asked >= 0 || workloads.WaveOf(pod) == wave || t.tied[pod].Awaited)
		} else if !workloads.FollowsOthers(pod) {
			restarting = cmp.Or(restarting, move.Deployment)
		}
	}
	switch {
	case asked >= 0:
		t.next = fmt.Sprintf("waiting for the operator of pod %s to move it", pods[asked])
	case restarting != nil && graceful:
		t.next, t.evictions = fmt.Sprintf("waiting for a new pod of Deployment %s to be Ready", restarting), nil
	}
	return t
}

// currentWave is that of the first pod. It passes over one whose second pod must be near others, since it may be waiting for a later wave.
func (dr *Drainer) currentWave(m *fleet.Member, pods []*view.Pod) int {
	wave := workloads.WaveOrdinary
	for _, pod := range pods {
		if wave = workloads.WaveOf(pod); !workloads.FollowsOthers(pod) || dr.rules.MoveOf(m.Source(), pod).How != v1alpha1.Restart {
			break
		}
	}
	return wave
}

// addRestart reports false if a second pod has no room and none is awaited. The pod must then be evicted.
func (t *turn) addRestart(pod *view.Pod, move workloads.Move, room Room, noRoom *decision.Blocker) bool {
	switch hold := cmp.Or(move.Wait, noRoom); {
	case hold != nil:
		t.holds = append(t.holds, *hold)
	case room.FitsBeside(pod):
		t.restarts = append(t.restarts, restart{pod, move.Deployment})
	default:
		return false
	}
	return true
}

// addEviction asks for the eviction even if budgets refuse it now, since the API server has the last word.
func (t *turn) addEviction(pod *view.Pod, hold *decision.Blocker, refusals []decision.Blocker, itsWave bool) {
	if hold != nil {
		t.holds = append(t.holds, *hold)
	} else if itsWave {
		t.evictions, t.holds = append(t.evictions, pod), append(t.holds, refusals...)
	}
}

// markOn returns the blocker by which the pod itself asks to be left alone, or nil.
func (dr *Drainer) markOn(m *fleet.Member, pod *view.Pod) *decision.Blocker {
	current := m.Current()
	// A date or a maxAge asks only that the node be gone in time, so a job may use what time is left.
	mayFinish := pod.AtWork && (current.MeetsDate() || current.ForMaintenance())
	if mark := dr.rules.Protection(pod); mark != nil || current.Mode != v1alpha1.Graceful && !mayFinish {
		return mark
	}
	// An operator may consent by deleting its budget, as Longhorn does. Its pod would then be taken for a job that must finish.
	if pod.OwnerGroup != "" && workloads.Asked(&m.Status, pod) {
		return nil
	}
	return dr.rules.Irreplaceable(pod)
}

// evictionBlocker returns the blocker that keeps the engine from even asking to evict the pod, or nil.
func (dr *Drainer) evictionBlocker(m *fleet.Member, room Room, pod *view.Pod) *decision.Blocker {
	if budget := dr.spentWithoutEviction(pod); budget != nil {
		return &decision.Blocker{Kind: decision.PodDisruptionBudget, Name: budget.String(), Cause: decision.Turn, Why: "one of its pods is ending with another node"}
	}
	if hold := dr.noRoom(m, room, pod); hold != nil {
		return hold
	}
	return dr.lastReplicaBlocker(m, pod)
}

// awaitsRoom reports whether the pod stays for as long as it has no room.
func (dr *Drainer) awaitsRoom(m *fleet.Member, room Room, pod *view.Pod) bool {
	return room.HoldsPods() && !dr.fleet.Down(m.Node) &&
		(m.Status.Deadline == nil || !dr.clock.Reached(drainTimeOf(m).lastWaitForRoom(pod.Grace, dr.clock.Waits.Detach)))
}

// noRoom returns a blocker while the pod waits for room.
func (dr *Drainer) noRoom(m *fleet.Member, room Room, pod *view.Pod) *decision.Blocker {
	if room.HoldsPods() && !room.ReadyFor(pod) && dr.awaitsRoom(m, room, pod) {
		return &decision.Blocker{Kind: decision.NoRoom, Name: pod.String(), Cause: room.Cause(), Why: cmp.Or(room.Obstacle(), "its room is not Ready yet")}
	}
	return nil
}
