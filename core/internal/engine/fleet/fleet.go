// Package fleet pairs each node with its Tenure and its pool, and answers the questions that all
// parts of the engine ask of them: whether a node is down, and which node replaces which.
package fleet

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/moves"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Fleet holds a Member for every node.
type Fleet struct {
	View  *view.Cluster
	Clock *clock.Clock
	Pools *pools.Pools
	Rules workloads.Rules
	// Preview means that nothing will be done, so the engine decides at once instead of waiting.
	Preview bool

	// Members are what this step looks at: the nodes in order of name, and then the Tenures that have no node.
	Members []*Member
	// Parked are the nodes that are due but blocked, and that this step leaves out.
	Parked map[string]*Member
	// Repairs names the Tenures with a repair record, Launched those with a launch record, and Failures those whose launch failed.
	Repairs, Launched, Failures view.Set
	// FailedReboots names the Tenures whose planned reboot failed.
	FailedReboots view.Set
	// StuckOnRefusal names the Tenures whose last drain was called off because the API server refused a write.
	StuckOnRefusal view.Set
	// Past names the Tenures that record their last retirement.
	Past view.Set
	// Moves knows which pods Tenure has moved.
	Moves *moves.History
	// ExcusedUntil is when the time that kubelets get to report ends, after the API server was lost.
	ExcusedUntil time.Time

	nodes     map[string]*Member
	byPool    map[*pools.Pool]map[string]*Member
	parkedIn  map[*pools.Pool]int
	abandoned TenureSet
	// unfilled are the raises that a group has taken, and cannot get an instance for.
	unfilled TenureSet
	// untracedSince has, for each pool, the request time of the oldest launch whose instance is not known yet.
	untracedSince map[*pools.Pool]time.Time
}

// New returns a fleet with no members.
func New(cluster *view.Cluster, c *clock.Clock, all *pools.Pools, preview bool) *Fleet {
	return &Fleet{
		View: cluster, Clock: c, Pools: all, Rules: workloads.New(cluster, c), Moves: moves.New(cluster, c), Preview: preview,
		Repairs: view.Set{}, Launched: view.Set{}, Failures: view.Set{}, FailedReboots: view.Set{}, StuckOnRefusal: view.Set{}, Past: view.Set{},
		nodes: map[string]*Member{}, byPool: map[*pools.Pool]map[string]*Member{}, abandoned: TenureSet{}, unfilled: TenureSet{},
	}
}

// Node returns the named node's member, as of the last step that looked at the node, or nil.
func (fl *Fleet) Node(name string) *Member { return fl.nodes[name] }

// Names lists every node.
func (fl *Fleet) Names() []string { return slices.Sorted(maps.Keys(fl.nodes)) }

// All goes over every node, in no order.
func (fl *Fleet) All() iter.Seq2[string, *Member] { return maps.All(fl.nodes) }

// In returns the nodes of a pool, by name.
func (fl *Fleet) In(p *pools.Pool) map[string]*Member { return fl.byPool[p] }

// OfTenure is the node of a Tenure, if it has one.
func (fl *Fleet) OfTenure(tenure *v1alpha1.Tenure) *Member {
	if m := fl.nodes[tenure.Status.NodeName]; m != nil && m.InPool() && m.Tenure != nil && m.Tenure.Name == tenure.Name {
		return m
	}
	return nil
}

// Index updates the sets of Tenures after a Tenure was created, changed or deleted.
func (fl *Fleet) Index(name string) {
	status := &v1alpha1.TenureStatus{}
	if tenure := fl.View.Tenure(name); tenure != nil {
		status = &tenure.Status
	} else {
		delete(fl.abandoned, name)
		delete(fl.unfilled, name)
	}
	Include(fl.Repairs, name, status.Repair != nil)
	Include(fl.Past, name, status.LastRetirement != nil)
	Include(fl.Launched, name, status.Launch != nil)
	Include(fl.Failures, name, !FailedAt(status).IsZero())
	Include(fl.FailedReboots, name, status.FailedReboot != nil)
	Include(fl.StuckOnRefusal, name, status.BackOff != nil && status.BackOff.WriteRefused)
	fl.Moves.Index(name, status.Drain)
}

// Include adds a name to a set, or takes it out.
func Include(set view.Set, name string, included bool) {
	if included {
		set.Insert(name)
	} else {
		delete(set, name)
	}
}

