// Package remedy says what lifts each blocker. A remedy names the real node, pod and pool, and offers only what works in that pool and mode.
package remedy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/plugins"
)

// Case is a node that is held back.
type Case struct {
	Node, Pool string
	// Spec is the pool's, and zero if that is not at hand.
	Spec    v1alpha1.PoolSpec
	Finding decision.Finding
	// UnderWay means that the retirement has begun.
	UnderWay bool
}

const safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"

// Added returns the decision with a remedy on each of its blockers. pool may be nil.
func Added(d decision.Node, pool *v1alpha1.TenurePool) decision.Node {
	c := Case{Node: d.Node, Pool: d.Pool, UnderWay: d.Decision == v1alpha1.InProgress}
	if pool != nil {
		c.Spec = pool.Spec
	}
	add := func(f *decision.Finding) {
		c.Finding, f.BlockedBy = *f, slices.Clone(f.BlockedBy)
		for i, b := range f.BlockedBy {
			f.BlockedBy[i].Remedy = c.For(b)
		}
	}
	add(&d.Finding)
	d.Others, c.UnderWay = slices.Clone(d.Others), false
	for i := range d.Others {
		add(&d.Others[i])
	}
	return d
}

// AddTo gives every blocker of a report its remedy.
func AddTo(report decision.Report, cluster *view.Cluster) decision.Report {
	for i, d := range report.Nodes {
		var pool *v1alpha1.TenurePool
		if found := cluster.Pool(d.Pool); found != nil {
			pool = found.TenurePool
		}
		report.Nodes[i] = Added(d, pool)
	}
	return report
}

// For returns the remedy for one of the case's blockers, and "" for a kind that it does not know.
func (c Case) For(b decision.Blocker) string {
	if text := c.forPods(b); text != "" {
		return text + c.orDeadline()
	}
	switch b.Kind {
	case decision.DoNotDisrupt, decision.DoNotRepair:
		return fmt.Sprintf("remove the mark: kubectl annotate node %s %s-", c.Node, b.Cause)
	case decision.Paused:
		return "tenure resume " + c.Pool
	case decision.Budget:
		return c.forBudget(b)
	case decision.CatchUp:
		return c.wait("for the nodes ahead of it") + ", or raise " + c.field("catchUpBudget")
	case decision.Restraint:
		return c.forRestraint(b)
	case decision.PodDisruptionBudget:
		return c.wait("for the pods that were moved before to be Ready") + ", or let the budget spare more: kubectl edit pdb " + namespaced(b.Name)
	case decision.Rollout:
		return "wait for the new pod: kubectl rollout status deployment " + namespaced(b.Name)
	case decision.LocalVolume:
		return fmt.Sprintf("move the data and delete its claim; or, if the data may be lost: kubectl annotate pv %s %s=true --overwrite", b.Name, v1alpha1.AnnotationScratch)
	case decision.NoRoom:
		return c.forNoRoom(b)
	case decision.NeverEmpty:
		return c.forNeverEmpty()
	case decision.Stabilization:
		return fmt.Sprintf("wait, or shorten spec.consolidation.stabilizationWindow in pool %s", b.Name)
	case decision.MoveCost:
		return c.forMoveCost(b)
	case decision.Scheduler:
		if b.Cause == decision.OtherSystem {
			return "give the pod's template a nodeSelector for kubernetes.io/os, or give the Windows nodes a taint that only Windows pods tolerate"
		}
		if b.Cause == decision.Try {
			return "find out why the scheduler refused the other nodes; this one goes once " + b.Name + " has no pod on it"
		}
		return "wait for the pod to end, or move it yourself: kubectl delete pod " + namespaced(b.Name)
	case decision.Policy, decision.PolicyError:
		return c.forPolicy(b)
	case decision.Maintenance:
		if b.Name != c.Node {
			return "wait for the work on group " + b.Name + " to end, or cancel it"
		} else if !b.Until.IsZero() {
			return "wait for the node to come back"
		}
		return "wait for that work to end; if it was abandoned, remove the mark: kubectl edit node " + c.Node
	case decision.ZonalShift:
		return "wait for the shift away from " + b.Name + " to end, or cancel it in your cloud"
	case decision.NoReboot:
		return fmt.Sprintf("have it replaced instead: tenure retire %s; or withdraw the request: tenure retire %[1]s --cancel", c.Node)
	case decision.RebootFailed:
		return fmt.Sprintf("find out why, and mend or replace %s; or let the other reboots go on: tenure retire %[1]s --cancel", b.Name)
	case decision.BackOff:
		return c.forBackOff(b)
	case decision.NoProviderID:
		return "have its kubelet (--provider-id) or your cloud controller set spec.providerID"
	case decision.MissingFromDump:
		if strings.Contains(b.Name, "/") {
			return "add the output of kubectl get pvc,pv,sc -A -o json to the dump"
		}
		return "add the output of kubectl get pods -A -o json to the dump"
	case decision.WriteRefused:
		return forRefusal(b.Why) + "; Tenure keeps trying"
	default:
		return ""
	}
}

