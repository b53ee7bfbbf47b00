package promise

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/sdk"
)

// verdictChecker keeps what the plugins answered, and checks that Tenure acted on it.
type verdictChecker struct {
	*observer
	answers map[answerKey]answer
	// awaited are the questions that have no answer yet.
	awaited map[answerKey]answer
}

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
	plugins.Info
	at time.Time
	// since is when it began to say this.
	since time.Time
}

// answerAwaited is how long a controller waits for a plugin.
const answerAwaited = 30 * time.Second

// Answered must be told of each call of a plugin.
func (c *Checker) Answered(controller int, plugin plugins.Info, hook sdk.Hook, node string, said Answer) {
	key, since := answerKey{controller, node, hook, plugin.Name}, c.now()
	if last, asked := c.verdicts.answers[key]; asked && last.sameAs(said) {
		since = last.since
	}
	c.verdicts.answers[key] = answer{said, plugin, c.now(), since}
	delete(c.verdicts.awaited, key)
	c.rest.noticeAnswer(key, said)
	if n := c.nodes[node]; n != nil && hook == sdk.HookRepair {
		n.noteKeepAdvice(said, c.now())
		if slices.Contains(n.unhealthyAnswers, key) {
			// The reason for its taint may end with this answer, which the controller may not have yet.
			c.watchMarks(n)
			n.answeredBy = c.now().Add(answerAwaited)
		}
		n.unhealthyAnswers = slices.DeleteFunc(n.unhealthyAnswers, func(other answerKey) bool { return other == key })
		if said.Err != nil || slices.ContainsFunc(said.Repair, func(v sdk.RepairVerdict) bool { return v.Action != sdk.Ignore }) {
			n.unhealthyAt, n.unhealthyAnswers = c.now(), append(n.unhealthyAnswers, key)
		}
		if plugin.Name == plugins.Builtin && controller == c.leader {
			c.verdicts.checkFlapping(n, said)
		}
	}
}

// actingOn names the plugins whose verdicts count on one of a pool's hooks.
func actingOn(pool *v1alpha1.TenurePool, hook sdk.Hook) []string {
	policies := pool.Spec.Policies
	entries := map[sdk.Hook][]v1alpha1.Policy{sdk.HookRepair: policies.Repair, sdk.HookExpiration: policies.Expiration, sdk.HookCandidate: policies.Candidate}
	enabled := map[string]bool{plugins.Builtin: true}
	for _, entry := range entries[hook] {
		if !entry.Shadow {
			enabled[cmp.Or(entry.Plugin, plugins.Builtin)] = entry.Enabled == nil || *entry.Enabled
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(enabled)), func(plugin string) bool { return !enabled[plugin] })
}

// lastAnswers lists what each of a pool's plugins last said of a node on a hook.
func (c *verdictChecker) lastAnswers(controller int, pool *v1alpha1.TenurePool, node string, hook sdk.Hook) []answer {
	var answers []answer
	for _, plugin := range actingOn(pool, hook) {
		if last, asked := c.answers[answerKey{controller, node, hook, plugin}]; asked {
			answers = append(answers, last)
		}
	}
	return answers
}

// checkFallbacks is for a repair that begins while a repair plugin fails for its node.
func (c *verdictChecker) checkFallbacks(tenure *v1alpha1.Tenure, n *node, by *apiserver.Caller) {
	status, pool := tenure.Status, c.pools[tenure.Spec.Pool]
	if status.Reason != v1alpha1.Unhealthy || pool.ever(by.Horizon, func(p *v1alpha1.TenurePool) bool { return p == nil || p != pool.latest() }) {
		return
	}
	forReady := status.Repair != nil && status.Repair.Condition == string(corev1.NodeReady)
	var failing []string
	for _, last := range c.lastAnswers(by.Controller, pool.latest(), n.name, sdk.HookRepair) {
		// A verdict that is not a fallback holds even if other plugins fail. An answer given after the decision cannot have caused it.
		if last.at.After(by.DecidedAt) || slices.ContainsFunc(last.Repair, func(v sdk.RepairVerdict) bool { return !v.Fallback && v.Action != sdk.Ignore }) {
			return
		}
		// The failure of a plugin that names its conditions drops only their fallbacks.
		if last.Err != nil && len(last.Conditions) == 0 && (last.AllowHoldNotReady || !forReady) {
			failing = append(failing, last.Name)
		}
	}
	if len(failing) > 0 {
		c.violated(FailSafe, subject(tenure), "its repair began while the repair hook of %v was failing", failing)
	}
}

// sameAs reports whether a later answer leaves the node as unhealthy and as due as before. Losing a fallback repair is no change.
func (a Answer) sameAs(other Answer) bool {
	added := slices.ContainsFunc(other.Repair, func(x sdk.RepairVerdict) bool { return !hasVerdict(a.Repair, x) })
	// The loss of one that overruled another may make the node sick.
	lost := slices.ContainsFunc(a.Repair, func(x sdk.RepairVerdict) bool {
		return (x.Action == sdk.Ignore || !x.Fallback) && !hasVerdict(other.Repair, x)
	})
	return (a.Err == nil) == (other.Err == nil) && !added && !lost &&
		slices.EqualFunc(a.Expiration, other.Expiration, func(x, y sdk.ExpirationVerdict) bool { return x.Mode == y.Mode && x.At == y.At })
}

