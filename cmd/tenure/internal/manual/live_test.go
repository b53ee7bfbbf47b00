//go:build e2e

package manual

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tenure-project/tenure/internal/process"
	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/internal/test/guestbuild"
	"github.com/tenure-project/tenure/internal/test/karpentertest"
)

// TestLive follows the pages that need a cluster, AWS, a registry or a compiler. They take turns on one sandbox.
func TestLive(t *testing.T) {
	w := newWorld(t)
	w.addTools(t)
	w.addCloud(t)
	w.addRegistry(t)
	w.addSandbox(t)
	w.open(t, w.reader).unpack("live.txtar")
	janitor := w.openInCheckout(t)
	janitor.unpack("reset.txtar")
	for _, s := range readSessions(t) {
		needy := slices.ContainsFunc(s.steps, func(st step) bool { return !st.aside && st.needsTools(t) })
		if !needy {
			// TestOffline has done all but the real dump and the API server's own checks.
			s.steps = slices.DeleteFunc(s.steps, func(st step) bool { return !st.needsTools(t) && !st.dumps(t) })
		}
		if len(s.steps) == 0 {
			continue
		}
		untidy := false
		t.Run(s.name, func(t *testing.T) {
			untidy = slices.ContainsFunc(s.steps, func(st step) bool { return !st.aside && writing.MatchString(st.script) })
			w.follow(t, s)
		})
		if untidy {
			janitor.unpack("reset.txtar")
		}
	}
}

// writing matches the commands that may leave other pools behind, or none.
var writing = regexp.MustCompile(`kubectl (apply|create|delete)|helm |tenure (run|pause)`)

func (st step) dumps(t *testing.T) bool {
	return slices.ContainsFunc(st.commands(t), func(args []string) bool { return dumping.MatchString(strings.Join(args, " ")) })
}

func (w *world) addTools(t *testing.T) {
	// The first of PATH holds tenure, which a tenure installed beside the tools must not hide.
	path := filepath.SplitList(os.Getenv("PATH"))
	for _, name := range []string{"kubectl", "helm", "promtool", "cargo", "jq", "etcd"} {
		program, err := process.Find(name)
		require.NoError(t, err)
		path = slices.Insert(path, 1, filepath.Dir(program))
	}
	goEnv, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE", "GOMODCACHE").Output()
	require.NoError(t, err)
	caches := strings.Split(string(goEnv), "\n")
	w.env = append(w.env, "PATH="+strings.Join(path, string(os.PathListSeparator)), "GOCACHE="+caches[0], "GOMODCACHE="+caches[1],
		"GPU_REPAIR="+guestbuild.Go(t, filepath.Join(checkout, "examples/plugins/gpu-repair")))
}

func (w *world) addCloud(t *testing.T) {
	cloud := awsmock.Start(t).NewCloud(t)
	cloud.InstanceTypes, awsmock.Prices["m7i.large"] = []string{"m7i.large"}, 0.1
	w.env = append(w.env, cloud.Env()...)
}

func (w *world) addRegistry(t *testing.T) {
	program, err := process.Find("docker-registry")
	require.NoError(t, err)
	w.registry, err = process.FreeAddress()
	require.NoError(t, err)
	sh := w.open(t, t.TempDir())
	sh.save("registry.yaml", fmt.Sprintf("{version: 0.1, storage: {filesystem: {rootdirectory: storage}}, http: {addr: %q}}", w.registry))
	cmd := exec.Command(program, "serve", "registry.yaml")
	cmd.Dir = sh.runner.Dir
	_, _, err = start(t, cmd, func(string) error {
		connection, err := net.Dial("tcp", w.registry)
		if err != nil {
			return err
		}
		return connection.Close()
	})
	require.NoError(t, err)
}

var exportLine = regexp.MustCompile(`export KUBECONFIG='(.*)'`)

// addSandbox runs tenure sandbox, once for all the pages that tell the reader to.
func (w *world) addSandbox(t *testing.T) {
	cmd := exec.Command("tenure", "sandbox", "--boot-delay", "0s")
	_, log, err := start(t, cmd, logged(exportLine))
	require.NoError(t, err)
	kubeconfig := exportLine.FindStringSubmatch(log)[1]
	w.env, w.serve = append(w.env, "KUBECONFIG="+kubeconfig), serve

	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	require.NoError(t, err)
	require.NoError(t, karpentertest.InstallCRDs(t.Context(), dynamic.NewForConfigOrDie(config)))
}

var (
	anyAddress = regexp.MustCompile(`^:\d+$`)
	// isUp matches the controller's log, or the heading of a table that kubectl watches.
	isUp = regexp.MustCompile(`msg\W+started|(?m)^NAME `)
)

// serve waits until the command is up, and then presses Ctrl-C unless it is in the background.
func serve(t *testing.T, cmd *exec.Cmd, background bool) (err error) {
	if cmd.Args[1] == "sandbox" {
		return isTenureCommand(cmd.Args[1:])
	}
	for i, arg := range cmd.Args {
		if anyAddress.MatchString(arg) {
			if cmd.Args[i], err = process.FreeAddress(); err != nil {
				return err
			}
		}
	}
	running, _, err := start(t, cmd, logged(isUp))
	if err == nil && !background {
		running.Stop(os.Interrupt)
	}
	return err
}

func logged(pattern *regexp.Regexp) func(string) error {
	return func(log string) error {
		if !pattern.MatchString(log) {
			return fmt.Errorf("it has not logged %s", pattern)
		}
		return nil
	}
}

// start runs the command until the test ends at the latest, and returns its log once it is ready.
func start(t *testing.T, cmd *exec.Cmd, ready func(log string) error) (*process.Process, string, error) {
	path := filepath.Join(t.TempDir(), "log")
	running, err := process.Start(cmd, path)
	if err != nil {
		return nil, "", err
	}
	t.Cleanup(func() { running.Stop(syscall.SIGTERM) })
	ctx, cancel := context.WithTimeout(t.Context(), scriptTimeout)
	defer cancel()
	var log []byte
	err = running.Await(ctx, func(context.Context) (err error) {
		log, err = os.ReadFile(path)
		return errors.Join(err, ready(string(log)))
	})
	return running, string(log), err
}
