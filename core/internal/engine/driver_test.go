package engine_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine"
	"github.com/tenure-project/tenure/core/internal/policy"
	"github.com/tenure-project/tenure/core/internal/preview"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/plugins/loader"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

const podsPerNode = 30

// driver runs an engine on nodes of one pool, and stores what it writes. A test plays the scheduler itself.
type driver struct {
	call.Cluster
	view     *view.Cluster
	policies *policy.Evaluator
	engine   *engine.Engine
	world    call.World
	nodes    map[string]*corev1.Node
	version  int
	now      time.Time
}

func newDriver(t testing.TB, nodes, podsEach int, spec string) *driver {
	d := &driver{view: view.New(), nodes: map[string]*corev1.Node{}, now: time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)}
	pool := &v1alpha1.TenurePool{ObjectMeta: metav1.ObjectMeta{Name: "general"}}
	require.NoError(t, textfile.Unmarshal([]byte("provider: sim\nnodeSelector: {matchLabels: {group: general}}\n"+spec), &pool.Spec))
	d.view.Set(pool, d.now)
	for i := range nodes {
		node := fullNode(i, d.now.Add(-48*time.Hour))
		d.nodes[node.Name] = node
		d.view.Set(node, d.now)
	}
	for i := range nodes * podsEach {
		d.view.Set(fullNodesPod(i, nodes, true), d.now)
	}

	builtin, err := loader.Load(t.Context(), "", loader.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, builtin.Close()) })
	d.world = call.World{Cluster: d, Providers: preview.Offline(map[string]providers.Provider{"sim": sim.New(sim.Options{})}, nil)}
	d.policies = policy.New(d.view, builtin.Plugins())
	d.engine = engine.New(d.view, d.policies, engine.Options{Waits: clock.DefaultWaits(), Providers: d.world.Providers})
	const settleSteps = 10
	for range settleSteps {
		d.now = d.now.Add(4 * time.Second)
		// The caps let only so many calls out in a step.
		for calls := d.step(t); len(calls) > 0; calls = d.step(t) {
			for _, c := range calls {
				result := c.Do(t.Context(), d.world)
				require.NoError(t, result.Err)
				d.engine.Finish(result, d.now)
			}
		}
	}
	return d
}

func (d *driver) step(t testing.TB) []call.Call {
	if err := d.policies.Evaluate(t.Context(), d.now); err != nil {
		t.Fatal(err)
	}
	return d.engine.Step(d.now).Calls
}

func (d *driver) SaveTenure(_ context.Context, tenure *v1alpha1.Tenure) (*v1alpha1.Tenure, error) {
	d.version++
	tenure.UID, tenure.ResourceVersion = types.UID(tenure.Name), strconv.Itoa(d.version)
	return tenure, nil
}

func (*driver) SavePoolStatus(_ context.Context, pool *v1alpha1.TenurePool) (*v1alpha1.TenurePool, error) {
	return pool, nil
}

func (d *driver) EditNode(_ context.Context, name string, _ types.UID, edit func(*corev1.Node)) (*corev1.Node, error) {
	d.nodes[name] = d.nodes[name].DeepCopy()
	edit(d.nodes[name])
	return d.nodes[name], nil
}

func fullNode(i int, created time.Time) *corev1.Node {
	name := fmt.Sprint("node-", i)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(created),
			Labels: map[string]string{"group": "general", corev1.LabelHostname: name},
		},
		Spec: corev1.NodeSpec{ProviderID: "sim:///a/" + name},
		Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(podsPerNode, resource.DecimalSI), corev1.ResourcePods: resource.MustParse("110")},
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(created)}},
		},
	}
}

func fullNodesPod(i, nodes int, ready bool) *corev1.Pod {
	name, app := fmt.Sprint("pod-", i), fmt.Sprint("app-", i/20)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name), Labels: map[string]string{"app": app},
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: app, Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: fmt.Sprint("node-", i%nodes), Containers: []corev1.Container{
			{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(1, resource.DecimalSI)}}},
		}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
	if ready {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	return pod
}
