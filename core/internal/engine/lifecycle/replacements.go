package lifecycle

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/capacity"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// ReserveRoom finds room again for the retirements under way, and notes the launches that they still need.
// They go in the order in which they started, so that a later one cannot take an earlier one's room.
func (lc *Lifecycle) ReserveRoom() {
	var leaving []*fleet.Member
	for _, m := range lc.fleet.Members {
		if phase := m.Status.Phase; m.InPool() && m.Enforced() && (phase == v1alpha1.Replacing || phase == v1alpha1.Draining) {
			leaving = append(leaving, m)
		}
	}
	slices.SortStableFunc(leaving, func(a, b *fleet.Member) int {
		return view.TimeOf(a.Status.Retirement.StartedAt).Compare(view.TimeOf(b.Status.Retirement.StartedAt))
	})
	lc.Rooms.AwaitSuccessors(leaving)
	for _, m := range leaving {
		current := m.Current()
		if m.Status.Retirement.ReplacementOwed && current.Mode != v1alpha1.Forceful {
			if lc.Rooms.MayGoAhead(m) {
				continue
			}
			m.Status.Retirement.ReplacementOwed = false
		}
		lc.Rooms.Keep(m, lc.Rooms.Find(m, &current))
	}
}

// KeepSurplus turns a surplus replacement into an ordinary node, once pods have come to need it.
func KeepSurplus(m *fleet.Member) {
	record := *m.Status.Launch
	record.Kept = true
	m.Status.Launch = &record
}

// launchReplacements launches what the room lacks. The retirement must be stored, and still wanted.
func (m retiring) launchReplacements() {
	if like := m.Status.Retirement.Like; like != nil && m.fleet.GroupReplaces(m.Member, new(m.Current())) && !m.progress.noRefill && len(m.fleet.ReplacementsOf(m.Member)) == 0 {
		m.awaitRefill(like)
	}
	for _, l := range m.Rooms.TakeLaunches(m.Member) {
		m.launch(l, m.Member, decision.PurposeOf(&m.Status))
	}
}

// LaunchForPods makes a launch for pending pods. If the pool owes a node a replacement, the launch counts as that replacement.
func (lc *Lifecycle) LaunchForPods(l capacity.Launch) {
	lc.launch(l, lc.owedNode(l.Pool), decision.ForPods)
}

// LaunchForFloor makes a launch for a pool's minimum size or spare room. One for the minimum counts as a replacement that is owed.
func (lc *Lifecycle) LaunchForFloor(l capacity.Launch) {
	var owed *fleet.Member
	if l.For == v1alpha1.MinimumSize {
		owed = lc.owedNode(l.Pool)
	}
	lc.launch(l, owed, decision.ForRepair)
}

// owedNode returns a node of the pool that is owed a replacement. It prefers a node with no replacement on its way.
func (lc *Lifecycle) owedNode(p *pools.Pool) *fleet.Member {
	var found *fleet.Member
	for _, m := range lc.fleet.Members {
		if m.Pool == p && m.Tenure != nil && m.Status.Retirement.ReplacementOwed && m.Status.Retirement.Like == nil {
			if found = m; len(lc.fleet.ReplacementsOf(m)) == 0 {
				break
			}
		}
	}
	return found
}

// WaitingForTheirNodes counts, by controller, the evicted pods whose successors get no launch yet. They
// wait for their old node: for its reboot, under TerminateFirst for its end, or for its group to make up for it.
func (lc *Lifecycle) WaitingForTheirNodes() map[string]int32 {
	waiting := map[string]int32{}
	for _, m := range lc.fleet.Members {
		if m.Pool == nil || !m.Retiring() {
			continue
		}
		// If the drain waits for those successors, it would never end without a launch.
		rebooting := m.Status.Action == v1alpha1.Reboot && (m.Status.Phase != v1alpha1.Draining || !lc.Drainer.AwaitsSuccessors(m))
		refilled := m.Pool.Grows() && m.Status.Retirement.Like != nil && len(lc.fleet.ReplacementsOf(m)) == 0 &&
			(lc.fleet.InstanceEnded(m.Status.ProviderID) || m.Status.Phase == v1alpha1.Terminating && !m.Status.Retirement.Shrink)
		if rebooting || refilled || m.Status.Retirement.ReplacementOwed && m.Pool.Replacement == v1alpha1.TerminateFirst && m.Status.Mode != v1alpha1.Forceful {
			for controller, count := range m.Status.Retirement.Displaced {
				waiting[controller] += count
			}
		}
	}
	return waiting
}

func (lc *Lifecycle) launch(l capacity.Launch, replaced *fleet.Member, why decision.Purpose) {
	lc.Rooms.NoteLaunch(l, lc.createTenure(l, replaced, why))
}

