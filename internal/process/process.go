// Package process finds the programs that `make tools` installs, and runs them
// as children that do not outlive their parent.
package process

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Find returns the path of a program in the tools folder, or else on PATH.
func Find(name string) (string, error) {
	dir := toolsDir()
	folders := []string{dir}
	// A group that brings libraries of its own has a folder to itself.
	groups, _ := os.ReadDir(dir)
	for _, group := range groups {
		folders = append(folders, filepath.Join(dir, group.Name()))
	}
	for _, folder := range folders {
		if path, err := exec.LookPath(filepath.Join(folder, "bin", name)); err == nil {
			return path, nil
		}
	}
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	return "", fmt.Errorf("%s is neither in %s nor on PATH: run `make tools` in a checkout of Tenure, or install it yourself",
		name, filepath.Join(dir, "bin"))
}

// toolsDir must agree with hack/tools.
func toolsDir() string {
	if dir := os.Getenv("TENURE_TOOLS"); dir != "" {
		return dir
	}
	cache := os.Getenv("XDG_CACHE_HOME")
	if cache == "" {
		home, _ := os.UserHomeDir()
		cache = filepath.Join(home, ".cache")
	}
	return filepath.Join(cache, "tenure", "tools")
}

var portsGiven sync.Map

// FreeAddress returns a loopback host:port that nothing listens on. The port is
// below the range from which outgoing connections get theirs, so it stays free
// while its server starts or restarts.
func FreeAddress() (string, error) {
	var err error
	for range 100 {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(15000+rand.IntN(15000)))
		if _, given := portsGiven.LoadOrStore(address, true); given {
			continue
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", errors.Join(errors.New("found no free port on 127.0.0.1"), err)
}

// Process is a running child.
type Process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// Start runs cmd, and appends its output to the file log unless cmd sends it elsewhere.
func Start(cmd *exec.Cmd, log string) (*Process, error) {
	file, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cmd.Stderr = file
	if cmd.Stdout == nil {
		cmd.Stdout = file
	}
	cmd.SysProcAttr = childAttributes()

	p := &Process{cmd: cmd, log: log, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends, so hold on to the thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // The outcome is in cmd.ProcessState.
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// PID is the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Kill ends the process as kill -9 does, and waits until it has gone.
func (p *Process) Kill() { p.Stop(os.Kill) }

// Stop sends a signal, waits for the process to end, and returns its exit
// status: -1 if the signal killed it.
func (p *Process) Stop(signal os.Signal) int {
	_ = p.cmd.Process.Signal(signal) // It may have ended already.
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}

// Await calls ready until it returns nil. It gives up if the process or ctx ends first.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return p.Obituary()
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s (%w): %w\n%s", p.name(), err, ctx.Err(), p.lastWords())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// AwaitListener is Await for a server that is ready once it takes connections.
func (p *Process) AwaitListener(ctx context.Context, address string) error {
	return p.Await(ctx, func(ctx context.Context) error {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

// Obituary waits for the process to end, and says how it did and what it logged last.
func (p *Process) Obituary() error {
	<-p.done
	return fmt.Errorf("%s ended (%s)\n%s", p.name(), p.cmd.ProcessState, p.lastWords())
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }

func (p *Process) lastWords() string {
	log, _ := os.ReadFile(p.log)
	lines := strings.Split(strings.TrimSpace(string(log[max(0, len(log)-4096):])), "\n")
	return strings.Join(lines[max(0, len(lines)-10):], "\n")
}
