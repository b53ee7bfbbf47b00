package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/providers"
)

// launchProgress is what the provider has said of a launch that is not stored yet.
type launchProgress struct {
	instance providers.Instance
	// answered means that the provider took or refused the request, so only Find can tell more.
	answered bool
	// fruitless means that nothing came of it, and nothing will.
	fruitless bool
}

// launching follows a launch until its node is Ready.
func (s *step) launching(m *member) {
	record := m.status.Launch
	if record == nil {
		// With neither a node nor a request, there is nothing to follow.
		m.discarded = true
		return
	}
	timedOut := s.inPhaseFor(m, s.waits.Launch)
	if m.status.ProviderID == "" {
		s.trace(m, timedOut)
		return
	}
	if record.FailedAt != nil {
		s.dismiss(m)
		return
	}
	// A group may fill a request late, and its instance still gets its time to boot.
	timedOut = timedOut && s.reached(view.TimeOf(m.status.CreatedAt).Add(s.waits.Launch))
	m.decision.Next = "waiting for it to join"
	if m.node != nil {
		m.decision.Next = s.awaitedOf(m)
	}
	if m.decision.Next == "" {
		m.decision.Next = awaitedHealth(m)
		timedOut = timedOut || m.dueFor(v1alpha1.Unhealthy) != nil && !m.verdicts.Repair.Outdated
	}
	switch {
	case s.instanceEnded(m.status.ProviderID):
		s.giveUp(m, "its instance ended before it was Ready")
	case m.decision.Next == "":
		s.welcome(m)
	case !timedOut || m.paused() || !s.reached(s.silenceExcusedUntil):
	default:
		waited := min(s.waits.Launch, s.now.Sub(m.status.PhaseSince.Time).Round(time.Second))
		s.giveUp(m, fmt.Sprintf("it was not Ready within %s: it was still %s", duration.Format(waited), m.decision.Next))
	}
}

// awaitedHealth says what the policies have against a node that is Ready. A fault may show while it boots, so it has until that is due.
func awaitedHealth(m *member) string {
	switch {
	case m.verdicts == nil || m.verdicts.Repair.Outdated || m.verdicts.Expiration.Outdated:
		return "waiting for its policies"
	case m.sick():
		return "waiting to be free of " + slices.Min(slices.Collect(maps.Keys(m.ailments)))
	default:
		return ""
	}
}

// welcome takes in a node that works. One that is due already is a failed launch, unless the pool was edited while it booted.
func (s *step) welcome(m *member) {
	record, due := *m.status.Launch, s.drifted(m)
	if expired := m.dueFor(v1alpha1.Expired); expired != nil {
		due = expired.Why
	}
	record.ReadyAt = stamp(s.now)
	if due == "" || record.PoolGeneration != m.pool.generation() {
		m.status.Launch = &record
		s.join(m, "it is Ready")
		return
	}
	s.failLaunch(m, true)
	if m.status.Why = "it was due from the start: " + due; m.status.Launch.Kept {
		s.join(m, m.status.Why)
	}
}

// awaitedOf says what a node that has registered still lacks, if anything.
func (s *step) awaitedOf(m *member) string {
	record, node := m.status.Launch, m.node
	if !node.Ready() {
		return "waiting for its kubelet to be Ready"
	}
	if record.Refill {
		return ""
	}
	for _, taint := range node.Taints {
		same := func(other corev1.Taint) bool { return other.MatchTaint(&taint) }
		// Nothing says which taints of a node like another will be lifted, so it waits for those that matter.
		starting := passing(taint) || slices.ContainsFunc(record.StartupTaints, same) ||
			record.Like != nil && !slices.ContainsFunc(record.Like.Taints, same) && s.keepsOut(taint, record.Like.Name)
		if starting && taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != corev1.TaintNodeUnschedulable {
			return "waiting for the taint " + taint.Key + " to be lifted"
		}
	}
	for _, name := range slices.Sorted(maps.Keys(view.ResourcesOf(record.Allocatable).Others)) {
		if strings.Contains(string(name), "/") && node.Allocatable.Get(name) == 0 {
			return "waiting for it to offer " + string(name)
		}
	}
	if len(missingLabels(m)) > 0 {
		return "waiting for its labels"
	}
	return ""
}

