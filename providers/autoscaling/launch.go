package autoscaling

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// groupConsistencyDelay is how long Auto Scaling is given to show a call that may have got through.
const groupConsistencyDelay = 15 * time.Second

// raise is a call that raised a group's size, or may have.
type raise struct {
	at      time.Time
	desired int32
}

// Launch implements providers.Provider. It raises the size of Like's group by one.
func (p *provider) Launch(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	if request.Like == nil {
		return providers.Instance{}, fmt.Errorf("%w: a group launches only more of its own kind", providers.ErrUnsupported)
	}
	name, err := p.groupName(ctx, *request.Like)
	if err != nil {
		return providers.Instance{}, err
	}
	if name == "" {
		return providers.Instance{}, awsapi.Misconfigured("%s is in no Auto Scaling group: keep it out of the pool's nodeSelector", request.Like.ProviderID)
	}
	clients, err := p.session.Clients(ctx)
	if err != nil {
		return providers.Instance{}, err
	}
	defer p.lock(name)()
	group, err := p.ownGroup(ctx, name)
	if err == nil {
		err = p.checkGrowth(ctx, group)
	}
	if err == nil {
		err = p.checkNotWarm(ctx, group, *request.Like)
	}
	if err == nil {
		// cluster-autoscaler sets the size too, so no other call may come between reading and writing it.
		group, err = p.ownGroup(ctx, name)
	}
	if errors.Is(err, providers.ErrNotFound) {
		return providers.Instance{}, fmt.Errorf("%w: group %s has been deleted", providers.ErrNoCapacity, name)
	} else if err != nil {
		return providers.Instance{}, err
	}
	if p.isStale(group) {
		return providers.Instance{}, fmt.Errorf("%w: group %s does not show the last change of its size yet", providers.ErrThrottled, name)
	}
	if group.isFull() {
		return providers.Instance{}, fmt.Errorf("%w: group %s is at its maximum size of %d", providers.ErrNoCapacity, name, aws.ToInt32(group.MaxSize))
	}

	// Not even a throttle is retried: by then the size that was read is stale.
	_, err = clients.AutoScaling.SetDesiredCapacity(ctx,
		&autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &name, DesiredCapacity: aws.Int32(group.desired() + 1), HonorCooldown: aws.Bool(false)},
		func(o *autoscaling.Options) { o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 })
	if err = awsapi.Explain(err); awsapi.Code(err) == "ValidationError" {
		// The maximum has just been lowered, or the group deleted.
		return providers.Instance{}, fmt.Errorf("%w: %w", providers.ErrNoCapacity, err)
	}
	if !awsapi.Refused(err) {
		p.raises.Set(request.Token, raise{at: time.Now(), desired: group.desired() + 1})
		p.raisedTo.Set(name, group.desired()+1)
	}
	return providers.Instance{}, err
}

// isStale reports whether the group may have been read as it was before Tenure's own
// last call. One more than that size could be too many, or so few that AWS picks a victim.
func (p *provider) isStale(g group) bool {
	if size, ok := p.raisedTo.Get(g.name()); ok && g.desired() < size {
		return true
	}
	return slices.ContainsFunc(g.serving(), func(id string) bool {
		ended, ok := p.terminations.Get(id)
		return ok && time.Since(ended.at) < groupConsistencyDelay
	})
}

// checkNotWarm refuses to replace a member that was scaled in. The engine may hear of its stop before it knows why.
func (p *provider) checkNotWarm(ctx context.Context, g group, like providers.Node) error {
	if !g.hasWarmPool() {
		return nil
	}
	instance, err := p.session.Behind(ctx, like)
	switch {
	case errors.Is(err, providers.ErrNotFound):
		return nil
	case err == nil && !instance.Ended() && g.isWarm(instance.ID()):
		return fmt.Errorf("%w: group %s has put %s in its warm pool, so it needs no replacement", providers.ErrNoCapacity, g.name(), instance.ID())
	}
	return err
}

// checkGrowth refuses a raise that would not bring one more instance.
func (p *provider) checkGrowth(ctx context.Context, g group) error {
	switch {
	case g.suspends("Launch"):
		return awsapi.Misconfigured("group %s has its Launch process suspended: resume it", g.name())
	case g.isWeighted():
		return awsapi.Misconfigured("group %s %s", g.name(), weightedRemedy)
	}
	if why, err := p.whyBusy(ctx, g); err != nil {
		return err
	} else if why != "" {
		return fmt.Errorf("%w: %s", providers.ErrNoCapacity, why)
	}
	if len(g.serving()) >= int(g.desired()) {
		return nil
	}
	// A size cannot be taken back without AWS picking a victim, so each try at a
	// group that cannot launch would leave it one larger.
	activities, err := p.activities(ctx, g, 1)
	if err != nil || len(activities) == 0 {
		return err
	}
	if last := activities[0]; last.StatusCode == types.ScalingActivityStatusCodeFailed || last.StatusCode == types.ScalingActivityStatusCodeCancelled {
		return fmt.Errorf("%w: group %s cannot reach its present size: %s", providers.ErrNoCapacity, g.name(), aws.ToString(last.StatusMessage))
	}
	return nil
}
