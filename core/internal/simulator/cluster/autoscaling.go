package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/providers"
)

// autoscaling behaves as providers/autoscaling does: a launch raises a group's size, and cannot be repeated.
type autoscaling struct{ grouped }

func (autoscaling) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		LaunchLike: true, Grows: true, Reboot: true, Refills: true,
		Shield: map[string]string{"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"},
	}
}

// Launch raises the size by one each time. It succeeds even if the cloud has no capacity: the group then keeps trying.
func (p autoscaling) Launch(_ context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	like, err := p.like(request)
	if err != nil {
		return providers.Instance{}, err
	}
	g := like.group
	if why := g.busy(); why != "" {
		return providers.Instance{}, fmt.Errorf("%w: %s", providers.ErrNoCapacity, why)
	}
	if request.Like != nil && slices.Contains(g.warm, like) {
		return providers.Instance{}, fmt.Errorf("%w: group %s has put %s in its warm pool", providers.ErrNoCapacity, g.pool, like.machine.ID)
	}
	if g.failing {
		return providers.Instance{}, fmt.Errorf("%w: group %s cannot reach its present size", providers.ErrNoCapacity, g.pool)
	}
	if err := g.checkRoom(like); err != nil {
		return providers.Instance{}, err
	}
	// A group has no say in how its nodes register.
	raise := providers.LaunchRequest{Pool: request.Pool, Token: request.Token}
	if _, repeated := g.asked[request.Token]; repeated {
		raise.Token = g.freshToken()
	}
	m, err := g.launch(raise, like, false)
	if errors.Is(err, providers.ErrNoCapacity) {
		g.owed, g.failing, err = append(g.owed, like), true, nil
		g.alarm.Within(groupRetry)
	}
	if m != nil || err == nil {
		g.asked[request.Token] = g.agenda.Now()
	}
	return providers.Instance{}, err
}

// Find claims any new member, since a group does not say which of its launches answered which raise.
func (p autoscaling) Find(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	like, err := p.beginFind(ctx, request)
	if err != nil {
		return providers.Instance{}, err
	}
	g := like.group
	since := cmp.Or(g.asked[request.Token], request.RequestedAt)
	if request.Refill && !like.downSince.IsZero() && like.downSince.Before(since) {
		since = like.downSince
	}
	if m := g.claim(request.Token, func(m *member) bool { return m != like && m.machine.Pool != "" && !m.machine.LaunchedAt.Before(since) }); m != nil {
		return g.report(m.machine.Instance), nil
	}
	if g.failing && request.Like == nil {
		return providers.Instance{Refusals: []providers.Refusal{{Group: g.pool, Warning: "group " + g.pool + " cannot reach its present size"}}}, nil
	}
	if len(g.owed) > 0 || slices.ContainsFunc(g.serving, func(m *member) bool { return !m.downSince.IsZero() || request.Refill && m == like }) {
		return providers.Instance{}, nil
	}
	return providers.Instance{}, fmt.Errorf("%w: group %s has all its members, and no new one is unclaimed", providers.ErrNotFound, g.pool)
}

// refill launches what an Auto Scaling group lacks.
func (g *group) refill() {
	for i := 0; g.size() < g.MinSize && len(g.patterns) > 0; i++ {
		g.owed = append(g.owed, g.patterns[i%len(g.patterns)])
	}
	g.owed = slices.DeleteFunc(g.owed, func(like *member) bool { return g.startWarm() || g.launchUnasked(like, Refilled) })
	g.failing = len(g.owed) > 0
}

func (g *group) busy() string {
	if g.Refreshing {
		return "an instance refresh is replacing the members of group " + g.pool
	}
	return ""
}

// resize takes on a size that someone has set outright.
func (g *group) resize() {
	if g.Size == g.resized || len(g.patterns) == 0 {
		return
	}
	if g.resized = g.Size; g.Size == 0 {
		return
	}
	g.owed = g.owed[:min(len(g.owed), max(0, g.Size-len(g.serving)))]
	for i := 0; g.size() < g.Size; i++ {
		g.owed = append(g.owed, g.patterns[i%len(g.patterns)])
	}
	for len(g.serving) > g.Size {
		newest := g.serving[len(g.serving)-1]
		g.serving = g.serving[:len(g.serving)-1]
		g.giveUp(newest)
	}
	g.SyncCloud()
}

// giveUp scales a member in. The cloud refuses to alter a machine that is ending, which leaves nothing to do.
func (g *group) giveUp(m *member) {
	switch {
	case g.WarmPool && g.Cloud.Stop(m.machine.ID) == nil:
		g.warm = append(g.warm, m)
		g.OnEvent(Warmed, m.machine.Node.Name)
	case g.Cloud.Interrupt(m.machine.ID, g.agenda.Now().Add(time.Duration(g.TerminationHook)), string(ScaledIn)) == nil:
		m.leaving = true
		g.OnEvent(ScaledIn, m.machine.Node.Name)
	}
}

// startWarm brings a member back from the warm pool, and reports whether there was one.
func (g *group) startWarm() bool {
	for len(g.warm) > 0 {
		m := g.warm[0]
		if g.warm = g.warm[1:]; g.Cloud.Start(m.machine.ID) == nil {
			g.serving, m.downSince = append(g.serving, m), time.Time{}
			g.OnEvent(Reused, m.machine.Node.Name)
			g.SyncCloud()
			return true
		}
	}
	return false
}

// rebalance replaces the members that have a notice, with no change of size.
func (g *group) rebalance() {
	for _, m := range slices.Clone(g.serving) {
		if g.CapacityRebalance && m.machine.Notice != nil {
			g.release(m, false)
		}
	}
}
