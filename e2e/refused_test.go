//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
)

// refuse has an admission policy deny the writes that the rule matches and the expression is true of.
// The same policy denies a probe, by which it is known to be in force.
func refuse(s *harness.Story, rule, expression string) {
	s.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $ID}
spec:
  matchConstraints:
    resourceRules: [{apiVersions: ["*"], %s}, {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [UPDATE]}]
  validations:
  - expression: "request.resource.resource == 'namespaces' ? request.name != '$ID' : !(%s)"
    message: there is a change freeze
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $ID}
spec: {policyName: $ID, validationActions: [Deny]}`, rule, expression))
	s.Until("the policy is in force", func() bool {
		probe := &corev1.Namespace{ObjectMeta: named(s.ID)}
		return s.Stage.Client.Patch(s.Context(), probe, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"a": "b"}}}`)), client.DryRunAll) != nil
	})
}

// refusalIsShownUntilItEnds retires the node, finds the refusal wherever a person would look, and then lifts it.
func refusalIsShownUntilItEnds(s *harness.Story, node, what string) {
	const message = "there is a change freeze"
	sentence := "the API server refused to " + what
	s.CLI("retire", node)
	s.AwaitPoolFault(sentence)
	s.AwaitPoolFault(message)
	awaitEvent(s, node, "WriteRefused", message)
	if what != "write Tenure" {
		s.Until("kubectl get tn shows it", func() bool {
			return slices.ContainsFunc(tenureRow(s, node), func(cell any) bool { return strings.HasPrefix(fmt.Sprint(cell), "WriteRefused ") })
		})
	}
	explanation := s.CLI("explain", node, "--config", "testdata/tenure.yaml")
	assert.Regexp(s, "It is .*, but "+sentence+".*"+message, explanation)
	assert.Contains(s, explanation, "kubectl edit validatingadmissionpolicy "+s.ID)

	s.Delete(&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named(s.ID)})
	awaitReplaced(s, node, v1alpha1.Requested)
	s.Until("the pool is Ready again", func() bool {
		return meta.IsStatusConditionTrue(fetch(s, "", s.ID, &v1alpha1.TenurePool{}).Status.Conditions, v1alpha1.ConditionReady)
	})
	assert.Empty(s, s.Tenure(node).BlockedBy)
}

func activeNodeWithWeb(s *harness.Story) string {
	node := nodeWithWeb(s)
	s.Pool("")
	s.Await(node + " enters Active")
	return node
}

func refusedEvictionIsShown(s *harness.Story) {
	node := activeNodeWithWeb(s)
	refuse(s, `apiGroups: [""], resources: [pods/eviction], operations: [CREATE]`, "request.namespace == '$ID'")
	refusalIsShownUntilItEnds(s, node, "evict pod")
}

func refusedLabelIsShown(s *harness.Story) {
	node := activeNodeWithWeb(s)
	refuse(s, `apiGroups: [""], resources: [nodes], operations: [UPDATE]`, "request.name == '"+node+"' && '"+corev1.LabelNodeExcludeBalancers+"' in object.metadata.labels")
	s.Pool("drain: {loadBalancerDelay: 1s}")
	refusalIsShownUntilItEnds(s, node, "update node")
}

func refusedDeletionIsShown(s *harness.Story) {
	node := activeNodeWithWeb(s)
	refuse(s, `apiGroups: [""], resources: [nodes], operations: [DELETE]`, "request.name == '"+node+"'")
	refusalIsShownUntilItEnds(s, node, "delete node")
}

func refusedTenureIsShown(s *harness.Story) {
	node := activeNodeWithWeb(s)
	refuse(s, `apiGroups: [tenure.sh], resources: [tenures], operations: [CREATE, UPDATE]`, "object.spec.pool == '$ID'")
	refusalIsShownUntilItEnds(s, node, "write Tenure")
}
