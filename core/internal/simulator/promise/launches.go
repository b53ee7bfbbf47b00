package promise

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/providers"
)

// launchChecker checks that failed launches back off, and that replacements do not pile up or leak.
type launchChecker struct {
	*observer
	verdicts *verdictChecker
}

const (
	// joinWithin is how long a new node has to become Ready and healthy.
	joinWithin = 15 * time.Minute
	// longestBackOff is the longest pause after failed launches, and time to spare for the next to begin.
	longestBackOff = 6*time.Hour + 15*time.Minute
	// launchesPerDay is how many launches a fault that every new node has may cost.
	launchesPerDay = 10
)

// kind is a zone and an instance type. The zero kind stands for all of a pool's.
type kind struct{ zone, instanceType string }

func kindOf(choice providers.Choice) kind { return kind{choice.Zone, choice.InstanceType} }

// launchLedger is how a pool's launches have fared.
type launchLedger struct {
	// streaks hold the launches that surely failed since one of the kind last worked.
	streaks map[kind]*streak
	// failedAt is when a launch last may have failed, by zone, and lastFailedAt the latest of those.
	failedAt     map[string]time.Time
	lastFailedAt time.Time
	// askedAt is when the cloud was last asked for an instance, and refusedAt when it last gave none.
	askedAt, refusedAt time.Time
	// workedAt is when a launch last proved good, or the pool was last given a fresh start.
	workedAt time.Time
}

type streak struct {
	// first and last are when its first and its latest launch were found to have failed.
	first, last time.Time
	// repeats are the times of the launches that came after the first failure, within the last day.
	repeats []time.Time
	// worked means that the latest node did start, but was already due for retirement. That is no fault of its zone.
	worked bool
}

func newLaunchLedger() launchLedger {
	return launchLedger{streaks: map[kind]*streak{}, failedAt: map[string]time.Time{}}
}

// reset forgets the failures: after an edit of the pool, which may have fixed the fault, or when the Tenures that record them are deleted.
func (l *launchLedger) reset(now time.Time) {
	clear(l.streaks)
	l.workedAt = now
}

func (l *launchLedger) failedSince(at time.Time) bool {
	return l.lastFailedAt.After(at) || l.refusedAt.After(at)
}

// failing reports whether the pool may be pausing after a failed launch, or is being refused. slack lengthens the pause.
func (c *observer) failing(pool string, slack time.Duration) bool {
	l := &c.poolRecord(pool).launches
	return c.now().Sub(l.lastFailedAt) < longestBackOff+slack || c.now().Sub(l.refusedAt) < joinWithin+slack
}

// noteAsked is for each call to launch. One that has no instance to show a moment later was refused.
func (c *launchChecker) noteAsked(request providers.LaunchRequest) {
	l := &c.poolRecord(request.Pool.Name).launches
	l.askedAt = c.now()
	c.agenda.After(promptly, func() {
		if p := c.tenureRecords[types.UID(request.Token)]; p != nil && len(p.machines) == 0 {
			l.refusedAt = c.now()
		}
	})
}

func givenUp(tenure *v1alpha1.Tenure) bool {
	return tenure != nil && tenure.Status.Launch != nil && tenure.Status.Launch.FailedAt != nil
}

// noteGivenUp is for a launch that Tenure records as failed. That excuses a pause, unless nothing was wrong with the node.
func (c *launchChecker) noteGivenUp(tenure *v1alpha1.Tenure) {
	m, l := c.machines[tenure.Status.ProviderID], &c.poolRecord(tenure.Spec.Pool).launches
	if m != nil && !m.provedAt.IsZero() && m.State == providers.Running && m.Drift == "" && !c.mayHaveBeenUnhealthy(m) {
		return
	}
	zone := tenure.Status.Zone
	if m != nil {
		zone = m.Choice.Zone
	}
	l.failedAt[zone], l.lastFailedAt = c.now(), c.now()
}

// mayHaveBeenUnhealthy reports whether a node that started well may have looked bad to the controller since.
func (c *launchChecker) mayHaveBeenUnhealthy(m *machine) bool {
	return !m.node.unhealthyAt.Before(m.provedAt) || !m.node.readyThroughout(m.provedAt) || c.verdicts.expired(m.node) || !c.unhindered(m.LaunchedAt)
}

