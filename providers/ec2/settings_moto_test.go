//go:build e2e

package ec2

import (
	"encoding/base64"
	"net/url"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// set gives the pool the usual config, with the fields of the YAML on top.
func (w *world) set(fields string) {
	w.configure(func(c *ec2config.Config) { require.NoError(w.t, yaml.UnmarshalStrict([]byte(fields), c)) })
}

// launchTemplate launches, and gives what was asked of CreateLaunchTemplate, and its user data.
func (w *world) launchTemplate(choice providers.Choice) (field func(string) string, userData string) {
	w.launch(w.request(choice))
	request := w.LastRequest("CreateLaunchTemplate")
	field = func(name string) string { return request.Get("LaunchTemplateData." + name) }
	text, err := base64.StdEncoding.DecodeString(field("UserData"))
	require.NoError(w.t, err)
	return field, string(text)
}

func (w *world) addImage(name string, arch types.ArchitectureValues, tags map[string]string) string {
	image, err := w.EC2.CreateImage(w.t.Context(), &ec2.CreateImageInput{Name: &name, InstanceId: new(w.AddForeign("images").Name)})
	require.NoError(w.t, err)
	w.SetArchitecture(*image.ImageId, string(arch))
	if tags != nil {
		_, err = w.EC2.CreateTags(w.t.Context(), &ec2.CreateTagsInput{Resources: []string{*image.ImageId}, Tags: tagList(tags)})
		require.NoError(w.t, err)
	}
	return *image.ImageId
}

func (w *world) misconfigured(want string) error {
	w.t.Helper()
	_, err := w.provider.Launch(w.t.Context(), w.request(largeInA))
	assert.ErrorIs(w.t, err, providers.ErrMisconfigured)
	assert.ErrorContains(w.t, err, want)
	return err
}

var armInA = providers.Choice{InstanceType: "m6g.large", Zone: awsmock.ZoneA, CapacityType: providers.OnDemand}

var settingsStories = []story{
	{"RoleGetsAnInstanceProfile", func(t *testing.T, w *world) {
		w.set(`{instanceProfile: "", role: "arn:aws:iam::111122223333:role/eks/nodes"}`)
		w.describe()
		require.Zero(t, w.Changes(), "tenure plan makes no profile")
		_ = w.misconfigured(`role is "nodes", which IAM would not put in an instance profile`)

		client := iam.NewFromConfig(*w.Config())
		_, err := client.CreateRole(t.Context(), &iam.CreateRoleInput{RoleName: aws.String("nodes"), Path: aws.String("/eks/"), AssumeRolePolicyDocument: aws.String("{}")})
		require.NoError(t, err)
		w.Inject(awsmock.Fault{Action: "AddRoleToInstanceProfile", LoseReply: true, Times: 1})
		w.restart()
		for range 2 {
			_, err = w.provider.Launch(t.Context(), w.request(largeInA))
			require.ErrorIs(t, err, providers.ErrThrottled)
		}
		require.Zero(t, w.Calls("CreateFleet"), "EC2 would refuse so new a profile")

		w.provider.templates.profiles.recent = awsapi.NewMemo[bool](profileDelay) // The delay is over.
		field, _ := w.launchTemplate(largeInA)
		profile, err := client.GetInstanceProfile(t.Context(), &iam.GetInstanceProfileInput{InstanceProfileName: aws.String(field("IamInstanceProfile.Name"))})
		require.NoError(t, err)
		assert.Regexp(t, "^tenure-", *profile.InstanceProfile.InstanceProfileName, "the IAM policy allows no other name")
		assert.Equal(t, "nodes", *profile.InstanceProfile.Roles[0].RoleName)
		assert.Equal(t, awsmock.ClusterTag, w.LastRequest("CreateInstanceProfile").Get("Tags.member.1.Key"))

		w.restart()
		w.pool.Name = "another"
		w.launch(w.request(largeInA))
		assert.Equal(t, 1, w.Calls("CreateInstanceProfile"))
		assert.Empty(t, w.only().Drift)
	}},
	{"ImagesAreFoundByNameTagOrParameter", func(t *testing.T, w *world) {
		intel, arm := w.addImage("web-1", archAMD64, nil), w.addImage("web-arm", archARM64, nil)
		tagged := w.addImage("batch", archAMD64, map[string]string{"stage": "live-eu"})
		for name, value := range map[string]string{"/tenure/images/web": intel, "/tenure/images/password": "hunter2"} {
			_, err := ssm.NewFromConfig(*w.Config()).PutParameter(t.Context(), &ssm.PutParameterInput{Name: &name, Value: &value, Type: "String"})
			require.NoError(t, err)
		}
		pick := func(selectors string) { w.set(`image: {alias: "", family: AL2023, selectors: [` + selectors + `]}`) }
		imageOf := func(choice providers.Choice) string {
			w.restart()
			field, _ := w.launchTemplate(choice)
			return field("ImageId")
		}
		pick(`{name: web-*}`)
		assert.Equal(t, []string{intel, arm}, []string{imageOf(largeInA), imageOf(armInA)})
		assert.Subset(t, w.LastRequest("DescribeImages"), url.Values{"Owner.1": {"self"}, "Owner.2": {"amazon"}, "IncludeDeprecated": {"true"}})
		pick(`{tags: {stage: live-*}}`)
		assert.Equal(t, tagged, imageOf(largeInA))
		assert.Equal(t, "self", w.LastRequest("DescribeImages").Get("Owner.1"))
		pick(`{ssmParameter: /tenure/images/web}, {id: ` + arm + `}`)
		assert.Equal(t, []string{intel, arm}, []string{imageOf(largeInA), imageOf(armInA)})

		pick(`{name: web-*, owners: ["999999999999"]}`)
		_ = w.misconfigured("its owners, which are 999999999999")
		pick(`{name: web-*}, {name: typo}`)
		_ = w.misconfigured(`image.selectors[1] is {"name":"typo"}`)
		pick(`{ssmParameter: /typo}`)
		_ = w.misconfigured("SSM has no such parameter")
		pick(`{ssmParameter: /tenure/images/password}`)
		assert.NotContains(t, w.misconfigured("holds no image's ID").Error(), "hunter2")
		w.Inject(awsmock.Fault{Action: "GetParameters", Code: "AccessDeniedException"})
		_ = w.misconfigured("ImageParameters")
	}},
	{"NewerMatchIsDrift", func(t *testing.T, w *world) {
		w.addImage("web-1", archAMD64, nil)
		w.set(`image: {alias: "", family: AL2023, selectors: [{name: web-*}]}`)
		w.launch(w.request(largeInA))
		assert.Empty(t, w.only().Drift)
		newer := w.addImage("web-2", archAMD64, nil)
		w.describe()
		assert.Contains(t, w.only().Drift, "the pool's is "+newer)
	}},
	{"SettingsReachTheTemplateAndTheOfferings", func(t *testing.T, w *world) {
		w.AddSecurityGroup("other")
		w.configure(func(c *ec2config.Config) {
			*c = configOf(t, `{instanceProfile: nodes, image: {alias: al2023@latest}, subnets: [{tags: {`+awsmock.ClusterTag+`: "sh?r*"}}], securityGroups: [{name: nodes}],
  tags: {karpenter.sh/discovery: demo}, detailedMonitoring: true, associatePublicIPAddress: false, metadataOptions: {httpProtocolIPv6: enabled},
  instanceStorePolicy: RAID0, podNetwork: {reservedInterfaces: 1}, kubelet: {systemReserved: {cpu: 500m}}}`)
		})
		gpu := providers.Choice{InstanceType: "g5.xlarge", Zone: awsmock.ZoneA, CapacityType: providers.OnDemand}
		description := w.describe()
		for choice, want := range map[providers.Choice][3]string{largeInA: {"20", "1430m", "16998Mi"}, gpu: {"44", "3420m", "208784Mi"}} {
			has := w.offering(description, choice).Allocatable
			assert.Equal(t, want, [3]string{has.Pods().String(), has.Cpu().String(), has.StorageEphemeral().String()})
		}
		assert.Equal(t, "true", w.offering(description, gpu).Labels["nvidia.com/gpu.present"])

		field, userData := w.launchTemplate(gpu)
		for name, want := range map[string]string{
			"Monitoring.Enabled": "true", "MetadataOptions.HttpProtocolIpv6": "enabled", "SecurityGroupId.1": "",
			"NetworkInterface.1.AssociatePublicIpAddress": "false", "NetworkInterface.1.DeviceIndex": "0", "NetworkInterface.1.Ipv6AddressCount": "",
			"NetworkInterface.1.SecurityGroupId.1": w.SecurityGroup, "NetworkInterface.1.SecurityGroupId.2": "",
		} {
			assert.Equal(t, want, field(name), name)
		}
		for _, line := range []string{"maxPods: 44", "strategy: RAID0", "cpu: 500m"} {
			assert.Contains(t, userData, line)
		}
		assert.Equal(t, "demo", awsapi.Instance{Instance: w.Live()[0]}.Tag("karpenter.sh/discovery"))
	}},
	{"IPv6ClusterGivesNodesAnAddress", func(t *testing.T, w *world) {
		w.InstanceTypes = []string{"m5.large", "m4.large"}
		w.Inject(awsmock.Fault{Action: "GetProducts", Code: "AccessDeniedException"}) // The built-in prices have both.
		offered := func() (names []string) {
			for _, offering := range w.describe().Offerings {
				names = append(names, offering.Labels[corev1.LabelInstanceTypeStable])
			}
			return names
		}
		w.set(`image: {alias: bottlerocket@latest}`)
		require.Contains(t, offered(), "m4.large")
		w.UseIPv6("fd30:1c53:5f8a::/108")
		assert.NotContains(t, offered(), "m4.large", "it is not on Nitro")

		field, userData := w.launchTemplate(largeInA)
		for name, want := range map[string]string{"Ipv6AddressCount": "1", "PrimaryIpv6": "true", "SecurityGroupId.1": w.SecurityGroup, "AssociatePublicIpAddress": ""} {
			assert.Equal(t, want, field("NetworkInterface.1."+name), name)
		}
		assert.Contains(t, userData, "cluster-dns-ip = 'fd30:1c53:5f8a::a'")
	}},
}
