package promise

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/sdk"
)

// episode follows one built-in repair verdict, identified by its text, while its condition flaps.
type episode struct {
	why    string
	status corev1.ConditionStatus
	// dueAt is the verdict's time when it was first given, and lastDueAt when it last was.
	dueAt, lastDueAt int64
	// restarts counts how often its time moved back.
	restarts int
	// clearedAt is zero while the verdict stands.
	beganAt, clearedAt time.Time
}

// sameEpisodeWithin is a minute short of the five that end an episode, since a verdict follows its condition a little later.
const sameEpisodeWithin = 4 * time.Minute

// checkFlapping is for the built-in's repair verdicts. If each return of a condition restarts the wait, the repair never falls due.
func (c *verdictChecker) checkFlapping(n *node, said Answer) {
	tenure, p := n.machine.tenure()
	if said.Err != nil || tenure == nil || underway(tenure) {
		n.episodes = nil
		return
	}
	now := c.now()
	n.episodes = slices.DeleteFunc(n.episodes, func(e *episode) bool {
		if e.clearedAt.IsZero() && !slices.ContainsFunc(said.Repair, func(v sdk.RepairVerdict) bool { return v.Why == e.why }) {
			e.clearedAt = now
		}
		over := !e.clearedAt.IsZero() && now.Sub(e.clearedAt) > sameEpisodeWithin
		return over || p.startedAt.After(e.beganAt) || tenure.CreationTimestamp.After(e.beganAt) || !c.undisturbed(c.poolRecord(tenure.Spec.Pool), e.beganAt)
	})
	for _, v := range said.Repair {
		i := slices.IndexFunc(n.episodes, func(e *episode) bool { return e.why == v.Why })
		if i < 0 {
			n.episodes = append(n.episodes, &episode{why: v.Why, status: statusOf(n.latest(), v.Condition), dueAt: v.At, lastDueAt: v.At, beganAt: now})
			continue
		}
		e := n.episodes[i]
		if v.At > e.lastDueAt {
			e.restarts++
		}
		if e.lastDueAt, e.clearedAt = v.At, (time.Time{}); e.restarts > 1 && now.Unix() > e.dueAt && v.At > now.Unix() && c.neverCleared(n, v.Condition, e) {
			c.violated(Ends, n.name, "%s has flapped for %s, and each time its repair was put off anew", v.Condition, now.Sub(e.beganAt).Round(time.Minute))
		}
	}
}

func statusOf(object *corev1.Node, condition string) corev1.ConditionStatus {
	if object == nil {
		return ""
	}
	return apiserver.Condition(object, corev1.NodeConditionType(condition)).Status
}

// neverCleared asks the Node itself, since a plugin that answers late can make a long gap look short.
func (c *verdictChecker) neverCleared(n *node, condition string, e *episode) bool {
	returned := c.now()
	for _, v := range slices.Backward(n.versions) {
		if statusOf(v.object, condition) == e.status {
			returned = v.since
		} else if returned.Sub(v.since) > sameEpisodeWithin {
			return false
		}
		if !v.since.After(e.beganAt) {
			break
		}
	}
	return true
}
