package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/providers"
)

// rebootsKept is how many of a node's reboots its Tenure lists.
const rebootsKept = 10

// rebootObstacle says why the node would be replaced at that time instead of rebooted, if it would.
func (s *step) rebootObstacle(m *member, at time.Time) string {
	if !m.pool.capabilities.Reboot {
		return fmt.Sprintf("provider %s cannot reboot", m.pool.provider)
	}
	recent := 0
	for _, reboot := range m.status.Reboots {
		if at.Sub(reboot.Time) < rebootsCountFor {
			recent++
		}
	}
	if recent >= maxReboots {
		return fmt.Sprintf("%d reboots within %s have not helped", recent, duration.Format(rebootsCountFor))
	}
	return ""
}

func (s *step) beginReboot(m *member) {
	s.enter(m, v1alpha1.Rebooting)
	reboots := slices.Concat(m.status.Reboots, []metav1.Time{*stamp(s.now)})
	m.status.Reboots = reboots[max(0, len(reboots)-rebootsKept):]
	m.status.Retirement.BootID, m.status.Deadline = m.node.BootID, nil
	m.progress.rebootErr = nil
}

func (s *step) rebooting(m *member) {
	progress := m.progress
	if progress.permit {
		s.reboot(m)
	}
	if m.verdicts == nil || m.verdicts.Repair.Outdated {
		return
	}
	condition := m.current().condition
	_, ailing := m.ailments[condition]
	wellAgain := m.status.Retirement.StartedAt != nil && m.node.BootID != m.status.Retirement.BootID && m.node.Ready() && !ailing
	switch {
	case progress.rebootErr != nil:
		// It did not happen, so it does not count.
		m.status.Reboots = m.status.Reboots[:max(0, len(m.status.Reboots)-1)]
		s.escalate(m, "it could not be rebooted: "+progress.rebootErr.Error())
	case wellAgain:
		s.backInService(m, "the reboot cured it")
	case s.inPhaseFor(m, s.waits.Reboot) && !s.excused(m.node):
		s.escalate(m, "a reboot did not cure it within "+duration.Format(s.waits.Reboot))
	default:
		m.decision.Next = "waiting for it to come back with a new boot ID, Ready and free of " + condition
	}
}

// reboot spends the permit. Only an answer that the call was not made gives it back.
func (s *step) reboot(m *member) {
	progress, pool, node := m.progress, m.pool.forProvider, s.forProvider(m)
	asked := tell(s.Engine, call{callKey: callKey{call: Reboot, subject: node.Name}, provider: m.pool.provider, urgent: true},
		func(ctx context.Context, provider providers.Provider) error { return provider.Reboot(ctx, pool, node) },
		func(err error) {
			switch {
			case errors.Is(err, providers.ErrThrottled):
				progress.permit = true
			case errors.Is(err, providers.ErrUnsupported), errors.Is(err, providers.ErrMisconfigured), errors.Is(err, providers.ErrNotFound):
				progress.rebootErr = err
			}
		})
	progress.permit = !asked
}

// escalate replaces a node that a reboot did not cure. It keeps its slot, its taint and its cordon.
func (s *step) escalate(m *member, why string) {
	f := m.current()
	f.Action, f.Why = v1alpha1.Replace, f.Why+"; "+why
	s.enter(m, v1alpha1.Replacing)
	m.status.Retirement = v1alpha1.Retirement{StartedAt: m.status.Retirement.StartedAt, RebootFailed: true}
	s.takeOn(m, &f)
}
