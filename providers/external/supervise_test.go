//go:build unix

package external

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

func newCloud() *sim.Cloud { return sim.New(sim.Options{}) }

func (r *rig) poll(ctx context.Context) error {
	instances, err := r.Instances(ctx, providers.Pool{Name: "web"}, nil)
	assert.Empty(r.t, instances)
	return err
}

func (r *rig) awaitService() {
	require.Eventually(r.t, func() bool { return r.poll(r.t.Context()) == nil }, time.Minute, time.Millisecond)
}

// ended counts a zombie too, since a container may have nobody to reap it.
func ended(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
}

func TestAProgramThatHangsIsReplaced(t *testing.T) {
	for name, hang := range map[string]func(*os.Process) error{
		"in one call": func(*os.Process) error { return nil },
		"frozen":      func(p *os.Process) error { return p.Signal(syscall.SIGSTOP) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, newCloud())
			r.program.Timeout = 2 * time.Second
			first := r.start().process()
			r.during("Instances", hang)
			assertUnknown(t, r.poll(t.Context()))
			r.awaitService()
			assert.NotEqual(t, first.Pid, r.process().Pid)
			assert.True(t, ended(first.Pid))
		})
	}
}

func TestAHangIsNoticedByCallersWhoGiveUpEarly(t *testing.T) {
	t.Parallel()
	r := newRig(t, newCloud())
	r.program.Timeout = time.Second
	first := r.start().process()
	require.NoError(t, first.Signal(syscall.SIGSTOP))
	require.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		assert.NotErrorIs(t, r.poll(ctx), providers.ErrNotFound)
		return ended(first.Pid)
	}, time.Minute, time.Millisecond)
}

func TestACancelledCallIsNoHang(t *testing.T) {
	r := newRig(t, newCloud()).start()
	first := r.process()
	ctx, cancel := context.WithCancel(t.Context())
	r.during("Instances", func(*os.Process) error { cancel(); return nil })
	assert.ErrorIs(t, r.poll(ctx), context.Canceled)
	require.NoError(t, r.poll(t.Context()))
	assert.Equal(t, first.Pid, r.process().Pid)
}

// awaitRefusal waits until calls are refused, unmade, for the reason.
func (r *rig) awaitRefusal(why string) {
	require.Eventually(r.t, func() bool {
		ctx, cancel := context.WithTimeout(r.t.Context(), 10*time.Millisecond)
		defer cancel()
		err := r.poll(ctx)
		return errors.Is(err, providers.ErrThrottled) && strings.Contains(err.Error(), why)
	}, time.Minute, time.Millisecond)
}

func TestASwappedExecutableIsNeverRun(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, newCloud())
	link, swapped := filepath.Join(dir, "provider"), filepath.Join(dir, "swapped")
	point := func(target string) {
		_ = os.Remove(link)
		require.NoError(t, os.Symlink(target, link))
	}
	pinned := r.program.Path
	point(pinned)
	r.program.Path = link
	first := r.start().process()

	require.NoError(t, os.WriteFile(swapped, []byte("#!/bin/sh\ntouch \"$0.ran\"\n"), 0o700))
	point(swapped)
	require.NoError(t, first.Kill())
	r.awaitRefusal("is not the file that was pinned")
	_, err := Start(t.Context(), r.program)
	assert.ErrorContains(t, err, "tenure plugin lock --upgrade acme")
	assert.NoFileExists(t, link+".ran")

	point(pinned)
	r.awaitService()
}

type fickle struct {
	providers.Provider
	repeatable atomic.Bool
}

func (f *fickle) Capabilities() providers.Capabilities {
	return providers.Capabilities{RepeatableLaunch: f.repeatable.Load()}
}

func TestCapabilitiesMayNotChange(t *testing.T) {
	cloud := &fickle{Provider: newCloud()}
	cloud.repeatable.Store(true)
	r := newRig(t, cloud).start()
	cloud.repeatable.Store(false)
	require.NoError(t, r.process().Kill())
	r.awaitRefusal("capabilities have changed")
}

