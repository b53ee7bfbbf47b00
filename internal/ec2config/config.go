// Package ec2config is the providerConfig of the ec2 provider. It stands apart
// from the provider so that writing one does not compile the AWS SDK.
package ec2config

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Config says how a pool's instances are made.
type Config struct {
	// Subnets and SecurityGroups are all that any of their selectors matches.
	Subnets        []Selector `json:"subnets"`
	SecurityGroups []Selector `json:"securityGroups"`
	// InstanceProfile is a name or an ARN. Tenure never creates one.
	InstanceProfile string `json:"instanceProfile"`
	Image           Image  `json:"image"`
	// Disks replace the image family's default for the same device, or add to them.
	Disks []Disk            `json:"disks,omitempty"`
	Tags  map[string]string `json:"tags,omitempty"`
	// UserData is added to what joins the cluster: a script, a NodeConfig or a
	// MIME document for AL2023, and TOML for Bottlerocket.
	UserData        string           `json:"userData,omitempty"`
	MetadataOptions *MetadataOptions `json:"metadataOptions,omitempty"`
	// MaxPods replaces the limit that follows from the network interfaces.
	MaxPods *int32 `json:"maxPods,omitempty"`
}

// Selector picks by ID, or by all of Tags. The tag value "*" matches any value.
type Selector struct {
	ID   string            `json:"id,omitempty"`
	Tags map[string]string `json:"tags,omitempty"`
}

// Family says which user data an image understands.
type Family string

// The image families.
const (
	AL2023       Family = "AL2023"
	Bottlerocket Family = "Bottlerocket"
)

// Latest is the version of an alias that follows AWS's releases.
const Latest = "latest"

// Image is an Alias, or an ID with its Family.
type Image struct {
	// Alias is like al2023@latest, al2023@v20260115 or bottlerocket@v1.52.0.
	Alias  string `json:"alias,omitempty"`
	ID     string `json:"id,omitempty"`
	Family Family `json:"family,omitempty"`
}

// Release gives the image's family, and the version that its alias names.
func (i Image) Release() (family Family, version string) {
	name, version, _ := strings.Cut(i.Alias, "@")
	switch name {
	case "al2023":
		return AL2023, version
	case "bottlerocket":
		return Bottlerocket, version
	}
	return i.Family, ""
}

// Disk is an EBS volume, deleted with its instance.
type Disk struct {
	Device string            `json:"device"`
	Size   resource.Quantity `json:"size"`
	// Type is gp3 unless set.
	Type string `json:"type,omitempty"`
	IOPS *int32 `json:"iops,omitempty"`
	// Throughput is in MiB/s.
	Throughput *int32 `json:"throughput,omitempty"`
	// Encrypted is true unless set.
	Encrypted  *bool  `json:"encrypted,omitempty"`
	KMSKeyID   string `json:"kmsKeyID,omitempty"`
	SnapshotID string `json:"snapshotID,omitempty"`
}

// TypeOrDefault is the disk's EBS volume type.
func (d Disk) TypeOrDefault() string { return cmp.Or(d.Type, "gp3") }

// IsEncrypted reports whether the disk is to be encrypted.
func (d Disk) IsEncrypted() bool { return d.Encrypted == nil || *d.Encrypted }

// GiB is the disk's size, rounded up to what EBS sells.
func (d Disk) GiB() int32 { return int32((d.Size.Value() + 1<<30 - 1) >> 30) }

// AllDisks gives an instance's disks, and the one that holds pods' files.
// rootDevice is the image's. The root is always listed, or it would go unencrypted.
func (c Config) AllDisks(rootDevice string) (all []Disk, pods Disk) {
	all = []Disk{{Device: rootDevice, Size: resource.MustParse("20Gi")}}
	if family, _ := c.Image.Release(); family == Bottlerocket {
		all = []Disk{{Device: rootDevice, Size: resource.MustParse("4Gi")}, {Device: "/dev/xvdb", Size: resource.MustParse("20Gi")}}
	}
	podsIndex := len(all) - 1
	for _, disk := range c.Disks {
		if i := slices.IndexFunc(all, func(d Disk) bool { return d.Device == disk.Device }); i >= 0 {
			all[i] = disk
		} else {
			all = append(all, disk)
		}
	}
	return all, all[podsIndex]
}

// MetadataOptions guard the instance metadata service.
type MetadataOptions struct {
	// HTTPTokens is required (IMDSv2 only) unless set to optional.
	HTTPTokens string `json:"httpTokens,omitempty"`
	// HTTPPutResponseHopLimit is 1 unless set, which keeps pods from the node's role.
	HTTPPutResponseHopLimit *int32 `json:"httpPutResponseHopLimit,omitempty"`
}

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
