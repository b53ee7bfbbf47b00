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

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// end is a call that terminated a member, or may have.
type end struct {
	at        time.Time
	confirmed bool
}

// Terminate implements providers.Provider.
//
// The size falls only in the call that terminates the named member, and that is
// made only while the member is not leaving yet: so it never falls twice.
func (p *provider) Terminate(ctx context.Context, request providers.TerminateRequest) error {
	// The group may know an instance that EC2 does not. If it does not either, the doubt is the answer.
	instance, live, doubt := p.inventory.ToEnd(ctx, request.Node)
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
	earlier, asked := p.ends.Get(id)
	switch {
	case isLeaving(member), earlier.confirmed:
		return nil
	case !isMember && !live:
		return doubt
	case !isMember:
		return fmt.Errorf("group %s does not list its instance %s yet", name, id)
	case asked && time.Since(earlier.at) < groupSettle:
		return fmt.Errorf("waiting to see whether group %s heard the last call to terminate %s", name, id)
	}
	// At the minimum, someone has taken the raise back already, unless it is yet to show.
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
		// One code serves for every fault, so only the words tell them apart.
		switch text := err.Error(); {
		case shrink && strings.Contains(text, "min size"):
			return p.terminateMember(ctx, id, false)
		case strings.Contains(text, "No managed instance found"):
			return nil
		}
		return err
	}
	if !awsapi.Refused(err) {
		p.ends.Set(id, end{at: time.Now(), confirmed: err == nil})
	}
	return err
}
