package ec2

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// Karpenter or the Node Termination Handler may read the same queue, and a message that is deleted is lost to them.
// So Tenure passes on every notice, but deletes only the messages about instances that it launched itself.

const (
	maxHidden = 15 * time.Minute
	// abandonedAfter is the longest that a lifecycle hook waits unanswered. No reader has a use for an older
	// message, and SQS delivers nothing more once too many are hidden.
	abandonedAfter = 2 * time.Hour
	// lookUpTimeout ends a look-up before its messages are delivered again.
	lookUpTimeout = (redeliverSeconds - 1) * time.Second
)

// lookUp gives the instances that a batch of messages is about.
type lookUp func() ([]awsapi.Instance, error)

// take deals with a batch of messages. It asks EC2 about them at most once, and no spot warning waits for that.
func (l *listener) take(ctx context.Context, clients *awsapi.Clients, messages []types.Message) {
	var ids []string
	described := sync.OnceValues(func() ([]awsapi.Instance, error) {
		ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
		defer cancel()
		return l.session.ByID(ctx, ids...)
	})
	// A message that was left before, or that is no event, keeps the zero event.
	events := make([]event, len(messages))
	for i, message := range messages {
		if !l.left.Has(aws.ToString(message.MessageId)) {
			events[i], _ = parseEvent(aws.ToString(message.Body))
			ids = append(ids, events[i].instances()...)
		}
	}
	var work sync.WaitGroup
	for i, message := range messages {
		work.Go(func() {
			if err := l.settle(ctx, clients, message, events[i], described); err != nil && ctx.Err() == nil {
				l.session.Log.WarnContext(ctx, "an interruption stays in the queue for another try", "error", awsapi.Explain(err))
			}
		})
	}
	work.Wait()
}

// settle passes on the message's notice, and then deletes the message or leaves it for another reader.
func (l *listener) settle(ctx context.Context, clients *awsapi.Clients, message types.Message, e event, described lookUp) error {
	if err := l.deliver(ctx, e, described); err != nil {
		return err
	}
	own, err := l.aboutOwn(ctx, e, described)
	if err == nil && !own {
		l.left.Set(aws.ToString(message.MessageId), true)
	}
	age := ageOf(message)
	if own || age > abandonedAfter {
		_, err := clients.SQS.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: l.url, ReceiptHandle: message.ReceiptHandle})
		return err
	}
	_, err = clients.SQS.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{
		QueueUrl: l.url, ReceiptHandle: message.ReceiptHandle, VisibilityTimeout: int32(hiddenFor(age) / time.Second),
	})
	if err != nil && ctx.Err() == nil {
		l.cannotHide.Do(func() {
			l.session.Log.WarnContext(ctx, "messages for other readers of the interruption queue come back every few seconds", "error", awsapi.Explain(err))
		})
	}
	return nil
}

// hiddenFor is how long a message that is left stays out of every reader's sight. A new one is back at once, for the reader
// that needs it. One that nobody takes comes back ever more rarely, so that it does not crowd out Tenure's own.
func hiddenFor(age time.Duration) time.Duration { return min(max(age/2, time.Second), maxHidden) }

func ageOf(message types.Message) time.Duration {
	sent, err := strconv.ParseInt(message.Attributes[string(types.MessageSystemAttributeNameSentTimestamp)], 10, 64)
	if err != nil {
		return 0
	}
	return time.Since(time.UnixMilli(sent))
}

// deliver returns nil once the event's notice is stored, or if it has none.
func (l *listener) deliver(ctx context.Context, e event, described lookUp) error {
	notice, err := e.notice(l.rebalance)
	if err != nil {
		l.session.Log.WarnContext(ctx, "passing over a malformed message in the interruption queue", "error", err)
	}
	if notice == nil {
		return nil
	}
	if e.isStop() {
		// If EC2 does not answer, the message comes back. If it is only slow to show the stop, the next call of Instances reports it.
		found, _ := described()
		if !slices.ContainsFunc(found, func(i awsapi.Instance) bool {
			return i.ID() == notice.InstanceID && (i.Stage() == providers.Stopped || i.Ended())
		}) {
			return nil
		}
	}
	return l.handle(ctx, *notice)
}

// aboutOwn reports whether this cluster's Tenure launched every instance that the event names.
func (l *listener) aboutOwn(ctx context.Context, e event, described lookUp) (bool, error) {
	ids := e.instances()
	if len(ids) == 0 {
		return false, nil
	}
	found, err := described()
	for _, id := range ids {
		if !slices.ContainsFunc(found, func(i awsapi.Instance) bool { return i.ID() == id && l.tokenOf(i) != "" && l.launchedHere(ctx, i) }) {
			return false, err
		}
	}
	return true, nil
}
