package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/agenda"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

const (
	// groupReaction is how long a group takes to launch what it lacks, and groupRetry to try again.
	groupReaction = 10 * time.Second
	groupRetry    = time.Minute
	// healthCheck is how long a machine that has stopped or ended still counts in its group.
	healthCheck = 2 * time.Minute
	// registrationTTL is how long Karpenter keeps a machine that has no Node.
	registrationTTL = 15 * time.Minute
)

// group owns the machines of one pool: it is an Auto Scaling group, or a NodePool of Karpenter's.
type group struct {
	*Cluster
	pool      string
	selector  labels.Selector
	karpenter bool
	scenario.Group
	alarm *agenda.Alarm

	// serving are the members that count towards its size, oldest first.
	serving []*member
	// owed holds one template member for each machine that an Auto Scaling group is short of.
	owed []*member
	// failing means that the last launch of one that is owed came to nothing.
	failing bool
	// warm are the members in its warm pool.
	warm []*member
	// resized is the last Size that it has taken on.
	resized int
	// patterns holds the first member of each type and zone.
	patterns []*member
	// claims holds the member that stands for each of Tenure's tokens, and asked when each was last sent.
	claims map[string]*member
	asked  map[string]time.Time
	serial int
}

// member is a machine of a group's.
type member struct {
	group   *group
	machine sim.Machine
	// unasked means that the group launched it with no call of Tenure's.
	unasked bool
	claimed bool
	// leaving means that the group has given it up, and a hook keeps it running.
	leaving bool
	// started means that its Node has been Ready.
	started bool
	// joinedAt is zero until it has had a Node.
	joinedAt time.Time
	// downSince and nodelessSince are zero unless that is so.
	downSince, nodelessSince time.Time
}

func (c *Cluster) newGroup(pool scenario.Pool) *group {
	selector, _ := metav1.LabelSelectorAsSelector(pool.Object().Spec.NodeSelector) // The pool is valid.
	g := &group{
		Cluster: c, pool: pool.Name, selector: selector, karpenter: pool.Provider == scenario.Karpenter, Group: pool.Group,
		claims: map[string]*member{}, asked: map[string]time.Time{},
	}
	g.alarm = c.agenda.NewAlarm(g.sync)
	return g
}

// Bounds are those of a pool's group, if it has one.
func (c *Cluster) Bounds(pool string) scenario.Group {
	if g := c.groupNamed(pool); g != nil {
		return g.Group
	}
	return scenario.Group{}
}

// SetBounds changes those of a pool's group. One that is above its new maximum ends no machine for that.
func (c *Cluster) SetBounds(pool string, bounds scenario.Group) {
	if g := c.groupNamed(pool); g != nil {
		g.Group = bounds
		g.alarm.Within(groupReaction)
	}
}

// InGroup reports whether a machine is, or was, a group's.
func (c *Cluster) InGroup(id string) bool { return c.members[id] != nil }

// track follows a machine that is new or has changed. It returns nil for one that is in no group.
func (c *Cluster) track(machine sim.Machine) *member {
	m, now := c.members[machine.ID], c.agenda.Now()
	if m == nil {
		if m = c.newMember(machine); m == nil {
			return nil
		}
		g := m.group
		c.members[machine.ID], g.serving, m.nodelessSince = m, append(g.serving, m), now
		if !slices.ContainsFunc(g.patterns, func(other *member) bool { return other.machine.Choice == machine.Choice }) {
			g.patterns = append(g.patterns, m)
		}
		if node := c.API.Nodes.Named(machine.Node.Name); node != nil && apiserver.MachineOf(node) == machine.ID {
			m.noticeNode(node, true)
		}
	}
	if m.machine = machine; machine.State != providers.Pending && machine.State != providers.Running {
		m.downSince = cmp.Or(m.downSince, now)
	}
	m.group.alarm.Within(groupReaction)
	return m
}

func (c *Cluster) newMember(machine sim.Machine) *member {
	if machine.Pool != "" || c.kubelets[machine.ID] != nil {
		if c.launching != nil && c.launching.machine.Token == machine.Token {
			return c.launching
		}
		return nil
	}
	if apiserver.Unnamed(machine.ID) {
		return nil
	}
	for _, g := range c.groups {
		if named := machine.Node.Labels[v1alpha1.LabelPool]; named == g.pool || named == "" && g.selector.Matches(labels.Set(machine.Node.Labels)) {
			return &member{group: g, started: c.populating}
		}
	}
	return nil
}

