package ec2

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/tenure-project/tenure/internal/checkup"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

const (
	queueCheck  = "queue"
	eventsCheck = "queue's events"
	useOurQueue = "use the stack's output InterruptionQueue"
)

// Queue checks that the interruption queue exists, and that EC2's events can reach it.
// It receives no message, since that would hide a warning from the controller.
func (d *Doctor) Queue(ctx context.Context) []checkup.Check {
	if d.provider.queue == "" {
		return []checkup.Check{checkup.Warn(queueCheck, "none is named, so a spot instance goes unwarned",
			"give the stack's output InterruptionQueue to --interruption-queue, or to the chart's aws.interruptionQueue")}
	}
	clients, err := d.provider.session.Clients(ctx)
	if err != nil {
		return []checkup.Check{d.Failure(queueCheck, err)}
	}
	attributes, err := d.queueAttributes(ctx, clients)
	if err != nil {
		return []checkup.Check{d.Failure(queueCheck, d.provider.explainQueue(clients, err)), checkup.Skip(eventsCheck, "the queue could not be read")}
	}
	return []checkup.Check{checkup.Pass(queueCheck, attributes["QueueArn"]), d.queueEvents(ctx, clients, attributes)}
}

func (d *Doctor) queueAttributes(ctx context.Context, clients *awsapi.Clients) (map[string]string, error) {
	url, err := d.provider.queueURL(ctx, clients)
	if err != nil {
		return nil, err
	}
	reply, err := clients.SQS.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: url, AttributeNames: []sqstypes.QueueAttributeName{sqstypes.QueueAttributeNameAll}})
	if err != nil {
		return nil, err
	}
	return reply.Attributes, nil
}

func (d *Doctor) queueEvents(ctx context.Context, clients *awsapi.Clients, attributes map[string]string) checkup.Check {
	rules, err := rulesFor(ctx, clients, attributes["QueueArn"])
	if err != nil {
		return d.Failure(eventsCheck, err)
	}
	// Changes of state are found by asking EC2 too, so the queue can do without them.
	needed := []string{spotWarningEvent}
	if d.provider.rebalance {
		needed = append(needed, rebalanceEvent)
	}
	for _, kind := range needed {
		if !slices.ContainsFunc(rules, func(rule eventPattern) bool { return admits(rule.Source, "aws.ec2") && admits(rule.DetailType, kind) }) {
			return checkup.Fail(eventsCheck, fmt.Sprintf("no enabled EventBridge rule sends it %q", kind), useOurQueue+", or add such a rule with this queue as its target")
		}
	}
	switch {
	case strings.HasSuffix(attributes["KmsMasterKeyId"], "alias/aws/sqs"):
		return checkup.Fail(eventsCheck, "EventBridge cannot use the queue's key, alias/aws/sqs", useOurQueue+", or encrypt the queue with SSE-SQS")
	case !strings.Contains(attributes["Policy"], "events.amazonaws.com"):
		return checkup.Warn(eventsCheck, "the queue's policy does not name events.amazonaws.com, so a rule reaches it only through a role",
			useOurQueue+", or allow that service sqs:SendMessage")
	}
	return checkup.Pass(eventsCheck, "EventBridge sends it "+strings.Join(needed, " and "))
}

// eventPattern is the part of a rule's pattern that tells EC2's events apart.
type eventPattern struct {
	Source     []json.RawMessage `json:"source"`
	DetailType []json.RawMessage `json:"detail-type"`
}

// admits gives an operator, such as prefix, the benefit of the doubt.
func admits(field []json.RawMessage, value string) bool {
	return len(field) == 0 || slices.ContainsFunc(field, func(allowed json.RawMessage) bool {
		var text string
		return json.Unmarshal(allowed, &text) != nil || text == value
	})
}

// rulesFor gives the patterns of the enabled rules that have the target.
func rulesFor(ctx context.Context, clients *awsapi.Clients, target string) (patterns []eventPattern, err error) {
	input := &eventbridge.ListRuleNamesByTargetInput{TargetArn: &target}
	for more := true; more; more = aws.ToString(input.NextToken) != "" {
		page, err := clients.Events.ListRuleNamesByTarget(ctx, input)
		if err != nil {
			return nil, awsapi.Explain(err)
		}
		for _, name := range page.RuleNames {
			rule, err := clients.Events.DescribeRule(ctx, &eventbridge.DescribeRuleInput{Name: &name})
			if err != nil {
				return nil, awsapi.Explain(err)
			}
			// A rule that runs on a schedule has no pattern.
			var pattern eventPattern
			if rule.State != eventtypes.RuleStateDisabled && json.Unmarshal([]byte(aws.ToString(rule.EventPattern)), &pattern) == nil {
				patterns = append(patterns, pattern)
			}
		}
		input.NextToken = page.NextToken
	}
	return patterns, nil
}
