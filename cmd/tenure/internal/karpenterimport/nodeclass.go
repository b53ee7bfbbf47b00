package karpenterimport

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/internal/manifest"
)

// nodeClass has only the fields of an EC2NodeClass that the importer deals with,
// so that all others, even those of later versions, are named as left out.
type nodeClass struct {
	Subnets         []selectorTerm    `json:"subnetSelectorTerms"`
	SecurityGroups  []selectorTerm    `json:"securityGroupSelectorTerms"`
	Images          []imageTerm       `json:"amiSelectorTerms"`
	AMIFamily       string            `json:"amiFamily"`
	Role            string            `json:"role"`
	InstanceProfile string            `json:"instanceProfile"`
	UserData        string            `json:"userData"`
	Tags            map[string]string `json:"tags"`
	Disks           []deviceMapping   `json:"blockDeviceMappings"`
	Kubelet         struct {
		MaxPods *int32 `json:"maxPods"`
	} `json:"kubelet"`
	MetadataOptions struct {
		ec2config.MetadataOptions
		HTTPEndpoint     string `json:"httpEndpoint"`
		HTTPProtocolIPv6 string `json:"httpProtocolIPv6"`
	} `json:"metadataOptions"`
}

type selectorTerm struct {
	ec2config.Selector
	Name string `json:"name"`
}

type imageTerm struct {
	Alias string `json:"alias"`
	ID    string `json:"id"`
}

type deviceMapping struct {
	DeviceName string `json:"deviceName"`
	EBS        struct {
		VolumeSize          resource.Quantity `json:"volumeSize"`
		VolumeType          string            `json:"volumeType"`
		IOPS                *int32            `json:"iops"`
		Throughput          *int32            `json:"throughput"`
		Encrypted           *bool             `json:"encrypted"`
		KMSKeyID            string            `json:"kmsKeyID"`
		SnapshotID          string            `json:"snapshotID"`
		DeleteOnTermination *bool             `json:"deleteOnTermination"`
	} `json:"ebs"`
}

func (c *conversion) providerConfig(classes []manifest.Object) {
	const field = "spec.template.spec.nodeClassRef"
	ref := c.nodePool.Template.Spec.NodeClassRef
	if ref.Kind != "EC2NodeClass" {
		c.from.fail(field+".kind", "is %q, and --standalone needs an EC2NodeClass: import this NodePool without it", ref.Kind)
		return
	}
	at := slices.IndexFunc(classes, func(class manifest.Object) bool { return class.Name == ref.Name })
	if at < 0 {
		c.from.fail(field+".name", "there is no EC2NodeClass %q: add its file with -f", ref.Name)
		return
	}
	from := origin{classes[at], c}
	var class nodeClass
	if !decodeOnly(from, classes, &class) {
		return
	}
	faults := len(c.faults)
	config := ec2config.Config{
		Subnets:         selectors(from, "spec.subnetSelectorTerms", class.Subnets),
		SecurityGroups:  selectors(from, "spec.securityGroupSelectorTerms", class.SecurityGroups),
		InstanceProfile: class.instanceProfile(from),
		Image:           class.image(from),
		Disks:           class.disks(from),
		Tags:            class.tags(from),
		MetadataOptions: class.metadataOptions(from),
		UserData:        class.UserData,
		MaxPods:         class.Kubelet.MaxPods,
	}
	if err := config.Validate(); err != nil && len(c.faults) == faults {
		for line := range strings.Lines(err.Error()) {
			fault := strings.TrimPrefix(strings.TrimSpace(line), ec2config.Path+".")
			from.fail(class.sourceOf(fault), "as providerConfig, %s", fault)
		}
	}
	raw, err := json.Marshal(config)
	if err != nil {
		from.fail("spec", "%v", err)
	}
	c.Spec.ProviderConfig = &runtime.RawExtension{Raw: raw}
}

// sourceOf names the field that a fault of the providerConfig comes from.
func (n nodeClass) sourceOf(fault string) string {
	field := fault[:max(0, strings.IndexAny(fault, " .["))]
	if field == "instanceProfile" && n.InstanceProfile == "" {
		return "spec.role"
	}
	renamed := map[string]string{
		"subnets": "subnetSelectorTerms", "securityGroups": "securityGroupSelectorTerms",
		"image": "amiSelectorTerms", "disks": "blockDeviceMappings", "maxPods": "kubelet.maxPods",
	}
	return "spec." + cmp.Or(renamed[field], field)
}

