package cluster

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

// gatekeeper is all that answers a pool's gates: the controllers of Jobs, of their time to live and of
// garbage, and the people or programs who annotate a node. Its Jobs have no pods, and so take no room.
type gatekeeper struct{ *Cluster }

func (c *Cluster) keepGates() {
	g := gatekeeper{c}
	c.API.CronJobOf = g.cronJobOf
	c.API.Watch(g.notice)
}

func (g gatekeeper) cronJobOf(gate string) *batchv1.CronJob {
	outcome, _ := g.scenario.GateAnswer(gate)
	if outcome == scenario.NoCronJob {
		return nil
	}
	return &batchv1.CronJob{Spec: batchv1.CronJobSpec{Suspend: new(outcome != scenario.NotSuspended)}}
}

func (g gatekeeper) notice(change apiserver.Change) {
	switch object := change.Object().(type) {
	case *batchv1.Job:
		switch before, after := apiserver.Sides[*batchv1.Job](change); {
		case before == nil:
			g.agenda.After(reaction, g.collectGarbage)
		case apiserver.JobRuns(after) && !apiserver.JobRuns(before):
			g.run(after)
		}
	case *v1alpha1.Tenure:
		if change.New == nil {
			g.agenda.After(reaction, g.collectGarbage)
		}
	case *corev1.Node:
		before, after := apiserver.Sides[*corev1.Node](change)
		if gate := object.Labels[v1alpha1.LabelGate]; before != nil && after != nil && gate != "" && gate != before.Labels[v1alpha1.LabelGate] {
			g.annotate(after, gate)
		}
	}
}

func (g gatekeeper) run(job *batchv1.Job) {
	later := func(wait time.Duration, do func(*batchv1.Job)) {
		g.agenda.After(wait, func() {
			if current := g.API.Jobs.Get(apiserver.KeyOf(job)); current != nil && current.UID == job.UID {
				do(current)
			}
		})
	}
	outcome, takes := g.scenario.GateAnswer(job.Labels[v1alpha1.LabelGate])
	end := batchv1.JobCondition{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}
	switch outcome {
	case scenario.Never:
		return
	case scenario.JobDeleted:
		later(takes, g.API.Jobs.Remove)
		return
	case scenario.Fails:
		end.Type, end.Reason = batchv1.JobFailed, batchv1.JobReasonBackoffLimitExceeded
	}
	later(takes, func(current *batchv1.Job) {
		g.API.Jobs.Edit(current, func(j *batchv1.Job) { j.Status.Conditions = []batchv1.JobCondition{end} })
		later(time.Duration(*job.Spec.TTLSecondsAfterFinished)*time.Second, g.API.Jobs.Remove)
	})
}

func (g gatekeeper) collectGarbage() {
	for _, job := range g.API.Jobs.List() {
		if owner := g.API.Tenures.Named(job.OwnerReferences[0].Name); owner == nil || owner.UID != job.OwnerReferences[0].UID {
			g.API.Jobs.Remove(job)
		}
	}
}

// annotate opens a gate that has no Job. Like a careless script, it does so even if the gate is no longer awaited by then.
func (g gatekeeper) annotate(node *corev1.Node, gate string) {
	hasJob := slices.ContainsFunc(g.API.Tenures.List(), func(t *v1alpha1.Tenure) bool {
		record := t.Status.Retirement.Gate(gate)
		return t.Status.ProviderID == node.Spec.ProviderID && record != nil && record.Job != ""
	})
	if outcome, takes := g.scenario.GateAnswer(gate); outcome == scenario.Opens && !hasJob {
		g.agenda.After(takes, func() {
			if current := g.API.Nodes.Named(node.Name); current != nil && current.UID == node.UID {
				g.API.Nodes.Edit(current, func(n *corev1.Node) {
					n.Annotations = labels.Merge(n.Annotations, labels.Set{v1alpha1.AnnotationGatePrefix + gate: v1alpha1.GateOpen})
				})
			}
		})
	}
}
