package engine

import (
	"crypto/sha256"
	"encoding/base32"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// record writes each Tenure that should now say something else.
func (s *step) record() {
	for _, m := range s.members {
		switch {
		case m.unsettled || m.pool == nil && m.tenure == nil:
		case m.discarded:
			m.busy = true
			s.deleteTenure(m.tenure)
		case m.pool == nil:
			m.busy = true
		case m.tenure == nil:
			s.adopt(m)
		default:
			if m.node != nil {
				s.describeNode(m)
			}
			s.update(m)
		}
	}
}

// tenureName is that of the member's Tenure, or of the one that it will get. Two leaders agree on it.
func tenureName(m *member) string {
	if m.tenure != nil {
		return m.tenure.Name
	}
	return opaqueName(m.pool.name, m.node.Name+" "+m.node.ProviderID+" "+string(m.node.UID))
}

func opaqueName(pool, seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return pool + "-" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:5]))
}

func (s *step) adopt(m *member) {
	// The first write waits for the verdicts, which saves a second.
	if m.node.ProviderID == "" || m.verdicts == nil && len(m.due) == 0 {
		return
	}
	if m.busy = true; s.mayBeLaunching(m) {
		return
	}
	name := tenureName(m)
	// A Retired Tenure has the name if the node was taken for gone.
	for s.view.Tenure(name) != nil {
		name = opaqueName(m.pool.name, name)
	}
	m.status.PhaseSince = stamp(s.now)
	s.describeNode(m)
	tenure := &v1alpha1.Tenure{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.TenureSpec{Pool: m.pool.name}, Status: m.status}
	s.save(tenure, m.starts != nil, m.note)
}

// describeNode brings the facts about the node, and the decision on it, up to date.
func (s *step) describeNode(m *member) {
	status, node := &m.status, m.node
	status.NodeName, status.NodeUID, status.ProviderID = node.Name, node.UID, node.ProviderID
	if status.Phase == v1alpha1.Launching {
		return
	}
	status.Provider, status.InstanceType, status.Zone = m.pool.provider, node.InstanceType(), node.Zone()
	// Keeping the stored pointer lets update's quick comparison succeed.
	if created := stamp(s.view.CreatedAt(node)); !created.Equal(status.CreatedAt) {
		status.CreatedAt = created
	}
	s.keepEpisodes(m)
	if m.underway() {
		return
	}
	if forceful := m.dueFor(v1alpha1.Expired); forceful == nil || forceful.Mode != v1alpha1.Forceful {
		if m.verdicts != nil {
			status.PausedAt = nil
		}
	} else if m.pool.paused && status.PausedAt == nil {
		status.PausedAt = stamp(s.now)
	}
	if s.standsAsItIs(m) && m.tenure != nil && !m.justActive {
		return
	}
	phase := v1alpha1.Active
	if m.candidate != nil && m.enforced() && m.tenure != nil && m.decision.Phase != v1alpha1.Launching {
		phase = v1alpha1.Candidate
	}
	if phase != status.Phase {
		s.enter(m, phase)
	}
	s.describeDecision(m)
}

// driftingDueTime is how far a due time may move later unrecorded. A policy that reads the clock may move it every minute.
const driftingDueTime = time.Hour

func (s *step) describeDecision(m *member) {
	status, d := &m.status, m.decision
	if d.Decision == v1alpha1.Blocked && d.Reason.Consolidates() && m.candidate == nil {
		// Most young nodes are this for a while, which is not worth two writes.
		d = Decision{Decision: v1alpha1.Keep}
		if len(m.foreseen) > 0 {
			return
		}
	}
	if m.undecided && m.enforced() {
		d.Decision = v1alpha1.Wait
	}
	moved := d.At.Sub(view.TimeOf(status.DueAt))
	if status.Decision == d.Decision && status.Reason == d.Reason && status.Mode == d.Mode && moved > -time.Second && moved < driftingDueTime {
		return
	}
	if d.Decision == v1alpha1.Blocked && status.Decision != v1alpha1.Blocked && m.note == "" && len(d.BlockedBy) > 0 && !awaitsItsTurn(d) {
		m.note = string(d.Reason) + ": " + d.Why + "; blocked by " + d.BlockedBy[0].String()
	}
	status.Decision, status.Reason, status.Action, status.Mode = d.Decision, d.Reason, d.Action, d.Mode
	status.DueAt, status.DecidedBy, status.Why = stamp(d.At), d.DecidedBy, d.Why
}

// awaitsItsTurn reports whether the node is only in consolidation's queue, which is no news.
func awaitsItsTurn(d Decision) bool {
	return d.Reason.Consolidates() && len(d.BlockedBy) == 1 && d.BlockedBy[0].Kind == Budget && d.BlockedBy[0].Until.IsZero()
}

// keepEpisodes stores the start of each condition that a policy cares about and whose own time says otherwise.
func (s *step) keepEpisodes(m *member) {
	if m.verdicts == nil {
		return
	}
	var episodes []v1alpha1.Episode
	for _, c := range s.view.Conditions(m.node) {
		_, ailing := m.ailments[c.Type]
		kept := slices.ContainsFunc(m.status.Episodes, func(episode v1alpha1.Episode) bool {
			return episode.Type == c.Type && episode.Since.Time.Equal(c.Since)
		})
		if !c.Since.Equal(c.Reported) && (ailing && !m.verdicts.Repair.Outdated || kept) {
			episodes = append(episodes, v1alpha1.Episode{Type: c.Type, Status: c.Status, Since: *stamp(c.Since), Reported: stamp(c.Reported)})
		}
	}
	// An instance's conditions are not known until the provider has been asked.
	if m.pool.polled || len(episodes) >= len(m.status.Episodes) {
		m.status.Episodes = episodes
	}
}

func (s *step) update(m *member) {
	spec := v1alpha1.TenureSpec{Pool: m.pool.name}
	// The plain comparison is quick, but takes one instant in two zones for two.
	if m.tenure.Spec == spec && (reflect.DeepEqual(&m.status, &m.tenure.Status) || equality.Semantic.DeepEqual(&m.status, &m.tenure.Status)) {
		return
	}
	m.busy = true
	// The group is not worth a write of its own.
	m.status.Group = s.forProvider(m).Group
	next := *m.tenure
	next.Spec, next.Status = spec, m.status
	s.save(&next, m.status.Phase != v1alpha1.Active && m.status.Phase != v1alpha1.Candidate || m.justActive, m.note)
}
