package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/sdk"
)

// Explanation is all that goes into one node's decision. Its JSON form is that of `tenure explain -o json`.
type Explanation struct {
	Now time.Time `json:"now"`
	NodeDecision
	// Enforcement is the pool's: under Observe, nothing is done about the decision.
	Enforcement v1alpha1.Enforcement `json:"enforcement"`
	// AskedBy is the user who ran `tenure retire` on it, if one did.
	AskedBy string `json:"askedBy,omitempty"`
	// Others are the node's other reasons, due or foreseen.
	Others     []Finding                       `json:"others,omitempty"`
	Repair     []Answer[sdk.RepairVerdict]     `json:"repair,omitempty"`
	Expiration []Answer[sdk.ExpirationVerdict] `json:"expiration,omitempty"`
	Candidate  []Answer[sdk.CandidateVerdict]  `json:"candidate,omitempty"`
	// Unschedulable are the daemons' pods that the node has no room for. Refused are the pods that seem to have room on it, and are not bound.
	Unschedulable []UnschedulablePod `json:"unschedulable,omitempty"`
	Refused       []RefusedPod       `json:"refused,omitempty"`
	// Uncovered tells of each fault that a known detector reports on the node, and that no repair policy acts on.
	Uncovered []string `json:"uncovered,omitempty"`
	// Shadow is the decision if every shadow entry acted, and nil if that would be no different.
	Shadow *NodeDecision `json:"shadow,omitempty"`
	// NotAtHand names the plugins or the provider for want of which the decision is the stored one.
	NotAtHand string `json:"notAtHand,omitempty"`
	// Fresh is set if a running controller holds a node that a fresh decision would not. The decision above is then the controller's.
	Fresh      *NodeDecision `json:"fresh,omitempty"`
	Controller Controller    `json:"controller,omitzero"`
	// Tenure is what the controller last recorded, if it has seen the node.
	Tenure   *v1alpha1.Tenure `json:"tenure,omitempty"`
	Warnings []string         `json:"warnings,omitempty"`
}

// Answer is one plugin's verdicts on one hook, or its failure.
type Answer[V any] struct {
	v1alpha1.Decider
	Verdicts []V    `json:"verdicts,omitempty"`
	Error    string `json:"error,omitempty"`
	// Shadow means that nothing acts on it.
	Shadow bool `json:"shadow,omitempty"`
}

