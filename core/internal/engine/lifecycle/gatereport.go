package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
)

// Gates lists the gates of a retirement for the finding: those that it has come to, and then those that are ahead.
func (lc *Lifecycle) Gates(member *fleet.Member, f *decision.Finding) (gates []decision.Gate) {
	if f.Reason == "" {
		return nil
	}
	for _, record := range member.Status.Retirement.Gates {
		shown := decision.Gate{Name: record.Name, Before: record.Before, State: record.State, Job: record.Job, Why: record.Why}
		if gate, applies := member.Gate(record.Name, f); applies && record.State == v1alpha1.GateAwaited {
			shown.CronJob, shown.TimeoutSeconds, shown.OnTimeout = gate.CronJob, int64(timeoutOf(gate)/time.Second), gate.OnTimeout
			if !member.Paused() {
				shown.Until = lc.of(member).gateEndsAt(&record, gate)
			}
		}
		gates = append(gates, shown)
	}
	if member.Status.Phase == v1alpha1.Terminating || member.Kept() {
		return gates
	}
	ahead := gatesAhead(member, f)
	slices.SortStableFunc(ahead, func(a, b v1alpha1.Gate) int {
		return decision.TrueFirst(a.Before == v1alpha1.BeforeDrain, b.Before == v1alpha1.BeforeDrain)
	})
	for _, gate := range ahead {
		if lc.fleet.GateIsMoot(member, gate, f) == "" {
			gates = append(gates, decision.Gate{
				Name: gate.Name, Before: gate.Before, CronJob: gate.CronJob, TimeoutSeconds: int64(timeoutOf(gate) / time.Second), OnTimeout: gate.OnTimeout,
			})
		}
	}
	return gates
}

func (m *node) awaitedText(record *v1alpha1.GateStatus) string {
	text := "waiting at gate " + record.Name
	switch value, found := m.gateAnnotation(record.Name); {
	case record.Failed:
		return text + " until it is opened by hand or the deadline ends it, since " + record.Why
	case found:
		return fmt.Sprintf("%s: its annotation is %.40q, and only %q opens it", text, value, v1alpha1.GateOpen)
	case record.Why != "":
		return text + ": " + record.Why
	default:
		return text + " " + opener(record, m.Status.NodeName)
	}
}

func opener(record *v1alpha1.GateStatus, node string) string {
	if record.Job != "" {
		return "for Job " + record.Job
	}
	return fmt.Sprintf("for tenure open %s %s", node, record.Name)
}

// tellOfGates sends an Event for each gate that a stored write changed.
func (lc *Lifecycle) tellOfGates(before, saved *v1alpha1.Tenure) {
	node := lc.view.NodeOf(saved.Status.ProviderID)
	if before == nil || node == nil {
		return
	}
	for _, record := range saved.Status.Retirement.Gates {
		old := before.Status.Retirement.Gate(record.Name)
		event := decision.Event{Node: node, Reason: "Gate" + string(record.State), Message: fmt.Sprintf("gate %s: %s", record.Name, record.Why)}
		switch {
		case old != nil && old.State == record.State && (old.Why == record.Why || record.Why == ""):
			continue
		case record.State == v1alpha1.GateAwaited && record.Why == "":
			event.Message = fmt.Sprintf("waiting at gate %s %s", record.Name, opener(&record, node.Name))
		case record.State == v1alpha1.GateAwaited:
			event.Reason, event.Warning = "GateFailing", true
		default:
			event.Warning = record.State == v1alpha1.GateSkipped
		}
		lc.news.Events = append(lc.news.Events, event)
	}
	if backOff := saved.Status.BackOff; backOff != nil && backOff.Gate != "" && (before.Status.BackOff == nil || !before.Status.BackOff.Until.Equal(&backOff.Until)) {
		lc.news.Events = append(lc.news.Events, decision.Event{Node: node, Warning: true, Reason: "GateCalledOff", Message: backOff.Why})
	}
}
