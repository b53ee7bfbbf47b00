package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/drain"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/duration"
)

// The gates that a pool lists are awaited one at a time, and each once in a retirement.
// awaitGates begins a wait, and followGates ends it.

const (
	// faultyGateTimeout stands in for the timeout of a pool that is not valid.
	faultyGateTimeout = time.Hour
	// A call-off before the termination has moved the node's pods for nothing. So the wait is four times as long after each.
	firstBackOffDrained = time.Hour
	maxBackOffDrained   = 7 * duration.Day
)

func timeoutOf(gate v1alpha1.Gate) time.Duration { return gate.Timeout.Or(faultyGateTimeout) }

func awaitPoolGates(m retiring, current *decision.Finding) string {
	// This step passed over the blockers among the node's pods, as it began at a gate. The next one judges them.
	if ended := m.storedGate(); ended != "" && m.Status.Retirement.AwaitedGate() == nil && current.Mode == v1alpha1.Graceful {
		return "gate " + ended + " is behind it"
	}
	return m.awaitGates(v1alpha1.BeforeDrain)
}

// detaching has the gates before the termination awaited while the node's daemons still run, since one of them may be what opens a gate.
func (m retiring) detaching() {
	result := m.Drainer.LetGo(m.Member)
	if result.State == drain.Done {
		if next := m.awaitGates(v1alpha1.BeforeTermination); next == "" {
			result = m.stopDaemons()
		} else {
			result = drain.Result{State: drain.Waiting, Next: next, LeaveBalancers: true}
		}
	}
	m.follow(result)
}

// terminateAfterGates is for a node whose Node was deleted. Its instance still runs, and a Job can still open a gate.
func (m *node) terminateAfterGates() {
	if !m.followGates() && m.awaitGates(v1alpha1.BeforeTermination) == "" {
		m.beginTermination()
	}
}

// awaitGates begins the wait at the next gate before that point. It says what is awaited, or "" once all are behind.
func (m *node) awaitGates(point v1alpha1.GatePoint) string {
	current := m.Current()
	for _, gate := range gatesAhead(m.Member, &current) {
		switch {
		case gate.Before != point, m.Status.Retirement.AwaitedGate() != nil:
		case m.Paused():
			return m.WhyPaused()
		case m.Node != nil && !m.Node.Marks.Retiring:
			// Pods could still land, after whoever opens the gate has found the node idle.
			return "waiting for the taint to settle"
		default:
			m.setGate(m.judgeGate(m.reach(gate), gate))
		}
	}
	if awaited := m.Status.Retirement.AwaitedGate(); awaited != nil {
		return m.awaitedText(awaited)
	}
	// Nothing is stopped on the strength of a gate's end until that is stored.
	if stored := &m.Tenure.Status.Retirement; point == v1alpha1.BeforeTermination && m.Node != nil &&
		(stored.AwaitedGate() != nil || len(stored.Gates) != len(m.Status.Retirement.Gates)) {
		return "its gates are behind it"
	}
	return ""
}

// gatesAhead lists the gates that a retirement for the finding has yet to come to.
func gatesAhead(m *fleet.Member, f *decision.Finding) []v1alpha1.Gate {
	retirement := &m.Status.Retirement
	drained := retirement.DrainStartedAt != nil || retirement.RebootFailed
	return slices.DeleteFunc(m.Gates(f), func(gate v1alpha1.Gate) bool {
		return m.Kept() || retirement.Gate(gate.Name) != nil || gate.Before == v1alpha1.BeforeDrain && drained
	})
}

func (m *node) reach(gate v1alpha1.Gate) v1alpha1.GateStatus {
	return v1alpha1.GateStatus{Name: gate.Name, Before: gate.Before, State: v1alpha1.GateAwaited, Since: *m.clock.Stamp()}
}

func (m *node) setGate(record v1alpha1.GateStatus) {
	retirement := &m.Status.Retirement
	retirement.Gates = slices.Clone(retirement.Gates)
	if old := retirement.Gate(record.Name); old != nil {
		*old = record
	} else {
		retirement.Gates = append(retirement.Gates, record)
	}
}

