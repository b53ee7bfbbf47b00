package autoscaling

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenure-project/tenure/providers"
)

func TestWhatOnlyAGroupsNodesShowIsUndeclared(t *testing.T) {
	one := resource.MustParse("1")
	guesses := []providers.Offering{{Labels: map[string]string{"team": "a"}, Allocatable: corev1.ResourceList{"cpu": one}}}
	actual := providers.Offering{
		Labels:      map[string]string{"team": "a", "tier": "db", "k8s.io/cloud-provider-aws": "x", "eks.amazonaws.com/nodegroup-image": "ami-1"},
		Allocatable: corev1.ResourceList{"cpu": one, "hugepages-2Mi": one, "hugepages-1Gi": {}},
	}
	assert.Equal(t, []string{"tier", "hugepages-2Mi"}, undeclared(template{}, guesses, actual))
	assert.Empty(t, undeclared(template{tagged: true}, guesses, actual))
}
