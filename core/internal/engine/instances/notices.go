package instances

import (
	"maps"
	"path"
	"time"

	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/providers"
)

// Notice records a provider's warning that an instance will be taken away. It returns the name of the node
// whose Tenure has yet to store the notice, or "" if nothing is left to store.
func (tr *Tracker) Notice(notice providers.Notice, now time.Time) (node string) {
	if now.Sub(notice.At) > fleet.NoticeLapses {
		return ""
	}
	for _, node := range tr.view.Nodes() {
		id := node.ProviderID
		if id == "" || id != notice.InstanceID && path.Base(id) != notice.InstanceID {
			continue
		}
		if pool, _ := tr.view.PoolOf(node); pool == nil || tr.fleet.InstanceEnded(id) || tr.view.Instance(id).State == providers.Warm {
			return ""
		}
		if tenure := tr.view.TenureOf(node); tenure != nil {
			if kept := tr.view.StoredTenure(tenure.Name); kept != nil && kept.Status.Notice != nil && !kept.Status.Notice.At.After(notice.At) {
				return ""
			}
		}
		// Notices come in any order, and the earliest counts.
		if heard, found := tr.notices[id]; !found || notice.At.Before(heard.At) {
			tr.notices[id] = notice
		}
		return node.Name
	}
	return ""
}

// Heard returns the notice that has come for an instance, or nil.
func (tr *Tracker) Heard(providerID string) *providers.Notice {
	if notice, found := tr.notices[providerID]; found {
		return new(notice)
	}
	return nil
}

// Sweep forgets the notices whose time is long past.
func (tr *Tracker) Sweep() {
	maps.DeleteFunc(tr.notices, func(_ string, notice providers.Notice) bool {
		return tr.clock.Now().Sub(notice.At) > fleet.NoticeLapses
	})
}
