package userdata

import (
	"compress/gzip"
	"crypto/rand"
	"io"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/internal/ec2config"
)

var node = Node{
	Cluster: Cluster{Name: "demo", Endpoint: "https://demo.example", CertificateAuthority: "Q0E=", ServiceCIDR: "172.20.0.0/16"},
	Labels:  map[string]string{"team": "shop", "node.kubernetes.io/lifecycle": "spot", "node-role.kubernetes.io/worker": ""},
	Taints:  []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}, {Key: "gpu", Value: "yes", Effect: corev1.TaintEffectNoExecute}},
	MaxPods: 29,
}

func render(family ec2config.Family, node Node, extra string) (string, error) {
	return Render(ec2config.Config{Image: ec2config.Image{Family: family}, UserData: extra}, node)
}

func al2023Parts(t *testing.T, extra string) []part {
	text, err := render(ec2config.AL2023, node, extra)
	require.NoError(t, err)
	again, err := render(ec2config.AL2023, node, extra)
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
	plain, err := render(ec2config.AL2023, node, "")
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
	text, err := render(ec2config.Bottlerocket, node, `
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
cluster-dns-ip = "172.20.0.10"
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
		{ec2config.AL2023, "#!" + noise(2*maxSize), "EC2 takes 16384"},
		{ec2config.Bottlerocket, "#!/bin/sh\necho hi", "is not TOML, which is all that Bottlerocket reads: line 2"},
		{ec2config.Bottlerocket, "settings = 1", "must be a table"},
	} {
		_, err := render(test.family, node, test.extra)
		assert.ErrorContains(t, err, test.want)
		assert.ErrorContains(t, err, "spec.providerConfig.userData")
	}
	_, err := render(ec2config.AL2023, Node{Labels: map[string]string{"team": "a --anonymous-auth"}}, "")
	assert.ErrorContains(t, err, `label "team"`)
}

// noise is text that compresses badly.
func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func TestWhatIsTooLongForEC2IsCompressed(t *testing.T) {
	script := "#!/bin/sh\n# " + noise(maxSize)
	text, err := render(ec2config.AL2023, node, script)
	require.NoError(t, err)
	assert.LessOrEqual(t, len(text), maxSize)
	reader, err := gzip.NewReader(strings.NewReader(text))
	require.NoError(t, err)
	plain, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Contains(t, string(plain), script)
}

func renderWith(t *testing.T, node Node, fields string) string {
	var config ec2config.Config
	require.NoError(t, yaml.UnmarshalStrict([]byte(fields), &config))
	text, err := Render(config, node)
	require.NoError(t, err)
	return text
}

const kubeletSettings = `kubeReserved: {cpu: 200m}, systemReserved: {memory: 1Gi}, evictionHard: {memory.available: 5%},
  evictionSoft: {memory.available: 10%}, evictionSoftGracePeriod: {memory.available: 1m}, evictionMaxPodGracePeriod: 30,
  imageGCHighThresholdPercent: 70, imageGCLowThresholdPercent: 60, cpuCFSQuota: false, clusterDNS: [169.254.20.10]`

func TestAL2023GetsTheKubeletsSettingsAndLocalDisks(t *testing.T) {
	parts, err := splitMIME(renderWith(t, Node{MaxPods: 29}, `{image: {alias: al2023@latest}, instanceStorePolicy: RAID0, kubelet: {`+kubeletSettings+`}}`))
	require.NoError(t, err)
	assert.YAMLEq(t, `{apiVersion: node.eks.aws/v1alpha1, kind: NodeConfig, spec: {
  cluster: {name: "", apiServerEndpoint: "", certificateAuthority: "", cidr: ""},
  instance: {localStorage: {strategy: RAID0}},
  kubelet: {config: {maxPods: 29, `+kubeletSettings+`}}}}`, parts[0].body)
}

type settings struct {
	Kubernetes table
	Commands   table `toml:"bootstrap-commands"`
}

func settingsOf(t *testing.T, text string) settings {
	var document struct{ Settings settings }
	require.NoError(t, toml.Unmarshal([]byte(text), &document))
	return document.Settings
}

func TestBottlerocketGetsTheKubeletsSettings(t *testing.T) {
	got := renderWith(t, node, `{image: {alias: bottlerocket@latest}, kubelet: {`+kubeletSettings+`},
  userData: "settings.kubernetes.kube-reserved = {cpu = '1', memory = '2Gi'}"}`)
	want := settingsOf(t, `[settings.kubernetes]
kube-reserved = {cpu = "200m", memory = "2Gi"}
system-reserved = {memory = "1Gi"}
eviction-hard = {"memory.available" = "5%", "nodefs.available" = "10%", "nodefs.inodesFree" = "5%", "imagefs.available" = "15%"}
eviction-soft = {"memory.available" = "10%"}
eviction-soft-grace-period = {"memory.available" = "1m"}
eviction-max-pod-grace-period = 30
image-gc-high-threshold-percent = "70"
image-gc-low-threshold-percent = "60"
cpu-cfs-quota-enforced = false
cluster-dns-ip = ["169.254.20.10"]`).Kubernetes
	require.Len(t, want, 10)
	assert.Subset(t, settingsOf(t, got).Kubernetes, want)
}

func TestBottlerocketIsToldTheClustersDNS(t *testing.T) {
	for _, test := range []struct{ services, extra, want string }{
		{"192.168.4.64/26", "", "192.168.4.74"},
		{"fd30:1c53:5f8a::/108", "", "fd30:1c53:5f8a::a"},
		{"10.100.0.0/16", `settings.kubernetes.cluster-dns-ip = "169.254.20.10"`, "169.254.20.10"},
	} {
		text, err := render(ec2config.Bottlerocket, Node{Cluster: Cluster{ServiceCIDR: test.services}}, test.extra)
		require.NoError(t, err)
		assert.Equal(t, test.want, settingsOf(t, text).Kubernetes["cluster-dns-ip"])
	}
}

func TestBottlerocketBindsLocalDisksAsItsReleaseNeeds(t *testing.T) {
	const named = `, "--dirs", "/var/lib/containerd", "/var/lib/kubelet", "/var/log/pods"`
	for image, directories := range map[string]string{
		"alias: bottlerocket@latest": "", "alias: bottlerocket@1.46.0": "", "alias: bottlerocket@v1.45.0": named, "family: Bottlerocket": named,
	} {
		want := settingsOf(t, `[settings.bootstrap-commands.000-mount-instance-storage]
commands = [["apiclient", "ephemeral-storage", "init"], ["apiclient", "ephemeral-storage", "bind"`+directories+`]]
mode = "always"
essential = true`).Commands
		require.Len(t, want, 1)
		assert.Equal(t, want, settingsOf(t, renderWith(t, node, `{instanceStorePolicy: RAID0, image: {`+image+`}}`)).Commands, image)
	}
}
