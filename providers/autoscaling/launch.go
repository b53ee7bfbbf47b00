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

// Launch implements providers.Provider. It raises the size of the chosen group, or of Like's, by one.
func (p *provider) Launch(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	name, err := p.groupFor(ctx, request)
	switch {
	case err != nil:
	case name == "" && request.Like == nil:
		err = fmt.Errorf("%w: a group launches only more of its own kind", providers.ErrUnsupported)
	case name == "":
		err = awsapi.Misconfigured("%s is in no Auto Scaling group: keep it out of the pool's nodeSelector", request.Like.ProviderID)
	default:
		if err = p.raise(ctx, request, name); request.Like == nil && errors.Is(err, providers.ErrMisconfigured) {
			// ErrMisconfigured would stop the pool's other groups too.
			return providers.Instance{Refusals: []providers.Refusal{{Group: name, Warning: err.Error()}}}, fmt.Errorf("%w: %s", providers.ErrNoCapacity, err.Error())
		}
	}
	return providers.Instance{}, err
}

// groupFor names the group that a launch raises. It is empty if there is none.
func (p *provider) groupFor(ctx context.Context, request providers.LaunchRequest) (string, error) {
	switch {
	case request.Like != nil:
		return p.groupName(ctx, *request.Like)
	case len(request.Choices) > 0:
		return request.Choices[0].Group, nil
	default:
		return "", nil
	}
}

func (p *provider) raise(ctx context.Context, request providers.LaunchRequest, name string) error {
	clients, err := p.session.Clients(ctx)
	if err != nil {
		return err
	}
	defer p.lock(name)()
	group, err := p.ownGroup(ctx, name)
	if err == nil {
		err = p.checkGrowth(ctx, group)
	}
	if err == nil && request.Like != nil {
		err = p.checkNotWarm(ctx, group, *request.Like)
	}
	if err == nil {
		// cluster-autoscaler sets the size too, so no other call may come between reading and writing it.
		group, err = p.ownGroup(ctx, name)
	}
	if errors.Is(err, providers.ErrNotFound) {
		return fmt.Errorf("%w: group %s has been deleted", providers.ErrNoCapacity, name)
	} else if err != nil {
		return err
	}
	if p.isStale(group) {
		return fmt.Errorf("%w: group %s does not show the last change of its size yet", providers.ErrThrottled, name)
	}
	if group.isFull() {
		return fmt.Errorf("%w: group %s is at its maximum size of %d", providers.ErrNoCapacity, name, aws.ToInt32(group.MaxSize))
	}

	// Not even a throttle is retried: by then the size that was read is stale.
	_, err = clients.AutoScaling.SetDesiredCapacity(ctx,
		&autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &name, DesiredCapacity: aws.Int32(group.desired() + 1), HonorCooldown: aws.Bool(false)},
		func(o *autoscaling.Options) { o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 })
	if err = awsapi.Explain(err); awsapi.Code(err) == "ValidationError" {
		// The maximum has just been lowered, or the group deleted.
		return fmt.Errorf("%w: %w", providers.ErrNoCapacity, err)
	}
	if !awsapi.Refused(err) {
		p.raises.Set(request.Token, raise{at: time.Now(), desired: group.desired() + 1})
		p.raisedTo.Set(name, group.desired()+1)
	}
	return err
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
	if err := g.checkRaisable(); err != nil {
		return err
	}
	if why, err := p.whyBusy(ctx, g); err != nil {
		return err
	} else if why != "" {
		return fmt.Errorf("%w: %s", providers.ErrNoCapacity, why)
	}
	// A size cannot be taken back without AWS picking a victim, so each try at a
	// group that cannot launch would leave it one larger.
	why, err := p.whyShort(ctx, g, time.Time{})
	if why != "" {
		return fmt.Errorf("%w: %s", providers.ErrNoCapacity, why)
	}
	return err
}

// checkRaisable refuses a group whose settings keep one more in size from being one more instance.
func (g group) checkRaisable() error {
	switch {
	case g.suspends("Launch"):
		return awsapi.Misconfigured("group %s has its Launch process suspended: resume it", g.name())
	case g.isWeighted():
		return awsapi.Misconfigured("group %s %s", g.name(), weightedRemedy)
	default:
		return nil
	}
}

// whyShort says why the group lacks members, if its last try to launch one has failed, and began no earlier than since.
func (p *provider) whyShort(ctx context.Context, g group, since time.Time) (string, error) {
	if len(g.serving()) >= int(g.desired()) {
		return "", nil
	}
	activities, err := p.activities(ctx, g, 1)
	if err != nil || len(activities) == 0 {
		return "", err
	}
	last := activities[0]
	// A group takes some seconds to act on a raise, and until then its last activity may be a failure that is long over.
	wholeAt, _ := p.wholeAt.Get(g.name())
	over := last.StartTime != nil && (last.StartTime.Before(since.Truncate(time.Second)) || last.StartTime.Before(wholeAt.Truncate(time.Second)))
	if over || last.StatusCode != types.ScalingActivityStatusCodeFailed && last.StatusCode != types.ScalingActivityStatusCodeCancelled {
		return "", nil
	}
	return fmt.Sprintf("group %s cannot reach its present size: %s", g.name(), aws.ToString(last.StatusMessage)), nil
}
