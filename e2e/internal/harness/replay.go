package harness

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
	"github.com/tenure-project/tenure/providers/sim"
)

// replay is the cluster as it stood at one point of a record.
type replay struct {
	record

	nodes       map[string]*corev1.Node
	pods        map[string]*corev1.Pod
	attachments map[string]*storagev1.VolumeAttachment
	tenures     map[string]*v1alpha1.Tenure
	pools       map[string]*v1alpha1.TenurePool
	everPaused  map[string]bool
	// reboots counts, by providerID, the times that a Tenure has entered Rebooting.
	reboots map[string]int
	// restarted has the pods that a restart was to move.
	restarted map[types.UID]bool

	now    time.Time
	broken []string
}

// replay calls check after each event, and returns the cluster as it stands at the end.
func (r record) replay(check func(*replay, event)) *replay {
	p := &replay{
		record:      r,
		nodes:       map[string]*corev1.Node{},
		pods:        map[string]*corev1.Pod{},
		attachments: map[string]*storagev1.VolumeAttachment{},
		tenures:     map[string]*v1alpha1.Tenure{},
		pools:       map[string]*v1alpha1.TenurePool{},
		everPaused:  map[string]bool{},
		reboots:     map[string]int{},
		restarted:   map[types.UID]bool{},
	}
	for _, e := range r.events {
		switch object := cmp.Or(e.new, e.old).(type) {
		case *corev1.Node:
			keep(p.nodes, object, e)
		case *corev1.Pod:
			keep(p.pods, object, e)
		case *storagev1.VolumeAttachment:
			keep(p.attachments, object, e)
		case *v1alpha1.Tenure:
			keep(p.tenures, object, e)
		case *v1alpha1.TenurePool:
			keep(p.pools, object, e)
			if object.Annotations[v1alpha1.AnnotationPaused] != "" || object.Status.Pause != nil {
				p.everPaused[object.Name] = true
			}
		}
		p.now = e.seen
		check(p, e)
	}
	p.now = r.end
	return p
}

func keep[T client.Object](objects map[string]T, object T, e event) {
	key := object.GetName()
	if namespace := object.GetNamespace(); namespace != "" {
		key = namespace + "/" + key
	}
	if e.new == nil {
		delete(objects, key)
	} else {
		objects[key] = object
	}
}

func (p *replay) breaks(promise int, format string, args ...any) {
	p.broken = append(p.broken, fmt.Sprintf("%s promise %d is broken: %s", p.now.Format(timeFormat), promise, fmt.Sprintf(format, args...)))
}

// tenureOf returns the Tenure of an instance, or an empty one.
func (p *replay) tenureOf(providerID string) *v1alpha1.Tenure {
	found := &v1alpha1.Tenure{}
	for _, tenure := range p.tenures {
		if tenure.Status.ProviderID == providerID && (found.Name == "" || found.Status.Phase == v1alpha1.Retired) {
			found = tenure
		}
	}
	return found
}

// machineOf returns a node's machine as it was at the end, if it is one of the simulated cloud's.
func (p *replay) machineOf(node string) (sim.Machine, bool) {
	for _, m := range p.machines {
		if m.Node.Name == node {
			return m, true
		}
	}
	return sim.Machine{}, false
}

// podsOn lists the pods that hold room on a node.
func (p *replay) podsOn(node string) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, pod := range p.pods {
		if pod.Spec.NodeName == node && pod.DeletionTimestamp == nil && !kubelet.Finished(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (p *replay) attachedTo(node string) bool {
	for _, attachment := range p.attachments {
		if attachment.Spec.NodeName == node {
			return true
		}
	}
	return false
}

// removalOf returns the request by which Tenure removed the pod, if it was Tenure that did.
func (p *replay) removalOf(pod *corev1.Pod) (Request, bool) {
	for _, r := range p.requests {
		if (r.evicts() || r.deletes("pods")) && r.Object.Namespace == pod.Namespace && r.Object.Name == pod.Name &&
			r.At.After(pod.CreationTimestamp.Time) && r.At.Before(p.now) {
			return r, true
		}
	}
	return Request{}, false
}
