package promise

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// tenureRecord is what was seen of one Tenure.
type tenureRecord struct {
	history[v1alpha1.Tenure]
	// machines are the instances that the Tenure has named.
	machines []*machine
	// startedBy is the call that began the retirement under way, and startedAt when that was stored.
	startedBy apiserver.Caller
	startedAt time.Time
	// endedBy is the call that stored the decision to terminate or reboot.
	endedBy apiserver.Caller
	// deadlineAt is when the present deadline was stored, and timedAt when the retirement first had one.
	deadlineAt, timedAt time.Time
	// budgets are the PodDisruptionBudgets over the node's pods. extended is set once the deadline has moved back.
	budgets    []view.Key
	extended   bool
	owingSince time.Time
	// stranded is a workload with a pod that the drain evicted with nowhere to go.
	stranded *replicas
	callOffs []callOff
	// labels are the node's in its last retirement.
	labels map[string]string
	// early says that the retirement is a Forceful expiry that began before its time.
	early bool

	// These are set for a replacement that counts towards its pool's growth.
	replaces  *tenureRecord
	forRepair bool
	createdAt time.Time
}

func phaseOf(tenure *v1alpha1.Tenure) v1alpha1.Phase {
	if tenure == nil {
		return ""
	}
	return tenure.Status.Phase
}

func in(tenure *v1alpha1.Tenure, phases ...v1alpha1.Phase) bool {
	return slices.Contains(phases, phaseOf(tenure))
}

func disrupting(tenure *v1alpha1.Tenure) bool {
	return in(tenure, v1alpha1.Replacing, v1alpha1.Draining, v1alpha1.Detaching, v1alpha1.Rebooting)
}

func underway(tenure *v1alpha1.Tenure) bool {
	return disrupting(tenure) || in(tenure, v1alpha1.Kept, v1alpha1.Terminating)
}

func draining(tenure *v1alpha1.Tenure) bool { return in(tenure, v1alpha1.Draining, v1alpha1.Detaching) }

func deadlineOf(tenure *v1alpha1.Tenure) time.Time {
	if tenure == nil {
		return time.Time{}
	}
	return cmp.Or(tenure.Status.Deadline, &metav1.Time{}).Time
}

func subject(tenure *v1alpha1.Tenure) string { return cmp.Or(tenure.Status.NodeName, tenure.Name) }

func (c *Checker) noticeTenure(before, after *v1alpha1.Tenure, by *apiserver.Caller) {
	tenure := cmp.Or(after, before)
	if c.tenureRecords[tenure.UID] == nil {
		c.tenureRecords[tenure.UID] = &tenureRecord{}
	}
	p := c.tenureRecords[tenure.UID]
	p.add(c.now(), after)
	if id := tenure.Status.ProviderID; id != "" {
		m := c.machine(id)
		if !slices.Contains(m.tenures, p) {
			m.tenures, p.machines = append(m.tenures, p), append(p.machines, m)
		}
		if in(after, v1alpha1.Rebooting) && !in(before, v1alpha1.Rebooting) {
			m.rebootsAllowed = m.rebootCalls + 1
		}
		if phaseOf(before) != phaseOf(after) && m.node != nil {
			c.watchMarks(m.node)
		}
	}
	for _, m := range p.machines {
		c.budgets.recount(m.node)
	}
	if underway(after) && !underway(before) {
		p.startedAt, p.budgets, p.extended, p.early, p.stranded = c.now(), nil, false, false, nil
		if by != nil {
			p.startedBy = *by
		}
	}
	c.updatePoolRecord(p, before, after)
	c.budgets.noteSlot(p, before, after, by)
	if !deadlineOf(after).IsZero() && deadlineOf(before).IsZero() {
		p.timedAt = c.now()
	}
	if draining(after) && after.Status.Mode == v1alpha1.Eventual && !deadlineOf(after).Equal(deadlineOf(before)) {
		c.pdbs.noteBudgets(p, after.Status.NodeName)
		p.extended = p.extended || extended(before, after)
	}
	if givenUp(after) && !givenUp(before) {
		c.launches.noteGivenUp(after)
	}
	if by != nil {
		if phaseOf(before) != phaseOf(after) && in(after, v1alpha1.Terminating, v1alpha1.Rebooting) {
			p.endedBy = *by
		}
		if before == nil && after.Status.Launch != nil {
			c.launches.noteReplacement(p, after, by.Horizon)
			c.launches.checkTry(after, by.Horizon)
		}
		c.checkTenureWrite(before, after, by)
	} else if after == nil {
		c.poolRecord(before.Spec.Pool).launches.reset(c.now())
	}
	if deadline := deadlineOf(after); !deadline.Equal(deadlineOf(before)) {
		if p.deadlineAt = c.now(); !deadline.IsZero() {
			c.watchDeadline(after, deadline)
		}
	}
}

