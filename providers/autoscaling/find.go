package autoscaling

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

const (
	// claimTag holds the token for which a member stands. A group does not say
	// which of its launches answered which raise.
	claimTag = "tenure.sh/claimed-by"
	// clockSkew is allowed for only where the old members have been seen.
	clockSkew = time.Minute
)

// Find implements providers.Provider. It claims a new member of the launch's group for the token.
func (p *provider) Find(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	name, err := p.groupFor(ctx, request)
	if err != nil {
		return providers.Instance{}, err
	}
	defer p.lock(name)()
	if claimed, err := p.session.Tagged(ctx, claimTag, request.Token); err != nil {
		return providers.Instance{}, err
	} else if len(claimed) > 0 {
		return claimed[0].Report(), nil
	}
	if id, ok := p.claims.Get(request.Token); ok {
		// The tag is slow to show, or its call failed.
		found, err := p.session.ByID(ctx, id)
		if err != nil || len(found) == 0 {
			return providers.Instance{}, err
		}
		return p.claim(ctx, request.Token, found[0])
	}
	if name == "" {
		return providers.Instance{}, fmt.Errorf("the launch names no group, and no node that is in one: %w", providers.ErrNotFound)
	}
	group, err := p.ownGroup(ctx, name)
	if err != nil {
		return providers.Instance{}, err
	}
	return p.findNewMember(ctx, request, group)
}

func (p *provider) findNewMember(ctx context.Context, request providers.LaunchRequest, g group) (providers.Instance, error) {
	var likeID string
	if request.Like != nil {
		_, id, err := awsapi.ParseProviderID(request.Like.ProviderID)
		if err != nil {
			return providers.Instance{}, err
		}
		likeID = id
	}
	serving := g.serving()
	described, err := p.session.ByID(ctx, sets.List(sets.New(serving...).Insert(likeID).Delete(""))...)
	if err != nil {
		return providers.Instance{}, err
	}
	since, asked := p.horizon(request, likeID, described)

	var newcomers []awsapi.Instance
	filled := 0
	for _, instance := range described {
		if instance.Ended() || !slices.Contains(serving, instance.ID()) || (request.Refill && instance.ID() == likeID) {
			continue
		}
		filled++
		seen, _ := p.firstSeen.Get(instance.ID())
		unused := !aws.ToTime(instance.LaunchTime).Before(since) && instance.Tag(claimTag) == ""
		// A member from the warm pool may have run for days, and still carry the claim of its last spell in service.
		mayBeReused := g.hasWarmPool() && !asked.IsZero()
		isNew := instance.ID() != likeID && !seen.Before(asked) && (unused || mayBeReused)
		if isNew && !p.owners.Has(instance.ID()) && p.session.Owns(instance) {
			newcomers = append(newcomers, instance)
		}
	}
	if len(newcomers) > 0 {
		return p.claim(ctx, request.Token, p.oldest(newcomers))
	}
	raised, _ := p.raises.Get(request.Token)
	if filled < int(g.desired()) || (g.desired() < raised.desired && time.Since(raised.at) < groupConsistencyDelay) {
		return p.stillToCome(ctx, request, g)
	}
	return providers.Instance{}, fmt.Errorf("group %s has all its members, and no new one is unclaimed: %w", g.name(), providers.ErrNotFound)
}

// stillToCome tells a pool that chose the group if that cannot get an instance, so that the pods need not wait for it.
func (p *provider) stillToCome(ctx context.Context, request providers.LaunchRequest, g group) (instance providers.Instance, err error) {
	if request.Like != nil {
		return instance, nil
	}
	why, err := p.whyShort(ctx, g, request.RequestedAt)
	if why != "" {
		instance.Refusals = []providers.Refusal{{Group: g.name(), Warning: why}}
	}
	return instance, err
}

// horizon says what a new member is: launched no earlier than since, and not seen
// before the group was asked, if this process asked it.
func (p *provider) horizon(request providers.LaunchRequest, likeID string, described []awsapi.Instance) (since, asked time.Time) {
	if raised, ok := p.raises.Get(request.Token); ok {
		return raised.at.Add(-clockSkew), raised.at
	}
	// EC2 gives launch times in whole seconds.
	since = request.RequestedAt.Truncate(time.Second)
	if !request.Refill {
		return since, time.Time{}
	}
	if ended, ok := p.terminations.Get(likeID); ok {
		return ended.at.Add(-clockSkew), ended.at
	}
	// A group may have made up for a dead member before Tenure noticed.
	for _, instance := range described {
		if at, ok := endedAt(instance); ok && instance.ID() == likeID && at.Before(since) {
			since = at
		}
	}
	return since, time.Time{}
}

// transitionTime reads a reason like "User initiated (2026-03-02 12:00:00 GMT)".
var transitionTime = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`)

func endedAt(instance awsapi.Instance) (time.Time, bool) {
	at, err := time.Parse(time.DateTime, transitionTime.FindString(aws.ToString(instance.StateTransitionReason)))
	return at, err == nil && instance.Ended()
}

// oldest returns the member to claim. A later launch can claim only later members, so any
// other choice might leave it with none, and the group one too large.
func (p *provider) oldest(newcomers []awsapi.Instance) awsapi.Instance {
	return slices.MinFunc(newcomers, func(a, b awsapi.Instance) int {
		aSeen, _ := p.firstSeen.Get(a.ID())
		bSeen, _ := p.firstSeen.Get(b.ID())
		return cmp.Or(aws.ToTime(a.LaunchTime).Compare(aws.ToTime(b.LaunchTime)), aSeen.Compare(bSeen), cmp.Compare(a.ID(), b.ID()))
	})
}

// claim remembers before it tags, because a call that fails may still have tagged.
func (p *provider) claim(ctx context.Context, token string, instance awsapi.Instance) (providers.Instance, error) {
	clients, err := p.session.Clients(ctx)
	if err != nil {
		return providers.Instance{}, err
	}
	p.claims.Set(token, instance.ID())
	p.owners.Set(instance.ID(), token)
	_, err = clients.EC2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{instance.ID()}, Tags: []ec2types.Tag{{Key: aws.String(claimTag), Value: &token}}})
	if err != nil {
		return providers.Instance{}, awsapi.Explain(err)
	}
	return instance.Report(), nil
}
