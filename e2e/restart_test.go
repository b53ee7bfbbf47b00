//go:build e2e

package e2e

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/sandbox/controlplane"
)

// TestKill9 kills the controller in each phase, and at the worst moment of each
// call to the cloud: when it has taken effect, and the answer has not come.
func TestKill9(t *testing.T) {
	t.Parallel()
	stage := harness.Start(t)
	controller := stage.Run(harness.Run{})
	var killedIn sync.Map
	stage.AfterCloudCall(func(call, pool string) {
		if _, again := killedIn.LoadOrStore(pool+" "+call, true); !again {
			controller.Restart()
		}
	})
	stage.Stories(map[string]func(*harness.Story){
		"phases":   func(s *harness.Story) { killInEachPhase(s, controller) },
		"deadline": func(s *harness.Story) { killMovesNoDeadline(s, controller) },
	})
	// A kill by another story could fall between the record of a reboot and its
	// call, and then the node is rightly replaced instead.
	stage.Stories(map[string]func(*harness.Story){"reboot": rebootCures})
}

// killInEachPhase has the same outcome as volumesDetachBeforeTheirDriverGoes.
func killInEachPhase(s *harness.Story, controller *harness.Controller) {
	node := nodeWithVolume(s)
	s.Protect("web", 0)
	s.Pool("")
	killIn := func(phase v1alpha1.Phase) {
		s.Await(node + " enters " + string(phase))
		controller.Kill()
		s.Logf("Killed in %s.", s.Tenure(node).Phase)
		controller.Restart()
	}
	killIn(v1alpha1.Active)
	s.Pool(expire(v1alpha1.Graceful, "1h"))
	killIn(v1alpha1.Candidate)
	// A kill in the middle of an eviction could leave a budget spent for two minutes, until Kubernetes gives up on it.
	s.Delete(&policyv1.PodDisruptionBudget{ObjectMeta: s.Meta("web")})
	for _, phase := range []v1alpha1.Phase{v1alpha1.Replacing, v1alpha1.Draining} {
		killIn(phase)
	}
	s.Await(webLeaving)
	controller.Restart()
	for _, phase := range []v1alpha1.Phase{v1alpha1.Detaching, v1alpha1.Terminating, v1alpha1.Retired} {
		killIn(phase)
	}
	awaitDrainedInOrder(s, node)
	assert.Equal(s, 2, s.Count(webLeaving), "each pod moves once")
}

func killMovesNoDeadline(s *harness.Story, controller *harness.Controller) {
	node := nodeWithWeb(s)
	s.Protect("web", 0)
	s.Pool(expire(v1alpha1.Eventual, "25s"))
	deadline := awaitDeadline(s, node)
	s.Quiet(5*time.Second, webLeaving)
	controller.Restart()

	onTime(s, s.Await(webLeaving), deadline.Add(-podGrace), lead)
	awaitReplaced(s, node, v1alpha1.Expired)
	assert.Equal(s, deadline, s.Tenure(node).Deadline.Time)
}

func TestLeaders(t *testing.T) {
	t.Parallel()
	s := harness.Start(t).Story(t, "home")
	runOn := func(node string) *harness.Controller {
		return s.Stage.Run(harness.Run{Args: []string{"--leader-elect=true", "--node-name", node}})
	}

	// Tenure retires its own node. It launches first, whatever the pool says, or it would have nowhere to run.
	node := nodeWithWeb(s)
	s.Deployment(harness.Workload{Name: "tenure", Replicas: 1})
	s.AwaitRunning("tenure", 1)
	first := runOn(node)
	s.Pool(expire(v1alpha1.Graceful, "1h") + "replacement: TerminateFirst")
	s.InOrder(launched+" is Ready", node+` pod tenure-\S+ is leaving`)
	assert.Zero(t, first.Stop(), "the exit status after SIGTERM")
	assert.Empty(t, leader(s), "a leader that is stopped gives up its lease")

	home := s.AwaitRunning("tenure", 1, node)[0].Spec.NodeName
	second := runOn(home)
	awaitReplaced(s, node, v1alpha1.Expired)

	// The leader is killed in the middle of a drain, and a standby takes over.
	s.Stage.Stories(map[string]func(*harness.Story){"handover": func(s *harness.Story) {
		holder := leader(s)
		runOn(home)
		node := stuckDrain(s)
		require.Equal(s, holder, leader(s))
		second.Kill()
		s.Protect("web", 2)
		s.Await(webLeaving)
		assert.NotEqual(s, holder, leader(s), "the standby acted before it held the lease")
		awaitReplaced(s, node, v1alpha1.Requested)
	}})
}

func leader(s *harness.Story) string {
	var lease coordinationv1.Lease
	require.NoError(s, s.Stage.Client.Get(s.Context(), client.ObjectKey{Namespace: controlplane.TenureNamespace, Name: "tenure"}, &lease))
	return *lease.Spec.HolderIdentity
}

func TestAPIServerRestart(t *testing.T) {
	t.Parallel()
	stage := harness.Start(t)
	// Nodes may look silent some seconds after the outage, so kubelets get the default time to report and not the stage's.
	stage.Run(harness.Run{Args: []string{"--reconnect-grace=2m"}})
	s := stage.Story(t, "outage")
	node := stuckDrain(s)
	deadline := awaitDeadline(s, node)

	stage.RestartAPIServer(5 * time.Second)
	s.Delete(&policyv1.PodDisruptionBudget{ObjectMeta: s.Meta("web")})
	awaitReplaced(s, node, v1alpha1.Requested)
	assert.Equal(t, deadline, s.Tenure(node).Deadline.Time)
}
