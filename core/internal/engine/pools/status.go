package pools

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// maxMessage keeps a condition well within what the API server stores.
const maxMessage = 4096

// statusEvery is the least time between writes of a pool's status.
const statusEvery = 5 * time.Second

// Census is what the other parts have found out about a pool, for its status.
type Census struct {
	Nodes, Blocked, InProgress int
	Need                       []v1alpha1.Need
	Load                       []v1alpha1.Load
	PolicyFaults               []error
	// Failing counts the nodes that a policy fails on. FailingNode is the first of them, and Failure its error.
	Failing              int
	FailingNode, Failure string
	// LaunchFailing means that no new node has worked since a launch failed.
	LaunchFailing bool
	keeps         keepCount
	// nodePrices are the rules of spec.prices that hold for a node, though for no offering.
	nodePrices []int
	// Unlabelled is the first node that lacks a label that a budget counts by, and MissingLabel that label.
	Unlabelled, MissingLabel string
	// RestartsDenied and SteeringDenied say why no Deployment can be restarted and no pod steered, if that is so.
	RestartsDenied, SteeringDenied string
	// RefusedWrites are being refused now, by kind. StuckOnRefusal says why a node waits for its next try, if that is for an earlier refusal.
	RefusedWrites  []call.Refusal
	StuckOnRefusal string
	// BelowFloor says what the pool lacks of its minimum size and spare room, and cannot launch.
	BelowFloor []string
	// Missed says what a new node did not get, and pods need.
	Missed []string
	// Autoscaler names cluster-autoscaler's Deployment, if that runs.
	Autoscaler string
	// Uncovered warns of the conditions that a detector reports, and that no repair policy covers.
	Uncovered []string
	Overview  Overview
}

// Overview is the part of a status that takes a look at every node. Its pointers change only when their values do.
type Overview struct {
	Price *v1alpha1.PoolPrice
	Roll  *v1alpha1.Roll
}

// SavedOverview is the one that was last written.
func (p *Pool) SavedOverview() Overview { return p.overview }

// Recounted reports whether the census counts other numbers of nodes than the pool's status has.
func (p *Pool) Recounted(c Census) bool {
	stored := &p.Source.Status
	return int(stored.Nodes) != c.Nodes || int(stored.Blocked) != c.Blocked || int(stored.InProgress) != c.InProgress
}

// MaySaveStatus reports whether the pool's status could be written now.
func (ps *Pools) MaySaveStatus(p *Pool) bool { return ps.calls.May(statusCall(p)) }

func statusCall(p *Pool) call.Call {
	return call.Call{Key: call.Key{Kind: call.SavePoolStatus, Subject: p.Name}, Class: call.Bookkeeping, Rest: statusEvery}
}

// problem is something that an operator should know of a pool.
type problem struct{ reason, message string }

// UserFault is all that is wrong with the pool as written.
func (p *Pool) UserFault() error { return errors.Join(p.Fault, errors.Join(p.census.PolicyFaults...)) }

// Messages lists all that the pool's conditions say.
func (p *Pool) Messages() []string { return messagesOf(slices.Concat(p.problems(), p.warnings())) }

func messagesOf(problems []problem) []string {
	messages := make([]string, len(problems))
	for i, problem := range problems {
		messages[i] = problem.message
	}
	return messages
}

// problems keep the pool from doing all that it was asked to.
func (p *Pool) problems() []problem {
	var problems []problem
	if p.Fault != nil {
		problems = append(problems, problem{"InvalidPool", p.Fault.Error()})
	}
	for _, fault := range p.census.PolicyFaults {
		problems = append(problems, problem{"InvalidPolicy", fault.Error()})
	}
	if c := p.census; c.Failing > 0 && len(p.census.PolicyFaults) == 0 {
		problems = append(problems, problem{"PolicyFailed", fmt.Sprintf("a policy fails on %d of its nodes, such as %s: %s", c.Failing, c.FailingNode, c.Failure)})
	}
	problems = slices.Concat(problems, p.refusedWrites(false), p.providerTrouble(true), p.refusalTrouble(true))
	if p.Fault == nil && p.Launch == nil && !p.Capabilities.LaunchLike && p.Replacement == v1alpha1.LaunchFirst {
		problems = append(problems, problem{"CannotLaunch", fmt.Sprintf(
			"spec.replacement: provider %s cannot launch, so LaunchFirst can replace no Ready node: give TerminateFirst", p.Provider)})
	}
	if p.Fault == nil && p.Launch != nil && p.Catalogue != nil && p.Catalogue.Empty() {
		why := p.WhyNoOfferings(p.description.Offerings)
		if p.Grows() && len(p.description.Offerings) == 0 && p.census.Nodes > 0 {
			why = "spec.launch: no group is known that the pool could raise: see the pool's warnings"
		}
		problems = append(problems, problem{"NoOfferings", why})
	}
	return problems
}

