package ec2

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenure-project/tenure/providers"
)

const (
	resourceGPU        corev1.ResourceName = "nvidia.com/gpu"
	resourceNeuron     corev1.ResourceName = "aws.amazon.com/neuron"
	resourceNeuronCore corev1.ResourceName = "aws.amazon.com/neuroncore"
)

// gpuResources is by manufacturer.
var gpuResources = map[string]corev1.ResourceName{"nvidia": resourceGPU, "amd": "amd.com/gpu", "habana": "habana.ai/gaudi"}

// instanceType is what Tenure needs to know of an EC2 instance type.
type instanceType struct {
	name     string
	platform platform
	// zones are those that offer it.
	zones         []string
	capacityTypes []string
	cpus          int64
	memoryMiB     int64
	// interfaces are those that the VPC CNI can use, and addresses is how many each has.
	interfaces, addresses int32
	// nitro includes bare metal.
	nitro bool
	// localGB is the size of all its NVMe instance store.
	localGB int64
	// volumeSlots is how many EBS volumes can be attached, or 0 if that is not known.
	volumeSlots  int
	accelerators map[corev1.ResourceName]int64
	// devices are what a driver for dynamic resource allocation would publish.
	devices []providers.Devices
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
	kind.interfaces, kind.addresses = defaultCardInterfaces(info.NetworkInfo), aws.ToInt32(info.NetworkInfo.Ipv4AddressesPerInterface)
	kind.nitro = info.Hypervisor == types.InstanceTypeHypervisorNitro || aws.ToBool(info.BareMetal)
	if storage := info.InstanceStorageInfo; storage != nil && storage.NvmeSupport != types.EphemeralNvmeSupportUnsupported {
		kind.localGB = aws.ToInt64(storage.TotalSizeInGB)
	}
	if ebs := info.EbsInfo; ebs != nil && ebs.MaximumEbsAttachments != nil {
		kind.volumeSlots = int(*ebs.MaximumEbsAttachments)
		if ebs.AttachmentLimitType == types.AttachmentLimitTypeShared {
			// Each interface that the CNI adds takes a slot.
			kind.volumeSlots -= int(kind.interfaces) - 1
		}
	}
	kind.countDevices(info)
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

// countDevices also picks the variant of the image, which has their drivers.
func (t *instanceType) countDevices(info types.InstanceTypeInfo) {
	if info.GpuInfo != nil && len(info.GpuInfo.Gpus) > 0 {
		gpu := info.GpuInfo.Gpus[0]
		if name, ok := gpuResources[strings.ToLower(aws.ToString(gpu.Manufacturer))]; ok {
			// A type with a fraction of a GPU has a count of 0, and its driver shows one device.
			t.accelerators[name] = int64(cmp.Or(aws.ToInt32(gpu.Count), aws.ToInt32(gpu.LogicalGpuCount)))
			if name == resourceGPU {
				t.platform.variant, t.devices = variantNvidia, []providers.Devices{nvidiaDevices(gpu, int(t.accelerators[name]))}
			}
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

// nvidiaDevices has only what EC2 knows of the GPUs. The driver's other attributes, such as productName, are learned from a node.
func nvidiaDevices(gpu types.GpuDeviceInfo, count int) providers.Devices {
	devices := providers.Devices{Driver: "gpu.nvidia.com", Count: max(count, 1), Attributes: map[string]string{"type": "gpu"}, Resource: resourceGPU}
	if gpu.MemoryInfo != nil {
		devices.Capacity = corev1.ResourceList{"memory": *resource.NewQuantity(int64(aws.ToInt32(gpu.MemoryInfo.SizeInMiB))<<20, resource.BinarySI)}
	}
	return devices
}
