//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
)

// forcedPodIsOnRecord follows a drain whose deadline overrode the budget of Deployment web.
func forcedPodIsOnRecord(s *harness.Story, node string) {
	var past core.History
	s.Until("the history has the pod and the node's end", func() bool {
		past = cliJSON[core.History](s, "history", "deployment/web", "-n", s.ID)
		return len(past.Retirements) == 1 && !past.Retirements[0].EndedAt.IsZero()
	})
	retirement := past.Retirements[0]
	assert.Equal(s, node, retirement.Node)
	assert.Equal(s, v1alpha1.Expired, retirement.Reason)
	require.Len(s, retirement.Replacements, 1)
	assert.NotNil(s, s.Node(retirement.Replacements[0].Node))
	forced := retirement.Pods[0]
	assert.Equal(s, v1alpha1.PodDeleted, forced.What)
	assert.Equal(s, []string{"PodDisruptionBudget " + s.ID + "/web"}, forced.Overrides)

	// People know only the new pod's name.
	assert.Regexp(s, `was created at .*, after Tenure deleted \S+ from node `+node+` \(Expired: `, s.CLI("history", s.Pods("web")[0].Name))

	deployment := fetch(s, s.ID, "web", &appsv1.Deployment{})
	s.Until("the Deployment has an Event", func() bool {
		var events corev1.EventList
		require.NoError(s, s.Stage.Client.List(s.Context(), &events, client.MatchingFields{"involvedObject.uid": string(deployment.UID), "source": "tenure"}))
		return slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.Reason == "PodDeleted" && e.Type == corev1.EventTypeWarning })
	})
}

// requestIsInTheHistory follows a retirement that was asked for.
func (c served) requestIsInTheHistory(s *harness.Story, node string) {
	s.Until("the node's end is stored", func() bool {
		var pages v1alpha1.TenureHistoryList
		require.NoError(s, s.Stage.Client.List(s.Context(), &pages))
		return len(pages.Items) > 0 && slices.ContainsFunc(pages.Items[0].Entries, func(e v1alpha1.HistoryEntry) bool {
			return e.Node == node && e.What == v1alpha1.Happening(v1alpha1.Retired)
		})
	})
	// The history must not need the Tenure, which goes after a day.
	var tenures v1alpha1.TenureList
	require.NoError(s, s.Stage.Client.List(s.Context(), &tenures, client.MatchingFields{"status.nodeName": node}))
	s.Delete(&tenures.Items[0])
	assert.Regexp(s, node+` +Retired +Requested by \S+: its retirement was asked for`, s.CLI("history"))
	assert.Regexp(s, `(?s)is no longer in the cluster.*Asked by +\S+.*Replacement +`+s.ID, s.CLI("explain", node))

	report := filepath.Join(s.TempDir(), "report.html")
	past := cliJSON[core.History](s, "history", "pool/"+s.ID, "--report", report)
	assert.Empty(s, past.Warnings)
	page, err := os.ReadFile(report)
	require.NoError(s, err)
	assert.Contains(s, string(page), "Tenure retired 1 node (1 Requested)")
	assert.Contains(s, httpText(s, c.metrics, "/metrics"), `tenure_downtime_seconds_total{pool="retired"} 0`)
}
