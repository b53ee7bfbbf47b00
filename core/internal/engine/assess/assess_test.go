package assess_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	et "github.com/tenure-project/tenure/core/internal/engine/enginetest"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/sdk"
)

func describe(findings []decision.Finding) string {
	var all []string
	for _, f := range findings {
		text := string(f.Reason) + " " + string(f.Mode) + " " + string(f.Action)
		if len(f.BlockedBy) > 0 {
			text += ": " + et.Kinds(f.BlockedBy)
		}
		all = append(all, text)
	}
	return strings.Join(all, "; ")
}

func TestFindingsAndTheirBlockers(t *testing.T) {
	type marks = map[string]string
	graceful, eventual, forceful := et.Expires(v1alpha1.Graceful, 0), et.Expires(v1alpha1.Eventual, 0), et.Expires(v1alpha1.Forceful, 0)
	broken, hung := et.Broken(sdk.Replace, "Disk"), et.Broken(sdk.Reboot, "Hang")
	protected, kept := marks{v1alpha1.AnnotationDoNotDisrupt: "true"}, marks{v1alpha1.AnnotationDoNotRepair: "true"}
	kured := marks{"weave.works/kured-reboot-in-progress": "now"}
	guarded := et.Cluster{Pods: []et.Pod{{Name: "web", Node: "a"}}, Budgets: map[string]int32{"web": 0}}
	pod := func(p et.Pod) et.Cluster {
		p.Name, p.Node = "p", "a"
		return et.Cluster{Pods: []et.Pod{p}}
	}
	held := func(v decision.Verdicts, hold sdk.CandidateVerdict) et.Node {
		v.Candidate = et.Hook(hold)
		return et.Node{Verdicts: v}
	}
	rebooted := func(first, second time.Duration) et.Node {
		return et.Node{Verdicts: hung, Status: v1alpha1.TenureStatus{Reboots: []metav1.Time{{Time: et.At(first)}, {Time: et.At(second)}}}}
	}
	notice := func(at time.Duration) providers.Instance {
		return providers.Instance{Notice: &providers.Notice{At: et.At(at)}}
	}
	failed := decision.Hook[sdk.CandidateVerdict]{Answers: []decision.Answer[sdk.CandidateVerdict]{{Err: errors.New("it timed out")}}}
	fallback := sdk.RepairVerdict{Action: sdk.Replace, Condition: "Disk", Fallback: true}
	newImage := et.Node{Instance: providers.Instance{Drift: "there is a new image"}}

	for name, test := range map[string]struct {
		node          et.Node
		in            et.Cluster
		due, upcoming string
	}{
		"no verdict, no reason":   {},
		"an expiry that is due":   {node: et.Node{Verdicts: graceful}, due: "Expired Graceful Replace"},
		"an expiry a second away": {node: et.Node{Verdicts: et.Expires(v1alpha1.Graceful, time.Second)}, upcoming: "Expired Graceful Replace"},
		"the strongest mode wins": {node: et.Node{Verdicts: decision.Verdicts{Expiration: et.Hook(sdk.ExpirationVerdict{Mode: sdk.Graceful}, sdk.ExpirationVerdict{Mode: sdk.Eventual})}}, due: "Expired Eventual Replace"},

		"do-not-disrupt vetoes Eventual":   {node: et.Node{Verdicts: eventual, Annotations: protected}, due: "Expired Eventual Replace: DoNotDisrupt"},
		"do-not-disrupt spares Forceful":   {node: et.Node{Verdicts: forceful, Annotations: protected}, due: "Expired Forceful Replace"},
		"do-not-disrupt spares a repair":   {node: et.Node{Verdicts: broken, Annotations: protected}, due: "Unhealthy Eventual Replace"},
		"any value protects":               {node: et.Node{Verdicts: graceful, Annotations: marks{"karpenter.sh/do-not-evict": "no"}}, due: "Expired Graceful Replace: DoNotDisrupt"},
		"false does not protect":           {node: et.Node{Verdicts: graceful, Annotations: marks{v1alpha1.AnnotationDoNotDisrupt: "false"}}, due: "Expired Graceful Replace"},
		"do-not-repair spares a well node": {node: et.Node{Verdicts: graceful, Annotations: kept}, due: "Expired Graceful Replace"},
		"do-not-repair keeps a sick node": {
			node: et.Node{Verdicts: decision.Verdicts{Repair: broken.Repair, Expiration: graceful.Expiration}, Annotations: kept},
			due:  "Unhealthy Eventual Replace: DoNotRepair; Expired Graceful Replace: DoNotRepair",
		},
		"maintenance vetoes a repair": {node: et.Node{Verdicts: broken, Annotations: kured}, due: "Unhealthy Eventual Replace: Maintenance"},
		"a pause holds even Forceful": {node: et.Node{Verdicts: forceful}, in: et.Cluster{Paused: true}, due: "Expired Forceful Replace: Paused"},

		"a spent PDB blocks Graceful": {node: et.Node{Verdicts: graceful}, in: guarded, due: "Expired Graceful Replace: PodDisruptionBudget"},
		"a spent PDB spares Eventual": {node: et.Node{Verdicts: eventual}, in: guarded, due: "Expired Eventual Replace"},
		"a marked pod blocks":         {node: et.Node{Verdicts: graceful}, in: pod(et.Pod{Annotations: protected}), due: "Expired Graceful Replace: DoNotDisrupt"},
		"a terminating pod does not":  {node: et.Node{Verdicts: graceful}, in: pod(et.Pod{Annotations: protected, GoneBy: et.At(time.Minute)}), due: "Expired Graceful Replace"},
		"a running job blocks":        {node: et.Node{Verdicts: graceful}, in: pod(et.Pod{Job: true}), due: "Expired Graceful Replace: RunsToCompletion"},

		"a policy holds Eventual":       {node: held(eventual, sdk.CandidateVerdict{Hold: true}), due: "Expired Eventual Replace: Policy"},
		"no policy holds Forceful":      {node: held(forceful, sdk.CandidateVerdict{Hold: true}), due: "Expired Forceful Replace"},
		"a hold on another reason":      {node: held(graceful, sdk.CandidateVerdict{Hold: true, Reasons: []sdk.Reason{"Drifted"}}), due: "Expired Graceful Replace"},
		"a hold that has run out":       {node: held(graceful, sdk.CandidateVerdict{NotBefore: et.At(0).Unix()}), due: "Expired Graceful Replace"},
		"a failed candidate hook holds": {node: et.Node{Verdicts: decision.Verdicts{Expiration: graceful.Expiration, Candidate: failed}}, due: "Expired Graceful Replace: PolicyError"},

		"a third reboot in a day":   {node: rebooted(-23*time.Hour, -time.Hour), due: "Unhealthy Eventual Replace"},
		"a second reboot in a day":  {node: rebooted(-25*time.Hour, -time.Hour), due: "Unhealthy Eventual Reboot"},
		"a provider with no reboot": {node: et.Node{Verdicts: hung}, in: et.Cluster{CannotReboot: true}, due: "Unhealthy Eventual Replace"},
		"Replace beats Reboot":      {node: et.Node{Verdicts: decision.Verdicts{Repair: et.Hook(sdk.RepairVerdict{Action: sdk.Reboot, Condition: "Hang", Priority: 9}, fallback)}}, due: "Unhealthy Eventual Replace"},
		"Ignore drops a fallback":   {node: et.Node{Verdicts: decision.Verdicts{Repair: et.Hook(fallback, sdk.RepairVerdict{Action: sdk.Ignore, Condition: "Disk"})}}},

		"a notice heeds no pause or veto":  {node: et.Node{Instance: notice(time.Hour), Annotations: protected}, in: et.Cluster{Paused: true}, due: "Interrupted Forceful Replace"},
		"a notice beyond the grace period": {node: et.Node{Instance: notice(time.Hour)}, in: et.Cluster{Pool: "drain: {gracePeriod: 59m}"}, upcoming: "Interrupted Forceful Replace"},
		"a stopped instance":               {node: et.Node{Instance: providers.Instance{State: providers.Stopped}}, due: "Interrupted Forceful Replace"},
		"one stopped for maintenance":      {node: et.Node{Instance: providers.Instance{State: providers.Stopped}, Annotations: kured}, due: "Interrupted Forceful Replace: Maintenance"},

		"the provider finds drift":          {node: newImage, in: et.Cluster{Pool: "launch: {}"}, due: "Drifted Graceful Replace"},
		"an adopting pool ignores it":       {node: newImage},
		"a new label is drift":              {in: et.Cluster{Pool: "{launch: {labels: {team: shop}}, drift: {mode: Eventual}}"}, due: "Drifted Eventual Replace"},
		"a node that fits has no drift":     {in: et.Cluster{Pool: "launch: {}"}},
		"a request has the mode asked":      {node: et.Node{Annotations: marks{v1alpha1.AnnotationRetire: "Eventual"}}, due: "Requested Eventual Replace"},
		"a date is met by force at last":    {node: et.Node{Annotations: dated(3 * time.Hour)}, due: "Requested Graceful Replace", upcoming: "Requested Forceful Replace"},
		"a planned reboot":                  {node: et.Node{Annotations: rebootFrom("a")}, due: "Requested Graceful Reboot"},
		"one that has been made":            {node: et.Node{Annotations: rebootFrom("earlier")}},
		"one that the provider cannot make": {node: et.Node{Annotations: rebootFrom("a")}, in: et.Cluster{CannotReboot: true}, due: "Requested Graceful Reboot: NoReboot"},
		"a request with no known mode":      {node: et.Node{Annotations: marks{v1alpha1.AnnotationRetire: "true"}}},
	} {
		t.Run(name, func(t *testing.T) {
			test.node.Name = "a"
			test.in.Nodes = []et.Node{test.node}
			w := et.New(t, test.in)
			w.Step(0)
			assert.Equal(t, test.due, describe(w.Node("a").Due), "due")
			assert.Equal(t, test.upcoming, describe(w.Node("a").Upcoming), "upcoming")
		})
	}
}

func dated(ahead time.Duration) map[string]string {
	return map[string]string{v1alpha1.AnnotationRetire: "Graceful", v1alpha1.AnnotationRetireBy: et.At(ahead).Format(time.RFC3339)}
}

func rebootFrom(bootID string) map[string]string {
	return map[string]string{v1alpha1.AnnotationReboot: "Graceful", v1alpha1.AnnotationRebootFrom: bootID}
}
