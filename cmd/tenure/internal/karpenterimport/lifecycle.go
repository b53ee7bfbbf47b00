package karpenterimport

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/duration"
	api "github.com/tenure-project/tenure/internal/karpenterapi"
)

const (
	fieldExpireAfter = "spec.template.spec.expireAfter"
	fieldGracePeriod = "spec.template.spec.terminationGracePeriod"
	fieldBudgets     = "spec.disruption.budgets"

	fieldConsolidationPolicy = "spec.disruption.consolidationPolicy"
)

var defaultBudget = intstr.FromString("10%")

// Adopting is the pool that repairs a NodePool's nodes, and does nothing else.
func Adopting(nodePool string) Pool {
	// The plain name is kept for the pool that one day takes over.
	pool := observing("karpenter-" + nodePool)
	if len(pool.Name) > validation.LabelValueMaxLength {
		pool.Name = nodePool
	}
	pool.Spec.Provider = "karpenter"
	pool.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{api.LabelNodePool: nodePool}}
	return pool
}

// beside takes over repair, and expiry if there is any. Drift comes with expiry,
// because switching off Karpenter's marks every node of the NodePool as drifted.
func (c *conversion) beside() {
	name := c.from.Name
	c.TenurePool = Adopting(name).TenurePool
	if c.nodePool.Replicas != nil {
		c.Spec.Replacement = v1alpha1.TerminateFirst
		c.from.note("spec.replicas", "Karpenter allows no extra node, so each one goes before its replacement comes")
	}
	c.gracePeriod()
	expires := c.expiry()
	if !expires {
		c.budgets()
		c.Changes = []string{fmt.Sprintf("NodePool %s needs no change. It keeps drift and consolidation.", name)}
		return
	}
	c.drift()
	c.budgets(api.Drifted)

	const noDrift = `{"nodes":"0","reasons":["Drifted"]}`
	keep := ""
	if c.nodePool.Disruption.Budgets == nil {
		keep = `, beside the default {"nodes":"10%"}`
	}
	c.Changes = []string{
		fmt.Sprintf("When you set enforcement to Enforce, hand over expiry and drift in one change to NodePool %s:", name),
		fmt.Sprintf("  %s: add %s%s", fieldBudgets, noDrift, keep),
		fmt.Sprintf("  %s: Never", fieldExpireAfter),
		fmt.Sprintf(`  kubectl patch nodepool %s --type json -p '[{"op":"add","path":"/spec/disruption/budgets/-","value":%s},`+
			`{"op":"add","path":"/spec/template/spec/expireAfter","value":"Never"}]'`, name, noDrift),
		"That marks each of its nodes as drifted, and this pool replaces them once, within its budget.",
	}
	if !c.nodePool.Disrupts(api.Drifted) {
		c.from.note(fieldBudgets, "they allow no drift, here as there, so the present nodes stay under Karpenter's expiry until you lift that")
	}
}

func (c *conversion) duration(field, text string) time.Duration {
	value, err := duration.Parse(text)
	if err != nil {
		c.from.fail(field, "%v", err)
	} else if value < 0 {
		c.from.fail(field, "%q must not be negative", text)
	}
	return value
}

func (c *conversion) gracePeriod() {
	if text := c.nodePool.Template.Spec.TerminationGracePeriod; text != "" {
		c.Spec.Drain.GracePeriod = v1alpha1.Duration(duration.Format(c.duration(fieldGracePeriod, text)))
	}
}

// drift overrides pods only where Karpenter would, which is under a grace period.
func (c *conversion) drift() {
	c.Spec.Drift.Mode = v1alpha1.Graceful
	if c.Spec.Drain.GracePeriod != "" {
		c.Spec.Drift.Mode = v1alpha1.Eventual
	}
}

