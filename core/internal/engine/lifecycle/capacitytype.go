package lifecycle

import (
	"slices"
	"strings"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/internal/nodelabels"
	"github.com/tenure-project/tenure/providers"
)

// followReservation relabels a node whose capacity reservation has ended, and left it running as on-demand.
// Its price, its drift and the pods that may land on it all follow from those labels.
func (m *node) followReservation() {
	if m.Node.CapacityType() != providers.Reserved || !m.InService() || !m.Enforced() || m.Pool.Paused || m.Pool.Capabilities.Refills {
		return
	}
	if instance := m.view.Instance(m.Node.ProviderID); instance.State != providers.Running || instance.Choice.CapacityType != providers.OnDemand {
		return
	}
	edit := call.NodeEdit{Labels: map[string]string{}}
	for key := range m.Node.Labels {
		if strings.Contains(key, "/capacity-reservation-") {
			edit.DropLabels = append(edit.DropLabels, key)
		}
	}
	for _, key := range nodelabels.CapacityTypeKeys {
		if m.Node.Labels[key] == providers.Reserved {
			edit.Labels[key], edit.DropLabels = providers.OnDemand, append(edit.DropLabels, key)
		}
	}
	slices.Sort(edit.DropLabels)
	m.KeepWatching()
	m.Store.EditNode(m.Member, call.Bookkeeping, edit)
}
