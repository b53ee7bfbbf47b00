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
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/ec2"
)

// nodeClass has only the fields of an EC2NodeClass that the importer deals with,
// so that all others, even those of later versions, are named as left out.
type nodeClass struct {
	Subnets         []ec2config.Selector            `json:"subnetSelectorTerms"`
	SecurityGroups  []ec2config.Selector            `json:"securityGroupSelectorTerms"`
	Reservations    []ec2config.ReservationSelector `json:"capacityReservationSelectorTerms"`
	Images          []imageTerm                     `json:"amiSelectorTerms"`
	AMIFamily       string                          `json:"amiFamily"`
	Role            string                          `json:"role"`
	InstanceProfile string                          `json:"instanceProfile"`
	UserData        string                          `json:"userData"`
	Tags            map[string]string               `json:"tags"`
	Disks           []deviceMapping                 `json:"blockDeviceMappings"`
	Kubelet         kubelet                         `json:"kubelet"`
	MetadataOptions struct {
		ec2config.MetadataOptions
		HTTPEndpoint string `json:"httpEndpoint"`
	} `json:"metadataOptions"`
	InstanceStorePolicy      string `json:"instanceStorePolicy"`
	DetailedMonitoring       bool   `json:"detailedMonitoring"`
	AssociatePublicIPAddress *bool  `json:"associatePublicIPAddress"`
}

