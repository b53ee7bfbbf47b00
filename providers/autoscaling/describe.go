package autoscaling

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// Describe implements providers.Provider. Only a pool that launches has offerings.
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
	var description providers.Description
	if pool.GrowSelector != "" {
		var offered []group
		if description, offered, err = p.offer(ctx, pool, nodes, instances); err != nil {
			return providers.Description{}, err
		}
		groups = append(groups, slices.DeleteFunc(offered, func(g group) bool { return slices.Contains(names, g.name()) })...)
	}
	for _, group := range groups {
		for _, warning := range slices.Concat(p.warningsFor(group), p.unreadable(ctx, group)) {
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
	description.Warnings = slices.Concat(description.Warnings, warnings, p.unknownHooks(ctx, pool, groups))
	return description, nil
}

// unreadable names what Tenure's role may not read of a group. Tenure works on without it, but less well.
func (p *provider) unreadable(ctx context.Context, g group) (warnings []string) {
	if _, err := p.terminationHooks(ctx, g); errors.Is(err, providers.ErrMisconfigured) {
		warnings = append(warnings, "has its lifecycle hooks taken to last an hour, since they cannot be read: "+err.Error())
	}
	if _, err := p.refreshing(ctx, g); errors.Is(err, providers.ErrMisconfigured) {
		warnings = append(warnings, "may have an instance refresh unnoticed: "+err.Error())
	}
	return warnings
}

func (p *provider) warningsFor(g group) []string {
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
	warnIf(g.suspends("Launch"), "has its Launch process suspended, so nothing replaces a node: resume it")
	warnIf(g.isWeighted(), weightedRemedy)
	warnIf(aws.ToInt32(g.MaxInstanceLifetime) > 0, "has a maximum instance lifetime, so AWS terminates any node that Tenure has not replaced by then: clear it, and give the pool a maxAge")
	for _, member := range g.Instances {
		warnIf(member.LifecycleState == types.LifecycleStateTerminatingRetained, fmt.Sprintf(
			"retains %[1]s after an abandoned lifecycle hook, so its retirement cannot end: when you are done with it, run "+
				"aws autoscaling terminate-instance-in-auto-scaling-group --instance-id %[1]s --no-should-decrement-desired-capacity", aws.ToString(member.InstanceId)))
	}
	return warnings
}

const weightedRemedy = "counts its size in weights, so Tenure cannot add one instance to it: set replacement: TerminateFirst"
