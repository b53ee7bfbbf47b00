package kube

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/rights"
)

const (
	// reviewEvery is how long a right that was granted or revoked can go unnoticed.
	reviewEvery = 2 * time.Minute
	// reviewRetry is both how long a review may take, and the pause after one that failed.
	reviewRetry = 10 * time.Second
)

var accessReviewKind = authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview")

// denied says what this client lacks of a right, or returns "".
func (c *Client) denied(ctx context.Context, r rights.Right) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewRetry)
	defer cancel()
	// An API server that is starting has yet to read the roles, and refuses everything.
	if err := c.Probe(ctx, view.PoolKind); err != nil {
		return "", err
	}
	switch missing, err := (rights.Account{}).Missing(ctx, c.api, r); {
	case apierrors.IsForbidden(err):
		return "the controller may not ask what its rights are: let it create selfsubjectaccessreviews, as the ClusterRole system:basic-user does", nil
	case missing == nil:
		return "", err
	default:
		return fmt.Sprintf("the controller may not %s %s: %s", strings.Join(missing, " or "), r.Resource, r.Remedy()), nil
	}
}

// doubt holds a token when a right should be reviewed ahead of time.
type doubt chan struct{}

// Review has the right reviewed soon. It never blocks, and is safe for concurrent use.
func (d doubt) Review() {
	select {
	case d <- struct{}{}:
	default:
	}
}

// await returns when the next review is due.
func (d doubt) await(ctx context.Context, pause time.Duration) (alive bool) {
	select {
	case <-d:
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// SteeringRight keeps the view told of whether the controller may give pods a toleration.
type SteeringRight struct {
	client *Client
	apply  func(Change)
	log    *slog.Logger
	doubt
}

// NewSteeringRight calls nothing. Run passes every answer to apply.
func (c *Client) NewSteeringRight(apply func(Change), log *slog.Logger) *SteeringRight {
	return &SteeringRight{client: c, apply: apply, log: log, doubt: make(doubt, 1)}
}

// Run lasts until ctx ends. It calls settled once, after the first review. With no answer the right is assumed, since a refused patch does no harm.
func (w *SteeringRight) Run(ctx context.Context, settled func()) {
	settled = sync.OnceFunc(settled)
	for {
		why, err := w.client.denied(ctx, rights.Steering)
		pause := reviewRetry
		if err == nil {
			pause = reviewEvery
			w.apply(func(c *view.Cluster, _ time.Time) {
				if why != "" && c.SteeringDenied() != why {
					w.log.Warn("cannot steer pods", "why", why)
				}
				c.DenySteering(why)
			})
		}
		if settled(); !w.await(ctx, pause) {
			return
		}
	}
}
