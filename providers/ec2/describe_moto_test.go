//go:build e2e

package ec2

import (
	"fmt"
	"path"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

var describeStories = []story{
	{"OffersEachTypeInEachSubnetsZone", func(t *testing.T, w *world) {
		description := w.describe()
		assert.Empty(t, description.Warnings)
		assert.Len(t, description.Offerings, 4*2*2)
		assert.Equal(t, providers.LeastAllocated, description.Scoring)
		onDemand, spot := w.offering(description, largeInA), w.offering(description, spotInA)
		assert.Equal(t, []float64{0.11, 0.055}, []float64{onDemand.Price, spot.Price})
		assert.Equal(t, []bool{false, true}, []bool{onDemand.ByRequest, spot.ByRequest})
		assert.Zero(t, w.Changes(), "tenure plan calls Describe")
	}},
	{"WholeRegionWithBuiltInPrices", func(t *testing.T, w *world) {
		w.InstanceTypes = nil
		w.Inject(awsmock.Fault{Action: "GetProducts", Code: "AccessDeniedException"})
		catalog, err := Catalog(t.Context(), Options{AWS: w.Config()})
		require.NoError(t, err)
		require.Len(t, catalog.Warnings, 1)
		assert.Contains(t, catalog.Warnings[0], "pricing:GetProducts")
		assert.Equal(t, 0.096, w.offering(catalog, largeInA).Price)

		byType := map[string]providers.Offering{}
		for _, offering := range catalog.Offerings {
			byType[offering.InstanceType] = offering
			require.Positive(t, offering.Allocatable.Memory().Sign(), offering.InstanceType)
			require.Contains(t, offering.Labels, "ec2.tenure.sh/instance-generation", offering.InstanceType)
		}
		assert.Greater(t, len(byType), 900)
		assert.NotContains(t, byType, "mac1.metal")
		// These are in the EKS image's own table.
		for name, pods := range map[string]int64{"t3.micro": 4, "m5.large": 29, "c6g.4xlarge": 234, "m5.24xlarge": 737, "p5.48xlarge": 100} {
			allocatable := byType[name].Allocatable
			assert.Equal(t, pods, allocatable.Pods().Value(), name)
		}
		assert.Equal(t, "8", new(byType["p5.48xlarge"].Allocatable[resourceGPU]).String())
		require.Len(t, byType["p5.48xlarge"].Devices, 1)
		gpus := byType["p5.48xlarge"].Devices[0]
		assert.Equal(t, "8 of gpu.nvidia.com with 80Gi, for nvidia.com/gpu", fmt.Sprintf("%d of %s with %s, for %s", gpus.Count, gpus.Driver, gpus.Capacity.Memory(), gpus.Resource))
		assert.Empty(t, byType["g4ad.8xlarge"].Devices)
		assert.Equal(t, "16", new(byType["trn1.32xlarge"].Allocatable[resourceNeuron]).String())
		assert.Equal(t, "1", new(byType["g6f.large"].Allocatable[resourceGPU]).String())
		assert.Equal(t, "2", new(byType["g4ad.8xlarge"].Allocatable["amd.com/gpu"]).String())
		assert.Equal(t, "8", new(byType["dl1.24xlarge"].Allocatable["habana.ai/gaudi"]).String())
		for name, labels := range map[string]map[string]string{
			"m5.large": {
				"cpu-manufacturer": "intel", "cpu-sustained-clock-speed-mhz": "3100", "ebs-bandwidth": "4750", "network-bandwidth": "750",
				"encryption-in-transit-supported": "false", "capability-flex": "false", "nitro-enclaves-supported": "false",
			},
			"m7i-flex.large": {"capability-flex": "true", "encryption-in-transit-supported": "true"},
			"trn1.32xlarge":  {"accelerator-name": "trainium", "accelerator-manufacturer": "aws", "accelerator-count": "16", "network-bandwidth": "800000"},
			"g6f.large":      {"gpu-count": "0"},
		} {
			for label, want := range labels {
				assert.Equal(t, want, byType[name].Labels["karpenter.k8s.aws/instance-"+label], "%s of %s", label, name)
			}
		}
	}},
	{"ImageByIDLimitsTheArchitecture", func(t *testing.T, w *world) {
		image, err := w.EC2.CreateImage(t.Context(), &ec2.CreateImageInput{Name: aws.String("custom"), InstanceId: new(w.AddForeign("images").Name)})
		require.NoError(t, err)
		w.configure(func(c *ec2config.Config) { c.Image = ec2config.Image{ID: *image.ImageId, Family: ec2config.AL2023} })
		offerings := w.describe().Offerings
		assert.Len(t, offerings, 3*2*2)
		for _, offering := range offerings {
			assert.Equal(t, "amd64", offering.Labels[corev1.LabelArchStable])
		}
	}},
	{"MisconfigurationsNameTheRemedy", func(t *testing.T, w *world) {
		for want, edit := range map[string]func(*ec2config.Config){
			`subnets[1] is {"tags":{"typo":"x"}}, which matches nothing`: func(c *ec2config.Config) {
				c.Subnets = append(c.Subnets, ec2config.Selector{Tags: map[string]string{"typo": "x"}})
			},
			`securityGroups[0] is {"id":"sg-00000000"}`: func(c *ec2config.Config) { c.SecurityGroups[0] = ec2config.Selector{ID: "sg-00000000"} },
			`image.alias is "al2023@v20200101"`:         func(c *ec2config.Config) { c.Image.Alias = "al2023@v20200101" },
			`image.id is "ami-00000000"`:                func(c *ec2config.Config) { c.Image = ec2config.Image{ID: "ami-00000000", Family: ec2config.AL2023} },
		} {
			w.configure(edit)
			_, err := w.provider.Describe(t.Context(), w.pool, nil)
			assert.ErrorIs(t, err, providers.ErrMisconfigured)
			assert.ErrorContains(t, err, want)
			_, err = w.provider.Launch(t.Context(), w.request(largeInA))
			assert.ErrorIs(t, err, providers.ErrMisconfigured)
		}
		w.configure()
		for name, want := range map[string]string{"": "give --cluster-name", "typo": `EKS has no cluster "typo" in us-east-1`} {
			_, err := New(Options{ClusterName: name, AWS: w.Config()}).Describe(t.Context(), w.pool, nil)
			assert.ErrorIs(t, err, providers.ErrMisconfigured)
			assert.ErrorContains(t, err, want)
		}
		w.Inject(awsmock.Fault{Action: "DescribeSubnets", Code: "UnauthorizedOperation"})
		_, err := w.provider.Describe(t.Context(), w.pool, nil)
		assert.EqualError(t, err, "misconfigured: ec2:DescribeSubnets: UnauthorizedOperation: injected; give Tenure's IAM role the policies of deploy/aws/cloudformation.yaml")
		assert.Zero(t, w.Changes())
	}},
	{"Drift", func(t *testing.T, w *world) {
		// moto gives a spot instance a security group that nobody asked for, as an account's guard rails may.
		w.launch(w.request(spotInA))
		driftWith := func(edit func(*ec2config.Config)) string {
			w.configure(edit)
			w.describe()
			return w.only().Drift
		}
		same := func(*ec2config.Config) {}
		assert.Empty(t, driftWith(func(c *ec2config.Config) { c.Tags = map[string]string{"team": "shop"} }))
		assert.Empty(t, driftWith(func(c *ec2config.Config) { c.Subnets = []ec2config.Selector{{ID: w.Subnets[awsmock.ZoneA]}} }))
		assert.Contains(t, driftWith(func(c *ec2config.Config) { c.Subnets = []ec2config.Selector{{ID: w.Subnets[awsmock.ZoneB]}} }), "subnet")
		assert.Contains(t, driftWith(func(c *ec2config.Config) { c.UserData = "#!/bin/sh" }), "user data")
		w.AddSecurityGroup("more")
		assert.Contains(t, driftWith(same), "security groups")
		w.ReleaseImages()
		assert.Contains(t, driftWith(same), "image")

		w.Inject(awsmock.Fault{Action: "GetParameters", Code: "ThrottlingException"})
		_, err := w.provider.Describe(t.Context(), w.pool, nil)
		require.ErrorIs(t, err, providers.ErrThrottled)
		assert.Contains(t, w.only().Drift, "image", "a failed look would call the retirement off")
	}},
	{"RealNodesCorrectTheOffering", func(t *testing.T, w *world) {
		memoryAfterANodeWith := func(memory string) string {
			w.describe(providers.Node{ProviderID: w.launch(w.request(largeInA)).ID, Allocatable: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(memory)}})
			allocatable := w.offering(w.describe(), largeInB).Allocatable
			assert.Equal(t, "1930m", allocatable.Cpu().String())
			return allocatable.Memory().String()
		}
		memoryAfterARelease := func() string {
			w.ReleaseImages()
			return new(w.offering(w.describe(), largeInB).Allocatable[corev1.ResourceMemory]).String()
		}
		assert.Equal(t, "7Gi", memoryAfterANodeWith("7Gi"))
		assert.Equal(t, "6903Mi", memoryAfterARelease(), "the new image may keep more")
		assert.Equal(t, "5Gi", memoryAfterANodeWith("5Gi"))
		assert.Equal(t, "5Gi", memoryAfterANodeWith("6Gi"))
		assert.Equal(t, "5Gi", memoryAfterARelease())
		assert.Equal(t, "7Gi", memoryAfterANodeWith("7Gi"))
	}},
	{"StatusChecks", func(t *testing.T, w *world) {
		node := w.AddInstance(map[string]string{awsmock.ClusterTag: "owned"})
		id, now := path.Base(node.ProviderID), time.Now().UTC().Truncate(time.Second)
		w.Impair(id, "systemStatus", now.Add(-time.Hour))
		for range 3 {
			instance := w.only(node)
			assert.Equal(t, []providers.Condition{{
				Type: "EC2SystemReady", Status: corev1.ConditionFalse, Reason: "Impaired",
				Message: "EC2's system status check is failing", Since: now.Add(-time.Hour),
			}}, instance.Conditions)
		}
		assert.Equal(t, 1, w.Calls("DescribeInstanceStatus"))

		w.Inject(awsmock.Fault{Action: "DescribeInstanceStatus", Code: "UnauthorizedOperation"})
		w.restart()
		assert.Equal(t, providers.Running, w.only(node).State)
		assert.Contains(t, w.describe(node).Warnings[0], "ec2:DescribeInstanceStatus")
	}},
	{"ManyInstancesTakeFewCalls", func(t *testing.T, w *world) {
		var nodes []providers.Node
		for range 7 {
			nodes = append(nodes, w.AddInstance(map[string]string{awsmock.ClusterTag: "owned"}))
		}
		calls := func() int {
			before := w.Calls("DescribeInstances")
			instances, err := w.provider.Instances(t.Context(), w.pool, nodes)
			require.NoError(t, err)
			assert.Len(t, instances, 7)
			return w.Calls("DescribeInstances") - before
		}
		assert.LessOrEqual(t, calls(), 3, "one by tag, one by ID, and one for a second page")
		for _, node := range nodes {
			w.Unlist(path.Base(node.ProviderID))
		}
		assert.LessOrEqual(t, calls(), 4, "one more names all that the listing lacks")
		for i := range 250 {
			nodes = append(nodes, providers.Node{ProviderID: awsapi.ProviderID(awsmock.ZoneA, "i-"+hashOf(i)[:17])})
		}
		_, err := w.provider.Instances(t.Context(), w.pool, nodes)
		require.NoError(t, err)
		assert.Less(t, w.Calls("DescribeInstances"), 70, "unknown IDs are not each asked for at every poll")
	}},
	{"WarnsOfNodesThatItCannotManage", func(t *testing.T, w *world) {
		member := w.AddGroup(awsmock.Group{Name: "web", Size: 1, Max: 2})[0]
		warnings := w.describe(member, w.AddForeign("general"), providers.Node{Name: "metal", ProviderID: "kind://x"}).Warnings
		require.Len(t, warnings, 3)
		assert.Contains(t, warnings[0], "no EC2 instance stands behind metal")
		assert.Contains(t, warnings[1], "kubernetes.io/cluster/demo=owned is missing")
		assert.Contains(t, warnings[2], "provider autoscaling")
	}},
}
