package schedule

import (
	"cmp"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/nodelabels"
)

// systemFor keeps a pod from the nodes of another operating system, where it could not start. It is nil if none is ruled out.
func (m *Model) systemFor(pod *view.Pod, next *view.Shape) *predicate {
	if m.ignoresSystems {
		return nil
	}
	system := m.cluster.SystemFor(pod, next)
	if system == "" {
		return nil
	}
	about := "its operating system, " + system
	return m.predicates.get(about, about, func() func(traits) bool {
		return func(t traits) bool { return cmp.Or(nodelabels.System(t.labels), system) == system }
	})
}