func selectors(from origin, field string, terms []selectorTerm) []ec2config.Selector {
	var all []ec2config.Selector
	for i, term := range terms {
		if term.Name != "" {
			from.fail(fmt.Sprintf("%s[%d].name", field, i), "%q has no equivalent: select by id or tags", term.Name)
		}
		all = append(all, term.Selector)
	}
	return all
}

func (n nodeClass) instanceProfile(from origin) string {
	if n.InstanceProfile != "" || n.Role == "" {
		return n.InstanceProfile
	}
	if made := partsOf(from.Object).Status.InstanceProfile; made != "" {
		from.note("spec.role", "the pool borrows the instance profile that Karpenter made for it, which goes with the EC2NodeClass: make one of your own first")
		return made
	}
	if strings.Contains(n.Role, "$") {
		from.fail("spec.role", "%q still holds a variable: fill it in first, as envsubst does", n.Role)
	}
	from.note("spec.role", "Tenure makes no instance profile: make one named %s that holds this role, or change providerConfig.instanceProfile", n.Role)
	return n.Role
}

func (n nodeClass) image(from origin) ec2config.Image {
	const remedy = "the ec2 provider joins only AL2023 and Bottlerocket: keep Karpenter for these nodes, or change the image"
	family := ec2config.Family(n.AMIFamily)
	if family != "" && family != ec2config.AL2023 && family != ec2config.Bottlerocket {
		from.fail("spec.amiFamily", "is %q, and %s", family, remedy)
		return ec2config.Image{}
	}
	if len(n.Images) != 1 || n.Images[0] == (imageTerm{}) {
		from.fail("spec.amiSelectorTerms", "must be one term, with an alias or an id: a pool has one image, and looks none up by name, tag or SSM parameter")
		return ec2config.Image{}
	}
	if id := n.Images[0].ID; id != "" {
		return ec2config.Image{ID: id, Family: family}
	}
	image := ec2config.Image{Alias: n.Images[0].Alias}
	if known, _ := image.Release(); known == "" {
		from.fail("spec.amiSelectorTerms[0].alias", "is %q, and %s", image.Alias, remedy)
	}
	return image
}

func (n nodeClass) disks(from origin) []ec2config.Disk {
	var disks []ec2config.Disk
	for i, mapping := range n.Disks {
		ebs := mapping.EBS
		if ebs.DeleteOnTermination != nil && !*ebs.DeleteOnTermination {
			from.note(fmt.Sprintf("spec.blockDeviceMappings[%d].ebs.deleteOnTermination", i), "false has no equivalent: the volume is deleted with its instance")
		}
		disks = append(disks, ec2config.Disk{
			Device: mapping.DeviceName, Size: ebs.VolumeSize, Type: ebs.VolumeType, IOPS: ebs.IOPS, Throughput: ebs.Throughput,
			Encrypted: ebs.Encrypted, KMSKeyID: ebs.KMSKeyID, SnapshotID: ebs.SnapshotID,
		})
	}
	return disks
}

func (n nodeClass) tags(from origin) map[string]string {
	tags := maps.Clone(n.Tags)
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if ec2config.IsReservedTag(key) {
			delete(tags, key)
			from.note("spec.tags", "%s says who owns an instance, and is left out", key)
		}
	}
	return tags
}

func (n nodeClass) metadataOptions(from origin) *ec2config.MetadataOptions {
	options := n.MetadataOptions
	if options.HTTPEndpoint == "disabled" {
		from.note("spec.metadataOptions.httpEndpoint", "disabled has no equivalent: the metadata service is on")
	}
	if options.HTTPProtocolIPv6 == "enabled" {
		from.note("spec.metadataOptions.httpProtocolIPv6", "enabled has no equivalent, and is left out")
	}
	if options.MetadataOptions == (ec2config.MetadataOptions{}) {
		return nil
	}
	return &options.MetadataOptions
}
