package cli

import (
	"fmt"
	"slices"

	"github.com/tenure-project/tenure/cmd/tenure/internal/htmlreport"
)

// remedies say what to do about each kind of blocker.
var remedies = map[string]string{
	"DoNotDisrupt":        "remove the annotation or let the pod finish; an Eventual retirement would not wait for pods",
	"DoNotRepair":         "remove the node's do-not-repair annotation",
	"PodDisruptionBudget": "add replicas, mend those that are not Ready, or loosen the budget; an Eventual retirement would not wait",
	"NoController":        `delete the pod, or annotate it cluster-autoscaler.kubernetes.io/safe-to-evict: "true"`,
	"LastReplica":         "wait for another replica to be Ready, or mend it; a PodDisruptionBudget of your own takes this rule's place",
	"Rollout":             "wait for the new pod, or mend it (kubectl rollout status); to accept downtime, annotate the old pod tenure.sh/move=Evict",
	"RunsToCompletion":    `let the pod finish, or annotate it cluster-autoscaler.kubernetes.io/safe-to-evict: "true"`,
	"Gang":                "let the gang finish, or stop all of it; an Eventual retirement would not wait",
	"NeverEmpty":          "waiting will not help: add a node or let the pool launch one; or mark the jobs do-not-disrupt, and use the mode Eventual with a grace period that outlasts them",
	"LocalVolume":         `move the data and delete the claim; if it may be lost, annotate the claim or its StorageClass tenure.sh/scratch: "true"`,
	"SharedClaim":         "give each pod its own claim with a ResourceClaimTemplate; or accept the downtime with an Eventual retirement",
	"Maintenance":         "wait for that work to end; if it was abandoned, remove its mark from the node, or cancel the refresh of its group",
	"ZonalShift":          "wait for the shift to end, or cancel it; outside that zone, the mode Forceful does not wait",
	"Budget":              "wait for other nodes or for the window, or raise the pool's spec.budgets",
	"CatchUp":             "wait for other nodes, or raise the pool's spec.catchUpBudget",
	"Restraint":           "wait for a repair or a new node to prove itself; if many nodes fail alike, look for a common cause, such as the image",
	"MoveCost":            "see why: lower the pool's spec.consolidation.evictionCost for a move that does not pay; any edit of the pool's spec lets a moved pod move again",
	"Scheduler":           "wait for the pod to end, or move it yourself: the node goes once it is empty",
	"Stabilization":       "wait, or shorten the pool's spec.consolidation.stabilizationWindow",
	"NoRoom":              "raise the pool's launch.limits, widen its requirements, or set replacement: PreferLaunchFirst",
	"Policy":              "wait, or change the plugin's settings in the pool's spec.policies.candidate",
	"PolicyError":         "mend the plugin or its settings; tenure explain NODE shows its error",
	"Paused":              "tenure resume POOL",
	"NoReboot":            "replace the node with tenure retire NODE, or withdraw the request with --cancel",
	"RebootFailed":        "find out why; then mend or replace that node, or tenure retire NODE --cancel, and the other reboots go on",
	"BackOff":             "wait: the last try was stuck, called off or cancelled",
	"MissingFromDump":     "dump the cluster with " + dumpCommand,
	"NoProviderID":        "have its kubelet or cloud controller set spec.providerID",
}

// blockage is one thing that holds one node back.
type blockage struct{ node, kind, culprit string }

// blockages has those of one node together.
type blockages []blockage

// causes groups them by kind, with the one that holds the most nodes first.
func (all blockages) causes() []htmlreport.Cause {
	nodes, names := map[string][]string{}, map[string]map[string][]string{}
	for _, b := range all {
		if nodes[b.kind] == nil {
			names[b.kind] = map[string][]string{}
		}
		nodes[b.kind] = append(nodes[b.kind], b.node)
		names[b.kind][b.culprit] = append(names[b.kind][b.culprit], b.node)
	}
	for kind := range nodes {
		nodes[kind] = slices.Compact(nodes[kind])
	}
	var causes []htmlreport.Cause
	for _, kind := range commonestFirst(nodes) {
		what := kind
		// A node's own annotation has no other name than the node's.
		if named := few(commonestFirst(names[kind])); named != "" && named != few(nodes[kind]) {
			what += " (" + named + ")"
		}
		causes = append(causes, htmlreport.Cause{
			Text: fmt.Sprintf("%s holds %s: %s", what, count(len(nodes[kind]), "node"), few(nodes[kind])), Remedy: remedies[kind],
		})
	}
	return causes
}

func printCauses(p *page, heading string, causes []htmlreport.Cause) {
	if len(causes) > 0 {
		p.headingf("%s", heading)
	}
	for _, cause := range causes {
		p.linef("  %s", cause.Text)
		printRemedy(p, cause.Remedy)
	}
}

func printRemedy(p *page, remedy string) {
	if remedy != "" {
		p.linef("    Remedy: %s", remedy)
	}
}