func (m *member) noticeNode(node *corev1.Node, exists bool) {
	now := m.group.agenda.Now()
	if !exists {
		m.nodelessSince = now
		m.group.alarm.Within(groupReaction)
		return
	}
	m.joinedAt, m.nodelessSince = cmp.Or(m.joinedAt, now), time.Time{}
	m.started = m.started || apiserver.NodeReady(node)
}

// size is an Auto Scaling group's desired capacity, or the number of a NodePool's claims.
func (g *group) size() int { return len(g.serving) + len(g.owed) }

// headroom is how many more machines it may have.
func (g *group) headroom() int {
	if g.WindingDown {
		return 0
	}
	return cmp.Or(g.MaxSize, scenario.MaxNodes) - g.size()
}

// launch asks the cloud for a machine like another, as that was when new. The member is nil if none was made, whatever the error.
func (g *group) launch(request providers.LaunchRequest, like *member, unasked bool) (*member, error) {
	m := &member{group: g, unasked: unasked}
	m.machine.Token, request.Like = request.Token, &providers.Node{ProviderID: like.machine.ID}
	if node := like.machine.Node; like.machine.ID == "" {
		request.Like = &providers.Node{Labels: node.Labels, Taints: node.Spec.Taints, Allocatable: node.Status.Allocatable}
	}
	g.launching = m
	_, err := g.Cloud.Launch(context.Background(), request)
	g.SyncCloud()
	if g.launching = nil; m.machine.ID == "" {
		return nil, err
	}
	return m, err
}

// launchUnasked reports whether the cloud gave it a machine.
func (g *group) launchUnasked(like *member, why Event) bool {
	m, _ := g.launch(providers.LaunchRequest{Pool: providers.Pool{Name: g.pool}, Token: g.freshToken()}, like, true)
	if m == nil {
		g.alarm.Within(groupRetry)
		return false
	}
	g.OnEvent(why, m.machine.Node.Name)
	return true
}

func (g *group) freshToken() string {
	g.serial++
	return fmt.Sprintf("group-%s-%d", g.pool, g.serial)
}

// release takes a member out of the group. An Auto Scaling group makes up for it, unless it is told to shrink and may.
func (g *group) release(m *member, shrink bool) {
	if !slices.Contains(g.serving, m) {
		return
	}
	if shrink && g.size() <= g.MinSize {
		shrink = false
		g.OnEvent(AtMinimum, m.machine.Node.Name)
	}
	g.serving = slices.DeleteFunc(g.serving, func(other *member) bool { return other == m })
	if !shrink && !g.karpenter {
		g.owed = append(g.owed, m)
	}
	g.alarm.Within(groupReaction)
}

func (g *group) sync() {
	if g.populating {
		return
	}
	for _, m := range slices.Clone(g.serving) {
		if !m.downSince.IsZero() && g.alarm.Reached(m.downSince.Add(healthCheck)) ||
			g.karpenter && !m.nodelessSince.IsZero() && g.alarm.Reached(m.nodelessSince.Add(registrationTTL)) {
			g.removeDead(m)
		}
	}
	if g.karpenter {
		g.provision()
	} else {
		g.resize()
		g.rebalance()
		g.refill()
	}
}

func (g *group) removeDead(m *member) {
	// A notice ends a machine without counting as a call of Tenure's.
	if g.Cloud.Interrupt(m.machine.ID, g.agenda.Now(), string(Culled)) == nil {
		g.OnEvent(Culled, m.machine.Node.Name)
	}
	g.release(m, false)
	g.SyncCloud()
}

// claim returns the member that stands for a token. If none does yet, it takes the oldest that may.
func (g *group) claim(token string, may func(*member) bool) *member {
	for _, m := range g.serving {
		if g.claims[token] == nil && !m.claimed && m.downSince.IsZero() && may(m) {
			g.claims[token], m.claimed = m, true
		}
	}
	return g.claims[token]
}
