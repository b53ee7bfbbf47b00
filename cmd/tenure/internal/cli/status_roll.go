package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/duration"
)

// These put a pool's roll into words, for tenure status and tenure retire.

var delayWords = map[v1alpha1.RollDelay]string{
	v1alpha1.DelayPause:        "the pause",
	v1alpha1.DelayWindow:       "waiting for the budget's window",
	v1alpha1.DelayInterval:     "the budget's interval between nodes",
	v1alpha1.DelayUntriedNodes: "the wait after the first round, while the new nodes show that they stay healthy (an hour by default)",
	v1alpha1.DelayWorkloads:    "fewer nodes at once than the budget allows, since their pods must take turns",
	v1alpha1.DelayHold:         "holds that end at a known time",
}

func rollProgress(roll *v1alpha1.Roll, now time.Time) string {
	why := prefixed(" (", joined(roll.Reasons))
	if why != "" {
		why += ")"
	}
	if roll.EndedAt != nil {
		return fmt.Sprintf("%s%s in %s; it ended at %s",
			count(int(roll.Done), "node"), why, duration.Approximate(roll.EndedAt.Sub(roll.StartedAt.Time)), when(roll.EndedAt.Time, now))
	}
	text := fmt.Sprintf("%d of %s done%s", roll.Done, count(int(roll.Done+roll.InProgress+roll.Waiting+roll.Blocked), "node"), why)
	text += counted(", %d under way", roll.InProgress) + counted(", %d waiting", roll.Waiting) + counted(", %d blocked", roll.Blocked)
	return text + "; it began at " + when(roll.StartedAt.Time, now)
}

// rollEnd answers "when will it end?" in its first line. The others say what that rests on.
func rollEnd(roll *v1alpha1.Roll, now time.Time) (lines []string) {
	inTime, late := "probably at ", "later than expected, which was at "
	switch {
	case roll.Blocked == 0 && roll.LikelyEnd == nil:
		return []string{"not while the pool is paused"}
	case roll.ForcedBy != nil:
		lines = []string{fmt.Sprintf("by %s at the latest, when a deadline forces %s", when(roll.ForcedBy.Time, now), count(int(roll.Blocked), "blocked node"))}
	case roll.Blocked > 0:
		lines = []string{"not until you unblock " + count(int(roll.Blocked), "node")}
	}
	if roll.LikelyEnd == nil {
		return lines
	}
	if roll.Blocked > 0 {
		inTime, late = "the other nodes should be done at ", "the other nodes are late: they were expected at "
	}
	if now.Sub(roll.LikelyEnd.Time) > time.Minute {
		inTime = late
	}
	each := duration.Approximate(time.Duration(roll.SecondsPerNode) * time.Second)
	pace := fmt.Sprintf("that is at %s for a node, as timed on %s", each, count(len(roll.Recent), "node"))
	if len(roll.Recent) == 0 {
		pace = "that assumes " + each + " for a node, since none has been timed yet"
	}
	lines = append(lines, inTime+when(roll.LikelyEnd.Time, now), pace)
	for _, delay := range roll.Delays {
		if words, known := delayWords[delay]; known {
			lines = append(lines, "it includes "+words)
		}
	}
	return lines
}

func printRollEnds(p *page, roll *core.Roll) {
	for _, pool := range slices.Sorted(maps.Keys(roll.Pools)) {
		p.write("")
		p.table(labelled("Roll of "+pool+" ends", rollEnd(roll.Pools[pool], roll.Now)...), nil)
	}
}

// counted is nothing for none.
func counted[N int | int32](format string, n N) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(format, n)
}

func joined(reasons []v1alpha1.Reason) string {
	words := make([]string, len(reasons))
	for i, reason := range reasons {
		words[i] = string(reason)
	}
	return strings.Join(words, ", ")
}