func (c *Checker) checkTenureWrite(before, after *v1alpha1.Tenure, by *apiserver.Caller) {
	if c.releasing {
		c.checkReleaseWrite(before, after)
		return
	}
	if after != nil && !underway(before) && underway(after) && !in(before, v1alpha1.Launching) && !c.leaving(after, by.Horizon) {
		c.checkStart(after, by)
	}
	if in(after, v1alpha1.Terminating) && !in(before, v1alpha1.Terminating, v1alpha1.Kept) {
		c.checkEndWhileStopped(after, by)
	}
	if draining(after) && !c.leaving(after, by.Horizon) {
		if graceful, timed := after.Status.Mode == v1alpha1.Graceful, after.Status.Deadline != nil; graceful && timed {
			c.violated(Protection, subject(after), "its retirement is Graceful, but has a deadline")
		} else if !graceful && !timed {
			c.violated(Deadline, subject(after), "its drain is %s, but has no deadline", after.Status.Mode)
		}
	}
	if disrupting(before) {
		c.checkContinuity(before, after, by)
	}
	if disrupting(before) && !in(before, v1alpha1.Rebooting) && in(after, v1alpha1.Active, v1alpha1.Candidate) {
		c.checkCallOff(before)
	}
	c.verdicts.checkReported(before, after, by)
	c.checkKeep(before, after, by)
	c.checkFloors(before, after, by)
	c.checkNotGone(before, after, by)
	c.checkRequest(before, after, by)
	c.checkMaintenance(before, after, by)
}

// leaving reports whether something other than Tenure has been taking the node away.
func (c *observer) leaving(tenure *v1alpha1.Tenure, horizon time.Time) bool {
	m := c.machines[tenure.Status.ProviderID]
	return m == nil || m.node == nil || m.State != providers.Running || m.node.ever(horizon, func(object *corev1.Node) bool {
		return object == nil || object.DeletionTimestamp != nil && !slices.Contains(object.Finalizers, v1alpha1.Finalizer)
	})
}

// checkEndWhileStopped holds Tenure to do-not-repair on a stopped machine, once it must have heard of both.
func (c *Checker) checkEndWhileStopped(tenure *v1alpha1.Tenure, by *apiserver.Caller) {
	status, m := &tenure.Status, c.machines[tenure.Status.ProviderID]
	if m == nil || m.node == nil || !m.onlyStopped() || status.Reason == v1alpha1.Requested || status.Mode == v1alpha1.Forceful && status.Reason != v1alpha1.Interrupted {
		return
	}
	marked := func(object *corev1.Node) bool { return object != nil && markOn(object, doNotRepair) != "" }
	since := by.Horizon.Add(-time.Minute)
	if heard := status.Reason == v1alpha1.Interrupted || m.stoppedAt.Before(since) && c.unhindered(since); heard && m.node.always(since, marked) {
		c.violated(Marks, subject(tenure), "its stopped machine is to be terminated, though it is marked not to be repaired")
	}
}

func (c *Checker) checkStart(tenure *v1alpha1.Tenure, by *apiserver.Caller) {
	status, n := tenure.Status, c.nodeOf(tenure)
	if n.always(by.Horizon, offLimits) {
		c.violated(Marks, subject(tenure), "its retirement began, though it is part of the control plane or is managed by EKS")
		return
	}
	if !c.mayHold(tenure.Spec.Pool, n, by.Horizon) {
		c.violated(FailSafe, subject(tenure), "its retirement began, though pool %s does not hold it", tenure.Spec.Pool)
		return
	}
	c.checkHandsOff(tenure, by, "its retirement began")
	c.verdicts.checkFallbacks(tenure, n, by)
	c.verdicts.checkHolds(tenure, n, by, false, "its retirement began")
	if status.Mode == v1alpha1.Forceful {
		if status.Reason == v1alpha1.Expired {
			c.budgets.checkForcefulExpiry(tenure, n, by)
		}
		return
	}
	// A failed launch with no pod on it was never in service, so its end disrupts nothing.
	if !givenUp(tenure) || c.inUse(n.name, by.Horizon) {
		c.budgets.checkBudget(tenure, by)
	}
	c.checkVetoes(tenure, n, by)
	c.checkProbation(tenure, n, by)
	c.storage.checkLocalData(tenure, n, by)
	c.pdbs.checkStartAgainstPDB(tenure, n, by)
	if waited := by.DecidedAt.Sub(c.connectedAt[by.Controller]); status.Repair != nil && status.Reason == v1alpha1.Unhealthy &&
		status.Repair.Condition == string(corev1.NodeReady) && n.always(by.Horizon, silent) && waited < kubeletsReportWithin-c.leeway() {
		c.violated(Patience, subject(tenure), "it was given up as Unknown only %s after the controller found the API server", waited)
	}
}

const kubeletsReportWithin = 2 * time.Minute

