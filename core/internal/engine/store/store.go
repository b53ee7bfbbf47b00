// Package store writes Tenures and Nodes, and keeps the view true to those writes.
// Until a write of a Tenure has a known outcome, the view shows what was asked for.
package store

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Store owns the writes whose outcome is unknown or that are refused, and the deletion of old Tenures.
type Store struct {
	view  *view.Cluster
	clock *clock.Clock
	fleet *fleet.Fleet
	calls *call.Ledger
	// unknown names the Tenures whose last write failed, and may or may not have been stored.
	unknown  view.Set
	retired  retention
	refusals refusals
}

// New returns a store that makes its calls through the ledger.
func New(fl *fleet.Fleet, calls *call.Ledger) *Store {
	return &Store{view: fl.View, clock: fl.Clock, fleet: fl, calls: calls, unknown: view.Set{}, retired: retention{names: view.Set{}}}
}

// Save requests a write of the Tenure, and reports whether the request was made.
// It calls stored only if the write succeeds, and not if a later read shows that a failed write was stored.
func (st *Store) Save(tenure *v1alpha1.Tenure, class call.Class, stored func(before, saved *v1alpha1.Tenure)) bool {
	name, before := tenure.Name, st.view.StoredTenure(tenure.Name)
	// Only one write of a Tenure is under way at a time. Two nodes that claim one instance share a Tenure, and both may try to write it.
	if st.view.WritePending(name) || st.unknown.Has(name) {
		return false
	}
	c := call.For(name, &tenure.Status, call.Key{Kind: call.SaveTenure, Subject: name})
	c.Class, c.MaxBackOff, c.Tenure = class, 10*time.Second, tenure
	asked := st.calls.Request(c, func(r call.Result) {
		if r.Err != nil {
			st.unknown.Insert(name)
			return
		}
		// The watch may have shown the Tenure's deletion meanwhile, and the result must not bring it back.
		if before == nil || st.view.StoredTenure(name) != nil {
			st.view.SetTenure(r.Tenure)
		}
		st.view.EndWrite(name)
		stored(before, r.Tenure)
	})
	if asked {
		st.view.Intend(tenure)
	}
	return asked
}

// ReadBack reads each Tenure whose write failed. The write may have been stored all the same,
// so the view shows the intended Tenure, and the node keeps its slot, until the read answers.
func (st *Store) ReadBack() {
	for _, name := range sets.List(st.unknown) {
		known, pending := st.view.StoredTenure(name), st.view.WritePending(name)
		c := call.Call{Key: call.Key{Kind: call.ReadTenure, Subject: name}, Class: call.Bookkeeping}
		if pending {
			c = call.For(name, &st.view.Tenure(name).Status, c.Key)
		}
		c.MaxBackOff = 5 * time.Second
		st.calls.Request(c, func(r call.Result) {
			switch {
			case r.Err == nil:
				st.view.SetTenure(r.Tenure)
			case !apierrors.IsNotFound(r.Err):
				return
			case known != nil:
				st.forget(known)
			}
			if delete(st.unknown, name); pending {
				st.view.EndWrite(name)
			}
		})
	}
}

// DeleteTenure deletes a Tenure, unless it has changed.
func (st *Store) DeleteTenure(tenure *v1alpha1.Tenure) {
	c := call.Call{Key: call.Key{Kind: call.DeleteTenure, Subject: tenure.Name}, Class: call.Bookkeeping, Tenure: tenure}
	if tenure.Status.Phase == v1alpha1.Launching {
		c.Class = call.ForLaunch
	}
	st.calls.Request(c, func(r call.Result) {
		if r.Err == nil || apierrors.IsNotFound(r.Err) {
			st.forget(tenure)
		} else if apierrors.IsConflict(r.Err) {
			st.unknown.Insert(tenure.Name)
		}
	})
}

func (st *Store) forget(tenure *v1alpha1.Tenure) {
	st.view.Bury(tenure.UID, st.clock.Now())
	st.view.DeleteTenure(tenure.Name, tenure.UID)
}

// EditNode changes a Node.
func (st *Store) EditNode(m *fleet.Member, class call.Class, edit call.NodeEdit) {
	node, c := m.Node, call.For("", &m.Status, editKey(m.Node.Name))
	if c.Class, c.UID, c.Edit = class, node.UID, edit; m.Tenure != nil {
		c.For = m.Tenure.Name
	}
	st.calls.Request(c, func(r call.Result) {
		// The watch may have shown the Node's deletion meanwhile, and the result must not bring it back.
		if known := st.view.Node(node.Name); r.Err == nil && known != nil && known.UID == node.UID {
			st.view.SetNode(view.NewNode(r.Node), st.clock.Now())
		} else if apierrors.IsNotFound(r.Err) {
			st.forgetNode(node.Name, node.UID)
		}
	})
}

// EditFails reports whether the last edit of the node failed.
func (st *Store) EditFails(node string) bool { return st.calls.LastError(editKey(node)) != nil }

func editKey(node string) call.Key { return call.Key{Kind: call.EditNode, Subject: node} }

// DeleteNode deletes the member's Node.
func (st *Store) DeleteNode(m *fleet.Member) {
	name, uid := m.Node.Name, m.Node.UID
	c := call.For(m.Tenure.Name, &m.Status, call.Key{Kind: call.DeleteNode, Subject: name})
	c.UID = uid
	st.calls.Request(c, func(r call.Result) {
		// Another controller's finalizer may keep the Node for a while, but the engine is done with it.
		if r.Err == nil || apierrors.IsNotFound(r.Err) {
			st.forgetNode(name, uid)
		}
	})
}

func (st *Store) forgetNode(name string, uid types.UID) {
	st.view.Bury(uid, st.clock.Now())
	st.view.DeleteNode(name, uid)
}
