package awsapi

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/arczonalshift"
	"github.com/aws/aws-sdk-go-v2/service/arczonalshift/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/tenure-project/tenure/providers"
)

const (
	// shiftsFreshFor lets the pools of one poll share a call.
	shiftsFreshFor = 5 * time.Second
	// shiftsTimeout keeps an endpoint that is out of reach from costing the report on the instances.
	shiftsTimeout = 5 * time.Second
	// shiftSettingFreshFor is how soon Tenure notices that zonal shift was switched on for the cluster.
	shiftSettingFreshFor = 5 * time.Minute
)

// shiftMemory is what a Session remembers of zonal shifts.
type shiftMemory struct {
	// cluster is the cluster's ARN, and empty if zonal shift is off for it.
	cluster Cached[string]
	// zones has the zones' names by ID. They are kept, since EC2 may not answer while a zone is down.
	zones   Cached[map[string]string]
	current Cached[[]providers.ZonalShift]
}

// ZonalShifts implements providers.ZoneShifter. Beside an error it gives the last good list.
func (s *Session) ZonalShifts(ctx context.Context) ([]providers.ZonalShift, error) {
	return s.shifts.current.Get(ctx, shiftsFreshFor, shiftsFreshFor, s.readShifts)
}

func (s *Session) readShifts(ctx context.Context) (shifts []providers.ZonalShift, err error) {
	clients, err := s.Clients(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, shiftsTimeout)
	defer cancel()
	arn, err := s.shifts.cluster.Get(ctx, shiftSettingFreshFor, 0, func(ctx context.Context) (string, error) { return shiftable(ctx, clients, s.Cluster) })
	if arn == "" {
		return nil, err
	}
	zones, err := s.shifts.zones.Get(ctx, time.Hour, 0, func(ctx context.Context) (map[string]string, error) { return zoneNames(ctx, clients) })
	if zones == nil {
		return nil, err
	}
	reply, err := clients.ZonalShift.GetManagedResource(ctx, &arczonalshift.GetManagedResourceInput{ResourceIdentifier: &arn})
	if err = Explain(err); Code(err) == "ResourceNotFoundException" {
		// It has been switched off since EKS was asked.
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, shift := range reply.ZonalShifts {
		if shift.AppliedStatus == types.AppliedStatusApplied {
			shifts = append(shifts, providers.ZonalShift{Zone: zones[aws.ToString(shift.AwayFrom)], Until: aws.ToTime(shift.ExpiryTime)})
		}
	}
	for _, shift := range reply.Autoshifts {
		if shift.AppliedStatus == types.AutoshiftAppliedStatusApplied {
			shifts = append(shifts, providers.ZonalShift{Zone: zones[aws.ToString(shift.AwayFrom)]})
		}
	}
	return shifts, nil
}

// shiftable gives the cluster's ARN, if zonal shift is on for it. Other clusters need neither the right nor the endpoint.
func shiftable(ctx context.Context, clients *Clients, name string) (string, error) {
	reply, err := clients.EKS.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &name})
	if err = Explain(err); Code(err) == "ResourceNotFoundException" {
		return "", nil
	} else if err != nil {
		return "", err
	}
	if c := reply.Cluster; c != nil && c.ZonalShiftConfig != nil && aws.ToBool(c.ZonalShiftConfig.Enabled) {
		return aws.ToString(c.Arn), nil
	}
	return "", nil
}

func zoneNames(ctx context.Context, clients *Clients) (map[string]string, error) {
	reply, err := clients.EC2.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{})
	if err != nil {
		return nil, Explain(err)
	}
	names := map[string]string{}
	for _, zone := range reply.AvailabilityZones {
		names[aws.ToString(zone.ZoneId)] = aws.ToString(zone.ZoneName)
	}
	return names, nil
}

// shiftedAwayFrom reports whether traffic was shifted away from the zone when that was last read.
func (s *Session) shiftedAwayFrom(zone string) bool {
	return slices.ContainsFunc(s.shifts.current.last(), func(shift providers.ZonalShift) bool { return shift.Zone == zone })
}
