//go:build e2e

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
)

// succeeds runs a command, and returns all that it wrote.
func succeeds(s *harness.Story, args ...string) string {
	s.Helper()
	output, err := s.Command(args...).CombinedOutput()
	require.NoError(s, err, "%s", output)
	return string(output)
}

func awaitPause(s *harness.Story) (pause *v1alpha1.Pause) {
	s.Helper()
	s.Until("the pool's status shows a pause", func() bool {
		pause = fetch(s, "", s.ID, &v1alpha1.TenurePool{}).Status.Pause
		return pause != nil
	})
	return pause
}

// as returns the flag with which a command runs as that user.
func as(s *harness.Story, user string, groups ...string) string {
	config, err := clientcmd.LoadFromFile(s.Stage.Admin.Kubeconfig)
	require.NoError(s, err)
	for _, admin := range config.AuthInfos {
		admin.Impersonate, admin.ImpersonateGroups = user, groups
	}
	path := filepath.Join(s.TempDir(), "kubeconfig")
	require.NoError(s, clientcmd.WriteToFile(*config, path))
	return "--kubeconfig=" + path
}

// pauseOfAllHoldsALaterPoolAndEndsByItself can share the stage with no other story.
func pauseOfAllHoldsALaterPoolAndEndsByItself(s *harness.Story) {
	s.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: pools-only}
rules: [{apiGroups: [tenure.sh], resources: [tenurepools], verbs: [list, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: pools-only}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pools-only}
subjects: [{kind: User, name: limited}]`)
	first, second, limited := as(s, "first", "system:masters"), as(s, "second", "system:masters"), as(s, "limited")
	node := s.AddOldNodes(1, time.Hour)[0]

	output := succeeds(s, "pause", "--all", "--for", "2h", "--reason", "failover", first)
	assert.Regexp(s, `pool retired paused until \S+ \(in 2h\)\n(.*\n)*any new pool will be paused until \S+ \(in 2h\)\n\nStops: `, output)
	assert.NotContains(s, output, "warning")
	assert.Contains(s, succeeds(s, "pause", "--all", "--for", "1s", second), "since a longer pause stands, by first: failover")

	s.Pool("consolidation: {when: Empty, stabilizationWindow: 0s}\npolicies: {expiration: [{settings: {after: 30m}}]}")
	pause := awaitPause(s)
	assert.Equal(s, &v1alpha1.Pause{Since: pause.Since, Until: pause.Until, By: "first", Reason: "failover", ClusterWide: true}, pause)
	assert.WithinDuration(s, time.Now().Add(2*time.Hour), pause.Until.Time, 5*time.Minute)
	s.Until("the pause blocks the node", func() bool { return s.Tenure(node).Decision == v1alpha1.Blocked })

	status, output := refused(s, "resume", s.ID, limited)
	assert.Equal(s, 1, status)
	assert.Contains(s, output, "pool "+s.ID+" was not resumed")
	assert.Contains(s, succeeds(s, "resume", "retired", second), "pool retired resumed from a pause, by first: failover\nany new pool will still be paused")
	assert.Contains(s, succeeds(s, "resume", "retired", second), "pool retired was not paused")
	s.Never(node + " enters Replacing")

	succeeds(s, "pause", "--all", "--for", "2s", first)
	end := v1alpha1.PauseRequestsIn(fetch(s, "", v1alpha1.PauseNamespace, &corev1.Namespace{}).Annotations)[0].Until
	onTime(s, s.Await(node+" enters Replacing"), end, 0)
	s.Await(node + " enters Retired")
	s.Until("Events tell of the start and the end", func() bool {
		var events corev1.EventList
		require.NoError(s, s.Stage.Client.List(s.Context(), &events, client.MatchingFields{"involvedObject.kind": "TenurePool", "involvedObject.name": s.ID}))
		says := func(text string) bool {
			return slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, text) })
		}
		return says("by first until") && says("the pause ran out at")
	})

	status, output = refused(s, "pause", "--all", limited)
	assert.Equal(s, 1, status)
	assert.Contains(s, output, "pool "+s.ID+" paused until tenure resume")
	assert.Contains(s, output, "pools that are created later will NOT be paused")
	assert.Contains(s, succeeds(s, "resume", s.ID, limited), "resumed from a pause, by limited")
}
