package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/sdk"
)

const failedWord = "failed"

func newExplainCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain NODE",
		Short: "Say why a node is still here: what blocks it, the remedy, and what comes next",
		Long: `Say why a node is still here, or why it is going: what blocks it, what would lift
each blocker, and what comes next and when. Nothing is changed.

It needs no plugin files. If the node's pool uses a plugin, it shows what the
controller has stored. With the controller's --config it decides afresh, and lists
each plugin's verdicts too.

It also says if the API server refuses the controller's writes, or if no controller
is running. kubectl get tn shows the first blocker of every node.

For a node that has gone, it shows why it went, as tenure history does.`,
		Example: `  tenure explain ip-10-0-1-7
  tenure explain ip-10-0-1-7 -f cluster.json -f pool.yaml -o yaml`,
		Args: exactlyOne("a node's name"),
	}
	planning, out := addPlanningFlags(cmd, g), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return planning.with(cmd, func(snapshot *core.Snapshot, options core.PlanOptions) error {
			// What the controller stored says nothing of another time.
			options.UseStored = !cmd.Flags().Changed("now")
			explanation, err := core.Explain(cmd.Context(), snapshot, nodeName(args[0]), options)
			if errors.Is(err, core.ErrNoNode) {
				now, _ := snapshot.Time()
				return explainGone(cmd, g, *planning.source.files, out, nodeName(args[0]), now, err)
			} else if err != nil {
				return err
			}
			defer out.warn(cmd, explanation.Warnings)
			return out.print(cmd.OutOrStdout(), explanation, func(p *page) { printExplanation(p, explanation) })
		})
	}
	return cmd
}

func exactlyOne(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("give %s, and no other argument", what)
		}
		return nil
	}
}

// nodeName takes a node as `kubectl get nodes -o name` prints it, too.
func nodeName(argument string) string { return strings.TrimPrefix(argument, "node/") }

func printExplanation(p *page, e *core.Explanation) {
	p.linef("Node %s, of pool %s, at %s", e.Name, e.Pool, timestamp(e.Now))
	p.say(summaryOf(e))
	printSource(p, e)
	for _, uncovered := range e.Uncovered {
		p.linef("Note: %s.", uncovered)
	}
	p.headingf("Decision")
	printFields(p, slices.Concat(
		[][]string{{"Decision", string(e.Decision)}, {"Phase", string(e.Phase)}},
		findingFields(e.Finding, e.Now),
		[][]string{{"Asked by", e.AskedBy}, {"Deadline", when(e.Deadline, e.Now)}, {"Taint", string(e.Taint)}, {"Closed", e.Closed}, {"Needed", floorText(e.NodeDecision)}, {"Next", nextStep(e)}, {"Keep", keepText(e.NodeDecision)}, {"Recorded", recorded(e)}}))
	if len(e.BlockedBy) > 0 {
		p.headingf("Blocked by")
		printEachBlocker(p, e.BlockedBy, e.Now)
	}
	printGates(p, e)
	printMoves(p, []core.NodeDecision{e.NodeDecision}, len(e.Moves))
	printUnschedulable(p, e.Unschedulable, len(e.Unschedulable))
	printRefused(p, e.Refused, len(e.Refused))
	for _, other := range e.Others {
		p.headingf("Another reason")
		printFields(p, findingFields(other, e.Now))
		printEachBlocker(p, other.BlockedBy, e.Now)
	}
	if e.Shadow != nil {
		p.headingf("If the shadows acted")
		p.linef("  %s", outcomeText(*e.Shadow, e.Now))
	}
	if e.NotAtHand != "" {
		return
	}
	p.headingf("Verdicts")
	p.table(slices.Concat([][]string{{"HOOK", "PLUGIN", "VERDICT", "WHY"}},
		verdictRows(sdk.HookRepair, e.Repair, e.Now, repairText),
		verdictRows(sdk.HookExpiration, e.Expiration, e.Now, expirationText),
		verdictRows(sdk.HookCandidate, e.Candidate, e.Now, candidateText)), decisionColours)
}

