package history

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// standing has the entries that hold until another ends them: each pool's size, pause and fault, and each outage.
type standing map[subject]Entry

// subject is what such an entry is about. Only an outage has a workload, and it has no pool.
type subject struct {
	workload, pool string
	what           v1alpha1.Happening
}

func (s standing) apply(entries ...Entry) {
	for _, e := range entries {
		switch e.What {
		case v1alpha1.PoolSized, v1alpha1.PoolPaused, v1alpha1.PoolNotReady:
			s[subject{pool: e.Pool, what: e.What}] = e
		case v1alpha1.PoolResumed:
			delete(s, subject{pool: e.Pool, what: v1alpha1.PoolPaused})
		case v1alpha1.PoolReady:
			delete(s, subject{pool: e.Pool, what: v1alpha1.PoolNotReady})
		case v1alpha1.PoolDeleted:
			maps.DeleteFunc(s, func(about subject, _ Entry) bool { return about.pool == e.Pool })
		case v1alpha1.WorkloadDown:
			s[subject{workload: e.Workload}] = e
		case v1alpha1.WorkloadUp:
			delete(s, subject{workload: e.Workload})
		}
	}
}

// list has the pools' entries first.
func (s standing) list() (entries []Entry) {
	for _, about := range slices.SortedFunc(maps.Keys(s), func(a, b subject) int {
		return cmp.Or(cmp.Compare(a.workload, b.workload), cmp.Compare(a.pool, b.pool), cmp.Compare(a.what, b.what))
	}) {
		entries = append(entries, s[about])
	}
	return entries
}
