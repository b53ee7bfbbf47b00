package autoscaling

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// These are Auto Scaling's default timeout for a hook, and the longest that heartbeats can make one last.
const (
	defaultHook = time.Hour
	longestHook = 48 * time.Hour
)

func (p *provider) terminationHooks(ctx context.Context, g group) ([]types.LifecycleHook, error) {
	if hooks, ok := p.hooks.Get(g.name()); ok {
		return hooks, nil
	}
	clients, err := p.session.Clients(ctx)
	if err != nil {
		return nil, err
	}
	reply, err := clients.AutoScaling.DescribeLifecycleHooks(ctx, &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: g.AutoScalingGroupName})
	if err != nil {
		return nil, awsapi.Explain(err)
	}
	hooks := slices.DeleteFunc(reply.LifecycleHooks, func(hook types.LifecycleHook) bool {
		return aws.ToString(hook.LifecycleTransition) != "autoscaling:EC2_INSTANCE_TERMINATING"
	})
	p.hooks.Set(g.name(), hooks)
	return hooks, nil
}

// heldUntil says when the first hook times out on a member that is leaving. A member
// is Terminating before it is Terminating:Wait, for as long as its load balancers take.
func (p *provider) heldUntil(ctx context.Context, g group, member types.Instance) (until time.Time, held bool) {
	waits := member.LifecycleState == types.LifecycleStateTerminatingWait
	if !waits && member.LifecycleState != types.LifecycleStateTerminating {
		return time.Time{}, false
	}
	// If the hooks cannot be read, a drain that is cut short does less harm than none.
	hooks, err := p.terminationHooks(ctx, g)
	if !waits && err == nil && len(hooks) == 0 {
		return time.Time{}, false
	}
	timeout := defaultHook
	if len(hooks) > 0 {
		first := slices.MinFunc(hooks, func(a, b types.LifecycleHook) int {
			return cmp.Compare(aws.ToInt32(a.HeartbeatTimeout), aws.ToInt32(b.HeartbeatTimeout))
		})
		timeout = time.Duration(aws.ToInt32(first.HeartbeatTimeout)) * time.Second
	}
	return p.releasedAt(ctx, g, aws.ToString(member.InstanceId)).Add(timeout), true
}

// releasedAt is when the group began to terminate a member. If the group does not say, it is when that was first seen.
func (p *provider) releasedAt(ctx context.Context, g group, id string) time.Time {
	if at, ok := p.released.Get(id); ok {
		return at
	}
	at := time.Now().Truncate(time.Second)
	activities, err := p.activities(ctx, g, 100)
	if err != nil {
		p.session.Log.WarnContext(ctx, "cannot read when a group let its member go", "group", g.name(), "instance", id, "error", err)
	}
	for _, activity := range activities {
		if activity.StartTime != nil && activity.EndTime == nil && strings.HasPrefix(aws.ToString(activity.Description), "Terminating EC2 instance: "+id) {
			at = *activity.StartTime
		}
	}
	p.released.Set(id, at)
	return at
}

// completeHooks lets a drained member go on to its end. A hook that the pool does not name is someone else's to complete.
func (p *provider) completeHooks(ctx context.Context, pool providers.Pool, g group, id string) error {
	clients, err := p.session.Clients(ctx)
	if err != nil {
		return err
	}
	// The pool's Ready condition reports a mistake in its config.
	c, _ := configOf(pool)
	for _, name := range c.LifecycleHooks {
		_, err := clients.AutoScaling.CompleteLifecycleAction(ctx, &autoscaling.CompleteLifecycleActionInput{
			AutoScalingGroupName: g.AutoScalingGroupName, InstanceId: &id, LifecycleHookName: &name, LifecycleActionResult: aws.String("CONTINUE"),
		})
		// ValidationError means that the hook has been completed already, or is another group's.
		if err = awsapi.Explain(err); err != nil && awsapi.Code(err) != "ValidationError" {
			return err
		}
	}
	return nil
}

// unknownHooks warns of each hook that the pool names and none of its groups has.
func (p *provider) unknownHooks(ctx context.Context, pool providers.Pool, groups []group) (warnings []string) {
	c, _ := configOf(pool)
	for _, name := range c.LifecycleHooks {
		mayHave := func(g group) bool {
			hooks, err := p.terminationHooks(ctx, g)
			return err != nil || slices.ContainsFunc(hooks, func(hook types.LifecycleHook) bool { return aws.ToString(hook.LifecycleHookName) == name })
		}
		if len(groups) > 0 && !slices.ContainsFunc(groups, mayHave) {
			warnings = append(warnings, fmt.Sprintf("none of the pool's groups has a termination hook named %s: correct providerConfig.lifecycleHooks", name))
		}
	}
	return warnings
}
