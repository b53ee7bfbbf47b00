package promise

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/sdk"
)

// Answer is what one call of a plugin returned.
type Answer struct {
	Repair     []sdk.RepairVerdict
	Expiration []sdk.ExpirationVerdict
	Candidate  []sdk.CandidateVerdict
	Err        error
}

type answerKey struct {
	controller int
	node       string
	hook       sdk.Hook
	plugin     string
}

// answer is what a plugin last said of a node.
type answer struct {
	Answer
	plugin string
	at     time.Time
	// since is when it began to say this.
	since time.Time
	// narrow means that the plugin names its conditions, so that its failure drops only their fallbacks.
	narrow bool
}

// answerAwaited is how long a controller waits for a plugin.
const answerAwaited = 30 * time.Second

// Answered must be told of each call of a plugin.
func (c *Checker) Answered(controller int, plugin plugins.Info, hook sdk.Hook, node string, said Answer) {
	key, since := answerKey{controller, node, hook, plugin.Name}, c.now()
	if last, asked := c.answers[key]; asked && last.sameAs(said) {
		since = last.since
	}
	c.answers[key] = answer{said, plugin.Name, c.now(), since, len(plugin.Conditions) > 0}
	if n := c.nodes[node]; n != nil && hook == sdk.HookRepair {
		if slices.Contains(n.ailing, key) {
			// The reason for its taint may end with this answer, which the controller may not have yet.
			c.watchMarks(n)
			n.answeredBy = c.now().Add(answerAwaited)
		}
		n.ailing = slices.DeleteFunc(n.ailing, func(other answerKey) bool { return other == key })
		if said.Err != nil || slices.ContainsFunc(said.Repair, func(v sdk.RepairVerdict) bool { return v.Action != sdk.Ignore }) {
			n.ailedAt, n.ailing = c.now(), append(n.ailing, key)
		}
		if plugin.Name == plugins.Builtin && controller == c.leader {
			c.checkFlapping(n, said)
		}
	}
}

// lastAnswers lists what each of a pool's plugins last said of a node on a hook.
func (c *Checker) lastAnswers(controller int, pool *v1alpha1.TenurePool, node string, hook sdk.Hook) []answer {
	policies := pool.Spec.Policies
	entries := map[sdk.Hook][]v1alpha1.Policy{sdk.HookRepair: policies.Repair, sdk.HookExpiration: policies.Expiration, sdk.HookCandidate: policies.Candidate}
	enabled := map[string]bool{plugins.Builtin: true}
	for _, entry := range entries[hook] {
		enabled[cmp.Or(entry.Plugin, plugins.Builtin)] = entry.Enabled == nil || *entry.Enabled
	}
	var answers []answer
	for _, plugin := range slices.Sorted(maps.Keys(enabled)) {
		if last, asked := c.answers[answerKey{controller, node, hook, plugin}]; asked && enabled[plugin] {
			answers = append(answers, last)
		}
	}
	return answers
}

// checkVerdicts is for a retirement that begins while a plugin fails for its node.
func (c *Checker) checkVerdicts(tenure *v1alpha1.Tenure, by *apiserver.Caller) {
	status, pool := tenure.Status, c.pools[tenure.Spec.Pool]
	if pool.ever(by.Horizon, func(p *v1alpha1.TenurePool) bool { return p == nil || p != pool.latest() }) {
		return
	}
	hook := sdk.HookCandidate
	switch {
	case status.Reason == v1alpha1.Unhealthy:
		hook = sdk.HookRepair
	case status.Mode == v1alpha1.Forceful || status.Reason == v1alpha1.Requested:
		return
	}
	var failing []string
	for _, last := range c.lastAnswers(by.Controller, pool.latest(), status.NodeName, hook) {
		// A verdict that is no fallback stands, whatever else fails; and what was said since the decision says nothing of it.
		if last.at.After(by.DecidedAt) || slices.ContainsFunc(last.Repair, func(v sdk.RepairVerdict) bool { return !v.Fallback && v.Action != sdk.Ignore }) {
			return
		}
		if last.Err != nil && (hook == sdk.HookCandidate || !last.narrow) {
			failing = append(failing, last.plugin)
		}
	}
	if len(failing) > 0 {
		c.broke(FailSafe, subject(tenure), "its retirement (%s) began while the %s hook of %v was failing", status.Reason, hook, failing)
	}
}
