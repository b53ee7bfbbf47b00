//go:build e2e

package awsmock

import (
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"
)

// Queue is an SQS queue.
type Queue struct {
	Name, URL string
	cloud     *Cloud
}

// AddQueue makes an empty queue.
func (c *Cloud) AddQueue() Queue {
	name := Cluster + "-interruptions"
	reply, err := c.sqs.CreateQueue(c.t.Context(), &sqs.CreateQueueInput{QueueName: &name})
	require.NoError(c.t, err)
	return Queue{Name: name, URL: *reply.QueueUrl, cloud: c}
}

// Send puts a message in the queue.
func (q Queue) Send(body string) {
	_, err := q.cloud.sqs.SendMessage(q.cloud.t.Context(), &sqs.SendMessageInput{QueueUrl: &q.URL, MessageBody: &body})
	require.NoError(q.cloud.t, err)
}

// Len counts the messages that have not been deleted.
func (q Queue) Len() int {
	names := []sqstypes.QueueAttributeName{"ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"}
	reply, err := q.cloud.sqs.GetQueueAttributes(q.cloud.t.Context(), &sqs.GetQueueAttributesInput{QueueUrl: &q.URL, AttributeNames: names})
	require.NoError(q.cloud.t, err)
	total := 0
	for _, name := range names {
		count, err := strconv.Atoi(reply.Attributes[string(name)])
		require.NoError(q.cloud.t, err)
		total += count
	}
	return total
}

// Take receives and deletes what is in sight, as another reader of the queue does.
func (q Queue) Take() (bodies []string) {
	reply, err := q.cloud.sqs.ReceiveMessage(q.cloud.t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &q.URL, MaxNumberOfMessages: 10})
	require.NoError(q.cloud.t, err)
	for _, message := range reply.Messages {
		_, err := q.cloud.sqs.DeleteMessage(q.cloud.t.Context(), &sqs.DeleteMessageInput{QueueUrl: &q.URL, ReceiptHandle: message.ReceiptHandle})
		require.NoError(q.cloud.t, err)
		bodies = append(bodies, *message.Body)
	}
	return bodies
}

// Event is the body that EventBridge sends for an event of EC2's about an instance.
func Event(detailType, instanceID, state string, at time.Time) string {
	return fmt.Sprintf(`{"version": "0", "source": "aws.ec2", "detail-type": %q, "time": %q, "region": %q, "detail": {"instance-id": %q, "state": %q}}`,
		detailType, at.UTC().Format(time.RFC3339), Region, instanceID, state)
}
