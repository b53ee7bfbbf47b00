package call

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// JobRequest names a gate's Job. CreateJob needs all of it.
type JobRequest struct {
	view.Key
	Gate v1alpha1.Gate
	// Tenure and TenureUID are the Job's owner, so that Kubernetes deletes the Job if the Tenure is deleted.
	Tenure    string
	TenureUID types.UID

	Node, ProviderID, Pool string
	Reason                 v1alpha1.Reason
	Action                 v1alpha1.Action
}

// ErrNotSuspended is CreateJob's failure for a CronJob that also runs by its schedule, with no node to work on.
var ErrNotSuspended = errors.New("it is not suspended")

const (
	// usualJobTTL is how long a finished Job's logs stay, unless its template says otherwise.
	usualJobTTL = int32(24 * time.Hour / time.Second)
	// leastJobTTL keeps a Job's result until a controller that was down has read it.
	leastJobTTL = int32(time.Hour / time.Second)
)

// From makes the Job. It is suspended, so a create that is repeated, or that lands late, runs nothing.
func (r *JobRequest) From(cronJob *batchv1.CronJob) (*batchv1.Job, error) {
	if suspend := cronJob.Spec.Suspend; suspend == nil || !*suspend {
		return nil, ErrNotSuspended
	}
	template, forNode := cronJob.Spec.JobTemplate.DeepCopy(), labels.Set{v1alpha1.AnnotationGateNode: r.Node}
	job := &batchv1.Job{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: r.Namespace, Name: r.Name,
		Labels: labels.Merge(template.Labels, labels.Set{v1alpha1.LabelGate: r.Gate.Name}), Annotations: labels.Merge(template.Annotations, forNode),
		OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Tenure", Name: r.Tenure, UID: r.TenureUID}},
	}}
	ttl := usualJobTTL
	if own := job.Spec.TTLSecondsAfterFinished; own != nil {
		ttl = max(*own, leastJobTTL)
	}
	job.Spec.Suspend, job.Spec.TTLSecondsAfterFinished = new(true), &ttl

	pod := &job.Spec.Template
	pod.Labels, pod.Annotations = labels.Merge(pod.Labels, labels.Set{v1alpha1.LabelGate: r.Gate.Name}), labels.Merge(pod.Annotations, forNode)
	if r.Gate.RunOnNode {
		pod.Spec.NodeName = r.Node
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].Env = r.environment(containers[i].Env)
		}
	}
	return job, nil
}

// environment puts Tenure's variables first, so that the container's own can refer to them.
func (r *JobRequest) environment(own []corev1.EnvVar) []corev1.EnvVar {
	all := []corev1.EnvVar{
		{Name: "TENURE_NODE", Value: r.Node}, {Name: "TENURE_REASON", Value: string(r.Reason)}, {Name: "TENURE_ACTION", Value: string(r.Action)},
		{Name: "TENURE_GATE", Value: r.Gate.Name}, {Name: "TENURE_POOL", Value: r.Pool}, {Name: "TENURE_PROVIDER_ID", Value: r.ProviderID},
	}
	for i, variable := range all {
		// The kubelet expands $(NAME) in a value, and reads $$ as $.
		all[i].Value = strings.ReplaceAll(variable.Value, "$", "$$")
		own = slices.DeleteFunc(own, func(other corev1.EnvVar) bool { return other.Name == variable.Name })
	}
	return append(all, own...)
}

// JobState is how far a Job has got.
type JobState int

// The states of a Job.
const (
	// JobUnknown is that of a Job which has not been read.
	JobUnknown JobState = iota
	// JobCreated means that it has never been started.
	JobCreated
	JobRunning
	JobSucceeded
	JobFailed
)

// Job is what the engine needs of a Job.
type Job struct {
	UID   types.UID
	State JobState
	// Failure is the Job controller's word on why it failed.
	Failure string
}

// Finished reports whether the Job will start no more pods.
func (j Job) Finished() bool { return j.State == JobSucceeded || j.State == JobFailed }

func (r *Result) setJob(job *batchv1.Job, err error) {
	if r.Err = err; err == nil {
		r.Job = JobOf(job)
	}
}

// JobOf makes the compact form.
func JobOf(job *batchv1.Job) Job {
	for _, c := range job.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobComplete:
			return Job{UID: job.UID, State: JobSucceeded}
		case c.Type == batchv1.JobFailed, c.Type == batchv1.JobFailureTarget:
			return Job{UID: job.UID, State: JobFailed, Failure: fmt.Sprintf("%.200s", c.Reason)}
		}
	}
	// A Job that someone suspended after its start is of a later generation. Starting that would run it a second time.
	if suspend := job.Spec.Suspend; suspend != nil && *suspend && job.Generation <= 1 {
		return Job{UID: job.UID, State: JobCreated}
	}
	return Job{UID: job.UID, State: JobRunning}
}
