package ec2config

// The labels that describe an instance type. Each is on the node under both
// prefixes, so that workloads written for Karpenter schedule unchanged.
const (
	LabelPrefix          = "ec2.tenure.sh/"
	KarpenterLabelPrefix = "karpenter.k8s.aws/"

	LabelCategory        = "instance-category"
	LabelFamily          = "instance-family"
	LabelGeneration      = "instance-generation"
	LabelSize            = "instance-size"
	LabelCPU             = "instance-cpu"
	LabelMemory          = "instance-memory"
	LabelHypervisor      = "instance-hypervisor"
	LabelLocalNVMe       = "instance-local-nvme"
	LabelGPUName         = "instance-gpu-name"
	LabelGPUManufacturer = "instance-gpu-manufacturer"
	LabelGPUCount        = "instance-gpu-count"
	LabelGPUMemory       = "instance-gpu-memory"
)

// TypeLabels lists those labels, without a prefix.
func TypeLabels() []string {
	return []string{
		LabelCategory, LabelFamily, LabelGeneration, LabelSize, LabelCPU, LabelMemory, LabelHypervisor,
		LabelLocalNVMe, LabelGPUName, LabelGPUManufacturer, LabelGPUCount, LabelGPUMemory,
	}
}
