package decision

// Cause tells apart the blockers of one kind that need different remedies. Beside the constants, a DoNotDisrupt or
// DoNotRepair has its annotation's key as its cause, and a WriteRefused the kind of call. Tenures store these values.
type Cause string

// The causes. The empty one is each kind's most common.
const (
	// Turn means that the node only waits for other nodes or pods to move first.
	Turn Cause = "Turn"

	// TwoBudgets is a PodDisruptionBudget that shares a pod with another.
	TwoBudgets Cause = "TwoBudgets"
	// InvalidPool is a PolicyError that is the pool's own.
	InvalidPool Cause = "InvalidPool"
	// Try is a Scheduler blocker on a node that was launched as a try.
	Try Cause = "Try"
	// OtherSystem is a Scheduler blocker on a pod that could land on another operating system.
	OtherSystem Cause = "OtherSystem"

	// These are for Restraint.
	Probation    Cause = "Probation"
	SickNewNode  Cause = "SickNewNode"
	LaunchFailed Cause = "LaunchFailed"

	// These are for MoveCost.
	MovedOnce     Cause = "MovedOnce"
	MayComeBack   Cause = "MayComeBack"
	RankedDevices Cause = "RankedDevices"

	// These are for BackOff. A NoRoom may be CalledOff too.
	Cancelled      Cause = "Cancelled"
	CalledOff      Cause = "CalledOff"
	StuckOnRefusal Cause = "StuckOnRefusal"

	// These are for NoRoom.
	CannotLaunch  Cause = "CannotLaunch"
	AtLimit       Cause = "AtLimit"
	LaunchRefused Cause = "LaunchRefused"
	WouldStall    Cause = "WouldStall"
	BelowFloor    Cause = "BelowFloor"
	Doubt         Cause = "Doubt"
	PendingPod    Cause = "PendingPod"
)
