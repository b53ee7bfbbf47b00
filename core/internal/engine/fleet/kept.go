package fleet

import (
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

// Kept reports whether the node has been replaced and drained, and its instance runs on only for a person to look at.
// It is still retiring, but no longer part of its pool's size, and disrupts nothing.
func (m *Member) Kept() bool { return m.Status.Phase == v1alpha1.Kept }

// KeptIn lists a pool's kept nodes. Every step looks at them, so they are all among its members.
func (fl *Fleet) KeptIn(p *pools.Pool) (kept []*Member) {
	for _, m := range fl.Members {
		if m.Pool == p && m.Node != nil && m.Kept() {
			kept = append(kept, m)
		}
	}
	return kept
}

// KeepOf is how long a record asks for, and zero if there is none.
func KeepOf(record *v1alpha1.KeepRecord) time.Duration {
	if record == nil {
		return 0
	}
	return time.Duration(min(record.Seconds, int64(v1alpha1.MaxKeep/time.Second))) * time.Second
}
