package core

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/preview"
	"github.com/tenure-project/tenure/core/internal/request"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/badinput"
)

// Request is what `tenure retire` asks of each node.
type Request struct {
	Mode v1alpha1.Mode
	// Roll means that the nodes go in turn, as expired ones do. By and Reboot imply it.
	Roll bool
	// By is when each instance must have been told to terminate or reboot, or zero.
	By     time.Time
	Reboot bool
	// Keep is how long each drained instance is kept. Zero is not at all, and nil leaves that as it is.
	Keep *time.Duration
	// User is who asks, for the history. It may be left out.
	User string
}

// Patch returns the changes to a node's annotations that make the request; a nil value removes its key.
// It returns none for a reboot of a node that is to be replaced, or that has no boot ID.
func (r Request) Patch(annotations map[string]string, bootID string) map[string]*string {
	one := request.Request{Mode: r.Mode, Roll: r.Roll, By: r.By, Keep: r.Keep, User: r.User}
	if r.Reboot {
		if one.RebootFrom = bootID; bootID == "" {
			return nil
		}
	}
	return one.Patch(annotations)
}

// Withdrawal returns the changes to a node's annotations that remove its request, and none if it has none.
func Withdrawal(annotations map[string]string) map[string]*string {
	return request.Withdrawal(annotations)
}

// ParseDate reads a time in RFC 3339, a day, which stands for its start in UTC, or a duration from now. It must be within the coming year.
func ParseDate(text string, now time.Time) (time.Time, error) { return request.ParseDate(text, now) }

// Roll is how a request would go, as things stand. Its JSON form is that of `tenure retire -o json`.
type Roll struct {
	Now    time.Time       `json:"now"`
	Action v1alpha1.Action `json:"action"`
	By     time.Time       `json:"by,omitzero"`
	// Gentle means that no node is forced at once, none waits for more than its turn, and the gates have their time.
	Gentle bool `json:"gentle"`
	// NeedsSeconds is set if the date is so near that nodes are forced at once. It is how long the rounds may take.
	NeedsSeconds int64      `json:"needsSeconds,omitempty"`
	Nodes        []RollNode `json:"nodes"`
	// Pools has the roll of each of the nodes' pools, once the request is made. It takes in that pool's other nodes that are due.
	Pools    map[string]*v1alpha1.Roll `json:"pools,omitempty"`
	Warnings []string                  `json:"warnings,omitempty"`
	// NotKept says why instances would not be kept as the request asks.
	NotKept []string `json:"notKept,omitempty"`
	// Faults is what is wrong with the nodes' pools, if anything. Then the rest says little.
	Faults error `json:"-"`
}

// RollNode is one node of a Roll.
type RollNode struct {
	SelectedNode
	// Decision is the engine's, once the request is made.
	Decision v1alpha1.Decision `json:"decision,omitempty"`
	// ForcedAt is when the node is forced if it is still there, and zero without a date.
	ForcedAt time.Time `json:"forcedAt,omitzero"`
	// BlockedBy leaves out what only makes the node wait its turn, and what ends before it would be forced.
	BlockedBy []Blocker `json:"blockedBy,omitempty"`
	// GatesCutShort names the gates that the date may end before their timeouts.
	GatesCutShort []string `json:"gatesCutShort,omitempty"`
	// KeptUntil is set for a node whose instance is kept already.
	KeptUntil time.Time `json:"keptUntil,omitzero"`
	// Patch makes the request, as Request.Patch does.
	Patch map[string]*string `json:"-"`

	// grace is set if the date forces the node now.
	grace *time.Duration
}

