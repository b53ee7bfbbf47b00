package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/providers"
)

// maxMessage keeps a condition well within what the API server stores.
const maxMessage = 4096

// problem is something that an operator should know of a pool.
type problem struct{ reason, message string }

// userFault is all that is wrong with the pool as written.
func (p *pool) userFault() error { return errors.Join(p.fault, errors.Join(p.policyFaults...)) }

// problems keep the pool from doing all that it was asked to.
func (p *pool) problems() []problem {
	var problems []problem
	if p.fault != nil {
		problems = append(problems, problem{"InvalidPool", p.fault.Error()})
	}
	for _, fault := range p.policyFaults {
		problems = append(problems, problem{"InvalidPolicy", fault.Error()})
	}
	if len(p.failing) > 0 && len(p.policyFaults) == 0 {
		first := slices.Min(slices.Collect(maps.Keys(p.failing)))
		problems = append(problems, problem{"PolicyFailed", fmt.Sprintf("a policy fails on %d of its nodes, such as %s: %s", len(p.failing), first, p.failing[first])})
	}
	problems = append(problems, p.providerTrouble(true)...)
	if p.fault == nil && p.launch == nil && !p.capabilities.LaunchLike && p.replacement == v1alpha1.LaunchFirst {
		problems = append(problems, problem{"CannotLaunch", fmt.Sprintf(
			"spec.replacement: provider %s cannot launch, so LaunchFirst can replace no Ready node: give TerminateFirst", p.provider)})
	}
	if p.fault == nil && p.launch != nil && p.catalogue != nil && p.catalogue.Empty() {
		problems = append(problems, problem{"NoOfferings", "spec.launch.requirements: none of the provider's offerings meets them: loosen them"})
	}
	return problems
}

// warnings deserve a look, but may pass by themselves or be meant.
func (p *pool) warnings() []problem {
	warnings := p.providerTrouble(false)
	for _, message := range p.description.Warnings {
		warnings = append(warnings, problem{"ProviderWarning", message})
	}
	if p.unpriced() && p.capabilities.Launch && (p.launch != nil || p.when != v1alpha1.WhenNever) {
		warnings = append(warnings, problem{"NoCatalog", fmt.Sprintf(
			"its launches and consolidation are left out, since the offerings of provider %s are not known: give --catalog, which `tenure catalog` writes", p.provider)})
	}
	if p.launchFailing {
		warnings = append(warnings, problem{"LaunchFailed",
			"its last launch did not join, was sick or was due from the start: mend the image or the policy, and edit the pool to try again at once"})
	}
	return warnings
}

// providerTrouble lists the provider's failures that last until a person acts, or else those that may not.
func (p *pool) providerTrouble(lasting bool) []problem {
	var problems []problem
	for _, err := range []error{p.describeErr, p.instancesErr, p.launchErr, p.terminateErr} {
		if err == nil || errors.Is(err, providers.ErrUnsupported) || errors.Is(err, providers.ErrThrottled) {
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

func (s *step) reportPools() {
	statuses := map[*pool]*v1alpha1.PoolStatus{}
	for _, p := range s.pools {
		statuses[p] = &v1alpha1.PoolStatus{Nodes: int32(len(p.members)), Blocked: int32(s.parking.counts[p]), Need: p.need.entries}
	}
	for _, m := range s.members {
		if status := statuses[m.pool]; status != nil && m.node != nil {
			switch m.decision.Decision {
			case v1alpha1.Blocked:
				status.Blocked++
			case v1alpha1.Start, v1alpha1.InProgress:
				status.InProgress++
			}
		}
	}
	for _, p := range s.sortedPools() {
		p.policyFaults = s.policies.Faults(p.name)
		if p.launchErr != nil && s.reached(p.launchErrLapses) {
			p.launchErr = nil
		}
		p.launchFailing = false
		if len(s.failures) > 0 {
			_, p.launchFailing = s.historyOf(p, forRoll).doubt()
		}
		status := statuses[p]
		status.Conditions = slices.Clone(p.source.Status.Conditions)
		s.setCondition(p, status, v1alpha1.ConditionReady, p.problems(), metav1.ConditionFalse, metav1.ConditionTrue)
		s.setCondition(p, status, v1alpha1.ConditionWarning, p.warnings(), metav1.ConditionTrue, metav1.ConditionFalse)
		if key := (callKey{call: SavePoolStatus, subject: p.name}); !sameStatus(status, &p.source.Status) && s.mayCall(key) {
			s.savePoolStatus(key, p, status)
		}
	}
}

func sameStatus(a, b *v1alpha1.PoolStatus) bool {
	return a.Nodes == b.Nodes && a.Blocked == b.Blocked && a.InProgress == b.InProgress &&
		slices.Equal(a.Conditions, b.Conditions) && (len(a.Need)+len(b.Need) == 0 || equality.Semantic.DeepEqual(a.Need, b.Need))
}

func (s *step) setCondition(p *pool, status *v1alpha1.PoolStatus, kind string, problems []problem, ifAny, ifNone metav1.ConditionStatus) {
	condition := metav1.Condition{Type: kind, Status: ifNone, Reason: "AllIsWell", ObservedGeneration: p.source.Generation, LastTransitionTime: *stamp(s.now)}
	if len(problems) > 0 {
		messages := make([]string, len(problems))
		for i, problem := range problems {
			messages[i] = problem.message
		}
		message := strings.Join(messages, "\n")
		condition.Status, condition.Reason = ifAny, problems[0].reason
		condition.Message = strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")
	}
	meta.SetStatusCondition(&status.Conditions, condition)
}

func (e *Engine) savePoolStatus(key callKey, p *pool, status *v1alpha1.PoolStatus) {
	written := p.source.DeepCopy()
	status.DeepCopyInto(&written.Status)
	request(e, call{callKey: key, rest: poolStatusEvery},
		func(ctx context.Context, world World) (*v1alpha1.TenurePool, error) {
			return world.Cluster.SavePoolStatus(ctx, written)
		},
		func(saved *v1alpha1.TenurePool, err error) {
			if held := e.view.Pool(key.subject); err == nil && held != nil && held.UID == saved.UID && held.Generation == saved.Generation {
				e.view.SetPool(saved, held.Fault)
			}
		})
}
