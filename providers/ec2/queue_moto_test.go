//go:build e2e

package ec2

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

const (
	spotEvent  = "EC2 Spot Instance Interruption Warning"
	stateEvent = "EC2 Instance State-change Notification"
)

func (w *world) listen(queue string, handle noticeHandler) (stop func()) {
	w.provider = New(Options{ClusterName: awsmock.Cluster, AWS: w.Config(), InterruptionQueue: queue}).(*provider)
	done := make(chan error)
	ctx, cancel := context.WithCancel(w.t.Context())
	go func() { done <- w.provider.Listen(ctx, handle) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(w.t, <-done)
	})
	w.t.Cleanup(stop)
	return stop
}

// addOwn returns the ID of a new instance with the tags of one that Tenure launched.
func (w *world) addOwn() string {
	return w.AddInstance(map[string]string{awsmock.ClusterTag: "owned", poolTag: "general", tokenTag: "ours"}).Name
}

func (w *world) await(what string, done func() bool) {
	w.t.Helper()
	require.Eventually(w.t, done, 2*time.Minute, 50*time.Millisecond, what)
}

var queueStories = []story{
	{"OnlyItsOwnMessagesAreDeleted", func(t *testing.T, w *world) {
		own, restarted, stopped := w.addOwn(), w.addOwn(), w.addOwn()
		karpenters := w.AddInstance(map[string]string{awsmock.ClusterTag: "owned", "karpenter.sh/nodepool": "default"}).Name
		member, foreign := w.AddGroup(awsmock.Group{Name: "workers", Size: 1, Max: 1})[0].Name, w.AddForeign("general").Name
		_, err := w.EC2.StopInstances(t.Context(), &ec2.StopInstancesInput{InstanceIds: []string{stopped}})
		require.NoError(t, err)
		queue, now := w.AddQueue(), time.Now()
		others := []string{
			"not JSON", `{"LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING", "EC2InstanceId": "` + member + `"}`,
			awsmock.Event(spotEvent, karpenters, "", now), awsmock.HealthEvent(karpenters, now),
			awsmock.Event("EC2 Instance Rebalance Recommendation", member, "", now),
			awsmock.Event(spotEvent, foreign, "", now), awsmock.Event(stateEvent, "i-0123456789abcdef0", "stopped", now),
		}
		for _, body := range slices.Concat(others, others[2:], []string{
			awsmock.Event(stateEvent, restarted, "stopped", now.Add(-4*time.Minute)), awsmock.HealthEvent(restarted, now),
			awsmock.Event(stateEvent, stopped, "stopped", now), awsmock.Event(spotEvent, own, "", now),
		}) {
			queue.Send(body)
		}
		others = append(others, others[2:]...)
		w.Inject(awsmock.Fault{Action: "ReceiveMessage", Code: "RequestThrottled", Times: 1})

		var heard sync.Map
		stop := w.listen(queue.Name, func(_ context.Context, notice providers.Notice) error {
			heard.Store(notice.InstanceID, true)
			assert.Equal(t, notice.InstanceID == stopped, notice.Stopped, notice.Why)
			return nil
		})
		w.await("its own are deleted, and the rest put back", func() bool {
			return queue.Len() <= len(others) && w.Calls("ChangeMessageVisibility") >= len(others)
		})
		stop()
		var ids, left []string
		for id := range heard.Range {
			ids = append(ids, id.(string))
		}
		assert.ElementsMatch(t, []string{own, stopped, karpenters, foreign}, ids, "a pool may hold a node that Tenure did not launch")
		w.await("the other reader has emptied the queue", func() bool {
			left = append(left, queue.Take()...)
			return queue.Len() == 0
		})
		assert.ElementsMatch(t, others, left)
	}},
	{"AMessageThatIsLeftIsDealtWithOnceAndNotForEver", func(t *testing.T, w *world) {
		queue, heard := w.AddQueue(), 0
		queue.Send(awsmock.Event(spotEvent, w.AddForeign("general").Name, "", time.Now()))
		l := &listener{provider: w.provider, url: &queue.URL, left: awsapi.NewMemo[bool](time.Hour), handle: func(context.Context, providers.Notice) error {
			heard++
			return nil
		}}
		clients, err := l.session.Clients(t.Context())
		require.NoError(t, err)
		messages, err := l.receive(t.Context(), clients)
		require.NoError(t, err)
		require.Len(t, messages, 1)
		require.Contains(t, messages[0].Attributes, "SentTimestamp")
		takeAt := func(age time.Duration) {
			messages[0].Attributes["SentTimestamp"] = strconv.FormatInt(time.Now().Add(-age).UnixMilli(), 10)
			l.take(t.Context(), clients, messages)
		}
		takeAt(time.Hour)
		lookUps := w.Calls("DescribeInstances")
		w.Inject(awsmock.Fault{Action: "ChangeMessageVisibility", Code: "AccessDenied"})
		takeAt(time.Hour)
		assert.Equal(t, 1, heard)
		assert.Equal(t, lookUps, w.Calls("DescribeInstances"))
		assert.Empty(t, queue.Take(), "it is out of sight")
		assert.Equal(t, 1, queue.Len())

		takeAt(abandonedAfter + time.Minute)
		assert.Zero(t, queue.Len())
	}},
	{"MaintenanceIsEC2sPresentWord", func(t *testing.T, w *world) {
		node, at := w.AddInstance(map[string]string{awsmock.ClusterTag: "owned"}), time.Now().UTC().Truncate(time.Second).Add(72*time.Hour)
		w.Schedule(node.Name, "system-reboot", at)
		instance := w.only(node)
		assert.Equal(t, &providers.Maintenance{At: at, Why: "EC2 has scheduled system-reboot", Reboot: true}, instance.Maintenance)
		assert.Nil(t, instance.Notice)

		w.Reschedule(node.Name, at.Add(time.Hour))
		assert.Equal(t, at.Add(time.Hour), w.only(node).Maintenance.At)

		w.Inject(awsmock.Fault{Action: "DescribeInstanceStatus", Code: "UnauthorizedOperation"})
		assert.NotNil(t, w.only(node).Maintenance, "a failure is no withdrawal")
		w.restart()
		assert.True(t, w.only(node).MaintenanceUnknown, "nor is it after a restart")

		w.ClearFaults()
		w.restart()
		require.NotNil(t, w.only(node).Maintenance)
		w.CancelEvent(node.Name)
		instance = w.only(node)
		assert.Nil(t, instance.Maintenance)
		assert.False(t, instance.MaintenanceUnknown)
	}},
	{"NoticeStaysUntilItIsStored", func(t *testing.T, w *world) {
		queue := w.AddQueue()
		queue.Send(awsmock.Event(spotEvent, w.addOwn(), "", time.Now()))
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
