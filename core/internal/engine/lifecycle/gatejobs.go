package lifecycle

import (
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
)

// A gate's Job goes through four steps: its name is stored, it is created suspended, its UID is stored, and it is started.
// Each can be repeated, and once the UID is stored nothing is created again. So no crash loses a Job, and none runs it twice.

// jobPoll is how often a running Job is read.
const jobPoll = 5 * time.Second

// jobProgress is what the API server has said of a Job.
type jobProgress struct {
	call.Job
	// askedAt is when the last call that has returned was made.
	askedAt time.Time
	// problem is why the Job cannot be created or started, until a person acts.
	problem string
	stopped bool
}

func (m *node) job(name string) *v1alpha1.GateJob {
	if at := slices.IndexFunc(m.Status.Jobs, func(job v1alpha1.GateJob) bool { return job.Name == name }); at >= 0 {
		return &m.Status.Jobs[at]
	}
	return nil
}

// withJobResult returns the gate with what has come of its Job.
func (m *node) withJobResult(record v1alpha1.GateStatus) v1alpha1.GateStatus {
	job := m.job(record.Job)
	if job == nil || record.Failed {
		return record
	}
	switch known, named := m.progress.jobs.Of(job.Name), fmt.Sprintf("Job %s/%s", job.Namespace, job.Name); {
	case known.problem != "":
		record.Why = known.problem
	case known.State == call.JobUnknown, job.UID == "":
	case known.UID != job.UID:
		record.Failed, record.Why = true, named+" was deleted before its result was read"
	case known.State == call.JobFailed:
		record.Failed, record.Why = true, joined(named+" failed", known.Failure)
	case known.State == call.JobSucceeded:
		return ended(record, v1alpha1.GateOpened, named+" succeeded")
	case known.State == call.JobRunning:
		record.Why = ""
	}
	return record
}

// jobKnownSince reports whether the gate's Job has been asked about since then, if it has one that may have run.
func (m *node) jobKnownSince(record v1alpha1.GateStatus, at time.Time) bool {
	job := m.job(record.Job)
	return job == nil || job.UID == "" || !m.progress.jobs.Of(job.Name).askedAt.Before(at)
}

// runJob takes the next step with the Job of an awaited gate.
func (m *node) runJob(record v1alpha1.GateStatus, gate v1alpha1.Gate) v1alpha1.GateStatus {
	if record.Job == "" && gate.CronJob != "" {
		record.Job = fleet.OpaqueName(gate.Name, fmt.Sprint(m.Tenure.UID, view.TimeOf(m.Status.Retirement.StartedAt).Unix(), record.Since.Unix()))
		m.Status.Jobs = append(slices.Clip(m.Status.Jobs), v1alpha1.GateJob{Namespace: m.Namespace, Name: record.Job})
		return record
	}
	job := m.job(record.Job)
	if job == nil {
		return record
	}
	switch known := m.progress.jobs.Of(job.Name); {
	case job.UID == "" && known.UID != "":
		m.Status.Jobs = slices.Clone(m.Status.Jobs)
		m.job(job.Name).UID = known.UID
	case job.UID == "" && gate.CronJob == "":
	case job.UID == "":
		m.createJob(job, gate)
	case known.State == call.JobCreated && !m.Paused():
		m.askAboutJob(m.jobCall(call.StartJob, job))
	default:
		c := m.jobCall(call.ReadJob, job)
		c.Rest = jobPoll
		m.askAboutJob(c)
	}
	return record
}

func (m *node) jobCall(kind call.Kind, job *v1alpha1.GateJob) call.Call {
	c := call.For(m.Tenure.Name, &m.Status, call.Key{Kind: kind, Subject: job.Name})
	c.Job, c.UID = &call.JobRequest{Key: view.Key{Namespace: job.Namespace, Name: job.Name}}, job.UID
	return c
}

func (m *node) createJob(job *v1alpha1.GateJob, gate v1alpha1.Gate) {
	c, current, known := m.jobCall(call.CreateJob, job), m.Current(), m.progress.jobs.Of(job.Name)
	c.Job = &call.JobRequest{
		Key: c.Job.Key, Gate: gate, Tenure: m.Tenure.Name, TenureUID: m.Tenure.UID,
		Node: m.Status.NodeName, ProviderID: m.Status.ProviderID, Pool: m.Pool.Name, Reason: current.Reason, Action: current.Action,
	}
	cronJob := fmt.Sprintf("CronJob %s/%s", job.Namespace, gate.CronJob)
	m.Calls.Request(c, func(r call.Result) {
		switch {
		case r.Err == nil:
			known.Job, known.problem = r.Job, ""
		case apierrors.IsNotFound(r.Err):
			known.problem = "there is no " + cronJob + ": create it, with suspend: true"
		case errors.Is(r.Err, call.ErrNotSuspended):
			known.problem = cronJob + " is not suspended: set its spec.suspend to true"
		case call.Refused(r.Err):
			known.problem = refusal("made from "+cronJob, r.Err)
		}
	})
}

// askAboutJob starts or reads a Job.
func (m *node) askAboutJob(c call.Call) {
	known, now := m.progress.jobs.Of(c.Subject), m.clock.Now()
	m.Calls.Request(c, func(r call.Result) {
		switch known.askedAt = now; {
		case r.Err == nil:
			known.Job, known.problem = r.Job, ""
		case apierrors.IsNotFound(r.Err):
			known.Job, known.problem = call.Job{State: call.JobFailed}, ""
		case call.Refused(r.Err):
			known.problem = refusal("run", r.Err)
		}
	})
}

func refusal(what string, err error) string {
	text := fmt.Sprintf("its Job cannot be %s: %.400s", what, err)
	if apierrors.IsForbidden(err) {
		text += "; if Tenure lacks the right, set the chart's rbac.gateJobs to true, or bind the Role tenure-gate-jobs"
	}
	return text
}

// stopJobs stops each Job that no gate waits for, and then drops it from the Tenure. It goes
// by the stored Tenure, so it needs no word from whatever ended the gate or the retirement.
func (m *node) stopJobs() {
	if len(m.Status.Jobs) == 0 {
		return
	}
	awaited := m.Tenure.Status.Retirement.AwaitedGate()
	m.Status.Jobs = slices.DeleteFunc(slices.Clone(m.Status.Jobs), func(job v1alpha1.GateJob) bool {
		if awaited != nil && awaited.Job == job.Name && !awaited.Failed && !m.pools.Releasing {
			return false
		}
		known := m.progress.jobs.Of(job.Name)
		if known.stopped || known.Finished() && known.UID == job.UID {
			delete(m.progress.jobs, job.Name)
			return true
		}
		if !m.Calls.UnderWay(call.Key{Kind: call.CreateJob, Subject: job.Name}) {
			m.Calls.Request(m.jobCall(call.StopJob, &job), func(r call.Result) {
				// A Job whose UID was never stored has never run, so the lack of a right need not keep the Tenure busy.
				known.stopped = r.Err == nil || apierrors.IsNotFound(r.Err) || job.UID == "" && call.Refused(r.Err)
			})
		}
		return false
	})
}
