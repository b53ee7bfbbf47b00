//go:build e2e

package deploy_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/deploy"
	"github.com/tenure-project/tenure/internal/manifest"
	"github.com/tenure-project/tenure/internal/process"
)

func scratchFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// helm runs with no cluster.
func helm(t *testing.T, args ...string) ([]byte, error) {
	program, err := process.Find("helm")
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	return cmd.CombinedOutput()
}

func template(t *testing.T, values string, flags ...string) ([]byte, error) {
	image := scratchFile(t, "image: {repository: registry.example.com/tenure}")
	return helm(t, append([]string{"template", "any", "chart", "-n", "here", "-f", image, "-f", scratchFile(t, values)}, flags...)...)
}

// objects are JSON, by KIND/NAME.
type objects map[string]json.RawMessage

func objectsIn(t *testing.T, text []byte) objects {
	found := objects{}
	require.NoError(t, manifest.Walk([]string{"-"}, bytes.NewReader(text), func(object manifest.Object) error {
		found[object.Kind+"/"+object.Name] = object.JSON
		return nil
	}))
	return found
}

func render(t *testing.T, values string, flags ...string) objects {
	output, err := template(t, values, flags...)
	require.NoError(t, err, "%s", output)
	return objectsIn(t, output)
}

func decode[T any](t *testing.T, from objects, name string) (object T) {
	require.Contains(t, from, name)
	require.NoError(t, yaml.UnmarshalStrict(from[name], &object), name)
	return object
}

func podOf(t *testing.T, rendered objects) corev1.PodTemplateSpec {
	return decode[appsv1.Deployment](t, rendered, "Deployment/tenure").Spec.Template
}

func TestChartPassesLint(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {"-f", "testdata/everything.yaml"}} {
		output, err := helm(t, append([]string{"lint", "--strict", "chart"}, flags...)...)
		assert.NoError(t, err, "%s", output)
	}
}

func TestChartDefaults(t *testing.T) {
	t.Parallel()
	rendered := render(t, "")
	assert.ElementsMatch(t, []string{
		"CustomResourceDefinition/tenurehistories.tenure.sh", "CustomResourceDefinition/tenurepools.tenure.sh", "CustomResourceDefinition/tenures.tenure.sh",
		"ClusterRole/tenure-controller", "ClusterRoleBinding/tenure-controller", "Role/tenure-controller", "RoleBinding/tenure-controller",
		"ValidatingAdmissionPolicy/tenure-controller", "ValidatingAdmissionPolicyBinding/tenure-controller",
		"ValidatingAdmissionPolicy/tenure-controller-pods", "ValidatingAdmissionPolicyBinding/tenure-controller-pods",
		"FlowSchema/tenure-leader-election", "ServiceAccount/tenure", "ConfigMap/tenure", "Deployment/tenure", "PodDisruptionBudget/tenure", "Service/tenure",
	}, slices.Collect(maps.Keys(rendered)))

	pod := podOf(t, rendered)
	assert.Regexp(t, `^registry.example.com/tenure:v\d`, pod.Spec.Containers[0].Image, "as make image tags it")
	assert.Equal(t, "system-cluster-critical", pod.Spec.PriorityClassName)
	assert.True(t, *pod.Spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem)
	apart := pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
	assert.Equal(t, corev1.LabelHostname, apart.TopologyKey)
	assert.Subset(t, pod.Labels, apart.LabelSelector.MatchLabels)
	assert.Subset(t, pod.Labels, decode[corev1.Service](t, rendered, "Service/tenure").Spec.Selector)
	assert.Equal(t, "tenure", pod.Spec.ServiceAccountName, "the CloudFormation stack's default")
}