// PlanRoll says how a request would go, by having the engine plan as if it had been made. It changes nothing.
// A request that a node's provider cannot carry out is an error.
func PlanRoll(ctx context.Context, s *Snapshot, selection Selection, r Request, options PlanOptions) (*Roll, error) {
	selected, err := s.selected(selection)
	if err != nil {
		return nil, err
	}
	for _, node := range selected {
		if err := checkAbilities(s.view.Pool(node.Pool), r, options); err != nil {
			return nil, err
		}
	}
	roll, err := s.planRoll(ctx, selected, len(selection.Names) > 0, r, options)
	if err != nil {
		return nil, err
	}
	var forced *time.Duration
	for _, node := range roll.Nodes {
		if node.grace != nil && (forced == nil || *node.grace > *forced) {
			forced = node.grace
		}
	}
	if forced == nil || r.By.IsZero() {
		return roll, nil
	}
	// No rounds are planned once the last moment has come, so they are counted for a date just beyond it.
	r.By = clock.Latest(r.By, s.now.Add(*forced+time.Minute))
	later, err := s.planRoll(ctx, selected, len(selection.Names) > 0, r, options)
	if err != nil {
		return nil, err
	}
	first := r.By.Add(-*forced)
	for _, node := range later.Nodes {
		first = clock.Earliest(first, node.ForcedAt)
	}
	roll.Gentle, roll.NeedsSeconds = false, max(1, int64(r.By.Sub(first)/time.Second))
	return roll, nil
}

// planRoll previews the request. A node in no pool gets it only if it was named, since a label may match the control plane too.
func (s *Snapshot) planRoll(ctx context.Context, selected []SelectedNode, named bool, r Request, options PlanOptions) (*Roll, error) {
	roll := &Roll{Now: s.now, Action: v1alpha1.Replace, By: r.By, Gentle: r.Mode != v1alpha1.Forceful}
	if r.Reboot {
		roll.Action = v1alpha1.Reboot
	}
	for _, picked := range selected {
		node := s.view.Node(picked.Name)
		status := view.StatusOf(s.view.TenureOf(node))
		switch patch := r.forNode(s.view.TenureOf(node), s.now).Patch(node.Annotations, node.BootID); {
		case picked.Pool == "" && !named:
			roll.warn("node %s is left out: no pool holds it", node.Name)
		case r.Reboot && status.Phase.Underway() && (status.Reason != v1alpha1.Requested || status.Action != v1alpha1.Reboot):
			roll.warn("node %s is left out: it is already %s, as %s, which ends this boot too. To replace it at once, leave out --reboot", node.Name, status.Phase, status.Reason)
		case patch == nil && node.BootID == "":
			roll.warn("node %s is left out: it reports no boot ID, so a reboot could not be confirmed", node.Name)
		case patch == nil:
			roll.warn("node %s is left out: it is to be replaced", node.Name)
		default:
			roll.Nodes = append(roll.Nodes, RollNode{SelectedNode: picked, Patch: patch})
			s.view.SetNode(withAnnotations(node, patch), s.now)
			defer s.view.SetNode(node, s.now)
		}
	}
	if len(roll.Nodes) == 0 {
		return nil, badinput.Errorf("no selected node can get the request: %s", roll.Warnings[0])
	}
	decided, _, err := s.preview(ctx, options)
	if err != nil {
		return nil, err
	}
	decisions := map[string]decision.Node{}
	for _, d := range decided.Nodes {
		decisions[d.Node] = d
	}
	pools := map[string]error{}
	for i := range roll.Nodes {
		node := &roll.Nodes[i]
		if node.Pool == "" {
			roll.Gentle = false
			roll.warn("no pool holds node %s; the request stands until one does, or until tenure retire --cancel", node.Name)
			continue
		}
		pools[node.Pool] = decided.Faults[node.Pool]
		node.follow(decisions[node.Name], s.view.TenureOf(s.view.Node(node.Name)), s.now)
		roll.Gentle = roll.Gentle && len(node.BlockedBy)+len(node.GatesCutShort) == 0 && node.grace == nil
	}
	roll.followKeeps(r, decisions)
	roll.Pools = map[string]*v1alpha1.Roll{}
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		if ahead := decided.Rolls[name]; ahead != nil && ahead.EndedAt == nil {
			roll.Pools[name] = ahead
		}
		if s.view.Pool(name).Observes() {
			roll.Gentle = false
			roll.warn("pool %s only observes, so nothing happens to its nodes until it has enforcement: Enforce", name)
		}
	}
	roll.Faults = preview.PoolFaults(pools, s.files.PoolFiles)
	roll.Warnings = slices.Concat(roll.Warnings, s.files.Warnings, decided.Warnings)
	return roll, nil
}