// WhyNoOfferings gives the cause and the remedy for a pool that can launch none of what its provider offers.
func (s *Settings) WhyNoOfferings(offered []providers.Offering) string {
	if s.Grows() && len(offered) == 0 {
		return "spec.nodeSelector: no group is known whose nodes would match it: correct it, or see the pool's warnings"
	}
	return "spec.launch.requirements: none of the provider's offerings meets them: loosen them"
}

// warnings deserve a look, but may pass by themselves or be intended.
func (p *Pool) warnings() []problem {
	warnings := slices.Concat(p.shiftWarnings(), p.refusedWrites(true), p.refusalTrouble(false), p.providerTrouble(false))
	for _, message := range p.description.Warnings {
		warnings = append(warnings, problem{"ProviderWarning", message})
	}
	if p.Unpriced() && p.Capabilities.Launch && (p.Launch != nil || p.When != v1alpha1.WhenNever) {
		warnings = append(warnings, problem{"NoCatalog", fmt.Sprintf(
			"its launches and consolidation are left out, since the offerings of provider %s are not known: give --catalog, which `tenure catalog` writes", p.Provider)})
	}
	warnings = slices.Concat(warnings, p.budgetWarnings(), p.priceWarnings(), p.paidFor)
	if at := slices.IndexFunc(p.Gates, func(gate v1alpha1.Gate) bool { return gate.Before == v1alpha1.BeforeTermination }); at >= 0 && p.Replacement == v1alpha1.TerminateFirst {
		warnings = append(warnings, problem{"GateDelaysReplacement", fmt.Sprintf(
			"spec.gates[%d]: under TerminateFirst nothing is launched while gate %s is awaited, so drained pods that fit nowhere else stay down: "+
				"give it before: Drain or a short timeout, or change spec.replacement", at, p.Gates[at].Name)})
	}
	if why := p.census.RestartsDenied; why != "" && p.SingleReplica == v1alpha1.Restart {
		warnings = append(warnings, problem{"CannotRestart", view.NoRestartsWarning + why})
	}
	if why := p.census.SteeringDenied; why != "" && !p.Copies() {
		warnings = append(warnings, problem{"CannotSteer", view.NoSteeringWarning + why})
	}
	if name := p.census.Autoscaler; name != "" && p.Grows() {
		warnings = append(warnings, problem{"TwoAutoscalers", fmt.Sprintf("cluster-autoscaler runs as %s, and if it manages this pool's groups too, "+
			"both raise them for the same pods: take the groups from it, scale it to 0, or remove spec.launch", name)})
	}
	if p.census.LaunchFailing {
		why := "its last launch did not join, was sick, was due from the start or lacked a label: mend the image or the policy"
		if p.earlyEnd != "" {
			why = "a new instance ended before it was Ready (" + p.earlyEnd + "): mend that"
		}
		warnings = append(warnings, problem{"LaunchFailed", why + ", and edit the pool to try again at once"})
	}
	for _, message := range p.census.Uncovered {
		warnings = append(warnings, problem{"ConditionNotCovered", message})
	}
	for _, message := range p.census.Missed {
		warnings = append(warnings, problem{"NotGained", message})
	}
	for _, message := range p.census.BelowFloor {
		warnings = append(warnings, problem{"CapacityNotMet", message})
	}
	return append(warnings, p.keepWarnings()...)
}

