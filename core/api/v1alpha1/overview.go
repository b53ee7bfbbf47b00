package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PoolPrice is what a pool's nodes cost, in the unit of its provider's prices. It follows a change of pods within two polls.
type PoolPrice struct {
	// Hourly is the price of an hour, such as "12.5". It leaves out the unpriced nodes, and is not set if all are.
	Hourly string `json:"hourly,omitempty"`
	// LowerBound is what the pods of the same nodes would cost at the pool's best prices, if nodes came in fractions and ran no daemons.
	// The pool's minimum size and spare room count as far as they are paid for.
	LowerBound string `json:"lowerBound,omitempty"`
	// UnpricedNodes have no known price. A rule in spec.prices can give them one.
	UnpricedNodes int32 `json:"unpricedNodes,omitempty"`
	// ListPricedNodes count at EC2's on-demand list price in us-east-1, since their provider gives none.
	ListPricedNodes int32 `json:"listPricedNodes,omitempty"`
	// ReservedNodes add nothing, since a capacity reservation is paid for whether or not it is used.
	ReservedNodes int32 `json:"reservedNodes,omitempty"`
}

// Roll is a run of retirements for expiry, drift, a request or scheduled maintenance. It lasts while any node is due for one of those.
// It is for people, and the controller decides nothing from it.
type Roll struct {
	// StartedAt is when its first node fell due.
	StartedAt metav1.Time `json:"startedAt"`
	// EndedAt is set once no node is left.
	EndedAt *metav1.Time `json:"endedAt,omitempty"`
	// Reasons are those that its nodes go for.
	Reasons []Reason `json:"reasons,omitempty"`
	// Done is how many nodes have been replaced, removed or rebooted.
	Done int32 `json:"done,omitempty"`
	// InProgress is how many are under way.
	InProgress int32 `json:"inProgress,omitempty"`
	// Waiting is how many wait for their turn or for a known time. Those that fall due before the likely end are among them.
	Waiting int32 `json:"waiting,omitempty"`
	// Blocked is how many are held by something that has no known end.
	Blocked int32 `json:"blocked,omitempty"`
	// LikelyEnd is when all but the blocked nodes should be done. It is not set during a pause that has no end.
	LikelyEnd *metav1.Time `json:"likelyEnd,omitempty"`
	// ForcedBy is when the blocked nodes are gone at the latest, if each has a maxAge, a date or a deadline.
	ForcedBy *metav1.Time `json:"forcedBy,omitempty"`
	// SecondsPerNode is the time that LikelyEnd gives each node: the median of Recent, or five minutes while that is empty.
	SecondsPerNode int32 `json:"secondsPerNode,omitempty"`
	// Delays are the waits that LikelyEnd includes, beside the count that the budgets allow.
	Delays []RollDelay `json:"delays,omitempty"`
	// Recent are the last ten nodes to be done, in this roll or an earlier one.
	Recent []RollTurn `json:"recent,omitempty"`
}

// RollTurn is the time for which one node held its slot in the budget.
type RollTurn struct {
	// StartedAt is when its retirement began.
	StartedAt metav1.Time `json:"startedAt"`
	// EndedAt is when it was drained and its replacement Ready, or it was back from its reboot.
	EndedAt metav1.Time `json:"endedAt"`
}

// RollDelay is a kind of wait in a roll: Pause, Window, Interval, UntriedNodes, Workloads or Hold.
type RollDelay string

// The waits in a roll.
const (
	// DelayPause is a pause that has an end.
	DelayPause RollDelay = "Pause"
	// DelayWindow is a time in which the budgets allow no node.
	DelayWindow RollDelay = "Window"
	// DelayInterval is a budget's interval between nodes.
	DelayInterval RollDelay = "Interval"
	// DelayUntriedNodes is the time for which the first new nodes of an untried kind must stay healthy.
	DelayUntriedNodes RollDelay = "UntriedNodes"
	// DelayWorkloads means that fewer nodes go at once than the budgets allow, since their pods share a PodDisruptionBudget or room.
	DelayWorkloads RollDelay = "Workloads"
	// DelayHold is any other blocker that ends at a known time.
	DelayHold RollDelay = "Hold"
)
