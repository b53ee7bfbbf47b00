package awsapi

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/providers"
)

// This file finds instances. A listing, even one filtered by ID, can lack an
// instance that is running: EC2 hides managed instances from listings, and may
// leave out a zone in trouble. Only a call that names an ID says anything of its absence.

const (
	// maxFilterValues is EC2's limit for one call.
	maxFilterValues = 200
	// maxNamedCalls bounds one look-up. To credentials for the wrong account
	// every ID is unknown, and each would cost two calls at every poll.
	maxNamedCalls = 50
)

// Filter is an EC2 filter.
func Filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

// Tagged lists the cluster's instances that have a tag and pass the filters.
func (s *Session) Tagged(ctx context.Context, key, value string, filters ...types.Filter) ([]Instance, error) {
	return s.list(ctx, append([]types.Filter{Filter("tag:"+s.ClusterTag(), Owned), Filter("tag:"+key, value)}, filters...)...)
}

// ByID gives those of the instances that EC2 shows. One that it lacks may still exist.
func (s *Session) ByID(ctx context.Context, ids ...string) ([]Instance, error) {
	found, _, err := s.lookUp(ctx, ids)
	return found, err
}

// lookUp also gives the IDs that EC2 did not know when they were named. Of an ID in neither list nothing is known.
func (s *Session) lookUp(ctx context.Context, ids []string) (found []Instance, unknown []string, err error) {
	// The listing comes first, because one unknown ID fails a call that names IDs.
	for chunk := range slices.Chunk(ids, maxFilterValues) {
		listed, err := s.list(ctx, Filter("instance-id", chunk...))
		if err != nil {
			return nil, nil, err
		}
		found = append(found, listed...)
	}
	batches := slices.Collect(slices.Chunk(notAmong(ids, found), maxFilterValues))
	for calls := 0; len(batches) > 0 && calls < maxNamedCalls; calls++ {
		batch := batches[0]
		batches = batches[1:]
		named, err := s.named(ctx, batch...)
		switch {
		case isUnknownID(err) && len(batch) > 1:
			// The halves go first, so that some IDs are settled however many there are.
			batches = slices.Insert(batches, 0, batch[:len(batch)/2], batch[len(batch)/2:])
		case isUnknownID(err), err == nil:
			found, unknown = append(found, named...), append(unknown, notAmong(batch, named)...)
		default:
			// Their zone may be down, which must not cost the report on the others.
			s.Log.WarnContext(ctx, "cannot read instances that EC2's listing lacks", "instances", Some(batch), "error", err)
		}
	}
	return found, unknown, ctx.Err()
}

// Behind gives the instance behind a node, or ErrNotFound if EC2 does not know its ID.
func (s *Session) Behind(ctx context.Context, node providers.Node) (Instance, error) {
	_, id, err := ParseProviderID(node.ProviderID)
	if err != nil {
		return Instance{}, err
	}
	found, err := s.named(ctx, id)
	if err != nil && !isUnknownID(err) {
		return Instance{}, err
	}
	if len(found) == 0 {
		return Instance{}, fmt.Errorf("instance %s: %w", id, providers.ErrNotFound)
	}
	return found[0], nil
}

// isUnknownID covers NotFound and Malformed.
func isUnknownID(err error) bool { return strings.HasPrefix(Code(err), "InvalidInstanceID.") }

// notAmong gives, sorted, the IDs that none of the instances has.
func notAmong(ids []string, instances []Instance) []string {
	missing := sets.New(ids...)
	for _, instance := range instances {
		missing.Delete(instance.ID())
	}
	return sets.List(missing)
}

func (s *Session) list(ctx context.Context, filters ...types.Filter) ([]Instance, error) {
	return s.describe(ctx, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(1000)})
}

// named sets no MaxResults, which EC2 refuses beside IDs.
func (s *Session) named(ctx context.Context, ids ...string) ([]Instance, error) {
	return s.describe(ctx, &ec2.DescribeInstancesInput{InstanceIds: ids})
}

func (s *Session) describe(ctx context.Context, input *ec2.DescribeInstancesInput) ([]Instance, error) {
	clients, err := s.Clients(ctx)
	if err != nil {
		return nil, err
	}
	return Pages(ctx, ec2.NewDescribeInstancesPaginator(clients.EC2, input), func(page *ec2.DescribeInstancesOutput) (instances []Instance) {
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				instances = append(instances, Instance{instance})
			}
		}
		return instances
	})
}