// keepsOut reports whether the taint would keep out one of the pods that must leave the node.
func (e *Engine) keepsOut(taint corev1.Taint, node string) bool {
	return slices.ContainsFunc(e.view.PodsOn(node), func(pod *view.Pod) bool { return pod.Movable() && !schedule.Tolerates(pod, taint) })
}

// missingLabels are those that a joining node was to have. A kubelet may not set every label on itself.
func missingLabels(m *member) map[string]string {
	if m.status.Phase != v1alpha1.Launching || m.status.Launch == nil || !m.enforced() {
		return nil
	}
	labels := map[string]string{}
	if offering, found := m.pool.offeringOf(m.status.Launch); found && len(m.status.Launch.Choices) == 1 {
		maps.Copy(labels, offering.Labels)
	}
	maps.Copy(labels, m.status.Launch.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool {
		_, has := m.node.Labels[key]
		return has
	})
	return labels
}

func (s *step) join(m *member, note string) {
	record := *m.status.Launch
	record.Choices = nil
	if record.Like != nil {
		record.Like = &v1alpha1.NodeLikeness{Name: record.Like.Name}
	}
	m.status.Launch, m.note = &record, note
	s.enter(m, v1alpha1.Active)
	m.justActive = true
}

// giveUp ends a launch that never gave a node that works.
func (s *step) giveUp(m *member, why string) {
	record := *m.status.Launch
	record.FailedAt = stamp(s.now)
	m.status.Launch, m.status.Why = &record, why
	if m.node == nil || s.instanceEnded(m.status.ProviderID) {
		s.dismiss(m)
	}
}

// dismiss ends the instance of a failed launch, once its taint has settled. A node that pods have landed on is not ended without a drain.
func (s *step) dismiss(m *member) {
	record := m.status.Launch
	if m.node != nil && !s.instanceEnded(m.status.ProviderID) {
		m.progress.sawMarks(m.node.Marks, s.now)
		if m.paused() || !m.enforced() || !s.empty(m.node) {
			s.join(m, m.status.Why)
			// A node that is only due serves those pods well.
			m.status.Launch.Kept = record.BornDue && !s.empty(m.node)
			return
		}
		if m.decision.Next = "waiting for the taint to settle"; !s.podsConfirmed(m) {
			return
		}
	}
	m.status.Retirement = v1alpha1.Retirement{StartedAt: stamp(s.now), Shrink: !record.Refill}
	s.enter(m, v1alpha1.Terminating)
}

// trace gets from a stored request to the instance that it made.
func (s *step) trace(m *member, timedOut bool) {
	progress, record := m.progress, *m.status.Launch
	switch instance := progress.instance; {
	case instance.ID != "":
		m.status.ProviderID, m.status.CreatedAt = instance.ID, stamp(cmp.Or(instance.LaunchedAt, s.now))
		m.status.InstanceType, m.status.Zone, m.status.Group = instance.Choice.InstanceType, instance.Choice.Zone, instance.Group
		if record.Like == nil && instance.Choice.InstanceType != "" {
			record.Choices = []v1alpha1.Choice{v1alpha1.Choice(instance.Choice)}
			if offering, found := m.pool.offeringOf(&record); found {
				record.Allocatable = offering.Allocatable
			}
			m.status.Launch = &record
		}
	case progress.fruitless, record.Refill && !m.enforced():
		m.discarded = true
	case m.enforced() && !timedOut && !record.Refill && !progress.answered && (progress.permit || m.pool.capabilities.RepeatableLaunch):
		s.callLaunch(m)
	default:
		s.callFind(m, timedOut)
	}
}

func (s *step) requestOf(m *member) providers.LaunchRequest {
	request := LaunchRequestOf(s.view, m.tenure)
	if shield := m.pool.capabilities.Shield; len(shield) > 0 && m.status.Launch.Like != nil && !request.Refill {
		var node corev1.Node
		view.Marks{Shield: shield}.ApplyTo(&node)
		request.Annotations = node.Annotations
	}
	return request
}

