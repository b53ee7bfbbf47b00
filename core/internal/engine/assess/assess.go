// Package assess finds a node's reasons to go, and what blocks each of them whatever other nodes do.
// It fills in a member's Assessment.
package assess

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/newnodes"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Assessor owns the plan of when nodes that expire together must start.
type Assessor struct {
	view      *view.Cluster
	clock     *clock.Clock
	pools     *pools.Pools
	fleet     *fleet.Fleet
	rules     workloads.Rules
	policies  decision.Policies
	newNodes  *newnodes.Tracker
	lifetimes fleet.Memory[*pools.Pool, lifetimes]
	// fitting has the nodes that were found to meet their pool's requirements, by name.
	fitting map[string]fit
	shifted shiftedApps
}

// New returns an assessor that reads the policies' verdicts.
func New(fl *fleet.Fleet, policies decision.Policies, newNodes *newnodes.Tracker) *Assessor {
	return &Assessor{view: fl.View, clock: fl.Clock, pools: fl.Pools, fleet: fl, rules: fl.Rules, policies: policies, newNodes: newNodes, fitting: map[string]fit{}}
}

// Node assesses a node that a pool holds. heard is the provider's notice for its instance, or nil.
func (as *Assessor) Node(m *fleet.Member, heard *providers.Notice) {
	m.Verdicts = as.policies.Verdicts(m.Node.Name)
	noteFailures(m)
	as.followKarpenterReboot(m)
	as.findInterruption(m, heard)
	as.findRequest(m)
	as.findMaintenance(m)
	if m.Verdicts != nil {
		as.findRepair(m)
		as.findExpiry(m)
	}
	as.findDrift(m)
	findKeep(m)
	if m.Retiring() && m.Status.Action == v1alpha1.Remove {
		// A stronger mode that takes over does not make the node needed.
		ForgoReplacement(m)
	}
	m.AboutToGoFor = as.aboutToGoFor(m)
}

// Add files a finding as due or upcoming.
func (as *Assessor) Add(m *fleet.Member, f decision.Finding) {
	f.Action = cmp.Or(f.Action, v1alpha1.Replace)
	f.Grace = m.Pool.GraceWith(f.Grace)
	if f.Action == v1alpha1.Replace && f.Reason == v1alpha1.Unhealthy && m.SurplusLaunch() {
		// The node that this one was to replace gets another replacement, so this one needs none.
		f.Action = v1alpha1.Remove
	}
	byRank := func(a, b decision.Finding) int { return a.Rank() - b.Rank() }
	if f.At.After(as.clock.Now()) {
		m.RecheckAt = clock.Earliest(m.RecheckAt, f.At)
		m.Upcoming = append(m.Upcoming, f)
		slices.SortStableFunc(m.Upcoming, byRank)
		return
	}
	f.BlockedBy = as.Blockers(m, &f)
	m.Due = append(m.Due, f)
	slices.SortStableFunc(m.Due, byRank)
}

// Drop takes back the node's due findings with that reason.
func Drop(m *fleet.Member, reason v1alpha1.Reason) {
	m.Due = slices.DeleteFunc(m.Due, func(f decision.Finding) bool { return f.Reason == reason })
}

// ForgoReplacement makes the node's due rolls remove it. A launch is then made only for pods that turn out to have no room.
func ForgoReplacement(m *fleet.Member) {
	for i := range m.Due {
		if f := &m.Due[i]; f.ReplacesInRoll() {
			f.Action, f.Why = v1alpha1.Remove, f.Why+"; it is not needed, so it gets no replacement"
		}
	}
}

func (as *Assessor) findInterruption(m *fleet.Member, heard *providers.Notice) {
	m.Notice = m.Status.Notice
	f := decision.Finding{Reason: v1alpha1.Interrupted, Mode: v1alpha1.Forceful, Grace: decision.NoGrace}
	instance := as.view.Instance(m.Node.ProviderID)
	if as.fleet.InstanceEnded(instance.ID) {
		m.Stopped = instance.State == providers.Stopped
		f.GoneAt, f.Why = as.clock.Now(), "its instance is "+strings.ToLower(string(instance.State))
		as.Add(m, f)
		return
	}
	if heard != nil && (m.Notice == nil || clock.Stamp(heard.At).Before(&m.Notice.At)) {
		m.Notice = &v1alpha1.Notice{At: *clock.Stamp(heard.At), Why: heard.Why}
	}
	if m.Notice != nil && !m.Retiring() && as.clock.Now().Sub(m.Notice.At.Time) > fleet.NoticeLapses {
		m.Notice = nil
	}
	notice := instance.Notice
	if stored := m.Notice; stored != nil && (notice == nil || stored.At.Time.Before(notice.At)) {
		notice = &providers.Notice{At: stored.At.UTC(), Why: stored.Why}
	}
	if notice == nil {
		return
	}
	f.Grace = m.Pool.GraceWith(decision.NoGrace)
	f.GoneAt, f.At = notice.At.UTC(), notice.At.UTC().Add(-f.Grace)
	if instance.State == providers.Leaving {
		// Whoever else handles the group's hook may end the wait at any moment.
		f.At = time.Time{}
	}
	f.Why = fmt.Sprintf("its instance will be taken away at %s: %s", clock.Text(notice.At), cmp.Or(notice.Why, "the provider gave notice"))
	as.Add(m, f)
}