func TestTheLeaseHasTheSameFlowSchemaWithAndWithoutTheChart(t *testing.T) {
	t.Parallel()
	const name = "FlowSchema/tenure-leader-election"
	plain := decode[flowcontrolv1.FlowSchema](t, objectsIn(t, []byte(readText(t, "flowschema.yaml"))), name).Spec
	assert.Equal(t, plain, decode[flowcontrolv1.FlowSchema](t, render(t, "", "--namespace", "tenure-system"), name).Spec)
	assert.Equal(t, "leader-election", plain.PriorityLevelConfiguration.Name)
	for _, rule := range decode[rbacv1.Role](t, objectsIn(t, deploy.RBAC), "Role/tenure-leader-election").Rules {
		assert.Subset(t, plain.Rules[0].ResourceRules[0].Verbs, rule.Verbs)
	}
}

func TestChartKeepsTenureOffTheNodesThatItLaunched(t *testing.T) {
	t.Parallel()
	pod := &corev1.Pod{Spec: podOf(t, render(t, "")).Spec}
	for set, want := range map[string]bool{
		"eks.amazonaws.com/nodegroup=system":                  true,
		"tenure.sh/pool=adopted-by-label":                     true,
		"tenure.sh/pool=general,tenure.sh/capacity-type=spot": false,
	} {
		nodeLabels, err := labels.ConvertSelectorToLabelsMap(set + ",kubernetes.io/os=linux")
		require.NoError(t, err)
		allowed, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: nodeLabels}})
		require.NoError(t, err)
		assert.Equal(t, want, allowed, set)
	}
}

func TestChartGrantsKarpentersResourcesOnlyIfAsked(t *testing.T) {
	t.Parallel()
	source, plain, asked := objectsIn(t, deploy.RBAC), render(t, ""), render(t, "rbac: {karpenter: true}")
	all := decode[rbacv1.ClusterRole](t, source, "ClusterRole/tenure").Rules
	assert.Equal(t, all, decode[rbacv1.ClusterRole](t, asked, "ClusterRole/tenure-controller").Rules)
	assert.Equal(t, all[:len(all)-2], decode[rbacv1.ClusterRole](t, plain, "ClusterRole/tenure-controller").Rules)
	assert.Equal(t, decode[rbacv1.Role](t, source, "Role/tenure-leader-election").Rules, decode[rbacv1.Role](t, plain, "Role/tenure-controller").Rules)
}

func TestChartGrantsPatchesOnlyWithTheirPolicies(t *testing.T) {
	t.Parallel()
	const cluster, policies = "--api-versions=apps/v1/Deployment", "--api-versions=admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy"
	policyOf := map[string]string{"deployments": "tenure-controller", "pods": "tenure-controller-pods"}
	for name, test := range map[string]struct{ flags, granted []string }{
		"with no cluster to ask":    {nil, []string{"deployments", "pods"}},
		"where policies are served": {[]string{cluster, policies}, []string{"deployments", "pods"}},
		"where they are not":        {[]string{cluster}, nil},
		"with no restarts":          {[]string{cluster, policies, "--set=rbac.restartDeployments=false"}, []string{"pods"}},
		"with no steering":          {[]string{cluster, policies, "--set=rbac.steerPods=false"}, []string{"deployments"}},
	} {
		rendered := render(t, "", test.flags...)
		rules := decode[rbacv1.ClusterRole](t, rendered, "ClusterRole/tenure-controller").Rules
		for resource, policy := range policyOf {
			granted := slices.Contains(test.granted, resource)
			assert.Equal(t, granted, slices.ContainsFunc(rules, func(r rbacv1.PolicyRule) bool {
				return slices.Contains(r.Resources, resource) && slices.Contains(r.Verbs, "patch")
			}), "%s: %s", name, resource)
			assert.Equal(t, granted, rendered["ValidatingAdmissionPolicy/"+policy] != nil, "%s: %s", name, resource)
			assert.Equal(t, granted, rendered["ValidatingAdmissionPolicyBinding/"+policy] != nil, "%s: %s", name, resource)
		}
	}
	rendered := render(t, "serviceAccount: {name: nodes}")
	for resource, name := range policyOf {
		policy := decode[admissionv1.ValidatingAdmissionPolicy](t, rendered, "ValidatingAdmissionPolicy/"+name).Spec
		assert.Equal(t, `request.userInfo.username == "system:serviceaccount:here:nodes"`, policy.MatchConditions[0].Expression)
		assert.Equal(t, []string{resource}, policy.MatchConstraints.ResourceRules[0].Resources)
		assert.Equal(t, name, decode[admissionv1.ValidatingAdmissionPolicyBinding](t, rendered, "ValidatingAdmissionPolicyBinding/"+name).Spec.PolicyName)
	}
}

