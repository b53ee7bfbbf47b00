package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/tenure-project/tenure/providers"
)

const (
	defaultTimeout = time.Minute
	// The pause before a restart doubles from minPause to maxPause, and starts
	// over once the program has run for steadyAfter.
	minPause    = 250 * time.Millisecond
	maxPause    = 30 * time.Second
	steadyAfter = 5 * time.Minute
	// restartWait is how long a call waits for a program that is down.
	restartWait = 5 * time.Second
)

// Program is an external provider's executable, and how to run it.
type Program struct {
	// Name is what pools call the provider.
	Name string
	Path string
	Args []string
	// Dir is the working directory; Tenure's own if empty.
	Dir string
	// Digest is "sha256:" and the executable's checksum. It is checked at every start.
	Digest string
	// Timeout is how long a call may go unanswered before the program is taken
	// to hang; a minute if zero.
	Timeout time.Duration
	// Log gets the program's output and its restarts; slog's default if nil.
	Log *slog.Logger
	// Fence, if set, is asked just before each call to the program, and stops it with an error.
	Fence func() error
}

// Provider is a providers.Provider and providers.Notifier that a Program serves.
//
// A program that exits or hangs is restarted with back-off. A call that it cut
// short fails with an unknown outcome, and one that finds it down with
// providers.ErrThrottled: only the program itself can say that something is gone.
type Provider struct {
	program      Program
	capabilities providers.Capabilities

	stop    context.CancelFunc
	stopped chan struct{}

	mu sync.Mutex
	// current is nil while the program is down, and downFor says why.
	current *child
	downFor error
	// changed is closed, and replaced, whenever current is set.
	changed chan struct{}
}

var (
	_ providers.Provider = (*Provider)(nil)
	_ providers.Notifier = (*Provider)(nil)
)

// Start runs the program, and keeps it running until Close. ctx bounds only
// this first start.
func Start(ctx context.Context, program Program) (*Provider, error) {
	return start(ctx, program, longerPause)
}

func longerPause(last time.Duration) time.Duration { return min(max(2*last, minPause), maxPause) }

func start(ctx context.Context, program Program, nextPause func(time.Duration) time.Duration) (*Provider, error) {
	program.Timeout = cmp.Or(program.Timeout, defaultTimeout)
	program.Log = cmp.Or(program.Log, slog.Default()).With("provider", program.Name)
	first, err := startChild(ctx, program)
	if err != nil {
		return nil, fmt.Errorf("provider %s: %w", program.Name, err)
	}
	life, stop := context.WithCancel(context.Background())
	p := &Provider{
		program: program, capabilities: first.capabilities,
		stop: stop, stopped: make(chan struct{}),
		current: first, changed: make(chan struct{}),
	}
	go p.supervise(life, first, nextPause)
	return p, nil
}

// Close stops the program.
func (p *Provider) Close() error {
	p.stop()
	<-p.stopped
	return nil
}

func (p *Provider) supervise(life context.Context, running *child, nextPause func(time.Duration) time.Duration) {
	defer close(p.stopped)
	var pause time.Duration
	for {
		began := time.Now()
		err := p.waitForExit(life, running)
		if time.Since(began) >= steadyAfter {
			pause = 0
		}
		for ; err != nil; running, err = p.restart(life) {
			if life.Err() != nil {
				return
			}
			pause = nextPause(pause)
			p.set(nil, err)
			p.program.Log.Warn("provider is down", "error", err, "restartIn", pause)
			select {
			case <-life.Done():
				return
			case <-time.After(pause):
			}
		}
		p.set(running, nil)
		p.program.Log.Info("provider restarted")
	}
}

// waitForExit returns when the child has ended, with the reason.
func (p *Provider) waitForExit(life context.Context, c *child) (why error) {
	select {
	case <-life.Done():
		why = errors.New("it was closed")
	case <-c.exited:
		why = fmt.Errorf("it exited (%s)", c.cmd.ProcessState)
	case <-c.broken.Done():
		why = context.Cause(c.broken)
	}
	p.set(nil, why)
	c.stop()
	return why
}

func (p *Provider) restart(life context.Context) (*child, error) {
	c, err := startChild(life, p.program)
	if err != nil {
		return nil, err
	}
	// The engine has planned with the first answer, such as that a launch may be repeated.
	if !reflect.DeepEqual(c.capabilities, p.capabilities) {
		c.stop()
		return nil, errors.New("its capabilities have changed: restart Tenure to accept them")
	}
	return c, nil
}

func (p *Provider) set(c *child, downFor error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current, p.downFor = c, downFor
	close(p.changed)
	p.changed = make(chan struct{})
}

// running returns the child, after waiting a little if it is being restarted.
func (p *Provider) running(ctx context.Context) (*child, error) {
	ctx, cancel := context.WithTimeout(ctx, restartWait)
	defer cancel()
	for {
		p.mu.Lock()
		c, why, changed := p.current, p.downFor, p.changed
		p.mu.Unlock()
		if c != nil {
			if why = context.Cause(c.broken); why == nil {
				return c, nil
			}
		}
		select {
		case <-changed:
			continue
		case <-p.stopped:
		case <-ctx.Done():
		}
		return nil, remoteError{fmt.Sprintf("provider %s is not running: %v", p.program.Name, why), providers.ErrThrottled}
	}
}
