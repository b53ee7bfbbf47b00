package sim_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenure-project/tenure/internal/test/simtest"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/conformance"
	"github.com/tenure-project/tenure/providers/sim"
)

var start = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// world is a cloud whose machines boot in 60 s, reboot in 30 s and terminate in 10 s.
type world struct {
	*sim.Cloud
	t     *testing.T
	now   time.Time
	pool  providers.Pool
	added int
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, now: start, pool: providers.Pool{Name: "web"}}
	w.Cloud = sim.New(sim.Options{
		Now:       func() time.Time { return w.now },
		BootDelay: time.Minute, RebootDelay: 30 * time.Second, TerminationDelay: 10 * time.Second,
	})
	return w
}

func (w *world) advance(d time.Duration) { w.now = w.now.Add(d) }

func (w *world) add() providers.Node {
	w.added++
	node := &corev1.Node{}
	node.Name = fmt.Sprint("n", w.added)
	node.Labels = map[string]string{corev1.LabelTopologyZone: "a", corev1.LabelInstanceTypeStable: "big"}
	node.Status.Allocatable = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("4")}
	m, err := w.Add(node)
	require.NoError(w.t, err)
	return providers.Node{Name: node.Name, ProviderID: m.ID, Labels: node.Labels}
}

func (w *world) launch(token string, zones ...string) (providers.Instance, error) {
	request := providers.LaunchRequest{Pool: w.pool, Token: token}
	for _, zone := range zones {
		request.Choices = append(request.Choices, providers.Choice{InstanceType: "general-2", Zone: zone, CapacityType: providers.OnDemand})
	}
	return w.Launch(w.t.Context(), request)
}

func (w *world) mustLaunch(token string, zones ...string) string {
	instance, err := w.launch(token, zones...)
	require.NoError(w.t, err)
	return instance.ID
}

func (w *world) machine(id string) sim.Machine {
	m, ok := w.Machine(id)
	require.True(w.t, ok)
	return m
}

func (w *world) terminate(id string) error {
	return w.Terminate(w.t.Context(), providers.TerminateRequest{Pool: w.pool, Node: providers.Node{ProviderID: id}})
}

func TestConformance(t *testing.T) {
	conformance.Run(t, func(t *testing.T) conformance.Subject {
		w := newWorld(t)
		subject := simtest.Subject(t, w.Cloud, func() providers.Provider { return w.Cloud })
		subject.Pool.Config = json.RawMessage(`{"image": "v1"}`)
		subject.Wait = func() { w.advance(5 * time.Second) }
		return subject
	})
}

func TestLifeOfAMachine(t *testing.T) {
	w := newWorld(t)
	id := w.mustLaunch("t1", "b")
	assert.Equal(t, "sim:///b/web-0001", id)
	assert.Subset(t, w.machine(id).Node.Labels, map[string]string{corev1.LabelHostname: "web-0001", "tenure.sh/pool": "web"})

	expect := func(state providers.State, up bool, next time.Duration) sim.Machine {
		t.Helper()
		changed := w.Changed()
		require.Len(t, changed, 1)
		assert.Equal(t, state, changed[0].State)
		assert.Equal(t, up, changed[0].Up)
		if next == 0 {
			assert.Zero(t, w.Next())
			return changed[0]
		}
		assert.Equal(t, w.now.Add(next), w.Next())
		w.advance(next - 1)
		assert.Empty(t, w.Changed())
		w.advance(1)
		return changed[0]
	}
	expect(providers.Pending, false, time.Minute)
	booted := expect(providers.Running, true, 0)

	require.NoError(t, w.Reboot(t.Context(), w.pool, providers.Node{ProviderID: id}))
	assert.Equal(t, booted.BootID, expect(providers.Running, false, 30*time.Second).BootID)
	assert.NotEqual(t, booted.BootID, expect(providers.Running, true, 0).BootID)

	require.NoError(t, w.terminate(id))
	expect(providers.Terminating, false, 10*time.Second)
	gone := expect(providers.Gone, false, 0)
	assert.Equal(t, []int{1, 1, 1}, []int{gone.Launches, gone.Reboots, gone.Terminations})
	assert.Equal(t, []time.Time{start.Add(90 * time.Second), start.Add(100 * time.Second)}, []time.Time{gone.TerminatedAt, gone.GoneAt})
}

func TestNoticeIsKeptEvenIfNobodyLooks(t *testing.T) {
	w := newWorld(t)
	id := w.mustLaunch("t1", "a")
	require.NoError(t, w.Interrupt(id, start.Add(2*time.Minute), "spot"))
	w.advance(time.Hour)
	m := w.machine(id)
	assert.NotEmpty(t, m.BootID)
	assert.Equal(t, start.Add(130*time.Second), m.GoneAt)
	assert.Zero(t, m.Terminations)
	assert.ErrorIs(t, w.Stop(id), providers.ErrNotFound)
}

