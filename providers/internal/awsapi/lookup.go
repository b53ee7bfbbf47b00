package awsapi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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
// While a zone is down, every listing can fail, but calls that name IDs in other zones work.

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
	seen, err := s.lookUp(ctx, idsByZone{"": ids})
	return seen.found, cmp.Or(err, seen.outage)
}

// idsByZone keeps the instances of each zone apart, since one ID in a zone that is down fails a whole call.
type idsByZone map[string][]string

// sighting is what a look-up learnt. Of an ID in neither list nothing is known.
type sighting struct {
	found []Instance
	// unknown are the IDs that EC2 did not know when they were named.
	unknown []string
	// outage is set if some instances could be neither listed nor read by ID.
	outage error
}

func (s *Session) lookUp(ctx context.Context, ids idsByZone) (seen sighting, err error) {
	// The listing comes first, because one unknown ID fails a call that names IDs.
	var listed []Instance
	for chunk := range slices.Chunk(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(ids))...))), maxFilterValues) {
		if listed, err = s.list(ctx, Filter("instance-id", chunk...)); err != nil {
			break
		}
		seen.found = append(seen.found, listed...)
	}
	unlisted := Unanswered(err)
	if err != nil && !unlisted {
		return sighting{}, err
	}
	var batches [][]string
	for _, zone := range slices.Sorted(maps.Keys(ids)) {
		batches = slices.AppendSeq(batches, slices.Chunk(notAmong(ids[zone], seen.found), maxFilterValues))
	}
	// Only the calls that split a batch are bounded, so that a large cluster is read whole without the listing.
	for calls := -len(batches); len(batches) > 0 && calls < maxNamedCalls; calls++ {
		batch := batches[0]
		batches = batches[1:]
		named, err := s.named(ctx, batch...)
		switch {
		case isUnknownID(err) && len(batch) > 1:
			// The halves go first, so that some IDs are settled however many there are.
			batches = slices.Insert(batches, 0, batch[:len(batch)/2], batch[len(batch)/2:])
		case isUnknownID(err), err == nil:
			seen.found, seen.unknown = append(seen.found, named...), append(seen.unknown, notAmong(batch, named)...)
		default:
			// Their zone may be down, which must not cost the report on the others.
			s.Log.WarnContext(ctx, "cannot read instances that EC2's listing lacks", "instances", Some(batch), "error", err)
			if unlisted {
				seen.outage = cmp.Or(seen.outage, fmt.Errorf("reading %s: %w", Some(batch), err))
			}
		}
	}
	return seen, ctx.Err()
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
