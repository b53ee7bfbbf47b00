package ec2config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
)

// Path is where a Config stands in a TenurePool.
const Path = "spec.providerConfig"

// EC2's own limits, less what Tenure adds to a launch.
const (
	maxSelectors = 20
	maxTags      = 40
	maxTagKey    = 128
	maxTagValue  = 256
	maxDiskGiB   = 64 << 10
	maxUserData  = 12 << 10
)

const maxPods = 10000

var (
	rolePattern    = regexp.MustCompile(`^(arn:[a-z-]+:iam::\d{12}:role/)?([\w+=,.@/-]*/)?[\w+=,.@-]{1,64}$`)
	profilePattern = regexp.MustCompile(`^(arn:[a-z-]+:iam::\d{12}:instance-profile/\S+|[\w+=,.@-]{1,128})$`)
	devicePattern  = regexp.MustCompile(`^(/dev/)?(xvd|sd)[a-z]{1,2}\d*$`)
	idPattern      = regexp.MustCompile(`^([a-z]+)-[0-9a-f]{8,17}$`)

	diskTypes           = []string{"gp3", "gp2", "io1", "io2", "st1", "sc1", "standard"}
	reservedTagPrefixes = []string{"aws:", "tenure.sh/", "kubernetes.io/cluster/"}
	// Karpenter terminates an instance that has its tags and no NodeClaim.
	karpentersTags = []string{"karpenter.sh/nodepool", "karpenter.sh/nodeclaim", "karpenter.sh/provisioner-name", "karpenter.sh/managed-by"}
)

// Parse reads a pool's providerConfig strictly, and validates it.
func Parse(data []byte) (Config, error) {
	var config Config
	if err := textfile.DecodeStrictAt(Path, data, &config); err != nil {
		return Config{}, err
	}
	return config, config.Validate()
}

// Validate names every fault that shows without asking AWS.
func (c Config) Validate() error {
	var found faults
	found.selectors("subnets", "subnet", c.Subnets)
	found.selectors("securityGroups", "sg", c.SecurityGroups)
	found.reservations(c.CapacityReservations)
	found.identity(c.Role, c.InstanceProfile)
	found.image(c.Image)
	found.disks(c.Disks)
	found.tags(c.Tags)
	if len(c.UserData) > maxUserData {
		found.add("userData", "is %d bytes: at most %d fit beside what joins the cluster; have it download the rest", len(c.UserData), maxUserData)
	}
	if options := c.MetadataOptions; options != nil {
		if !slices.Contains([]string{"", "required", "optional"}, options.HTTPTokens) {
			found.add("metadataOptions.httpTokens", "is %q: use required or optional", options.HTTPTokens)
		}
		found.between("metadataOptions.httpPutResponseHopLimit", options.HTTPPutResponseHopLimit, 1, 64)
		if !slices.Contains([]string{"", "enabled", "disabled"}, options.HTTPProtocolIPv6) {
			found.add("metadataOptions.httpProtocolIPv6", "is %q: use enabled or disabled", options.HTTPProtocolIPv6)
		}
	}
	found.between("maxPods", c.MaxPods, 1, maxPods)
	found.between("podNetwork.reservedInterfaces", &c.PodNetwork.ReservedInterfaces, 0, 14)
	found.kubelet(c.Kubelet)
	if c.InstanceStorePolicy != "" && c.InstanceStorePolicy != RAID0 {
		found.add("instanceStorePolicy", "is %.40q: use %s, or leave it out", c.InstanceStorePolicy, RAID0)
	} else if c.InstanceStorePolicy == RAID0 && c.Image.IsBottlerocketBefore("1.22.0") {
		found.add("instanceStorePolicy", "is set, but %s cannot use local disks: use bottlerocket@v1.22.0 or later", c.Image.Alias)
	}
	return badinput.Mark(errors.Join(found...))
}

type faults []error

func (f *faults) add(field, format string, args ...any) {
	*f = append(*f, fmt.Errorf("%s.%s %s", Path, field, fmt.Sprintf(format, args...)))
}

func (f *faults) between(field string, value *int32, least, most int32) {
	if value != nil && (*value < least || *value > most) {
		f.add(field, "is %d: use %d to %d", *value, least, most)
	}
}

func (f *faults) id(field, value, prefix string) {
	if match := idPattern.FindStringSubmatch(value); match == nil || match[1] != prefix {
		f.add(field, "is %q: give an ID like %s-0123456789abcdef0", value, prefix)
	}
}

