package kube

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenure-project/tenure/core/internal/view"
)

// WatchOptional is Watch for a kind that the cluster may not serve, or the controller may not read. It then calls
// settled with nothing applied, and begins to watch when that changes.
func (c *Client) WatchOptional(ctx context.Context, kind view.Kind, apply func(Change), settled func(), log *slog.Logger) {
	settled = sync.OnceFunc(settled)
	warn := sync.OnceFunc(func() {
		log.Warn("cannot read a kind that says where pods fit: upgrade the chart, or apply deploy/rbac.yaml", "kind", kind.Kind)
	})
	for {
		pause := reviewEvery
		switch err := c.probeOptional(ctx, kind); {
		case err == nil:
			c.Watch(ctx, kind, apply, settled)
			return
		case apierrors.IsForbidden(err):
			warn()
			settled()
		case apierrors.IsNotFound(err):
			settled()
		default:
			// No answer does not mean that there are none.
			pause = reviewRetry
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

func (c *Client) probeOptional(ctx context.Context, kind view.Kind) error {
	ctx, cancel := context.WithTimeout(ctx, reviewRetry)
	defer cancel()
	return c.Probe(ctx, kind)
}
