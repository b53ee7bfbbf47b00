package simulator

import (
	"context"
	"errors"
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// line carries one call to the API server or the cloud, and spoils it as its fate says.
type line struct {
	*simulation
	fate scenario.Fate
}

// retryAfterSeconds is the wait that an overloaded API server asks for.
const retryAfterSeconds = 8

var errUnreachable = errors.New("connection refused")

var errDenied = &apierrors.StatusError{ErrStatus: metav1.Status{
	Status: metav1.StatusFailure, Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid,
	Message: "ValidatingAdmissionPolicy 'scenario' with binding 'scenario' denied request: the scenario refuses it",
}}

func (s *simulation) world(l *line) call.World {
	world := call.World{Cluster: apiLine{l}, Providers: map[string]providers.Provider{}}
	for _, name := range s.market.providers {
		world.Providers[name] = s.cloudOf(l, name)
	}
	return world
}

func carry[T any](l *line, call func() (T, error)) (nothing T, err error) {
	switch l.fate {
	case scenario.Fail, scenario.Conflict:
		return nothing, errUnreachable
	case scenario.Throttle:
		return nothing, providers.ErrThrottled
	case scenario.Hang:
		return nothing, context.DeadlineExceeded
	case scenario.LoseReply:
		_, _ = call()
		return nothing, context.DeadlineExceeded
	default:
		return call()
	}
}

// resultless fits a call that returns only an error to carry.
func resultless(call func() error) func() (struct{}, error) {
	return func() (struct{}, error) { return struct{}{}, call() }
}

func errorOf[T any](_ T, err error) error { return err }

// apiLine is an call.Cluster.
type apiLine struct{ *line }

func read[T any](l apiLine, call func() (T, error)) (nothing T, err error) {
	if l.troubles.outages > 0 {
		return nothing, errUnreachable
	}
	if l.fate == scenario.Refuse {
		return nothing, errDenied
	}
	if l.fate == scenario.Throttle {
		return nothing, apierrors.NewTooManyRequests("too many requests, please try again later", retryAfterSeconds)
	}
	return carry(l.line, call)
}

// update is for a write that can lose a race with another.
func update[T any](l apiLine, name string, call func() (T, error)) (nothing T, err error) {
	if l.fate == scenario.Conflict && l.troubles.outages == 0 {
		return nothing, apierrors.NewConflict(schema.GroupResource{}, name, errors.New("the object has been modified"))
	}
	return read(l, call)
}

func (l apiLine) SaveTenure(ctx context.Context, tenure *v1alpha1.Tenure) (*v1alpha1.Tenure, error) {
	return update(l, tenure.Name, func() (*v1alpha1.Tenure, error) { return l.api.SaveTenure(ctx, tenure) })
}

func (l apiLine) ReadTenure(ctx context.Context, name string) (*v1alpha1.Tenure, error) {
	return read(l, func() (*v1alpha1.Tenure, error) { return l.api.ReadTenure(ctx, name) })
}

func (l apiLine) DeleteTenure(ctx context.Context, tenure *v1alpha1.Tenure) error {
	return errorOf(update(l, tenure.Name, resultless(func() error { return l.api.DeleteTenure(ctx, tenure) })))
}

func (l apiLine) SavePoolStatus(ctx context.Context, pool *v1alpha1.TenurePool) (*v1alpha1.TenurePool, error) {
	return read(l, func() (*v1alpha1.TenurePool, error) { return l.api.SavePoolStatus(ctx, pool) })
}

func (l apiLine) EditNode(ctx context.Context, name string, uid types.UID, edit func(*corev1.Node)) (*corev1.Node, error) {
	return update(l, name, func() (*corev1.Node, error) { return l.api.EditNode(ctx, name, uid, edit) })
}

func (l apiLine) DeleteNode(ctx context.Context, name string, uid types.UID) error {
	return errorOf(read(l, resultless(func() error { return l.api.DeleteNode(ctx, name, uid) })))
}

func (l apiLine) ReadPods(ctx context.Context, node string) ([]corev1.Pod, error) {
	return read(l, func() ([]corev1.Pod, error) { return l.api.ReadPods(ctx, node) })
}

func (l apiLine) EvictPod(ctx context.Context, pod view.Key, uid types.UID) error {
	l.checker.Evicting(uid)
	return errorOf(update(l, pod.Name, resultless(func() error { return l.api.EvictPod(ctx, pod, uid) })))
}

func (l apiLine) DeletePod(ctx context.Context, pod view.Key, uid types.UID, graceSeconds int64) error {
	return errorOf(read(l, resultless(func() error { return l.api.DeletePod(ctx, pod, uid, graceSeconds) })))
}

func (l apiLine) SteerPod(ctx context.Context, pod view.Key, uid types.UID, tolerations []corev1.Toleration) (*corev1.Pod, error) {
	return update(l, pod.Name, func() (*corev1.Pod, error) { return l.api.SteerPod(ctx, pod, uid, tolerations) })
}

func (l apiLine) RestartRollout(ctx context.Context, deployment view.Key, version view.Version, movedFrom string) (*appsv1.Deployment, error) {
	if l.fate == scenario.Refuse {
		l.checker.RestartRefused(deployment)
	}
	return update(l, deployment.Name, func() (*appsv1.Deployment, error) { return l.api.RestartRollout(ctx, deployment, version, movedFrom) })
}
