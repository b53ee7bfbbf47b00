// Package view is a compact model of a cluster: what the engine, the policies
// and the scheduler model read. One goroutine owns a Cluster, and nobody changes
// an object after handing it over.
//
// A setter ignores an object that is older than the one held. That is how the
// result of a write overlays the watch until the watch catches up.
package view

import (
	"cmp"
	"maps"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/providers"
)

// Cluster is the view.
type Cluster struct {
	nodes       sortedMap[*Node]
	nodesByID   index[string]
	systems     systemIndex
	pods        podIndex
	replicas    replicaIndex
	gangs       gangIndex
	pools       sortedMap[*Pool]
	tenures     tenureIndex
	budgets     budgetIndex
	instances   map[string]instance
	attachments attachmentIndex
	reads       map[ReadID]*reading
	Deployments deploymentIndex
	Gaps        Gaps
	Supporting
	scoring        providers.Scoring
	steeringDenied string
	// pauses hold every pool.
	pauses v1alpha1.PauseRequests
	// declaring counts the nodes that declare features.
	declaring int
	// tombstones holds the UIDs of objects that we deleted, so that late events cannot bring them back.
	tombstones map[types.UID]time.Time
	sweptAt    time.Time
	watchers   []*Changes
}

// New returns an empty view.
func New() *Cluster {
	return &Cluster{
		nodesByID:   index[string]{},
		systems:     systemIndex{nodes: map[string]Set{}},
		pods:        newPodIndex(),
		replicas:    replicaIndex{byApp: map[App]Replicas{}},
		gangs:       gangIndex{},
		tenures:     newTenureIndex(),
		budgets:     budgetIndex{},
		instances:   map[string]instance{},
		attachments: newAttachmentIndex(),
		Deployments: deploymentIndex{byKey: map[Key]*Deployment{}, refusals: map[Key]Refusal{}},
		Supporting:  newSupporting(),
		reads:       map[ReadID]*reading{},
		scoring:     providers.LeastAllocated,
		tombstones:  map[types.UID]time.Time{},
	}
}

// Scoring is how the cluster's scheduler ranks the nodes that fit a pod.
func (c *Cluster) Scoring() providers.Scoring { return c.scoring }

// SetScoring records what a flag or a provider says of the scheduler, since no object shows it. An empty value changes nothing.
func (c *Cluster) SetScoring(scoring providers.Scoring) { c.scoring = cmp.Or(scoring, c.scoring) }

// Set adds or updates an object of any kind, and passes over the kinds that do not matter.
func (c *Cluster) Set(object runtime.Object, now time.Time) {
	switch o := object.(type) {
	case *corev1.Node:
		c.SetNode(NewNode(o), now)
	case *corev1.Pod:
		c.SetPod(NewPod(o), now)
	case *v1alpha1.TenurePool:
		c.SetPool(o, nil)
	case *v1alpha1.Tenure:
		c.SetTenure(o)
	case *appsv1.Deployment:
		c.SetDeployment(NewDeployment(o))
	case *appsv1.ReplicaSet:
		c.SetTemplate(NewReplicaSetTemplate(o))
	case *appsv1.StatefulSet:
		c.SetTemplate(NewStatefulSetTemplate(o))
	default:
		c.setOther(object, true)
	}
}

// Delete removes an object of any kind.
func (c *Cluster) Delete(object runtime.Object, now time.Time) {
	switch o := object.(type) {
	case *corev1.Node:
		c.DeleteNode(o.Name, o.UID)
	case *corev1.Pod:
		c.DeletePod(Key{o.Namespace, o.Name}, o.UID, now)
	case *v1alpha1.TenurePool:
		c.DeletePool(o.Name)
	case *v1alpha1.Tenure:
		c.DeleteTenure(o.Name, o.UID)
	case *appsv1.Deployment:
		c.DeleteDeployment(keyOf(o))
	case *appsv1.ReplicaSet:
		key, _ := NewReplicaSetTemplate(o)
		c.SetTemplate(key, nil)
	case *appsv1.StatefulSet:
		key, _ := NewStatefulSetTemplate(o)
		c.SetTemplate(key, nil)
	default:
		c.setOther(object, false)
	}
}

// tombstoneTTL is far longer than a watch can lag without being listed anew.
const tombstoneTTL = time.Hour

// Bury notes that the Node or Tenure with this UID is known to be deleted.
func (c *Cluster) Bury(uid types.UID, now time.Time) {
	if now.Sub(c.sweptAt).Abs() > tombstoneTTL {
		maps.DeleteFunc(c.tombstones, func(_ types.UID, at time.Time) bool { return now.Sub(at) > tombstoneTTL })
		c.sweptAt = now
	}
	if uid != "" {
		c.tombstones[uid] = now
	}
}

func (c *Cluster) hasTombstone(uid types.UID) bool {
	_, tombstones := c.tombstones[uid]
	return tombstones
}

// Key names a namespaced object.
type Key struct{ Namespace, Name string }

func (k Key) String() string { return k.Namespace + "/" + k.Name }

// Version is a resourceVersion. Zero, as in a hand-written file, is never older than another.
type Version uint64

func versionOf(resourceVersion string) Version {
	version, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return Version(version)
}

func (v Version) String() string { return strconv.FormatUint(uint64(v), 10) }

// Before reports whether v is known to be older than other.
func (v Version) Before(other Version) bool { return v != 0 && v < other }
