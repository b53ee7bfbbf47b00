package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	expiringNodes = 20
	expireAfter   = 100 * time.Second
	// podsPerExpiringNode is how many pods of 500m fill a node of 4 CPUs.
	podsPerExpiringNode = 7
)

// expireTogether fills nodes of one age with two Deployments, one under a disruption budget, and lets the nodes expire.
func (t *trial) expireTogether(ctx context.Context) error {
	replicas := scaled(expiringNodes*podsPerExpiringNode/2, t.scale)
	deployments := []deployment{
		{name: "protected", replicas: replicas, milliCPU: 500, mib: 256, maxUnavailable: fmt.Sprint(podsPerExpiringNode)},
		{name: "unprotected", replicas: replicas, milliCPU: 500, mib: 256},
	}
	if err := t.start(ctx, poolSettings{Types: []instanceType{newInstanceType(4, 8)}, Consolidate: "Never", ExpireAfter: expireAfter}); err != nil {
		return err
	}
	if err := errors.Join(t.protect(ctx, deployments), t.deploy(ctx, deployments)); err != nil {
		return err
	}
	var old map[string]*nodeLife
	err := t.await(ctx, "all pods to run", expireAfter, func() bool {
		old = maps.Clone(t.history.nodes)
		return t.history.allRun(deployments)
	})
	if err != nil {
		return err
	}
	s, err := t.begin("expiry")
	if err != nil {
		return err
	}
	err = t.await(ctx, "the expired nodes to go", t.limit, func() bool {
		return countIf(old, func(_ string, n *nodeLife) bool { return n.gone.IsZero() }) == 0 && t.history.allRun(deployments)
	})
	if err != nil {
		return err
	}
	return t.end(func(h *history) {
		writes := t.audit.writesSince(s.start)
		evictions := slices.SortedFunc(maps.Values(h.evicted(writes)), time.Time.Compare)
		var born, replaced []time.Time
		for name, node := range h.nodes {
			if old[name] != nil {
				born = append(born, node.created)
			} else if !node.ready.IsZero() {
				replaced = append(replaced, node.ready)
			}
		}
		s.count("nodes expiring", len(old))
		s.add("all replaced after, s", time.Since(slices.MinFunc(born, time.Time.Compare).Add(expireAfter)).Seconds())
		if len(evictions) > 0 && len(replaced) > 0 {
			s.add("first replacement's lead on the first eviction, s", evictions[0].Sub(slices.MinFunc(replaced, time.Time.Compare)).Seconds())
		}
		for _, d := range deployments {
			s.count(fmt.Sprintf("fewest %s pods running, of %d", d.name, d.replicas), h.fewestRunning[d.name])
		}
		s.count("evictions", len(evictions))
		s.addDisruption(h, writes)
	})
}
