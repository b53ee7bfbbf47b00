package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/providers"
)

// refillWait is how long the provider expects Karpenter to launch for the pods of a node that went.
const refillWait = time.Minute

// karpenter behaves as providers/karpenter does: a launch makes a claim, and only pending pods make up for a node.
type karpenter struct{ grouped }

func (karpenter) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		LaunchLike: true, RepeatableLaunch: true, Reboot: true, Refills: true,
		Shield: map[string]string{karpenterapi.AnnotationDoNotDisrupt: "true"},
	}
}

// Launch does not know the instance yet: Find tells.
func (p karpenter) Launch(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	like, err := p.like(request)
	if err != nil {
		return providers.Instance{}, err
	}
	g := like.group
	if g.claims[request.Token] != nil {
		return p.Find(ctx, request)
	}
	if err := g.checkRoom(like); err != nil {
		return providers.Instance{}, err
	}
	m, err := g.launch(providers.LaunchRequest{Pool: request.Pool, Token: request.Token, Annotations: request.Annotations}, like, false)
	if m != nil {
		g.claims[request.Token], m.claimed = m, true
	}
	return providers.Instance{State: providers.Pending, Group: g.pool}, err
}

// Find names the launch's own machine or, for a refill, one that Karpenter launched for pods and that has joined since.
func (p karpenter) Find(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	like, err := p.beginFind(ctx, request)
	if err != nil {
		return providers.Instance{}, err
	}
	g := like.group
	if m := g.claim(request.Token, func(m *member) bool {
		return request.Refill && m.unasked && m != like && !m.joinedAt.Before(request.RequestedAt)
	}); m != nil {
		return g.report(m.machine.Instance), nil
	}
	coming := slices.ContainsFunc(g.serving, func(m *member) bool { return m.unasked && m.joinedAt.IsZero() })
	if request.Refill && (coming || g.agenda.Now().Sub(request.RequestedAt) <= refillWait) {
		return providers.Instance{State: providers.Pending}, nil
	}
	return providers.Instance{}, fmt.Errorf("%w: Karpenter is launching nothing in NodePool %s", providers.ErrNotFound, g.pool)
}

// provision launches for pending pods, as Karpenter does. It has the types and zones that the pool has had, and takes the first that serves.
func (g *group) provision() {
	pods := slices.DeleteFunc(slices.Clone(g.state.UnboundPods()), func(pod *view.Pod) bool { return !pod.Pending() })
	if len(pods) == 0 || g.headroom() <= 0 {
		return
	}
	for _, like := range g.patterns {
		outcome := schedule.New(g.state, nil, g.arriving()).Place(schedule.Request{Pods: pods, Like: like.freshNode()})
		for range min(len(outcome.Launches), g.headroom()) {
			if !g.launchUnasked(like, Provisioned) {
				break
			}
		}
		if len(outcome.Launches)+len(outcome.Unplaced) == 0 {
			return
		}
	}
}

// arriving lists the machines, of every group, that have yet to be Ready. Karpenter counts on them for as long as they live.
func (c *Cluster) arriving() (arriving []schedule.Arriving) {
	for _, g := range c.groups {
		for _, m := range g.serving {
			if m.started && !c.kubelets[m.machine.ID].awaitsDrivers() || !m.downSince.IsZero() {
				continue
			}
			node := m.freshNode()
			arriving = append(arriving, schedule.Arriving{
				Name: "arriving/" + node.Name, Labels: node.Labels, Taints: node.Taints, Allocatable: node.Allocatable, Node: c.state.NodeOf(m.machine.ID),
			})
		}
	}
	return arriving
}

// freshNode is what a node like the member would be.
func (m *member) freshNode() *view.Node {
	node := view.NewNode(m.machine.Node)
	labels := scenario.Merged(node.Labels)
	delete(labels, corev1.LabelHostname)
	taints := slices.DeleteFunc(slices.Clone(node.Taints), func(taint corev1.Taint) bool { return strings.HasPrefix(taint.Key, "node.kubernetes.io/") })
	return &view.Node{Name: node.Name, Labels: labels, Taints: taints, Allocatable: node.Allocatable}
}
