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
	// CapacityReservations are launched into first, as far as they have room.
	CapacityReservations []ReservationSelector `json:"capacityReservations,omitempty"`
	// Role is the name or ARN of the nodes' IAM role, for which Tenure makes an instance profile.
	Role string `json:"role,omitempty"`
	// InstanceProfile is the name or ARN of one that exists, in place of Role.
	InstanceProfile string `json:"instanceProfile,omitempty"`
	Image           Image  `json:"image"`
	// Disks replace the image family's default for the same device, or add to them.
	Disks []Disk            `json:"disks,omitempty"`
	Tags  map[string]string `json:"tags,omitempty"`
	// UserData is added to what joins the cluster: a script, a NodeConfig or a
	// MIME document for AL2023, and TOML for Bottlerocket.
	UserData        string           `json:"userData,omitempty"`
	MetadataOptions *MetadataOptions `json:"metadataOptions,omitempty"`
	// MaxPods replaces the limit that follows from the network interfaces. With PodNetwork, it caps that limit.
	MaxPods    *int32     `json:"maxPods,omitempty"`
	PodNetwork PodNetwork `json:"podNetwork,omitzero"`
	Kubelet    Kubelet    `json:"kubelet,omitzero"`
	// InstanceStorePolicy is RAID0 to keep pods' files and images on the local NVMe disks of types that have them.
	InstanceStorePolicy string `json:"instanceStorePolicy,omitempty"`
	DetailedMonitoring  bool   `json:"detailedMonitoring,omitempty"`
	// AssociatePublicIPAddress follows the subnet unless set.
	AssociatePublicIPAddress *bool `json:"associatePublicIPAddress,omitempty"`
}

// RAID0 is the only InstanceStorePolicy.
const RAID0 = "RAID0"

// RoleName is Role without the rest of its ARN or path.
func (c Config) RoleName() string { return c.Role[strings.LastIndex(c.Role, "/")+1:] }

// PodNetwork says how the VPC CNI is set up, from which each type's pod limit follows.
type PodNetwork struct {
	// ReservedInterfaces hold no pods. Custom networking takes one, and so do pod security groups.
	ReservedInterfaces int32 `json:"reservedInterfaces,omitempty"`
	PrefixDelegation   bool  `json:"prefixDelegation,omitempty"`
}

// Selector picks by ID, by all of Tags, or a security group by Name.
// In a name or a tag's value, * and ? are wildcards.
type Selector struct {
	ID   string            `json:"id,omitempty"`
	Name string            `json:"name,omitempty"`
	Tags map[string]string `json:"tags,omitempty"`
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
	// HTTPProtocolIPv6 is enabled to serve the metadata over IPv6 too.
	HTTPProtocolIPv6 string `json:"httpProtocolIPv6,omitempty"`
}
