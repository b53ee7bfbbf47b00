// Package sandbox is a cluster to try Tenure on: a real control plane, a
// simulated cloud, and a simulated kubelet for each of that cloud's machines.
package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/internal/test/sandbox/controlplane"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

// Options shape a sandbox.
type Options struct {
	ControlPlane controlplane.Options
	Cloud        sim.Options
	// Intercept, if set, stands between the controller and the cloud.
	Intercept func(providers.Provider) providers.Provider
}

// Sandbox is a running sandbox, with Tenure's CRDs and roles installed, and at first no nodes.
type Sandbox struct {
	*controlplane.ControlPlane
	Cloud *sim.Cloud
	// Kubelets follow Cloud by themselves, and also take machines from anywhere else.
	Kubelets *kubelet.Fleet
	// Client is the admin's.
	Client client.WithWatch

	log     *os.File
	cancel  context.CancelFunc
	running sync.WaitGroup

	following sync.Mutex
	naming    sync.Mutex
}

const (
	defaultHeartbeat = 10 * time.Second
	// glance is how often the sandbox looks at what gives it no word of a change.
	glance = 50 * time.Millisecond
)

// Start returns once the sandbox is ready for use. ctx limits only the start.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	plane, err := controlplane.Start(ctx, options.ControlPlane)
	if err != nil {
		return nil, err
	}
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s := &Sandbox{ControlPlane: plane, Cloud: sim.New(options.Cloud), cancel: cancel}
	if err := s.start(ctx, life, options); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the sandbox: %w", err), s.Stop())
	}
	return s, nil
}

func (s *Sandbox) start(ctx, life context.Context, options Options) (err error) {
	if s.Client, err = newClient(s.Admin.Config); err != nil {
		return err
	}
	if s.log, err = os.Create(filepath.Join(s.Dir, "kubelets.log")); err != nil {
		return err
	}
	s.Kubelets, err = kubelet.New(s.Admin.Config, kubelet.Options{
		Heartbeat: min(defaultHeartbeat, cmp.Or(options.ControlPlane.NodeMonitorGracePeriod/5, defaultHeartbeat)),
		Log:       slog.New(slog.NewTextHandler(s.log, nil)),
	})
	if err != nil {
		return err
	}
	s.running.Go(func() { s.Kubelets.Run(life) })
	s.running.Go(func() {
		for life.Err() == nil {
			s.followCloud()
			time.Sleep(glance)
		}
	})
	var cloud providers.Provider = s.Cloud
	if options.Intercept != nil {
		cloud = options.Intercept(cloud)
	}
	address, err := s.serve(life, s.handler(cloud))
	if err != nil {
		return err
	}
	return s.install(ctx, address)
}

// Stop ends the sandbox and removes all that it made.
func (s *Sandbox) Stop() error {
	s.cancel()
	s.running.Wait()
	if s.log != nil {
		_ = s.log.Close() // It is about to be removed.
	}
	return s.ControlPlane.Stop()
}

// followCloud tells the kubelets what has become of their machines.
func (s *Sandbox) followCloud() {
	s.following.Lock()
	defer s.following.Unlock()
	for _, m := range s.Cloud.Changed() {
		if m.State == providers.Gone {
			s.Kubelets.Remove(m.Node.Name)
		} else {
			s.Kubelets.Set(kubelet.Machine{Node: m.Node, Up: m.Up, BootID: m.BootID, Devices: m.Devices})
		}
	}
}

// serve listens on loopback until ctx ends, and returns the URL.
func (s *Sandbox) serve(ctx context.Context, handler http.Handler) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	// Only those who can read the cluster learn the path: not a web page, nor another user of this machine.
	secret := "/" + rand.Text()
	server := &http.Server{Handler: http.StripPrefix(secret, handler), ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	s.running.Go(func() { _ = server.Serve(listener) }) // It ends when it is closed.
	return "http://" + listener.Addr().String() + secret, nil
}
