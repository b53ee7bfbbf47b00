package report

import (
	"cmp"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
)

// The values of Entry.What for a pool's gates, and for their Jobs.
const (
	Gate = "Gate"
	Job  = "Job"
)

// GateGoals lists what the result's Reached counts of gates.
func GateGoals() (goals []string) {
	for _, point := range []v1alpha1.GatePoint{v1alpha1.BeforeDrain, v1alpha1.BeforeTermination} {
		for _, what := range []string{string(v1alpha1.GateOpened), string(v1alpha1.GateSkipped), gateCallsOff} {
			goals = append(goals, gateGoal(point, what))
		}
	}
	return goals
}

const gateCallsOff = "calls off"

func gateGoal(point v1alpha1.GatePoint, what string) string {
	return fmt.Sprint("gate before ", point, ": ", what)
}

func (r *Recorder) noticeGates(m *machine, was, status v1alpha1.TenureStatus) {
	for _, gate := range status.Retirement.Gates {
		if old := was.Retirement.Gate(gate.Name); old != nil && old.State == gate.State && (old.Why == gate.Why || gate.Why == "") {
			continue
		}
		r.Reach(gateGoal(gate.Before, string(gate.State)))
		words := map[v1alpha1.GateState]string{v1alpha1.GateAwaited: "awaited", v1alpha1.GateOpened: "opened", v1alpha1.GateSkipped: "skipped"}
		why := gate.Name + " is " + words[gate.State]
		if gate.Why != "" {
			why += ": " + gate.Why
		}
		r.Add(Entry{What: Gate, Node: m.Name, Pool: m.Pool, Why: why})
	}
	if awaited, next := was.Retirement.AwaitedGate(), status.BackOff; awaited != nil && next != nil && next.Gate != "" && (was.BackOff == nil || !next.Until.Equal(&was.BackOff.Until)) {
		r.Reach(gateGoal(awaited.Before, gateCallsOff))
		r.Add(Entry{What: Gate, Node: m.Name, Pool: m.Pool, Why: next.Why})
	}
}

func (r *Recorder) noticeJob(before, after *batchv1.Job) {
	var what string
	switch runs := apiserver.JobRuns(after); {
	case runs == apiserver.JobRuns(before):
		return
	case runs:
		what = "starts"
	case after == nil:
		what = "is stopped"
	case after.Status.Conditions[0].Type == batchv1.JobComplete:
		what = "succeeds"
	default:
		what = "fails"
	}
	job := cmp.Or(after, before)
	r.Add(Entry{What: Job, Node: job.Annotations[v1alpha1.AnnotationGateNode], Why: "of gate " + job.Labels[v1alpha1.LabelGate] + " " + what, Detail: true})
}
