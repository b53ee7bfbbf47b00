package drain

import (
	"errors"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// restart is a pod that can be moved now by restarting its Deployment's rollout.
type restart struct {
	pod        *view.Pod
	deployment *view.Deployment
}

var errAnnotationDropped = errors.New("an admission webhook removed the annotation " + v1alpha1.AnnotationMovedFrom)

func recorded(m *fleet.Member, r restart) bool {
	record := workloads.RestartOf(&m.Status, r.pod)
	return record != nil && record.Generation == r.deployment.Generation
}

// unrecorded returns the records that the Tenure lacks. Without them, a restart that someone undoes would be made again and again.
func (dr *Drainer) unrecorded(m *fleet.Member, restarts []restart) (records []v1alpha1.RestartRecord) {
	for _, r := range restarts {
		if !recorded(m, r) {
			records = append(records, v1alpha1.RestartRecord{Namespace: r.pod.Namespace, Name: r.pod.Name, Generation: r.deployment.Generation, At: *dr.clock.Stamp()})
		}
	}
	return records
}

// restartOf returns the call. Its annotation follows from the record, so repeating it starts no second rollout.
func restartOf(m *fleet.Member, r restart) call.Call {
	c := call.For(m.Tenure.Name, &m.Status, call.Key{Kind: call.RestartRollout, Subject: r.deployment.String()})
	c.MaxBackOff, c.Deployment = 10*time.Second, r.deployment
	// A write that a webhook empties succeeds, and must not be repeated at once.
	c.Rest = time.Second
	c.MovedFrom = workloads.MovedFrom(m.Node.Name, workloads.RestartOf(&m.Status, r.pod).At.Time)
	return c
}

func (dr *Drainer) restart(m *fleet.Member, r restart) {
	c, progress := restartOf(m, r), dr.of(m)
	dr.calls.Request(c, func(result call.Result) {
		err := result.Err
		if err == nil && result.Deployment.MovedFrom != c.MovedFrom {
			err = errAnnotationDropped
		}
		switch progress.refused = err != nil; {
		case err == nil:
			dr.view.SetDeployment(result.Deployment)
			dr.view.RefuseRestart(r.deployment.Key, view.Refusal{})
			progress.movedAt = dr.clock.Now()
			dr.noteEvent(r.pod, false, "Restarted", "Deployment "+r.deployment.Name+" is restarted, to move this pod off node "+r.pod.Node+" with no downtime")
		case dr.clock.Now().Before(dr.view.Deployments.Refusal(r.deployment.Key).At.Add(workloads.RefusalLapses)):
		case call.Refused(err), errors.Is(err, errAnnotationDropped):
			dr.view.RefuseRestart(r.deployment.Key, view.Refusal{At: dr.clock.Now(), Why: err.Error()})
			dr.noteEvent(r.pod, true, "RestartRefused", "this pod is to be evicted, with downtime, since Deployment "+r.deployment.Name+" could not be restarted: "+err.Error())
		}
	})
}

func (dr *Drainer) noteEvent(pod *view.Pod, warning bool, reason, message string) {
	dr.events = append(dr.events, decision.Event{Pod: pod, Warning: warning, Reason: reason, Message: message})
}
