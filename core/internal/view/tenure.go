package view

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// tenureIndex holds each Tenure as stored and, while a write is under way, as intended.
//
// Readers see the intended one. A drain counts against the budget from the
// moment we ask for it: waiting for the write would let two steps spend one slot.
type tenureIndex struct {
	stored   map[string]*v1alpha1.Tenure
	intended map[string]*v1alpha1.Tenure
	byID     index[string]
	replaces index[string]
}

func newTenureIndex() tenureIndex {
	return tenureIndex{
		stored: map[string]*v1alpha1.Tenure{}, intended: map[string]*v1alpha1.Tenure{},
		byID: index[string]{}, replaces: index[string]{},
	}
}

// SetTenure adds or updates a stored Tenure.
func (c *Cluster) SetTenure(tenure *v1alpha1.Tenure) {
	if c.hasTombstone(tenure.UID) {
		return
	}
	if old := c.tenures.stored[tenure.Name]; old != nil {
		if version := versionOf(tenure.ResourceVersion); version != 0 && version <= versionOf(old.ResourceVersion) {
			return
		}
	}
	c.editTenure(tenure.Name, func() { c.tenures.stored[tenure.Name] = tenure })
}

// DeleteTenure removes a stored Tenure, unless a newer one has its name.
func (c *Cluster) DeleteTenure(name string, uid types.UID) {
	if old := c.tenures.stored[name]; old != nil && old.UID == uid {
		c.editTenure(name, func() { delete(c.tenures.stored, name) })
	}
}

// Intend shows a Tenure that is about to be written, until EndWrite.
func (c *Cluster) Intend(tenure *v1alpha1.Tenure) {
	c.editTenure(tenure.Name, func() { c.tenures.intended[tenure.Name] = tenure })
}

// EndWrite drops an intent, once the stored Tenure shows what came of it.
func (c *Cluster) EndWrite(name string) {
	c.editTenure(name, func() { delete(c.tenures.intended, name) })
}

// WritePending reports whether the Tenure's last write has no known outcome yet.
func (c *Cluster) WritePending(name string) bool { return c.tenures.intended[name] != nil }

func (c *Cluster) editTenure(name string, edit func()) {
	c.indexTenure(name, index[string].remove)
	edit()
	c.indexTenure(name, index[string].add)
}

func (c *Cluster) indexTenure(name string, apply func(index[string], string, string)) {
	tenure := c.Tenure(name)
	if tenure == nil {
		return
	}
	if id := tenure.Status.ProviderID; id != "" {
		apply(c.tenures.byID, id, name)
		c.nodeChanged(id)
	}
	if launch := tenure.Status.Launch; launch != nil && launch.Replaces != "" {
		apply(c.tenures.replaces, launch.Replaces, name)
	}
	c.changed(func(changes *Changes) { changes.Tenures.Insert(name) })
}

// Tenure returns the Tenure of that name, as intended, or nil.
func (c *Cluster) Tenure(name string) *v1alpha1.Tenure {
	if intended := c.tenures.intended[name]; intended != nil {
		return intended
	}
	return c.tenures.stored[name]
}

// StoredTenure returns the Tenure of that name as last seen in the API server, or nil.
func (c *Cluster) StoredTenure(name string) *v1alpha1.Tenure { return c.tenures.stored[name] }

// Tenures lists every stored Tenure by name, as intended.
func (c *Cluster) Tenures() []*v1alpha1.Tenure {
	return c.tenuresNamed(slices.Sorted(maps.Keys(c.tenures.stored)))
}

// TenuresFor lists the Tenures of an instance, Retired ones too.
func (c *Cluster) TenuresFor(providerID string) []*v1alpha1.Tenure {
	return c.tenuresNamed(c.tenures.byID[providerID])
}

// Replacements lists the Tenures that were launched to replace the named one.
func (c *Cluster) Replacements(name string) []*v1alpha1.Tenure {
	return c.tenuresNamed(c.tenures.replaces[name])
}

func (c *Cluster) tenuresNamed(names []string) []*v1alpha1.Tenure {
	var tenures []*v1alpha1.Tenure
	for _, name := range names {
		tenures = append(tenures, c.Tenure(name))
	}
	return tenures
}

// TenureOf returns the node's Tenure, or nil. A node has two if it was adopted before its launch was
// traced to it. A retirement under way then wins, and after that the launch.
func (c *Cluster) TenureOf(node *Node) *v1alpha1.Tenure {
	var best *v1alpha1.Tenure
	for _, name := range c.tenures.byID[node.ProviderID] {
		if tenure := c.Tenure(name); tenure.Status.Phase != v1alpha1.Retired && (best == nil || precedence(tenure) > precedence(best)) {
			best = tenure
		}
	}
	return best
}

func precedence(tenure *v1alpha1.Tenure) int {
	switch {
	case tenure.Status.Phase.Underway():
		return 2
	case tenure.Status.Launch != nil:
		return 1
	default:
		return 0
	}
}

// StatusOf reads a Tenure's status. A node with no Tenure, or one that gives no phase, is Active.
func StatusOf(tenure *v1alpha1.Tenure) (status v1alpha1.TenureStatus) {
	if tenure != nil {
		status = tenure.Status
	}
	status.Phase = cmp.Or(status.Phase, v1alpha1.Active)
	return status
}
