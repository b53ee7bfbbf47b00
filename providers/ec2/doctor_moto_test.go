//go:build e2e

package ec2

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/internal/checkup"
	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/internal/test/awsmock"
)

// said has a line for each check: its result, name and detail, and after "=>" its remedy.
func said(checks ...checkup.Check) string {
	var text strings.Builder
	for _, check := range checks {
		fmt.Fprintf(&text, "%s %s: %s => %s\n", check.Result, check.Name, check.Detail, check.Remedy)
	}
	return text.String()
}

var doctorStories = []story{
	{"DoctorFollowsTheQueueToItsRules", func(t *testing.T, w *world) {
		check := func() string { return said(NewDoctor(w.provider, nil).Queue(t.Context())...) }
		assert.Regexp(t, `warning queue: none is named.* => give`, check())
		w.provider.queue = "typo"
		assert.Regexp(t, `failed queue: SQS has no queue "typo".* => check --interruption-queue`, check())

		queue := w.AddQueue()
		queue.Send("a warning")
		w.provider.queue = queue.Name
		const unsent, spot = `failed queue's events: no enabled EventBridge rule sends it "EC2 `, `{"source": ["aws.ec2"], "detail-type": ["` + spotWarningEvent + `"]}`
		assert.Contains(t, check(), unsent+"Spot")
		queue.SetRule(spot, "DISABLED")
		assert.Contains(t, check(), unsent+"Spot")
		queue.SetRule(spot, "ENABLED")
		assert.Contains(t, check(), "warning queue's events: the queue's policy")
		queue.SetAttribute("Policy", awsmock.EventsMaySend)
		assert.Contains(t, check(), "ok queue's events")
		w.provider.rebalance = true
		assert.Contains(t, check(), unsent+"Instance Rebalance")
		queue.SetRule(`{"detail-type": [{"prefix": "EC2 "}]}`, "ENABLED")
		queue.SetAttribute("KmsMasterKeyId", "alias/aws/sqs")
		assert.Contains(t, check(), "failed queue's events: EventBridge cannot use the queue's key")

		w.Inject(awsmock.Fault{Action: "GetQueueAttributes", Code: "AccessDenied"})
		assert.Regexp(t, `failed queue: sqs:GetQueueAttributes: .* => use credentials that may`, check())
		assert.Zero(t, w.Calls("ReceiveMessage")+w.Changes())
	}},
	{"DoctorLooksForTheRoleWhereEKSWould", func(t *testing.T, w *world) {
		arn := w.AddNodeRole("nodes", "ec2.amazonaws.com")
		w.AddNodeRole("lambda", "lambda.amazonaws.com")
		mapped := func(arn string) string {
			return "- {rolearn: '" + arn + "', groups: [system:bootstrappers, system:nodes]}"
		}
		inAuth := mapped(strings.Replace(arn, "/eks/", "/", 1))
		clients, _ := w.provider.session.Clients(t.Context())
		for _, test := range []struct{ role, mode, entry, mapRoles, want string }{
			{"", "API", nodeEntry, "", "ok node role: " + arn + " => \nok access entry"},
			{"nodes", "API", "", inAuth, "failed access entry: .* => run: aws eks create-access-entry --cluster-name demo --type EC2_LINUX --principal-arn " + arn},
			{"", "API_AND_CONFIG_MAP", "STANDARD", inAuth, "failed access entry: .* has the type STANDARD"},
			{"", "API_AND_CONFIG_MAP", "", inAuth, "ok access entry: none is needed"},
			{"", "CONFIG_MAP", "", inAuth, "ok access entry"},
			{"", "CONFIG_MAP", "", mapped(arn), "failed access entry: the cluster uses only aws-auth.* => add the role to mapRoles"},
			{"lambda", "API", "", "", "failed node role: EC2 may not assume .* => add the service"},
			{"typo", "API", "", "", `failed node role: IAM has no role "typo" => set .*\nskipped access entry`},
		} {
			w.SetAccess(test.mode, map[string]string{arn: test.entry})
			cluster, _ := describeCluster(t.Context(), clients, awsmock.Cluster)
			doctor := NewDoctor(w.provider, func(context.Context) (string, error) { return test.mapRoles, nil })
			assert.Regexp(t, test.want, said(doctor.nodeRole(t.Context(), clients, ec2config.Config{InstanceProfile: "nodes", Role: test.role}, cluster)...))
		}
	}},
	{"DoctorSeesWhatDescribeLetsPass", func(t *testing.T, w *world) {
		intel := w.addImage("web-1", archAMD64, nil)
		w.set(`image: {alias: "", family: AL2023, selectors: [{name: web-*}]}`)
		w.SetFreeAddresses(map[string]int{w.Subnets[awsmock.ZoneA]: 3})
		w.denyDryRun("CreateLaunchTemplate", "launch-template/*")
		w.Inject(awsmock.Fault{Action: awsmock.DryRun + "RunInstances", Code: "InvalidBlockDeviceMapping"})
		doctor := NewDoctor(w.provider, nil)
		report := said(doctor.Pool(t.Context(), w.pool, []string{"amd64", "arm64"}, w.describe().Offerings)...)
		for _, want := range []string{
			`warning subnets: .*3 in us-east-1a, 251 in us-east-1b => add a subnet in us-east-1a to`,
			`failed images: none is for arm64.* => add such an image`, `warning image pin: image.selectors\[0\]`,
			`warning dry run: ec2:CreateLaunchTemplate: .* => if these credentials are meant to launch`, `ok dry run: ec2:CreateFleet`,
			`failed spot role: .* => run once: aws iam create-service-linked-role`,
			`failed dry run: ec2:RunInstances: InvalidBlockDeviceMapping.* => correct`,
		} {
			assert.Regexp(t, want, report)
		}

		w.SetFreeAddresses(map[string]int{w.Subnets[awsmock.ZoneA]: 0, w.Subnets[awsmock.ZoneB]: 0})
		assert.Regexp(t, `(?s)failed subnets.*ok images: `+intel+` for amd64`, said(doctor.Pool(t.Context(), w.pool, nil, nil)...))
		checks, _ := doctor.Account(t.Context(), "https://OTHER.gr7.us-east-1.eks.amazonaws.com")
		assert.Regexp(t, `ok credentials: AWS is checked as arn:.*\nfailed EKS: .* is not the kubeconfig's`, said(checks...))
		assert.Zero(t, w.Changes())
	}},
}
