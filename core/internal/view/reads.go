package view

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/internal/textfile"
)

// ReadID stands for all that defines one of the plugins' reads.
type ReadID string

// Item is one object or series of a read, as a plugin is given it.
type Item struct {
	Key string
	// Group is the value by which it joins a node. It is empty in a read without a join, and in an item that lacks the value.
	Group string
	JSON  json.RawMessage
}

const (
	// MaxReadSize bounds the memory that one read takes.
	MaxReadSize = 64 << 20
	// maxGroupSize bounds what one node's input gains by it.
	maxGroupSize = 1 << 20
)

// reading is the present state of one read.
type reading struct {
	items  map[string]Item
	groups map[string]Set
	size   int
	// lists remembers what was last given for each group, so that nodes share it.
	lists map[string][]json.RawMessage
	// err is set while the items are missing.
	err error
	// staleAt is zero if they stay good.
	staleAt time.Time
}

var errNotRead = errors.New("it has not been read yet")

func (c *Cluster) reading(id ReadID) *reading {
	r := c.reads[id]
	if r == nil {
		r = &reading{err: errNotRead}
		c.reads[id] = r
	}
	return r
}

// SetRead replaces all of a read's items, and ends its failure.
func (c *Cluster) SetRead(id ReadID, items []Item) {
	r := c.reading(id)
	if r.err != nil {
		*r = reading{items: map[string]Item{}, groups: map[string]Set{}, lists: map[string][]json.RawMessage{}}
		c.readChanged(id, nil)
	}
	gone := maps.Clone(r.items)
	for _, item := range items {
		delete(gone, item.Key)
		c.SetItem(id, item)
	}
	for key := range gone {
		c.DeleteItem(id, key)
	}
}

// SetItem adds or updates an item of a read that has not failed.
func (c *Cluster) SetItem(id ReadID, item Item) {
	r := c.reading(id)
	if old, known := r.items[item.Key]; r.err != nil || known && old.Group == item.Group && bytes.Equal(old.JSON, item.JSON) {
		return
	}
	c.editRead(id, func() {
		c.dropItem(id, item.Key)
		r.items[item.Key], r.size = item, r.size+len(item.JSON)
		if r.groups[item.Group] == nil {
			r.groups[item.Group] = Set{}
		}
		r.groups[item.Group].Insert(item.Key)
		c.readChanged(id, &item.Group)
	})
	if r.size > MaxReadSize {
		c.FailRead(id, ErrReadTooLarge)
	}
}

// ErrReadTooLarge means that a read is past MaxReadSize.
var ErrReadTooLarge = errors.New("it is past the limit of " + textfile.Size(MaxReadSize) + ": narrow it with fields, a namespace or a selector")

// DeleteItem removes an item.
func (c *Cluster) DeleteItem(id ReadID, key string) {
	c.editRead(id, func() { c.dropItem(id, key) })
}

// editRead tells every node if the edit decides whether the join works.
func (c *Cluster) editRead(id ReadID, edit func()) {
	r := c.reading(id)
	before := r.noneJoins()
	if edit(); r.noneJoins() != before {
		c.readChanged(id, nil)
	}
}

func (c *Cluster) dropItem(id ReadID, key string) {
	r := c.reading(id)
	if old, known := r.items[key]; known {
		delete(r.items, key)
		r.size -= len(old.JSON)
		if r.groups[old.Group].Delete(key).Len() == 0 {
			delete(r.groups, old.Group)
		}
		c.readChanged(id, &old.Group)
	}
}

func (r *reading) noneJoins() bool { return len(r.items) > 0 && len(r.groups[""]) == len(r.items) }

// FailRead drops a read's items, until the next SetRead.
func (c *Cluster) FailRead(id ReadID, err error) {
	r := c.reading(id)
	if r.err == nil || r.err.Error() != err.Error() {
		c.readChanged(id, nil)
	}
	*r = reading{err: err}
}

// TrustReadUntil sets the time at which ExpireReads fails a read.
func (c *Cluster) TrustReadUntil(id ReadID, at time.Time) {
	if r := c.reading(id); r.err == nil {
		r.staleAt = at
	}
}

// ExpireReads fails the reads that are stale, and returns when the next would be, or zero.
func (c *Cluster) ExpireReads(now time.Time) (next time.Time) {
	for id, r := range c.reads {
		if !r.staleAt.IsZero() && !now.Before(r.staleAt) {
			c.FailRead(id, fmt.Errorf("it has been stale since %s: its server has not answered", clock.Text(r.staleAt)))
		}
		next = clock.Earliest(next, r.staleAt)
	}
	return next
}

// ReadFault says why a read is missing, or returns nil.
func (c *Cluster) ReadFault(id ReadID) error { return c.reading(id).err }

// Items lists one group of a read, by key. Nobody may change the list.
func (c *Cluster) Items(id ReadID, group string) ([]json.RawMessage, error) {
	r := c.reading(id)
	switch {
	case r.err != nil:
		return nil, r.err
	case group != "" && r.noneJoins():
		return nil, errors.New("nothing that it found has the field or label of its join: correct the join in tenure.yaml")
	case r.lists[group] != nil:
		return r.lists[group], nil
	}
	list, size := []json.RawMessage{}, 0
	for _, key := range sets.List(r.groups[group]) {
		list = append(list, r.items[key].JSON)
		if size += len(r.items[key].JSON); size > maxGroupSize {
			return nil, fmt.Errorf("it gives one node more than the limit of %s: narrow it, or join it to the node", textfile.Size(maxGroupSize))
		}
	}
	if len(list) > 0 {
		r.lists[group] = list
	}
	return list, nil
}

// AnyGroup reports whether the read is empty, or has a group that known reports.
func (c *Cluster) AnyGroup(id ReadID, known func(group string) bool) bool {
	groups := c.reading(id).groups
	for group := range groups {
		if known(group) {
			return true
		}
	}
	return len(groups) == 0
}

// readChanged notes a change in one group, or with nil in all.
func (c *Cluster) readChanged(id ReadID, group *string) {
	if group != nil {
		delete(c.reads[id].lists, *group)
	}
	c.changed(func(changes *Changes) {
		if changes.Reads == nil {
			changes.Reads = map[ReadID]*ReadChange{}
		}
		if changes.Reads[id] == nil {
			changes.Reads[id] = &ReadChange{Groups: Set{}}
		}
		if change := changes.Reads[id]; group == nil {
			change.All = true
		} else {
			change.Groups.Insert(*group)
		}
	})
}

// ReadChange says which nodes a change to a read concerns.
type ReadChange struct {
	All    bool
	Groups Set
}
