package engine

import (
	"context"
	"errors"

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
}

// World is what actions act on.
type World struct {
	Cluster   Cluster
	Providers map[string]providers.Provider
}

// Call names the method that an action calls.
type Call string

// The calls on a Cluster, then those on a Provider.
const (
	SaveTenure     Call = "SaveTenure"
	ReadTenure     Call = "ReadTenure"
	DeleteTenure   Call = "DeleteTenure"
	SavePoolStatus Call = "SavePoolStatus"
	EditNode       Call = "EditNode"
	DeleteNode     Call = "DeleteNode"
	ReadPods       Call = "ReadPods"
	EvictPod       Call = "EvictPod"
	DeletePod      Call = "DeletePod"

	Describe  Call = "Describe"
	Instances Call = "Instances"
	Launch    Call = "Launch"
	Find      Call = "Find"
	Reboot    Call = "Reboot"
	Terminate Call = "Terminate"
	Unshield  Call = "Unshield"
)

// Action is one call, and holds no logic. The driver does each action once, on
// any goroutine and with a timeout, and hands its Result to Engine.Finish.
type Action struct {
	Call Call
	// Subject names the Tenure, node, pod, pool or instance.
	Subject string
	// Provider is set when the call is a provider's.
	Provider string
	// Urgent actions go before bookkeeping.
	Urgent bool

	variant string
	do      func(context.Context, World) Result
}

// Do makes the call. It touches neither the engine nor the view.
func (a Action) Do(ctx context.Context, world World) Result { return a.do(ctx, world) }

// Result is what came of an action.
type Result struct {
	Err error

	key  callKey
	note func()
}

// errNoProvider is the failure of a call on a provider that the World lacks.
var errNoProvider = errors.Join(providers.ErrMisconfigured, errors.New("this controller has no such provider"))
