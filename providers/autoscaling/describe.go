package autoscaling

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// Describe implements providers.Provider. It has no offerings: a group chooses what it launches.
func (p *provider) Describe(ctx context.Context, pool providers.Pool, nodes []providers.Node) (providers.Description, error) {
	warnings, instances, err := p.inventory.Warnings(ctx, nodes)
	if err != nil {
		return providers.Description{}, err
	}
	var names, loose []string
	for _, instance := range instances {
		names = append(names, instance.Group())
		if instance.Group() == "" {
			loose = append(loose, instance.ID())
		}
	}
	if len(loose) > 0 {
		warnings = append(warnings, fmt.Sprintf("no Auto Scaling group holds %s, so nothing can launch a replacement there: narrow the pool's nodeSelector", awsapi.Some(loose)))
	}
	groups, err := p.groups(ctx, names...)
	if err != nil {
		return providers.Description{}, err
	}
	for _, group := range groups {
		for _, warning := range p.warningsFor(pool, group) {
			warnings = append(warnings, fmt.Sprintf("group %s %s", group.name(), warning))
		}
		managed, err := p.nodeGroup(ctx, group)
		if err != nil {
			return providers.Description{}, err
		}
		if managed != nil && managed.NodeRepairConfig != nil && aws.ToBool(managed.NodeRepairConfig.Enabled) {
			warnings = append(warnings, fmt.Sprintf("EKS repairs node group %[1]s too, outside Tenure's budgets: "+
				"run aws eks update-nodegroup-config --cluster-name %[2]s --nodegroup-name %[1]s --node-repair-config enabled=false",
				aws.ToString(managed.NodegroupName), p.session.Cluster))
		}
	}
	return providers.Description{Warnings: warnings}, nil
}

func (p *provider) warningsFor(pool providers.Pool, g group) []string {
	var warnings []string
	warnIf := func(holds bool, warning string) {
		if holds {
			warnings = append(warnings, warning)
		}
	}
	warnIf(!p.owns(g), fmt.Sprintf("lacks the tag %s=%s, so Tenure will not change it: add the tag", p.session.ClusterTag(), awsapi.Owned))
	warnIf(len(g.AvailabilityZones) > 1 && !g.suspends("AZRebalance"),
		"spans several zones with AZRebalance on, so AWS may terminate other nodes after a replacement: use one group for each zone, "+
			"or suspend AZRebalance except while EKS updates the group")
	warnIf(g.isFull(), "is at its maximum size, so no replacement can be launched first: raise the maximum, or set replacement: PreferLaunchFirst")
	warnIf(pool.Consolidates && aws.ToInt32(g.MinSize) > 0,
		"has a minimum size, at which it makes up for each node that consolidation removes, again and again: lower the minimum to 0, or set consolidation.when: Never")
	warnIf(g.suspends("Launch"), "has its Launch process suspended, so nothing replaces a node: resume it")
	warnIf(g.isWeighted(), weightedRemedy)
	warnIf(aws.ToInt32(g.MaxInstanceLifetime) > 0, "has a maximum instance lifetime, by which AWS terminates nodes outside Tenure's budgets: clear it, or expire nodes sooner")
	return warnings
}

const weightedRemedy = "counts its size in weights, so Tenure cannot add one instance to it: set replacement: TerminateFirst"