// EndStep forgets what was true of one step only.
func (fl *Fleet) EndStep() { fl.Members, fl.untracedSince = nil, nil }

// LookAt makes the node's member afresh, and adds it to this step's. It returns nil if the node has gone.
func (fl *Fleet) LookAt(name string) *Member {
	node := fl.View.Node(name)
	fl.drop(name, node)
	if node == nil {
		return nil
	}
	m := fl.newMember(node, fl.View.TenureOf(node))
	source, warning := fl.View.PoolOf(node)
	switch {
	case m.Tenure == nil && fl.hasRetired(node):
		// The engine has deleted this Node, but the watch does not show that yet. It must not be adopted again.
	case m.Status.Phase == v1alpha1.Terminating:
		m.Pool = fl.Pools.OfTenure(m.Tenure)
	case fl.Pools.Releasing:
	case source != nil:
		m.Pool = fl.Pools.Named(source.Name)
	case warning != "":
		m.Assessment = Assessment{Warnings: []string{warning}}
	}
	fl.setAsideIfWarm(m)
	if fl.nodes[name] = m; m.Pool != nil && m.Pool.Source != nil {
		if fl.byPool[m.Pool] == nil {
			fl.byPool[m.Pool] = map[string]*Member{}
		}
		fl.byPool[m.Pool][name] = m
	}
	at, _ := slices.BinarySearchFunc(fl.Members, name, func(other *Member, name string) int {
		if other.Node == nil {
			return 1
		}
		return strings.Compare(other.Node.Name, name)
	})
	fl.Members = slices.Insert(fl.Members, at, m)
	return m
}

// drop forgets a node's last member. node is what the view has under that name now.
func (fl *Fleet) drop(name string, node *view.Node) {
	old := fl.nodes[name]
	if old == nil {
		return
	}
	if fl.Parked[name] != nil {
		fl.parkedIn[old.Pool]--
		delete(fl.Parked, name)
	}
	if delete(fl.byPool[old.Pool], name); len(fl.byPool[old.Pool]) == 0 {
		delete(fl.byPool, old.Pool)
	}
	if (node == nil || node.ProviderID != old.Node.ProviderID) && len(fl.View.TenuresFor(old.Node.ProviderID)) == 0 {
		fl.View.ForgetInstance(old.Node.ProviderID)
	}
	delete(fl.nodes, name)
}

// LookAtTenure adds a Tenure with no node to this step's members, unless it is Retired and finished. It reports whether it did.
func (fl *Fleet) LookAtTenure(name string) bool {
	tenure := fl.View.Tenure(name)
	if tenure == nil || tenure.Status.Phase == v1alpha1.Retired && !Unfinished(&tenure.Status) {
		return false
	}
	if node := fl.View.NodeOf(tenure.Status.ProviderID); node != nil && fl.View.TenureOf(node) == tenure {
		return false
	}
	m := fl.newMember(nil, tenure)
	m.Pool, fl.Members = fl.Pools.OfTenure(tenure), append(fl.Members, m)
	return true
}

func (fl *Fleet) newMember(node *view.Node, tenure *v1alpha1.Tenure) *Member {
	status := view.StatusOf(tenure)
	return &Member{Node: node, Tenure: tenure, Status: status, StoredPhase: status.Phase, WritePending: tenure != nil && fl.View.WritePending(tenure.Name)}
}

func (fl *Fleet) hasRetired(node *view.Node) bool {
	for _, tenure := range fl.View.TenuresFor(node.ProviderID) {
		if tenure.Status.TerminatedAt != nil && node.UID != "" && tenure.Status.NodeUID == node.UID {
			return true
		}
	}
	return false
}

// Park leaves a node out of later steps, until it is looked at again.
func (fl *Fleet) Park(m *Member) {
	if fl.Parked == nil {
		fl.Parked, fl.parkedIn = map[string]*Member{}, map[*pools.Pool]int{}
	}
	fl.Parked[m.Node.Name] = m
	fl.parkedIn[m.Pool]++
}

// UnparkAll returns the names of the nodes that were parked.
func (fl *Fleet) UnparkAll() []string {
	names := slices.Sorted(maps.Keys(fl.Parked))
	fl.Parked, fl.parkedIn = nil, nil
	return names
}

// ParkedIn counts a pool's parked nodes.
func (fl *Fleet) ParkedIn(p *pools.Pool) int { return fl.parkedIn[p] }
