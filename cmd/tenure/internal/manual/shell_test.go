package manual

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

const (
	registryName  = "registry.example.com"
	scriptTimeout = 5 * time.Minute
)

// programs are all that a page may start. Any other might reach past this machine.
var programs = []string{"tenure", "kubectl", "helm", "go", "promtool", "cargo", "jq", "cat", "cp", "mkdir", "rm", "sort", "grep", "head", "hack/tools"}

// world is what a reader has at hand.
type world struct {
	// reader is a folder of the files that pages speak of and do not make.
	reader string
	env    []string
	// registry takes the place of registryName.
	registry string
	// serve runs a command that goes on until it is stopped. It is nil where there is no cluster.
	serve func(t *testing.T, cmd *exec.Cmd, background bool) error
}

// newWorld has no cluster, no cloud and no network.
func newWorld(t *testing.T) *world {
	home := t.TempDir()
	w := &world{reader: t.TempDir(), registry: registryName}
	w.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + os.TempDir(), "READER=" + w.reader, "AWS_EC2_METADATA_DISABLED=true",
		"GOPROXY=off", "CARGO_NET_OFFLINE=true",
	}
	sh := w.open(t, w.reader)
	require.NoError(t, os.CopyFS(filepath.Join(w.reader, "examples"), os.DirFS(filepath.Join(checkout, "examples"))))
	sh.unpack("reader.txtar")
	return w
}

// shell is one reader's terminal.
type shell struct {
	*world
	t              *testing.T
	runner         *interp.Runner
	stdout, stderr sharedBuffer
	// background says that the statement being run ends in &.
	background bool
	// unaided means that the reader has a checkout and nothing else.
	unaided bool
}

// sharedBuffer takes the writes of a pipeline's commands.
type sharedBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (b *sharedBuffer) Write(text []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text = append(b.text, text...)
	return len(text), nil
}

// take empties the buffer.
func (b *sharedBuffer) take() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	text := string(b.text)
	b.text = nil
	return text
}

func (w *world) open(t *testing.T, dir string) *shell {
	sh := &shell{world: w, t: t}
	var err error
	sh.runner, err = interp.New(interp.Dir(dir), interp.Env(expand.ListEnviron(w.env...)), interp.Params("-e", "-u", "-o", "pipefail"),
		interp.StdIO(nil, &sh.stdout, &sh.stderr), interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return sh.exec }))
	require.NoError(t, err)
	return sh
}

// openInCheckout starts in a checkout with the reader's files in it.
func (w *world) openInCheckout(t *testing.T) *shell {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(w.reader)))
	return w.checkOut(t, dir)
}

// openUnaided starts in a fresh checkout.
func (w *world) openUnaided(t *testing.T) *shell {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(filepath.Join(checkout, "examples"))))
	sh := w.checkOut(t, dir)
	sh.unaided = true
	return sh
}

// checkOut adds the rest of a checkout to dir. Only the folders that pages write in are copies.
func (w *world) checkOut(t *testing.T, dir string) *shell {
	require.NoError(t, os.CopyFS(filepath.Join(dir, "deploy"), os.DirFS(filepath.Join(checkout, "deploy"))))
	for _, name := range []string{"core", "hack", "internal", "plugins", "providers", "sdk", "go.mod", "go.sum"} {
		path, err := filepath.Abs(filepath.Join(checkout, name))
		require.NoError(t, errors.Join(err, os.Symlink(path, filepath.Join(dir, name))))
	}
	return w.open(t, dir)
}

// unpack saves the files of an archive in testdata, and runs its comment.
func (sh *shell) unpack(name string) {
	archive, err := txtar.ParseFile(filepath.Join("testdata", name))
	require.NoError(sh.t, err)
	for _, file := range archive.Files {
		sh.save(file.Name, string(file.Data))
	}
	sh.run(name, string(archive.Comment))
}

func (sh *shell) save(name, content string) {
	path := filepath.Join(sh.runner.Dir, name)
	require.NoError(sh.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(sh.t, os.WriteFile(path, []byte(strings.ReplaceAll(content, registryName, sh.registry)), 0o644))
}

// run returns the script's output. Every command must succeed, those before an && too.
func (sh *shell) run(where, script string) string {
	ctx, cancel := context.WithTimeout(sh.t.Context(), scriptTimeout)
	defer cancel()
	for _, statement := range parse(sh.t, where, strings.ReplaceAll(script, registryName, sh.registry)).Stmts {
		sh.background, statement.Background = statement.Background, false // serve returns once the command is up.
		err := sh.runner.Run(ctx, statement)
		require.NoError(sh.t, err, "%s: %s\n%s", where, source(statement), sh.stderr.take())
	}
	return sh.stdout.take()
}

func parse(t *testing.T, where, script string) *syntax.File {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), where)
	require.NoError(t, err)
	return file
}

func source(node syntax.Node) string {
	var text strings.Builder
	_ = syntax.NewPrinter().Print(&text, node) // A Builder takes anything.
	return text.String()
}

var (
	dumping = regexp.MustCompile(`^kubectl get nodes,pods\S* -A -o (json|yaml)$`)
	serving = regexp.MustCompile(`^(tenure run|tenure sandbox$|tenure sandbox -|kubectl .* --watch)`)
)

func (sh *shell) exec(ctx context.Context, args []string) error {
	if u := unrunnableAs(args); u != nil {
		if err := u.check(args); err != nil {
			return fmt.Errorf("%w (it is not run: %s)", err, u.why)
		}
		return nil
	}
	if !slices.Contains(programs, args[0]) {
		return fmt.Errorf("nothing runs %s: add it to programs, or with a reason to unrunnable", args[0])
	}
	line, call := strings.Join(args, " "), interp.HandlerCtx(ctx)
	switch {
	case serving.MatchString(line):
		return sh.serve(sh.t, command(context.WithoutCancel(ctx), args), sh.background)
	case !dumping.MatchString(line):
		return runTo(call.Stdout, command(ctx, args))
	case sh.serve != nil:
		if err := runTo(io.Discard, command(ctx, args)); err != nil {
			return err
		}
	}
	// The sample takes the place of the sandbox's objects, so that the output shown is the same each time.
	dump, err := os.ReadFile(filepath.Join(checkout, "examples/cluster.json"))
	if sh.unaided {
		// A newcomer's own cluster is not the sample, so a page that shows the sample's output for it must fail.
		dump = []byte(strings.NewReplacer("ip-10-0-", "ip-172-16-", "m6i.", "m5.", `"2026-`, `"2025-`).Replace(string(dump)))
	}
	if err == nil {
		_, err = call.Stdout.Write(dump)
	}
	return err
}

func runTo(stdout io.Writer, cmd *exec.Cmd) error {
	cmd.Stdout = stdout
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return interp.ExitStatus(exit.ExitCode())
	}
	return err
}

// command is as the shell would start it, but for its stdout.
func command(ctx context.Context, args []string) *exec.Cmd {
	call := interp.HandlerCtx(ctx)
	path, err := interp.LookPathDir(call.Dir, call.Env, args[0])
	cmd := exec.CommandContext(ctx, path, args[1:]...)
	cmd.Err, cmd.Dir, cmd.Stdin, cmd.Stderr = err, call.Dir, call.Stdin, call.Stderr
	for name, variable := range call.Env.Each {
		if variable.Exported {
			cmd.Env = append(cmd.Env, name+"="+variable.String())
		}
	}
	return cmd
}
