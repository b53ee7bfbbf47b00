// Package kubelet plays the kubelets of many machines, and the storage and device drivers
// that serve them, against a real API server. It runs no containers: it reports
// what a kubelet would, and the real controllers do the rest.
package kubelet

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/providers"
)

// The pod annotations that script a pod's life.
const (
	// AnnotationStartupTakes is how long a pod runs before it is Ready.
	AnnotationStartupTakes = "sandbox.tenure.sh/startup-takes"
	// AnnotationRunFor is how long after its start a pod that may finish succeeds.
	AnnotationRunFor = "sandbox.tenure.sh/run-for"
	// AnnotationShutdownTakes is how long a pod takes to end, grace period permitting.
	AnnotationShutdownTakes = "sandbox.tenure.sh/shutdown-takes"
	// AnnotationStorageDriver, when "true", marks a CSI node plugin. A node that
	// has had one mounts and unmounts only while one runs.
	AnnotationStorageDriver = "sandbox.tenure.sh/storage-driver"
)

// Machine is what a kubelet needs to know of the machine under it.
type Machine struct {
	// Node is registered once in each boot. If it has a UID, it was read from the
	// cluster, and the kubelet only reports on it. The Fleet never edits it.
	Node *corev1.Node
	// Up is false while the machine boots, and once it has stopped.
	Up bool
	// BootID must change with each boot.
	BootID string
	// Devices are published in ResourceSlices, a little after the node is Ready.
	Devices []providers.Devices
}

// Options tune a Fleet.
type Options struct {
	// Heartbeat is how often each lease is renewed.
	Heartbeat time.Duration
	Log       *slog.Logger
}

// Fleet is any number of kubelets, which share a few watches and work queues.
type Fleet struct {
	options Options
	client  kubernetes.Interface

	nodes       store[*corev1.Node]
	pods        store[*corev1.Pod]
	claims      store[*corev1.PersistentVolumeClaim]
	volumes     store[*corev1.PersistentVolume]
	attachments store[*storagev1.VolumeAttachment]

	leaseLoop, nodeLoop, podLoop, claimLoop, volumeLoop, attachmentLoop, deviceLoop *loop

	mu       sync.Mutex
	kubelets map[string]kubelet // by node name
}

// kubelet is one machine's state. Its maps are replaced, never edited, so a copy needs no lock.
type kubelet struct {
	Machine
	upSince    time.Time
	registered bool
	// faults are by condition type; silence has none.
	faults    map[corev1.NodeConditionType]fault
	hadDriver bool
	// unusedSince holds the volumes that are still mounted though no pod needs them.
	unusedSince map[corev1.UniqueVolumeName]time.Time
}

// New returns a Fleet with no machines, which does nothing until Run.
func New(cluster *rest.Config, options Options) (*Fleet, error) {
	cluster = rest.CopyConfig(cluster)
	cluster.UserAgent, cluster.ContentType = "sandbox-kubelet", runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	f := &Fleet{options: options, client: client, kubelets: map[string]kubelet{}}
	// Leases have workers of their own, so that a rush of pods makes no node look dead.
	f.leaseLoop = newLoop("lease", 8, f.renewLease)
	f.nodeLoop = newLoop("node", 4, f.syncNode)
	f.podLoop = newLoop("pod", 8, f.syncPod)
	f.claimLoop = newLoop("claim", 2, f.provision)
	f.volumeLoop = newLoop("volume", 1, f.reclaim)
	f.attachmentLoop = newLoop("attachment", 2, f.attach)
	f.deviceLoop = newLoop("devices", 2, f.publishDevices)
	return f, f.watch()
}

// Run works until ctx ends.
func (f *Fleet) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	if !runInformers(ctx, &running, f.nodes.informer, f.pods.informer, f.claims.informer, f.volumes.informer, f.attachments.informer) {
		return
	}
	for _, l := range []*loop{f.leaseLoop, f.nodeLoop, f.podLoop, f.claimLoop, f.volumeLoop, f.attachmentLoop, f.deviceLoop} {
		running.Go(func() { l.run(ctx, f.options.Log) })
	}
}

// Set adds a machine, or says what has become of one. It is known by its node's name.
func (f *Fleet) Set(machine Machine) {
	f.mu.Lock()
	k := f.kubelets[machine.Node.Name]
	rebooted := machine.BootID != k.BootID
	if machine.Up && (rebooted || !k.Up) {
		k.upSince, k.registered = time.Now(), machine.Node.UID != ""
	}
	if rebooted {
		k.heal(func(f Fault) bool { return f.RebootCures })
	}
	k.Machine = machine
	f.kubelets[machine.Node.Name] = k
	f.mu.Unlock()
	f.wake(machine.Node.Name)
}

// Remove forgets a machine. Its Node and pods stay, as they do when a real one is lost.
func (f *Fleet) Remove(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.kubelets, name)
}

// Break gives a node a fault, in place of any that it has with the same condition.
func (f *Fleet) Break(name string, broken Fault) error {
	return f.change(name, func(k *kubelet) {
		faults := map[corev1.NodeConditionType]fault{}
		maps.Copy(faults, k.faults)
		faults[broken.Condition] = fault{Fault: broken, since: time.Now().Add(-broken.Age)}
		k.faults = faults
	})
}

// Heal ends all of a node's faults.
func (f *Fleet) Heal(name string) error {
	return f.change(name, func(k *kubelet) { k.heal(func(Fault) bool { return true }) })
}

func (f *Fleet) change(name string, edit func(*kubelet)) error {
	if !f.edit(name, edit) {
		return fmt.Errorf("the sandbox has no machine for a node named %q", name)
	}
	f.wake(name)
	return nil
}

func (f *Fleet) edit(name string, edit func(*kubelet)) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	k, ok := f.kubelets[name]
	if ok {
		edit(&k)
		f.kubelets[name] = k
	}
	return ok
}

// live returns a node's kubelet if it can reach the API server.
func (f *Fleet) live(name string) (kubelet, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	k := f.kubelets[name]
	return k, k.Up && !k.silent()
}

func (f *Fleet) wake(name string) {
	f.leaseLoop.add(name)
	f.nodeLoop.add(name)
	f.deviceLoop.add(name)
	f.wakePods(indexNode, name)
}

func (f *Fleet) wakePods(index, node string) {
	for _, pod := range f.pods.by(index, node) {
		f.podLoop.add(keyOf(pod))
	}
}