func hasVerdict(verdicts []sdk.RepairVerdict, x sdk.RepairVerdict) bool {
	return slices.ContainsFunc(verdicts, func(y sdk.RepairVerdict) bool {
		return x.Action == y.Action && x.Condition == y.Condition && x.At == y.At && x.Fallback == y.Fallback
	})
}

// known returns what a controller had surely been told of a node before a time: nothing, if a plugin failed or has changed its answer since.
func (c *verdictChecker) known(controller int, n *node, hook sdk.Hook, before time.Time) (said Answer) {
	tenure, _ := n.machine.tenure()
	if tenure == nil {
		return Answer{}
	}
	pool := c.pools[tenure.Spec.Pool].latest()
	if pool == nil || c.poolRecord(pool.Name).editedAt.After(before) {
		return Answer{}
	}
	answers := c.lastAnswers(controller, pool, n.name, hook)
	for _, last := range answers {
		// An answer from before the node joined was about another of its name.
		if last.Err != nil || last.since.After(before) || last.at.Before(n.joinedAt) {
			return Answer{}
		}
		said.Expiration = append(said.Expiration, last.Expiration...)
	}
	// A fault that is a plugin's word alone does not make a node sick.
	said.Repair = slices.DeleteFunc(standing(answers), func(v sdk.RepairVerdict) bool {
		entitled := slices.ContainsFunc(answers, func(a answer) bool { return a.AllowForceful && hasVerdict(a.Repair, v) })
		return !entitled && n.ever(before, func(object *corev1.Node) bool { return object == nil || surelyWell(object, v.Condition) })
	})
	return said
}

// repairDue returns when the node's first repair falls due, or the zero time if it is not surely sick.
func (c *verdictChecker) repairDue(controller int, n *node, before time.Time) (first time.Time) {
	if len(n.unhealthyAnswers) == 0 {
		return time.Time{}
	}
	for _, v := range c.known(controller, n, sdk.HookRepair, before).Repair {
		// A slow plugin may still be answering for the node as it was before it turned Ready.
		outdated := v.Condition == string(corev1.NodeReady) && n.latest() != nil && apiserver.NodeReady(n.latest())
		if at := time.Unix(v.At, 0); !outdated && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

// sick reports whether a controller knew, before a time, that the node had a repair ahead of it.
func (c *verdictChecker) sick(controller int, n *node, before time.Time) bool {
	return !c.repairDue(controller, n, before).IsZero()
}

// expired reports whether the leader has been told that the node's time is up.
func (c *verdictChecker) expired(n *node) bool {
	return slices.ContainsFunc(c.known(c.leader, n, sdk.HookExpiration, c.now()).Expiration, func(v sdk.ExpirationVerdict) bool {
		return v.At <= c.now().Add(-c.leeway()).Unix()
	})
}

// mayExpireBy reports whether the leader has been told that the node expires by then, or has a maxAge that it may start early for.
func (c *verdictChecker) mayExpireBy(n *node, by time.Time) bool {
	tenure, _ := n.machine.tenure()
	if tenure == nil || c.pools[tenure.Spec.Pool].latest() == nil {
		return false
	}
	return slices.ContainsFunc(c.lastAnswers(c.leader, c.pools[tenure.Spec.Pool].latest(), n.name, sdk.HookExpiration), func(last answer) bool {
		justChanged := c.now().Sub(last.since) < marksLinger+answerAwaited
		return justChanged || slices.ContainsFunc(last.Expiration, func(v sdk.ExpirationVerdict) bool { return v.At <= by.Unix() || v.Mode == sdk.Forceful })
	})
}

// lifetime is a node's Forceful expiry.
type lifetime struct {
	// forcedAt is when its drain begins at the latest, and grace how long that takes.
	forcedAt time.Time
	grace    time.Duration
	// halfway is the middle of its life, before which it must not start early.
	halfway time.Time
}

const defaultGrace = time.Hour

// lifetimeOf goes by the earliest Forceful verdict.
func lifetimeOf(verdicts []sdk.ExpirationVerdict, pool *v1alpha1.TenurePool, n *node) (life lifetime, found bool) {
	for _, v := range verdicts {
		at := time.Unix(v.At, 0)
		if v.Mode != sdk.Forceful || found && !at.Before(life.forcedAt) {
			continue
		}
		life, found = lifetime{at, pool.Spec.Drain.GracePeriod.Or(defaultGrace), n.bornAt.Add(at.Sub(n.bornAt) / 2)}, true
		if v.GracePeriodSeconds != nil {
			life.grace = time.Duration(min(*v.GracePeriodSeconds, 1<<31)) * time.Second
		}
	}
	return life, found
}