// watchLaunch looks at a launched machine each minute, until it has proved good or bad.
func (c *launchChecker) watchLaunch(m *machine) {
	c.agenda.After(time.Minute, func() {
		tenure := m.findTenure(m.LaunchedAt, func(t *v1alpha1.Tenure) bool { return t != nil && t.Status.Launch != nil })
		l, late := &c.poolRecord(m.Pool).launches, c.now().Sub(m.LaunchedAt) > joinWithin+c.leeway()
		switch {
		case !m.ending() && c.usable(m, tenure):
			m.provedAt, l.workedAt = c.now(), c.now()
			delete(l.streaks, kind{})
			delete(l.streaks, kindOf(m.Choice))
		case !m.ending() && !late:
			c.watchLaunch(m)
		case tenure == nil || tenure.Status.Launch.Refill:
			// Tenure did not ask for it.
		case !m.ending() || givenUp(tenure) || late && m.node == nil:
			c.checkBy(c.now(), func() { c.launchFailed(m) })
		}
	})
}

// usable reports whether a new node is Ready and healthy. A replacement must also not be expired already.
func (c *launchChecker) usable(m *machine, tenure *v1alpha1.Tenure) bool {
	if m.node == nil || !apiserver.NodeReady(m.node.latest()) || c.agents.unserved(m.node.latest()) || c.verdicts.sick(c.leader, m.node, c.now()) {
		return false
	}
	return tenure == nil || tenure.Status.Launch.Replaces == "" || !c.verdicts.expired(m.node)
}

func (c *launchChecker) launchFailed(m *machine) {
	l := &c.poolRecord(m.Pool).launches
	l.failedAt[m.Choice.Zone], l.lastFailedAt = c.now(), c.now()
	if !c.poolRecord(m.Pool).editedAt.Before(m.LaunchedAt) {
		return
	}
	for _, k := range []kind{{}, kindOf(m.Choice)} {
		s := l.streaks[k]
		if s == nil {
			s = &streak{first: c.now()}
			l.streaks[k] = s
		}
		s.worked = m.node != nil && c.verdicts.expired(m.node) || m.findTenure(m.LaunchedAt, func(t *v1alpha1.Tenure) bool { return givenUp(t) && t.Status.Launch.BornDue }) != nil
		if s.last = c.now(); !m.LaunchedAt.After(s.first.Add(c.leeway() + time.Minute)) {
			continue
		}
		s.repeats = append(slices.DeleteFunc(s.repeats, func(at time.Time) bool { return m.LaunchedAt.Sub(at) >= day-c.leeway() }), m.LaunchedAt)
		if len(s.repeats) > launchesPerDay {
			c.violated(BadNodes, "pool "+m.Pool, "after a launch had failed, %d more failed within a day, the last a %s in zone %s", len(s.repeats), m.Choice.InstanceType, m.Choice.Zone)
		}
	}
}

// checkOrder is for a launch: what has just failed must come after any zone in which nothing has.
func (c *launchChecker) checkOrder(request providers.LaunchRequest) {
	if len(request.Choices) == 0 {
		return
	}
	l, first := &c.poolRecord(request.Pool.Name).launches, request.Choices[0]
	s := l.streaks[kindOf(first)]
	if s == nil || s.worked || !s.first.After(l.workedAt) || !s.first.Before(request.RequestedAt.Add(-c.leeway()-time.Minute)) ||
		c.now().Sub(s.last) > time.Hour || !c.unhindered(s.first) {
		return
	}
	for _, other := range request.Choices {
		if l.failedAt[other.Zone].IsZero() {
			c.violated(BadNodes, "pool "+request.Pool.Name, "a launch tried %s in zone %s first, which had just failed, though zone %s would do", first.InstanceType, first.Zone, other.Zone)
			return
		}
	}
}

// launchesPerSlot is how far retirements may grow a pool for each slot of its budget.
const launchesPerSlot = 3

