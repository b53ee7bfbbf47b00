package clock

import "time"

// Waits are all of the engine's own waits.
type Waits struct {
	// TaintSettle is how long after the taint a pod may still land on a node.
	TaintSettle time.Duration
	// StuckDrain is how long a Graceful drain goes without progress before it is
	// called off, and the first back-off before it is tried again.
	StuckDrain time.Duration
	// PodOverstay is how long a terminating pod is awaited beyond its grace period.
	PodOverstay time.Duration
	// Detach is the longest wait for volumes to detach.
	Detach time.Duration
	// Down is how long a node is not Ready before it is given up on. If it is silent that long, its pods and volumes are not awaited.
	Down time.Duration
	// Launch is how long a new node has to become Ready.
	Launch time.Duration
	// Reboot is how long a rebooted node has to come back healthy.
	Reboot time.Duration
	// Proof is how long a node stays healthy to prove a repair.
	Proof time.Duration
	// FailurePause is the first wait after a failed launch or a retirement that was called off. The wait grows with each repeat.
	FailurePause time.Duration
	// RestraintReset is how long with nothing to repair puts restraint back to one repair at a time.
	// It is also how long a new node counts as new, and how long the type of a first failed launch is tried last.
	RestraintReset time.Duration
	// Reconnect is how long kubelets get to report after the API server was lost.
	Reconnect time.Duration
	// NoCapacity is how long an offering that could not be had is avoided.
	NoCapacity time.Duration
	// Batch is how long with no new pending pod ends a batch. A batch lasts ten times that at most.
	Batch time.Duration
	// Consolidate is the least time between consolidation plans.
	Consolidate time.Duration
	// Poll is how often providers are asked about their instances.
	Poll time.Duration
	// Lag is the longest that a change may take to show: in a watch, in a provider's listing, or in what the scheduler binds.
	Lag time.Duration
	// Retention is how long a Retired Tenure stays.
	Retention time.Duration
}

// DefaultWaits returns the waits that apply unless a flag changes them.
func DefaultWaits() Waits {
	return Waits{
		TaintSettle:    2 * time.Second,
		StuckDrain:     15 * time.Minute,
		PodOverstay:    time.Minute,
		Detach:         5 * time.Minute,
		Down:           5 * time.Minute,
		Launch:         15 * time.Minute,
		Reboot:         20 * time.Minute,
		Proof:          5 * time.Minute,
		FailurePause:   time.Minute,
		RestraintReset: time.Hour,
		Reconnect:      2 * time.Minute,
		NoCapacity:     3 * time.Minute,
		Batch:          time.Second,
		Consolidate:    10 * time.Second,
		Poll:           time.Minute,
		Lag:            time.Minute,
		Retention:      24 * time.Hour,
	}
}