// Explain is Plan for one node, in full. A fault in another node's pool is no error.
func Explain(ctx context.Context, s *Snapshot, name string, options PlanOptions) (*Explanation, error) {
	node := s.view.Node(name)
	if node == nil {
		return nil, s.noSuchNode(name)
	}
	pool, warning := s.view.PoolOf(node)
	if len(s.view.Pools()) == 0 {
		return nil, badinput.Errorf("no pool holds node %s: %s", name, s.gaps(decision.Report{})[0])
	} else if pool == nil {
		return nil, badinput.Errorf("%s", cmp.Or(warning, "no pool holds node "+name+
			": it matches no spec.nodeSelector, or it is a control-plane or Fargate node"))
	}
	if lacks := s.notAtHand(pool, options); lacks != "" {
		return s.explainStored(name, pool, lacks, options)
	}
	decided, policies, err := s.preview(ctx, options)
	if err == nil {
		err = s.poolFaults(decided.Faults, []*view.Pool{pool}, options)
	}
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(decided.Nodes, func(d decision.Node) bool { return d.Node == name })
	verdicts := policies.Verdicts(name)
	if at < 0 || verdicts == nil {
		return nil, badinput.Errorf("node %s is left alone: see the warnings of tenure plan", name)
	}
	shadows := policies.Shadows(name)
	e := &Explanation{
		Now: s.now, NodeDecision: newNodeDecision(decided.Nodes[at]), Enforcement: cmp.Or(pool.Spec.Enforcement, v1alpha1.Enforce),
		Repair: answers(verdicts.Repair, shadows.Repair), Expiration: answers(verdicts.Expiration, shadows.Expiration),
		Candidate: answers(verdicts.Candidate, shadows.Candidate),
		AskedBy:   node.Annotations[v1alpha1.AnnotationRequestedBy],
		Tenure:    s.view.TenureOf(node).DeepCopy(), Warnings: slices.Concat(s.warnings, decided.Warnings),
	}
	e.Unschedulable = slices.DeleteFunc(slices.Clone(decided.Unschedulable), func(pod UnschedulablePod) bool { return pod.Node != name })
	e.Refused = slices.DeleteFunc(slices.Clone(decided.Refused), func(pod RefusedPod) bool { return pod.Node != name })
	shadow, _, err := s.shadow(ctx, options, decided, policies)
	if err != nil {
		return nil, err
	}
	for _, would := range cmp.Or(shadow, &ShadowReport{}).Changes {
		if would.Name == name {
			e.Shadow = &would
		}
	}
	prices := newPriceList(options.Catalog)
	prices.complete(&e.Finding, s.view, node)
	e.Warnings = append(e.Warnings, prices.warnings...)
	for _, other := range decided.Nodes[at].Others {
		e.Others = append(e.Others, newFinding(other))
	}
	if options.UseStored {
		concerned := slices.DeleteFunc(slices.Clone(s.view.Pools()), func(p *view.Pool) bool { return p != pool && s.notAtHand(p, options) == "" })
		e.Controller, e.Warnings = s.controller, s.withPoolReports(e.Warnings, concerned, options)
		s.heedController(e, pool)
		s.addRefusals(&e.NodeDecision, pool)
	}
	e.pointOutUncovered(node)
	return e, nil
}

// explainStored asks no plugin and no provider.
func (s *Snapshot) explainStored(name string, pool *view.Pool, lacks string, options PlanOptions) (*Explanation, error) {
	warnings := s.withPoolReports(nil, []*view.Pool{pool}, options)
	stored, found := s.storedDecision(name, pool)
	if !found {
		why := fmt.Sprintf("the controller has stored nothing of node %s, and %s is not loaded here: give the controller's --config", name, lacks)
		return nil, badinput.Errorf("%s", strings.Join(append([]string{why}, warnings...), "\n"))
	}
	s.addRefusals(&stored, pool)
	e := &Explanation{
		Now: s.now, NodeDecision: stored, Enforcement: cmp.Or(pool.Spec.Enforcement, v1alpha1.Enforce),
		AskedBy:   s.view.Node(name).Annotations[v1alpha1.AnnotationRequestedBy],
		NotAtHand: lacks, Controller: s.controller, Tenure: s.view.TenureOf(s.view.Node(name)).DeepCopy(), Warnings: warnings,
	}
	e.pointOutUncovered(s.view.Node(name))
	return e, nil
}

// ErrNoNode is in the error for a name that no node has. ReadHistory may know what became of it.
var ErrNoNode = errors.New("there is no node")

func (s *Snapshot) noSuchNode(name string) error {
	for _, tenure := range s.view.Tenures() {
		if status := tenure.Status; status.NodeName == name {
			return badinput.Errorf("%w %q: it has gone (%s), and tenure history %[2]s has its record", ErrNoNode, name, cmp.Or(status.Why, string(status.Reason), string(status.Phase)))
		}
	}
	var names []string
	for _, node := range s.view.Nodes() {
		names = append(names, node.Name)
	}
	return badinput.Errorf("%w %q: %s", ErrNoNode, name, textfile.Suggest(name, names))
}

func answers[V any](hook, shadows decision.Hook[V]) []Answer[V] {
	var all []Answer[V]
	for i, a := range slices.Concat(hook.Answers, shadows.Answers) {
		answer := Answer[V]{Decider: a.By, Verdicts: a.Verdicts, Shadow: i >= len(hook.Answers)}
		if a.Err != nil {
			answer.Error = a.Err.Error()
		}
		all = append(all, answer)
	}
	return all
}