func launchKey(m *member, c Call) callKey {
	return callKey{call: c, subject: m.tenure.Name, variant: string(m.tenure.UID)}
}

func (s *step) callLaunch(m *member) {
	e, p, progress, record, request := s.Engine, m.pool, m.progress, m.status.Launch, s.requestOf(m)
	first := progress.permit
	asked := ask(e, call{callKey: launchKey(m, Launch), provider: p.provider, urgent: true},
		func(ctx context.Context, provider providers.Provider) (providers.Instance, error) {
			return provider.Launch(ctx, request)
		},
		func(instance providers.Instance, err error) {
			switch {
			case err == nil:
				progress.instance, progress.answered, p.launchErr = instance, true, nil
			case errors.Is(err, providers.ErrThrottled):
				progress.permit = first
			case isRefusal(err):
				// The refusal speaks for this call only: an earlier one may have launched.
				progress.answered, progress.fruitless = true, first
				e.refuse(p, record, err)
			default:
				p.launchErr, p.launchErrLapses = err, e.now.Add(describeEvery)
			}
		})
	progress.permit = first && !asked
}

func (s *step) callFind(m *member, timedOut bool) {
	// A Find that ran beside its Launch could miss it.
	if state := s.calls.states[launchKey(m, Launch)]; state != nil && state.busy {
		return
	}
	e, p, progress, record, request := s.Engine, m.pool, m.progress, m.status.Launch, s.requestOf(m)
	// A call whose outcome is unknown, such as one from before a restart, may take a while to show.
	conclusive := progress.answered || progress.permit || record.Refill || s.now.Sub(view.TimeOf(m.status.PhaseSince)) >= s.waits.Poll
	c := call{callKey: launchKey(m, Find), provider: p.provider, urgent: true, rest: closePoll}
	if timedOut {
		c.rest = s.waits.Poll
	}
	ask(e, c,
		func(ctx context.Context, provider providers.Provider) (providers.Instance, error) {
			return provider.Find(ctx, request)
		},
		func(instance providers.Instance, err error) {
			notFound := errors.Is(err, providers.ErrNotFound)
			switch {
			case err == nil:
				progress.instance = instance
			case notFound && record.Refill:
				progress.fruitless, e.progressOf(record.Replaces).noRefill = true, true
			case notFound && conclusive, errors.Is(err, providers.ErrNoCapacity):
				progress.fruitless = true
				if !notFound || progress.answered && p.launchErr == nil {
					e.refuse(p, record, err)
				}
			}
		})
}

// stalled reports whether a launch has run out of time with no instance. It cannot be taken back, but nothing should count on it.
func (s *step) stalled(tenure *v1alpha1.Tenure) bool {
	status := &tenure.Status
	return status.Phase == v1alpha1.Launching && status.ProviderID == "" && status.PhaseSince != nil && s.reached(status.PhaseSince.Add(s.waits.Launch))
}

// mayBeLaunching reports whether a node with no Tenure may be the outcome of a launch that has not been traced to it yet.
func (s *step) mayBeLaunching(m *member) bool {
	if m.tenure != nil || s.options.Preview {
		return false
	}
	if s.untracedSince == nil {
		s.untracedSince = map[*pool]time.Time{}
		for _, other := range s.members {
			if record := other.status.Launch; other.status.Phase == v1alpha1.Launching && other.status.ProviderID == "" && record != nil {
				s.untracedSince[other.pool] = Earliest(s.untracedSince[other.pool], record.RequestedAt.UTC())
			}
		}
	}
	since, patience := s.untracedSince[m.pool], s.waits.Poll
	if len(m.node.Marks.Shield) > 0 {
		// Only a launch of ours gives a new node a shield.
		patience = s.waits.Launch
	}
	return !since.IsZero() && !m.node.CreatedAt.Before(since) && !s.reached(m.node.CreatedAt.Add(patience))
}