func (r *Roll) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func withAnnotations(node *view.Node, patch map[string]*string) *view.Node {
	edited := *node
	edited.Annotations = map[string]string{}
	maps.Copy(edited.Annotations, node.Annotations)
	for key, value := range patch {
		if delete(edited.Annotations, key); value != nil {
			edited.Annotations[key] = *value
		}
	}
	return &edited
}

func checkAbilities(pool *view.Pool, r Request, options PlanOptions) error {
	if pool == nil {
		return nil
	}
	switch provider := options.Providers[pool.Spec.Provider]; {
	case provider == nil:
		return nil // That is a fault of the pool's.
	case r.Reboot && !provider.Capabilities().Reboot:
		return badinput.Errorf("pool %s: provider %s cannot reboot: leave out --reboot. If the controller can, give this command its --cluster-name and --config", pool.Name, pool.Spec.Provider)
	case r.keeps() && !provider.Capabilities().Keep:
		return badinput.Errorf("pool %s: provider %s cannot keep a drained instance: leave out --keep", pool.Name, pool.Spec.Provider)
	default:
		return nil
	}
}

// follow reads the node's outlook off the engine's decision. stored may be nil.
func (n *RollNode) follow(d decision.Node, stored *v1alpha1.Tenure, now time.Time) {
	n.Decision = d.Decision
	if stored != nil && stored.Status.Phase.Underway() && (stored.Status.Mode == v1alpha1.Forceful || stored.Status.Phase == v1alpha1.Kept) {
		return
	}
	findings := slices.DeleteFunc(append([]decision.Finding{d.Finding}, d.Others...), func(f decision.Finding) bool { return f.Reason != v1alpha1.Requested })
	for _, f := range findings {
		if f.Roll && f.Mode == v1alpha1.Forceful {
			if n.ForcedAt = clock.Earliest(n.ForcedAt, f.At); !f.At.After(now) {
				n.grace = &f.Grace
			}
		}
	}
	for _, f := range findings {
		if f.Roll && f.Mode == v1alpha1.Forceful || d.Decision == v1alpha1.InProgress {
			continue
		}
		if f.Outlook.NoWindow {
			n.BlockedBy = append(n.BlockedBy, Blocker{
				Kind: string(decision.Budget), Name: d.Pool, Why: "no window of the pool's budgets has a place for it in time",
				Remedy: "allow more Requested nodes, or longer windows, in spec.budgets in pool " + d.Pool,
			})
		}
		f.BlockedBy = slices.DeleteFunc(slices.Clone(f.BlockedBy), func(b decision.Blocker) bool {
			awaitsTurn := b.Kind == decision.Budget && b.FilledBy == "" || b.Kind == decision.PodDisruptionBudget && b.Transient
			return awaitsTurn || !b.Until.IsZero() && (n.ForcedAt.IsZero() || b.Until.Before(n.ForcedAt))
		})
		for i, b := range f.BlockedBy {
			if b.FilledBy != "" {
				f.BlockedBy[i].Why = "it is full of nodes that are out of service and that Tenure is not retiring, such as " + b.FilledBy + ": mend or remove them"
			}
		}
		n.BlockedBy = append(n.BlockedBy, newFinding(f).BlockedBy...)
		if f.Outlook.Hurried || len(f.BlockedBy) > 0 {
			n.GatesCutShort = f.Outlook.LongGates
		}
	}
}