// checkHandsOff checks that an action does not touch a pool that is paused, deleted or in Observe, nor a zone that is shifted away from.
func (c *observer) checkHandsOff(tenure *v1alpha1.Tenure, by *apiserver.Caller, action string) {
	pool := c.pools[tenure.Spec.Pool]
	held := pool.always(by.Horizon, surelyPaused) || pool.always(by.Horizon, enforcing) && c.knownToBeShifted(tenure.Status.Zone, by.Horizon)
	switch {
	case c.leaving(tenure, by.Horizon):
	case in(tenure, v1alpha1.Terminating) && !held:
		// From Terminating on there is no way back, whatever becomes of the pool.
	case !pool.ever(by.Horizon, enforcing):
		c.violated(HandsOff, subject(tenure), "%s, though pool %s is deleted or only observes", action, tenure.Spec.Pool)
	case held && c.machine(tenure.Status.ProviderID).Notice == nil &&
		(tenure.Status.Reason != v1alpha1.Interrupted || !c.mayKnowOfMaintenance(c.machine(tenure.Status.ProviderID), by.Horizon)):
		c.violated(HandsOff, subject(tenure), "%s, though pool %s is paused, or traffic is shifted away from its zone", action, tenure.Spec.Pool)
	}
}

// checkContinuity holds a retirement to what was stored before: no restart may drop it or move its deadline back.
func (c *Checker) checkContinuity(before, after *v1alpha1.Tenure, by *apiserver.Caller) {
	p, pool, old := c.tenureRecords[before.UID], c.pools[before.Spec.Pool], deadlineOf(before)
	if old.IsZero() || in(before, v1alpha1.Rebooting) || in(after, v1alpha1.Rebooting, v1alpha1.Kept, v1alpha1.Terminating, v1alpha1.Retired) || c.rescheduled(before, p) {
		return
	}
	if disrupting(after) {
		moved := deadlineOf(after).Sub(old)
		if deadlineOf(after).IsZero() && draining(before) {
			c.violated(Restart, subject(before), "it lost its deadline, %s", old.Format(time.RFC3339))
		} else if moved > 0 && draining(before) && !pool.ever(p.deadlineAt.Add(-remembered/4), paused) && !c.mayBeShifted(before.Status.Zone, p.deadlineAt) &&
			(!extended(before, after) || !c.pdbs.mayExtend(p) && !c.mayAwaitLateRoom(after, p)) {
			c.violated(Restart, subject(before), "its deadline moved back by %s, with no pause and no budget to wait for", moved)
		}
		return
	}
	n := c.nodeOf(before)
	withdrawn := before.Spec.Cancel || before.Status.Reason == v1alpha1.Requested && n != nil &&
		n.ever(by.Horizon, func(object *corev1.Node) bool {
			return asked(object, before.Status.Action) == "" || plannedReboot(before) && object.DeletionTimestamp != nil
		})
	// A failed reboot stops a pool's other planned reboots, whatever their date.
	stopped := plannedReboot(before) && c.rebootsStopped(before.Spec.Pool, by.Horizon)
	if draining(before) && !withdrawn && !stopped && !c.leaving(before, by.Horizon) && c.holds(before.Spec.Pool, n, by.Horizon) && pool.always(by.Horizon, enforcing) {
		c.violated(Restart, subject(before), "its %s drain was dropped, though nobody cancelled it", before.Status.Mode)
	}
}

// watchDeadline sees to it that the node is told to terminate, or to reboot, in time.
func (c *Checker) watchDeadline(tenure *v1alpha1.Tenure, deadline time.Time) {
	// One that has passed already is met as fast as calls can be made.
	due := deadline.Add(c.skew)
	if soonest := c.now().Add(promptly); due.Before(soonest) {
		due = soonest
	}
	var check func()
	check = func() {
		current, m := c.tenureRecords[tenure.UID].latest(), c.machine(tenure.Status.ProviderID)
		switch since := c.now().Add(-promptly); {
		case !underway(current) || in(current, v1alpha1.Rebooting) || !deadlineOf(current).Equal(deadline):
		case m.toldToTerminate || m.State == providers.Terminating || m.State == providers.Gone || c.leaving(current, since):
		case !c.pools[current.Spec.Pool].always(since, working) || c.mayBeShifted(current.Status.Zone, since) || !c.holds(current.Spec.Pool, m.node, since):
			c.checkBy(c.now().Add(time.Minute), check)
		case c.now().Before(deadline.Add(c.skew)):
			c.checkBy(deadline.Add(c.skew), check)
		default:
			c.violated(Deadline, subject(current), "it is still %s, and was to be told to terminate by %s", current.Status.Phase, deadline.Format(time.RFC3339))
		}
	}
	c.checkBy(due, check)
}

// promptly is time enough for a taint to settle, and for a few calls one after another.
const promptly = 5 * time.Second
