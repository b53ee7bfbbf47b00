package karpenter

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	api "github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/providers"
)

// Describe has no offerings. It warns of each setting of the nodes' NodePools
// that works against what the pool does.
func (p *provider) Describe(ctx context.Context, pool providers.Pool, nodes []providers.Node) (providers.Description, error) {
	claims, err := p.claims.cached(ctx)
	if err != nil {
		return providers.Description{}, err
	}
	index := indexByProviderID(claims)
	members := map[string][]*api.NodeClaim{}
	var strangers []string
	for _, node := range nodes {
		if claim := index[node.ProviderID]; claim != nil {
			members[claim.Labels[api.LabelNodePool]] = append(members[claim.Labels[api.LabelNodePool]], claim)
		} else if nodePoolOf(node) == "" {
			strangers = append(strangers, node.Name)
		}
	}

	var warnings []string
	if len(strangers) > 0 {
		warnings = append(warnings, fmt.Sprintf("node %s is not Karpenter's, so it cannot be replaced (%d such): keep spec.nodeSelector to nodes with the label %s",
			slices.Min(strangers), len(strangers), api.LabelNodePool))
	}
	var stopped []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		nodePool, err := p.nodePool(ctx, name)
		if err != nil {
			return providers.Description{}, err
		}
		if nodePool != nil && launchesNothing(nodePool) {
			stopped, warnings = append(stopped, name), append(warnings, conflicts(pool, nodePool, members[name])...)
		} else if nodePool != nil {
			warnings = slices.Concat(warnings, conflicts(pool, nodePool, members[name]), obstacles(nodePool, members[name], claims))
		}
	}
	windingDown := len(stopped) > 0 && len(stopped) == len(members)
	for _, name := range stopped {
		outcome := "its nodes cannot be replaced: give it a pool of its own, and other pools will launch for their pods"
		if windingDown {
			outcome = "other pools launch for the pods of its nodes as they retire"
		}
		warnings = append(warnings, fmt.Sprintf("NodePool %s has a limit of 0, so %s", name, outcome))
	}
	return providers.Description{Warnings: warnings, WindingDown: windingDown}, nil
}

// launchesNothing reports whether the NodePool has a limit of zero on something that every node has.
func launchesNothing(nodePool *api.NodePool) bool {
	return slices.ContainsFunc([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, resourceNodes}, func(name corev1.ResourceName) bool {
		limit, set := nodePool.Spec.Limits[name]
		return set && limit.IsZero()
	})
}

// conflicts warns of the jobs that both Tenure and Karpenter would do, or that neither would.
func conflicts(pool providers.Pool, nodePool *api.NodePool, members []*api.NodeClaim) []string {
	var warnings []string
	warn := func(format string, args ...any) {
		warnings = append(warnings, "NodePool "+nodePool.Name+" "+fmt.Sprintf(format, args...))
	}
	spec := nodePool.Spec
	if expiry := spec.Template.Spec.Expiry(); pool.Expires && expiry != api.Never {
		warn("has spec.template.spec.expireAfter: %s, at which Karpenter deletes nodes with no budget and no replacement: set it to Never", expiry)
	} else if pool.Expires && !pool.Drifts && !spec.Disrupts(api.Drifted) &&
		slices.ContainsFunc(members, func(c *api.NodeClaim) bool { return c.Spec.Expiry() != api.Never }) {
		warn("has NodeClaims that keep the expireAfter they were made with: give this pool drift.mode: Graceful, to replace them within its budget")
	}

	switch {
	case pool.Drifts && spec.Disrupts(api.Drifted):
		warn(`lets Karpenter replace drifted nodes too, outside this pool's budget: add {nodes: "0", reasons: [Drifted]} to its spec.disruption.budgets`)
	case !pool.Drifts && !spec.Disrupts(api.Drifted) && slices.ContainsFunc(members, func(c *api.NodeClaim) bool { return c.Is(api.Drifted) }):
		warn("has drifted nodes that nothing replaces, since its spec.disruption.budgets allow none: give this pool drift.mode: Graceful")
	}
	if pool.Consolidates && (spec.Disrupts(api.Empty) || spec.Disrupts(api.Underutilized)) {
		warn("lets Karpenter consolidate too, outside this pool's budget: set its spec.disruption.consolidateAfter to Never, or this pool's consolidation.when")
	}
	return warnings
}

// obstacles are what would refuse a replacement.
func obstacles(nodePool *api.NodePool, members, claims []*api.NodeClaim) []string {
	if nodePool.Spec.Replicas != nil {
		return []string{staticPool(nodePool)}
	}
	// Replacements under way take the headroom that they are meant to.
	settled := slices.DeleteFunc(slices.Clone(claims), shielded)
	largest := slices.MaxFunc(members, func(a, b *api.NodeClaim) int { return a.Status.Capacity.Cpu().Cmp(*b.Status.Capacity.Cpu()) })
	if excess := overLimit(nodePool, settled, largest.Status.Capacity); excess != "" {
		return []string{excess}
	}
	return nil
}