// forPods has the remedies for what a pod's owner can lift, and a deadline overrides.
func (c Case) forPods(b decision.Blocker) string {
	switch pod := namespaced(b.Name); {
	case b.Cause == decision.Turn:
		return ""
	case b.Kind == decision.DoNotDisrupt && strings.Contains(b.Name, "/"):
		// A job whose mark was only removed would still block, as RunsToCompletion.
		return fmt.Sprintf("wait for the pod, or let it go: kubectl annotate pod %s %s=%t --overwrite", pod, b.Cause, b.Cause == safeToEvict)
	case b.Kind == decision.NoController:
		return fmt.Sprintf("if the pod may be lost: kubectl annotate pod %s %s=true --overwrite", pod, safeToEvict)
	case b.Kind == decision.RunsToCompletion:
		return fmt.Sprintf("let the pod finish; or, if its work may be lost: kubectl annotate pod %s %s=true --overwrite", pod, safeToEvict)
	case b.Kind == decision.PodDisruptionBudget && b.Cause == decision.TwoBudgets:
		return "narrow the selectors, so that only one budget covers the pod: kubectl edit pdb " + namespaced(b.Name)
	case b.Kind == decision.PodDisruptionBudget:
		return "add replicas, mend those that are not Ready, or loosen the budget: kubectl edit pdb " + namespaced(b.Name)
	case b.Kind == decision.LastReplica:
		return "wait for another replica to be Ready, or mend it"
	case b.Kind == decision.Rollout:
		downtime := "to accept downtime, annotate the pod " + v1alpha1.AnnotationMove + "=Evict"
		if !b.Until.IsZero() {
			return "wait for the next restart; " + downtime
		}
		return "wait for the new pod, or mend it: kubectl rollout status deployment " + namespaced(b.Name) + "; " + downtime
	case b.Kind == decision.Gang:
		return "let the gang finish, or stop all of it"
	case b.Kind == decision.SharedClaim:
		return "give each pod a claim of its own, with a ResourceClaimTemplate"
	default:
		return ""
	}
}

// orDeadline ends a remedy with how a deadline would override the blocker. No saving is worth that, and a pool that only observes would not act on it.
func (c Case) orDeadline() string {
	switch f := c.Finding; {
	case f.Reason.Consolidates() || c.observes():
		return ""
	case f.Mode == v1alpha1.Graceful:
		return "; or override it after a grace period: " + c.retire() + " --mode Eventual"
	case c.UnderWay:
		return "; otherwise the deadline overrides it"
	case f.Mode == v1alpha1.Forceful:
		return "; otherwise the node is forced in time for its deadline"
	default:
		return ""
	}
}

// retire is the command that asks for what the finding would do.
func (c Case) retire() string {
	if c.Finding.PlannedReboot() {
		return "tenure retire " + c.Node + " --reboot"
	}
	return "tenure retire " + c.Node
}

func (c Case) observes() bool { return c.Spec.Enforcement == v1alpha1.Observe }

