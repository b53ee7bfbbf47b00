package ec2

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/ec2/internal/userdata"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

const (
	// templateIdle is how long a launch template is kept unused. No instance needs one after its launch.
	templateIdle = time.Hour
	// collectEvery and collectTimeout keep the collection from slowing terminations.
	collectEvery   = 10 * time.Minute
	collectTimeout = 10 * time.Second
)

// template is a launch template, named by a hash of all that it holds. So it
// never needs a second version, and making it twice does no harm.
//
// There is one for each instance type, so that a node has all its labels from
// the moment that it registers.
type template struct {
	Data *types.RequestLaunchTemplateData
	Tags []types.Tag
	// role is set if the instance profile that Data names is Tenure's to make.
	role string
}

func (t template) name() string { return "tenure-" + hashOf(t) }

func (t template) input() *ec2.CreateLaunchTemplateInput {
	return &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: aws.String(t.name()),
		LaunchTemplateData: t.Data,
		TagSpecifications:  []types.TagSpecification{{ResourceType: types.ResourceTypeLaunchTemplate, Tags: t.Tags}},
	}
}

func (s *resolvedConfig) template(kind instanceType, capacityType string, request providers.LaunchRequest, tags map[string]string) (template, error) {
	labels := s.ownLabels(kind, capacityType)
	maps.Copy(labels, request.Labels)
	userData, err := userdata.Render(s.config, userdata.Node{Cluster: s.cluster, Labels: labels, Taints: request.Taints, MaxPods: kind.maxPods(s.config)})
	if err != nil {
		return template{}, awsapi.Misconfigured("%v", err)
	}
	metadata := cmp.Or(s.config.MetadataOptions, &ec2config.MetadataOptions{})
	image := s.images[kind.platform]
	disks, _ := s.config.AllDisks(image.rootDevice)
	data := &types.RequestLaunchTemplateData{
		ImageId:             &image.id,
		IamInstanceProfile:  s.instanceProfile(),
		BlockDeviceMappings: blockDevices(disks),
		UserData:            aws.String(base64.StdEncoding.EncodeToString([]byte(userData))),
		MetadataOptions: &types.LaunchTemplateInstanceMetadataOptionsRequest{
			HttpEndpoint:            types.LaunchTemplateInstanceMetadataEndpointStateEnabled,
			HttpTokens:              types.LaunchTemplateHttpTokensState(cmp.Or(metadata.HTTPTokens, "required")),
			HttpPutResponseHopLimit: cmp.Or(metadata.HTTPPutResponseHopLimit, aws.Int32(1)),
			HttpProtocolIpv6:        types.LaunchTemplateInstanceMetadataProtocolIpv6(metadata.HTTPProtocolIPv6),
			// An account may switch this on by default, and a launch then fails on tags with a slash.
			InstanceMetadataTags: types.LaunchTemplateInstanceMetadataTagsStateDisabled,
		},
	}
	if s.config.DetailedMonitoring {
		data.Monitoring = &types.LaunchTemplatesMonitoringRequest{Enabled: aws.Bool(true)}
	}
	// EC2 takes the security groups in one of the two places, never in both.
	if data.NetworkInterfaces = s.networkInterfaces(); data.NetworkInterfaces == nil {
		data.SecurityGroupIds = s.securityGroups
	}
	return template{Data: data, Tags: tagList(tags), role: s.config.RoleName()}, nil
}

func (s *resolvedConfig) instanceProfile() *types.LaunchTemplateIamInstanceProfileSpecificationRequest {
	switch {
	case s.config.Role != "":
		return &types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: aws.String(s.profileName())}
	case strings.HasPrefix(s.config.InstanceProfile, "arn:"):
		return &types.LaunchTemplateIamInstanceProfileSpecificationRequest{Arn: &s.config.InstanceProfile}
	}
	return &types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: &s.config.InstanceProfile}
}

// networkInterfaces is nil where the subnet's own settings will do.
func (s *resolvedConfig) networkInterfaces() []types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest {
	if s.config.AssociatePublicIPAddress == nil && !s.cluster.IsIPv6() {
		return nil
	}
	primary := types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest{
		DeviceIndex: aws.Int32(0), Groups: s.securityGroups, DeleteOnTermination: aws.Bool(true), AssociatePublicIpAddress: s.config.AssociatePublicIPAddress,
	}
	if s.cluster.IsIPv6() {
		primary.Ipv6AddressCount, primary.PrimaryIpv6 = aws.Int32(1), aws.Bool(true)
	}
	return []types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest{primary}
}

