package decision

import (
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// BudgetUse is how much of a pool's budgets is in use.
type BudgetUse struct {
	// InUse counts the nodes that are being retired, or are out of service.
	InUse int `json:"inUse"`
	// IntervalSeconds is the longest that a budget waits after each node. InUse does not count such a wait.
	IntervalSeconds int64 `json:"intervalSeconds,omitempty"`
	// Allowances has the one for the most reasons first.
	Allowances []Allowance `json:"allowances"`
}

// Allowance is how many nodes the budgets allow now, for some reasons.
type Allowance struct {
	Reasons []v1alpha1.Reason `json:"reasons"`
	Nodes   int               `json:"nodes"`
	// OpensAt is when an allowance of none ends, if that is in sight.
	OpensAt time.Time `json:"opensAt,omitzero"`
}
