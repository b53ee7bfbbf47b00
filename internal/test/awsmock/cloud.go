//go:build e2e

package awsmock

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/providers"
)

// What every Cloud has.
const (
	Region  = "us-east-1"
	ZoneA   = Region + "a"
	ZoneB   = Region + "b"
	Cluster = "demo"
	// ClusterTag marks the cluster's instances and groups, and its subnets and security group too.
	ClusterTag = "kubernetes.io/cluster/" + Cluster
)

// Cloud is one account, with an EKS cluster and a subnet in each of two zones.
// Its own clients and methods go round the proxy, and so meet no faults.
type Cloud struct {
	EC2           *ec2.Client
	Subnets       map[string]string // by zone
	SecurityGroup string
	// InstanceTypes are all that the region seems to have. Nil shows all of moto's, slowly.
	InstanceTypes []string

	t           testing.TB
	autoScaling *autoscaling.Client
	sqs         *sqs.Client
	vpc         string
	account     account
	proxy       *httptest.Server

	// mu guards the proxy's state, and is held for the whole of a call but for SQS's.
	mu     sync.Mutex
	calls  map[string]int
	faults []*Fault
	ec2State
	groupState
	settingsState
	accessState
	shiftState
}

// NewCloud makes a fresh account.
func (m *Moto) NewCloud(t testing.TB) *Cloud {
	t.Helper()
	c := &Cloud{
		Subnets:       map[string]string{},
		InstanceTypes: []string{"m5.large", "m5.xlarge", "m6g.large", "g5.xlarge"},
		t:             t,
		account:       account{moto: m, id: fmt.Sprintf("%012d", m.accounts.Add(1)), changed: make(chan struct{}, 1)},
		calls:         map[string]int{},
		ec2State:      newEC2State(),
		groupState:    newGroupState(),
		settingsState: newSettingsState(),
	}
	direct := c.direct()
	c.EC2, c.autoScaling, c.sqs = ec2.NewFromConfig(direct), autoscaling.NewFromConfig(direct), sqs.NewFromConfig(direct)
	c.proxy = httptest.NewServer(c)
	t.Cleanup(func() {
		c.proxy.CloseClientConnections()
		c.proxy.Close()
	})

	vpc, err := c.EC2.CreateVpc(t.Context(), &ec2.CreateVpcInput{CidrBlock: aws.String("10.0.0.0/16")})
	require.NoError(t, err)
	c.vpc = *vpc.Vpc.VpcId
	for i, zone := range []string{ZoneA, ZoneB} {
		c.Subnets[zone] = c.AddSubnet(zone, i)
	}
	c.SecurityGroup = c.AddSecurityGroup("nodes")
	_, err = eks.NewFromConfig(direct).CreateCluster(t.Context(), &eks.CreateClusterInput{
		Name: aws.String(Cluster), Version: aws.String("1.35"), RoleArn: aws.String("arn:aws:iam::" + c.account.id + ":role/cluster"),
		ResourcesVpcConfig: &ekstypes.VpcConfigRequest{SubnetIds: []string{c.Subnets[ZoneA], c.Subnets[ZoneB]}},
	})
	require.NoError(t, err)
	return c
}

func (c *Cloud) locked(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func config(endpoint string) aws.Config {
	return aws.Config{Region: Region, BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}
}

// Config is for the provider under test. It retries as the SDK does, without the pauses.
func (c *Cloud) Config() *aws.Config {
	cfg := config(c.proxy.URL)
	cfg.Retryer = func() aws.Retryer {
		return retry.NewStandard(func(o *retry.StandardOptions) {
			o.RateLimiter = ratelimit.None
			o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
		})
	}
	return &cfg
}

// Env is for a process under test. It shuts out the real AWS and any real profile.
func (c *Cloud) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + c.proxy.URL, "AWS_REGION=" + Region, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_SESSION_TOKEN=", "AWS_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// PoolConfig is a providerConfig for ec2 that suits the Cloud, after edits.
func (c *Cloud) PoolConfig(edits ...func(*ec2config.Config)) json.RawMessage {
	selectors := func() []ec2config.Selector { return []ec2config.Selector{{Tags: map[string]string{ClusterTag: "*"}}} }
	config := ec2config.Config{Subnets: selectors(), SecurityGroups: selectors(), InstanceProfile: "nodes", Image: ec2config.Image{Alias: "al2023@latest"}}
	for _, edit := range edits {
		edit(&config)
	}
	data, err := json.Marshal(config)
	require.NoError(c.t, err)
	return data
}

func tagged(resource types.ResourceType, tags map[string]string) []types.TagSpecification {
	spec := types.TagSpecification{ResourceType: resource}
	for key, value := range tags {
		spec.Tags = append(spec.Tags, types.Tag{Key: &key, Value: &value})
	}
	return []types.TagSpecification{spec}
}

// AddSecurityGroup makes a group that PoolConfig selects.
func (c *Cloud) AddSecurityGroup(name string) string {
	group, err := c.EC2.CreateSecurityGroup(c.t.Context(), &ec2.CreateSecurityGroupInput{
		GroupName: &name, Description: &name, VpcId: &c.vpc,
		TagSpecifications: tagged(types.ResourceTypeSecurityGroup, map[string]string{ClusterTag: "owned"}),
	})
	require.NoError(c.t, err)
	return *group.GroupId
}

// AddInstance runs an instance that joins no cluster by itself.
func (c *Cloud) AddInstance(tags map[string]string) providers.Node {
	reply, err := c.EC2.RunInstances(c.t.Context(), &ec2.RunInstancesInput{
		ImageId: aws.String(imageID("by hand")), InstanceType: types.InstanceTypeM5Large, MinCount: aws.Int32(1), MaxCount: aws.Int32(1),
		SubnetId: aws.String(c.Subnets[ZoneA]), TagSpecifications: tagged(types.ResourceTypeInstance, tags),
	})
	require.NoError(c.t, err)
	return NodeOf(reply.Instances[0])
}

// AddForeign runs an instance that another cluster's Tenure launched for a pool.
func (c *Cloud) AddForeign(pool string) providers.Node {
	return c.AddInstance(map[string]string{ClusterTag + "-2": "owned", "tenure.sh/pool": pool, "tenure.sh/launch-token": "theirs"})
}

// NodeOf is the node of an instance, as a provider sees it.
func NodeOf(instance types.Instance) providers.Node {
	return providers.Node{Name: *instance.InstanceId, ProviderID: fmt.Sprintf("aws:///%s/%s", *instance.Placement.AvailabilityZone, *instance.InstanceId)}
}

// Instances lists every instance that the account has ever had.
func (c *Cloud) Instances() []types.Instance {
	instances, err := c.describe(c.t.Context())
	require.NoError(c.t, err)
	return instances
}

// Live lists the instances that have not been terminated.
func (c *Cloud) Live() []types.Instance {
	var live []types.Instance
	for _, instance := range c.Instances() {
		if instance.State.Name != types.InstanceStateNameTerminated {
			live = append(live, instance)
		}
	}
	return live
}

// Lose terminates an instance as EC2 itself might.
func (c *Cloud) Lose(instanceID string) {
	_, err := c.EC2.TerminateInstances(c.t.Context(), &ec2.TerminateInstancesInput{InstanceIds: []string{instanceID}})
	require.NoError(c.t, err)
	c.account.touch()
}
