package core

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/core/internal/kube"
	"github.com/tenure-project/tenure/core/internal/view"
)

// statusKinds are all that a Status is made from, beside the lease.
var statusKinds = []view.Kind{view.PoolKind, view.TenureKind, view.NodeKind}

const (
	statusEvery  = 2 * time.Second
	probeTimeout = 10 * time.Second
)

// ReadStatus sums up a live cluster's pools, or only the named one. It reads pools, Tenures, Nodes and the controller's lease, and writes nothing.
func ReadStatus(ctx context.Context, config *rest.Config, pool string) (*Status, error) {
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	cluster := view.New()
	if err := client.Load(ctx, cluster, time.Now(), statusKinds...); err != nil {
		return nil, err
	}
	status, err := statusOf(cluster, pool, present())
	if err == nil {
		status.readLease(ctx, client)
	}
	return status, err
}

// WatchStatus gives show a Status every few seconds, changed or not, until ctx ends or show fails. It watches, and so lists nothing again.
func WatchStatus(ctx context.Context, config *rest.Config, pool string, show func(*Status) error) error {
	client, err := kube.New(config)
	if err != nil {
		return err
	}
	// A watch would only retry, where a missing right or CRD should be one clear error.
	for _, kind := range statusKinds {
		if err := client.Probe(ctx, kind); err != nil {
			return err
		}
	}
	var (
		cluster  = view.New()
		mutex    sync.Mutex
		watching sync.WaitGroup
		listed   = make(chan struct{}, len(statusKinds))
	)
	defer watching.Wait()
	// The watches' own complaints would scroll the screen. The probe below says what they would.
	ctx, stop := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	defer stop()
	apply := func(change kube.Change) {
		mutex.Lock()
		defer mutex.Unlock()
		change(cluster, time.Now())
	}
	for _, kind := range statusKinds {
		watching.Go(func() { client.Watch(ctx, kind, apply, func() { listed <- struct{}{} }) })
	}
	for range statusKinds {
		select {
		case <-listed:
		case <-ctx.Done():
			return nil
		}
	}
	for {
		mutex.Lock()
		status, err := statusOf(cluster, pool, present())
		mutex.Unlock()
		if err != nil {
			return err
		}
		if status.probe(ctx, client); ctx.Err() != nil {
			return nil
		}
		if err := show(status); err != nil {
			return err
		}
		select {
		case <-time.After(statusEvery):
		case <-ctx.Done():
			return nil
		}
	}
}

func present() time.Time { return time.Now().UTC().Truncate(time.Second) }

// probe keeps a watch that has lost its API server from passing for a quiet cluster.
func (s *Status) probe(ctx context.Context, client *kube.Client) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if err := client.Probe(ctx, view.PoolKind); err != nil {
		s.Warnings = append(s.Warnings, "this may be out of date, since the cluster cannot be read: "+err.Error())
		return
	}
	s.readLease(ctx, client)
}

func (s *Status) readLease(ctx context.Context, client *kube.Client) {
	leases, err := client.Leases(ctx)
	if err != nil {
		s.Warnings = append(s.Warnings, "it is not known whether a controller is running, since its lease cannot be read: "+err.Error())
		return
	}
	s.Controller = new(controllerOf(leases, time.Now()))
}
