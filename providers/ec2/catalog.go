package ec2

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/ec2/internal/prices"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

const (
	typesMaxAge = 12 * time.Hour
	ebsDriver   = "ebs.csi.aws.com"
)

// Catalog lists the offerings of the whole region, as a pool with AL2023 and
// default settings would have them. It needs no cluster.
func Catalog(ctx context.Context, options Options) (providers.Description, error) {
	p := New(options).(*provider)
	clients, err := p.session.RegionClients(ctx)
	if err != nil {
		return providers.Description{}, err
	}
	reply, err := clients.EC2.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{})
	if err != nil {
		return providers.Description{}, awsapi.Explain(err)
	}
	region := &resolvedConfig{zones: map[string]zone{}, images: map[platform]image{}}
	for _, found := range reply.AvailabilityZones {
		region.zones[aws.ToString(found.ZoneName)] = zone{id: aws.ToString(found.ZoneId)}
	}
	for _, platform := range platforms {
		region.images[platform] = image{rootDevice: eksRootDevice}
	}
	return p.offer(ctx, region)
}

func (p *provider) offer(ctx context.Context, resolved *resolvedConfig) (providers.Description, error) {
	clients, err := p.session.RegionClients(ctx)
	if err != nil {
		return providers.Description{}, err
	}
	known, err := p.instanceTypes(ctx)
	if err != nil {
		return providers.Description{}, err
	}
	priceList, warnings := p.prices.Get(ctx, p.session, clients)
	description := providers.Description{Warnings: warnings}
	for _, name := range slices.Sorted(maps.Keys(known)) {
		description.Offerings = append(description.Offerings, resolved.offerings(known[name], clients.Region, priceList)...)
	}
	err = p.offerReservations(ctx, resolved, known, clients.Region, priceList, &description)
	return description, err
}

// offerings lists the ways to buy one type in the pool's zones. One with no price is left out.
func (s *resolvedConfig) offerings(kind instanceType, region string, priceList prices.List) (offerings []providers.Offering) {
	for _, zone := range kind.zones {
		for _, capacityType := range kind.capacityTypes {
			price := priceList.OnDemand[kind.name]
			if capacityType == providers.Spot {
				price = priceList.Spot[prices.Market{InstanceType: kind.name, Zone: zone}]
			}
			if offering, ok := s.offering(kind, region, providers.Choice{Zone: zone, CapacityType: capacityType}, price); ok {
				offerings = append(offerings, offering)
			}
		}
	}
	return offerings
}

// offering gives false if the pool could not run the type in the choice's zone.
func (s *resolvedConfig) offering(kind instanceType, region string, choice providers.Choice, price float64) (providers.Offering, bool) {
	image, hasImage := s.imageFor(kind)
	zone, hasSubnet := s.zones[choice.Zone]
	if !hasImage || !hasSubnet || price == 0 {
		return providers.Offering{}, false
	}
	disks, podsDisk := s.config.AllDisks(image.rootDevice)
	allocatable := kind.allocatable(s.config, podsDisk)
	// The VPC CNI gives pods IPv6 addresses only on Nitro.
	if allocatable.Memory().IsZero() || allocatable.Cpu().IsZero() || allocatable.Pods().IsZero() || s.cluster.IsIPv6() && !kind.nitro {
		return providers.Offering{}, false
	}
	var volumeLimits map[string]int
	if kind.volumeSlots > 0 {
		volumeLimits = map[string]int{ebsDriver: max(kind.volumeSlots-len(disks), 1)}
	}
	arch := kind.platform.arch
	if arch == archAMD64 {
		arch = "amd64"
	}
	labels := s.ownLabels(kind, choice.CapacityType)
	maps.Copy(labels, s.reservations[choice.Reservation].labels())
	maps.Copy(labels, map[string]string{
		corev1.LabelInstanceTypeStable:    kind.name,
		corev1.LabelArchStable:            arch,
		corev1.LabelOSStable:              "linux",
		corev1.LabelTopologyRegion:        region,
		corev1.LabelTopologyZone:          choice.Zone,
		"topology.k8s.aws/zone-id":        zone.id,
		"topology." + ebsDriver + "/zone": choice.Zone,
	})
	return providers.Offering{
		InstanceType: kind.name, Zone: choice.Zone, CapacityType: choice.CapacityType, Reservation: choice.Reservation, Price: price, Labels: labels,
		Allocatable: allocatable, VolumeLimits: volumeLimits, ByRequest: choice.CapacityType == providers.Spot, LastResort: isSpecialized(kind.name),
		Devices: kind.devices,
	}, true
}

// instanceTypes goes on with an old list while a new one cannot be had.
func (p *provider) instanceTypes(ctx context.Context) (map[string]instanceType, error) {
	known, err := p.types.Get(ctx, typesMaxAge, 10*time.Second, p.fetchInstanceTypes)
	if known != nil {
		return known, nil
	}
	return nil, err
}

func (p *provider) fetchInstanceTypes(ctx context.Context) (map[string]instanceType, error) {
	clients, err := p.session.RegionClients(ctx)
	if err != nil {
		return nil, err
	}
	infos, err := awsapi.Pages(ctx,
		ec2.NewDescribeInstanceTypesPaginator(clients.EC2, &ec2.DescribeInstanceTypesInput{
			Filters: []types.Filter{awsapi.Filter("supported-virtualization-type", "hvm")}, MaxResults: aws.Int32(100),
		}),
		func(page *ec2.DescribeInstanceTypesOutput) []types.InstanceTypeInfo { return page.InstanceTypes })
	if err != nil {
		return nil, err
	}
	places, err := awsapi.Pages(ctx,
		ec2.NewDescribeInstanceTypeOfferingsPaginator(clients.EC2, &ec2.DescribeInstanceTypeOfferingsInput{
			LocationType: types.LocationTypeAvailabilityZone, MaxResults: aws.Int32(1000),
		}),
		func(page *ec2.DescribeInstanceTypeOfferingsOutput) []types.InstanceTypeOffering {
			return page.InstanceTypeOfferings
		})
	if err != nil {
		return nil, err
	}
	zones := map[types.InstanceType][]string{}
	for _, place := range places {
		zones[place.InstanceType] = append(zones[place.InstanceType], aws.ToString(place.Location))
	}
	known := make(map[string]instanceType, len(infos))
	for _, info := range infos {
		if kind, ok := newInstanceType(info); ok {
			kind.zones = sets.List(sets.New(zones[info.InstanceType]...))
			known[kind.name] = kind
		}
	}
	return known, nil
}
