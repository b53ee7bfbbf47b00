package ec2

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/providers"
)

const (
	resourceGPU        corev1.ResourceName = "nvidia.com/gpu"
	resourceNeuron     corev1.ResourceName = "aws.amazon.com/neuron"
	resourceNeuronCore corev1.ResourceName = "aws.amazon.com/neuroncore"
)

// instanceType is what Tenure needs to know of an EC2 instance type.
type instanceType struct {
	name     string
	platform platform
	// zones are those that offer it.
	zones         []string
	capacityTypes []string
	cpus          int64
	memoryMiB     int64
	// networkPods is how many pods the VPC CNI can give addresses to.
	networkPods int32
	// volumeSlots is how many EBS volumes can be attached, or 0 if that is not known.
	volumeSlots  int
	accelerators map[corev1.ResourceName]int64
	// labels have no prefix.
	labels map[string]string
}

// newInstanceType gives false for a type that cannot be a Linux node.
func newInstanceType(info types.InstanceTypeInfo) (instanceType, bool) {
	if info.ProcessorInfo == nil || info.VCpuInfo == nil || info.MemoryInfo == nil || info.NetworkInfo == nil {
		return instanceType{}, false
	}
	kind := instanceType{
		name:         string(info.InstanceType),
		platform:     platform{variant: variantStandard},
		cpus:         int64(aws.ToInt32(info.VCpuInfo.DefaultVCpus)),
		memoryMiB:    aws.ToInt64(info.MemoryInfo.SizeInMiB),
		accelerators: map[corev1.ResourceName]int64{},
	}
	for _, arch := range info.ProcessorInfo.SupportedArchitectures {
		if arch == archAMD64 || arch == archARM64 {
			kind.platform.arch = string(arch)
		}
	}
	for _, class := range []string{providers.OnDemand, providers.Spot} {
		if slices.Contains(info.SupportedUsageClasses, types.UsageClassType(class)) {
			kind.capacityTypes = append(kind.capacityTypes, class)
		}
	}
	interfaces := defaultCardInterfaces(info.NetworkInfo)
	kind.networkPods = interfaces*(aws.ToInt32(info.NetworkInfo.Ipv4AddressesPerInterface)-1) + 2
	if ebs := info.EbsInfo; ebs != nil && ebs.MaximumEbsAttachments != nil {
		kind.volumeSlots = int(*ebs.MaximumEbsAttachments)
		if ebs.AttachmentLimitType == types.AttachmentLimitTypeShared {
			// Each interface that the CNI adds takes a slot.
			kind.volumeSlots -= int(interfaces) - 1
		}
	}
	kind.describe(info)
	return kind, kind.platform.arch != ""
}

// defaultCardInterfaces counts only the card that the VPC CNI uses.
func defaultCardInterfaces(network *types.NetworkInfo) int32 {
	for _, card := range network.NetworkCards {
		if aws.ToInt32(card.NetworkCardIndex) == aws.ToInt32(network.DefaultNetworkCardIndex) {
			return aws.ToInt32(card.MaximumNetworkInterfaces)
		}
	}
	return aws.ToInt32(network.MaximumNetworkInterfaces)
}

// familyPattern reads m7i-flex as m and 7, and u-6tb1 as u and 1.
var familyPattern = regexp.MustCompile(`^([a-z]+)(?:-\d+tb)?(\d+)`)

