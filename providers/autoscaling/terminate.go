package autoscaling

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// termination is a call that terminated a member, or may have.
type termination struct {
	at        time.Time
	confirmed bool
}

// Terminate implements providers.Provider.
//
// The size falls only in the call that terminates the named member, and that is
// made only while the member is not leaving yet: so it never falls twice.
func (p *provider) Terminate(ctx context.Context, request providers.TerminateRequest) error {
	// The group may know an instance that EC2 does not. If neither knows it, the error that says so is returned.
	instance, live, doubt := p.inventory.ToTerminate(ctx, request.Node)
	if doubt != nil && !errors.Is(doubt, awsapi.ErrNotShown) {
		return doubt
	}
	_, id, err := awsapi.ParseProviderID(request.Node.ProviderID)
	if err != nil {
		return err
	}
	if live && instance.Group() == "" {
		return p.session.Terminate(ctx, id)
	}
	// A dead instance still counts in its group until a health check notices.
	name := cmp.Or(instance.Group(), request.Node.Group)
	if name == "" {
		return doubt
	}
	defer p.lock(name)()
	group, err := p.ownGroup(ctx, name)
	if err != nil && !errors.Is(err, providers.ErrNotFound) {
		return err
	}
	member, isMember := group.member(id)
	earlier, asked := p.terminations.Get(id)
	switch {
	case member.LifecycleState == types.LifecycleStateTerminatingWait:
		return p.completeHooks(ctx, request.Pool, group, id)
	case isLeaving(member), earlier.confirmed:
		return nil
	case live && group.isWarm(id):
		return fmt.Errorf("group %s has put %s in its warm pool, so it is left alone", name, id)
	case !isMember && !live:
		return doubt
	case !isMember:
		return fmt.Errorf("group %s does not list its instance %s yet", name, id)
	case asked && time.Since(earlier.at) < groupConsistencyDelay:
		return fmt.Errorf("waiting to see whether group %s heard the last call to terminate %s", name, id)
	}
	// A group at its minimum has already been lowered by someone else, unless Tenure's own raise is not visible yet.
	size, raised := p.raisedTo.Get(name)
	shrink := request.Shrink && max(group.desired(), size) > aws.ToInt32(group.MinSize)
	err = p.terminateMember(ctx, id, shrink)
	if raised && shrink && !awsapi.Refused(err) {
		p.raisedTo.Set(name, size-1)
	}
	return err
}

func (p *provider) terminateMember(ctx context.Context, id string, shrink bool) error {
	clients, err := p.session.Clients(ctx)
	if err != nil {
		return err
	}
	_, err = clients.AutoScaling.TerminateInstanceInAutoScalingGroup(ctx,
		&autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &id, ShouldDecrementDesiredCapacity: &shrink},
		func(o *autoscaling.Options) { o.Retryer = awsapi.RetryOnlyThrottles(o.Retryer) })
	if err = awsapi.Explain(err); awsapi.Code(err) == "ValidationError" {
		// AWS uses one error code for all of these, so only the message tells them apart.
		switch text := err.Error(); {
		case shrink && strings.Contains(text, "min size"):
			return p.terminateMember(ctx, id, false)
		case strings.Contains(text, "No managed instance found"):
			return nil
		}
		return err
	}
	if !awsapi.Refused(err) {
		p.terminations.Set(id, termination{at: time.Now(), confirmed: err == nil})
	}
	return err
}