func TestACrashDoesNotCondemnAPool(t *testing.T) {
	r := newRig(t, newCloud()).start()
	bad := providers.Pool{Name: "web", Config: []byte(`{"colour": "red"}`)}
	r.during("Validate", (*os.Process).Kill)
	assert.NoError(t, r.Validate(bad))
	r.awaitService()
	_, err := r.Describe(t.Context(), bad, nil)
	assert.ErrorIs(t, err, providers.ErrMisconfigured)
	assert.ErrorContains(t, err, "colour")
}

func TestAFailedStartGivesTheProgramsOwnWords(t *testing.T) {
	_, err := Start(t.Context(), testProgram("/no/such/socket"))
	assert.ErrorContains(t, err, "provider acme: ")
	assert.ErrorContains(t, err, "no cloud at /no/such/socket")
}

func TestPausesDoubleUpToALimit(t *testing.T) {
	var pauses []time.Duration
	for pause := time.Duration(0); len(pauses) < 9; pauses = append(pauses, pause) {
		pause = longerPause(pause)
	}
	assert.Equal(t, "[250ms 500ms 1s 2s 4s 8s 16s 30s 30s]", fmt.Sprint(pauses))
}

func TestCloseLeavesNothing(t *testing.T) {
	r := newRig(t, newCloud()).start()
	pid, socketDir := r.process().Pid, r.current.socketDir
	require.NoError(t, r.Close())
	assert.Eventually(t, func() bool { return ended(pid) }, time.Minute, 10*time.Millisecond)
	assert.NoDirExists(t, socketDir)
	assert.ErrorIs(t, r.poll(t.Context()), providers.ErrThrottled)
}

func TestTheProgramEndsWhenTenureIsKilled(t *testing.T) {
	t.Parallel()
	r := newRig(t, newCloud())
	tenure := exec.CommandContext(t.Context(), r.program.Path)
	socket := r.program.Args[0]
	tenure.Env = append(os.Environ(), actAsTenure+"="+socket, "TMPDIR="+filepath.Dir(socket))
	stdout, err := tenure.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, tenure.Start())
	var pid int
	_, err = fmt.Fscan(stdout, &pid)
	require.NoError(t, err)
	require.False(t, ended(pid))

	require.NoError(t, tenure.Process.Kill())
	require.Error(t, tenure.Wait())
	assert.Eventually(t, func() bool { return ended(pid) }, time.Minute, 50*time.Millisecond)
}

// queue offers its notice until that is stored.
type queue struct {
	providers.Provider
	notice providers.Notice
	stored atomic.Bool
}

func (q *queue) Listen(ctx context.Context, handle func(context.Context, providers.Notice) error) error {
	for ctx.Err() == nil && !q.stored.Load() {
		q.stored.CompareAndSwap(false, handle(ctx, q.notice) == nil)
	}
	<-ctx.Done()
	return nil
}

func TestANoticeSurvivesARefusalAndACrash(t *testing.T) {
	t.Parallel()
	cloud := &queue{Provider: newCloud(), notice: providers.Notice{InstanceID: "i-1", At: time.Unix(1e9, 0).UTC(), Why: "spot"}}
	r := newRig(t, cloud).start()
	first := r.process()
	var heard atomic.Int32
	go func() {
		_ = r.Listen(t.Context(), func(_ context.Context, notice providers.Notice) error {
			assert.Equal(t, cloud.notice, notice)
			switch heard.Add(1) {
			case 1:
				return errors.New("the API server is down")
			case 2:
				return errors.Join(first.Kill(), errors.New("and still is"))
			}
			return nil
		})
	}()
	require.Eventually(t, cloud.stored.Load, time.Minute, time.Millisecond)
	assert.GreaterOrEqual(t, heard.Load(), int32(3))
}

func TestNoCallPassesTheFence(t *testing.T) {
	var calls atomic.Int32
	errLost := errors.New("the lease is lost")
	r := newRig(t, newCloud())
	r.program.Fence = func() error {
		if calls.Load() > 0 {
			return errLost
		}
		return nil
	}
	r.start().after.Store(new(func(context.Context, string) { calls.Add(1) }))
	require.NoError(t, r.poll(t.Context()))
	assert.ErrorIs(t, r.Terminate(t.Context(), providers.TerminateRequest{}), errLost)
	assert.EqualValues(t, 1, calls.Load())
}
