package scenario

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/textfile"
)

// Gate stands in for whatever answers the pools' gates of that name: a Job, or someone who annotates the node.
type Gate struct {
	Name    string          `json:"name"`
	Takes   *duration.Value `json:"takes,omitempty"`
	Outcome GateOutcome     `json:"outcome,omitempty"`
}

// GateOutcome is what comes of a gate. One with no CronJob either Opens, or is never answered.
type GateOutcome string

// The outcomes.
const (
	Opens GateOutcome = "Opens"
	Never GateOutcome = "Never"
	Fails GateOutcome = "Fails"
	// JobDeleted has someone delete the Job while it runs.
	JobDeleted   GateOutcome = "JobDeleted"
	NoCronJob    GateOutcome = "NoCronJob"
	NotSuspended GateOutcome = "NotSuspended"
)

// GateOutcomes lists them all.
func GateOutcomes() []GateOutcome {
	return []GateOutcome{Opens, Never, Fails, JobDeleted, NoCronJob, NotSuspended}
}

// GateAnswer says what comes of a gate, and how long that takes. By default it opens after a minute.
func (s *Scenario) GateAnswer(name string) (GateOutcome, time.Duration) {
	var gate Gate
	if at := slices.IndexFunc(s.Gates, func(g Gate) bool { return g.Name == name }); at >= 0 {
		gate = s.Gates[at]
	}
	if gate.Outcome == "" {
		gate.Outcome = Opens
	}
	return gate.Outcome, Or(gate.Takes, time.Minute)
}

// checkGates comes after the events, since an edit of a pool may add a gate.
func (v *validator) checkGates() {
	var known []string
	note := func(pool Pool) {
		for _, gate := range pool.Gates {
			known = append(known, gate.Name)
		}
	}
	for _, version := range v.versions {
		note(PoolOf(version.Pool))
	}
	for _, alternative := range v.Alternatives {
		for _, patch := range alternative.Pools {
			changed, _ := patch.ApplyTo(Pool{}) // A fault in it is named when the alternative is played.
			note(changed)
		}
	}
	for i, gate := range v.Gates {
		v.place = fmt.Sprintf("gates[%d]", i)
		switch {
		case slices.ContainsFunc(v.Gates[:i], func(other Gate) bool { return other.Name == gate.Name }):
			v.fail("name", "%.80q is given twice: remove one", gate.Name)
		case slices.Contains(known, gate.Name), v.isAlternative:
		case len(known) == 0:
			v.fail("name", "no pool has a gate: list %.80q under a pool's gates", gate.Name)
		default:
			v.fail("name", "no pool has a gate %.80q: %s", gate.Name, textfile.Suggest(gate.Name, known))
		}
		v.atMost("takes", Or(gate.Takes, 0), MaxDuration)
		oneOf(v, "outcome", gate.Outcome, append(GateOutcomes(), "")...)
	}
}
