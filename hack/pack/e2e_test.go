//go:build e2e && linux

package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"debug/elf"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/process"
)

const (
	checkout = "../.."
	// Each other platform would cost minutes of compiling.
	onlyThisPlatform = "PLATFORMS=linux/" + runtime.GOARCH
	demoRan          = "Retired"
)

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, stdout, &stderr)
	return strings.TrimSpace(string(stdout))
}

func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	return output(t, cmd)
}

// alone runs a program in an empty folder, with no environment.
func alone(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = t.TempDir(), []string{}
	return output(t, cmd)
}

func TestInstalledFromAnArchive(t *testing.T) {
	dist, installed := t.TempDir(), t.TempDir()
	run(t, checkout, "make", "dist", onlyThisPlatform, "DIST="+dist)
	assert.Equal(t, 2, strings.Count(run(t, dist, "sha256sum", "--check", "SHA256SUMS"), ": OK"))
	archives, _ := filepath.Glob(filepath.Join(dist, "tenure_*_linux_"+runtime.GOARCH+".tar.gz"))
	require.Len(t, archives, 1)
	run(t, installed, "tar", "-xzf", archives[0])
	tenure := filepath.Join(installed, "tenure")

	assert.Contains(t, alone(t, tenure, "simulate", "demo"), demoRan)
	assert.Contains(t, alone(t, filepath.Join(installed, "kubectl-tenure"), "--help"), "kubectl tenure")
	s, err := readStamp(tenure)
	require.NoError(t, err)
	assert.Equal(t, run(t, checkout, "git", "rev-parse", "HEAD"), s.revision)
	assert.Contains(t, alone(t, tenure, "version"), "tenure "+s.version+" ")
	assert.Contains(t, archives[0], "_"+s.number()+"_")

	code, err := os.ReadFile(tenure)
	require.NoError(t, err)
	parsed, err := elf.NewFile(bytes.NewReader(code))
	require.NoError(t, err)
	assert.Nil(t, parsed.Section(".interp"), "it is static")
	assert.False(t, bytes.Contains(code, []byte(run(t, checkout, "go", "env", "GOMODCACHE"))), "it holds no path of this machine")
	assert.FileExists(t, filepath.Join(installed, "LICENSE"))
	assert.FileExists(t, filepath.Join(installed, "README.md"))
	assert.Contains(t, run(t, installed, "grep", "^====", "THIRD_PARTY_NOTICES"), "github.com/hashicorp/go-plugin@")

	helm, err := process.Find("helm")
	require.NoError(t, err)
	assert.Contains(t, run(t, dist, helm, "show", "chart", chartName(s)), "appVersion: "+s.version)
	for _, path := range []string{archives[0], filepath.Join(dist, chartName(s))} {
		assertDated(t, path, s.time)
	}
}

func assertDated(t *testing.T, path string, want time.Time) {
	packed, err := os.ReadFile(path)
	require.NoError(t, err)
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	first, err := tar.NewReader(unzipped).Next()
	require.NoError(t, err)
	assert.Equal(t, want, first.ModTime.UTC(), path)
}

func TestInstalledFromAGitURL(t *testing.T) {
	root, err := filepath.Abs(checkout)
	require.NoError(t, err)
	clone, installed := t.TempDir(), t.TempDir()
	run(t, clone, "git", "clone", "--quiet", "--depth=1", "file://"+root, ".")
	run(t, clone, "git", "update-ref", "refs/tags/v1.99.0", "HEAD")
	// With an archive's settings, what was compiled for that serves here too.
	run(t, clone, "env", "GOBIN="+installed, "CGO_ENABLED=0", "GOFLAGS=-trimpath -ldflags=-s", "go", "install", "./cmd/tenure")
	require.NoError(t, os.RemoveAll(clone))

	tenure := filepath.Join(installed, "tenure")
	assert.Contains(t, alone(t, tenure, "simulate", "demo"), demoRan)
	assert.Contains(t, alone(t, tenure, "version"), "tenure v1.99.0 ")
}

