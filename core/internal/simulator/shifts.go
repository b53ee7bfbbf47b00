package simulator

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/providers"
)

// shiftingLine is the cloud of a cluster that has zonal shift switched on.
type shiftingLine struct{ cloudLine }

func (l shiftingLine) ZonalShifts(context.Context) ([]providers.ZonalShift, error) {
	return slices.Clone(l.shifts), nil
}

func (s *simulation) cloudOf(l *line, provider string) providers.Provider {
	if slices.ContainsFunc(s.scenario.Events, func(e scenario.Event) bool { return e.ZonalShift != nil }) {
		return shiftingLine{cloudLine{l, provider}}
	}
	return cloudLine{l, provider}
}

// shiftAway also cordons the zone's nodes, as EKS does.
func (s *simulation) shiftAway(zone string, lasting time.Duration) (report.Entry, func()) {
	shift := providers.ZonalShift{Zone: zone, Until: s.agenda.Now().Add(lasting)}
	s.shifts = append(s.shifts, shift)
	s.checker.Shifted(zone, lasting)
	var uncordon []func()
	for _, node := range s.api.Nodes.List() {
		if node.Labels[corev1.LabelTopologyZone] == zone {
			_, undo := s.editNode(node, scenario.EditNode{Cordon: new(true)})
			uncordon = append(uncordon, undo)
		}
	}
	return report.Entry{Why: "traffic is shifted away from " + zone}, func() {
		s.shifts = slices.DeleteFunc(s.shifts, func(other providers.ZonalShift) bool { return other == shift })
		for _, undo := range uncordon {
			undo()
		}
	}
}
