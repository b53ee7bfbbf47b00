package promise

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/sdk"
)

type answerKey struct {
	controller int
	node       string
	hook       sdk.Hook
	plugin     string
}

// answer is what a plugin last said of a node.
type answer struct {
	// failingSince is zero unless the last call failed.
	failingSince time.Time
	// firm means a repair verdict that is no fallback.
	firm bool
	// narrow means that the plugin names its conditions, so that its failure drops only their fallbacks.
	narrow bool
}

// Answered must be told of each call of a plugin.
func (c *Checker) Answered(controller int, plugin plugins.Info, hook sdk.Hook, node string, repairs []sdk.RepairVerdict, err error) {
	key := answerKey{controller, node, hook, plugin.Name}
	next := answer{
		narrow: len(plugin.Conditions) > 0,
		firm:   slices.ContainsFunc(repairs, func(v sdk.RepairVerdict) bool { return !v.Fallback && v.Action != sdk.Ignore }),
	}
	if err != nil {
		next.failingSince = cmp.Or(c.answers[key].failingSince, c.now())
	}
	c.answers[key] = next
}

// checkVerdicts is for a retirement that begins while a plugin fails for its node.
func (c *Checker) checkVerdicts(tenure *v1alpha1.Tenure, by *apiserver.Caller) {
	status, pool := tenure.Status, c.pools[tenure.Spec.Pool]
	if pool.latest() == nil || pool.ever(by.Horizon, func(p *v1alpha1.TenurePool) bool { return p != pool.latest() }) {
		return
	}
	hook, entries := sdk.HookCandidate, pool.latest().Spec.Policies.Candidate
	switch {
	case status.Reason == v1alpha1.Unhealthy:
		hook, entries = sdk.HookRepair, pool.latest().Spec.Policies.Repair
	case status.Mode == v1alpha1.Forceful || status.Reason == v1alpha1.Requested:
		return
	}
	enabled := map[string]bool{plugins.Builtin: true}
	for _, entry := range entries {
		enabled[cmp.Or(entry.Plugin, plugins.Builtin)] = entry.Enabled == nil || *entry.Enabled
	}
	var failing []string
	firm := false
	for plugin, on := range enabled {
		last := c.answers[answerKey{by.Controller, status.NodeName, hook, plugin}]
		firm = firm || on && last.firm
		if on && !last.failingSince.IsZero() && !last.failingSince.After(by.DecidedAt) && (hook == sdk.HookCandidate || !last.narrow) {
			failing = append(failing, plugin)
		}
	}
	if slices.Sort(failing); len(failing) > 0 && !firm {
		c.broke(FailSafe, subject(tenure), "its retirement (%s) began while the %s hook of %v was failing", status.Reason, hook, failing)
	}
}