func TestStoppedMachineStaysDown(t *testing.T) {
	w := newWorld(t)
	node := w.add()
	require.NoError(t, w.Reboot(t.Context(), w.pool, node))
	require.NoError(t, w.Stop(node.ProviderID))
	w.advance(time.Hour)
	assert.Error(t, w.Reboot(t.Context(), w.pool, node))
	assert.Equal(t, providers.Stopped, w.machine(node.ProviderID).State)
	assert.False(t, w.machine(node.ProviderID).Up)
}

func TestLaunchLikePassesOnNoHistory(t *testing.T) {
	w := newWorld(t)
	old := w.add()
	old.Labels["team"] = "ml"
	old.Labels[corev1.LabelNodeExcludeBalancers] = "true"
	old.Taints = []corev1.Taint{{Key: "gpu"}, {Key: "tenure.sh/retiring"}, {Key: corev1.TaintNodeNotReady}}
	old.Allocatable = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("3")}

	instance, err := w.Launch(t.Context(), providers.LaunchRequest{Pool: w.pool, Token: "t1", Like: &old})
	require.NoError(t, err)
	node := w.machine(instance.ID).Node
	assert.Equal(t, map[string]string{
		"team": "ml", corev1.LabelTopologyZone: "a", corev1.LabelInstanceTypeStable: "big",
		corev1.LabelHostname: "web-0001", "tenure.sh/pool": "web", providers.LabelCapacityType: providers.OnDemand,
	}, node.Labels)
	assert.Equal(t, []corev1.Taint{{Key: "gpu"}}, node.Spec.Taints)
	assert.Equal(t, "4", node.Status.Allocatable.Name("nvidia.com/gpu", resource.DecimalSI).String())
}

func TestNewImageDriftsOnlyWhatThePoolLaunched(t *testing.T) {
	w := newWorld(t)
	adopted := w.add()
	w.mustLaunch("old", "a")
	w.pool.Config = json.RawMessage(`{"image": "v2", "bootDelay": "5s"}`)
	w.mustLaunch("new", "a")
	assert.Equal(t, start.Add(5*time.Second), w.Next())

	instances, err := w.Instances(t.Context(), w.pool, []providers.Node{adopted})
	require.NoError(t, err)
	drifted := map[string]bool{}
	for _, instance := range instances {
		drifted[instance.Token] = instance.Drift != ""
	}
	assert.Equal(t, map[string]bool{"": false, "old": true, "new": false}, drifted)
}

func TestNoCapacityMovesTheLaunchOn(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.Inject(sim.Fault{Kind: sim.NoCapacity, Zone: "a", Until: start.Add(time.Hour)}))
	assert.Equal(t, "b", w.machine(w.mustLaunch("t1", "a", "b")).Choice.Zone)
	_, err := w.launch("t2", "a")
	assert.ErrorIs(t, err, providers.ErrNoCapacity)
	assert.Len(t, w.Machines(), 1)
	w.advance(time.Hour)
	w.mustLaunch("t2", "a")
}

func TestOnlyALostReplyLeavesAMachine(t *testing.T) {
	for kind, machines := range map[sim.FaultKind]int{sim.Throttled: 0, sim.Misconfigured: 0, sim.LostRequest: 0, sim.LostReply: 1} {
		w := newWorld(t)
		require.NoError(t, w.Inject(sim.Fault{Kind: kind, Call: "Launch", Times: 2}))
		for range 2 {
			_, err := w.launch("t1", "a")
			assert.Error(t, err, kind)
			assert.Len(t, w.Machines(), machines, kind)
		}
		w.mustLaunch("t1", "a")
		assert.Len(t, w.Machines(), 1, kind)
	}
}

func TestBadImageNeverJoins(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.Inject(sim.Fault{Kind: sim.NeverJoins, Pool: "web"}))
	w.ClearFaults("batch")
	bad := w.mustLaunch("t1", "a")
	w.ClearFaults("web")
	good := w.mustLaunch("t2", "a")
	w.advance(time.Hour)
	assert.Equal(t, providers.Running, w.machine(bad).State)
	assert.False(t, w.machine(bad).Up)
	assert.True(t, w.machine(good).Up)
}

func TestFaultThatCouldNeverStrikeIsRefused(t *testing.T) {
	w := newWorld(t)
	assert.ErrorContains(t, w.Inject(sim.Fault{Kind: "Slow"}), "Throttled")
	assert.ErrorContains(t, w.Inject(sim.Fault{Kind: sim.NoCapacity, Call: "Reboot"}), "[Launch]")
}
