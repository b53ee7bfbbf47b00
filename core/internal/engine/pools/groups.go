package pools

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Grows reports whether the pool launches by raising its provider's groups.
func (s *Settings) Grows() bool { return s.Launch != nil && s.Capabilities.Grows }

// Copies reports whether a node that retires is replaced by one like it. Otherwise the pool chooses among its offerings, for the node's pods.
func (s *Settings) Copies() bool { return s.Launch == nil || s.Capabilities.Grows }

// PicksZone reports whether the group has several zones, and so chooses that of each new member.
func (p *Pool) PicksZone(group string) bool {
	return slices.ContainsFunc(p.description.Offerings, func(o providers.Offering) bool { return o.Group == group && group != "" && o.Zone == "" })
}

// WindingDown reports whether the pool is to get no copies of its nodes, so that other pools launch for their pods.
func (p *Pool) WindingDown() bool { return p.description.WindingDown }

// growSelector is providers.Pool.GrowSelector.
func growSelector(spec v1alpha1.PoolSpec) string {
	selector, err := metav1.LabelSelectorAsSelector(spec.NodeSelector)
	if err != nil {
		// The pool is not valid, so its provider is not asked.
		return ""
	}
	return selector.String()
}

// WouldAdopt reports whether a node that a raise has brought matches the pool's nodeSelector. It does if the pool no longer launches.
func (s *Settings) WouldAdopt(node *view.Node) bool {
	selector, err := labels.Parse(s.ForProvider.GrowSelector)
	return err == nil && selector.Matches(labels.Set(node.Labels))
}

// growthFault says what in the pool's spec.launch no group could honour.
func growthFault(spec v1alpha1.PoolSpec) error {
	var faults []error
	if spec.NodeSelector == nil {
		faults = append(faults, fmt.Errorf("spec.nodeSelector: is missing, and provider %q raises the groups whose nodes match it: give one", spec.Provider))
	}
	refuse := func(field string, count int) {
		if count > 0 {
			faults = append(faults, fmt.Errorf("spec.launch.%[1]s: provider %[2]q has no say in how a group's nodes register: remove them here, and give the group those %[1]s", field, spec.Provider))
		}
	}
	refuse("labels", len(spec.Launch.Labels))
	refuse("taints", len(spec.Launch.Taints))
	return errors.Join(faults...)
}

// Joining lists the members of the pool's groups that had no Node and no Tenure when they were last listed.
func (p *Pool) Joining() []providers.Instance { return p.joining }

// NoteJoining records them.
func (ps *Pools) NoteJoining(p *Pool, members []providers.Instance) {
	ps.news.RoomLost = ps.news.RoomLost || p.Grows() && !p.Polled || len(p.joining) > 0
	p.joining = members
}

// NoteUnfilled notes that a group has taken a raise, and cannot get the instance.
func (ps *Pools) NoteUnfilled(p *Pool, record *v1alpha1.LaunchRecord, met []providers.Refusal) {
	ps.NoteRefusal(p, record, fmt.Errorf("%w: %s", providers.ErrNoCapacity, cmp.Or(met[0].Warning, "its group cannot get an instance")))
	ps.news.RoomLost = true
}

// Gives reports whether the pool, or that group of it, gives its nodes the taint for good. A group of "" stands for any.
func (p *Pool) Gives(taint corev1.Taint, group string) bool {
	same := func(other corev1.Taint) bool { return other.MatchTaint(&taint) }
	if !p.Copies() {
		return slices.ContainsFunc(p.Launch.Taints, same)
	}
	// Nothing is known of what a pool that only adopts gives its nodes, so any taint may be theirs.
	return p.Launch == nil || slices.ContainsFunc(p.description.Offerings, func(o providers.Offering) bool {
		return (group == "" || o.Group == group) && slices.ContainsFunc(o.Taints, same)
	})
}
