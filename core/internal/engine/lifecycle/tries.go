package lifecycle

import (
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/capacity"
)

// LaunchAsTry makes a launch for a pod that the scheduler keeps refusing. It may well stay empty, so it replaces no node.
func (lc *Lifecycle) LaunchAsTry(l capacity.Launch) { lc.launch(l, nil, decision.ForPods) }

// judgeTry stores that a try has helped, so that this is still known once the pod or the node has gone.
func (m *node) judgeTry() {
	if m.OnTry() && m.fleet.TryHelps(m.Member) {
		record := *m.Status.Launch
		record.Try = &v1alpha1.TryRecord{Workload: record.Try.Workload, Helped: true}
		m.Status.Launch = &record
	}
}
