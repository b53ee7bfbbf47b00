package history

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/view"
)

const (
	// pricedWithin is how long a pool's provider gets to answer, before its nodes are recorded as unpriced.
	pricedWithin = time.Minute
	// boundTolerance is how far the bound may move with no entry. It moves with every pod, which would fill the book.
	boundTolerance = 0.01
)

// observePools takes prices and faults from the pools' statuses, so that the history agrees with `tenure status`.
func (r *Recorder) observePools() {
	deleted := view.Set{}
	for about := range r.pools {
		if r.view.Pool(about.pool) == nil {
			deleted.Insert(about.pool)
		}
	}
	for _, name := range sets.List(deleted) {
		r.addOnPool(Entry{What: v1alpha1.PoolDeleted, Pool: name})
	}
	for _, pool := range r.view.Pools() {
		r.observeSize(pool)
		r.observePause(pool)
		r.observeFault(pool)
	}
}

func (r *Recorder) addOnPool(entry Entry) { r.pools.apply(r.add(entry)) }

func (r *Recorder) observeSize(pool *view.Pool) {
	size := v1alpha1.HistorySize{Nodes: pool.Status.Nodes, Unpriced: pool.Status.Nodes}
	if price := pool.Status.Price; price != nil {
		size.Unpriced, size.ListPriced, size.Price, size.Bound = price.UnpricedNodes, price.ListPricedNodes, price.Hourly, price.LowerBound
	}
	last := r.pools[subject{pool: pool.Name, what: v1alpha1.PoolSized}]
	awaited := pool.Status.Price == nil && !r.clock.Reached(clock.Latest(pool.CreationTimestamp.Time, r.startedAt).Add(pricedWithin))
	if !awaited && (last.Size == nil || differs(*last.Size, size)) {
		r.addOnPool(Entry{What: v1alpha1.PoolSized, Pool: pool.Name, Size: &size})
	}
}

func differs(last, size v1alpha1.HistorySize) bool {
	was, is := amount(last.Bound), amount(size.Bound)
	last.Bound, size.Bound = "", ""
	return last != size || math.Abs(is-was) > boundTolerance*was
}

func (r *Recorder) observePause(pool *view.Pool) {
	last, known := r.pools[subject{pool: pool.Name, what: v1alpha1.PoolPaused}]
	// The pool's status lags, so a pod that is moved just after a pause would seem to be moved during it.
	switch pause, paused := r.view.PauseOf(pool, r.clock.Now()); {
	case !paused && known && last.Until != nil && !r.clock.Now().Before(last.Until.Time):
		r.addOnPool(Entry{At: *last.Until, What: v1alpha1.PoolResumed, Pool: pool.Name, Why: "the pause ran out"})
	case !paused && known:
		r.addOnPool(Entry{What: v1alpha1.PoolResumed, Pool: pool.Name})
	case paused && (!known || !view.TimeOf(last.Until).Equal(pause.Until)):
		entry := Entry{What: v1alpha1.PoolPaused, Pool: pool.Name, AskedBy: pause.By, Why: pause.Reason, Until: clock.Stamp(pause.Until)}
		if !known {
			entry.At = *clock.Stamp(clock.Latest(pause.Since, pool.CreationTimestamp.Time))
		}
		r.addOnPool(entry)
	}
}

// observeFault records only the first message of a fault, since later ones may differ in each retry.
func (r *Recorder) observeFault(pool *view.Pool) {
	_, known := r.pools[subject{pool: pool.Name, what: v1alpha1.PoolNotReady}]
	switch ready := meta.FindStatusCondition(pool.Status.Conditions, v1alpha1.ConditionReady); {
	case ready == nil:
	case ready.Status == metav1.ConditionFalse && !known:
		r.addOnPool(Entry{What: v1alpha1.PoolNotReady, Pool: pool.Name, Why: ready.Reason + ": " + ready.Message})
	case ready.Status == metav1.ConditionTrue && known:
		r.addOnPool(Entry{What: v1alpha1.PoolReady, Pool: pool.Name})
	}
}
