package core

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/remedy"
	"github.com/tenure-project/tenure/core/internal/view"
)

// StoredDecision is what the controller last decided of a Tenure's node. It needs no plugin.
// pool is the Tenure's, for the remedies, and may be nil.
func StoredDecision(tenure *v1alpha1.Tenure, pool *v1alpha1.TenurePool) NodeDecision {
	status := &tenure.Status
	d := decision.Node{
		Node: status.NodeName, Pool: tenure.Spec.Pool, Phase: status.Phase, Decision: cmp.Or(status.Decision, v1alpha1.Keep),
		Finding: decision.Finding{
			Reason: status.Reason, Action: status.Action, Mode: status.Mode, At: view.TimeOf(status.DueAt), DecidedBy: status.DecidedBy, Why: status.Why,
		},
		Deadline: view.TimeOf(status.Deadline), Next: status.Next, Keeping: status.Retirement.Keep,
	}
	for _, b := range status.BlockedBy {
		d.Block(decision.Blocker{Kind: decision.BlockerKind(b.Kind), Name: b.Name, Cause: decision.Cause(b.Cause), Until: view.TimeOf(b.Until), Why: b.Why})
	}
	stored := newNodeDecision(remedy.Added(d, pool))
	// The grace period is stored only once the retirement has begun.
	if stored.Stored = true; stored.GracePeriodSeconds != nil {
		stored.GracePeriodSeconds = status.Retirement.GracePeriodSeconds
	}
	return stored
}

// storedDecision returns false unless the controller has a Tenure for the node in that pool.
func (s *Snapshot) storedDecision(node string, pool *view.Pool) (NodeDecision, bool) {
	tenure := s.view.TenureOf(s.view.Node(node))
	if tenure == nil || tenure.Spec.Pool != pool.Name {
		return NodeDecision{}, false
	}
	d := StoredDecision(tenure, pool.TenurePool)
	// A launch is stored before its node has a name. A time that has passed has since been put off.
	d.Name = node
	for i, b := range d.BlockedBy {
		if b.Until.Before(s.now) {
			d.BlockedBy[i].Until = time.Time{}
		}
	}
	return d, true
}

// notAtHand names what the pool uses and the options lack, such as "plugin gpu", if what the controller stored can stand in for it.
func (s *Snapshot) notAtHand(pool *view.Pool, options PlanOptions) string {
	if !options.UseStored || options.NeedsPlugins || pool.Fault != nil || !s.controllerHas(pool) {
		return ""
	}
	return lacking(pool, options)
}

func lacking(pool *view.Pool, options PlanOptions) string {
	var lacks []string
	if options.Providers[pool.Spec.Provider] == nil {
		lacks = append(lacks, "provider "+pool.Spec.Provider)
	}
	loaded := map[string]bool{"": true}
	for _, plugin := range options.Plugins {
		loaded[plugin.Info().Name] = true
	}
	for _, entry := range slices.Concat(pool.Spec.Policies.Repair, pool.Spec.Policies.Expiration, pool.Spec.Policies.Candidate) {
		if !entry.Shadow && !loaded[entry.Plugin] {
			lacks, loaded[entry.Plugin] = append(lacks, "plugin "+entry.Plugin), true
		}
	}
	return strings.Join(lacks, " and ")
}

// controllerHas reports whether the pool is the one that the controller decides by, and not one that was written or edited in a file.
func (s *Snapshot) controllerHas(pool *view.Pool) bool {
	if s.live {
		return len(pool.Status.Conditions) > 0
	}
	return pool.Status.SpecDigest == pool.SpecDigest() && slices.ContainsFunc(s.view.Tenures(), func(t *v1alpha1.Tenure) bool { return t.Spec.Pool == pool.Name })
}

// hasSeenLastEdit reports whether the pool's status is for its present spec.
func hasSeenLastEdit(pool *view.Pool) bool {
	ready := meta.FindStatusCondition(pool.Status.Conditions, v1alpha1.ConditionReady)
	return ready != nil && ready.ObservedGeneration == pool.Generation
}

// reported returns the lines of one of the pool's conditions, if that has the status.
func reported(pool *view.Pool, kind string, status metav1.ConditionStatus) []string {
	if c := meta.FindStatusCondition(pool.Status.Conditions, kind); c != nil && c.Status == status && c.Message != "" {
		return strings.Split(c.Message, "\n")
	}
	return nil
}

// withPoolReports adds to a preview's warnings what the controller reports of the pools. For a pool that is stood in for, that is all that is said.
// Of the others only the refused writes are added, since a preview makes none.
func (s *Snapshot) withPoolReports(warnings []string, pools []*view.Pool, options PlanOptions) []string {
	if !options.UseStored {
		return warnings
	}
	for _, pool := range pools {
		lines := append(reported(pool, v1alpha1.ConditionReady, metav1.ConditionFalse), reported(pool, v1alpha1.ConditionWarning, metav1.ConditionTrue)...)
		if s.notAtHand(pool, options) == "" {
			lines = slices.DeleteFunc(lines, func(line string) bool { return !strings.Contains(line, call.RefusedTo("")) })
		} else if warnings = slices.DeleteFunc(warnings, func(w string) bool { return s.isAbout(w, pool) }); s.live && !hasSeenLastEdit(pool) {
			lines = append(lines, "the controller has yet to see its last edit")
		}
		for _, line := range lines {
			warnings = append(warnings, "pool "+pool.Name+": "+line)
		}
	}
	return warnings
}

