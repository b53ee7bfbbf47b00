//go:build e2e

package e2e

import (
	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/providers"
)

var spotQuota = awsmock.Shortage{InstanceType: "m5.xlarge", CapacityType: providers.Spot, Code: "MaxSpotInstanceCountExceeded"}

func (a awsStage) spotQuotaLeavesOnDemand(s *harness.Story) {
	a.ec2Pool(s, "m5.xlarge", "spot, on-demand")
	node := s.AwaitRunning("web", 1)[0].Spec.NodeName
	assert.Equal(s, providers.OnDemand, s.Node(node).Labels[providers.LabelCapacityType])
	assert.Equal(s, metav1.ConditionTrue, s.AwaitPoolCondition(v1alpha1.ConditionWarning, "raise the quota"))
	assert.Equal(s, []string{node}, a.everLaunched(s))
}

func (a awsStage) earlyEndShowsItsStateReason(s *harness.Story) {
	a.ec2Pool(s, "m5.large", "on-demand", func(c *ec2config.Config) { c.Tags = map[string]string{awsmock.NeverBootsTag: "true"} })
	s.Until("an instance is launched", func() bool { return len(a.everLaunched(s)) > 0 })
	a.EndFor(a.everLaunched(s)[0], "Client.InternalError: Client error on launch")
	s.AwaitPoolCondition(v1alpha1.ConditionWarning, "Client error on launch; check that the disks' KMS key")
	s.Scale("web", 0)
}
