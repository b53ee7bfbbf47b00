package schedule

import "slices"

// Checkpoint is a state of the model.
type Checkpoint int

// entry undoes one change. A change to a pod uses the fields below and no closure, since a plan moves pods a million times.
type entry struct {
	undo func(*Model, *entry)
	// other is the inverse of a change that is about no pod.
	other func()
	mover *mover
	// room is where the pod had been placed, and at is its index in that room's placed.
	room *room
	at   int
}

// Checkpoint names the present state.
func (m *Model) Checkpoint() Checkpoint { return Checkpoint(len(m.journal)) }

// Rewind undoes every change since the checkpoint, including those of outcomes that the caller accepted.
func (m *Model) Rewind(to Checkpoint) {
	for i := len(m.journal) - 1; i >= int(to); i-- {
		m.journal[i].undo(m, &m.journal[i])
	}
	m.journal = m.journal[:to]
	m.changes++
}

func (m *Model) note(e entry) {
	if len(m.journal) == cap(m.journal) {
		// append would grow a long one by a quarter, and so copy it five times over.
		m.journal = slices.Grow(m.journal, len(m.journal))
	}
	m.journal = append(m.journal, e)
	m.changes++
}

func (m *Model) record(undo func()) {
	m.note(entry{undo: func(_ *Model, e *entry) { e.other() }, other: undo})
}
