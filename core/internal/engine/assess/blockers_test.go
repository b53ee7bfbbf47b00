package assess

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
)

func TestVetoes(t *testing.T) {
	const kured, scaleDownDisabled = "weave.works/kured-reboot-in-progress", "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	for _, test := range []struct {
		key, value string
		reason     v1alpha1.Reason
		broken     bool
		want       decision.BlockerKind
	}{
		{v1alpha1.AnnotationDoNotDisrupt, "yes", v1alpha1.Expired, false, decision.DoNotDisrupt},
		{v1alpha1.AnnotationDoNotDisrupt, "", v1alpha1.Drifted, false, decision.DoNotDisrupt},
		{v1alpha1.AnnotationDoNotDisrupt, "false", v1alpha1.Expired, false, ""},
		{v1alpha1.AnnotationDoNotDisrupt, "true", v1alpha1.Unhealthy, true, ""},
		{"karpenter.sh/do-not-evict", "true", v1alpha1.Empty, false, decision.DoNotDisrupt},
		{scaleDownDisabled, "1", v1alpha1.Underutilized, false, decision.DoNotDisrupt},
		{scaleDownDisabled, "true", v1alpha1.Expired, false, ""},
		{v1alpha1.AnnotationDoNotRepair, "INC-1", v1alpha1.Unhealthy, true, decision.DoNotRepair},
		{v1alpha1.AnnotationDoNotRepair, "true", v1alpha1.Drifted, true, decision.DoNotRepair},
		{v1alpha1.AnnotationDoNotRepair, "true", v1alpha1.Drifted, false, ""},
		{v1alpha1.AnnotationDoNotRepair, "true", v1alpha1.Requested, true, ""},
		{kured, "2026-03-02T00:00:00Z", v1alpha1.Unhealthy, true, decision.Maintenance},
	} {
		var got decision.BlockerKind
		node := &view.Node{Annotations: map[string]string{test.key: test.value}}
		if !test.broken {
			node.Conditions = []view.Condition{{Type: "Ready", Status: "True"}}
		}
		for _, blocker := range Vetoes(&fleet.Member{Node: node}, &decision.Finding{Reason: test.reason}) {
			got = blocker.Kind
		}
		assert.Equal(t, test.want, got, "%+v", test)
	}
}
