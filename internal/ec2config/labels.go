package ec2config

// The labels that describe an instance type. Each is on the node under both
// prefixes, so that workloads written for Karpenter schedule unchanged.
const (
	LabelPrefix          = "ec2.tenure.sh/"
	KarpenterLabelPrefix = "karpenter.k8s.aws/"

	LabelCategory                = "instance-category"
	LabelFamily                  = "instance-family"
	LabelGeneration              = "instance-generation"
	LabelSize                    = "instance-size"
	LabelFlex                    = "instance-capability-flex"
	LabelCPU                     = "instance-cpu"
	LabelCPUManufacturer         = "instance-cpu-manufacturer"
	LabelCPUSpeed                = "instance-cpu-sustained-clock-speed-mhz"
	LabelMemory                  = "instance-memory"
	LabelHypervisor              = "instance-hypervisor"
	LabelEnclaves                = "instance-nitro-enclaves-supported"
	LabelLocalNVMe               = "instance-local-nvme"
	LabelEBSBandwidth            = "instance-ebs-bandwidth"
	LabelNetworkBandwidth        = "instance-network-bandwidth"
	LabelEncryptionInTransit     = "instance-encryption-in-transit-supported"
	LabelGPUName                 = "instance-gpu-name"
	LabelGPUManufacturer         = "instance-gpu-manufacturer"
	LabelGPUCount                = "instance-gpu-count"
	LabelGPUMemory               = "instance-gpu-memory"
	LabelAcceleratorName         = "instance-accelerator-name"
	LabelAcceleratorManufacturer = "instance-accelerator-manufacturer"
	LabelAcceleratorCount        = "instance-accelerator-count"
)

// TypeLabels lists those labels, without a prefix.
func TypeLabels() []string {
	return []string{
		LabelCategory, LabelFamily, LabelGeneration, LabelSize, LabelFlex,
		LabelCPU, LabelCPUManufacturer, LabelCPUSpeed, LabelMemory, LabelHypervisor, LabelEnclaves,
		LabelLocalNVMe, LabelEBSBandwidth, LabelNetworkBandwidth, LabelEncryptionInTransit,
		LabelGPUName, LabelGPUManufacturer, LabelGPUCount, LabelGPUMemory,
		LabelAcceleratorName, LabelAcceleratorManufacturer, LabelAcceleratorCount,
	}
}
