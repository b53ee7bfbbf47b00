//go:build e2e

package ec2

import (
	"net/url"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/internal/test/awsmock"
)

// enforce makes the provider the controller's, and the pool one that launches.
func (w *world) enforce(edits ...func(*ec2config.Config)) {
	w.configure(edits...)
	w.provider.dryRuns, w.pool.MayLaunch = true, true
}

func (w *world) denyDryRun(action, resource string) {
	w.Inject(awsmock.Fault{Action: awsmock.DryRun + action, Code: "UnauthorizedOperation",
		Message: "User: tenure is not authorized to perform: ec2:" + action + " on resource: arn:aws:ec2:us-east-1:111122223333:" + resource})
}

func (w *world) dryRunCounts() []int {
	return []int{w.Calls(awsmock.DryRun + "CreateLaunchTemplate"), w.Calls(awsmock.DryRun + "CreateFleet"), w.Calls(awsmock.DryRun + "RunInstances")}
}

func (w *world) ageDryRuns(by time.Duration) {
	log := &w.provider.stateOf(w.pool).dryRuns
	log.due = log.due.Add(-by)
}

var dryRunStories = []story{
	{"DryRunsComeFirstAfterAnEditAndEveryHalfHour", func(t *testing.T, w *world) {
		w.pool.MayLaunch = true
		w.describe()
		w.provider.dryRuns, w.pool.MayLaunch = true, false
		w.describe()
		require.Equal(t, []int{0, 0, 0}, w.dryRunCounts(), "tenure plan and an Observe pool have no right to launch")

		w.enforce()
		assert.Empty(t, w.describe().Warnings)
		w.ageDryRuns(29 * time.Minute)
		w.describe()
		require.Equal(t, []int{1, 1, 1}, w.dryRunCounts())
		w.ageDryRuns(time.Minute)
		w.describe()
		require.Equal(t, []int{2, 2, 2}, w.dryRunCounts())

		w.enforce(func(c *ec2config.Config) {
			c.AssociatePublicIPAddress, c.Tags = aws.Bool(false), map[string]string{"team": "web"}
		})
		assert.Empty(t, w.describe().Warnings)
		assert.Equal(t, []int{3, 3, 3}, w.dryRunCounts())
		assert.Zero(t, w.Changes())
		assert.Empty(t, w.Instances())

		// Our own policy asks for the tags, and those of organizations for IMDSv2 and encryption.
		request := w.LastRequest(awsmock.DryRun + "RunInstances")
		assert.Subset(t, request, url.Values{
			"MetadataOptions.HttpTokens": {"required"}, "BlockDeviceMapping.1.Ebs.Encrypted": {"true"}, "IamInstanceProfile.Name": {"nodes"},
			"NetworkInterface.1.SubnetId": {w.Subnets[awsmock.ZoneA]}, "NetworkInterface.1.SecurityGroupId.1": {w.SecurityGroup},
			"TagSpecification.1.ResourceType": {"instance"}, "TagSpecification.2.ResourceType": {"volume"}, "TagSpecification.3.ResourceType": {"network-interface"},
		})
		for _, key := range []string{awsmock.ClusterTag, poolTag, "team"} {
			assert.Regexp(t, `TagSpecification\.3\.Tag\.\d+\.Key=`+url.QueryEscape(key)+"&", request.Encode())
		}
		assert.NotContains(t, request, "TagSpecification.4.ResourceType", "RunInstances cannot tag a fleet")
	}},
	{"RefusedDryRunWarnsUntilItIsMended", func(t *testing.T, w *world) {
		w.enforce()
		for action, resource := range map[string]string{"CreateLaunchTemplate": "launch-template/*", "CreateFleet": "fleet/*", "RunInstances": "instance/*"} {
			w.ageDryRuns(dryRunEvery)
			w.denyDryRun(action, resource)
			warnings := w.describe().Warnings
			require.Len(t, warnings, 1)
			assert.Regexp(t, "refused: ec2:"+action+": .*; give Tenure's IAM role the policies", warnings[0])

			w.ClearFaults()
			w.Inject(awsmock.Fault{Action: awsmock.DryRun + action, Code: "RequestLimitExceeded", Times: 1})
			assert.Equal(t, warnings, w.describe().Warnings, "a throttle is no answer")
			assert.Empty(t, w.describe().Warnings)
		}
		w.enforce(func(c *ec2config.Config) { c.InstanceProfile = "typo" })
		assert.Regexp(t, `no instance profile "typo": set .*instanceProfile`, w.describe().Warnings)
	}},
	{"DryRunThatProvesNothingIsNotShown", func(t *testing.T, w *world) {
		w.enforce(func(c *ec2config.Config) { c.InstanceProfile, c.Role = "", "nodes" })
		w.Inject(awsmock.Fault{Action: awsmock.DryRun + "CreateLaunchTemplate", LoseRequest: true})
		w.denyDryRun("CreateFleet", "launch-template/*")
		assert.Empty(t, w.describe().Warnings)
		assert.Equal(t, 2, w.dryRunCounts()[2], "the role has no profile yet, so the rest is tried without one")
		assert.Zero(t, w.Changes())
	}},
	{"LaunchThatWorksOverrulesADryRun", func(t *testing.T, w *world) {
		w.enforce()
		w.denyDryRun("RunInstances", "instance/*")
		description := w.describe()
		require.Len(t, description.Warnings, 1)
		require.Empty(t, description.Refusals)
		w.launch(w.request(spotInA))
		node := awsmock.NodeOf(w.Live()[0])
		assert.Empty(t, w.describe(node).Warnings)

		w.ClearFaults()
		w.ageDryRuns(dryRunEvery)
		w.describe(node)
		assert.Equal(t, "m5.large", w.LastRequest(awsmock.DryRun+"RunInstances").Get("InstanceType"), "the type in use, not the cheapest")
		w.denyDryRun("RunInstances", "instance/*")
		w.ageDryRuns(dryRunEvery)
		assert.Len(t, w.describe(node).Warnings, 1, "a right that is lost later")
	}},
}
