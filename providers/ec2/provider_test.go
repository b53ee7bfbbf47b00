package ec2

import (
	"fmt"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/ec2/internal/prices"
)

func TestLabelsOfOddNames(t *testing.T) {
	for name, want := range map[string][2]string{"m7i-flex.large": {"m", "7"}, "inf2.xlarge": {"inf", "2"}, "u-6tb1.metal": {"u", "1"}, "p6-b200.48xlarge": {"p", "6"}} {
		kind := instanceType{name: name}
		kind.describe(types.InstanceTypeInfo{})
		assert.Equal(t, want, [2]string{kind.labels[ec2config.LabelCategory], kind.labels[ec2config.LabelGeneration]}, name)
	}
}

// A new value here would have an upgrade of Tenure replace every node that it has launched.
func TestConfigHashNeverChanges(t *testing.T) {
	assert.Equal(t, "738e5fe99dfb95840ae35a0f61c3fcc7", configHash(ec2config.Config{
		InstanceProfile: "nodes", UserData: "#!/bin/sh", MaxPods: new(int32(110)),
		Disks:           []ec2config.Disk{{Device: "/dev/xvda", Size: resource.MustParse("50Gi")}},
		MetadataOptions: &ec2config.MetadataOptions{HTTPTokens: "required"},
	}))
}

func TestEveryChoiceIsInOneLotThatEC2WouldTake(t *testing.T) {
	var choices, placed []providers.Choice
	for i := range 45 {
		for _, capacityType := range []string{providers.Spot, providers.OnDemand} {
			choices = append(choices, providers.Choice{InstanceType: fmt.Sprint("type-", i%30), Zone: fmt.Sprint("zone-", i/30), CapacityType: capacityType})
		}
	}
	all := batches(slices.Concat(choices, choices[:3]))
	require.Len(t, all, 4)
	assert.Equal(t, choices[0], all[0].choices[0])
	for _, b := range all {
		assert.LessOrEqual(t, len(b.instanceTypes), typesPerFleet)
		for _, choice := range b.choices {
			assert.Equal(t, b.capacityType, choice.CapacityType)
		}
		placed = append(placed, b.choices...)
	}
	assert.ElementsMatch(t, choices, placed)
}

func TestEmptyFleetReportsWhatMattersMost(t *testing.T) {
	for _, test := range []struct {
		codes   []string
		want    error
		passing bool
	}{
		{nil, providers.ErrNoCapacity, false},
		{[]string{"NeverHeardOfIt", "InsufficientInstanceCapacity"}, providers.ErrNoCapacity, false},
		{[]string{"InvalidParameterValue", "VcpuLimitExceeded"}, providers.ErrNoCapacity, false},
		{[]string{"InvalidAMIID.Unavailable"}, providers.ErrMisconfigured, false},
		{[]string{"InsufficientInstanceCapacity", "RequestLimitExceeded"}, providers.ErrThrottled, true},
	} {
		var fleetErrors []types.CreateFleetError
		for _, code := range test.codes {
			fleetErrors = append(fleetErrors, types.CreateFleetError{ErrorCode: aws.String(code)})
		}
		passing, err := whyEmpty(fleetErrors)
		assert.ErrorIs(t, err, test.want, test.codes)
		assert.Equal(t, test.passing, passing, test.codes)
	}
}

func TestAL2023IsNotOfferedOnTheFirstGraviton(t *testing.T) {
	arm := platform{archARM64, variantStandard}
	offered := func(alias, name string) bool {
		place := resolvedConfig{config: ec2config.Config{Image: ec2config.Image{Alias: alias}}, zones: map[string]zone{"a": {}}, images: map[platform]image{arm: {}}}
		kind := instanceType{name: name, platform: arm, zones: []string{"a"}, capacityTypes: []string{providers.OnDemand}, cpus: 2, memoryMiB: 4096, interfaces: 3, addresses: 10}
		return len(place.offerings(kind, "us-east-1", prices.List{OnDemand: map[string]float64{name: 1}})) > 0
	}
	assert.False(t, offered("al2023@latest", "a1.large"))
	assert.True(t, offered("al2023@latest", "c6g.large"))
	assert.True(t, offered("bottlerocket@latest", "a1.large"))
}

func TestScoringOfAnEKSCluster(t *testing.T) {
	assert.Equal(t, providers.LeastAllocated, scoringOf(nil))
	config := &ekstypes.KubeSchedulerConfigResponse{NodeResourcesFit: &ekstypes.NodeResourcesFitConfig{}}
	assert.Equal(t, providers.LeastAllocated, scoringOf(config))
	config.NodeResourcesFit.ScoringStrategy = &ekstypes.ScoringStrategy{Type: "MostAllocated"}
	assert.Equal(t, providers.MostAllocated, scoringOf(config))
}