// noteReplacement is for a launch that has just been stored. It is judged a moment later, when the rest of its step has been too.
func (c *launchChecker) noteReplacement(p *tenureRecord, tenure *v1alpha1.Tenure, horizon time.Time) {
	old := c.api.Tenures.Named(tenure.Status.Launch.Replaces)
	if old != nil {
		c.checkNotTooSoon(old, horizon)
	}
	// A node that is lost, or will be whatever happens, has to be replaced beyond any budget.
	if old == nil || old.Status.Mode == v1alpha1.Forceful || c.mayBeDown(c.nodeOf(old), horizon) {
		return
	}
	f := c.poolRecord(tenure.Spec.Pool)
	p.replaces, p.forRepair, p.createdAt = c.tenureRecords[old.UID], old.Status.Reason == v1alpha1.Unhealthy, c.now()
	f.replacements = append(f.replacements, p)
	if f.growthAlarm == nil {
		f.growthAlarm = c.agenda.NewAlarm(func() { c.checkGrowth(f) })
	}
	f.growthAlarm.Within(promptly)
}

// surplus reports whether a replacement and the node that it is for are both still there.
func (p *tenureRecord) surplus() bool {
	return in(p.latest(), v1alpha1.Launching, v1alpha1.Active, v1alpha1.Candidate) &&
		in(p.replaces.latest(), v1alpha1.Active, v1alpha1.Candidate, v1alpha1.Replacing, v1alpha1.Draining)
}

func (c *launchChecker) checkGrowth(f *poolRecord) {
	f.replacements = slices.DeleteFunc(f.replacements, func(p *tenureRecord) bool {
		gone := func(t *v1alpha1.Tenure) bool { return t == nil || in(t, v1alpha1.Terminating, v1alpha1.Retired) }
		return gone(p.latest()) || gone(p.replaces.latest())
	})
	recently := c.now().Add(-2 * promptly)
	pool, allowed := c.pools[f.name].latest(), 0
	if pool == nil || !c.unhindered(recently) {
		return
	}
	for version := range c.pools[f.name].since(recently) {
		if version != nil {
			allowed = max(allowed, launchesPerSlot*mostSlots(version, f.peak))
		}
	}
	// Repairs are counted apart from other retirements, so each may fill the budget.
	for _, repairs := range []bool{false, true} {
		standing := slices.DeleteFunc(slices.Clone(f.replacements), func(p *tenureRecord) bool {
			return p.forRepair != repairs || !p.surplus() || c.now().Sub(p.createdAt) > day || p.replaces.latest().Status.Mode == v1alpha1.Forceful
		})
		if len(standing) > allowed && pool.Spec.Launch != nil {
			// A pool that launches would have launched a node that pods need in any case.
			standing = slices.DeleteFunc(standing, func(p *tenureRecord) bool { return c.inUse(p.latest().Status.NodeName, c.now()) })
		}
		if len(standing) <= allowed {
			continue
		}
		// One large node may need more small ones than that.
		first, last := standing[0], standing[len(standing)-1]
		alone := last.createdAt.Sub(first.createdAt) < time.Minute && !slices.ContainsFunc(standing, func(p *tenureRecord) bool { return p.replaces != first.replaces })
		if !alone && last.createdAt.After(recently) {
			c.violated(BadNodes, "pool "+f.name, "it has %d replacements for nodes that are still there, and its budget allows %d", len(standing), allowed)
		}
	}
}

// mostSlots is the largest count that a pool's budgets give, for any reason and at any time.
func mostSlots(pool *v1alpha1.TenurePool, size int) int {
	most, always := 1, false
	for _, budget := range pool.Spec.Budgets {
		most = max(most, poolShare(budget, size))
		always = always || len(budget.Reasons) == 0 && budget.Schedule == ""
	}
	if !always {
		most = max(most, share("10%", size))
	}
	return most
}

// atSurgeLimit reports whether the pool may have as many replacements for nodes that are still there as it is allowed.
func (c *launchChecker) atSurgeLimit(pool string) bool {
	standing := 0
	for _, tenure := range c.api.Tenures.List() {
		if launch := tenure.Status.Launch; launch != nil && tenure.Spec.Pool == pool && !in(tenure, v1alpha1.Retired) {
			if old := c.api.Tenures.Named(launch.Replaces); old != nil && !in(old, v1alpha1.Kept, v1alpha1.Retired) {
				standing++
			}
		}
	}
	return standing >= launchesPerSlot
}
