package kubelet

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
)

// syncFunc brings one object up to date, and says how soon to look again: 0 for not until it changes.
type syncFunc func(ctx context.Context, key string) (time.Duration, error)

// loop is a work queue and its workers.
type loop struct {
	kind    string
	workers int
	sync    syncFunc
	queue   workqueue.TypedRateLimitingInterface[string]
}

func newLoop(kind string, workers int, sync syncFunc) *loop {
	backOff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](100*time.Millisecond, 2*time.Second)
	return &loop{kind: kind, workers: workers, sync: sync, queue: workqueue.NewTypedRateLimitingQueue(backOff)}
}

func (l *loop) add(key string) { l.queue.Add(key) }

func (l *loop) run(ctx context.Context, log *slog.Logger) {
	context.AfterFunc(ctx, l.queue.ShutDown)
	var workers sync.WaitGroup
	for range l.workers {
		workers.Go(func() {
			for l.work(ctx, log) {
			}
		})
	}
	workers.Wait()
}

func (l *loop) work(ctx context.Context, log *slog.Logger) bool {
	key, closed := l.queue.Get()
	if closed || ctx.Err() != nil {
		return false
	}
	defer l.queue.Done(key)

	again, err := l.sync(ctx, key)
	if err != nil {
		// Both only mean that the cache is behind.
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			log.Warn("will try again", l.kind, key, "error", err)
		}
		l.queue.AddRateLimited(key)
		return true
	}
	l.queue.Forget(key)
	if again > 0 {
		l.queue.AddAfter(key, again)
	}
	return true
}
