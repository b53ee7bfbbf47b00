//go:build e2e

package awsmock

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"
)

// accessState is how the cluster admits nodes, which moto lacks.
type accessState struct {
	authentication string
	// entries has the type of each role's access entry, by its ARN.
	entries map[string]string
}

func (c *Cloud) direct() aws.Config {
	direct := config("http://" + c.account.moto.address)
	direct.HTTPClient = c.account
	return direct
}

// AddNodeRole makes a role that the service may assume, under the path /eks/, and an instance profile of the same name. It returns the role's ARN.
func (c *Cloud) AddNodeRole(name, service string) string {
	client, ctx := iam.NewFromConfig(c.direct()), c.t.Context()
	trust := fmt.Sprintf(`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": {"Service": %q}, "Action": "sts:AssumeRole"}]}`, service)
	made, err := client.CreateRole(ctx, &iam.CreateRoleInput{RoleName: &name, Path: aws.String("/eks/"), AssumeRolePolicyDocument: &trust})
	require.NoError(c.t, err)
	_, err = client.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: &name})
	require.NoError(c.t, err)
	_, err = client.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: &name, RoleName: &name})
	require.NoError(c.t, err)
	return *made.Role.Arn
}

// SetAccess sets the cluster's authentication mode, and the types of its access entries by their roles' ARNs.
func (c *Cloud) SetAccess(mode string, entries map[string]string) {
	c.locked(func() { c.accessState = accessState{authentication: mode, entries: entries} })
}

func (c *Cloud) withAccessConfig(describe func(call) reply) func(call) reply {
	return func(k call) reply {
		answer := describe(k)
		if c.authentication != "" && answer.status == http.StatusOK {
			answer.body = bytes.Replace(answer.body, []byte(`"endpoint":`), fmt.Appendf(nil, `"accessConfig": {"authenticationMode": %q}, "endpoint":`, c.authentication), 1)
		}
		return answer
	}
}

func (c *Cloud) describeAccessEntry(k call) reply {
	_, arn, _ := strings.Cut(k.request.URL.Path, "/access-entries/")
	switch {
	case c.authentication == "CONFIG_MAP":
		return k.refuse("InvalidRequestException", "the cluster's authentication mode must be API or API_AND_CONFIG_MAP")
	case c.entries[arn] == "":
		return k.refuse("ResourceNotFoundException", "the principal has no access entry")
	}
	return jsonReply(map[string]map[string]string{"accessEntry": {"principalArn": arn, "type": c.entries[arn]}})
}

// SetRule makes or replaces the EventBridge rule that has the queue as its target. It sends nothing.
func (q Queue) SetRule(pattern string, state eventtypes.RuleState) {
	c := q.cloud
	client, arn := eventbridge.NewFromConfig(c.direct()), fmt.Sprintf("arn:aws:sqs:%s:%s:%s", Region, c.account.id, q.Name)
	_, err := client.PutRule(c.t.Context(), &eventbridge.PutRuleInput{Name: &q.Name, EventPattern: &pattern, State: state})
	require.NoError(c.t, err)
	_, err = client.PutTargets(c.t.Context(), &eventbridge.PutTargetsInput{Rule: &q.Name, Targets: []eventtypes.Target{{Id: &q.Name, Arn: &arn}}})
	require.NoError(c.t, err)
}

// SetAttribute changes one of the queue's attributes.
func (q Queue) SetAttribute(name, value string) {
	_, err := q.cloud.sqs.SetQueueAttributes(q.cloud.t.Context(), &sqs.SetQueueAttributesInput{QueueUrl: &q.URL, Attributes: map[string]string{name: value}})
	require.NoError(q.cloud.t, err)
}

// EventsMaySend is a queue's Policy that lets EventBridge send to it.
const EventsMaySend = `{"Statement": [{"Effect": "Allow", "Principal": {"Service": "events.amazonaws.com"}, "Action": "sqs:SendMessage"}]}`
