package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	shrinkTo = 0.4
	// The idle stage begins after settleQuiet without a write, or after settleLimit in any case.
	settleQuiet = 10 * time.Second
	settleLimit = time.Minute
)

// scaleUpAndDown removes only empty nodes until the scale-down, so that a controller
// which would go on consolidating the full workload has an idle stage too.
func (t *trial) scaleUpAndDown(ctx context.Context) error {
	full := mixedDeployments(t.scale)
	if err := t.start(ctx, poolSettings{Types: catalogue(), Consolidate: "Empty"}); err != nil {
		return err
	}
	if err := t.scaleUp(ctx, full); err != nil {
		return err
	}
	if err := t.stayIdle(ctx, full); err != nil {
		return err
	}
	return t.scaleDown(ctx, mixedDeployments(t.scale*shrinkTo))
}

func (t *trial) scaleUp(ctx context.Context, deployments []deployment) error {
	s, err := t.begin("scale-up")
	if err := errors.Join(err, t.deploy(ctx, deployments)); err != nil {
		return err
	}
	var allBound time.Time
	err = t.await(ctx, "all pods to run", t.limit, func() bool {
		if t.history.bound == countPods(deployments) {
			allBound = cmp.Or(allBound, time.Now())
		}
		return t.history.allRun(deployments)
	})
	if err != nil {
		return err
	}
	return t.end(func(h *history) {
		s.count("pods", h.alive)
		s.add("all bound after, s", s.seconds(allBound))
		s.addFleet(h.size(), priceBound(deployments))
	})
}

func (t *trial) stayIdle(ctx context.Context, deployments []deployment) error {
	if _, err := t.awaitAtMost(ctx, settleLimit, t.quietFor(settleQuiet)); err != nil {
		return err
	}
	s, err := t.begin("idle")
	if err != nil {
		return err
	}
	if _, err := t.awaitAtMost(ctx, t.idle, func() bool { return false }); err != nil {
		return err
	}
	return t.end(func(h *history) { s.addFleet(h.size(), priceBound(deployments)) })
}

func (t *trial) scaleDown(ctx context.Context, deployments []deployment) error {
	s, err := t.begin("scale-down")
	err = errors.Join(err, t.deploy(ctx, deployments), t.setPool(ctx, poolSettings{Types: catalogue(), Consolidate: "EmptyOrUnderutilized"}))
	if err != nil {
		return err
	}
	quiet := t.quietFor(t.rest)
	rested, err := t.awaitAtMost(ctx, t.shrink, func() bool { return quiet() && t.history.allRun(deployments) })
	if err != nil {
		return err
	}
	return t.end(func(h *history) {
		bound, writes := priceBound(deployments), t.audit.writesSince(s.start)
		evicted := h.evicted(writes)
		for _, percent := range []float64{50, 10, 5} {
			if at, fell := h.fellTo(bound*(1+percent/100), s.start); fell {
				s.add(fmt.Sprintf("within %v%% of the bound after, s", percent), s.seconds(at))
				s.count(fmt.Sprintf("evictions until within %v%%", percent), countIf(evicted, func(_ *podLife, when time.Time) bool { return when.Before(at) }))
			}
		}
		if rested {
			s.add("at rest after, s", s.seconds(t.audit.lastWrite(s.start)))
		}
		s.addFleet(h.size(), bound)
		s.count("evictions", len(evicted))
		// The workload only shrinks, so a new pod stands in for one that was evicted.
		again := countIf(evicted, func(pod *podLife, _ time.Time) bool { return pod.created.After(s.start) })
		s.add("of them moved again, %", 100*float64(again)/float64(max(1, len(evicted))))
		s.addDisruption(h, writes)
	})
}