func TestThePushedImageRuns(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	repository := startRegistry(t) + "/acme/tenure"
	printed := strings.Fields(run(t, checkout, "make", "--no-print-directory", "image", onlyThisPlatform, "DIST="+t.TempDir(), "IMAGE="+repository))
	tagged, _, _ := strings.Cut(printed[len(printed)-1], "@")
	require.True(t, strings.HasPrefix(tagged, repository+":v"), printed)
	reference, err := name.NewTag(tagged)
	require.NoError(t, err)
	pulled, err := remote.Image(reference, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	require.NoError(t, err)
	described, err := pulled.ConfigFile()
	require.NoError(t, err)
	config := described.Config

	root := t.TempDir()
	require.NoError(t, os.Chmod(root, 0o755))
	unpack := exec.CommandContext(t.Context(), "tar", "-xpC", root)
	unpack.Stdin = mutate.Extract(pulled)
	output(t, unpack)
	inside := func(stdin string, args ...string) string {
		cmd := &exec.Cmd{
			Path: config.Entrypoint[0], Args: append(config.Entrypoint, args...), Env: config.Env, Dir: config.WorkingDir,
			Stdin: strings.NewReader(stdin), SysProcAttr: confined(t, root, config.User),
		}
		return output(t, cmd)
	}

	assert.Contains(t, inside("", "version"), "tenure "+config.Labels[oci.AnnotationVersion]+" ")
	assert.Contains(t, inside("", "simulate", "demo"), demoRan)
	inside("", "plugin", "init", "/tmp/written")
	assert.DirExists(t, filepath.Join(root, "tmp/written"))
	// The image has no zone files. The window opens at 02:00 in Kolkata.
	assert.Contains(t, inside(expiredOutsideAWindow, "plan", "-f", "-", "-o", "json", "--now", "2026-03-02T12:00:00Z"), `"2026-03-02T20:30:00Z"`)
}

const expiredOutsideAWindow = `
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata: {name: general}
spec:
  provider: sim
  nodeSelector: {matchLabels: {pool: general}}
  policies: {expiration: [{settings: {after: 1d}}]}
  budgets: [{nodes: 0, schedule: "0 2 * * *", duration: 1h, timeZone: Asia/Kolkata, applies: Outside}]
---
apiVersion: v1
kind: Node
metadata: {name: old, labels: {pool: general}, creationTimestamp: "2026-01-01T00:00:00Z"}
spec: {providerID: "sim:///old"}
status: {conditions: [{type: Ready, status: "True"}]}
`

// confined shows a process only the image's files, as the image's user.
func confined(t *testing.T, root, user string) *syscall.SysProcAttr {
	var uid, gid uint32
	_, err := fmt.Sscanf(user, "%d:%d", &uid, &gid)
	require.NoError(t, err)
	require.NotZero(t, uid)
	if os.Geteuid() == 0 {
		return &syscall.SysProcAttr{Chroot: root, Credential: &syscall.Credential{Uid: uid, Gid: gid}}
	}
	attributes := &syscall.SysProcAttr{
		Chroot: "/", Cloneflags: syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: int(uid), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: int(gid), HostID: os.Getegid(), Size: 1}},
	}
	probe := exec.CommandContext(t.Context(), "true")
	if probe.SysProcAttr = attributes; probe.Run() != nil {
		t.Skip("running the image needs root, or user namespaces")
	}
	attributes.Chroot = root
	return attributes
}

func startRegistry(t *testing.T) (address string) {
	program, err := process.Find("docker-registry")
	require.NoError(t, err)
	address, err = process.FreeAddress()
	require.NoError(t, err)
	dir := t.TempDir()
	config := filepath.Join(dir, "registry.yaml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, "version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: %q}\n", dir, address), 0o600))
	server, err := process.Start(exec.Command(program, "serve", config), filepath.Join(dir, "registry.log"))
	require.NoError(t, err)
	t.Cleanup(server.Kill)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.NoError(t, server.Await(ctx, func(context.Context) error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	}))
	return address
}