// isAbout reports whether a preview's warning is about the pool or one of its nodes.
func (s *Snapshot) isAbout(warning string, pool *view.Pool) bool {
	subject, _, _ := strings.Cut(warning, ": ")
	if name, found := strings.CutPrefix(subject, "node "); found && s.view.Node(name) != nil {
		holder, _ := s.view.PoolOf(s.view.Node(name))
		return holder == pool
	}
	return subject == "pool "+pool.Name
}

// addRefusals adds the writes that the API server refuses the controller. A preview makes none, so it would find nothing in the way.
func (s *Snapshot) addRefusals(d *NodeDecision, pool *view.Pool) {
	var refused []Blocker
	moving := d.Decision == v1alpha1.Start || d.Decision == v1alpha1.InProgress
	if stored, _ := s.storedDecision(d.Name, pool); !d.Stored && (moving || d.Decision == v1alpha1.Blocked) {
		refused = slices.DeleteFunc(stored.BlockedBy, func(b Blocker) bool { return b.Kind != string(decision.WriteRefused) })
	}
	// A Tenure cannot say that its own write is refused. The pool's condition names the first that is, and counts the rest.
	tenure := s.view.TenureOf(s.view.Node(d.Name))
	for _, line := range reported(pool, v1alpha1.ConditionReady, metav1.ConditionFalse) {
		rest, found := strings.CutPrefix(line, call.RefusedTo(call.SaveTenure)+" ")
		subjects, _, _ := strings.Cut(rest, ": ")
		name, _, several := strings.Cut(subjects, " ")
		if found && !pool.Observes() && (moving || tenure == nil || name == tenure.Name || several && d.Stored) {
			b := decision.Blocker{Kind: decision.WriteRefused, Name: name, Why: line}
			refused = append(refused, Blocker{Kind: string(b.Kind), Name: b.Name, Why: b.Why, Remedy: remedy.Case{}.For(b)})
		}
	}
	if d.BlockedBy = append(refused, d.BlockedBy...); len(refused) > 0 && d.Decision == v1alpha1.Start && !pool.Observes() {
		d.Decision, d.Deadline = v1alpha1.Blocked, time.Time{}
	}
}

// useStored puts what the controller stored in place of the plan for each pool that is stood in for, and adds refused writes to the rest.
func (s *Snapshot) useStored(report *Report, options PlanOptions) {
	report.Warnings = s.withPoolReports(report.Warnings, s.view.Pools(), options)
	for _, pool := range s.view.Pools() {
		if lacks := s.notAtHand(pool, options); lacks != "" {
			s.standIn(report, pool, options)
			report.Warnings = slices.Insert(report.Warnings, 0, "pool "+pool.Name+": "+lacks+" is not loaded here, so its nodes are shown as the controller "+
				"last stored them, without their savings and replacements: give the controller's --config to decide afresh")
		}
	}
	for i := range report.Nodes {
		if pool := s.view.Pool(report.Nodes[i].Pool); pool != nil {
			s.addRefusals(&report.Nodes[i], pool)
		}
	}
	if s.controller.Stopped() {
		report.Warnings = slices.Insert(report.Warnings, 0, "no controller has run since "+s.controller.LastSeen.Format(time.RFC3339)+", so none of this happens until one does")
	}
}

func (s *Snapshot) standIn(report *Report, pool *view.Pool, options PlanOptions) {
	held, unknown := map[string]bool{}, map[string]bool{}
	for i, fresh := range report.Nodes {
		if held[fresh.Name] = fresh.Pool == pool.Name; !held[fresh.Name] {
			continue
		}
		if stored, found := s.storedDecision(fresh.Name, pool); found {
			report.Nodes[i] = stored
		} else {
			unknown[fresh.Name] = true
			report.Warnings = append(report.Warnings, "node "+fresh.Name+" is left out: the controller has stored nothing of it in pool "+pool.Name)
		}
	}
	report.Nodes = slices.DeleteFunc(report.Nodes, func(d NodeDecision) bool { return unknown[d.Name] })
	report.Launches = slices.DeleteFunc(report.Launches, func(l PlannedLaunch) bool { return held[l.Replaces] })
	report.Failures = slices.DeleteFunc(report.Failures, func(f PolicyFailure) bool { return held[f.Node] })
	if report.Shadow != nil {
		report.Shadow.Changes = slices.DeleteFunc(report.Shadow.Changes, func(d NodeDecision) bool { return held[d.Name] })
	}
	if options.Providers[pool.Spec.Provider] == nil && pool.Spec.Launch != nil {
		// The pool may well launch for them.
		report.Unschedulable = slices.DeleteFunc(report.Unschedulable, func(pod UnschedulablePod) bool { return pod.Node == "" })
	}
}

// heedController lets a running controller have the last word on a node. It knows what one fresh step cannot:
// what the provider has refused, what it has planned, and how its calls went.
func (s *Snapshot) heedController(e *Explanation, pool *view.Pool) {
	stored, found := s.storedDecision(e.Name, pool)
	if !found || !s.live || s.controller.Stopped() || !hasSeenLastEdit(pool) {
		return
	}
	switch {
	case stored.Decision == v1alpha1.InProgress && e.Decision == v1alpha1.InProgress:
		if stored.Next != "" && stored.Next != decision.UsualNext(stored.Phase) && !decision.SameWait(stored.Next, e.Next) {
			e.Next = stored.Next
		}
	case stored.Decision == v1alpha1.Blocked && len(stored.BlockedBy) > 0 && e.Decision != v1alpha1.Blocked && e.Decision != v1alpha1.InProgress:
		fresh := e.NodeDecision
		e.NodeDecision, e.Fresh = stored, &fresh
	}
}
