//go:build e2e

package controller

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/process"
)

func promtool(t *testing.T, args ...string) {
	program, err := process.Find("promtool")
	require.NoError(t, err)
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	assert.NoError(t, err, "%s", output)
}

func TestEachAlertFiresAndStaysQuiet(t *testing.T) {
	promtool(t, "check", "rules", monitoring+"alerts.yaml")
	promtool(t, "test", "rules", monitoring+"alerts_test.yaml")

	tests, err := os.ReadFile(monitoring + "alerts_test.yaml")
	require.NoError(t, err)
	for _, a := range readAlerts(t) {
		assert.Contains(t, string(tests), fmt.Sprintf("{alertname=%q", a.Alert), "no test expects it to fire")
	}
}

func TestEveryQueryParses(t *testing.T) {
	rules := "groups:\n- name: queries\n  rules:\n"
	for i, q := range readQueries(t) {
		rules += fmt.Sprintf("  - {record: query_%d, expr: %q}\n", i, q.expr)
	}
	path := filepath.Join(t.TempDir(), "queries.yaml")
	require.NoError(t, os.WriteFile(path, []byte(rules), 0o600))
	promtool(t, "check", "rules", path)
}