// wait is for what other nodes must do first, which they do not in a pool that is paused or only observes.
func (c Case) wait(what string) string {
	switch {
	case c.observes():
		return "once the pool enforces, wait " + what
	case slices.ContainsFunc(c.Finding.BlockedBy, func(b decision.Blocker) bool { return b.Kind == decision.Paused }):
		return "once the pool is resumed, wait " + what
	default:
		return "wait " + what
	}
}

func (c Case) field(path string) string { return fmt.Sprintf("spec.%s in pool %s", path, c.Pool) }

func (c Case) set(path, value string) string { return "set " + c.field(path+" to "+value) }

// orEdit ends a remedy for a wait that an edit of the pool cuts short.
func (c Case) orEdit() string { return "; any edit of the spec of pool " + c.Pool + " ends the wait" }

// namespaced turns namespace/name into kubectl's arguments.
func namespaced(name string) string {
	if namespace, short, found := strings.Cut(name, "/"); found {
		return "-n " + namespace + " " + short
	}
	return name
}

func (c Case) forBudget(b decision.Blocker) string {
	reason := c.Finding.Reason
	budgets := slices.DeleteFunc(slices.Clone(c.Spec.Budgets), func(budget v1alpha1.Budget) bool {
		return len(budget.Reasons) > 0 && !slices.Contains(budget.Reasons, reason)
	})
	switch {
	case b.Cause != decision.Turn && b.Until.IsZero():
		return fmt.Sprintf("waiting will not help: allow %s nodes in %s", reason, c.field("budgets"))
	case b.Cause != decision.Turn:
		return fmt.Sprintf("wait for the window, or allow %s nodes now in %s", reason, c.field("budgets"))
	}
	first := c.wait("for the nodes ahead of it, or mend them if they are down")
	if b.FilledBy != "" {
		first = "mend or remove the nodes that are out of service, such as " + b.FilledBy
	}
	if len(budgets) == 0 {
		return fmt.Sprintf("%s; or allow more than the default of 10%% in %s", first, c.field("budgets"))
	}
	change := "raise nodes"
	if slices.ContainsFunc(budgets, func(budget v1alpha1.Budget) bool { return budget.MaxDomains != nil }) {
		change += " or maxDomains"
	}
	if slices.ContainsFunc(budgets, func(budget v1alpha1.Budget) bool { return budget.Interval.Or(0) > 0 }) {
		change += ", or shorten interval,"
	}
	return fmt.Sprintf("%s; or %s in %s", first, change, c.field("budgets"))
}

func (c Case) forRestraint(b decision.Blocker) string {
	const commonCause = "if many nodes fail alike, look for a common cause, such as the image; "
	switch {
	case b.Cause == decision.Turn:
		return c.wait("for that node to go")
	case b.Cause == decision.Probation:
		return "wait: the roll goes on if the new node stays healthy"
	case b.Cause == decision.SickNewNode:
		return "find out what is wrong with the new node, and mend the image or the policy"
	case b.Cause == decision.LaunchFailed:
		return "find out why the launch failed, and mend that: kubectl describe tenurepool " + c.Pool + c.orEdit()
	case c.observes():
		return commonCause + c.wait("for a repair to prove itself")
	default:
		return commonCause + c.wait("for a repair to prove itself") + ", or replace this node without that: " + c.retire() + " --mode Eventual"
	}
}

