package chaos

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/duration"
)

const (
	perDomain      feature = "a budget for each value of a label"
	oneDomain      feature = "a budget that limits its domains"
	pausedBetween  feature = "a pause between nodes"
	onlyInWindow   feature = "a budget that applies only in its window"
	landingPods    feature = "protected pods that keep landing"
	longProtection feature = "a protected pod under a distant deadline"
)

// varyBudgets gives some small pools the rarer kinds of budget, and the workloads that keep a node from emptying.
func (g generator) varyBudgets() {
	for i := range g.Pools {
		pool := &g.Pools[i]
		if *g.Nodes[i].Count > largeFrom {
			continue
		}
		if g.sometimesHas(perDomain, 20) {
			// No node has the label rack.
			budget := api.Budget{Nodes: new(intstr.Parse(pick(g, "1", "2", "50%", "100%"))), TopologyKey: pick(g, corev1.LabelTopologyZone, corev1.LabelTopologyZone, corev1.LabelTopologyZone, "rack")}
			if g.sometimesHas(oneDomain, 70) {
				budget.MaxDomains = new(pick[int32](g, 1, 1, 2))
			}
			pool.Budgets = append(pool.Budgets, budget)
		}
		if len(pool.Budgets) > 0 && g.sometimesHas(pausedBetween, 15) {
			pool.Budgets[g.IntN(len(pool.Budgets))].Interval = pick[api.Duration](g, "1m", "10m", "30m")
		}
		if g.sometimesHas(onlyInWindow, 8) {
			reasons := pick(g, nil, []api.Reason{api.Unhealthy}, []api.Reason{api.Expired, api.Drifted})
			for range 1 + g.IntN(2) {
				pool.Budgets = append(pool.Budgets, api.Budget{
					Nodes: new(intstr.Parse(pick(g, "1", "50%"))), Reasons: reasons, Applies: api.Only, Schedule: fmt.Sprintf("%d %d * * *", g.IntN(60), g.IntN(2)), Duration: "40m",
				})
			}
		}
		g.addStayingPods(pool)
	}
}

func (g generator) addStayingPods(pool *scenario.Pool) {
	protected := scenario.Workload{Pool: pool.Name, CPU: cpus("300m"), Annotations: map[string]string{api.AnnotationDoNotDisrupt: "true"}}
	if start, _ := g.Span(); g.sometimesHas(landingPods, 6) {
		// Each run overlaps the next, for the first four hours.
		cron := protected
		cron.Name, cron.Kind, cron.RunFor = pool.Name+"-sync", scenario.CronJob, duration.Value(25*time.Minute)
		cron.Schedule, cron.Replicas = fmt.Sprintf("*/10 0-3 %d %d *", start.Day(), start.Month()), new(1+g.IntN(3))
		pool.Policies.Expiration = []api.Policy{{Settings: raw(map[string]string{"after": duration.Format(lifetime)})}}
		pool.Policies.Candidate[0].Settings = nil
		g.Workloads = append(g.Workloads, cron)
	} else if g.sometimesHas(longProtection, 8) {
		protected.Name, protected.Annotations[api.AnnotationDoNotDisrupt] = pool.Name+"-train", pick(g, "true", "true", "100m")
		if g.chance(30) {
			protected.Kind, protected.RunFor = scenario.Job, g.between(time.Hour, 4*time.Hour)
		}
		pool.Drain.GracePeriod = pick[api.Duration](g, "90m", "3h")
		pool.Policies.Expiration = []api.Policy{{Settings: raw(map[string]string{"after": duration.Format(lifetime), "mode": string(pick(g, api.Eventual, api.Eventual, api.Forceful))})}}
		g.Workloads = append(g.Workloads, protected)
	}
}