func TestChartWithEveryValue(t *testing.T) {
	t.Parallel()
	rendered := render(t, readText(t, "testdata/everything.yaml"))
	pod := podOf(t, rendered)
	container := pod.Spec.Containers[0]
	assert.Equal(t, "registry.example.com:5000/tenure:v1.2.3@sha256:"+strings.Repeat("a", 64), container.Image)
	assert.Equal(t, []string{
		"run", "--config=/etc/tenure/tenure.yaml", "--plugin-cache=/var/cache/tenure", "--leader-elect-namespace=here",
		"--health-address=:9091", "--metrics-address=:9090", "--log-level=debug", "--log-format=text",
		"--scheduler-scoring=MostAllocated", "--cluster-name=demo", "--interruption-queue=notices", "--rebalance", "--launch-timeout=1h",
	}, container.Args)
	assert.Equal(t, []corev1.EnvVar{
		{Name: "AWS_REGION", Value: "eu-west-1"}, {Name: "DOCKER_CONFIG", Value: "/etc/tenure-registry"}, {Name: "GOMEMLIMIT", Value: "1GiB"},
	}, container.Env[1:], "a variable of extraEnv replaces the chart's")
	assert.NotNil(t, pod.Spec.Affinity.NodeAffinity)
	assert.NotNil(t, pod.Spec.Affinity.PodAntiAffinity, "affinity is merged with the default")
	assert.Subset(t, pod.Labels, map[string]string{"team": "platform", "tier": "system", "app.kubernetes.io/name": "tenure"})

	volumes := map[string]corev1.Volume{}
	for _, volume := range pod.Spec.Volumes {
		volumes[volume.Name] = volume
	}
	mounted := map[string]corev1.Volume{}
	for _, mount := range container.VolumeMounts {
		mounted[mount.MountPath] = volumes[mount.Name]
	}
	assert.Equal(t, []corev1.KeyToPath{{Key: corev1.DockerConfigJsonKey, Path: "config.json"}}, mounted["/etc/tenure-registry"].Secret.Items)
	assert.Equal(t, "plugins", mounted["/var/cache/tenure"].PersistentVolumeClaim.ClaimName)
	assert.NotNil(t, mounted["/opt/metal"].Image)
	assert.Contains(t, decode[corev1.ServiceAccount](t, rendered, "ServiceAccount/nodes").Annotations, "eks.amazonaws.com/role-arn")
	assert.Equal(t, []rbacv1.Subject{{Kind: "ServiceAccount", Name: "nodes", Namespace: "here"}},
		decode[rbacv1.ClusterRoleBinding](t, rendered, "ClusterRoleBinding/tenure-controller").Subjects)

	type monitoring struct {
		metav1.PartialObjectMetadata
		Spec json.RawMessage `json:"spec"`
	}
	alerts, err := yaml.YAMLToJSON([]byte(readText(t, "monitoring/alerts.yaml")))
	require.NoError(t, err)
	assert.JSONEq(t, string(alerts), string(decode[monitoring](t, rendered, "PrometheusRule/tenure").Spec))
	assert.Equal(t, "prometheus", decode[monitoring](t, rendered, "ServiceMonitor/tenure").Labels["release"])
	assert.Equal(t, readText(t, "monitoring/dashboard.json"), decode[corev1.ConfigMap](t, rendered, "ConfigMap/tenure-dashboard").Data["tenure.json"])
}

