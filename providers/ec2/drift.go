package ec2

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// driftChecker returns a function that says why an instance has drifted. While AWS is unreachable it uses the last answer, and with none
// it reports no drift. Describe reports the errors. The pause keeps frequent polls from repeating a failing call.
func (p *provider) driftChecker(ctx context.Context, pool providers.Pool) func(awsapi.Instance) string {
	none := func(awsapi.Instance) string { return "" }
	if len(pool.Config) == 0 {
		return none
	}
	// Describe reports the errors. The pause keeps frequent polls from repeating a failing call.
	resolved, _ := p.stateOf(pool).resolved.Get(ctx, resolvedMaxAge, time.Minute, func(ctx context.Context) (*resolvedConfig, error) { return p.resolveNow(ctx, pool) })
	if resolved == nil {
		return none
	}
	known, _ := p.instanceTypes(ctx)
	hash := configHash(resolved.config)
	return func(instance awsapi.Instance) string {
		if was := instance.Tag(configTag); was != "" && was != hash {
			return "the pool's role, disks, user data or another setting that is fixed at launch has changed"
		}
		return resolved.drift(instance, known)
	}
}

func (s *resolvedConfig) drift(instance awsapi.Instance, known map[string]instanceType) string {
	if kind, ok := known[string(instance.InstanceType)]; ok {
		has := aws.ToString(instance.ImageId)
		if wanted, ok := s.images[kind.platform]; ok && wanted.id != has {
			return fmt.Sprintf("it runs image %s, and the pool's is %s", has, wanted.id)
		} else if !ok && s.config.Image.Alias == "" {
			return "the pool's image is for another architecture"
		}
	}
	if subnet := aws.ToString(instance.SubnetId); subnet != "" && !slices.Contains(s.subnets, subnet) {
		return fmt.Sprintf("the pool no longer selects its subnet %s", subnet)
	}
	if id := reservationOf(instance); id != "" && s.reservations[id].id() == "" {
		return "the pool no longer selects its capacity reservation " + id
	}
	// Compare with the groups that it was launched with, not those it has now. Firewall Manager, for one,
	// adds its own to each instance, so every replacement would look drifted at once.
	if was := instance.Tag(groupsTag); was != "" && was != hashOf(s.securityGroups) {
		return "the pool's security groups have changed to " + strings.Join(s.securityGroups, ", ")
	}
	return ""
}

// configHash covers what is fixed at launch and cannot be read back cheaply.
// Changing how it is computed would replace every node, so a test pins it.
func configHash(config ec2config.Config) string {
	return hashOf(ec2config.Config{
		InstanceProfile: config.InstanceProfile,
		Disks:           config.Disks,
		UserData:        config.UserData,
		MetadataOptions: config.MetadataOptions,
		MaxPods:         config.MaxPods,
		// The rest are left out of the JSON unless they are set.
		Role:                     config.RoleName(),
		PodNetwork:               config.PodNetwork,
		Kubelet:                  config.Kubelet,
		InstanceStorePolicy:      config.InstanceStorePolicy,
		DetailedMonitoring:       config.DetailedMonitoring,
		AssociatePublicIPAddress: config.AssociatePublicIPAddress,
	})
}

func hashOf[T any](value T) string {
	data, _ := json.Marshal(value) // Plain data cannot fail.
	return fmt.Sprintf("%.16x", sha256.Sum256(data))
}