// expiry reports whether nodes expire. It needs gracePeriod to have run.
func (c *conversion) expiry() bool {
	text := c.nodePool.Template.Spec.Expiry()
	if text == api.Never {
		if slices.ContainsFunc(c.nodePool.Disruption.Budgets, handsOverDrift) {
			c.from.note(fieldExpireAfter, "is Never, and a budget allows no drift, so this pool replaces no node for either. "+
				"If a pool of Tenure's has taken them over, copy its policies, drift, drain and budgets")
		}
		return false
	}
	faults := len(c.faults)
	after := c.duration(fieldExpireAfter, text)
	if after == 0 && len(c.faults) == faults {
		c.from.fail(fieldExpireAfter, "%q would expire every node at birth: give a longer time, or Never", text)
	}
	if c.Spec.Drain.GracePeriod == "" {
		c.Spec.Policies.Expiration = builtin(map[string]string{"after": duration.Format(after), "mode": string(v1alpha1.Graceful)})
		c.from.note(fieldExpireAfter, "expiry after %s now waits for the budget and for pods that block; add maxAge for a lifetime that nothing extends", duration.Format(after))
		return true
	}
	// A maxAge would keep Karpenter's lifetime. But nodes of one age are forced early to meet that, and protected pods would lose their time.
	c.Spec.Policies.Expiration = builtin(map[string]string{"after": duration.Format(after), "mode": string(v1alpha1.Eventual)})
	lifetime := duration.Format(after + c.Spec.Drain.GracePeriod.Or(0))
	c.from.note(fieldExpireAfter, "protected pods are overridden after the grace period, as before, but a node now waits for the budget, room and its own do-not-disrupt mark, "+
		"and so may outlive %s; for a lifetime that nothing extends, add maxAge: %[1]s, which forces nodes of one age in turn, and early", lifetime)
	return true
}

// handsOverDrift reports whether the budget is the one that beside asks for.
func handsOverDrift(budget api.Budget) bool {
	return budget.Zero() && budget.Schedule == "" && slices.Equal(budget.Reasons, []string{api.Drifted})
}

func builtin(settings map[string]string) []v1alpha1.Policy {
	raw, _ := json.Marshal(settings) // Strings always marshal.
	return []v1alpha1.Policy{{Settings: &runtime.RawExtension{Raw: raw}}}
}

// budgets carries over those that concern the reasons handed to Tenure. One with
// no reasons limits repair and expiry too, unless it would stop them: a freeze on
// consolidation never stopped repairs, and one without end would stop expiry for good.
func (c *conversion) budgets(handed ...string) {
	limited := map[string]bool{}
	for i, from := range c.nodePool.Disruption.Budgets {
		field := fmt.Sprintf("%s[%d]", fieldBudgets, i)
		for _, reason := range from.Reasons {
			if !slices.Contains([]string{api.Drifted, api.Empty, api.Underutilized, api.Unhealthy}, reason) {
				c.from.fail(field+".reasons", "%q is not allowed: give Drifted, Empty, Underutilized or Unhealthy", reason)
			}
		}
		budget := v1alpha1.Budget{Nodes: from.Nodes, Schedule: from.Schedule}
		if from.Duration != "" {
			budget.Duration = v1alpha1.Duration(duration.Format(c.duration(field+".duration", from.Duration)))
		}
		if from.Nodes == nil { // Karpenter's default.
			budget.Nodes = new(defaultBudget)
		}
		for _, reason := range handed {
			if from.Covers(reason) {
				budget.Reasons = append(budget.Reasons, v1alpha1.Reason(reason))
				limited[reason] = limited[reason] || from.Schedule == ""
			}
		}
		if slices.Contains(from.Reasons, api.Unhealthy) {
			budget.Reasons = append(budget.Reasons, v1alpha1.Unhealthy)
		}
		if len(from.Reasons) == 0 && from.Zero() {
			c.from.note(field, "from Karpenter 1.15 on it also stops Karpenter's repair, but it does not stop this pool's: for that, add a budget with reasons: [Unhealthy]")
		}
		switch {
		case len(from.Reasons) == 0 && !from.Zero():
			budget.Reasons = nil
		case len(from.Reasons) == 0 && from.Schedule != "" && c.Spec.Policies.Expiration != nil:
			budget.Reasons = append(budget.Reasons, v1alpha1.Expired)
		case len(budget.Reasons) == 0:
			continue // It is about what Karpenter keeps.
		}
		c.Spec.Budgets = append(c.Spec.Budgets, budget)
	}
	if c.nodePool.Disruption.Budgets != nil && slices.ContainsFunc(handed, func(reason string) bool { return !limited[reason] }) {
		c.from.note(fieldBudgets, "where none applies, Karpenter has no limit and Tenure has 10%%")
	}
}