// followGates ends the wait under way if it is over, and skips the gates that the deadline leaves no time for.
// It reports whether that called the retirement off.
func (m *node) followGates() (calledOff bool) {
	retirement, current := &m.Status.Retirement, m.Current()
	if m.Node != nil && len(retirement.StaleGates) > 0 {
		annotated := annotatedGates(m.Node)
		retirement.StaleGates = slices.DeleteFunc(slices.Clone(retirement.StaleGates), func(name string) bool { return !slices.Contains(annotated, name) })
	}
	if awaited := retirement.AwaitedGate(); awaited != nil {
		record := *awaited
		if gate, applies := m.Gate(record.Name, &current); applies {
			record = m.judgeGate(record, gate)
		} else {
			record = ended(record, v1alpha1.GateSkipped, m.whyDropped(record.Name, &current))
		}
		if record.State == v1alpha1.GateAwaited && record.Failed && m.Status.Deadline == nil && !m.Paused() {
			m.callOffAt(record)
			return true
		}
		m.setGate(record)
	}
	for _, gate := range gatesAhead(m.Member, &current) {
		if m.outOfTimeFor(gate.Before) {
			m.setGate(m.judgeGate(m.reach(gate), gate))
		}
	}
	return false
}

// whyDropped says why a gate that was awaited no longer applies.
func (m *node) whyDropped(name string, current *decision.Finding) string {
	if slices.ContainsFunc(m.Pool.Gates, func(gate v1alpha1.Gate) bool { return gate.Name == name }) {
		return fmt.Sprintf("it does not apply to this retirement, which is now %s (%s)", current.Reason, current.Action)
	}
	return "the pool no longer has it"
}

// judgeGate returns an awaited gate as it stands now. A pause stops its clock, but whoever works on it may still finish.
func (m *node) judgeGate(record v1alpha1.GateStatus, gate v1alpha1.Gate) v1alpha1.GateStatus {
	// An edit of the pool does not move a gate that is being awaited.
	gate.Before = record.Before
	if value, _ := m.gateAnnotation(gate.Name); value == v1alpha1.GateOpen {
		return ended(record, v1alpha1.GateOpened, "the node was annotated")
	}
	if record = m.withJobResult(record); record.State != v1alpha1.GateAwaited {
		return record
	}
	current := m.Current()
	switch moot := m.fleet.GateIsMoot(m.Member, gate, &current); {
	case m.Paused():
	case moot != "":
		return ended(record, v1alpha1.GateSkipped, moot)
	case m.outOfTimeFor(gate.Before):
		return ended(record, v1alpha1.GateSkipped, "the deadline left no more time")
	case !record.Failed && m.timedOut(record, gate):
		record.Failed, record.Why = true, joined("it timed out after "+duration.Format(timeoutOf(gate)), record.Why)
	}
	switch {
	case !record.Failed:
		return m.runJob(record, gate)
	case m.proceedsAfter(gate) && !m.Paused():
		return ended(record, v1alpha1.GateSkipped, record.Why)
	default:
		return record
	}
}

// proceedsAfter reports whether the gate is skipped if it fails. An instance with no Node cannot go back into service, and would only leak.
func (m *node) proceedsAfter(gate v1alpha1.Gate) bool {
	return gate.OnTimeout == v1alpha1.Proceed || m.Node == nil
}

func ended(record v1alpha1.GateStatus, state v1alpha1.GateState, why string) v1alpha1.GateStatus {
	record.State, record.Why = state, why
	return record
}

func joined(what, detail string) string {
	if detail == "" {
		return what
	}
	return what + ": " + detail
}

// timedOut waits for a last look at the gate's Job, which may have succeeded while no controller ran.
func (m *node) timedOut(record v1alpha1.GateStatus, gate v1alpha1.Gate) bool {
	at := record.Since.Add(timeoutOf(gate))
	return m.clock.Reached(at) && m.jobKnownSince(record, at)
}

func (m *node) outOfTimeFor(point v1alpha1.GatePoint) bool {
	return m.Status.Deadline != nil && !m.Paused() && m.clock.Reached(m.gatesEndAt(point))
}

