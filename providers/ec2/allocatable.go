package ec2

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/tenure-project/tenure/internal/ec2config"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
)

// networkPods is how many pods the VPC CNI can give addresses to, and two that use the host's.
// It is 0 if no interface is left for pods.
func (t instanceType) networkPods(network ec2config.PodNetwork) int32 {
	slots := (t.interfaces - network.ReservedInterfaces) * (t.addresses - 1)
	if slots <= 0 {
		return 0
	}
	if network.PrefixDelegation && t.nitro {
		slots *= 16
	}
	return slots + 2
}

func (t instanceType) maxPods(config ec2config.Config) int32 {
	pods := t.networkPods(config.PodNetwork)
	switch {
	case config.PodNetwork == ec2config.PodNetwork{}:
		pods = ptr.Deref(config.MaxPods, pods)
	case config.MaxPods != nil:
		pods = min(pods, *config.MaxPods)
	// Prefixes give more addresses than a kubelet can serve. These two limits are those of managed node groups.
	case config.PodNetwork.PrefixDelegation && t.cpus < 30:
		pods = min(pods, 110)
	case config.PodNetwork.PrefixDelegation:
		pods = min(pods, 250)
	}
	if perCore := config.Kubelet.PodsPerCore; perCore > 0 {
		pods = min(pods, perCore*int32(t.cpus))
	}
	return pods
}

// allocatable estimates what the kubelet will report, erring low: a node that
// turns out smaller than promised leaves its pods pending.
func (t instanceType) allocatable(config ec2config.Config, podsDisk ec2config.Disk) corev1.ResourceList {
	// reserved is in units of scale. usual is what the image reserves for Kubernetes.
	reserved := func(name corev1.ResourceName, scale resource.Scale, usual int64) int64 {
		if amount, ok := config.Kubelet.KubeReserved[name]; ok {
			usual = amount.ScaledValue(scale)
		}
		system := config.Kubelet.SystemReserved[name]
		return usual + system.ScaledValue(scale)
	}
	evictAt := func(signal string, usual ec2config.Threshold, capacity int64) int64 {
		amount, _ := cmp.Or(config.Kubelet.EvictionHard[signal], usual).Of(capacity) // The config has been validated.
		return amount
	}

	cpu := 1000*t.cpus - reserved(corev1.ResourceCPU, resource.Milli, reservedMilliCPU(t.cpus))

	memory := t.memoryMiB * 925 / 1000 * mebibyte // The hypervisor and the kernel keep the rest.
	if t.platform.arch == archARM64 {
		memory -= 64 * mebibyte
	}
	// AL2023 reserves memory by the interfaces, whatever the pod limit is.
	reservedFor := t.networkPods(ec2config.PodNetwork{})
	if family, _ := config.Image.Release(); family == ec2config.Bottlerocket {
		reservedFor = t.maxPods(config)
	}
	memory -= reserved(corev1.ResourceMemory, 0, (255+11*int64(reservedFor))*mebibyte) + evictAt(ec2config.SignalMemory, "100Mi", memory)

	disk := int64(podsDisk.GiB()) * gibibyte
	if config.InstanceStorePolicy == ec2config.RAID0 && t.localGB > 0 {
		disk = t.localGB * 1e9
	}
	// The file system takes about 2%.
	storage := disk*98/100 - reserved(corev1.ResourceEphemeralStorage, 0, gibibyte) - evictAt(ec2config.SignalDisk, "10%", disk)

	wholeMiB := func(bytes int64) resource.Quantity {
		return *resource.NewQuantity(max(bytes, 0)/mebibyte*mebibyte, resource.BinarySI)
	}
	allocatable := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewMilliQuantity(max(cpu, 0), resource.DecimalSI),
		corev1.ResourceMemory:           wholeMiB(memory),
		corev1.ResourceEphemeralStorage: wholeMiB(storage),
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