// printSource says how far the decision can be trusted.
func printSource(p *page, e *core.Explanation) {
	if e.Controller.Stopped() {
		p.say(fmt.Sprintf("No controller has run since %s, so nothing happens to the node. tenure doctor says why.", when(e.Controller.LastSeen, e.Now)))
	}
	switch {
	case e.Fresh != nil:
		p.linef("This is what the controller has stored. A fresh look, which knows less, gives %s.", outcomeText(*e.Fresh, e.Now))
	case e.NotAtHand != "" && e.Controller.Running:
		p.linef("This is the controller's stored decision. To see the verdicts of %s too, add --config with the controller's tenure.yaml.", e.NotAtHand)
	case e.NotAtHand != "":
		p.linef("This is the controller's stored decision, and may be out of date. To ask %s afresh, add --config with the controller's tenure.yaml.", e.NotAtHand)
	}
}

// summaryOf answers "why has this node not been replaced?" in a line.
func summaryOf(e *core.Explanation) string {
	if len(e.BlockedBy) > 0 && e.BlockedBy[0].Kind == "WriteRefused" {
		return refusedSummary(e)
	}
	switch e.Decision {
	case v1alpha1.Keep:
		if e.Closed != "" {
			return "It is closed to new pods, so that it can go when its jobs end."
		}
		if len(e.NeededFor) > 0 {
			return "It is kept: " + floorText(e.NodeDecision) + "."
		}
		return "It is kept: nothing is due or foreseen."
	case v1alpha1.Wait:
		return fmt.Sprintf("It is not due yet: it will be %s %s.", e.Reason, relative(e.At, e.Now))
	case v1alpha1.Blocked:
		return fmt.Sprintf("It is %s, but held by %s.", e.Reason, cmp.Or(blockersText(e.BlockedBy), "something that this version of the controller does not store"))
	case v1alpha1.Start:
		if e.Enforcement == v1alpha1.Observe {
			return fmt.Sprintf("It is %s and nothing blocks it, but its pool is in Observe.", e.Reason)
		}
		return fmt.Sprintf("It is %s, and nothing blocks it.", e.Reason)
	default:
		if e.Phase == v1alpha1.Kept {
			return fmt.Sprintf("It is out of service: %s.", e.Next)
		}
		return fmt.Sprintf("It is under way: %s.", cmp.Or(e.Next, e.Why, string(e.Phase)))
	}
}

// refusedSummary quotes the API server, since nothing else about the node would show what is wrong.
func refusedSummary(e *core.Explanation) string {
	why := strings.TrimSuffix(e.BlockedBy[0].Why, ".")
	switch e.Decision {
	case v1alpha1.Blocked, v1alpha1.Start:
		return fmt.Sprintf("It is %s, but %s.", e.Reason, why)
	case v1alpha1.InProgress:
		return fmt.Sprintf("It is under way, but %s.", why)
	default:
		return fmt.Sprintf("The controller cannot record what it decides of it, since %s.", why)
	}
}

func blockersText(blockers []core.Blocker) string {
	var names []string
	for _, blocker := range blockers {
		names = append(names, blocker.Kind+prefixed(" ", blocker.Name))
	}
	return few(names)
}

// graceText is nothing for a Graceful repair, whose grace period does not apply as things stand.
func graceText(f core.Finding) string {
	if f.Mode == v1alpha1.Graceful {
		return ""
	}
	return secondsText(f.GracePeriodSeconds)
}

func printFields(p *page, fields [][]string) {
	p.table(slices.DeleteFunc(fields, func(field []string) bool { return field[1] == "" }), decisionColours)
}

func findingFields(f core.Finding, now time.Time) [][]string {
	fields := [][]string{
		{"Reason", string(f.Reason)}, {"Why", f.Why}, {"Action", string(f.Action)}, {"Mode", string(f.Mode)},
		{"Due", when(f.At, now)}, {"Grace period", graceText(f)},
	}
	if f.Saving > 0 {
		fields = append(fields, []string{"Saving", money(f.Saving) + " an hour, " + monthly(f.Saving)})
	}
	for _, by := range f.DecidedBy {
		fields = append(fields, []string{"Decided by", by.Plugin + prefixed(" ", by.Version) + prefixed(" ", by.Digest)})
	}
	return fields
}

