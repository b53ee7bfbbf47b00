package call

import "github.com/tenure-project/tenure/core/api/v1alpha1"

// Class says how much it would cost if a call were late. The lowest is the most urgent.
type Class int

// The classes.
const (
	// ForDeadline is for a node that goes at a set time, whatever else happens.
	ForDeadline Class = iota
	// ForRepair is for a broken node.
	ForRepair
	// ForLaunch brings a node up.
	ForLaunch
	// ForDrain is for any other retirement.
	ForDrain
	// Bookkeeping can wait.
	Bookkeeping
)

// ClassOf is the class of the calls that carry out what a Tenure says.
func ClassOf(status *v1alpha1.TenureStatus) Class {
	switch {
	case status.Phase == v1alpha1.Launching:
		return ForLaunch
	case status.Mode == v1alpha1.Forceful, status.Phase == v1alpha1.Terminating && status.Deadline != nil:
		return ForDeadline
	case status.Reason == v1alpha1.Unhealthy:
		return ForRepair
	default:
		return ForDrain
	}
}
