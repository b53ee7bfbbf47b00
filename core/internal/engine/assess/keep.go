package assess

import (
	"fmt"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/sdk"
)

// findKeep reads a person's request that the instance be kept. A slip in it must not cost them the machine,
// so one that is too long counts as the longest, and one that cannot be read as a day.
func findKeep(m *fleet.Member) {
	value, asked := m.Node.Annotations[v1alpha1.AnnotationKeep]
	if !asked {
		return
	}
	keep, err := v1alpha1.ParseKeep(value)
	if err != nil {
		if keep = max(duration.Day, fleet.KeepOf(m.Status.Retirement.Keep)); tooLong(value) {
			keep = v1alpha1.MaxKeep
		}
		m.Warnings = append(m.Warnings, fmt.Sprintf("node %s: annotation %s: %v: it is taken for %s", m.Node.Name, v1alpha1.AnnotationKeep, err, duration.Format(keep)))
	}
	m.KeepFor = &keep
	// The pool's conditions count only the nodes that a step looks at.
	m.KeepWatching()
}

func tooLong(value string) bool {
	d, err := duration.Parse(value)
	return err == nil && d > v1alpha1.MaxKeep
}

// GoneBy is when a Forceful expiry, such as maxAge, would have the instance gone, and zero if none would.
// known is false while a policy that might give one has not answered.
func GoneBy(m *fleet.Member) (at time.Time, known bool) {
	if m.Verdicts == nil {
		return at, false
	}
	known = true
	for _, answer := range m.Verdicts.Expiration.Answers {
		known = known && answer.Err == nil
		for _, v := range answer.Verdicts {
			if v.Mode == sdk.Forceful {
				at = clock.Earliest(at, clock.Unix(v.At).Add(m.Pool.GraceWith(decision.GraceOf(v.GracePeriodSeconds))))
			}
		}
	}
	return at, known
}
