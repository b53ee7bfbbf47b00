//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
)

// statusFollowsARoll gives no command the controller's tenure.yaml.
func (c served) statusFollowsARoll(s *harness.Story) {
	nodes := s.AddOldNodes(3, 2*time.Hour)
	s.Until("the nodes have joined", func() bool { return len(s.Nodes()) == 3 })
	s.Patch(s.Node(nodes[2]), "metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true'}}")
	s.Pool("budgets: [{nodes: 2}]")

	screen, err := os.Create(filepath.Join(s.TempDir(), "screen"))
	require.NoError(s, err)
	defer screen.Close()
	watch := s.Command("status", s.ID, "--watch")
	watch.Stdout, watch.Stderr = screen, screen
	require.NoError(s, watch.Start())
	shows := func(pattern string) {
		s.Until("status --watch shows "+pattern, func() bool {
			text, err := os.ReadFile(screen.Name())
			return err == nil && regexp.MustCompile(pattern).Match(text)
		})
	}
	shows(`The controller is running(.|\n)*Price +\$`)

	s.Break(nodes[2], kubelet.Fault{Condition: "XfsShutdown"})
	s.CLI("retire", "--pool", s.ID, "--force")
	shows(`Roll +2 of 3 nodes done \(Requested\), 1 blocked.*\n +Roll ends +not until you unblock 1 node`)
	shows("Warning +node-problem-detector reports XfsShutdown on " + nodes[2])
	shows("Blocked: 1 node\n +" + nodes[2] + "\n +DoNotDisrupt.*\n +Remedy: ")
	assert.Regexp(s, `tenure_pool_hourly_price\{pool="`+s.ID+`"\} 0*\.?0*[1-9]`, httpText(s, c.metrics, "/metrics"))

	s.CLI("retire", nodes[2], "--cancel")
	shows(`Last roll +2 nodes \(Requested\)`)
	require.NoError(s, watch.Process.Signal(os.Interrupt))
	assert.NoError(s, watch.Wait(), "Ctrl-C is how a watch ends")

	pools := cliJSON[core.Status](s, "status", s.ID).Pools
	require.Len(s, pools, 1)
	assert.Len(s, pools[0].Roll.Recent, 2)
	assert.Equal(s, 2, pools[0].Budget.Allowances[0].Nodes)
}

func statusSaysThatNoControllerRuns(s *harness.Story) {
	output := s.CLI("status", s.ID)
	assert.True(s, strings.HasPrefix(output, "No controller is running"), output)
	assert.Regexp(s, `Paused +since .*, by `, output)
}
