//go:build e2e

package ec2

import (
	"context"
	"errors"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/providers"
)

const (
	spotEvent  = "EC2 Spot Instance Interruption Warning"
	stateEvent = "EC2 Instance State-change Notification"
)

func (w *world) listen(queue string, handle noticeHandler) {
	w.provider = New(Options{ClusterName: awsmock.Cluster, AWS: w.Config(), InterruptionQueue: queue}).(*provider)
	done := make(chan error)
	go func() { done <- w.provider.Listen(w.t.Context(), handle) }()
	w.t.Cleanup(func() { assert.NoError(w.t, <-done) })
}

func (w *world) await(what string, done func() bool) {
	w.t.Helper()
	require.Eventually(w.t, done, 2*time.Minute, 50*time.Millisecond, what)
}

var queueStories = []story{
	{"QueueIsEmptiedOfJunkAndStaleStops", func(t *testing.T, w *world) {
		restarted := path.Base(w.AddInstance(map[string]string{awsmock.ClusterTag: "owned"}).ProviderID)
		stopped := path.Base(w.AddInstance(map[string]string{awsmock.ClusterTag: "owned"}).ProviderID)
		_, err := w.EC2.StopInstances(t.Context(), &ec2.StopInstancesInput{InstanceIds: []string{stopped}})
		require.NoError(t, err)
		queue, now := w.AddQueue(), time.Now()
		bodies := []string{
			"not JSON", `{"Event": "autoscaling:TEST_NOTIFICATION"}`,
			awsmock.Event(stateEvent, restarted, "stopped", now.Add(-4*time.Minute)),
			awsmock.Event(stateEvent, stopped, "stopped", now),
			awsmock.Event(spotEvent, "i-0123456789abcdef0", "", now),
		}
		for _, body := range bodies {
			queue.Send(body)
		}
		w.Inject(awsmock.Fault{Action: "ReceiveMessage", Code: "RequestThrottled", Times: 3})

		heard := make(chan string, 100)
		w.listen(queue.Name, func(_ context.Context, notice providers.Notice) error {
			heard <- notice.InstanceID
			return nil
		})
		w.await("every message is deleted", func() bool { return queue.Len() == 0 })
		ids := map[string]bool{}
		for len(heard) > 0 {
			ids[<-heard] = true
		}
		assert.Equal(t, map[string]bool{stopped: true, "i-0123456789abcdef0": true}, ids)
	}},
	{"NoticeStaysUntilItIsStored", func(t *testing.T, w *world) {
		queue := w.AddQueue()
		queue.Send(awsmock.Event(spotEvent, "i-0123456789abcdef0", "", time.Now()))
		var tries atomic.Int32
		w.listen(queue.URL, func(context.Context, providers.Notice) error {
			if tries.Add(1) == 1 {
				return errors.New("the API server is away")
			}
			return nil
		})
		w.await("the message is deleted", func() bool { return queue.Len() == 0 })
		assert.Greater(t, tries.Load(), int32(1))
	}},
	{"MissingQueueIsAWarning", func(t *testing.T, w *world) {
		w.listen("typo", func(context.Context, providers.Notice) error { return nil })
		w.await("the fault is known", func() bool { return w.provider.queueFault.Load() != nil })
		assert.Contains(t, strings.Join(w.describe().Warnings, "\n"), `SQS has no queue "typo" in us-east-1: check --interruption-queue`)
	}},
}
