package ec2

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

const (
	longPollSeconds = 20
	// redeliverSeconds is short, because a spot warning is worth two minutes at best.
	redeliverSeconds = 5
	maxQueuePause    = 30 * time.Second
)

type noticeHandler = func(context.Context, providers.Notice) error

// Listen implements providers.Notifier. It outlasts any failure of the queue,
// and returns nil when ctx ends.
func (p *provider) Listen(ctx context.Context, handle func(context.Context, providers.Notice) error) error {
	if p.queue == "" {
		<-ctx.Done()
		return nil
	}
	listener := listener{provider: p, handle: handle}
	var pause time.Duration
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		err := listener.poll(ctx)
		if err == nil || ctx.Err() != nil {
			pause = 0
			p.queueFault.Store(nil)
			continue
		}
		pause = min(2*pause+time.Second, maxQueuePause)
		p.session.Log.ErrorContext(ctx, "cannot read the interruption queue", "queue", p.queue, "error", err)
		if errors.Is(err, providers.ErrMisconfigured) {
			p.queueFault.Store(aws.String(err.Error()))
		}
	}
}

type listener struct {
	*provider
	handle noticeHandler
	url    *string
}

func (l *listener) poll(ctx context.Context) error {
	clients, err := l.session.Clients(ctx)
	if err != nil {
		return err
	}
	messages, err := l.receive(ctx, clients)
	if _, ok := errors.AsType[*types.QueueDoesNotExist](err); ok {
		return awsapi.Misconfigured("SQS has no queue %q in %s: check --interruption-queue", l.queue, clients.Region)
	} else if err != nil {
		return awsapi.Explain(err)
	}
	var work sync.WaitGroup
	for _, message := range messages {
		work.Go(func() {
			err := l.deliver(ctx, message)
			if err == nil {
				_, err = clients.SQS.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: l.url, ReceiptHandle: message.ReceiptHandle})
			}
			if err != nil && ctx.Err() == nil {
				l.session.Log.WarnContext(ctx, "an interruption stays in the queue for another try", "error", awsapi.Explain(err))
			}
		})
	}
	work.Wait()
	return nil
}

func (l *listener) receive(ctx context.Context, clients *awsapi.Clients) ([]types.Message, error) {
	if l.url == nil && strings.Contains(l.queue, "://") {
		l.url = &l.queue
	} else if l.url == nil {
		reply, err := clients.SQS.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &l.queue})
		if err != nil {
			return nil, err
		}
		l.url = reply.QueueUrl
	}
	reply, err := clients.SQS.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: l.url, MaxNumberOfMessages: 10, WaitTimeSeconds: longPollSeconds, VisibilityTimeout: redeliverSeconds,
	})
	if err != nil {
		return nil, err
	}
	return reply.Messages, nil
}

// deliver returns nil when the message may be deleted, as a malformed one may.
func (l *listener) deliver(ctx context.Context, message types.Message) error {
	var notices []providers.Notice
	event, err := parseEvent(aws.ToString(message.Body))
	if err == nil {
		notices, err = event.notices(l.rebalance)
	}
	if err != nil {
		l.session.Log.WarnContext(ctx, "dropping a malformed message from the interruption queue", "id", aws.ToString(message.MessageId), "error", err)
		return nil
	}
	for _, notice := range notices {
		if event.isStop() {
			// If EC2 is only slow to show the stop, the next call of Instances reports it.
			found, err := l.session.ByID(ctx, notice.InstanceID)
			if err != nil {
				return err
			}
			if len(found) == 0 || found[0].Stage() == providers.Running || found[0].Stage() == providers.Pending {
				continue
			}
		}
		if err := l.handle(ctx, notice); err != nil {
			return err
		}
	}
	return nil
}
