package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// This file keeps the Tenure's records of the pods that leave by a restart or through their operators.

// recordAsked notes whose operators a Graceful drain asks. Their budgets change as the operators act, so this cannot be worked out later.
func (m retiring) recordAsked() {
	if m.Status.Mode != v1alpha1.Graceful {
		return
	}
	var asked []string
	for _, pod := range m.rules.AwaitingOperators(m.Source()) {
		asked = append(asked, pod.String())
	}
	m.Status.Retirement.Asked = asked
}

func (m retiring) recordRestarts(records []v1alpha1.RestartRecord) {
	replaced := func(old v1alpha1.RestartRecord) bool {
		return slices.ContainsFunc(records, func(r v1alpha1.RestartRecord) bool { return r.Namespace == old.Namespace && r.Name == old.Name })
	}
	m.Status.Restarts = append(slices.DeleteFunc(slices.Clone(m.Status.Restarts), replaced), records...)
}

// forgetRestarts drops the records of pods that have gone. During a drain they stay, which saves a write for each.
func (m *node) forgetRestarts() {
	if len(m.Status.Restarts) == 0 || m.Status.Phase == v1alpha1.Draining {
		return
	}
	m.Status.Restarts = slices.DeleteFunc(slices.Clone(m.Status.Restarts), func(r v1alpha1.RestartRecord) bool {
		return m.Node == nil || m.view.Pod(view.Key{Namespace: r.Namespace, Name: r.Name}) == nil
	})
}

// maxBackOffRefused is the longest wait after a refusal. An operator may refuse for ever, and each try may need a machine for a while.
const maxBackOffRefused = 24 * time.Hour

// whyStuck says why a stuck drain is called off. If the API server or an operator has refused, it notes that in the back-off.
func (m retiring) whyStuck(holds []decision.Blocker) string {
	if refused := m.Store.RefusedFor(m.Member); len(refused) > 0 {
		backOff := *m.Status.BackOff
		backOff.WriteRefused, backOff.Why = true, refused[0].Why
		m.Status.BackOff = &backOff
		return backOff.Why
	}
	refused := m.Drainer.Refused(m.Member) || slices.ContainsFunc(holds, func(b decision.Blocker) bool { return b.Kind == decision.PodDisruptionBudget })
	asked := m.rules.AwaitingOperators(m.Source())
	if at := slices.IndexFunc(asked, workloads.HasOperator); at >= 0 && refused {
		backOff := *m.Status.BackOff
		backOff.Refused, backOff.Why = true, fmt.Sprintf("the operator of pod %s did not move it when asked", asked[at])
		backOff.Until = *clock.Stamp(m.clock.Now().Add(clock.Doubled(m.clock.Waits.StuckDrain, int(backOff.Tries), maxBackOffRefused)))
		m.Status.BackOff = &backOff
		return backOff.Why
	}
	if at := slices.IndexFunc(holds, func(b decision.Blocker) bool { return b.Kind == decision.Rollout }); at >= 0 {
		return "its drain was stuck on " + holds[at].String()
	}
	return "its drain was stuck"
}
