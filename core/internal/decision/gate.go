package decision

import (
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// Gate is one of a pool's gates, as it stands for one node.
type Gate struct {
	Name    string             `json:"name"`
	Before  v1alpha1.GatePoint `json:"before"`
	CronJob string             `json:"cronJob,omitempty"`
	// TimeoutSeconds and OnTimeout are left out once the wait is over.
	TimeoutSeconds int64              `json:"timeoutSeconds,omitempty"`
	OnTimeout      v1alpha1.OnTimeout `json:"onTimeout,omitempty"`
	// State is empty for a gate that is still ahead.
	State v1alpha1.GateState `json:"state,omitempty"`
	Job   string             `json:"job,omitempty"`
	// Until is when the wait ends at the latest, for the gate that is awaited.
	Until time.Time `json:"until,omitzero"`
	// Why says how the wait ended, or what is wrong while it lasts.
	Why string `json:"why,omitempty"`
}
