package fleet

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

// ReplacementsOf lists the launches for this node that are on their way or in service.
func (fl *Fleet) ReplacementsOf(m *Member) []*v1alpha1.Tenure {
	if m.Tenure == nil {
		return nil
	}
	return slices.DeleteFunc(fl.View.Replacements(m.Tenure.Name), func(tenure *v1alpha1.Tenure) bool {
		status := &tenure.Status
		going := status.Phase.Underway() && status.Action != v1alpha1.Reboot || status.Phase == v1alpha1.Retired
		return going || TurnedDown(status) || fl.Abandoned(tenure)
	})
}

// Abandon notes that a launch made no instance, and never will.
func (fl *Fleet) Abandon(tenure *v1alpha1.Tenure) { fl.abandoned.Add(tenure) }

// Abandoned reports whether the launch is known to have made no instance.
func (fl *Fleet) Abandoned(tenure *v1alpha1.Tenure) bool { return fl.abandoned.Has(tenure) }

// Replaced returns the Tenure that the member was launched to replace, while that node is still there.
func (fl *Fleet) Replaced(m *Member) *v1alpha1.Tenure {
	if m.Status.Launch == nil || m.Status.Launch.Replaces == "" || m.Status.Launch.Kept {
		return nil
	}
	if old := fl.View.Tenure(m.Status.Launch.Replaces); old != nil && old.Status.Phase != v1alpha1.Retired && old.Status.Phase != v1alpha1.Kept {
		return old
	}
	return nil
}

// StandsIn reports whether the member is the replacement of a node that is still there.
func (fl *Fleet) StandsIn(m *Member) bool { return fl.Replaced(m) != nil }

// ServedBy returns the Tenure that the member replaces, if the member must take that node's pods even when it is due itself.
func (fl *Fleet) ServedBy(m *Member) *v1alpha1.Tenure {
	if m.Status.Launch == nil || m.Sick() || TurnedDown(&m.Status) {
		return nil
	}
	if old := fl.View.Tenure(m.Status.Launch.Replaces); old != nil && old.Status.Phase.Underway() && old.Status.Phase != v1alpha1.Kept && TakesAnyNode(&old.Status) {
		return old
	}
	return nil
}

// SurplusLaunch reports whether the node was turned down as a replacement. A group's refill is never surplus: the group still needs it.
func (m *Member) SurplusLaunch() bool {
	return TurnedDown(&m.Status) && m.Status.Launch.Replaces != "" && !m.Status.Launch.Refill
}

// Stalled reports whether a launch has no instance, and has timed out or is unfilled. The request cannot be withdrawn, but nothing should count on it.
func (fl *Fleet) Stalled(tenure *v1alpha1.Tenure) bool {
	status := &tenure.Status
	return status.Phase == v1alpha1.Launching && status.ProviderID == "" &&
		(fl.unfilled.Has(tenure) || status.PhaseSince != nil && fl.Clock.Reached(status.PhaseSince.Add(fl.Clock.Waits.Launch)))
}

// MayBeLaunching reports whether a node with no Tenure may belong to a launch whose instance is not known yet. Adopting it would give it two.
func (fl *Fleet) MayBeLaunching(m *Member) bool {
	if m.Tenure != nil || fl.Preview {
		return false
	}
	if fl.untracedSince == nil {
		fl.untracedSince = map[*pools.Pool]time.Time{}
		for _, other := range fl.Members {
			if record := other.Status.Launch; other.Status.Phase == v1alpha1.Launching && other.Status.ProviderID == "" && record != nil {
				fl.untracedSince[other.Pool] = clock.Earliest(fl.untracedSince[other.Pool], record.RequestedAt.UTC())
			}
		}
	}
	since, wait := fl.untracedSince[m.Pool], fl.Clock.Waits.Lag
	if len(m.Node.Marks.Shield) > 0 {
		// Only Tenure's own launches give a new node a shield, so this node is worth a longer wait.
		wait = fl.Clock.Waits.Launch
	}
	return !since.IsZero() && !m.Node.CreatedAt.Before(since) && !fl.Clock.Reached(m.Node.CreatedAt.Add(wait))
}
