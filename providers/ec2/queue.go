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
	"golang.org/x/sync/errgroup"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

const (
	longPollSeconds = 20
	// redeliverSeconds is short, because a spot warning is worth two minutes at best.
	redeliverSeconds = 5
	maxQueuePause    = 30 * time.Second
	// maxBatches are worked on at once, so that a slow one does not keep a warning waiting in the queue.
	maxBatches = 8
)

type noticeHandler = func(context.Context, providers.Notice) error

// Listen implements providers.Notifier. It outlasts any failure of the queue,
// and returns nil when ctx ends.
func (p *provider) Listen(ctx context.Context, handle func(context.Context, providers.Notice) error) error {
	if p.queue == "" {
		<-ctx.Done()
		return nil
	}
	listener := &listener{provider: p, handle: handle, left: awsapi.NewMemo[bool](2 * maxHidden)}
	listener.batches.SetLimit(maxBatches)
	defer func() { _ = listener.batches.Wait() }() // No batch returns an error.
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
	// left has the IDs of the messages that have been dealt with, and stay in the queue for another reader.
	left    awsapi.Memo[bool]
	batches errgroup.Group
	// cannotHide keeps a missing right from filling the log.
	cannotHide sync.Once
}

func (l *listener) poll(ctx context.Context) error {
	clients, err := l.session.Clients(ctx)
	if err != nil {
		return err
	}
	messages, err := l.receive(ctx, clients)
	if err != nil {
		return l.explainQueue(clients, err)
	}
	l.batches.Go(func() error {
		l.take(ctx, clients, messages)
		return nil
	})
	return nil
}

func (p *provider) explainQueue(clients *awsapi.Clients, err error) error {
	if _, ok := errors.AsType[*types.QueueDoesNotExist](err); ok {
		return awsapi.Misconfigured("SQS has no queue %q in %s: check --interruption-queue", p.queue, clients.Region)
	}
	return awsapi.Explain(err)
}

func (p *provider) queueURL(ctx context.Context, clients *awsapi.Clients) (*string, error) {
	if strings.Contains(p.queue, "://") {
		return &p.queue, nil
	}
	reply, err := clients.SQS.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &p.queue})
	if err != nil {
		return nil, err
	}
	return reply.QueueUrl, nil
}

func (l *listener) receive(ctx context.Context, clients *awsapi.Clients) (_ []types.Message, err error) {
	if l.url == nil {
		if l.url, err = l.queueURL(ctx, clients); err != nil {
			return nil, err
		}
	}
	reply, err := clients.SQS.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: l.url, MaxNumberOfMessages: 10, WaitTimeSeconds: longPollSeconds, VisibilityTimeout: redeliverSeconds,
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameSentTimestamp},
	})
	if err != nil {
		return nil, err
	}
	return reply.Messages, nil
}
