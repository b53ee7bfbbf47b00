//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
	"github.com/tenure-project/tenure/providers"
)

func TestKeep(t *testing.T) {
	t.Parallel()
	stage := harness.Start(t)
	controller := stage.Run(harness.Run{})
	stage.Stories(map[string]func(*harness.Story){
		"kept":     func(s *harness.Story) { keepOutlastsAKillAndEndsOnTime(s, controller) },
		"silent":   silentNodeIsKeptUntilSomeoneIsDone,
		"stateful": silentNodeWithAStatefulSetIsNotKept,
	})
	if !t.Failed() {
		stage.Stories(map[string]func(*harness.Story){"released": func(s *harness.Story) { releaseNamesAKeptInstance(s, controller) }})
	}
}

const keepSilentNodes = `policies: {repair: [{settings: {rules: [{condition: Ready, status: Unknown, after: 2s, keep: 1h}]}}]}`

func askToKeep(s *harness.Story, node, length string) {
	s.CLI("retire", node, "--keep", length)
}

func keepOutlastsAKillAndEndsOnTime(s *harness.Story, controller *harness.Controller) {
	node := nodeWithWeb(s)
	s.Pool("")
	s.Await(node + " enters Active")
	askToKeep(s, node, "25s")

	s.InOrder(anyLaunch, webLeaving, node+" enters Kept")
	s.AwaitRunning("web", 2, node)
	status := s.Tenure(node)
	require.NotNil(s, status.Deadline)
	assert.Equal(s, 25*time.Second, status.Deadline.Sub(status.PhaseSince.Time))
	assert.True(s, s.Node(node).Spec.Unschedulable)
	assert.Contains(s, s.CLI("explain", node), "its instance is kept until "+status.Deadline.UTC().Format(time.RFC3339))
	controller.Kill()
	controller.Restart()

	onTime(s, s.Await(node+" gets terminate"), status.Deadline.Time, time.Second)
	awaitReplaced(s, node, v1alpha1.Requested)
}

func silentNodeIsKeptUntilSomeoneIsDone(s *harness.Story) {
	node := nodeWithWeb(s)
	s.Pool(keepSilentNodes)
	s.Break(node, kubelet.Fault{})

	s.Await(node + " enters Kept")
	s.AwaitRunning("web", 2, node)
	s.Quiet(5*time.Second, anyEnd+"|"+node+` pod web-\S+ is deleted`)
	askToKeep(s, node, "0")
	awaitReplaced(s, node, v1alpha1.Unhealthy)
}

func silentNodeWithAStatefulSetIsNotKept(s *harness.Story) {
	node := nodeWithWeb(s)
	s.StatefulSet(harness.Workload{Name: "db", Replicas: 1})
	s.AwaitRunning("db", 1)
	s.Pool(keepSilentNodes)
	s.Break(node, kubelet.Fault{})

	awaitReplaced(s, node, v1alpha1.Unhealthy)
	s.AwaitRunning("db", 1, node)
	s.Never(node + " enters Kept")
	s.Until("an Event says why it was not kept", func() bool {
		var events corev1.EventList
		require.NoError(s, s.Stage.Client.List(s.Context(), &events))
		for _, event := range events.Items {
			if event.InvolvedObject.Name == node && event.Reason == "NotKept" {
				return assert.Contains(s, event.Message, "db-0") && assert.Equal(s, corev1.EventTypeWarning, event.Type)
			}
		}
		return false
	})
}

func releaseNamesAKeptInstance(s *harness.Story, controller *harness.Controller) {
	node := nodeWithWeb(s)
	s.Pool("")
	s.Await(node + " enters Active")
	askToKeep(s, node, "1h")
	s.Await(node + " enters Kept")
	require.NoError(s, s.Stage.Client.DeleteAllOf(s.Context(), &v1alpha1.TenurePool{}))
	s.Quiet(3*time.Second, node+" is no longer cordoned")
	controller.Stop()

	released := cliJSON[core.Released](s, "release")

	require.Len(s, released.Kept, 1)
	assert.Equal(s, node, released.Kept[0].Node)
	after := s.Node(node)
	assert.True(s, after.Spec.Unschedulable, "a broken machine must not get pods")
	for _, key := range []string{providers.AnnotationBorrowed, v1alpha1.AnnotationKeep, v1alpha1.AnnotationRetire} {
		assert.NotContains(s, after.Annotations, key)
	}
	s.Never(anyEnd)
}
