package release

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// cluster has a node "old" being drained, and a node "new" that its group was raised for.
type cluster struct {
	call.Cluster
	mutex   sync.Mutex
	nodes   map[string]*corev1.Node
	tenures map[string]*v1alpha1.Tenure
	// podsOnNew is what a read of the new node's pods gives.
	podsOnNew []corev1.Pod
	readErr   error
	group     group
}

func newCluster() *cluster {
	c := &cluster{nodes: map[string]*corev1.Node{}, tenures: map[string]*v1alpha1.Tenure{}}
	for _, name := range []string{"old", "new"} {
		c.nodes[name] = &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: name},
			Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		}
		view.Marks{Retiring: name == "old", Cordon: name == "old", Shield: c.group.Capabilities().Shield}.ApplyTo(c.nodes[name])
		c.tenures[name] = &v1alpha1.Tenure{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     v1alpha1.TenureStatus{NodeName: name, ProviderID: name, Provider: "group", Phase: v1alpha1.Active},
		}
	}
	c.tenures["old"].Status.Phase, c.tenures["old"].Status.Reason = v1alpha1.Draining, v1alpha1.Expired
	c.tenures["new"].Status.Launch = &v1alpha1.LaunchRecord{Replaces: "old"}
	return c
}

func (c *cluster) release(t *testing.T) (done decision.Released, err error) {
	seen := view.New()
	for _, node := range c.nodes {
		seen.Set(node.DeepCopy(), time.Now())
	}
	for _, tenure := range c.tenures {
		seen.SetTenure(tenure.DeepCopy())
	}
	world := call.World{Cluster: c, Providers: map[string]providers.Provider{"group": &c.group}}
	// Time is virtual in the bubble, so the waits cost nothing.
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		done, err = Run(ctx, seen, world, clock.DefaultWaits())
		assert.NoError(t, ctx.Err(), "a person is waiting")
	})
	return done, err
}

func (c *cluster) lock() (unlock func()) {
	c.mutex.Lock()
	return c.mutex.Unlock
}

func (c *cluster) EditNode(_ context.Context, name string, _ types.UID, edit func(*corev1.Node)) (*corev1.Node, error) {
	defer c.lock()()
	edit(c.nodes[name])
	return c.nodes[name], nil
}

func (c *cluster) DeleteNode(_ context.Context, name string, _ types.UID) error {
	defer c.lock()()
	delete(c.nodes, name)
	return nil
}

func (c *cluster) ReadPods(context.Context, string) ([]corev1.Pod, error) {
	return c.podsOnNew, c.readErr
}

func (c *cluster) ReadTenure(_ context.Context, name string) (*v1alpha1.Tenure, error) {
	defer c.lock()()
	return c.tenures[name].DeepCopy(), nil
}

func (c *cluster) SaveTenure(_ context.Context, tenure *v1alpha1.Tenure) (*v1alpha1.Tenure, error) {
	defer c.lock()()
	c.tenures[tenure.Name] = tenure
	return tenure, nil
}

func (c *cluster) DeleteTenure(_ context.Context, tenure *v1alpha1.Tenure) error {
	defer c.lock()()
	delete(c.tenures, tenure.Name)
	return nil
}

// group is a provider like an Auto Scaling group.
type group struct {
	providers.Provider
	terminateErr error
	found        string
	findErr      error
	shrunk       []string
	launches     bool
	unshielded   sync.Map
}

func (g *group) Capabilities() providers.Capabilities {
	return providers.Capabilities{Launch: g.launches, LaunchLike: true, Refills: true, Shield: map[string]string{"other/keep-off": "true"}}
}

func (g *group) Unshield(_ context.Context, _ providers.Pool, node providers.Node) error {
	g.unshielded.Store(node.Name, true)
	return nil
}

func (g *group) Find(context.Context, providers.LaunchRequest) (providers.Instance, error) {
	return providers.Instance{ID: g.found}, g.findErr
}

func (g *group) Terminate(_ context.Context, request providers.TerminateRequest) error {
	if g.terminateErr == nil && request.Shrink {
		g.shrunk = append(g.shrunk, request.Node.ProviderID)
	}
	return g.terminateErr
}

