package apiserver

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/view"
)

// CreateJob implements call.Cluster.
func (s *Server) CreateJob(_ context.Context, request *call.JobRequest) (*batchv1.Job, error) {
	cronJob := s.CronJobOf(request.Gate.Name)
	if cronJob == nil {
		return nil, apierrors.NewNotFound(batchv1.Resource("cronjobs"), request.Gate.CronJob)
	}
	job, err := request.From(cronJob)
	if err != nil {
		return nil, err
	}
	if stored := s.Jobs.Get(request.Key); stored != nil {
		return stored, nil
	}
	job.Generation = 1
	return s.Jobs.Put(job), nil
}

// ReadJob implements call.Cluster.
func (s *Server) ReadJob(_ context.Context, key view.Key) (*batchv1.Job, error) {
	if stored := s.Jobs.Get(key); stored != nil {
		return stored, nil
	}
	return nil, apierrors.NewNotFound(batchv1.Resource("jobs"), key.Name)
}

// StartJob implements call.Cluster.
func (s *Server) StartJob(ctx context.Context, key view.Key, uid types.UID) (*batchv1.Job, error) {
	job, err := s.ReadJob(ctx, key)
	if err != nil || job.UID != uid || call.JobOf(job).State != call.JobCreated {
		return job, err
	}
	return s.Jobs.Edit(job, func(j *batchv1.Job) { j.Spec.Suspend, j.Generation = new(false), j.Generation+1 }), nil
}

// StopJob implements call.Cluster.
func (s *Server) StopJob(ctx context.Context, key view.Key) error {
	job, err := s.ReadJob(ctx, key)
	if err == nil && !call.JobOf(job).Finished() {
		s.Jobs.Remove(job)
	}
	return err
}

// JobRuns reports whether a Job has been started, and has not ended.
func JobRuns(job *batchv1.Job) bool {
	return job != nil && !*job.Spec.Suspend && len(job.Status.Conditions) == 0
}
