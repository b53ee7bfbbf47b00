package ec2config

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/internal/badinput"
)

// parseWith parses a valid config in which the YAML's fields have been replaced.
func parseWith(t *testing.T, changes string) (Config, error) {
	var fields, changed map[string]json.RawMessage
	require.NoError(t, yaml.Unmarshal([]byte(`{subnets: [{tags: {a: b}}], securityGroups: [{id: sg-01234567}], instanceProfile: nodes, image: {alias: al2023@latest}}`), &fields))
	require.NoError(t, yaml.Unmarshal([]byte(changes), &changed))
	maps.Copy(fields, changed)
	data, err := json.Marshal(fields)
	require.NoError(t, err)
	return Parse(data)
}

func TestFaultsNameTheFieldAndTheRemedy(t *testing.T) {
	for changes, want := range map[string]string{
		`subnet: []`:                     `subnets`,
		`subnets: [{}]`:                  "subnets[0] must have either id or tags",
		`subnets: [{tags: {}}]`:          "subnets[0] must have either id or tags",
		`subnets: [{id: sg-01234567}]`:   `subnets[0].id is "sg-01234567": give an ID like subnet-`,
		`securityGroups: [{id: "sg-*"}]`: `securityGroups[0].id is "sg-*"`,
		`instanceProfile: arn:aws:iam::123456789012:role/nodes`:                                       "not of its role",
		`capacityReservations: [{id: cr-01234567, ownerID: "123456789012"}]`:                          "capacityReservations[0] must have either id, or one or both of tags and ownerID",
		`capacityReservations: [{ownerID: self}]`:                                                     "give an account ID of 12 digits",
		`capacityReservations: [{id: mine}]`:                                                          "give an ID like cr-",
		`image: {alias: al2@latest}`:                                                                  "use al2023@latest",
		`image: {alias: al2023}`:                                                                      "use al2023@latest",
		`image: {id: ami-01234567}`:                                                                   "use AL2023 or Bottlerocket",
		`disks: [{device: /dev/xvda, size: 50}]`:                                                      "disks[0].size is 50: give 1Gi to 64Ti with its unit",
		`disks: [{device: /dev/xvda, size: 1e30}]`:                                                    "disks[0].size",
		`disks: [{device: /dev/xvda, size: 50GB}]`:                                                    "disks[0].size",
		`disks: [{device: /dev/xvda, size: 9Gi, type: io2}]`:                                          "disks[0].iops is missing",
		`disks: [{device: /dev/xvdb, size: 9Gi}, {device: /dev/xvdb, size: 9Gi}]`:                     "disks[1].device",
		`tags: {kubernetes.io/cluster/other: owned}`:                                                  "say who owns an instance",
		`tags: {tenure.sh/launch-token: x}`:                                                           "say who owns an instance",
		`metadataOptions: {httpTokens: "no"}`:                                                         "use required or optional",
		`tags: {karpenter.sh/nodepool: x}`:                                                            "say who owns an instance",
		`role: nodes`:                                                                                 "but not both",
		`{instanceProfile: "", role: "arn:aws:iam::123456789012:instance-profile/nodes"}`:             "name or ARN of the nodes' IAM role",
		`subnets: [{name: private}]`:                                                                  `use {tags: {Name: "private"}}`,
		`image: {selectors: [{name: web}]}`:                                                           "use AL2023 or Bottlerocket",
		`image: {alias: al2023@latest, selectors: [{name: web}]}`:                                     "must have either alias",
		`image: {family: AL2023, selectors: [{owners: [self]}]}`:                                      "selectors[0] must have either id, ssmParameter",
		`image: {family: AL2023, selectors: [{name: web, owners: ["*"]}]}`:                            "give an account ID",
		`image: {family: AL2023, selectors: [{id: ami-01234567, owners: [self]}]}`:                    "owners narrows only a search",
		`image: {family: AL2023, selectors: [{ssmParameter: "a b"}]}`:                                 "give a parameter's name",
		`instanceStorePolicy: raid0`:                                                                  "use RAID0",
		`{instanceStorePolicy: RAID0, image: {alias: bottlerocket@v1.21.1}}`:                          "v1.22.0 or later",
		`podNetwork: {reservedInterfaces: -1}`:                                                        "use 0 to 14",
		`metadataOptions: {httpProtocolIPv6: "true"}`:                                                 "use enabled or disabled",
		`kubelet: {kubeReserved: {ram: 1Gi}}`:                                                         "use cpu, memory",
		`kubelet: {systemReserved: {memory: -1Gi}}`:                                                   "systemReserved.memory is -1Gi",
		`kubelet: {systemReserved: {memory: 1GB}}`:                                                    "systemReserved.memory",
		`kubelet: {evictionHard: {memory: 5%}}`:                                                       "use one of memory.available",
		`kubelet: {evictionHard: {memory.available: 105%}}`:                                           "or a percentage",
		`kubelet: {evictionSoft: {memory.available: 5%}}`:                                             "give each soft threshold a period",
		`kubelet: {evictionSoft: {pid.available: 5%}, evictionSoftGracePeriod: {pid.available: "5"}}`: "such as 1m30s",
		`kubelet: {imageGCHighThresholdPercent: 70}`:                                                  "make the first lower",
		`kubelet: {clusterDNS: [kube-dns]}`:                                                           "give an IP address",
		`maxPods: 0`:                                                                                  "maxPods is 0: use 1 to",
		`userData: ` + strings.Repeat("x", 13<<10):                                                    "userData is 13312 bytes",
	} {
		_, err := parseWith(t, changes)
		assert.ErrorContains(t, err, want, "%.60s", changes)
		assert.ErrorContains(t, err, Path, "%.60s", changes)
		assert.True(t, badinput.Is(err), "%.60s", changes)
	}
}

func TestEmptyConfigNamesAllThatIsRequired(t *testing.T) {
	_, err := Parse(nil)
	for _, field := range []string{"subnets", "securityGroups", "role", "instanceProfile", "image"} {
		assert.ErrorContains(t, err, Path+"."+field)
	}
}

func TestARoleIsKnownByItsName(t *testing.T) {
	for _, role := range []string{"nodes", "eks/nodes", "arn:aws-cn:iam::123456789012:role/eks/prod/nodes"} {
		config, err := parseWith(t, `{instanceProfile: "", tags: {karpenter.sh/discovery: demo}, role: "`+role+`"}`)
		require.NoError(t, err)
		assert.Equal(t, "nodes", config.RoleName())
	}
}

func TestDisksKeepTheDefaultsThatTheyDoNotReplace(t *testing.T) {
	for _, test := range []struct {
		changes string
		all     map[string]int32
		pods    string
	}{
		{`disks: [{device: /dev/xvdf, size: 100G}]`, map[string]int32{"/dev/xvda": 20, "/dev/xvdf": 94}, "/dev/xvda"},
		{`{image: {alias: bottlerocket@v1.52.0}, disks: [{device: /dev/xvdb, size: 1Ti}]}`, map[string]int32{"/dev/xvda": 4, "/dev/xvdb": 1024}, "/dev/xvdb"},
	} {
		config, err := parseWith(t, test.changes)
		require.NoError(t, err)
		all, pods := config.AllDisks("/dev/xvda")
		sizes := map[string]int32{}
		for _, disk := range all {
			sizes[disk.Device] = disk.GiB()
			assert.True(t, disk.IsEncrypted())
		}
		assert.Equal(t, test.all, sizes)
		assert.Equal(t, test.pods, pods.Device)
		assert.Equal(t, test.all[test.pods], pods.GiB())
	}
}
