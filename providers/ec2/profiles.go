package ec2

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

const (
	// profileDelay is how long EC2 is given to learn of a new instance profile. Until then it calls the name invalid.
	profileDelay = 15 * time.Second
	// profileMaxAge is how long a profile that someone has deleted can go unnoticed.
	profileMaxAge = 5 * time.Minute
)

// profileName is the same for all of a cluster's pools that have the role. IAM is
// global, so the cluster is told by its endpoint, which no other region's has.
func (s *resolvedConfig) profileName() string {
	return "tenure-" + hashOf([]string{s.cluster.Endpoint, s.config.RoleName()})
}

// profiles makes the instance profiles of pools that name a role.
//
// It borrows none that already holds the role: Karpenter and EKS delete theirs, and the instances would lose their credentials.
// For the same reason it deletes none of its own.
type profiles struct {
	session *awsapi.Session
	mu      sync.Mutex
	// checked and recent are by the profile's name.
	checked, recent awsapi.Memo[bool]
}

func newProfiles(session *awsapi.Session) *profiles {
	return &profiles{session: session, checked: awsapi.NewMemo[bool](profileMaxAge), recent: awsapi.NewMemo[bool](profileDelay)}
}

// ensure gives ErrThrottled while the profile is too new to launch with.
func (p *profiles) ensure(ctx context.Context, clients *awsapi.Clients, name, role string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.checked.Has(name) {
		if err := p.complete(ctx, clients, name, role); err != nil {
			return err
		}
		p.checked.Set(name, true)
	}
	if p.recent.Has(name) {
		return fmt.Errorf("%w: EC2 has yet to learn of the new instance profile for the role %s", providers.ErrThrottled, role)
	}
	return nil
}

// complete does whichever of the two steps are left, so it may be cut short at any point.
func (p *profiles) complete(ctx context.Context, clients *awsapi.Clients, name, role string) error {
	reply, err := clients.IAM.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &name})
	switch err = awsapi.Explain(err); {
	case awsapi.Code(err) == "NoSuchEntity":
		_, err := clients.IAM.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{
			InstanceProfileName: &name, Tags: []types.Tag{{Key: aws.String(p.session.ClusterTag()), Value: aws.String(awsapi.Owned)}},
		})
		if err = awsapi.Explain(err); err != nil && awsapi.Code(err) != "EntityAlreadyExists" {
			return err
		}
	case err != nil:
		return err
	case len(reply.InstanceProfile.Roles) > 0:
		// IAM's names ignore case.
		if held := aws.ToString(reply.InstanceProfile.Roles[0].RoleName); !strings.EqualFold(held, role) {
			return awsapi.Misconfigured("the instance profile %s holds the role %s in place of %s: remove that role from it", name, held, role)
		}
		return nil
	}
	p.recent.Set(name, true)
	_, err = clients.IAM.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: &name, RoleName: &role})
	switch err = awsapi.Explain(err); awsapi.Code(err) {
	case "LimitExceeded":
		// A profile holds one role, so an earlier call got through. The next look checks which role that is.
		return fmt.Errorf("%w: the instance profile %s has just been given a role", providers.ErrThrottled, name)
	case "NoSuchEntity", "AccessDenied":
		return awsapi.Misconfigured("%s.role is %q, which IAM would not put in an instance profile: check that the role exists, and that the stack's NodeRoleArn names it (%s)",
			ec2config.Path, role, awsapi.Code(err))
	}
	return err
}