func (f *faults) selectors(field, idPrefix string, selectors []Selector) {
	if len(selectors) == 0 || len(selectors) > maxSelectors {
		f.add(field, "has %d selectors: give 1 to %d, each like {tags: {KEY: VALUE}} or {id: %s-…}", len(selectors), maxSelectors, idPrefix)
		return
	}
	for i, selector := range selectors {
		field := fmt.Sprintf("%s[%d]", field, i)
		switch {
		case idPrefix == "subnet" && selector.Name != "":
			f.add(field+".name", "is set, but a subnet's name is a tag: use {tags: {Name: %.60q}}", selector.Name)
		case !exactlyOne(selector.ID != "", len(selector.Tags) > 0 || selector.Name != ""):
			f.add(field, "must have either id or tags")
		default:
			f.selector(field, idPrefix, selector)
		}
	}
}

func (f *faults) selector(field, idPrefix string, selector Selector) {
	if selector.ID != "" {
		f.id(field+".id", selector.ID, idPrefix)
	}
	if _, hasEmptyKey := selector.Tags[""]; hasEmptyKey {
		f.add(field+".tags", "has an empty key: name the tag")
	}
}

func exactlyOne(given ...bool) bool {
	first := slices.Index(given, true)
	return first >= 0 && !slices.Contains(given[first+1:], true)
}

func (f *faults) identity(role, profile string) {
	switch {
	case !exactlyOne(role != "", profile != ""):
		f.add("role", "or else %s.instanceProfile must be set: give the nodes' IAM role, or an instance profile that holds it, but not both", Path)
	case role != "" && !rolePattern.MatchString(role):
		f.add("role", "is %.100q: give the name or ARN of the nodes' IAM role", role)
	case profile != "" && !profilePattern.MatchString(profile):
		f.add("instanceProfile", "is %q: give the name or ARN of the nodes' instance profile (not of its role), or use role", profile)
	}
}

func (f *faults) disks(disks []Disk) {
	seen := map[string]bool{}
	for i, disk := range disks {
		field := fmt.Sprintf("disks[%d]", i)
		if !devicePattern.MatchString(disk.Device) || seen[disk.Device] {
			f.add(field+".device", "is %q: give each disk a device of its own, such as /dev/xvda", disk.Device)
		}
		seen[disk.Device] = true
		if disk.Size.CmpInt64(1e9) < 0 || disk.Size.CmpInt64(maxDiskGiB<<30) > 0 {
			f.add(field+".size", "is %s: give 1Gi to 64Ti with its unit, such as 50Gi", disk.Size.String())
		}
		kind := disk.TypeOrDefault()
		provisioned := kind == "io1" || kind == "io2"
		switch {
		case !slices.Contains(diskTypes, kind):
			f.add(field+".type", "is %q: use one of %s", kind, strings.Join(diskTypes, ", "))
		case provisioned && disk.IOPS == nil:
			f.add(field+".iops", "is missing: %s needs it", kind)
		case disk.IOPS != nil && !provisioned && kind != "gp3":
			f.add(field+".iops", "is set, but %s takes none: use gp3, io1 or io2", kind)
		case disk.Throughput != nil && kind != "gp3":
			f.add(field+".throughput", "is set, but %s takes none: use gp3", kind)
		}
		f.between(field+".iops", disk.IOPS, 100, 256000)
		f.between(field+".throughput", disk.Throughput, 125, 2000)
		if disk.KMSKeyID != "" && !disk.IsEncrypted() {
			f.add(field+".kmsKeyID", "is set, but encrypted is false: remove one of them")
		}
		if disk.SnapshotID != "" {
			f.id(field+".snapshotID", disk.SnapshotID, "snap")
		}
	}
}

func (f *faults) tags(tags map[string]string) {
	if len(tags) > maxTags {
		f.add("tags", "has %d tags: give at most %d", len(tags), maxTags)
		return
	}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if key == "" || utf8.RuneCountInString(key) > maxTagKey || utf8.RuneCountInString(tags[key]) > maxTagValue {
			f.add("tags", "has %.40q: a key takes 1 to %d characters, and a value at most %d", key, maxTagKey, maxTagValue)
		}
		if IsReservedTag(key) {
			f.add("tags", "has %q: keys such as this say who owns an instance; remove it", key)
		}
	}
}

// IsReservedTag reports whether a tag is not for a pool to set.
func IsReservedTag(key string) bool {
	key = strings.ToLower(key)
	return slices.Contains(karpentersTags, key) || slices.ContainsFunc(reservedTagPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}
