package call

import (
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
)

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

// Each class has caps of its own, so no call waits for one of another class.

// lane is the calls that share a cap.
type lane struct {
	class Class
	// provider is empty for the API server.
	provider string
	cost     cost
}

// cost sets apart the calls that can be slow on an API server that is well.
type cost int

const (
	ordinary cost = iota
	// admitted calls end a pod. They pass through webhooks, which may take seconds.
	admitted
	// listed calls read a node's pods. An API server that cannot answer from its cache reads every pod of the cluster for each.
	listed
)

func laneOf(c *Call) lane {
	l := lane{class: c.Class, provider: c.Provider}
	switch c.Kind {
	case EvictPod, DeletePod:
		l.cost = admitted
	case ReadPods:
		l.cost = listed
	}
	return l
}

var (
	apiCaps      = [...]int{ForDeadline: 64, ForRepair: 64, ForLaunch: 64, ForDrain: 32, Bookkeeping: 32}
	providerCaps = [...]int{ForDeadline: 256, ForRepair: 256, ForLaunch: 256, ForDrain: 256, Bookkeeping: 64}
)

const (
	// slowCall is how long a call takes on an API server that has more to do than it can.
	slowCall = 500 * time.Millisecond
	// fullSpeed is the speed at which the caps apply in full.
	fullSpeed = 16
	// maxRetryAfter bounds the wait that an API server can ask for.
	maxRetryAfter = time.Minute
)

// throttle shrinks the caps while the API server is slow.
type throttle struct {
	// usual paces launches, drains and bookkeeping, which leaves the API server to deadlines and repairs.
	usual speed
	// lists paces the reads of pods in every class. It starts at its lowest, since a few dozen slow ones can bring an API server down.
	lists speed
	// heldUntil is when the API server's Retry-After ends.
	heldUntil time.Time
}

// speed is the share of a cap that may be used.
type speed struct {
	sixteenths int
	// round counts the times that it was halved. Calls that were sent before the last say nothing new.
	round int
}

func newThrottle() throttle {
	return throttle{usual: speed{sixteenths: fullSpeed}, lists: speed{sixteenths: 1}}
}

func (t *throttle) speedOf(l lane) *speed {
	if l.cost == listed {
		return &t.lists
	}
	return &t.usual
}

// capOf is how many of a lane's calls may be under way now.
func (t *throttle) capOf(l lane, c *clock.Clock) int {
	switch urgent := l.class <= ForRepair; {
	case l.provider != "":
		return providerCaps[l.class]
	case urgent && l.cost != listed:
		return apiCaps[l.class]
	case !urgent && !c.Reached(t.heldUntil):
		return 0
	default:
		return apiCaps[l.class] * t.speedOf(l).sixteenths / fullSpeed
	}
}

// note takes the result of a call to the API server, which was sent in that round.
func (t *throttle) note(l lane, round int, result *Result, now time.Time) {
	// A PodDisruptionBudget's refusal can name a wait too, but only for its own pod.
	overloaded := retryAfter(result.Err) > 0 && !apierrors.HasStatusCause(result.Err, policyv1.DisruptionBudgetCause)
	if overloaded {
		t.heldUntil = clock.Latest(t.heldUntil, now.Add(retryAfter(result.Err)))
	}
	switch s, slow := t.speedOf(l), result.Took > slowCall; {
	case round != s.round:
	case overloaded || slow && l.cost != admitted:
		*s = speed{max(1, s.sixteenths/2), round + 1}
	case !slow && result.Err == nil:
		s.sixteenths = min(fullSpeed, s.sixteenths+1)
	}
}

// retryAfter is the wait that the API server asked for with an error, or 0.
func retryAfter(err error) time.Duration {
	seconds, _ := apierrors.SuggestsClientDelay(err)
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
}
