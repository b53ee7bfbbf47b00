package simulator

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/view"
)

const (
	// restAfter is longer than the default grace period, for which a drain may stand still.
	restAfter = 65 * time.Minute
	// longestLaunchPause is the most that the engine waits after a launch has failed.
	longestLaunchPause = 6 * time.Hour
	// longestExtension is the most that the engine waits for the successors of pods that it evicted.
	longestExtension = 24 * time.Hour
)

// advance does the next piece of work, and reports whether the run goes on.
func (s *simulation) advance(end time.Time) bool {
	if s.agenda.Advance(s.endBy(end)) {
		return true
	}
	now := s.agenda.Now()
	if s.cutShort() || !now.Before(end) {
		return false
	}
	waiting := s.waitsUntil().After(now)
	if waiting {
		// A wait may be cut short, so the run looks again after each quiet hour.
		s.noteActivity(now)
	}
	return waiting
}

// waitsUntil is the latest time at which a timer could still make a quiet cluster change.
func (s *simulation) waitsUntil() time.Time {
	times := []time.Time{s.cluster.BusyUntil()}
	workWaits := slices.ContainsFunc(s.api.Pods.List(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })
	for _, tenure := range s.api.Tenures.List() {
		status := &tenure.Status
		if status.BackOff != nil {
			times = append(times, status.BackOff.Until.Time)
		}
		if status.Phase.Underway() {
			times = append(times, view.TimeOf(status.Deadline), view.TimeOf(status.PhaseSince).Add(longestExtension))
		}
		workWaits = workWaits || status.Decision == v1alpha1.Blocked || status.Retirement.ReplacementOwed
	}
	if workWaits {
		times = append(times, s.launchFailedAt.Add(longestLaunchPause))
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// noticeLaunch remembers a failure, since its Tenure may be deleted before the pause is over.
func (s *simulation) noticeLaunch(change apiserver.Change) {
	if _, tenure := apiserver.Sides[*v1alpha1.Tenure](change); tenure != nil && tenure.Status.Launch != nil {
		if at := view.TimeOf(tenure.Status.Launch.FailedAt); at.After(s.launchFailedAt) {
			s.launchFailedAt = at
		}
	}
}

func (s *simulation) cutShort() bool {
	return s.options.StopWhenBroken && len(s.checker.Violations()) > 0
}

func (s *simulation) endBy(end time.Time) time.Time {
	if s.cutShort() && s.checker.Violations()[0].At.Add(time.Second).Before(end) {
		return s.checker.Violations()[0].At.Add(time.Second)
	}
	if rest := s.lastActivityAt.Add(restAfter); s.scenario.StopAtRest && rest.Before(end) {
		return rest
	}
	return end
}

func (s *simulation) noteActivity(at time.Time) {
	if at.After(s.lastActivityAt) {
		s.lastActivityAt = at
	}
}
