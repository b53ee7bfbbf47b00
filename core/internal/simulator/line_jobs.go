package simulator

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/view"
)

// ownNamespace is the simulated controller's.
const ownNamespace = "tenure-system"

func (l apiLine) CreateJob(ctx context.Context, request *call.JobRequest) (*batchv1.Job, error) {
	return read(l, func() (*batchv1.Job, error) { return l.api.CreateJob(ctx, request) })
}

func (l apiLine) StartJob(ctx context.Context, key view.Key, uid types.UID) (*batchv1.Job, error) {
	return update(l, key.Name, func() (*batchv1.Job, error) { return l.api.StartJob(ctx, key, uid) })
}

func (l apiLine) ReadJob(ctx context.Context, key view.Key) (*batchv1.Job, error) {
	return read(l, func() (*batchv1.Job, error) { return l.api.ReadJob(ctx, key) })
}

func (l apiLine) StopJob(ctx context.Context, key view.Key) error {
	return errorOf(read(l, resultless(func() error { return l.api.StopJob(ctx, key) })))
}
