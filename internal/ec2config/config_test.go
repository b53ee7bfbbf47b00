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
		`instanceProfile: arn:aws:iam::123456789012:role/nodes`:                   "not of its role",
		`image: {alias: al2@latest}`:                                              "use al2023@latest",
		`image: {alias: al2023}`:                                                  "use al2023@latest",
		`image: {id: ami-01234567}`:                                               "use AL2023 or Bottlerocket",
		`disks: [{device: /dev/xvda, size: 50}]`:                                  "disks[0].size is 50: give 1Gi to 64Ti with its unit",
		`disks: [{device: /dev/xvda, size: 1e30}]`:                                "disks[0].size",
		`disks: [{device: /dev/xvda, size: 50GB}]`:                                "disks[0].size",
		`disks: [{device: /dev/xvda, size: 9Gi, type: io2}]`:                      "disks[0].iops is missing",
		`disks: [{device: /dev/xvdb, size: 9Gi}, {device: /dev/xvdb, size: 9Gi}]`: "disks[1].device",
		`tags: {kubernetes.io/cluster/other: owned}`:                              "say who owns an instance",
		`tags: {tenure.sh/launch-token: x}`:                                       "say who owns an instance",
		`metadataOptions: {httpTokens: "no"}`:                                     "use required or optional",
		`maxPods: 0`:                                                              "maxPods is 0: use 1 to",
		`userData: ` + strings.Repeat("x", 13<<10):                                "userData is 13312 bytes",
	} {
		_, err := parseWith(t, changes)
		assert.ErrorContains(t, err, want, "%.60s", changes)
		assert.ErrorContains(t, err, Path, "%.60s", changes)
		assert.True(t, badinput.Is(err), "%.60s", changes)
	}
}

func TestEmptyConfigNamesAllThatIsRequired(t *testing.T) {
	_, err := Parse(nil)
	for _, field := range []string{"subnets", "securityGroups", "instanceProfile", "image"} {
		assert.ErrorContains(t, err, Path+"."+field)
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
