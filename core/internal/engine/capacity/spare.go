package capacity

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// placeholdersOf makes the pods that measure each entry of the pool's spare room.
func placeholdersOf(p *pools.Pool) (spare []schedule.Spare) {
	// Whether a node that is briefly out counts is a rule of its own, so its taints must not decide that.
	transient := []corev1.Toleration{
		{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists}, {Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists},
		{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists},
	}
	affinity := &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: nodesOf(p)}}
	for i, entry := range p.Launch.Spare {
		tolerations := slices.Clone(transient)
		for _, taint := range cmp.Or(p.Catalogue, p.Requirements).SharedTaints(entry.NodeSelector) {
			tolerations = append(tolerations, corev1.Toleration{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
		like := view.NewPod(&corev1.Pod{Spec: corev1.PodSpec{
			NodeSelector: entry.NodeSelector, Affinity: affinity, Tolerations: tolerations,
			Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: entry.Requests}}},
		}})
		pods := make(schedule.Spare, entry.Pods)
		for n := range pods {
			pods[n] = &view.Pod{Shape: like.Shape, Key: view.Key{Namespace: p.Name, Name: fmt.Sprintf("spare/%d/%04d", i, n)}}
		}
		spare = append(spare, pods)
	}
	return spare
}

// nodesOf selects the nodes that the pool has launched, and those that it adopts.
func nodesOf(p *pools.Pool) *corev1.NodeSelector {
	label := func(key, value string) corev1.NodeSelectorRequirement {
		return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
	}
	terms := []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{label(v1alpha1.LabelPool, p.Name)}}}
	if selector := p.Source.Spec.NodeSelector; selector != nil {
		adopted := []corev1.NodeSelectorRequirement{{Key: v1alpha1.LabelPool, Operator: corev1.NodeSelectorOpDoesNotExist}}
		for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
			adopted = append(adopted, label(key, selector.MatchLabels[key]))
		}
		for _, e := range selector.MatchExpressions {
			adopted = append(adopted, corev1.NodeSelectorRequirement{Key: e.Key, Operator: corev1.NodeSelectorOperator(e.Operator), Values: e.Values})
		}
		terms = append(terms, corev1.NodeSelectorTerm{MatchExpressions: adopted})
	}
	return &corev1.NodeSelector{NodeSelectorTerms: terms}
}

func keepsSpare(p *pools.Pool) bool { return launching(p) && len(p.Launch.Spare) > 0 }

// Spare lists the spare room that consolidation must leave. It is that of every pool, since pods move between pools.
func (md *Model) Spare() (spare []schedule.Spare) {
	for _, p := range md.pools.All() {
		if keepsSpare(p) && (p.Enforces || !md.pools.Any(pools.Enforcing)) && !md.floorOf(p).givingWay {
			spare = append(spare, md.floorOf(p).spare...)
		}
	}
	return spare
}

// HoldsSpare reports whether spare room was on the node when that was last measured.
func (md *Model) HoldsSpare(m *fleet.Member) bool {
	return keepsSpare(m.Pool) && md.floorOf(m.Pool).holders.Has(m.Node.Name)
}

// LaunchedForSpare reports whether the node is of the kind that its pool keeps empty. Were it closed to new pods, they would only take the next such node.
func (md *Model) LaunchedForSpare(m *fleet.Member) bool {
	return keepsSpare(m.Pool) && m.Status.Launch != nil && m.Status.Launch.For == v1alpha1.SpareRoom
}

// KeptForSpare is the soft taint's value on an empty node that holds spare room.
const KeptForSpare = v1alpha1.Reason(v1alpha1.SpareRoom)

// KeptEmpty reports whether the node is empty and holds spare room. The scheduler favours the emptiest
// node, so without a soft taint each small pod would break up the room for a large one, and cost a launch.
func (md *Model) KeptEmpty(m *fleet.Member) bool {
	if !keepsSpare(m.Pool) || !m.InService() || !md.rules.Empty(m.Node) {
		return false
	}
	if holders := md.floorOf(m.Pool).holders; holders != nil {
		return holders.Has(m.Node.Name)
	}
	// Nothing has been measured since a restart or an edit.
	return m.Node.Marks.CandidateReason == KeptForSpare
}

// spareRoom is how much of it there is: with the launches that are under way, and without.
type spareRoom struct{ promised, ready schedule.Holding }

// spareWith measures the cluster's spare room with the node or without it. The others that are going never count.
func (rs *Rooms) spareWith(m *fleet.Member, counts bool) (s spareRoom) {
	spare := rs.Spare()
	if len(spare) == 0 {
		return s
	}
	scope := schedule.Scope{Also: []string{m.Node.Name}, Without: func(name string) bool {
		return name == m.Node.Name && !counts || name != m.Node.Name && rs.kept[rs.fleet.Node(name)] != nil
	}}
	s.promised = rs.Schedule().Hold(spare, scope)
	scope.ReadyOnly = true
	s.ready = rs.Schedule().Hold(spare, scope)
	return s
}

// guardSpare keeps a consolidation from leaving less spare room than there was before its pods were placed.
func (rs *Rooms) guardSpare(r *Room, m *fleet.Member, before spareRoom) {
	after := rs.spareWith(m, false)
	if willBeMet := after.promised.Covers(before.promised); !willBeMet || !after.ready.Covers(before.ready) {
		rs.holdForFloor(r, m, willBeMet, "too little spare room would be left")
	}
}

// awaitSpare has an empty node wait while its pool's spare room is made good, or a roll of such nodes would outrun the launches.
// Pods may use the room up as fast as it comes, so it waits for as long as one launch may take.
func (rs *Rooms) awaitSpare(r *Room, m *fleet.Member, f *decision.Finding) {
	if !keepsSpare(m.Pool) || !r.Waits() || r.reboots || len(r.demand.pods) > 0 || f.Purpose() != decision.ForRoll || m.Status.Phase != v1alpha1.Replacing ||
		rs.clock.Reached(view.TimeOf(m.Status.Retirement.StartedAt).Add(rs.clock.Waits.Launch)) {
		return
	}
	floor := rs.floorOf(m.Pool)
	r.arriving = r.arriving || rs.Schedule().Hold(floor.spare, schedule.Scope{ReadyOnly: true}).Missing() > floor.missing
}
