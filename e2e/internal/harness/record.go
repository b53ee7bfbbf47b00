package harness

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

// record is all that happened on a stage, as others than Tenure saw it.
type record struct {
	events   []event
	requests []Request
	machines []sim.Machine
	// outages are the times at which a controller started or ended.
	outages []time.Time
	end     time.Time
	// withheld are the resources that a test has taken out of the controller's role.
	withheld []string
}

// event is a change in the cluster, or a call to the simulated cloud.
//
// The sandbox has one etcd, so resource versions order the changes of all kinds,
// however the watches race. A call takes the version that was current when it came.
type event struct {
	version int64
	// seen is a little after it happened.
	seen time.Time

	// old is nil for a new object, and new for a deleted one.
	old, new client.Object

	call    string
	machine sim.Machine
}

// The calls to the cloud that are recorded.
const (
	callLaunch    = "launch"
	callReboot    = "reboot"
	callTerminate = "terminate"
)

type recorder struct {
	mu      sync.Mutex
	events  []event
	outages []time.Time
	// told is the timeline of the events, or nil if one has come since. Every story polls it.
	told Timeline
	// latest lets a new watch carry on from an old one.
	latest map[types.UID]client.Object
}

func (r *recorder) watch(ctx context.Context, objects cache.Cache) error {
	for _, kind := range []client.Object{
		&corev1.Node{}, &corev1.Pod{}, &storagev1.VolumeAttachment{}, &appsv1.Deployment{}, &discoveryv1.EndpointSlice{}, &resourcev1.ResourceSlice{},
		&v1alpha1.Tenure{}, &v1alpha1.TenurePool{},
	} {
		informer, err := objects.GetInformer(ctx, kind)
		if err != nil {
			return err
		}
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    r.changed,
			UpdateFunc: func(_, item any) { r.changed(item) },
			DeleteFunc: r.deleted,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *recorder) changed(item any) {
	object := item.(client.Object)
	r.mu.Lock()
	old := r.latest[object.GetUID()]
	r.latest[object.GetUID()] = object
	r.mu.Unlock()
	if old == nil || versionOf(old) != versionOf(object) {
		r.add(event{version: versionOf(object), old: old, new: object})
	}
}

func (r *recorder) deleted(item any) {
	if missed, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
		// It went while the watch was broken, and that is after its last known change.
		r.add(event{version: versionOf(missed.Obj), old: missed.Obj.(client.Object)})
	} else {
		r.add(event{version: versionOf(item), old: item.(client.Object)})
	}
}

func versionOf(item any) int64 {
	version, _ := strconv.ParseInt(item.(interface{ GetResourceVersion() string }).GetResourceVersion(), 10, 64)
	return version
}

func (r *recorder) add(e event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e.seen = cmp.Or(e.seen, time.Now())
	r.events, r.told = append(r.events, e), nil
}

func (r *recorder) noteOutage() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outages = append(r.outages, time.Now())
}

func (r *recorder) downtime() []time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.outages)
}

func (r *recorder) sorted() []event {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sort()
	return slices.Clone(r.events)
}

func (r *recorder) timeline() Timeline {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.told == nil {
		r.sort()
		r.told = timelineOf(r.events)
	}
	return slices.Clone(r.told)
}

func (r *recorder) sort() {
	// A change has no call, and so comes before the calls that share its version.
	slices.SortStableFunc(r.events, func(a, b event) int { return cmp.Or(cmp.Compare(a.version, b.version), cmp.Compare(a.call, b.call)) })
}

// watchedCloud records the calls that change something.
type watchedCloud struct {
	providers.Provider
	stage *Stage
}

func (w watchedCloud) Launch(ctx context.Context, request providers.LaunchRequest) (instance providers.Instance, err error) {
	w.record(ctx, callLaunch, request.Pool, func() string {
		instance, err = w.Provider.Launch(ctx, request)
		return instance.ID
	})
	return instance, err
}

func (w watchedCloud) Reboot(ctx context.Context, pool providers.Pool, node providers.Node) (err error) {
	w.record(ctx, callReboot, pool, func() string {
		err = w.Provider.Reboot(ctx, pool, node)
		return node.ProviderID
	})
	return err
}

func (w watchedCloud) Terminate(ctx context.Context, request providers.TerminateRequest) (err error) {
	w.record(ctx, callTerminate, request.Pool, func() string {
		err = w.Provider.Terminate(ctx, request)
		return request.Node.ProviderID
	})
	return err
}

// record makes the call, which returns the instance that it concerned.
func (w watchedCloud) record(ctx context.Context, name string, pool providers.Pool, call func() string) {
	s, came := w.stage, time.Now()
	var latest corev1.NamespaceList
	unordered := s.Client.List(context.WithoutCancel(ctx), &latest, client.Limit(1))
	machine, exists := s.Cloud.Machine(call())
	if exists && unordered == nil {
		s.recorder.add(event{version: versionOf(&latest), seen: came, call: name, machine: machine})
	}
	s.mu.Lock()
	hook := s.afterCall
	s.mu.Unlock()
	if hook != nil {
		hook(name, pool.Name)
	}
}
