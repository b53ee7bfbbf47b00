package call

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Cluster is the API server. No method reads a cache, and each fails with the
// API server's own errors (NotFound, Conflict, TooManyRequests).
type Cluster interface {
	// SaveTenure creates a Tenure that has no resourceVersion, and updates one that has.
	SaveTenure(ctx context.Context, tenure *v1alpha1.Tenure) (*v1alpha1.Tenure, error)
	ReadTenure(ctx context.Context, name string) (*v1alpha1.Tenure, error)
	// DeleteTenure has the UID and the resourceVersion as preconditions.
	DeleteTenure(ctx context.Context, tenure *v1alpha1.Tenure) error
	// SavePoolStatus replaces the status, whatever its resourceVersion.
	SavePoolStatus(ctx context.Context, pool *v1alpha1.TenurePool) (*v1alpha1.TenurePool, error)
	// EditNode reads the node, has edit change a copy, and writes the change with
	// a resourceVersion precondition. A node with another UID is NotFound.
	EditNode(ctx context.Context, name string, uid types.UID, edit func(*corev1.Node)) (*corev1.Node, error)
	DeleteNode(ctx context.Context, name string, uid types.UID) error
	ReadPods(ctx context.Context, node string) ([]corev1.Pod, error)
	EvictPod(ctx context.Context, pod view.Key, uid types.UID) error
	DeletePod(ctx context.Context, pod view.Key, uid types.UID, graceSeconds int64) error
	// SteerPod sets the pod's tolerations, with the UID as a precondition. The API server refuses a list that lacks one which the pod has.
	SteerPod(ctx context.Context, pod view.Key, uid types.UID, tolerations []corev1.Toleration) (*corev1.Pod, error)

	// CreateJob creates a suspended Job from the gate's CronJob, or returns the Job that has its name already.
	CreateJob(ctx context.Context, request *JobRequest) (*batchv1.Job, error)
	// StartJob resumes the Job if it has that UID and has never been started. It returns the Job either way.
	StartJob(ctx context.Context, job view.Key, uid types.UID) (*batchv1.Job, error)
	ReadJob(ctx context.Context, job view.Key) (*batchv1.Job, error)
	// StopJob deletes a Job and its pods, unless it has finished.
	StopJob(ctx context.Context, job view.Key) error
	// RestartRollout sets v1alpha1.AnnotationMovedFrom on the pod template, with the resourceVersion as a precondition.
	RestartRollout(ctx context.Context, deployment view.Key, version view.Version, movedFrom string) (*appsv1.Deployment, error)
}

// World is what calls act on.
type World struct {
	Cluster   Cluster
	Providers map[string]providers.Provider
}

// errNoProvider is the failure of a call on a provider that the World lacks.
var errNoProvider = errors.Join(providers.ErrMisconfigured, errors.New("this controller has no such provider"))

// Do makes the call. It touches neither the engine nor the view.
func (c Call) Do(ctx context.Context, world World) Result {
	if slices.Contains(OnCluster, c.Kind) {
		return c.onCluster(ctx, world.Cluster)
	}
	if provider := world.Providers[c.Provider]; provider != nil {
		return c.onProvider(ctx, provider)
	}
	return Result{Key: c.Key, Err: errNoProvider}
}

// DoAll makes calls side by side, for a driver that has nothing else to do meanwhile.
func DoAll(ctx context.Context, calls []Call, world World, timeout time.Duration) []Result {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	results := make([]Result, len(calls))
	var running sync.WaitGroup
	for i, c := range calls {
		running.Go(func() { results[i] = c.Do(ctx, world) })
	}
	running.Wait()
	return results
}

// OnCluster and OnProvider list the kinds.
var (
	OnCluster  = []Kind{SaveTenure, ReadTenure, DeleteTenure, SavePoolStatus, EditNode, DeleteNode, ReadPods, EvictPod, DeletePod, CreateJob, StartJob, ReadJob, StopJob, RestartRollout, SteerPod}
	OnProvider = []Kind{Describe, Instances, Launch, Find, Reboot, Terminate, Unshield}
)

func (c Call) onCluster(ctx context.Context, cluster Cluster) Result {
	r := Result{Key: c.Key}
	switch c.Kind {
	case SaveTenure:
		r.Tenure, r.Err = cluster.SaveTenure(ctx, c.Tenure.DeepCopy())
	case ReadTenure:
		r.Tenure, r.Err = cluster.ReadTenure(ctx, c.Subject)
	case DeleteTenure:
		r.Err = cluster.DeleteTenure(ctx, c.Tenure)
	case SavePoolStatus:
		r.TenurePool, r.Err = cluster.SavePoolStatus(ctx, c.TenurePool)
	case EditNode:
		r.Node, r.Err = cluster.EditNode(ctx, c.Subject, c.UID, c.Edit.Apply)
	case DeleteNode:
		r.Err = cluster.DeleteNode(ctx, c.Subject, c.UID)
	case ReadPods:
		var pods []corev1.Pod
		pods, r.Err = cluster.ReadPods(ctx, c.Subject)
		for i := range pods {
			r.Pods = append(r.Pods, view.NewPod(&pods[i]))
		}
	case EvictPod:
		r.Err = cluster.EvictPod(ctx, c.Pod, c.UID)
	case DeletePod:
		r.Err = cluster.DeletePod(ctx, c.Pod, c.UID, c.GraceSeconds)
	case SteerPod:
		var steered *corev1.Pod
		if steered, r.Err = cluster.SteerPod(ctx, c.Pod, c.UID, c.Tolerations); r.Err == nil {
			r.Pods = []*view.Pod{view.NewPod(steered)}
		}
	case CreateJob:
		r.setJob(cluster.CreateJob(ctx, c.Job))
	case StartJob:
		r.setJob(cluster.StartJob(ctx, c.Job.Key, c.UID))
	case ReadJob:
		r.setJob(cluster.ReadJob(ctx, c.Job.Key))
	case StopJob:
		r.Err = cluster.StopJob(ctx, c.Job.Key)
	case RestartRollout:
		var restarted *appsv1.Deployment
		if restarted, r.Err = cluster.RestartRollout(ctx, c.Deployment.Key, c.Deployment.Version, c.MovedFrom); r.Err == nil {
			r.Deployment = view.NewDeployment(restarted)
		}
	}
	return r
}

func (c Call) onProvider(ctx context.Context, provider providers.Provider) Result {
	r := Result{Key: c.Key}
	switch c.Kind {
	case Describe:
		r.Description, r.Err = provider.Describe(ctx, c.Pool, c.Nodes)
	case Instances:
		if shifter, ok := provider.(providers.ZoneShifter); ok {
			r.Shifts = &Shifts{}
			r.Shifts.InEffect, r.Shifts.Err = shifter.ZonalShifts(ctx)
		}
		r.Instances, r.Err = provider.Instances(ctx, c.Pool, c.Nodes)
	case Launch:
		r.Instance, r.Err = provider.Launch(ctx, *c.Request)
	case Find:
		r.Instance, r.Err = provider.Find(ctx, *c.Request)
	case Reboot:
		r.Err = provider.Reboot(ctx, c.Pool, c.Node)
	case Terminate:
		r.Err = provider.Terminate(ctx, providers.TerminateRequest{Pool: c.Pool, Node: c.Node, Shrink: c.Shrink})
	case Unshield:
		r.Err = provider.Unshield(ctx, c.Pool, c.Node)
	}
	return r
}
