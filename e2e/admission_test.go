//go:build e2e

package e2e

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/e2e/internal/harness"
)

const tenureUser = "system:serviceaccount:" + releaseHome + ":tenure"

// actingAs returns a client with a user's rights. The stage does not take its requests for the controller's.
func actingAs(s *harness.Story, user string) client.Client {
	config := rest.CopyConfig(s.Stage.Admin.Config)
	config.Impersonate.UserName = user
	c, err := client.New(config, client.Options{Scheme: s.Stage.Client.Scheme(), Mapper: s.Stage.Client.RESTMapper()})
	require.NoError(s, err)
	return c
}

// onlyRestartsAreAdmitted tries the admission policy that is in force, which is the chart's or that of deploy/rbac.yaml.
func onlyRestartsAreAdmitted(s *harness.Story) {
	s.Deployment(harness.Workload{Name: "plain"})
	s.Deployment(harness.Workload{Name: "annotated", Annotations: map[string]string{"team": "shop", "tenure.sh/moved-from": "earlier"}})
	s.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: deployer}
rules: [{apiGroups: [apps], resources: [deployments], verbs: [patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployer}
subjects: [{kind: ServiceAccount, name: tenure, namespace: $ID}]`)
	tenure, namesake := actingAs(s, tenureUser), actingAs(s, "system:serviceaccount:"+s.ID+":tenure")
	try := func(user client.Client, name, patch string) error {
		data, err := yaml.YAMLToJSON([]byte(patch))
		require.NoError(s, err)
		return user.Patch(s.Context(), &appsv1.Deployment{ObjectMeta: s.Meta(name)}, client.RawPatch(types.MergePatchType, data), client.DryRunAll)
	}
	const restart, scale = "spec: {template: {metadata: {annotations: {tenure.sh/moved-from: now}}}}", "spec: {replicas: 5}"
	s.Until("the roles and the policy are in force", func() bool {
		return try(tenure, "plain", restart) == nil && try(tenure, "plain", scale) != nil && try(namesake, "plain", restart) == nil
	})
	assert.NoError(s, try(tenure, "annotated", restart))

	for _, patch := range []string{
		scale,
		"spec: {paused: true}",
		"spec: {strategy: {type: Recreate, rollingUpdate: null}}",
		"spec: {template: {spec: {containers: [{name: main, image: other}]}}}",
		"spec: {template: {spec: {serviceAccountName: other}}}",
		"spec: {template: {spec: {nodeSelector: null}}}",
		"spec: {template: {metadata: {labels: {new: label}}}}",
		"spec: {template: {metadata: {annotations: {new: annotation}}}}",
		"spec: {template: {metadata: {annotations: {team: other}}}}",
		"spec: {template: {metadata: {annotations: {team: null}}}}",
		"spec: {template: {metadata: {annotations: {tenure.sh/moved-from: now}}, spec: {hostNetwork: true}}}",
		"metadata: {labels: {new: label}}",
		"metadata: {annotations: {tenure.sh/moved-from: now}}",
		"metadata: {finalizers: [example.com/hold]}",
		"metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: gone, uid: gone}]}",
	} {
		assert.ErrorContains(s, try(tenure, "annotated", patch), "Tenure may change nothing in a Deployment but", patch)
		assert.NoError(s, try(namesake, "annotated", patch), "another user is not held: %s", patch)
	}
}
