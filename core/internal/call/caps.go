package call

import (
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenure-project/tenure/core/internal/clock"
)

// Each class has caps of its own, so no call waits for one of another class. Evictions and deletions of
// pods are capped apart from the other calls, since they pass through webhooks that may be slow.

// lane is the calls that share a cap.
type lane struct {
	class Class
	// provider is empty for the API server.
	provider string
	pods     bool
}

func laneOf(c *Call) lane {
	return lane{c.Class, c.Provider, c.Kind == EvictPod || c.Kind == DeletePod}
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

// throttle shrinks the caps of launches, drains and bookkeeping while the API server is slow. That leaves it to deadlines and repairs.
type throttle struct {
	// slowdown is how far the speed is below fullSpeed.
	slowdown int
	// round counts the times that the speed was halved. Calls that were sent before the last say nothing new.
	round int
	// heldUntil is when the API server's Retry-After ends.
	heldUntil time.Time
}

// capOf is how many of a lane's calls may be under way now.
func (t *throttle) capOf(l lane, c *clock.Clock) int {
	switch {
	case l.provider != "":
		return providerCaps[l.class]
	case l.class <= ForRepair:
		return apiCaps[l.class]
	case !c.Reached(t.heldUntil):
		return 0
	default:
		return apiCaps[l.class] * (fullSpeed - t.slowdown) / fullSpeed
	}
}

// note takes the result of a call to the API server, which was sent in that round.
func (t *throttle) note(l lane, round int, result *Result, now time.Time) {
	// A PodDisruptionBudget's refusal can name a wait too, but only for its own pod.
	overloaded := retryAfter(result.Err) > 0 && !apierrors.HasStatusCause(result.Err, policyv1.DisruptionBudgetCause)
	if overloaded {
		t.heldUntil = clock.Latest(t.heldUntil, now.Add(retryAfter(result.Err)))
	}
	switch slow := result.Took > slowCall; {
	case round != t.round:
	case overloaded || slow && !l.pods:
		t.slowdown, t.round = fullSpeed-max(1, (fullSpeed-t.slowdown)/2), round+1
	case !slow:
		t.slowdown = max(0, t.slowdown-1)
	}
}

// retryAfter is the wait that the API server asked for with an error, or 0.
func retryAfter(err error) time.Duration {
	seconds, _ := apierrors.SuggestsClientDelay(err)
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
}