func (g *group) Instances(context.Context, providers.Pool, []providers.Node) ([]providers.Instance, error) {
	var gone []providers.Instance
	for _, id := range g.shrunk {
		gone = append(gone, providers.Instance{ID: id, State: providers.Gone})
	}
	return gone, nil
}

func (c *cluster) requireFinished(t *testing.T) {
	result, err := c.release(t)
	require.NoError(t, err)
	assert.Equal(t, []decision.Instance{{ProviderID: "new", Node: "new"}}, result.Terminated)
	assert.Empty(t, result.Unmanaged)
	assert.Equal(t, []string{"new"}, c.group.shrunk)
	assert.NotContains(t, c.nodes, "new")
	assert.Zero(t, view.MarksOf(c.nodes["old"]))
	require.Len(t, c.tenures, 1)
	assert.Equal(t, v1alpha1.Retired, c.tenures["new"].Status.Phase)
}

func TestASurgeWithPodsWaitsForItsDrain(t *testing.T) {
	c := newCluster()
	c.podsOnNew = []corev1.Pod{{}}
	_, err := c.release(t)
	require.ErrorContains(t, err, "run kubectl drain")
	assert.Empty(t, c.group.shrunk)
	for name, node := range c.nodes {
		assert.Zero(t, view.MarksOf(node), name)
		_, unshielded := c.group.unshielded.Load(name)
		assert.True(t, unshielded, name)
	}

	c.podsOnNew = nil
	c.requireFinished(t)
}

func TestAReplacementWhosePodsCannotBeReadIsLeftUntainted(t *testing.T) {
	c := newCluster()
	c.readErr = errors.New("forbidden")
	_, err := c.release(t)
	require.ErrorContains(t, err, "forbidden")
	assert.False(t, view.MarksOf(c.nodes["new"]).Retiring)
	assert.Empty(t, c.group.shrunk)
}

func TestASecondRunFinishesATermination(t *testing.T) {
	c := newCluster()
	c.group.terminateErr = errors.New("unreachable")
	for range 2 {
		_, err := c.release(t)
		require.ErrorContains(t, err, "unreachable")
		assert.True(t, view.MarksOf(c.nodes["new"]).Retiring, "no pod may land on it meanwhile")
	}

	c.group.terminateErr = nil
	c.requireFinished(t)
}

func TestAReplacementThatIsNeededStays(t *testing.T) {
	for name, spoil := range map[string]func(*cluster){
		"unhealthy":   func(c *cluster) { c.tenures["old"].Status.Reason = v1alpha1.Unhealthy },
		"not Ready":   func(c *cluster) { c.nodes["old"].Status.Conditions = nil },
		"terminating": func(c *cluster) { c.tenures["old"].Status.Phase = v1alpha1.Terminating },
		"gone":        func(c *cluster) { delete(c.nodes, "old") },
	} {
		c := newCluster()
		spoil(c)
		_, err := c.release(t)
		require.NoError(t, err, name)
		assert.Empty(t, c.group.shrunk, name)
		assert.Zero(t, view.MarksOf(c.nodes["new"]), name)
	}
}

func TestALaunchWhoseAnswerWasLostIsLookedFor(t *testing.T) {
	c := newCluster()
	c.tenures["new"].Status.ProviderID, c.tenures["new"].Status.Phase = "", v1alpha1.Launching
	_, err := c.release(t)
	require.ErrorContains(t, err, "its instance is still to come")

	c.group.found, c.group.launches = "new", true
	c.nodes["new"].Labels = map[string]string{v1alpha1.LabelPool: "web", providers.LabelCapacityType: providers.OnDemand}
	c.requireFinished(t)
}

func TestATenureWithNoInstanceIsOnlyDeleted(t *testing.T) {
	for name, status := range map[string]v1alpha1.TenureStatus{
		"failed launch": {Provider: "group", Phase: v1alpha1.Launching, Launch: &v1alpha1.LaunchRecord{Replaces: "old"}},
		"no launch":     {Provider: "group", Phase: v1alpha1.Terminating},
	} {
		c := newCluster()
		c.tenures["new"].Status, c.group.findErr = status, providers.ErrNotFound
		_, err := c.release(t)
		require.NoError(t, err, name)
		assert.Empty(t, c.group.shrunk, name)
		assert.Empty(t, c.tenures, name)
	}
}
