package fleet

import (
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/request"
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

// PolicyKeepOf is KeepOf, but zero for a person's request, which they may withdraw.
func PolicyKeepOf(record *v1alpha1.KeepRecord) time.Duration {
	if record != nil && record.Requested {
		return 0
	}
	return KeepOf(record)
}

// KeepRequested reports whether the Tenure records that a person asked for the instance to be kept.
func (m *Member) KeepRequested() bool {
	return m.Status.Retirement.Keep != nil && m.Status.Retirement.Keep.Requested
}

// Rejoined reports whether the Node was deleted during the retirement and has registered again, without its annotations.
func (m *Member) Rejoined() bool { return m.Node != nil && request.Lost(m.Node.CreatedAt, &m.Status) }
