package userdata

import (
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/internal/ec2config"
)

var node = Node{
	Cluster: Cluster{Name: "demo", Endpoint: "https://demo.example", CertificateAuthority: "Q0E=", ServiceCIDR: "172.20.0.0/16"},
	Labels:  map[string]string{"team": "shop", "node.kubernetes.io/lifecycle": "spot", "node-role.kubernetes.io/worker": ""},
	Taints:  []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}, {Key: "gpu", Value: "yes", Effect: corev1.TaintEffectNoExecute}},
	MaxPods: 29,
}

func al2023Parts(t *testing.T, extra string) []part {
	text, err := Render(ec2config.AL2023, node, extra)
	require.NoError(t, err)
	again, err := Render(ec2config.AL2023, node, extra)
	require.NoError(t, err)
	require.Equal(t, text, again, "a launch template is named by its content")
	parts, err := splitMIME(text)
	require.NoError(t, err)
	return parts
}

func TestAL2023Joins(t *testing.T) {
	parts := al2023Parts(t, "")
	require.Len(t, parts, 1)
	assert.Equal(t, "application/node.eks.aws", parts[0].header.Get("Content-Type"))
	assert.YAMLEq(t, `
apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster: {name: demo, apiServerEndpoint: "https://demo.example", certificateAuthority: Q0E=, cidr: 172.20.0.0/16}
  kubelet:
    flags: ["--node-labels=node.kubernetes.io/lifecycle=spot,team=shop"]
    config:
      maxPods: 29
      registerWithTaints: [{key: gpu, effect: NoSchedule}, {key: gpu, value: "yes", effect: NoExecute}]
`, parts[0].body)
}

func TestAL2023PutsThePoolsOwnFirst(t *testing.T) {
	const script = "#!/bin/sh\necho \"$HOME\" --//\n"
	plain, err := Render(ec2config.AL2023, node, "")
	require.NoError(t, err)
	for _, test := range []struct{ extra, contentType, body string }{
		{script, "text/x-shellscript", script},
		{"\ufeff\r\n" + strings.ReplaceAll(script, "\n", "\r\n"), "text/x-shellscript", script},
		{script + strings.ReplaceAll(plain, "\r", ""), "text/x-shellscript", script + strings.ReplaceAll(plain, "\r", "")},
		{"#cloud-config\npackages: [jq]", "text/cloud-config", "#cloud-config\npackages: [jq]"},
		{"---\nkind: NodeConfig\n", "application/node.eks.aws", "---\nkind: NodeConfig\n"},
		{"MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n--//\nContent-Type: text/x-shellscript\n\n" + script + "\n--//--\n", "text/x-shellscript", script},
	} {
		parts := al2023Parts(t, test.extra)
		require.Len(t, parts, 2, test.extra)
		assert.Contains(t, parts[0].header.Get("Content-Type"), test.contentType)
		assert.Equal(t, test.body, parts[0].body)
		assert.Contains(t, parts[1].body, "name: demo")
	}
}

func TestBottlerocketMergesThePoolsOwn(t *testing.T) {
	text, err := Render(ec2config.Bottlerocket, node, `
[settings.kubernetes]
cluster-name = "another"
cpu-manager-policy = "static"
node-labels = {"example.com/rack" = "7", team = "other"}
`)
	require.NoError(t, err)
	var got, want table
	require.NoError(t, toml.Unmarshal([]byte(text), &got))
	require.NoError(t, toml.Unmarshal([]byte(`
[settings.kubernetes]
cluster-name = "demo"
api-server = "https://demo.example"
cluster-certificate = "Q0E="
max-pods = 29
cpu-manager-policy = "static"
node-labels = {"example.com/rack" = "7", team = "shop", "node.kubernetes.io/lifecycle" = "spot"}
node-taints = {gpu = [":NoSchedule", "yes:NoExecute"]}
`), &want))
	assert.Equal(t, want, got)
}

func TestWhatWouldNotBootIsRefused(t *testing.T) {
	for _, test := range []struct {
		family      ec2config.Family
		extra, want string
	}{
		{ec2config.AL2023, "echo no shebang", "starts with #!"},
		{ec2config.AL2023, "Content-Type: multipart/mixed; boundary=b\n\n--b\n\nnever closed", "check its boundary lines"},
		{ec2config.AL2023, "Content-Type: multipart/mixed; boundary=b\n\n--c\n\nother boundary\n--c--\n", "check its boundary lines"},
		{ec2config.AL2023, "#!" + strings.Repeat("x", maxSize), "EC2 takes 16384"},
		{ec2config.Bottlerocket, "#!/bin/sh\necho hi", "is not TOML, which is all that Bottlerocket reads: line 2"},
		{ec2config.Bottlerocket, "settings = 1", "must be a table"},
	} {
		_, err := Render(test.family, node, test.extra)
		assert.ErrorContains(t, err, test.want)
		assert.ErrorContains(t, err, "spec.providerConfig.userData")
	}
	_, err := Render(ec2config.AL2023, Node{Labels: map[string]string{"team": "a --anonymous-auth"}}, "")
	assert.ErrorContains(t, err, `label "team"`)
}