// createTenure writes the Tenure for a launch, and returns its name. It returns "" if the launch must wait.
func (lc *Lifecycle) createTenure(l capacity.Launch, replaced *fleet.Member, why decision.Purpose) string {
	if !l.Pool.Enforces || !lc.NewNodes.TakeTurn(l.Pool, l.Placement(), why) {
		return ""
	}
	record := l.Record(lc.clock.Now())
	status := v1alpha1.TenureStatus{Phase: v1alpha1.Launching, PhaseSince: lc.clock.Stamp(), Provider: l.Pool.Provider, Launch: record}
	var purpose string
	switch {
	case replaced != nil:
		purpose, record.Replaces = replaced.Tenure.Name, replaced.Tenure.Name
		record.Try = replaced.TryToPassOn()
		status.Why = "it replaces " + replaced.Status.NodeName
	case l.Try != "":
		purpose, status.Why = "try "+l.Try, fmt.Sprintf("it is a try for the pod %s, which the scheduler refuses the room that there is", l.Pods[0])
	case l.For == v1alpha1.MinimumSize:
		purpose, status.Why = fmt.Sprint("floor ", l.Ordinal), fmt.Sprintf("it is for the pool's minimum size of %d", capacity.MinNodes(l.Pool))
	case l.For == v1alpha1.SpareRoom:
		purpose, status.Why = fmt.Sprint("floor ", l.Ordinal), "it is for the pool's spare room"
	default:
		purpose = l.Pods[0].String() + string(l.Pods[0].UID)
		status.Why = fmt.Sprintf("it is for %d pending pods, such as %s", len(l.Pods), l.Pods[0])
		if len(l.Pods) == 1 {
			status.Why = fmt.Sprintf("it is for the pending pod %s", l.Pods[0])
		}
	}
	// The name follows from the purpose, so that two leaders, or one with a stale view, collide instead of launching twice.
	// A floor's purpose recurs, and must not revive the name of a deleted Tenure that another is said to replace.
	var name string
	for try := 0; name == "" || lc.view.Tenure(name) != nil || len(lc.view.Replacements(name)) > 0; try++ {
		name = fleet.OpaqueName(l.Pool.Name, fmt.Sprint("launch ", purpose, " ", try))
	}
	tenure := &v1alpha1.Tenure{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.TenureSpec{Pool: l.Pool.Name}, Status: status}
	if !lc.save(tenure, lc.launchClass(record), "") {
		return ""
	}
	return name
}

// replaceAfterwards launches the replacement that a node is owed, and frees the node's slot once the replacement is Ready.
func (m *node) replaceAfterwards() {
	status, p := &m.Status, m.Pool
	retired := status.Phase == v1alpha1.Retired
	if !status.Retirement.ReplacementOwed || !retired && !m.Kept() && status.Phase != v1alpha1.Terminating {
		return
	}
	like, replacements := status.Retirement.Like, m.fleet.ReplacementsOf(m.Member)
	refill := p.Capabilities.Refills && !status.Retirement.Shrink
	var settled bool
	switch {
	case !m.Enforced():
		settled = true
	case len(replacements) > 0:
		settled = allReady(replacements)
	case like == nil:
		// Nothing is launched here: the pool launches for any of the node's pods that are left pending, and for its minimum.
		settled = retired && m.inPhaseFor(2*capacity.MaxBatch*m.clock.Waits.Batch) && !m.leftPodsPending() && !m.Rooms.AwaitsMinimum(p)
	case m.progress.noRefill || !p.Capabilities.LaunchLike:
		settled = true
	case p.Paused && status.Reason != v1alpha1.Interrupted || m.Rooms.Refusal(p, like) != "":
	case retired && refill:
		m.awaitRefill(like)
	case retired || status.Mode == v1alpha1.Forceful && !refill:
		m.launch(capacity.Launch{Pool: p, Like: like}, m.Member, decision.ForPods)
	}
	if settled {
		status.Retirement.ReplacementOwed = false
		if retired {
			status.Retirement.Like, status.Retirement.Displaced = nil, nil
		}
	}
}

// awaitRefill makes a Tenure for the instance that the node's group launches unasked. The group may have
// launched it before the engine learnt that the node was going, so the search starts two polls earlier.
func (m *node) awaitRefill(like *v1alpha1.NodeLikeness) {
	since := view.TimeOf(m.Status.Retirement.StartedAt).Add(-2 * m.clock.Waits.Poll)
	m.launch(capacity.Launch{Pool: m.Pool, Like: like, RefillSince: since}, m.Member, decision.ForPods)
}

// leftPodsPending reports whether a pod that was created during the retirement still waits for a launch.
// If the drain recorded whose pods it moved, only those count, since another workload may always have pods pending.
func (m *node) leftPodsPending() bool {
	from, to := view.TimeOf(m.Status.Retirement.StartedAt), view.TimeOf(m.Status.TerminatedAt).Add(time.Minute)
	return slices.ContainsFunc(m.Pending.PendingPods(), func(pod *view.Pod) bool {
		displaced := m.Status.Retirement.Displaced
		own := len(displaced) == 0 || displaced[workloads.ControllerOf(pod)] > 0
		return own && !pod.CreatedAt.Before(from) && !pod.CreatedAt.After(to) && !m.Pending.Hopeless(pod.Key)
	})
}

func allReady(replacements []*v1alpha1.Tenure) bool {
	return len(replacements) > 0 &&
		!slices.ContainsFunc(replacements, func(tenure *v1alpha1.Tenure) bool { return tenure.Status.Phase == v1alpha1.Launching })
}
