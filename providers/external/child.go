package external

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"

	"github.com/tenure-project/tenure/providers"
	pb "github.com/tenure-project/tenure/providers/external/internal/providerv1"
)

const (
	startTimeout = 30 * time.Second
	// stopTimeout bounds the wait for a program that is frozen, or whose own
	// children hold its pipes open.
	stopTimeout = 3 * time.Second
	maxLogLine  = 4 << 10
)

// child is one run of the program.
type child struct {
	connection
	capabilities providers.Capabilities

	cmd       *exec.Cmd
	client    *plugin.Client
	socketDir string

	// broken ends, with the cause, when the program must be replaced.
	broken  context.Context
	abandon context.CancelCauseFunc

	mu sync.Mutex
	// silentSince is, by method, the start of the first call to time out since the last answer.
	silentSince map[string]time.Time
}

func startChild(ctx context.Context, program Program) (*child, error) {
	checksum, err := hex.DecodeString(strings.TrimPrefix(program.Digest, "sha256:"))
	if err != nil || len(checksum) != sha256.Size {
		return nil, fmt.Errorf("the digest is %q: want sha256: and 64 hex digits", program.Digest)
	}
	// The folder is private, so nobody else can reach the socket.
	socketDir, err := os.MkdirTemp("", "tenure-")
	if err != nil {
		return nil, fmt.Errorf("making a folder for its socket (set TMPDIR to a writable one): %w", err)
	}
	c := &child{socketDir: socketDir, silentSince: map[string]time.Time{}}
	c.broken, c.abandon = context.WithCancelCause(context.Background())
	c.cmd = exec.CommandContext(c.broken, program.Path, program.Args...)
	c.cmd.Dir = program.Dir
	c.cmd.Env = append(os.Environ(), plugin.EnvUnixSocketDir+"="+socketDir)
	stderr := &lineLog{log: program.Log}
	c.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  handshake,
		Plugins:          plugin.PluginSet{pluginName: &grpcPlugin{}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Cmd:              c.cmd,
		SkipHostEnv:      true,
		SecureConfig:     &plugin.SecureConfig{Checksum: checksum, Hash: sha256.New()},
		AutoMTLS:         runtime.GOOS == "windows", // There it listens on a port, which any local user can reach.
		StartTimeout:     startTimeout,
		Logger:           hclog.NewNullLogger(),
		Stderr:           stderr,
		SyncStderr:       &lineLog{log: program.Log},
		SyncStdout:       &lineLog{log: program.Log},
	})

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { c.abandon(ctx.Err()) })()
	if err := c.connect(ctx); err != nil {
		c.abandon(err)
		c.stop()
		return nil, explainStart(program, err, stderr.lastLine())
	}
	return c, nil
}

func (c *child) connect(ctx context.Context) error {
	protocol, err := c.client.Client()
	if err != nil {
		return err
	}
	dispensed, err := protocol.Dispense(pluginName)
	if err != nil {
		return err
	}
	c.connection = dispensed.(connection)
	capabilities, err := c.rpc.GetCapabilities(ctx, &pb.GetCapabilitiesRequest{})
	c.capabilities = decodeCapabilities(capabilities)
	return err
}

func explainStart(program Program, err error, lastWords string) error {
	if errors.Is(err, plugin.ErrChecksumsDoNotMatch) {
		return fmt.Errorf("%s is not the file that was pinned (%s): restore it, or run tenure plugin lock --upgrade %s",
			program.Path, program.Digest, program.Name)
	}
	// go-plugin's further lines are guesses.
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return fmt.Errorf("%s did not start as a provider of protocol version %d: %s",
		program.Path, handshake.ProtocolVersion, cmp.Or(lastWords, cause))
}

// stop asks the program to end, unless it was abandoned, and then makes sure.
func (c *child) stop() {
	stopped := make(chan struct{})
	go func() {
		c.client.Kill()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(stopTimeout):
	}
	c.abandon(errors.New("it was stopped"))
	_ = os.RemoveAll(c.socketDir)
}

func (c *child) answered(method string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.silentSince, method)
}

// timedOut abandons the program once a method has gone unanswered for limit.
// That may take several calls, if their callers give up sooner.
func (c *child) timedOut(method string, began time.Time, limit time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, silent := c.silentSince[method]; !silent {
		c.silentSince[method] = began
	}
	if time.Since(c.silentSince[method]) >= limit {
		c.abandon(fmt.Errorf("it left %s unanswered for %s", method, limit))
	}
}

// lineLog logs what a program prints, line by line.
type lineLog struct {
	log *slog.Logger

	mu      sync.Mutex
	partial []byte
	last    string
}

func (l *lineLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for piece := range bytes.Lines(p) {
		l.partial = append(l.partial, piece[:min(len(piece), maxLogLine-len(l.partial))]...)
		if !bytes.HasSuffix(piece, []byte("\n")) {
			break
		}
		if line := string(bytes.TrimSpace(l.partial)); line != "" {
			l.last = line
			l.log.Info("provider output", "line", line)
		}
		l.partial = l.partial[:0]
	}
	return len(p), nil
}

func (l *lineLog) lastLine() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}
