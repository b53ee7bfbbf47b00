package call

import (
	"slices"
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
	// apart is the kind, for one of capsApart.
	apart Kind
	// retry is for calls whose last try failed. They neither crowd out first tries, nor wait for them.
	retry bool
}

// capsApart would hold up other calls, even on an API server that is well. Evictions, deletions, restarts and tolerations
// pass through webhooks, a read of a node's pods may scan all pods, and the writes of Tenures come in queues.
var capsApart = []Kind{EvictPod, DeletePod, RestartRollout, SteerPod, ReadPods, SaveTenure}

func laneOf(c *Call, retry bool) lane {
	l := lane{class: c.Class, provider: c.Provider, retry: retry}
	if slices.Contains(capsApart, c.Kind) {
		l.apart = c.Kind
	}
	return l
}

var (
	apiCaps      = [...]int{ForDeadline: 64, ForRepair: 64, ForLaunch: 64, ForDrain: 32, Bookkeeping: 32}
	providerCaps = [...]int{ForDeadline: 256, ForRepair: 256, ForLaunch: 256, ForDrain: 256, Bookkeeping: 64}
)

const (
	// slowCall is how long a call takes on an API server that has more to do than it can, and quickCall on one with time to spare.
	slowCall, quickCall = 500 * time.Millisecond, 100 * time.Millisecond
	// A speed is in sixteenths of a cap.
	usualSpeed, topSpeed = 16, 256
	// maxRetryAfter bounds the wait that an API server can ask for.
	maxRetryAfter = time.Minute
)

// throttle fits the caps to how fast the API server answers.
type throttle struct {
	// writes shrinks the caps of launches, drains and bookkeeping, which leaves a slow API server to deadlines and repairs.
	writes speed
	// reads is for ReadPods in every class. It starts at its lowest, since a few dozen slow reads can bring an API server down.
	reads speed
	// pods is for evictions, deletions and restarts. It never falls below the usual, since a slow webhook is no slow API server.
	pods speed
	// steering is for tolerations. They come by the thousand and each holds a pod up, so they follow only their own answers.
	steering speed
	// heldUntil is when the API server's Retry-After ends.
	heldUntil time.Time
}

type speed struct {
	now, least int
	// round counts the times that the speed was halved. Calls that were sent before the last say nothing new.
	round int
}

func newThrottle() throttle {
	return throttle{
		writes: speed{now: usualSpeed, least: 1}, reads: speed{now: 1, least: 1},
		pods: speed{now: usualSpeed, least: usualSpeed}, steering: speed{now: usualSpeed, least: usualSpeed / 4},
	}
}

func (t *throttle) speedOf(l lane) *speed {
	switch l.apart {
	case ReadPods:
		return &t.reads
	case EvictPod, DeletePod, RestartRollout:
		return &t.pods
	case SteerPod:
		return &t.steering
	default:
		return &t.writes
	}
}

// capOf is how many of a lane's calls may be under way now.
func (t *throttle) capOf(l lane, c *clock.Clock) int {
	if l.provider != "" {
		return providerCaps[l.class]
	}
	speed := t.speedOf(l).now
	switch urgent := l.class <= ForRepair; {
	case !urgent && !c.Reached(t.heldUntil):
		return 0
	case l.apart == ReadPods, l.apart == SteerPod:
	case urgent:
		speed = max(speed, usualSpeed)
	case t.writes.now < usualSpeed:
		speed = t.writes.now
	}
	return apiCaps[l.class] * speed / usualSpeed
}

// note takes the result of a call to the API server.
func (t *throttle) note(e *entry, result *Result, now time.Time) {
	s := t.speedOf(e.lane)
	// A PodDisruptionBudget's refusal can name a wait too, but only for its own pod.
	if wait := retryAfter(result.Err); wait > 0 && !apierrors.HasStatusCause(result.Err, policyv1.DisruptionBudgetCause) {
		if !now.Before(t.heldUntil) {
			t.writes.halve()
		}
		t.heldUntil = clock.Latest(t.heldUntil, now.Add(wait))
		return
	}
	switch {
	case e.round != s.round:
	case result.Took > slowCall:
		s.halve()
	case result.Err != nil:
	case s.now < usualSpeed, e.crowded && result.Took < quickCall:
		s.now = min(topSpeed, s.now+1)
	case !e.crowded:
		// Speed that is not used runs down, so that a later burst does not begin with it.
		s.now = max(usualSpeed, s.now-1)
	}
}

func (s *speed) halve() { s.now, s.round = max(s.least, s.now/2), s.round+1 }

// retryAfter is the wait that the API server asked for with an error, or 0.
func retryAfter(err error) time.Duration {
	seconds, _ := apierrors.SuggestsClientDelay(err)
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
}
