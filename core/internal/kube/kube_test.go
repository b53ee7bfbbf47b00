package kube

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/test/dumptest"
)

func TestAPoolThatDoesNotDecodeKeepsItsNodesAndItsPause(t *testing.T) {
	stored := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(`
metadata: {name: p, annotations: {tenure.sh/paused: "true"}}
spec: {provider: sim, enforcement: Observe, nodeSelector: {matchLabels: {a: b}}, launch: {limits: {cpu: lots, memory: "1e-999999999"}}, safeguard: true}`), &stored.Object))
	c := view.New()
	set, _ := changesFor(stored)
	set(c, time.Now())

	pool, _ := c.PoolOf(&view.Node{Labels: map[string]string{"a": "b"}})
	require.NotNil(t, pool)
	assert.ErrorContains(t, pool.Fault, `spec.launch.limits.cpu: "lots"`)
	assert.ErrorContains(t, pool.Fault, "spec.safeguard: unknown field")
	_, paused := c.PauseOf(pool, time.Now())
	assert.True(t, paused)
	assert.True(t, pool.Observes())
}

// paged lists one node to a page.
type paged struct {
	client.WithWatch
	names []string
}

func (p *paged) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	done := (&client.ListOptions{}).ApplyOptions(options).Continue
	list.(*corev1.NodeList).Items = []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: p.names[len(done)]}}}
	if len(done)+1 < len(p.names) {
		list.SetContinue(done + ".")
	}
	return nil
}

func TestANewListRemovesWhatTheWatchMissed(t *testing.T) {
	c, api := view.New(), &paged{names: []string{"a", "b", "c"}}
	f := &feed{client: &Client{api: api}, kind: view.NodeKind, known: map[view.Key]Change{}, listed: func() {}, apply: func(change Change) { change(c, time.Now()) }}
	_, err := f.list(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.NoError(t, f.Add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "d"}}))
	require.Len(t, c.Nodes(), 4)

	api.names = []string{"b"}
	_, err = f.list(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, c.Nodes(), 1)
	assert.NotNil(t, c.Node("b"))
}

func TestAWatchedPodCostsAtMostTwoKiB(t *testing.T) {
	const nodes, pods = 100, 100 * dumptest.PodsPerNode
	before, c := dumptest.LiveBytes(), view.New()
	f := &feed{known: map[view.Key]Change{}, apply: func(change Change) { change(c, time.Now()) }}
	for range 2 { // An update must not keep the first version alive.
		for i := range pods {
			pod := &corev1.Pod{}
			require.NoError(t, json.Unmarshal(dumptest.Pod(i, nodes), pod))
			require.NoError(t, f.Update(pod))
		}
	}
	each := (dumptest.LiveBytes() - before) / pods
	t.Logf("%d bytes a pod", each)
	assert.LessOrEqual(t, each, int64(2048))
	assert.Len(t, c.PodsOn("node-0"), dumptest.PodsPerNode)
	assert.Len(t, f.known, pods)
}