type imageTerm struct {
	ec2config.Selector
	Alias        string `json:"alias"`
	Owner        string `json:"owner"`
	SSMParameter string `json:"ssmParameter"`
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

// providerConfig reports whether the node class selects capacity reservations.
func (c *conversion) providerConfig(classes []manifest.Object, betaKubelet json.RawMessage) (reserves bool) {
	const field = "spec.template.spec.nodeClassRef"
	ref := c.nodePool.Template.Spec.NodeClassRef
	if ref.Kind != "EC2NodeClass" {
		c.from.fail(field+".kind", "is %q, and --standalone needs an EC2NodeClass: import this NodePool without it", ref.Kind)
		return false
	}
	at := slices.IndexFunc(classes, func(class manifest.Object) bool { return class.Name == ref.Name })
	if at < 0 {
		c.from.fail(field+".name", "there is no EC2NodeClass %q: add its file with -f", ref.Name)
		return false
	}
	from := origin{classes[at], c}
	var class nodeClass
	if !decodeOnly(from, classes, &class) || betaKubelet != nil && !decode(c.from, fieldBetaKubelet, betaKubelet, &class.Kubelet) {
		return false
	}
	faults := len(c.faults)
	config := ec2config.Config{
		Subnets:                  class.Subnets,
		SecurityGroups:           class.SecurityGroups,
		CapacityReservations:     class.Reservations,
		Role:                     class.role(from),
		InstanceProfile:          class.InstanceProfile,
		Image:                    class.image(from),
		Disks:                    class.disks(from),
		Tags:                     class.tags(from),
		MetadataOptions:          class.metadataOptions(from),
		UserData:                 class.UserData,
		MaxPods:                  class.Kubelet.maxPods(from),
		Kubelet:                  class.Kubelet.settings(from),
		InstanceStorePolicy:      class.InstanceStorePolicy,
		DetailedMonitoring:       class.DetailedMonitoring,
		AssociatePublicIPAddress: class.AssociatePublicIPAddress,
	}
	if family, _ := config.Image.Release(); family == ec2config.Bottlerocket && config.Kubelet.PodsPerCore > 0 {
		config.Kubelet.PodsPerCore = 0
		from.note("spec.kubelet.podsPerCore", "is left out, since Karpenter ignores it on Bottlerocket")
	}
	class.noteDifferences(from, config)
	raw, err := json.Marshal(config)
	if err == nil {
		err = ec2.New(ec2.Options{}).Validate(providers.Pool{Config: raw})
	}
	if err != nil && len(c.faults) == faults {
		for line := range strings.Lines(err.Error()) {
			fault := strings.TrimPrefix(strings.TrimSpace(line), ec2config.Path+".")
			from.fail(sourceOf(fault), "as providerConfig, %s", fault)
		}
	}
	c.Spec.ProviderConfig = &runtime.RawExtension{Raw: raw}
	return len(class.Reservations) > 0
}

// sourceOf names the field that a fault of the providerConfig comes from.
func sourceOf(fault string) string {
	field := fault[:max(0, strings.IndexAny(fault, " .[:"))]
	renamed := map[string]string{
		"subnets": "subnetSelectorTerms", "securityGroups": "securityGroupSelectorTerms",
		"image": "amiSelectorTerms", "disks": "blockDeviceMappings", "maxPods": "kubelet.maxPods",
		"capacityReservations": "capacityReservationSelectorTerms",
	}
	return "spec." + cmp.Or(renamed[field], field)
}

func (n nodeClass) role(from origin) string {
	if strings.Contains(n.Role, "$") {
		from.fail("spec.role", "%q still holds a variable: fill it in first, as envsubst does", n.Role)
	}
	return n.Role
}

func (n nodeClass) image(from origin) ec2config.Image {
	const (
		field  = "spec.amiSelectorTerms"
		remedy = "the ec2 provider joins only AL2023 and Bottlerocket: keep Karpenter for these nodes, or change the image"
	)
	image := ec2config.Image{Family: ec2config.Family(n.AMIFamily)}
	if image.Family != "" && image.Family != ec2config.AL2023 && image.Family != ec2config.Bottlerocket {
		from.fail("spec.amiFamily", "is %q, and %s", image.Family, remedy)
		return image
	}
	for i, term := range n.Images {
		field := fmt.Sprintf("%s[%d]", field, i)
		if term.Alias != "" {
			image = ec2config.Image{Alias: term.Alias}
			if known, _ := image.Release(); known == "" {
				from.fail(field+".alias", "is %q, and %s", term.Alias, remedy)
			} else if len(n.Images) > 1 {
				from.fail(field+".alias", "must be the only term: remove it or the others")
			}
			return image
		}
		image.Selectors = append(image.Selectors, term.selector(from, field))
	}
	if len(n.Images) == 1 && n.Images[0].ID != "" {
		image.ID, image.Selectors = n.Images[0].ID, nil
	}
	return image
}

func (t imageTerm) selector(from origin, field string) ec2config.ImageSelector {
	selector := ec2config.ImageSelector{Selector: t.Selector, SSMParameter: t.SSMParameter}
	switch {
	case t.Owner != "":
		selector.Owners = []string{t.Owner}
	case t.Name == "" && len(t.Tags) > 0:
		from.note(field+".tags", "now match only the images of this account and of Amazon: add owners for one that another account shares")
	case t.SSMParameter != "" && !strings.HasPrefix(t.SSMParameter, "/aws/service/"):
		from.note(field+".ssmParameter", "Tenure's IAM role must be allowed to read it: give the stack ImageParameters=%s", t.SSMParameter)
	}
	return selector
}

func (n nodeClass) disks(from origin) []ec2config.Disk {
	var disks []ec2config.Disk
	for i, mapping := range n.Disks {
		ebs := mapping.EBS
		if ebs.DeleteOnTermination != nil && !*ebs.DeleteOnTermination {
			from.note(fmt.Sprintf("spec.blockDeviceMappings[%d].ebs.deleteOnTermination", i), "false has no equivalent: the volume is deleted with its instance")
		}
		if ebs.Encrypted == nil {
			from.note(fmt.Sprintf("spec.blockDeviceMappings[%d].ebs.encrypted", i), "is not set, so the volume followed the account's default, and is now always encrypted")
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
	if options.HTTPProtocolIPv6 == "disabled" {
		options.HTTPProtocolIPv6 = "" // It is the default.
	}
	if options.MetadataOptions == (ec2config.MetadataOptions{}) {
		return nil
	}
	return &options.MetadataOptions
}
