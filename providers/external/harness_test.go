package external

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"log/slog"
	"net"
	"os"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tenure-project/tenure/providers"
	pb "github.com/tenure-project/tenure/providers/external/internal/providerv1"
)

// TestMain lets the test's executable serve as the program. That passes each call
// on to a provider in the test's process, which outlives it as a cloud would.
func TestMain(m *testing.M) {
	switch {
	case os.Getenv(handshake.MagicCookieKey) != "":
		Serve(relayTo(os.Args[1]))
	case os.Getenv(actAsTenure) != "":
		startAndLinger(os.Getenv(actAsTenure))
	default:
		// Under the race detector each program would otherwise sleep for a second as it exits.
		if err := os.Setenv("GORACE", "atexit_sleep_ms=0 "+os.Getenv("GORACE")); err != nil {
			log.Fatal(err)
		}
		goleak.VerifyTestMain(m)
	}
}

func relayTo(socket string) *Provider {
	conn, err := grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	rpc := pb.NewProviderClient(conn)
	capabilities, err := rpc.GetCapabilities(context.Background(), &pb.GetCapabilitiesRequest{})
	if err != nil {
		log.Fatal("no cloud at ", socket)
	}
	return &Provider{
		program:      Program{Timeout: time.Hour, Log: slog.New(slog.DiscardHandler)},
		capabilities: decodeCapabilities(capabilities),
		current: &child{
			connection: connection{rpc: rpc}, silentSince: map[string]time.Time{},
			broken: context.Background(), abandon: func(error) {},
		},
	}
}

const actAsTenure = "TEST_CLOUD_SOCKET"

// startAndLinger prints the process ID of the program that it started.
func startAndLinger(socket string) {
	p, err := Start(context.Background(), testProgram(socket))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.current.cmd.Process.Pid)
	time.Sleep(time.Minute)
}

var self = sync.OnceValues(func() (file, digest string) {
	file, err := os.Executable()
	if err != nil {
		panic(err)
	}
	content, err := os.ReadFile(file)
	if err != nil {
		panic(err)
	}
	return file, fmt.Sprintf("sha256:%x", sha256.Sum256(content))
})

func testProgram(socket string) Program {
	file, digest := self()
	return Program{Name: "acme", Path: file, Digest: digest, Args: []string{socket}, Log: slog.New(slog.DiscardHandler)}
}

// rig is a program, and the cloud behind it.
type rig struct {
	*Provider
	t       *testing.T
	program Program
	// after runs when the cloud has done what a method asked, before it answers.
	after atomic.Pointer[func(ctx context.Context, method string)]
}

func newRig(t *testing.T, cloud providers.Provider) *rig {
	dir, err := os.MkdirTemp("", "cloud") //nolint:usetesting // t.TempDir is too long for a socket's path
	require.NoError(t, err)
	r := &rig{t: t, program: testProgram(filepath.Join(dir, "socket"))}
	listener, err := net.Listen("unix", r.program.Args[0])
	require.NoError(t, err)
	backend := grpc.NewServer(grpc.MaxRecvMsgSize(maxMessage), grpc.UnaryInterceptor(
		func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			answer, err := handle(ctx, request)
			if after := r.after.Load(); after != nil {
				(*after)(ctx, path.Base(info.FullMethod))
			}
			return answer, err
		}))
	pb.RegisterProviderServer(backend, &server{provider: cloud})
	go func() { _ = backend.Serve(listener) }()
	t.Cleanup(func() {
		backend.Stop()
		assert.NoError(t, os.RemoveAll(dir))
	})
	return r
}

func (r *rig) start() *rig {
	p, err := start(r.t.Context(), r.program, func(time.Duration) time.Duration { return time.Millisecond })
	require.NoError(r.t, err)
	r.t.Cleanup(func() { assert.NoError(r.t, p.Close()) })
	r.Provider = p
	return r
}

// process waits until the program is up.
func (r *rig) process() *os.Process {
	var c *child
	require.Eventually(r.t, func() bool {
		c, _ = r.running(r.t.Context())
		return c != nil
	}, time.Minute, time.Millisecond)
	return c.cmd.Process
}

// during does something to the program in the next call of a method, which is never answered.
func (r *rig) during(method string, do func(*os.Process) error) {
	process := r.process()
	r.after.Store(new(func(ctx context.Context, called string) {
		if called == method {
			r.after.Store(nil)
			assert.NoError(r.t, do(process))
			<-ctx.Done()
		}
	}))
}

// assertUnknown checks that err promises nothing.
func assertUnknown(t *testing.T, err error) {
	t.Helper()
	require.Error(t, err)
	for _, known := range errorKinds {
		assert.NotErrorIs(t, err, known.err)
	}
}