func TestChartWithNothingOptional(t *testing.T) {
	t.Parallel()
	rendered := render(t, `{crds: {enabled: false}, rbac: {create: false}, serviceAccount: {create: false}, podDisruptionBudget: {enabled: false},
affinity: null, resources: null, podSecurityContext: null, securityContext: null, nodeSelector: null, tolerations: null, priorityClassName: "",
pools: null, plugins: null, providers: null, files: null, lock: null, commonLabels: null, podLabels: null, podAnnotations: null, pluginCache: null}`)
	assert.ElementsMatch(t, []string{"ConfigMap/tenure", "Deployment/tenure", "Service/tenure"}, slices.Collect(maps.Keys(rendered)))
	pod := podOf(t, rendered)
	assert.Nil(t, pod.Spec.Affinity)
	assert.Len(t, pod.Spec.Containers[0].Env, 1, "with no limit, GOMEMLIMIT would be all of the node's memory")
}

func TestChartKeepsUsersTextAsItIs(t *testing.T) {
	t.Parallel()
	texts := map[string]string{
		"braces":     "x := {{\"a\": `{{ .Release.Name }}`}} # <no value> $(HOME)\n",
		"quotes":     `"it's" \n \" \\ # : - `,
		"deep/space": "  indented\n\ttab\t\n \n\n\n",
		"crlf":       "package tenure\r\n\r\n",
		"bom":        "\ufeffpackage tenure",
		"control":    "\u0085 \u2028 \x7f",
		"documents":  "a\n---\nb\n...\n",
		"unicode":    "é 日本 😀 \u00a0 \x1b",
		"utf16":      "\xff\xfep\x00\xe9\x00\n\x00",
		"true":       "null",
		"empty":      "",
	}
	var flags []string
	for path, text := range texts {
		flags = append(flags, "--set-file", "files."+path+"="+scratchFile(t, text))
	}
	const userData = "#!/bin/sh\r\n\techo '{{ . }}' \"<no value>\"\n---\n\n\n"
	quoted, err := json.Marshal(userData)
	require.NoError(t, err)
	rendered := render(t, "pools: {p: {spec: {provider: ec2, providerConfig: {userData: "+string(quoted)+"}}}}", flags...)

	config, arrived := decode[corev1.ConfigMap](t, rendered, "ConfigMap/tenure"), map[string]string{}
	for _, item := range podOf(t, rendered).Spec.Volumes[0].ConfigMap.Items[1:] {
		arrived[item.Path] = cmp.Or(config.Data[item.Key], string(config.BinaryData[item.Key]))
	}
	assert.Equal(t, texts, arrived)
	assert.ElementsMatch(t, []string{"bom", "control", "utf16"}, slices.Collect(maps.Keys(config.BinaryData)), "all else stays readable")
	assert.JSONEq(t, `{"userData": `+string(quoted)+`}`, string(decode[v1alpha1.TenurePool](t, rendered, "TenurePool/p").Spec.ProviderConfig.Raw))
}

func TestChartRestartsThePodsOnlyForWhatTheyReadAtTheStart(t *testing.T) {
	t.Parallel()
	const values = "{plugins: [{name: a, source: a}], files: {a/b.rego: one}, lock: one}"
	before := podOf(t, render(t, values))
	for _, change := range []string{`files.a/b\.rego=two`, "lock=two", "registries[0].prefix=example.com", "plugins[0].allowForceful=true", "serviceAccount.annotations.role=two"} {
		assert.NotEqual(t, before, podOf(t, render(t, values, "--set", change)), change)
	}
	assert.Equal(t, before, podOf(t, render(t, values, "--set", "pools.p.spec.provider=sim")))
}

