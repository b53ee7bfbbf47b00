package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"
	crlog "sigs.k8s.io/controller-runtime/pkg/log"
)

var buildDir string

// Main runs a package's tests, from its TestMain.
func Main(m *testing.M) {
	klog.SetLogger(logr.Discard())
	crlog.SetLogger(logr.Discard())
	m.Run()
	if buildDir != "" {
		_ = os.RemoveAll(buildDir)
	}
}

var build = sync.OnceValues(func() (_ string, err error) {
	if path := os.Getenv("TENURE_BIN"); path != "" {
		return filepath.Abs(path)
	}
	if buildDir, err = os.MkdirTemp("", "tenure-e2e-"); err != nil {
		return "", err
	}
	path := filepath.Join(buildDir, "tenure")
	if output, err := exec.Command("go", "build", "-o", path, "github.com/tenure-project/tenure/cmd/tenure").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building tenure: %w\n%s", err, output)
	}
	return path, nil
})

// Binary is the program under test: $TENURE_BIN, or else this checkout, built once.
func Binary(t testing.TB) string {
	path, err := build()
	require.NoError(t, err)
	return path
}
