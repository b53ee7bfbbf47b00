package ec2

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/internal/ec2config"
)

func configOf(t *testing.T, fields string) (config ec2config.Config) {
	require.NoError(t, yaml.UnmarshalStrict([]byte(fields), &config))
	return config
}

func TestAllocatableOfAnM5dLarge(t *testing.T) {
	type amounts = map[corev1.ResourceName]string
	kind := instanceType{platform: platform{arch: archAMD64}, cpus: 2, memoryMiB: 8192, interfaces: 3, addresses: 10, localGB: 75}
	for fields, want := range map[string]amounts{
		// 8192 less 7.5% is 7577; less 255, 11 for each pod and 100 for eviction.
		``: {"cpu": "1930m", "memory": "6903Mi", "pods": "29", "ephemeral-storage": "16998Mi"},
		// AL2023 reserves by the interfaces, and Bottlerocket by the pod limit.
		`maxPods: 110`: {"memory": "6903Mi", "pods": "110"},
		`{maxPods: 110, image: {family: Bottlerocket}}`:                               {"memory": "6012Mi", "pods": "110"},
		`{maxPods: 10, image: {family: Bottlerocket}}`:                                {"memory": "7112Mi", "pods": "10"},
		`kubelet: {kubeReserved: {memory: 1Gi}}`:                                      {"cpu": "1930m", "memory": "6453Mi"},
		`kubelet: {systemReserved: {cpu: 100m, memory: 1Gi, ephemeral-storage: 2Gi}}`: {"cpu": "1830m", "memory": "5879Mi", "ephemeral-storage": "14950Mi"},
		`kubelet: {evictionHard: {memory.available: 10%, nodefs.available: 1Gi}}`:     {"memory": "6245Mi", "ephemeral-storage": "18022Mi"},
		`kubelet: {evictionSoft: {memory.available: 10%}}`:                            {"memory": "6903Mi"},
		`kubelet: {kubeReserved: {cpu: 3, memory: 1Ti}}`:                              {"cpu": "0", "memory": "0"},
		// 75 GB is 71,525 MiB.
		`instanceStorePolicy: RAID0`: {"ephemeral-storage": "61918Mi"},
	} {
		config := configOf(t, fields)
		_, disk := config.AllDisks(eksRootDevice)
		got := amounts{}
		for name, amount := range kind.allocatable(config, disk) {
			got[name] = amount.String()
		}
		assert.Subset(t, got, want, fields)
	}
	for cpus, want := range map[int64]int64{1: 60, 2: 70, 4: 80, 8: 90, 96: 310} {
		assert.Equal(t, want, reservedMilliCPU(cpus), cpus)
	}
}

func TestEachTypeHasItsOwnPodLimit(t *testing.T) {
	kinds := []instanceType{
		{name: "t3.nano", cpus: 2, interfaces: 2, addresses: 2, nitro: true},
		{name: "m4.large", cpus: 2, interfaces: 2, addresses: 10},
		{name: "c5.large", cpus: 2, interfaces: 3, addresses: 10, nitro: true},
		{name: "c5.9xlarge", cpus: 36, interfaces: 8, addresses: 30, nitro: true},
	}
	for fields, want := range map[string][]int32{
		``:                                     {4, 20, 29, 234},
		`maxPods: 50`:                          {50, 50, 50, 50},
		`podNetwork: {reservedInterfaces: 1}`:  {3, 11, 20, 205},
		`podNetwork: {reservedInterfaces: 2}`:  {0, 0, 11, 176},
		`podNetwork: {prefixDelegation: true}`: {34, 20, 110, 250},
		`{podNetwork: {prefixDelegation: true, reservedInterfaces: 1}, maxPods: 300}`: {18, 11, 290, 300},
		`kubelet: {podsPerCore: 6}`: {4, 12, 12, 216},
	} {
		for i, kind := range kinds {
			assert.Equal(t, want[i], kind.maxPods(configOf(t, fields)), "%s with %s", kind.name, fields)
		}
	}
}

func TestEverySettingThatIsFixedAtLaunchDrifts(t *testing.T) {
	seen := map[string]string{}
	for _, fields := range []string{
		``, `role: nodes`, `instanceProfile: nodes`, `podNetwork: {prefixDelegation: true}`, `kubelet: {cpuCFSQuota: false}`, `instanceStorePolicy: RAID0`,
		`detailedMonitoring: true`, `associatePublicIPAddress: false`, `metadataOptions: {}`, `metadataOptions: {httpProtocolIPv6: enabled}`,
	} {
		hash := configHash(configOf(t, fields))
		assert.NotContains(t, seen, hash, fields)
		seen[hash] = fields
	}
	assert.Equal(t, `role: nodes`, seen[configHash(configOf(t, `role: arn:aws:iam::111122223333:role/nodes`))])
	assert.Equal(t, configHash(ec2config.Config{}), configHash(configOf(t, `{kubelet: {}, podNetwork: {}, detailedMonitoring: false}`)))
}

func TestTheNewestImageThatIsNotDeprecatedWins(t *testing.T) {
	made := func(id string, arch types.ArchitectureValues, month, deprecated string) types.Image {
		return types.Image{ImageId: &id, Architecture: arch, CreationDate: aws.String("2026-" + month + "-01T00:00:00.000Z"), DeprecationTime: &deprecated}
	}
	const past, future = "2026-05-01T00:00:00.000Z", "2027-01-01T00:00:00.000Z"
	matches := []types.Image{
		made("old", archAMD64, "01", ""), made("twin-a", archAMD64, "02", ""), made("twin-b", archAMD64, "02", future), made("withdrawn", archAMD64, "03", past),
		made("arm-old", archARM64, "01", past), made("arm", archARM64, "02", past),
	}
	for range 2 {
		images := bestImages(slices.Clone(matches), time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC))
		assert.Equal(t, "twin-b", images[platform{archAMD64, variantNvidia}].id)
		assert.Equal(t, "arm", images[platform{archARM64, variantStandard}].id)
		slices.Reverse(matches)
	}
}
