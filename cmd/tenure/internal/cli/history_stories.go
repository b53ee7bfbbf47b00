package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/duration"
)

// This file prints the history of a node, a pod or a workload, with each retirement in full.

func printStories(p *page, past *core.History, query core.HistoryQuery, all bool) {
	subject := cmp.Or(query.Name, "namespace "+query.Namespace)
	p.linef("History of %s %s", subject, periodText(past))
	for _, pod := range past.Pods {
		p.linef("")
		printRunningPod(p, pod, past)
	}
	if len(past.Pods)+len(past.Retirements)+len(past.Launches) == 0 {
		p.linef("")
		p.say("Tenure did nothing to " + subject + " in that time, or it has another name. tenure history lists all that it did.")
	}
	for _, l := range past.Launches {
		p.headingf("Node %s, of pool %s: %s", l.Node, l.Pool, launchOutcome(string(l.Outcome)))
		printFields(p, [][]string{{"Machine", machineText(l.InstanceType, l.Zone)}, {"Why", l.Purpose()}, {"Started", moment(l.At)}, {"Ended", moment(l.EndedAt) + prefixed(": ", l.Ending)}})
	}
	shown := past.Retirements[max(0, len(past.Retirements)-rowLimit(all)):]
	if earlier := len(past.Retirements) - len(shown); earlier > 0 {
		printMore(p, count(earlier, "earlier node"))
	}
	for _, r := range shown {
		printRetirement(p, r, all)
	}
	printOutages(p, past, all)
}

// printRunningPod answers "why did this pod restart?" in a line or two.
func printRunningPod(p *page, pod core.RunningPod, past *core.History) {
	born := fmt.Sprintf("Pod %s was created at %s", pod.Pod, moment(pod.CreatedAt))
	switch move := pod.Follows; {
	case move != nil:
		cause := ""
		for _, r := range past.Retirements {
			if r.Node == move.Node && !r.StartedAt.After(move.At.Time) {
				cause = " (" + r.Cause() + ")"
			}
		}
		p.say(fmt.Sprintf("%s, after %s%s.", born, moveText(*move), cause))
	case pod.CreatedAt.Before(past.From):
		p.say(born + ", before this history begins.")
	default:
		p.say(born + ". It did not take the place of a pod that Tenure moved.")
	}
	if !pod.RestartedAt.IsZero() {
		cause := "Tenure restarts a container only by rebooting its node, and did not reboot it then"
		if slices.ContainsFunc(past.Retirements, func(r *core.PastRetirement) bool {
			return r.Node == pod.Node && r.Action == v1alpha1.Reboot && !pod.RestartedAt.Before(r.StartedAt) && !pod.RestartedAt.After(cmp.Or(r.EndedAt, past.Until))
		}) {
			cause = "Tenure was rebooting its node then"
		}
		p.say(fmt.Sprintf("At %s, its %s. %s.", moment(pod.RestartedAt), pod.RestartedFor, cause))
	}
}

func moveText(move v1alpha1.HistoryEntry) string {
	return fmt.Sprintf(cmp.Or(map[v1alpha1.Happening]string{
		v1alpha1.PodEvicted:   "Tenure evicted %s from node %s",
		v1alpha1.PodDeleted:   "Tenure deleted %s from node %s",
		v1alpha1.PodRestarted: "Tenure restarted its Deployment to move %s off node %s",
		v1alpha1.PodKilled:    "Tenure killed %s by terminating node %s",
		v1alpha1.PodLost:      "%s was lost with node %s",
	}[move.What], "%s left node %s, which Tenure was draining"), move.Pod, move.Node)
}

func machineText(instanceType, zone string) string {
	return strings.TrimSpace(instanceType + prefixed(" in ", zone))
}

func printRetirement(p *page, r *core.PastRetirement, all bool) {
	p.headingf("Node %s, of pool %s: %s", r.Node, r.Pool, outcomeOf(r))
	fields := [][]string{{"Machine", machineText(r.InstanceType, r.Zone)}, {"Reason", string(r.Reason)}, {"Why", r.Why}, {"Asked by", r.AskedBy}}
	for _, by := range r.DecidedBy {
		fields = append(fields, []string{"Decided by", by.Plugin + prefixed(" ", by.Version)})
	}
	ended := moment(r.EndedAt)
	if r.EndedAt.After(r.StartedAt) {
		ended += ", after " + duration.Approximate(r.EndedAt.Sub(r.StartedAt))
	}
	fields = append(fields, [][]string{
		{"Action", string(r.Action)}, {"Mode", string(r.Mode)}, {"Started", moment(r.StartedAt)}, {"Deadline", moment(r.Deadline)}, {"Ended", ended + prefixed(": ", r.Ending)},
	}...)
	for _, replacement := range r.Replacements {
		fields = append(fields, []string{"Replacement", replacement.Node + prefixed(", ", machineText(replacement.InstanceType, replacement.Zone))})
	}
	printFields(p, fields)
	if len(r.Pods) == 0 {
		return
	}
	// The pods that a deadline forced must not be among those that are cut.
	pods := slices.Clone(r.Pods)
	slices.SortStableFunc(pods, func(a, b v1alpha1.HistoryEntry) int {
		return cmp.Or(min(1, len(b.Overrides))-min(1, len(a.Overrides)), a.At.Compare(b.At.Time))
	})
	pods, more := capped(pods, rowLimit(all))
	rows := [][]string{{"TIME", "POD", "WHAT", "NEW POD", "HOW"}}
	for _, pod := range pods {
		rows = append(rows, []string{moment(pod.At.Time), pod.Pod, string(pod.What), cmp.Or(pod.Successor, &v1alpha1.HistoryPod{Name: "-"}).Name, cmp.Or(pod.Overriding(), podNotes[pod.What])})
	}
	p.linef("")
	p.table(rows, outcomeColours)
	printMore(p, more)
}

var podNotes = map[v1alpha1.Happening]string{
	v1alpha1.PodEvicted:   "through the eviction API",
	v1alpha1.PodRestarted: "by a rollout of its Deployment, which starts the new pod first",
	v1alpha1.PodLost:      "it was still on the node when the instance had gone",
	v1alpha1.PodLeft:      "something else removed it during the drain, such as its operator",
}