func (c Case) forNoRoom(b decision.Blocker) string {
	// Under LaunchFirst a refused launch holds the node. The other orders then go on without it.
	orGoAhead := ""
	if order := c.Spec.Replacement; (order == "" || order == v1alpha1.LaunchFirst) && c.Finding.Action == v1alpha1.Replace {
		orGoAhead = "; or, to drain it with no replacement, " + c.set("replacement", string(v1alpha1.PreferLaunchFirst))
	}
	switch cause := b.Cause; {
	case cause == decision.Turn:
		return c.wait("for the nodes or pods that must move first")
	case cause == decision.PendingPod:
		return "wait for that pod to be scheduled"
	case cause == decision.Doubt:
		return "find out why the scheduler refuses the pod's pending replica" + c.orDeadline()
	case cause == decision.BelowFloor:
		return "to let it go, lower minNodes or spare under " + c.field("launch")
	case c.Finding.Reason.Consolidates():
		return "none is needed: the node stays for as long as its pods need it"
	case cause == decision.CalledOff:
		return "mend what kept its pods from finding room" + c.orEdit()
	case cause == decision.CannotLaunch && c.Finding.Action != v1alpha1.Replace:
		return "add a node that its pods fit on"
	case cause == decision.CannotLaunch:
		return "to drain it before its replacement exists, " + c.set("replacement", string(v1alpha1.TerminateFirst))
	case cause == decision.AtLimit && (c.Spec.Launch == nil || len(c.Spec.Launch.Limits) == 0):
		return "raise spec.launch.limits in the pool that the reason names" + orGoAhead
	case cause == decision.AtLimit:
		return "raise " + c.field("launch.limits") + orGoAhead
	case cause == decision.LaunchRefused && c.Spec.Launch != nil:
		return "wait, mend what the reason names, or allow more types and zones in " + c.field("launch.requirements") + orGoAhead
	case cause == decision.LaunchRefused:
		return "wait, or mend what the reason names" + orGoAhead
	case cause == decision.WouldStall:
		return "add a node that its pods fit on" + c.orDeadline()
	case c.Spec.Launch != nil:
		return "change what the pod asks for, or allow a node that suits it in " + c.field("launch") + c.orDeadline()
	default:
		return "change what the pod asks for, or add a node that suits it" + c.orDeadline()
	}
}

func (c Case) forNeverEmpty() string {
	if c.Spec.Launch == nil {
		return "waiting will not help: add a node for the new pods" + c.orDeadline()
	}
	return "waiting will not help: allow another node for the new pods in " + c.field("launch") + c.orDeadline()
}

func (c Case) forMoveCost(b decision.Blocker) string {
	switch b.Cause {
	case decision.MovedOnce:
		return "wait for the load to change" + c.orEdit()
	case decision.MayComeBack:
		return fmt.Sprintf("to accept downtime: kubectl annotate pod %s %s=Evict --overwrite", namespaced(b.Name), v1alpha1.AnnotationMove)
	case decision.RankedDevices:
		return "if a worse device will do, move the pod yourself: kubectl delete pod " + namespaced(b.Name)
	default:
		return "if the saving matters more than calm, lower " + c.field("consolidation.evictionCost")
	}
}

func (c Case) forPolicy(b decision.Blocker) string {
	entry := c.field("policies.candidate")
	switch {
	case b.Cause == decision.InvalidPool:
		return "mend what its Ready condition names: kubectl describe tenurepool " + c.Pool
	case b.Kind == decision.PolicyError && b.Name == plugins.Builtin:
		return "mend the settings under " + entry
	case b.Kind == decision.PolicyError:
		return fmt.Sprintf("mend plugin %s or its settings; to ignore it for every node of the pool, give it shadow: true under %s", b.Name, entry)
	case b.Name == plugins.Builtin:
		return "wait, or shorten that setting under " + entry
	default:
		return fmt.Sprintf("wait for plugin %s to lift its hold; to ignore it for every node of the pool, give it shadow: true under %s", b.Name, entry)
	}
}

func (c Case) forBackOff(b decision.Blocker) string {
	switch {
	case b.Cause == decision.CalledOff:
		return "mend what the reason names, and wait for the next try" + c.orEdit()
	case b.Cause == decision.StuckOnRefusal:
		return forRefusal(b.Why) + ", and wait for the next try" + c.orDeadline()
	case b.Cause != decision.Cancelled:
		return "mend what held the drain, and wait for the next try" + c.orDeadline()
	case c.Finding.Reason.Consolidates() || c.observes():
		return "wait for the next try"
	default:
		return "wait for the next try, or ask for it now: " + c.retire()
	}
}
