package kube

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/rights"
)

// DeploymentWatch keeps the view's Deployments current while the controller has the right
// to restart them. While it has not, the view holds none, and says why.
type DeploymentWatch struct {
	client *Client
	apply  func(Change)
	log    *slog.Logger
	doubt
}

// NewDeploymentWatch calls nothing. Run passes every change to apply.
func (c *Client) NewDeploymentWatch(apply func(Change), log *slog.Logger) *DeploymentWatch {
	return &DeploymentWatch{client: c, apply: apply, log: log, doubt: make(doubt, 1)}
}

// Run lasts until ctx ends. It calls settled once, when apply has been given either every Deployment or the denial.
func (w *DeploymentWatch) Run(ctx context.Context, settled func()) {
	settled = sync.OnceFunc(settled)
	// stop is nil unless Deployments are being watched.
	var stop func()
	for {
		denied, err := w.client.restartsDenied(ctx)
		pause := reviewEvery
		switch {
		case ctx.Err() != nil:
		case err != nil:
			// No answer is not a refusal, which would cost applications their downtime.
			w.log.Warn("cannot tell whether Deployments may be restarted", "error", err)
			pause = reviewRetry
		case denied != "":
			if stop != nil {
				stop()
				stop = nil
			}
			w.setDenied(denied)
			settled()
		case stop == nil:
			stop = w.start(ctx, settled)
		}
		if !w.await(ctx, pause) {
			if stop != nil {
				stop()
			}
			return
		}
	}
}

// start watches Deployments, and allows restarts once it has listed them all.
func (w *DeploymentWatch) start(ctx context.Context, settled func()) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	// A list that is under way outlasts its Reflector, and must not undo a later denial.
	apply := func(change Change) {
		w.apply(func(c *view.Cluster, now time.Time) {
			if ctx.Err() == nil {
				change(c, now)
			}
		})
	}
	f := w.client.newFeed(view.DeploymentKind, apply, func() {
		apply(func(c *view.Cluster, _ time.Time) {
			if c.Deployments.Denied() != "" {
				w.log.Info("may restart Deployments again")
			}
			c.DenyRestarts("")
		})
		settled()
	})
	f.forbidden = w.Review
	var running sync.WaitGroup
	running.Go(func() { f.run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (w *DeploymentWatch) setDenied(why string) {
	w.apply(func(c *view.Cluster, _ time.Time) {
		if c.Deployments.Denied() != why {
			w.log.Warn("cannot restart Deployments", "why", why)
		}
		c.DenyRestarts(why)
		c.ForgetDeployments()
	})
}

// restartsDenied says which of the rights for a restart this client lacks, or returns "".
func (c *Client) restartsDenied(ctx context.Context) (string, error) {
	return c.denied(ctx, rights.Restarts)
}
