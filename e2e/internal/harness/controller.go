package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"
	crlog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/tenure-project/tenure/internal/process"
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

// quickWaits shorten the waits that every story would otherwise sit through.
var quickWaits = []string{
	"--reboot-timeout=20s", "--repair-proof=3s", "--failure-pause=2s", "--reconnect-grace=2s", "--consolidation-interval=2s", "--poll-interval=2s", "--max-lag=2s",
	"--down-timeout=20s",
}

// crashed finds a panic, even one that a library caught, or a race.
var crashed = regexp.MustCompile(`(?m)^panic: .*|^fatal error: .*|Observed a panic.*|DATA RACE`)

// Run is how to start `tenure run`.
type Run struct {
	// Args come after the stage's own flags, and so override them.
	Args []string
	// Env is all of its environment, besides PATH, TMPDIR and an empty HOME.
	Env []string
}

// Controller is a `tenure run` that has only the shipped roles.
type Controller struct {
	stage *Stage
	run   Run
	log   string
	home  string

	mu      sync.Mutex
	process *process.Process // nil after Kill or Stop
}

// Run starts a controller, without leader election unless run asks for it. If
// it ends by itself, the test fails.
func (s *Stage) Run(run Run) *Controller {
	s.mu.Lock()
	c := &Controller{stage: s, run: run, home: filepath.Join(s.Dir, "home")}
	c.log = filepath.Join(s.artifacts, fmt.Sprintf("controller-%d.log", len(s.controllers)+1))
	s.controllers = append(s.controllers, c)
	s.mu.Unlock()
	c.Restart()
	return c
}

// Restart starts the controller again, after a Kill if it is running.
func (c *Controller) Restart() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stop(os.Kill)

	args := slices.Concat([]string{"run", "--kubeconfig", c.stage.Tenure.Kubeconfig, "--leader-elect=false"}, quickWaits, c.run.Args)
	cmd := exec.Command(Binary(c.stage.t), args...)
	// A controller that is killed leaves its providers' sockets, which then go with the sandbox.
	cmd.Env = slices.Concat(environment(c.home), []string{"TMPDIR=" + c.stage.Dir}, c.run.Env)
	var err error
	c.process, err = process.Start(cmd, c.log)
	require.NoError(c.stage.t, err)
	c.stage.recorder.noteOutage()
}

// environment keeps the credentials and clusters of whoever runs the tests away from the program.
func environment(home string) []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "AWS_EC2_METADATA_DISABLED=true"}
}

// Kill is kill -9.
func (c *Controller) Kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stop(os.Kill)
}

// Stop sends SIGTERM, and returns the exit status.
func (c *Controller) Stop() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stop(syscall.SIGTERM)
}

func (c *Controller) stop(signal os.Signal) int {
	if c.process == nil {
		return -1
	}
	status := c.process.Stop(signal)
	c.process = nil
	c.stage.recorder.noteOutage()
	return status
}

// Running reports whether the process is alive.
func (c *Controller) Running() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.process != nil && c.died() == nil
}

// Log is all that it has written, over all of its restarts.
func (c *Controller) Log() string {
	log, err := os.ReadFile(c.log)
	assert.NoError(c.stage.t, err)
	return string(log)
}

// died says how the process ended, if nobody ended it. The caller holds the lock.
func (c *Controller) died() error {
	if c.process == nil {
		return nil
	}
	select {
	case <-c.process.Done():
		return c.process.Obituary()
	default:
		return nil
	}
}

// crash is why the controllers have all ended by themselves, if they have.
func (s *Stage) crash() (err error) {
	s.mu.Lock()
	controllers := slices.Clone(s.controllers)
	s.mu.Unlock()
	for _, c := range controllers {
		c.mu.Lock()
		err = c.died()
		c.mu.Unlock()
		if err == nil {
			return nil
		}
	}
	return err
}

func (c *Controller) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.stage.t
	assert.NoError(t, c.died())
	log := c.Log()
	assert.Empty(t, crashed.FindString(log), "in the controller's log")
	if !t.Failed() {
		c.stop(os.Kill)
		return
	}
	lines := strings.SplitAfter(log, "\n")
	t.Logf("The end of %s:\n%s", filepath.Base(c.log), strings.Join(lines[max(0, len(lines)-20):], ""))
	// This adds its goroutines to the log, which explain a hang.
	c.stop(syscall.SIGQUIT)
}