// providerTrouble lists the provider's failures: with lasting, those that need a person to act, and otherwise the rest.
func (p *Pool) providerTrouble(lasting bool) []problem {
	var problems []problem
	for _, err := range []error{p.DescribeErr, p.InstancesErr, p.LaunchErr, p.terminateErr} {
		if err == nil || errors.Is(err, providers.ErrUnsupported) || errors.Is(err, providers.ErrThrottled) {
			continue
		}
		if _, shown := p.refusals.warnings[err.Error()]; shown && errors.Is(err, providers.ErrNoCapacity) {
			continue
		}
		next := problem{"ProviderError", err.Error()}
		if lasting {
			next.reason = "Misconfigured"
		}
		if errors.Is(err, providers.ErrMisconfigured) == lasting && !slices.Contains(problems, next) {
			problems = append(problems, next)
		}
	}
	return problems
}

// SaveStatus writes the pool's status, if it has changed.
func (ps *Pools) SaveStatus(p *Pool, census Census) {
	if p.census = census; p.LaunchErr != nil && ps.clock.Reached(p.launchErrLapses) {
		p.LaunchErr = nil
	}
	p.refusals.lapse(ps.clock)
	status := &v1alpha1.PoolStatus{
		Nodes: int32(census.Nodes), Blocked: int32(census.Blocked), InProgress: int32(census.InProgress), Pause: p.Pause,
		Need: census.Need, Load: census.Load, Learned: p.learning.stored, Conditions: slices.Clone(p.Source.Status.Conditions),
	}
	ps.setCondition(p, status, v1alpha1.ConditionReady, p.problems(), metav1.ConditionFalse, metav1.ConditionTrue)
	ps.setCondition(p, status, v1alpha1.ConditionWarning, p.warnings(), metav1.ConditionTrue, metav1.ConditionFalse)
	status.Price, status.Roll = census.Overview.Price, census.Overview.Roll
	c := statusCall(p)
	if census.Overview == p.overview && sameStatus(status, &p.Source.Status) {
		// Sharing the pointer makes the next comparison quick.
		p.learning.stored = p.Source.Status.Learned
		return
	}
	if !ps.calls.May(c) {
		return
	}
	c.TenurePool = p.Source.DeepCopy()
	status.DeepCopyInto(&c.TenurePool.Status)
	pausedBefore := p.Source.Status.Pause
	// An edit changes the conditions' observedGeneration, so the digest never needs a write of its own.
	c.TenurePool.Status.SpecDigest = p.Source.SpecDigest()
	ps.calls.Request(c, func(r call.Result) {
		if r.Err == nil {
			p.overview = census.Overview
			ps.announcePause(p, pausedBefore, r.TenurePool.Status.Pause)
		}
		if known := ps.view.Pool(p.Name); r.Err == nil && known != nil && known.UID == r.TenurePool.UID && known.Generation == r.TenurePool.Generation {
			ps.view.SetPool(r.TenurePool, known.Fault)
		}
	})
}

func sameStatus(a, b *v1alpha1.PoolStatus) bool {
	return a.Nodes == b.Nodes && a.Blocked == b.Blocked && a.InProgress == b.InProgress && samePause(a.Pause, b.Pause) &&
		slices.Equal(a.Conditions, b.Conditions) && sameLearned(a.Learned, b.Learned) &&
		slices.EqualFunc(a.Need, b.Need, func(a, b v1alpha1.Need) bool {
			return a.At.Equal(&b.At) && a.MilliCPU == b.MilliCPU && a.Memory == b.Memory
		}) &&
		slices.EqualFunc(a.Load, b.Load, func(a, b v1alpha1.Load) bool { return a.At.Equal(&b.At) && a.MilliPrice == b.MilliPrice })
}

func (ps *Pools) setCondition(p *Pool, status *v1alpha1.PoolStatus, kind string, problems []problem, ifAny, ifNone metav1.ConditionStatus) {
	condition := metav1.Condition{Type: kind, Status: ifNone, Reason: "AllIsWell", ObservedGeneration: p.Source.Generation, LastTransitionTime: *ps.clock.Stamp()}
	if len(problems) > 0 {
		message := strings.Join(messagesOf(problems), "\n")
		condition.Status, condition.Reason = ifAny, problems[0].reason
		condition.Message = strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")
	}
	meta.SetStatusCondition(&status.Conditions, condition)
}