// describe fills in the labels and the accelerators.
func (t *instanceType) describe(info types.InstanceTypeInfo) {
	t.labels = map[string]string{}
	label := func(name, value string) {
		value = strings.ToLower(strings.ReplaceAll(value, " ", "-"))
		if value != "" && len(validation.IsValidLabelValue(value)) == 0 {
			t.labels[name] = value
		}
	}
	count := func(name string, value int64) { label(name, strconv.FormatInt(value, 10)) }

	family, size, _ := strings.Cut(t.name, ".")
	label(ec2config.LabelFamily, family)
	label(ec2config.LabelSize, size)
	if match := familyPattern.FindStringSubmatch(family); match != nil {
		label(ec2config.LabelCategory, match[1])
		label(ec2config.LabelGeneration, match[2])
	}
	count(ec2config.LabelCPU, t.cpus)
	count(ec2config.LabelMemory, t.memoryMiB)
	label(ec2config.LabelHypervisor, string(info.Hypervisor))
	if storage := info.InstanceStorageInfo; storage != nil && storage.NvmeSupport != types.EphemeralNvmeSupportUnsupported {
		count(ec2config.LabelLocalNVMe, aws.ToInt64(storage.TotalSizeInGB))
	}
	if info.GpuInfo != nil && len(info.GpuInfo.Gpus) > 0 {
		gpu := info.GpuInfo.Gpus[0]
		label(ec2config.LabelGPUName, aws.ToString(gpu.Name))
		label(ec2config.LabelGPUManufacturer, aws.ToString(gpu.Manufacturer))
		count(ec2config.LabelGPUCount, int64(aws.ToInt32(gpu.Count)))
		if gpu.MemoryInfo != nil {
			count(ec2config.LabelGPUMemory, int64(aws.ToInt32(gpu.MemoryInfo.SizeInMiB)))
		}
		if t.labels[ec2config.LabelGPUManufacturer] == variantNvidia {
			t.platform.variant = variantNvidia
			t.accelerators[resourceGPU] = int64(aws.ToInt32(gpu.Count))
		}
	}
	if info.NeuronInfo != nil && len(info.NeuronInfo.NeuronDevices) > 0 {
		device := info.NeuronInfo.NeuronDevices[0]
		t.platform.variant = variantNeuron
		t.accelerators[resourceNeuron] = int64(aws.ToInt32(device.Count))
		if device.CoreInfo != nil {
			t.accelerators[resourceNeuronCore] = t.accelerators[resourceNeuron] * int64(aws.ToInt32(device.CoreInfo.Count))
		}
	}
}

// ownLabels are those that no kubelet or cloud controller would set by itself.
func (t instanceType) ownLabels(capacityType string) map[string]string {
	labels := make(map[string]string, 2*len(t.labels)+2)
	for name, value := range t.labels {
		labels[ec2config.LabelPrefix+name] = value
		labels[ec2config.KarpenterLabelPrefix+name] = value
	}
	labels[providers.LabelCapacityType] = capacityType
	labels[karpenterapi.LabelCapacityType] = capacityType
	return labels
}

func (t instanceType) maxPods(config ec2config.Config) int32 {
	if config.MaxPods != nil {
		return *config.MaxPods
	}
	return t.networkPods
}

// allocatable estimates what the kubelet will report, erring low: a node that
// turns out smaller than promised leaves its pods pending.
func (t instanceType) allocatable(config ec2config.Config, podsDisk ec2config.Disk) corev1.ResourceList {
	const (
		mebibyte = 1 << 20
		gibibyte = 1 << 30
	)
	memory := t.memoryMiB * 925 / 1000 // The hypervisor and the kernel keep the rest.
	if t.platform.arch == archARM64 {
		memory -= 64
	}
	memory -= 255 + 11*int64(max(t.networkPods, t.maxPods(config))) // Reserved for Kubernetes.
	memory -= 100                                                   // The eviction threshold.

	// The file system takes about 2%, the eviction threshold 10%, and Kubernetes 1Gi.
	storage := int64(podsDisk.GiB())*gibibyte/mebibyte*88/100*mebibyte - gibibyte

	allocatable := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewMilliQuantity(1000*t.cpus-reservedMilliCPU(t.cpus), resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(max(memory, 0)*mebibyte, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(max(storage, 0), resource.BinarySI),
		corev1.ResourcePods:             *resource.NewQuantity(int64(t.maxPods(config)), resource.DecimalSI),
	}
	for name, count := range t.accelerators {
		if count > 0 {
			allocatable[name] = *resource.NewQuantity(count, resource.DecimalSI)
		}
	}
	return allocatable
}

// reservedMilliCPU is 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest.
func reservedMilliCPU(cpus int64) int64 {
	between := func(from, to int64) int64 { return max(min(cpus, to)-from, 0) }
	return 60*between(0, 1) + 10*between(1, 2) + 5*between(2, 4) + (5*between(4, cpus)+1)/2
}
