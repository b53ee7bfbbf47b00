// Package controlplane runs a real Kubernetes control plane on loopback: etcd,
// kube-apiserver, kube-controller-manager and kube-scheduler.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/internal/process"
)

// Options shape a control plane. The zero value gives a whole one with Kubernetes' own timings.
type Options struct {
	// NodeMonitorGracePeriod is how long a silent node takes to turn Unknown.
	NodeMonitorGracePeriod time.Duration
	// Audit logs every request of Tenure's user to ControlPlane.AuditLog.
	Audit bool
	// NoControllerManager leaves out the controller manager, and with it the
	// admission plugins that rely on it: pods need no service account, and new
	// nodes get no not-ready taint.
	NoControllerManager bool
	// Controllers, if set, are the only ones that run. Those admission plugins are then left out too.
	Controllers []string
	// FeatureGates are switched on in every program, and AlphaAPIs are the group versions that they need served.
	FeatureGates, AlphaAPIs []string
	// SchedulerSettings are fields of a KubeSchedulerConfiguration, in YAML.
	SchedulerSettings string
}

// User is one way into the cluster.
type User struct {
	Config     *rest.Config
	Kubeconfig string
}

// ControlPlane is a running control plane. Everything that it stores is thrown away by Stop.
type ControlPlane struct {
	// Admin may do anything, with no limit on its rate.
	Admin User
	// Tenure is the controller's service account, which has only the roles bound to it.
	Tenure User
	// Dir holds the data, and a log for each program.
	Dir string
	// AuditLog holds one JSON event a line, if Options.Audit is set.
	AuditLog string

	options     Options
	etcdAddress string
	apiAddress  string
	failed      chan error

	mu      sync.Mutex
	running map[string]*process.Process
}

const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"

	startTimeout = 3 * time.Minute
)

// Start returns once the control plane can run pods. ctx limits only the start.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	for _, program := range []string{etcd, apiServer, controllerManager, scheduler} {
		if _, err := process.Find(program); err != nil {
			return nil, err
		}
	}
	dir, err := os.MkdirTemp("", "tenure-sandbox-")
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{Dir: dir, options: options, failed: make(chan error, 1), running: map[string]*process.Process{}}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for _, step := range []func(context.Context) error{c.prepare, c.startEtcd, c.StartAPIServer, c.startScheduler, c.startControllerManager} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("starting the control plane: %w", err), c.Stop())
		}
	}
	return c, nil
}

// Stop ends the programs and removes Dir.
func (c *ControlPlane) Stop() error {
	// They are killed, since a graceful end takes seconds and saves nothing that is kept.
	for _, program := range []string{scheduler, controllerManager, apiServer, etcd} {
		c.kill(program)
	}
	return os.RemoveAll(c.Dir)
}

// KillAPIServer begins an outage, which StartAPIServer ends.
func (c *ControlPlane) KillAPIServer() { c.kill(apiServer) }

// Failed yields an error if a program ends by itself.
func (c *ControlPlane) Failed() <-chan error { return c.failed }

func (c *ControlPlane) path(name string) string { return filepath.Join(c.Dir, name) }

func (c *ControlPlane) start(program string, flags ...string) (*process.Process, error) {
	path, err := process.Find(program)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, flags...)
	// etcd would take settings from ETCD_ variables. A lazier collector saves much CPU.
	cmd.Env = []string{"GOGC=200"}
	child, err := process.Start(cmd, c.path(program+".log"))
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running[program] = child
	go c.watch(program, child)
	return child, nil
}

func (c *ControlPlane) watch(program string, child *process.Process) {
	<-child.Done()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running[program] == child {
		select {
		case c.failed <- child.Obituary():
		default:
		}
	}
}

func (c *ControlPlane) kill(program string) {
	c.mu.Lock()
	child := c.running[program]
	delete(c.running, program)
	c.mu.Unlock()
	if child != nil {
		child.Kill()
	}
}
