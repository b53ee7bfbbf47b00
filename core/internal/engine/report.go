package engine

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
)

// Report returns the decision on every node, as of the last step.
func (e *Engine) Report() decision.Report {
	report := decision.Report{Launches: e.model.Launches(), Unschedulable: e.pending.Unschedulable(), Faults: map[string]error{}}
	report.Unschedulable, report.Refused = append(report.Unschedulable, e.unbound.Daemons()...), e.unbound.Refused()
	report.Prices, report.Rolls = map[string]decision.Price{}, map[string]*v1alpha1.Roll{}
	for _, p := range e.pools.All() {
		report.Rolls[p.Name] = e.overview.Roll(p)
		if price, measured := e.overview.Price(p); measured {
			report.Prices[p.Name] = price
		}
		if fault := p.UserFault(); fault != nil {
			report.Faults[p.Name] = fault
		}
		for _, message := range p.Messages() {
			report.Warnings = append(report.Warnings, "pool "+p.Name+": "+message)
		}
	}
	if e.consolidation.CutShort() {
		report.Warnings = append(report.Warnings, "the consolidation plan was cut short by its work limit, so more nodes may be able to go")
	}
	for _, name := range e.fleet.Names() {
		report.Warnings = append(report.Warnings, e.fleet.Node(name).Warnings...)
		if d := e.decisions[name]; d != nil {
			report.Nodes = append(report.Nodes, *d)
			report.Warnings = append(report.Warnings, workloads.UnreadableMarks(e.view.PodsOn(name))...)
		}
	}
	return report
}

func (e *Engine) reportPools() {
	e.overview.Follow()
	for _, p := range e.pools.All() {
		census := pools.Census{
			Nodes: len(e.fleet.In(p)), Blocked: e.fleet.ParkedIn(p),
			Need: e.consolidation.Need(p), Load: e.consolidation.Load(p), PolicyFaults: e.policies.Faults(p.Name), LaunchFailing: e.newNodes.Failing(p),
			RestartsDenied: e.view.Deployments.Denied(), SteeringDenied: e.view.SteeringDenied(), BelowFloor: e.floors.Unmet(p),
			Autoscaler: e.view.Deployments.Autoscaler(), Missed: e.model.Missed(p),
		}
		census.RefusedWrites, census.StuckOnRefusal = e.store.RefusedIn(p.Name), e.stuckOnRefusal(p)
		census.Unlabelled, census.MissingLabel = e.admission.Unlabelled(p)
		for _, m := range e.fleet.Members {
			if m.Pool != p || m.Node == nil {
				continue
			}
			census.CountPrice(p, m.Node)
			census.CountKeep(e.decisions[m.Node.Name])
			switch e.decisions[m.Node.Name].Decision {
			case v1alpha1.Blocked:
				census.Blocked++
			case v1alpha1.Start, v1alpha1.InProgress:
				census.InProgress++
			}
		}
		for name, m := range e.failing {
			if m.Pool != p || e.fleet.Node(name) != m {
				continue
			}
			if census.Failing++; census.Failing == 1 || name < census.FailingNode {
				census.FailingNode, census.Failure = name, m.PolicyFailure
			}
		}
		census.Overview, census.Uncovered = e.overview.Of(p, p.Recounted(census)), e.overview.Uncovered(p)
		e.pools.SaveStatus(p, census)
	}
}

// stuckOnRefusal says why the first of the pool's nodes that backs off after a refused write does so.
func (e *Engine) stuckOnRefusal(p *pools.Pool) string {
	for _, name := range sets.List(e.fleet.StuckOnRefusal) {
		tenure := e.view.Tenure(name)
		if tenure == nil || tenure.Spec.Pool != p.Name || tenure.Status.Decision != v1alpha1.Blocked {
			continue
		}
		if b := tenure.Status.BackOff; b != nil && b.WriteRefused && !e.clock.Reached(b.Until.Time) {
			return fmt.Sprintf("the drain of node %s is put off until %s, since %s", tenure.Status.NodeName, clock.Text(b.Until.Time), b.Why)
		}
	}
	return ""
}

// Due returns each node's due findings, and decides nothing. It leaves a step unfinished, so the engine must be used for nothing else.
func (e *Engine) Due(now time.Time) map[string][]decision.Finding {
	e.beginStep(now)
	e.assess()
	due := map[string][]decision.Finding{}
	for _, m := range e.fleet.Members {
		due[m.Name()] = m.Due
	}
	return due
}

// InferredLaunch makes up a launch record for a node that has none. It is nil if no pool holds the node. Call Due first.
func (e *Engine) InferredLaunch(node string) *v1alpha1.LaunchRecord {
	if m := e.fleet.Node(node); m != nil && m.InPool() {
		return e.fleet.InferredLaunch(m)
	}
	return nil
}
