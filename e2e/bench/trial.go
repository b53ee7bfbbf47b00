package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/tenure-project/tenure/internal/process"
	"github.com/tenure-project/tenure/internal/test/sandbox"
	"github.com/tenure-project/tenure/internal/test/sandbox/controlplane"
)

const (
	glance = 200 * time.Millisecond
	// startUpQuiet is the time without a write after which a controller is taken to have started.
	startUpQuiet = 5 * time.Second
)

var errLimit = errors.New("-limit was reached")

// trial is one workload on one subject, in a sandbox of its own.
type trial struct {
	options
	subject *subject
	box     *sandbox.Sandbox
	client  kubernetes.Interface
	// files is the path of the figures and of the log, without an extension.
	files      string
	controller *process.Process
	proc       procfs.Proc
	audit      auditLog
	result     result
	stage      *stage

	mu      sync.Mutex
	history *history
	// recreate, if set, makes up for each pod that goes.
	recreate func(app string) error
}

func measure(ctx context.Context, s *subject, o options) (err error) {
	box, err := sandbox.Start(ctx, sandbox.Options{ControlPlane: controlplane.Options{Audit: true}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, box.Stop()) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	audit, err := os.OpenFile(box.AuditLog, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return err
	}
	defer audit.Close()

	now := time.Now().UTC()
	t := &trial{
		options: o, subject: s, box: box, history: newHistory(), audit: auditLog{reader: bufio.NewReader(audit)},
		files:  filepath.Join(o.out, fmt.Sprintf("%s-%s-%s", s.Name, o.workload, now.Format("20060102-150405"))),
		result: result{Subject: s.Name, Workload: o.workload, Scale: o.scale, StartedAt: now},
	}
	defer func() {
		if t.controller != nil {
			t.controller.Kill()
		}
	}()
	if err := t.watch(ctx); err != nil {
		return err
	}
	// The stages that were finished are kept even if a later one fails.
	return errors.Join(workloads[o.workload](t, ctx), t.result.save(t.files+".json"))
}

// launch installs the subject with its pool, and starts it.
func (t *trial) launch(ctx context.Context, settings poolSettings) error {
	manifests, err := t.subject.setup()
	if err != nil {
		return err
	}
	for _, manifest := range manifests {
		if err := t.apply(ctx, manifest); err != nil {
			return err
		}
	}
	if err := t.setPool(ctx, settings); err != nil {
		return err
	}
	cmd, err := t.subject.command(t.box.Tenure.Kubeconfig, t.box.Dir)
	if err != nil {
		return err
	}
	if t.controller, err = process.Start(cmd, t.files+".log"); err != nil {
		return err
	}
	t.proc, err = procfs.NewProc(t.controller.PID())
	return err
}

// start is launch, and the wait until the controller has found its feet.
func (t *trial) start(ctx context.Context, settings poolSettings) error {
	if err := t.launch(ctx, settings); err != nil {
		return err
	}
	if err := t.await(ctx, "its first request", t.limit, func() bool { return t.audit.heard }); err != nil {
		return err
	}
	return t.await(ctx, "the end of its start-up", t.limit, t.quietFor(startUpQuiet))
}

func (t *trial) setPool(ctx context.Context, settings poolSettings) error {
	manifest, err := t.subject.pool(settings)
	if err != nil {
		return err
	}
	return t.apply(ctx, manifest)
}

// apply waits for a kind whose CRD has only just been applied.
func (t *trial) apply(ctx context.Context, manifest []byte) error {
	return retry.OnError(wait.Backoff{Steps: 60, Duration: time.Second}, meta.IsNoMatchError, func() error {
		return t.box.Apply(ctx, metav1.NamespaceDefault, manifest)
	})
}

// await calls done, with the history locked, until it is true.
func (t *trial) await(ctx context.Context, what string, limit time.Duration, done func() bool) error {
	var ended <-chan struct{}
	if t.controller != nil {
		ended = t.controller.Done()
	}
	for start := time.Now(); time.Since(start) < limit; {
		if err := t.audit.catchUp(); err != nil {
			return fmt.Errorf("reading the audit log: %w", err)
		}
		t.stage.noteLoad()
		t.mu.Lock()
		finished, err := done(), t.history.err
		t.mu.Unlock()
		if finished || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ended:
			return t.controller.Obituary()
		case err := <-t.box.Failed():
			return err
		case <-time.After(glance):
		}
	}
	return fmt.Errorf("waiting for %s: %w", what, errLimit)
}

// awaitAtMost is await for what need not happen.
func (t *trial) awaitAtMost(ctx context.Context, limit time.Duration, done func() bool) (bool, error) {
	err := t.await(ctx, "the stage's end", limit, done)
	if errors.Is(err, errLimit) {
		return false, nil
	}
	return err == nil, err
}

func (t *trial) quietFor(quiet time.Duration) func() bool {
	start := time.Now()
	return func() bool { return time.Since(t.audit.lastWrite(start)) >= quiet }
}

func (t *trial) begin(name string) (*stage, error) {
	log.Printf("%s: %s", t.subject.Name, name)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.history.fewestRunning = maps.Clone(t.history.running)
	t.stage = &stage{Name: name, Writes: map[string]int{}, start: time.Now()}
	if t.controller == nil {
		return t.stage, nil
	}
	stat, err := t.proc.Stat()
	t.stage.cpuBefore = stat.CPUTime()
	return t.stage, err
}

// end has own add the stage's own figures, with the history locked, and adds those that every stage has.
func (t *trial) end(own func(*history)) error {
	s := t.stage
	stat, statErr := t.proc.Stat()
	status, statusErr := t.proc.NewStatus()
	if err := errors.Join(statErr, statusErr, t.audit.catchUp()); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	own(t.history)

	writes := t.audit.writesSince(s.start)
	for _, write := range writes {
		s.Writes[fmt.Sprintf("%s %s %d", write.Verb, path.Join(write.Object.Resource, write.Object.Subresource), write.Response.Code)]++
	}
	for _, size := range t.history.fleet {
		if size.at.After(s.start) {
			s.Prices = append(s.Prices, [2]float64{s.seconds(size.at), size.price})
		}
	}
	s.count("API writes", len(writes))
	s.add("CPU, s", stat.CPUTime()-s.cpuBefore)
	s.add("RSS at the end, MiB", float64(status.VmRSS)/(1<<20))
	s.add("peak RSS so far, MiB", float64(status.VmHWM)/(1<<20))
	s.add("length, s", s.seconds(time.Now()))
	s.add("load, mean", s.loadSum/float64(max(1, s.loadSamples)))
	t.result.Stages = append(t.result.Stages, s)
	t.stage = nil
	return nil
}
