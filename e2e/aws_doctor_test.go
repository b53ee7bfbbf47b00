//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/checkup"
	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/internal/test/awsmock"
)

// doctor runs the command, with any pools on its standard input. It returns a line for each check, and the exit status.
func (a awsStage) doctor(s *harness.Story, pools string, env []string, args ...string) (string, int) {
	if pools != "" {
		args = append(args, "-f", "-")
	}
	cmd := s.Command(append([]string{"doctor", "-o", "json"}, args...)...)
	cmd.Env, cmd.Stdin = slices.Concat(cmd.Env, a.Env(), env), strings.NewReader(pools)
	stdout, err := cmd.Output()
	var report struct{ Checks []checkup.Check }
	require.NoError(s, json.Unmarshal(stdout, &report), "%v", err)
	var lines strings.Builder
	for _, check := range report.Checks {
		fmt.Fprintf(&lines, "%s %s %s: %s => %s\n", check.Result, check.Subject, check.Name, check.Detail, check.Remedy)
	}
	return lines.String(), cmd.ProcessState.ExitCode()
}

// doctorFindsEachFault runs alone, since it breaks a CRD and counts calls.
func (a awsStage) doctorFindsEachFault(s *harness.Story) {
	expect := func(report string, patterns ...string) {
		s.Helper()
		for _, pattern := range patterns {
			assert.Regexp(s, "(?m)^"+pattern, report)
		}
	}
	pool := func(name string, edit func(*ec2config.Config)) string {
		return fmt.Sprintf("---\n{apiVersion: tenure.sh/v1alpha1, kind: TenurePool, metadata: {name: %s}, spec: {provider: ec2, launch: {}, providerConfig: %s}}\n", name, a.PoolConfig(edit))
	}
	var asked atomic.Int32
	notAWS := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Add(1) }))
	defer notAWS.Close()
	flags := []string{"--cluster-name", awsmock.Cluster, "--interruption-queue", a.queue.Name, "--service-account", "tenure-system/tenure"}

	s.Pool("")
	report, status := a.doctor(s, "", []string{"AWS_ENDPOINT_URL=" + notAWS.URL}, flags...)
	assert.Zero(s, status, report)
	assert.Zero(s, asked.Load(), "no pool is on AWS")
	expect(report, `ok cluster CRD: tenurepools`, `ok cluster rights: service account tenure-system/tenure`, `ok pool/doctor provider`)
	require.NoError(s, s.Stage.Client.Delete(s.Context(), &v1alpha1.TenurePool{ObjectMeta: metav1.ObjectMeta{Name: s.ID}}))

	a.SetAccess("API", map[string]string{a.AddNodeRole("nodes", "ec2.amazonaws.com"): "EC2_LINUX"})
	a.queue.SetRule(`{"source": ["aws.ec2"]}`, "ENABLED")
	a.queue.SetAttribute("Policy", awsmock.EventsMaySend)
	report, status = a.doctor(s, pool("sound", func(c *ec2config.Config) { c.Image.Alias = "al2023@v20260115" }), nil, flags...)
	assert.Zero(s, status, report)
	assert.NotRegexp(s, `(?m)^(skipped|warning) (aws|pool)`, report)
	expect(report, `ok aws credentials: AWS is checked as arn:`, `ok pool/sound images: ami-\w+ for amd64, ami-\w+ for arm64`, `ok pool/sound dry run: ec2:RunInstances`)

	// Now all at once: an old CRD, a controller with no pod, no rights and no queue, and broken pools.
	crd := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": map[string]any{"name": "tenurepools.tenure.sh"},
	}}
	rename := func(from, to string) {
		const fields = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/drain/properties/"
		patch := fmt.Appendf(nil, `[{"op": "move", "from": %q, "path": %q}]`, fields+from, fields+to)
		require.NoError(s, s.Stage.Client.Patch(s.Context(), crd, client.RawPatch(types.JSONPatchType, patch)))
	}
	s.Pool(fmt.Sprintf("{provider: ec2, nodeSelector: null, launch: {taints: [{key: $ID, effect: NoSchedule}]}, providerConfig: %s}",
		a.PoolConfig(func(c *ec2config.Config) { c.InstanceProfile = "typo" })))
	assert.Equal(s, metav1.ConditionTrue, s.AwaitPoolCondition(v1alpha1.ConditionWarning, "a dry run"))
	s.Apply(pool("lost", func(c *ec2config.Config) {
		c.Subnets[0].Tags, c.SecurityGroups[0].Tags, c.Image.Alias = map[string]string{"a": "typo"}, map[string]string{"a": "typo"}, "al2023@v20200101"
	}))
	s.Apply(`{apiVersion: tenure.sh/v1alpha1, kind: TenurePool, metadata: {name: groupless},
		spec: {provider: autoscaling, enforcement: Observe, launch: {}, nodeSelector: {matchLabels: {a: typo}}}}`)
	s.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: tenure, labels: {app.kubernetes.io/name: tenure}}, spec: {replicas: 0, selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: tenure, image: tenure, args: [run, --log-level, info, --cluster-name=demo, --interruption-queue, typo]}]}}}}`)
	rename("singleReplica", "other")
	report, status = a.doctor(s, "", nil)
	rename("other", "singleReplica")
	assert.Equal(s, 1, status)
	expect(report,
		`failed cluster CRD: tenurepools.tenure.sh is older than this binary: it lacks .spec.drain.singleReplica => upgrade the chart`,
		`failed cluster controller: Deployment doctor/tenure has 0 of 0 pods ready => find the cause`,
		`failed cluster rights: service account doctor/default may not list or watch tenurepools.* => set the chart's rbac.create`,
		`warning cluster rights: .* may not patch pods, so .* => set the chart's rbac.steerPods`,
		`failed aws queue: SQS has no queue "typo".* => check`,
		`failed pool/doctor node role: IAM knows no instance profile "typo" => set`,
		`failed pool/doctor dry run: .*EC2 knows no instance profile "typo" => set`,
		`warning pool/doctor image pin: al2023@latest .* => name a release`,
		`warning pool/doctor controller says: launches are likely to fail.*ec2:RunInstances.* => set`,
		`failed pool/lost subnets: .* => correct it, or tag the subnets`,
		`failed pool/lost security groups: .* => correct it`,
		`failed pool/lost images: .* => name a release`,
		`failed pool/groupless provider: spec.nodeSelector: no group .* => correct it`,
		`ok pool/lost access entry`, `skipped pool/lost dry run`)
	assert.NotContains(s, report, "nodeclaims", "no pool is Karpenter's")
	assert.Zero(s, a.Changes())

	for _, object := range []client.Object{
		&v1alpha1.TenurePool{ObjectMeta: metav1.ObjectMeta{Name: s.ID}}, &v1alpha1.TenurePool{ObjectMeta: metav1.ObjectMeta{Name: "lost"}},
		&v1alpha1.TenurePool{ObjectMeta: metav1.ObjectMeta{Name: "groupless"}},
		&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: "tenure"}},
	} {
		require.NoError(s, s.Stage.Client.Delete(s.Context(), object))
	}
}
