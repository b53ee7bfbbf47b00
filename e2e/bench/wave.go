package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

const (
	periods = 3
	// stepsInPeriod is how often in a period the Deployments are scaled, as an autoscaler would.
	stepsInPeriod = 10
	// swing is how far the load goes above and below its mean.
	swing = 0.5
	// succeededWithin is how soon after an eviction a new pod counts as the evicted one's successor. If the load fell meanwhile, it has none.
	succeededWithin = 5 * time.Second
)

// waveDeployments have a mean of 600 pods at scale 1. Half are spread over the zones, and two thirds have a budget.
func waveDeployments(scale float64, step int) []deployment {
	replicas, cpus, mibPerCPU := []int{10, 15, 25, 40, 60}, []int64{250, 500, 1000, 1500}, []int64{2048, 4096, 1024}
	deployments := make([]deployment, 20)
	for i := range deployments {
		// The applications peak at about the same time, but not at once.
		phase := (float64(step) + float64(i%3-1)/2) / stepsInPeriod
		cpu := cpus[i%len(cpus)]
		deployments[i] = deployment{
			name:     fmt.Sprintf("app-%02d", i),
			replicas: max(2, scaled(replicas[i%len(replicas)], scale*(1+swing*math.Sin(2*math.Pi*phase)))),
			milliCPU: cpu, mib: cpu * mibPerCPU[i%len(mibPerCPU)] / 1000,
			spread: i/2%2 == 0,
		}
		if i < len(deployments)*2/3 {
			deployments[i].maxUnavailable = "10%"
		}
	}
	return deployments
}

// riseAndFall starts from the mean load, with all pods running, so that the figures leave out the first launches.
func (t *trial) riseAndFall(ctx context.Context) error {
	deployments := waveDeployments(t.scale, 0)
	if err := t.start(ctx, poolSettings{Types: catalogue(), Consolidate: "EmptyOrUnderutilized"}); err != nil {
		return err
	}
	if err := errors.Join(t.protect(ctx, deployments), t.deploy(ctx, deployments)); err != nil {
		return err
	}
	if err := t.await(ctx, "all pods to be bound", t.limit, func() bool { return t.history.bound >= countPods(deployments) }); err != nil {
		return err
	}
	s, err := t.begin("wave")
	if err != nil {
		return err
	}
	stepLength, boundCost := t.period/stepsInPeriod, 0.0
	for step := range periods * stepsInPeriod {
		from := time.Now()
		deployments = waveDeployments(t.scale, step)
		if err := t.deploy(ctx, deployments); err != nil {
			return err
		}
		if _, err := t.awaitAtMost(ctx, time.Until(s.start.Add(time.Duration(step+1)*stepLength)), func() bool { return false }); err != nil {
			return err
		}
		boundCost += priceBound(deployments) * time.Since(from).Hours()
	}
	return t.end(func(h *history) {
		now, writes := time.Now(), t.audit.writesSince(s.start)
		evicted, cost, fewest := h.evicted(writes), h.cost(s.start, now), 1.0
		s.add("mean price", cost/now.Sub(s.start).Hours())
		s.add("cost above the bound, %", 100*(cost/boundCost-1))
		s.count("evictions", len(evicted))
		s.add("of them moved again, %", 100*float64(h.movedAgain(evicted))/float64(max(1, len(evicted))))
		total, longest := h.pending(s.start, now)
		s.add("pods pending, s in all", total.Seconds())
		s.add("longest pending, s", longest.Seconds())
		for _, d := range deployments {
			if d.maxUnavailable != "" {
				fewest = min(fewest, h.availability[d.name].least)
			}
		}
		s.add("fewest Ready of an app with a budget, %", 100*fewest)
		s.addDisruption(h, writes)
	})
}

// cost is what the nodes cost between two times.
func (h *history) cost(from, until time.Time) (cost float64) {
	for _, size := range slices.Backward(h.fleet) {
		if !size.at.After(from) {
			return cost + size.price*until.Sub(from).Hours()
		}
		cost, until = cost+size.price*until.Sub(size.at).Hours(), size.at
	}
	return cost
}

// pending is how long the pods that were made after a time waited for a node.
func (h *history) pending(since, now time.Time) (total, longest time.Duration) {
	for _, pod := range h.pods {
		if pod.created.After(since) {
			waited := cmp.Or(pod.bound, pod.terminating, now).Sub(pod.created)
			total, longest = total+waited, max(longest, waited)
		}
	}
	return total, longest
}

// movedAgain counts the evicted pods that had themselves taken an evicted pod's place, as the next new pod of its Deployment.
func (h *history) movedAgain(evicted map[*podLife]time.Time) (count int) {
	vacancies := map[string][]time.Time{}
	for _, pod := range slices.SortedFunc(maps.Keys(evicted), func(a, b *podLife) int { return evicted[a].Compare(evicted[b]) }) {
		vacancies[pod.app] = append(vacancies[pod.app], evicted[pod])
	}
	for _, pod := range slices.SortedFunc(maps.Values(h.pods), func(a, b *podLife) int { return a.created.Compare(b.created) }) {
		open := slices.DeleteFunc(vacancies[pod.app], func(at time.Time) bool { return pod.created.Sub(at) > succeededWithin })
		if len(open) > 0 && open[0].Before(pod.created) {
			if open = open[1:]; !evicted[pod].IsZero() {
				count++
			}
		}
		vacancies[pod.app] = open
	}
	return count
}
