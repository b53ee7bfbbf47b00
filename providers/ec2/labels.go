package ec2

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/providers"
)

// familyPattern reads m7i-flex as m and 7, and u-6tb1 as u and 1.
var familyPattern = regexp.MustCompile(`^([a-z]+)(?:-\d+tb)?(\d+)`)

// describe fills in the labels.
func (t *instanceType) describe(info types.InstanceTypeInfo) {
	t.labels = map[string]string{}
	label := func(name, value string) {
		value = strings.ToLower(strings.ReplaceAll(value, " ", "-"))
		if value != "" && len(validation.IsValidLabelValue(value)) == 0 {
			t.labels[name] = value
		}
	}
	count := func(name string, value int64) { label(name, strconv.FormatInt(value, 10)) }
	known := func(name string, value int64) {
		if value > 0 {
			count(name, value)
		}
	}
	thousandths := func(value *float64) int64 { return int64(math.Round(aws.ToFloat64(value) * 1000)) }

	family, size, _ := strings.Cut(t.name, ".")
	label(ec2config.LabelFamily, family)
	label(ec2config.LabelSize, size)
	label(ec2config.LabelFlex, strconv.FormatBool(strings.Contains(family, "-flex")))
	if match := familyPattern.FindStringSubmatch(family); match != nil {
		label(ec2config.LabelCategory, match[1])
		label(ec2config.LabelGeneration, match[2])
	}
	count(ec2config.LabelCPU, t.cpus)
	count(ec2config.LabelMemory, t.memoryMiB)
	known(ec2config.LabelLocalNVMe, t.localGB)
	label(ec2config.LabelHypervisor, string(info.Hypervisor))
	label(ec2config.LabelEnclaves, strconv.FormatBool(info.NitroEnclavesSupport == types.NitroEnclavesSupportSupported))
	if processor := info.ProcessorInfo; processor != nil {
		label(ec2config.LabelCPUManufacturer, aws.ToString(processor.Manufacturer))
		known(ec2config.LabelCPUSpeed, thousandths(processor.SustainedClockSpeedInGhz))
	}
	// Tenure does not ask for EBS optimization, so a type has that bandwidth only if it is on by default.
	if ebs := info.EbsInfo; ebs != nil && ebs.EbsOptimizedInfo != nil && ebs.EbsOptimizedSupport == types.EbsOptimizedSupportDefault {
		known(ec2config.LabelEBSBandwidth, int64(aws.ToInt32(ebs.EbsOptimizedInfo.MaximumBandwidthInMbps)))
	}
	if network := info.NetworkInfo; network != nil {
		label(ec2config.LabelEncryptionInTransit, strconv.FormatBool(aws.ToBool(network.EncryptionInTransitSupported)))
		var megabits int64
		for _, card := range network.NetworkCards {
			megabits += thousandths(card.BaselineBandwidthInGbps)
		}
		known(ec2config.LabelNetworkBandwidth, megabits)
	}
	if info.GpuInfo != nil && len(info.GpuInfo.Gpus) > 0 {
		gpu := info.GpuInfo.Gpus[0]
		label(ec2config.LabelGPUName, aws.ToString(gpu.Name))
		label(ec2config.LabelGPUManufacturer, aws.ToString(gpu.Manufacturer))
		count(ec2config.LabelGPUCount, int64(aws.ToInt32(gpu.Count)))
		if gpu.MemoryInfo != nil {
			count(ec2config.LabelGPUMemory, int64(aws.ToInt32(gpu.MemoryInfo.SizeInMiB)))
		}
	}
	if info.NeuronInfo != nil && len(info.NeuronInfo.NeuronDevices) > 0 {
		device := info.NeuronInfo.NeuronDevices[0]
		label(ec2config.LabelAcceleratorName, aws.ToString(device.Name))
		label(ec2config.LabelAcceleratorManufacturer, "aws")
		count(ec2config.LabelAcceleratorCount, int64(aws.ToInt32(device.Count)))
	}
}

// ownLabels are those that Tenure has the node register with, beside the pool's.
func (s *resolvedConfig) ownLabels(kind instanceType, capacityType string) map[string]string {
	labels := make(map[string]string, 2*len(kind.labels)+3)
	for name, value := range kind.labels {
		labels[ec2config.LabelPrefix+name] = value
		labels[ec2config.KarpenterLabelPrefix+name] = value
	}
	labels[providers.LabelCapacityType] = capacityType
	labels[karpenterapi.LabelCapacityType] = capacityType
	if kind.platform.variant == variantNvidia && s.imageLabelsGPUs() {
		labels["nvidia.com/gpu.present"] = "true"
	}
	return labels
}

// imageLabelsGPUs reports whether the image marks NVIDIA nodes by itself, as AL2023 does from Kubernetes 1.35.
func (s *resolvedConfig) imageLabelsGPUs() bool {
	family, release := s.config.Image.Release()
	kubernetes, err := version.ParseGeneric(s.version)
	return family == ec2config.AL2023 && release != "" && err == nil && kubernetes.AtLeast(version.MajorMinor(1, 35))
}