// Surplus adds a finding for a replacement whose old node is staying after all, or whose launch failed.
// Call it after Node has run for every member. planned reports whether consolidation may yet remove a node.
func (as *Assessor) Surplus(m *fleet.Member, planned func(*fleet.Member) bool) {
	record, old := m.Status.Launch, as.fleet.Replaced(m)
	if record == nil || record.Replaces == "" || m.Status.Phase == v1alpha1.Launching {
		return
	}
	// A kept node may yet be put back in service.
	if old != nil || view.StatusOf(as.view.Tenure(record.Replaces)).Phase == v1alpha1.Kept {
		m.KeepWatching()
	}
	f := decision.Finding{Reason: v1alpha1.Underutilized, Action: v1alpha1.Remove, Mode: v1alpha1.Graceful, Grace: decision.NoGrace, Surplus: true}
	if as.rules.Empty(m.Node) {
		f.Reason = v1alpha1.Empty
	}
	switch {
	case m.SurplusLaunch():
		f.Why = "it is surplus: its launch failed, so it replaces nothing"
	case old != nil && slices.ContainsFunc(as.view.PodsOn(m.Node.Name), func(pod *view.Pod) bool { return workloads.LeftNode(pod, old.Status.NodeName) }):
		// A restart has moved a pod here. Moving it back would start the same move again.
		return
	case old != nil && as.staying(old, planned):
		f.Why = "it is surplus: " + old.Status.NodeName + ", which it was to replace, is staying"
	case old != nil && f.Reason == v1alpha1.Empty && as.putOff(old):
		f.Why = "it is surplus: " + old.Status.NodeName + ", which it was to replace, cannot go yet"
	default:
		return
	}
	as.Add(m, f)
}

// staying reports whether a node is known to have no reason left to be replaced.
func (as *Assessor) staying(tenure *v1alpha1.Tenure, planned func(*fleet.Member) bool) bool {
	m := as.fleet.OfTenure(tenure)
	if m == nil || !m.InService() || m.Verdicts == nil || !m.Pool.Polled {
		return false
	}
	unsure := m.Verdicts.Repair.Outdated || m.Verdicts.Expiration.Outdated || m.PolicyFailure != "" || planned(m)
	return !unsure && !slices.ContainsFunc(m.Due, func(f decision.Finding) bool { return f.Action == v1alpha1.Replace }) && !as.rebootsAhead(m.Pool)
}

// idleAtMost is how long an empty replacement is kept for a retirement that was called off, beyond its back-off.
const idleAtMost = time.Hour

// putOff reports whether a node has long been free to try again and has not, as when its window has closed until next week.
func (as *Assessor) putOff(tenure *v1alpha1.Tenure) bool {
	m := as.fleet.OfTenure(tenure)
	if m == nil || !m.InService() || m.Status.BackOff == nil {
		return false
	}
	// An operator that has refused may do so for ever, so its node's replacement is not kept for the next try.
	return m.Status.BackOff.Refused && !as.clock.Reached(m.Status.BackOff.Until.Time) || as.clock.Reached(m.Status.BackOff.Until.Add(idleAtMost))
}

func noteFailures(m *fleet.Member) {
	if m.Verdicts == nil {
		return
	}
	failures := slices.Concat(failuresOf(m.Verdicts.Repair), failuresOf(m.Verdicts.Expiration), failuresOf(m.Verdicts.Candidate))
	for _, failure := range failures {
		m.Warnings = append(m.Warnings, fmt.Sprintf("node %s: %s", m.Node.Name, failure))
	}
	m.PolicyFailure = strings.Join(failures, "; ")
}

func failuresOf[V any](hook decision.Hook[V]) []string {
	var failures []string
	for _, answer := range hook.Answers {
		if answer.Err != nil {
			failures = append(failures, answer.Err.Error())
		}
	}
	return failures
}