func TestChartNamesWhatIsWrongInValues(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"replicaCount: 3":                                           "replicaCount",
		"aws: {clustername: demo}":                                  "clustername",
		"log: {level: verbose}":                                     "level",
		"tolerations: [{key: a, efect: NoSchedule}]":                "efect",
		"plugins: [{name: a, source: /a, forceful: true}]":          "forceful",
		"pools: {p: {spec: {provider: sim, drain: {grace: 1h}}}}":   "grace",
		"pools: {p: {spec: {provider: sim, enforcement: observe}}}": "enforcement",
		"pools: {p: {spec: {provider: ec2, gates: [{name: g, before: Drain, cronJob: c, timeout: 1m, onTimeout: Proceed}]}}}": "set rbac.gateJobs",

		"pools: {p: {spec: {provider: karpenter}}}":                                                                   "set rbac.karpenter",
		`image: {repository: ""}`:                                                                                     "image.repository is missing",
		"image: {repository: 'registry.example.com/tenure:v1'}":                                                       "give the tag in image.tag",
		"files: {../a.rego: x}":                                                                                       `"../a.rego" is not allowed`,
		"files: {tenure.lock: x}":                                                                                     "writes tenure.lock itself",
		"files: {a.rego: " + strings.Repeat("x", 512<<10) + "}":                                                       "limit of 512 KiB",
		"{plugins: [{name: a, source: ./a}], files: {ab/c.rego: x}}":                                                  `source "./a" is not among the files`,
		"plugins: [{name: a, source: 'oci://registry.example.com/a'}]":                                                "must be pinned",
		"{providers: [{name: a, source: ./a}], lock: x}":                                                              "absolute path",
		"plugins: [{name: a, source: /a, reads: [{name: r, apiVersion: v1, kind: Secret}]}]":                          "never given Secrets",
		"plugins: [{name: a, source: /a, reads: [{name: r, apiVersion: v1, kind: Pod, resource: secrets}]}]":          "never given Secrets",
		"plugins: [{name: a, source: /a, reads: [{name: r, apiVersion: v1, kind: Pod, resource: '*'}]}]":              "resource",
		"plugins: [{name: a, source: /a, reads: [{name: r, prometheus: {url: 'http://p.ops.svc:9090', query: up}}]}]": "dnsPolicy",
		"aws: {interruptionQueue: q}":                                                                                 "needs aws.clusterName",
		"aws: {rebalance: true}":                                                                                      "needs aws.interruptionQueue",
	} {
		output, err := template(t, values)
		assert.Error(t, err, want)
		assert.Contains(t, string(output[:min(len(output), 1000)]), want)
	}
}

func TestChartGrantsJustWhatPluginsRead(t *testing.T) {
	t.Parallel()
	rendered := render(t, `plugins:
- name: a
  source: /a
  reads:
  - {name: a, apiVersion: v1, kind: Endpoints, namespace: ops, selector: {matchLabels: {app: a}}}
  - {name: b, apiVersion: example.com/v1, kind: NetworkPolicy}
  - {name: c, apiVersion: example.com/v1, kind: NodeStatus}
  - {name: d, apiVersion: example.com/v1, kind: GPUHealth, resource: gpuhealth}
  - {name: e, prometheus: {url: 'http://10.100.0.9:9090', query: up}}`)
	rule := func(group, resource string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: []string{"list", "watch"}}
	}
	role := decode[rbacv1.Role](t, rendered, "Role/tenure-plugin-reads")
	assert.Equal(t, "ops", role.Namespace)
	assert.Equal(t, []rbacv1.PolicyRule{rule("", "endpoints")}, role.Rules)
	assert.Equal(t, []rbacv1.PolicyRule{rule("example.com", "networkpolicies"), rule("example.com", "nodestatuses"), rule("example.com", "gpuhealth")},
		decode[rbacv1.ClusterRole](t, rendered, "ClusterRole/tenure-plugin-reads").Rules)
}

func TestJobsAreGrantedOnlyIfAskedFor(t *testing.T) {
	const role = "Role/tenure-gate-jobs"
	assert.NotContains(t, render(t, ""), role)
	asked := render(t, "rbac: {gateJobs: true}")
	assert.Equal(t, decode[rbacv1.Role](t, objectsIn(t, deploy.RBAC), role).Rules, decode[rbacv1.Role](t, asked, role).Rules)
	assert.Equal(t, "tenure-gate-jobs", decode[rbacv1.RoleBinding](t, asked, "RoleBinding/tenure-gate-jobs").RoleRef.Name)
}
