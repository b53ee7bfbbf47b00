//go:build e2e

package schedule_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
)

// TestModelAgreesWithKubeScheduler asks both, for each pod and each node of random clusters, whether the pod may go there.
// TENURE_DIFFERENTIAL_CLUSTERS says how many clusters, and TENURE_DIFFERENTIAL_SEED which is the first.
func TestModelAgreesWithKubeScheduler(t *testing.T) {
	clusters, first := numberFrom(t, "TENURE_DIFFERENTIAL_CLUSTERS", 24), numberFrom(t, "TENURE_DIFFERENTIAL_SEED", 0)
	d := &differential{oracle: startOracle(t), seen: map[string]*verdicts{}}
	for _, namespace := range fx.Namespaces {
		d.create(t, namespace.DeepCopy())
	}
	d.create(t, &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: fx.RuntimeClass}, Handler: "heavy", Overhead: &nodev1.Overhead{PodFixed: fx.Overhead}})
	for seed := first; seed < first+clusters; seed++ {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) { d.compare(t, fx.NewRandom(seed)) })
	}
	var table strings.Builder
	for _, use := range slices.Sorted(maps.Keys(d.seen)) {
		fmt.Fprintf(&table, "\n%-32s %6d allowed %6d refused", use, d.seen[use].allowed, d.seen[use].refused)
	}
	t.Logf("pairs of pod and node, by what the pod or its cluster has:%s", table.String())
}

func numberFrom(t *testing.T, variable string, otherwise uint64) uint64 {
	if os.Getenv(variable) == "" {
		return otherwise
	}
	number, err := strconv.ParseUint(os.Getenv(variable), 10, 32)
	require.NoError(t, err, variable)
	return number
}

type differential struct {
	*oracle
	seen map[string]*verdicts
}

type verdicts struct{ allowed, refused int }

const probesPerCluster = 12

func (d *differential) compare(t *testing.T, random *fx.Random) {
	c := fx.View(fx.Namespaces[0], fx.Namespaces[1])
	defer d.clear(t)
	add := func(objects ...runtime.Object) {
		for _, object := range objects {
			fx.Set(c, d.create(t, object.(client.Object)))
		}
	}
	add(random.Nodes(random.Offerings(), 2+random.IntN(5))...)
	residents, probes := make([]*corev1.Pod, random.IntN(2*len(c.Nodes())+3)), make([]*corev1.Pod, probesPerCluster)
	for _, pods := range [][]*corev1.Pod{residents, probes} {
		for i := range pods {
			pods[i] = random.Pod()
		}
	}
	add(random.Support...)
	onNode := map[string][]string{}
	for _, pod := range residents {
		pod.Spec.NodeName = c.Nodes()[random.IntN(len(c.Nodes()))].Name
		state := d.settle(t, random, d.create(t, pod).(*corev1.Pod))
		fx.Set(c, pod)
		if onNode[pod.Spec.NodeName] = append(onNode[pod.Spec.NodeName], state...); slices.Contains(random.Uses[pod.Name], "pod anti-affinity") {
			onNode[pod.Spec.NodeName] = append(onNode[pod.Spec.NodeName], "node has a pod with anti-affinity")
		}
	}
	// The scheduler's caches may lag, and the cluster stands still, so a true disagreement is one that lasts.
	answers := d.ask(t, probes)
	for pause := 50 * time.Millisecond; len(disagreements(c, answers)) > 0 && pause < 10*time.Second; pause *= 3 {
		time.Sleep(pause)
		answers = d.ask(t, probes)
	}
	assert.Empty(t, disagreements(c, answers))
	for i, a := range answers {
		for _, node := range c.Nodes() {
			d.count(a.allowed.Has(node.Name), slices.Concat([]string{"all"}, random.Uses[probes[i].Name], onNode[node.Name]))
		}
	}
}

func disagreements(c *view.Cluster, answers []answer) []string {
	var found []string
	for _, a := range answers {
		fx.Set(c, a.pod)
		pods, allowed := c.UnboundPods(), view.Set{}
		for _, node := range c.Nodes() {
			out := schedule.New(c, nil, nil).Place(schedule.Request{Pods: pods, Hint: func(*view.Pod) string { return node.Name }})
			if out.Placed[pods[0].Key].Room == node.Name {
				allowed.Insert(node.Name)
			}
		}
		picked := schedule.NewScheduler(c).Pick(pods[0])
		if !maps.Equal(allowed, a.allowed) || !allowed.Has(picked) && (picked != "" || len(allowed) > 0) {
			found = append(found, fmt.Sprintf("%s: the model allows %v and picks %q; the scheduler allows %v: %s",
				a.pod.Name, sets.List(allowed), picked, sets.List(a.allowed), a.refusal))
		}
		c.Delete(a.pod, time.Time{})
	}
	return found
}

// settle leaves some bound pods terminating, finished or halfway through a resize, and says which.
func (d *differential) settle(t *testing.T, random *fx.Random, pod *corev1.Pod) []string {
	ctx := t.Context()
	switch random.IntN(10) {
	case 0:
		require.NoError(t, d.client.Delete(ctx, pod, client.GracePeriodSeconds(3600)))
		require.NoError(t, d.client.Get(ctx, client.ObjectKeyFromObject(pod), pod))
		return []string{"node has a terminating pod"}
	case 1:
		pod.Status.Phase = corev1.PodSucceeded
		require.NoError(t, d.client.Status().Update(ctx, pod))
		return []string{"node has a finished pod"}
	case 2:
		if pod.Spec.Resources != nil {
			return nil
		}
		actual := fx.Size(1500, 1024)
		pod.Status.Phase, pod.Status.ContainerStatuses = corev1.PodRunning, []corev1.ContainerStatus{{
			Name: "main", AllocatedResources: actual, Resources: &corev1.ResourceRequirements{Requests: actual},
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
		}}
		require.NoError(t, d.client.Status().Update(ctx, pod))
		return []string{"node has a pod being resized"}
	default:
		return nil
	}
}

func (d *differential) count(allowed bool, uses []string) {
	for _, use := range slices.Compact(slices.Sorted(slices.Values(uses))) {
		if d.seen[use] == nil {
			d.seen[use] = &verdicts{}
		}
		if allowed {
			d.seen[use].allowed++
		} else {
			d.seen[use].refused++
		}
	}
}

// clear removes one cluster's objects, which works even once its test is over.
func (d *differential) clear(t *testing.T) {
	ctx, now := context.WithoutCancel(t.Context()), client.GracePeriodSeconds(0)
	for _, namespace := range fx.Namespaces {
		require.NoError(t, d.client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(namespace.Name), now))
		require.NoError(t, d.client.DeleteAllOf(ctx, &corev1.PersistentVolumeClaim{}, client.InNamespace(namespace.Name)))
	}
	for _, kind := range []client.Object{&corev1.Node{}, &storagev1.CSINode{}, &corev1.PersistentVolume{}, &storagev1.StorageClass{}} {
		require.NoError(t, d.client.DeleteAllOf(ctx, kind))
	}
}