// gatesEndAt is when the deadline ends the gates before that point, and zero if there is no deadline.
// The drain keeps half of the time. It forces no pod in its own first half, so it also keeps twice the longest grace period.
func (m *node) gatesEndAt(point v1alpha1.GatePoint) time.Time {
	deadline := view.TimeOf(m.Status.Deadline)
	if deadline.IsZero() {
		return deadline
	}
	kept := deadlineLead
	if point == v1alpha1.BeforeDrain {
		kept = max(kept, min(m.Current().Grace, deadline.Sub(view.TimeOf(m.Status.Retirement.StartedAt)))/2)
		for _, pod := range m.view.PodsOn(m.Status.NodeName) {
			if pod.Movable() {
				kept = max(kept, 2*pod.Grace)
			}
		}
	}
	return deadline.Add(-kept)
}

// gateEndsAt is when the wait at a gate ends at the latest. Under a deadline, a gate that may not be skipped outlasts its timeout.
func (m *node) gateEndsAt(record *v1alpha1.GateStatus, gate v1alpha1.Gate) time.Time {
	if m.Status.Deadline != nil && !m.proceedsAfter(gate) {
		return m.gatesEndAt(record.Before)
	}
	return clock.Earliest(record.Since.Add(timeoutOf(gate)), m.gatesEndAt(record.Before))
}

func (m *node) callOffAt(record v1alpha1.GateStatus) {
	why := fmt.Sprintf("gate %s did not open: %s", record.Name, record.Why)
	next := nextBackOff(m.Status.BackOff, m.clock.Waits.StuckDrain, maxBackOff*m.clock.Waits.StuckDrain, m.clock.Now())
	if record.Before == v1alpha1.BeforeTermination {
		next.Until = *clock.Stamp(m.clock.Now().Add(clock.Doubled(firstBackOffDrained, 2*int(next.Tries)-1, maxBackOffDrained)))
	}
	next.Gate, next.Reason, next.Mode, next.Why, next.PoolGeneration = record.Name, m.Status.Reason, m.Status.Mode, why, m.Pool.Generation()
	if m.DueFor(v1alpha1.Requested) != nil {
		// Only a request that is made after the call-off ends the wait, or this one and another reason would take turns for ever.
		next.Reason = v1alpha1.Requested
	}
	m.Status.BackOff = next
	m.callOff(why)
}

// delayGate stops a pause from counting towards a gate's timeout.
func (m *node) delayGate(paused time.Duration) {
	if awaited := m.Status.Retirement.AwaitedGate(); awaited != nil {
		record := *awaited
		record.Since = *clock.Stamp(record.Since.Add(paused))
		m.setGate(record)
	}
}

// gateAnnotation returns what the node says of a gate, unless that was there before the retirement began.
func (m *node) gateAnnotation(gate string) (value string, found bool) {
	if m.Node != nil && !slices.Contains(m.Status.Retirement.StaleGates, gate) {
		value, found = m.Node.Annotations[v1alpha1.AnnotationGatePrefix+gate]
	}
	return value, found
}

func annotatedGates(node *view.Node) (names []string) {
	for key := range node.Annotations {
		if name, found := strings.CutPrefix(key, v1alpha1.AnnotationGatePrefix); found {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// spentGateAnnotations lists the node's annotations that belong to no retirement under way.
// A node that the engine may not touch loses them only along with the marks of its retirement.
func (m *node) spentGateAnnotations() (keys []string) {
	for _, name := range annotatedGates(m.Node) {
		_, fresh := m.gateAnnotation(name)
		if m.Enforced() && (!m.Retiring() || !fresh) || !m.Enforced() && (m.Node.Marks.Retiring || m.pools.Releasing) {
			keys = append(keys, v1alpha1.AnnotationGatePrefix+name)
		}
	}
	return keys
}

// storedGate names the gate that the stored Tenure waits at, if any.
func (m *node) storedGate() string {
	if m.Tenure == nil {
		return ""
	}
	return cmp.Or(m.Tenure.Status.Retirement.AwaitedGate(), &v1alpha1.GateStatus{}).Name
}
