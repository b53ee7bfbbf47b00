package view

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Set is a set of names.
type Set = sets.Set[string]

// index maps a key to a few names, in order.
type index[K comparable] map[K][]string

func (x index[K]) add(key K, name string) {
	if at, found := slices.BinarySearch(x[key], name); !found {
		x[key] = slices.Insert(slices.Clone(x[key]), at, name)
	}
}

func (x index[K]) remove(key K, name string) {
	x[key] = slices.DeleteFunc(slices.Clone(x[key]), func(n string) bool { return n == name })
	if len(x[key]) == 0 {
		delete(x, key)
	}
}

// sortedMap brings its list up to date only when asked, and then by what has changed. A list that it has given out stays as it is.
type sortedMap[V any] struct {
	byName map[string]V
	names  []string
	values []V
	// stale are the names that came, went or changed since the list was made.
	stale Set
}

func (m *sortedMap[V]) set(name string, value V) {
	if m.byName == nil {
		m.byName = map[string]V{}
	}
	m.byName[name] = value
	m.outdate(name)
}

func (m *sortedMap[V]) remove(name string) {
	delete(m.byName, name)
	m.outdate(name)
}

func (m *sortedMap[V]) outdate(name string) {
	if m.stale == nil {
		m.stale = Set{}
	}
	m.stale.Insert(name)
	if len(m.stale) > 2*(len(m.byName)+len(m.names)) {
		m.all() // Or the names of all that came and went unseen would pile up.
	}
}

func (m *sortedMap[V]) all() []V {
	if m.stale == nil {
		return m.values
	}
	names, values := make([]string, 0, len(m.byName)), make([]V, 0, len(m.byName))
	for _, name := range sets.List(m.stale) {
		at, listed := slices.BinarySearch(m.names, name)
		names, values = append(names, m.names[:at]...), append(values, m.values[:at]...)
		if value, exists := m.byName[name]; exists {
			names, values = append(names, name), append(values, value)
		}
		if listed {
			at++
		}
		m.names, m.values = m.names[at:], m.values[at:]
	}
	m.names, m.values, m.stale = append(names, m.names...), append(values, m.values...), nil
	return m.values
}
