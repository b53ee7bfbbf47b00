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
)

const (
	// reviewEvery is how long a right that was granted or revoked can go unnoticed.
	reviewEvery = 2 * time.Minute
	// reviewRetry is both how long a review may take, and the pause after one that failed.
	reviewRetry = 10 * time.Second
)

var accessReviewKind = authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview")

// DeploymentWatch keeps the view's Deployments current while the controller has the right
// to restart them. While it has not, the view holds none, and says why.
type DeploymentWatch struct {
	client *Client
	apply  func(Change)
	log    *slog.Logger
	// doubt holds a token when the right should be reviewed ahead of time.
	doubt chan struct{}
}

// NewDeploymentWatch calls nothing. Run passes every change to apply.
func (c *Client) NewDeploymentWatch(apply func(Change), log *slog.Logger) *DeploymentWatch {
	return &DeploymentWatch{client: c, apply: apply, log: log, doubt: make(chan struct{}, 1)}
}

// Review has the right reviewed soon. It never blocks, and is safe for concurrent use.
func (w *DeploymentWatch) Review() {
	select {
	case w.doubt <- struct{}{}:
	default:
	}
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
		select {
		case <-w.doubt:
		case <-time.After(pause):
		case <-ctx.Done():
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
	ctx, cancel := context.WithTimeout(ctx, reviewRetry)
	defer cancel()
	// An API server that is starting has yet to read the roles, and refuses everything.
	if err := c.Probe(ctx, view.PoolKind); err != nil {
		return "", err
	}
	var missing []string
	for _, verb := range []string{"list", "watch", "patch"} {
		review := &authorizationv1.SelfSubjectAccessReview{}
		review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Group: view.DeploymentKind.Group, Resource: "deployments", Verb: verb}
		switch err := c.api.Create(ctx, review); {
		case apierrors.IsForbidden(err):
			return "the controller may not ask what its rights are: let it create selfsubjectaccessreviews, as the ClusterRole system:basic-user does", nil
		case err != nil:
			return "", fmt.Errorf("asking for the right to %s Deployments: %w", verb, err)
		case !review.Status.Allowed:
			missing = append(missing, verb)
		}
	}
	if missing == nil {
		return "", nil
	}
	return "the controller may not " + strings.Join(missing, " or ") + " Deployments: set the chart's rbac.restartDeployments to true, or apply deploy/rbac.yaml", nil
}
