//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/internal/test/sandbox"
)

// karpentersNodesMoveToAnEC2Pool follows "Moving over" in docs/karpenter.md.
func (a awsStage) karpentersNodesMoveToAnEC2Pool(s *harness.Story) {
	k := a.karpenter
	old := k.nodePool(s, 2)
	s.Protect("web", 1)
	s.Apply(fmt.Sprintf(`
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  instanceProfile: nodes
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {%[1]q: "*"}}]
  securityGroupSelectorTerms: [{tags: {%[1]q: "*"}}]`, awsmock.ClusterTag))

	standalone := s.CLI("import", "karpenter", "--standalone")
	s.Apply(standalone)
	s.Patch(&v1alpha1.TenurePool{ObjectMeta: s.Meta(s.ID)}, "spec: {enforcement: Enforce}")
	patch := regexp.MustCompile(`kubectl patch nodepool \S+ --type merge -p '\{"spec":(.*)\}'`).FindStringSubmatch(standalone)
	require.NotNil(s, patch, standalone)
	require.NoError(s, k.ChangeNodePool(s.Context(), s.ID, patch[1]))

	beside := "karpenter-" + s.ID
	s.Apply(s.CLI("import", "karpenter"))
	s.Patch(&v1alpha1.TenurePool{ObjectMeta: s.Meta(beside)}, "spec: {enforcement: Enforce, budgets: [{nodes: 1}], drain: {loadBalancerDelay: 0s}}")
	s.Until("the old pool has seen the limit", func() bool {
		var pool v1alpha1.TenurePool
		require.NoError(s, s.Stage.Client.Get(s.Context(), client.ObjectKey{Name: beside}, &pool))
		warning := meta.FindStatusCondition(pool.Status.Conditions, v1alpha1.ConditionWarning)
		return warning != nil && strings.Contains(warning.Message, "other pools launch for the pods")
	})
	s.CLI("retire", "--pool", beside)

	for _, pod := range s.AwaitRunning("web", 2, old...) {
		assert.True(s, strings.HasPrefix(pod.Spec.NodeName, "i-"), "%s runs on %s", pod.Name, pod.Spec.NodeName)
		assert.Subset(s, s.Node(pod.Spec.NodeName).Labels, map[string]string{v1alpha1.LabelPool: s.ID, sandbox.LabelGroup: s.ID})
	}
	s.InOrder(`i-\w+ is Ready`, `\S+ pod web-\S+ is leaving`)
	s.Until("Karpenter has no claim left", func() bool {
		claims, err := k.Claims(s.Context())
		require.NoError(s, err)
		return len(claims) == 0
	})
	assert.Len(s, a.everLaunched(s), 2)
	k.mu.Lock()
	defer k.mu.Unlock()
	assert.Equal(s, 2, k.boots[s.ID], "Karpenter launched again")
}

func (a awsStage) zonalShiftShows(s *harness.Story) {
	a.AddGroup(awsmock.Group{Name: s.ID, Size: 1, Max: 2})
	s.Pool(groupSpec)
	s.AwaitPoolCondition(v1alpha1.ConditionWarning, "traffic is shifted away from zone "+awsmock.ZoneB)
}