func nextStep(e *core.Explanation) string {
	switch {
	case e.Controller.Stopped():
		return "nothing, until a controller runs"
	case e.Decision == v1alpha1.Keep && e.Closed != "" && e.Enforcement != v1alpha1.Observe:
		return "it goes once it is empty"
	case e.Decision == v1alpha1.Keep:
		return "nothing is due or foreseen"
	case e.Enforcement == v1alpha1.Observe:
		return "nothing: the pool is in Observe, so it only reports"
	case e.Next != "":
		return e.Next
	case e.Decision == v1alpha1.Wait:
		return "it falls due " + relative(e.At, e.Now)
	case e.Decision == v1alpha1.Start:
		return "the controller starts it in its next step"
	case e.Decision != v1alpha1.Blocked || len(e.BlockedBy) == 0:
		return ""
	}
	var last time.Time
	for _, blocker := range e.BlockedBy {
		if blocker.Until.IsZero() {
			return "it starts once nothing below blocks it"
		}
		if blocker.Until.After(last) {
			last = blocker.Until
		}
	}
	return "it can start at " + when(last, e.Now)
}

// recorded shows what the controller stored, which differs from the plan if it is down, or has other plugins or waits.
func recorded(e *core.Explanation) string {
	if e.Tenure == nil {
		return ""
	}
	status, blockedBy := e.Tenure.Status, ""
	if status.Decision == v1alpha1.Blocked {
		blockedBy = status.Blocker
	}
	return "Tenure " + e.Tenure.Name + ": " + string(status.Phase) + prefixed(", ", string(status.Decision)) + prefixed(" by ", blockedBy) + prefixed(": ", status.Why)
}

func printEachBlocker(p *page, blockers []core.Blocker, now time.Time) {
	// Fifty jobs need one example of the command, not fifty.
	const remediesOfAKind = 3
	given := map[string]int{}
	for i, blocker := range blockers {
		p.linef("  %s", blockerText(blocker, now))
		if (i+1 == len(blockers) || blockers[i+1].Remedy != blocker.Remedy) && given[blocker.Kind] < remediesOfAKind {
			given[blocker.Kind]++
			printRemedy(p, blocker.Remedy)
		}
	}
}

func verdictRows[V any](hook sdk.Hook, answers []core.Answer[V], now time.Time, describe func(V, time.Time) (text, why string)) [][]string {
	var rows [][]string
	for _, answer := range answers {
		plugin := answer.Plugin + prefixed(" ", answer.Version)
		if answer.Shadow {
			plugin += " (shadow)"
		}
		add := func(text, why string) { rows = append(rows, []string{string(hook), plugin, text, why}) }
		if answer.Error != "" {
			add(failedWord, answer.Error)
		} else if len(answer.Verdicts) == 0 {
			add("none", "")
		}
		for _, verdict := range answer.Verdicts {
			add(describe(verdict, now))
		}
	}
	return rows
}

func relativeUnix(seconds int64, now time.Time) string {
	if seconds == 0 {
		return ""
	}
	return relative(time.Unix(seconds, 0), now)
}

func repairText(v sdk.RepairVerdict, now time.Time) (text, why string) {
	text = string(v.Action) + " for " + v.Condition + prefixed(", due ", relativeUnix(v.At, now)) + prefixed(", grace ", secondsText(v.GracePeriodSeconds))
	if v.KeepSeconds != 0 {
		text += ", keep " + secondsText(&v.KeepSeconds)
	}
	if v.Priority != 0 {
		text += fmt.Sprint(", priority ", v.Priority)
	}
	if v.Fallback {
		text += ", as a fallback"
	}
	return text, v.Why
}

func expirationText(v sdk.ExpirationVerdict, now time.Time) (text, why string) {
	return string(v.Mode) + prefixed(", due ", relativeUnix(v.At, now)) + prefixed(", grace ", secondsText(v.GracePeriodSeconds)), v.Why
}

func candidateText(v sdk.CandidateVerdict, now time.Time) (text, why string) {
	if v.Hold {
		text = ", hold"
	}
	if v.NotBefore > now.Unix() {
		text += ", hold that ends " + relativeUnix(v.NotBefore, now)
	} else {
		text += prefixed(", hold that ended ", relativeUnix(v.NotBefore, now))
	}
	if v.StopDrain {
		text += ", stops a drain"
	}
	text += prefixed(", taint ", string(v.Taint))
	if v.Cost != 0 {
		text += fmt.Sprint(", cost ", v.Cost)
	}
	if len(v.Reasons) > 0 {
		text += fmt.Sprint(", for ", v.Reasons)
	}
	return strings.TrimPrefix(text, ", "), v.Why
}
