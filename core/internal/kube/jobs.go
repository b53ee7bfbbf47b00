package kube

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/view"
)

// CreateJob implements call.Cluster.
func (c *Client) CreateJob(ctx context.Context, request *call.JobRequest) (*batchv1.Job, error) {
	var cronJob batchv1.CronJob
	if err := c.api.Get(ctx, client.ObjectKey{Namespace: request.Namespace, Name: request.Gate.CronJob}, &cronJob); err != nil {
		return nil, err
	}
	job, err := request.From(&cronJob)
	if err != nil {
		return nil, err
	}
	if err := c.api.Create(ctx, job); apierrors.IsAlreadyExists(err) {
		return c.ReadJob(ctx, request.Key)
	} else if err != nil {
		return nil, err
	}
	return job, nil
}

// ReadJob implements call.Cluster.
func (c *Client) ReadJob(ctx context.Context, key view.Key) (*batchv1.Job, error) {
	job := &batchv1.Job{}
	if err := c.api.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: key.Name}, job); err != nil {
		return nil, err
	}
	return job, nil
}

// StartJob implements call.Cluster.
func (c *Client) StartJob(ctx context.Context, key view.Key, uid types.UID) (job *batchv1.Job, err error) {
	// The Job controller writes the status of a new Job at about this time.
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if job, err = c.ReadJob(ctx, key); err != nil || job.UID != uid || call.JobOf(job).State != call.JobCreated {
			return err
		}
		before := job.DeepCopy()
		job.Spec.Suspend = new(false)
		return c.api.Patch(ctx, job, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
	if err != nil {
		return nil, err
	}
	return job, nil
}

// StopJob implements call.Cluster.
func (c *Client) StopJob(ctx context.Context, key view.Key) error {
	job, err := c.ReadJob(ctx, key)
	if err != nil || call.JobOf(job).Finished() {
		return err
	}
	// Unless it is told otherwise, the API server leaves the pods of a deleted Job running.
	return c.api.Delete(ctx, job, client.Preconditions{UID: &job.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground))
}