func blockDevices(disks []ec2config.Disk) []types.LaunchTemplateBlockDeviceMappingRequest {
	optional := func(text string) *string {
		if text == "" {
			return nil
		}
		return &text
	}
	var devices []types.LaunchTemplateBlockDeviceMappingRequest
	for _, disk := range disks {
		devices = append(devices, types.LaunchTemplateBlockDeviceMappingRequest{
			DeviceName: &disk.Device,
			Ebs: &types.LaunchTemplateEbsBlockDeviceRequest{
				VolumeSize: aws.Int32(disk.GiB()), VolumeType: types.VolumeType(disk.TypeOrDefault()), Iops: disk.IOPS, Throughput: disk.Throughput,
				Encrypted: aws.Bool(disk.IsEncrypted()), KmsKeyId: optional(disk.KMSKeyID), SnapshotId: optional(disk.SnapshotID),
				DeleteOnTermination: aws.Bool(true),
			},
		})
	}
	return devices
}

func tagList(tags map[string]string) []types.Tag {
	var list []types.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, types.Tag{Key: &key, Value: aws.String(tags[key])})
	}
	return list
}

// templates makes launch templates, and deletes the cluster's idle ones.
type templates struct {
	session  *awsapi.Session
	profiles *profiles
	mu       sync.Mutex
	// inUse is by name. Its Cached makes concurrent launches share one call.
	inUse     awsapi.Memo[*awsapi.Cached[bool]]
	collected time.Time
}

func newTemplates(session *awsapi.Session) *templates {
	return &templates{session: session, profiles: newProfiles(session), inUse: awsapi.NewMemo[*awsapi.Cached[bool]](templateIdle)}
}

func (t *templates) ensure(ctx context.Context, clients *awsapi.Clients, wanted template) error {
	if wanted.role != "" {
		if err := t.profiles.ensure(ctx, clients, *wanted.Data.IamInstanceProfile.Name, wanted.role); err != nil {
			return err
		}
	}
	name := wanted.name()
	t.mu.Lock()
	made, ok := t.inUse.Get(name)
	if !ok {
		made = &awsapi.Cached[bool]{}
	}
	t.inUse.Set(name, made)
	t.mu.Unlock()

	_, err := made.Get(ctx, 24*time.Hour, 0, func(ctx context.Context) (bool, error) {
		_, err := clients.EC2.CreateLaunchTemplate(ctx, wanted.input())
		if err = awsapi.Explain(err); awsapi.Code(err) == "InvalidLaunchTemplateName.AlreadyExistsException" {
			return true, nil
		}
		return true, err
	})
	return err
}

// forget is for a template that EC2 says is missing.
func (t *templates) forget(name string) { t.inUse.Delete(name) }

// collect deletes idle templates, now and then. It follows a termination because
// then Tenure is sure to be the leader, and enforcing: Describe also serves `tenure plan`.
func (t *templates) collect(ctx context.Context) {
	t.mu.Lock()
	due := time.Since(t.collected) >= collectEvery
	if due {
		t.collected = time.Now()
	}
	t.mu.Unlock()
	if !due {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	if err := t.deleteIdle(ctx); err != nil {
		t.session.Log.WarnContext(ctx, "idle launch templates are left for next time", "error", err)
	}
}

func (t *templates) deleteIdle(ctx context.Context) error {
	clients, err := t.session.Clients(ctx)
	if err != nil {
		return err
	}
	paginator := ec2.NewDescribeLaunchTemplatesPaginator(clients.EC2, &ec2.DescribeLaunchTemplatesInput{
		Filters: []types.Filter{awsapi.Filter("tag:"+t.session.ClusterTag(), awsapi.Owned), awsapi.Filter("tag-key", poolTag)},
	})
	all, err := awsapi.Pages(ctx, paginator, func(page *ec2.DescribeLaunchTemplatesOutput) []types.LaunchTemplate { return page.LaunchTemplates })
	if err != nil {
		return err
	}
	for _, found := range all {
		name := aws.ToString(found.LaunchTemplateName)
		if !strings.HasPrefix(name, "tenure-") || t.inUse.Has(name) || time.Since(aws.ToTime(found.CreateTime)) < templateIdle {
			continue
		}
		if _, err := clients.EC2.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateName: &name}); err != nil {
			return awsapi.Explain(err)
		}
	}
	return nil
}
