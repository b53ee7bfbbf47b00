package kube

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/internal/view"
)

// guarded is an API server with one Deployment, and the view of a controller that watches it.
type guarded struct {
	client.WithWatch

	mu sync.Mutex
	// refused are verbs on Deployments. While starting, it refuses everything.
	refused  []string
	starting bool
	// listing, unless nil, holds up a list of Deployments until it is closed.
	listing chan struct{}
	watch   *watch.FakeWatcher

	view    *view.Cluster
	settled bool
	log     strings.Builder
}

var errForbidden = apierrors.NewForbidden(appsv1.Resource("deployments"), "", errors.New("no"))

// do runs a function while nothing else does, and lets all that follows from it happen.
func (g *guarded) do(f func()) {
	synctest.Wait()
	g.locked(f)
	synctest.Wait()
}

func (g *guarded) locked(f func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	f()
}

func (g *guarded) allows(verb string) (allowed bool) {
	g.locked(func() { allowed = !g.starting && !slices.Contains(g.refused, verb) })
	return allowed
}

func (g *guarded) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	review := object.(*authorizationv1.SelfSubjectAccessReview)
	review.Status.Allowed = g.allows(review.Spec.ResourceAttributes.Verb)
	return nil
}

func (g *guarded) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	deployments, ok := list.(*appsv1.DeploymentList)
	if !g.allows("") || ok && !g.allows("list") {
		return errForbidden
	}
	if ok {
		var listing chan struct{}
		if g.locked(func() { listing = g.listing }); listing != nil {
			<-listing
		}
		deployments.Items = []appsv1.Deployment{{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}}
	}
	return nil
}

func (g *guarded) Watch(context.Context, client.ObjectList, ...client.ListOption) (watch.Interface, error) {
	if !g.allows("watch") {
		return nil, errForbidden
	}
	events := watch.NewFake()
	g.locked(func() { g.watch = events })
	return events, nil
}

func (g *guarded) run(t *testing.T) {
	g.view = view.New()
	apply := func(change Change) { g.locked(func() { change(g.view, time.Now()) }) }
	w := (&Client{api: g}).NewDeploymentWatch(apply, slog.New(slog.NewTextHandler(&g.log, nil)))
	go w.Run(t.Context(), func() { g.locked(func() { g.settled = true }) })
}

// expect checks that the view has the Deployment and allows restarts, or else has neither and names the missing verbs.
func (g *guarded) expect(t *testing.T, missing string) {
	t.Helper()
	g.do(func() {
		assert.True(t, g.settled)
		assert.Equal(t, missing == "", g.view.Deployments.Get(view.Key{Namespace: "shop", Name: "web"}) != nil)
		if missing == "" {
			assert.Empty(t, g.view.Deployments.Denied())
		} else {
			assert.Contains(t, g.view.Deployments.Denied(), "may not "+missing+" Deployments")
		}
	})
}

func TestTheRightToRestartComesAndGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &guarded{refused: []string{"list", "watch", "patch"}}
		g.run(t)
		time.Sleep(3 * reviewEvery)
		g.expect(t, "list or watch or patch")
		assert.Equal(t, 1, strings.Count(g.log.String(), "cannot restart"))

		g.do(func() { g.refused, g.listing = nil, make(chan struct{}) })
		time.Sleep(reviewEvery)
		g.expect(t, "list or watch or patch") // The list has not ended.
		g.do(func() { close(g.listing) })
		g.expect(t, "")

		g.do(func() { g.refused = []string{"patch"} })
		time.Sleep(reviewEvery)
		g.expect(t, "patch")
	})
}

func TestTheFirstStepWaitsForEveryDeployment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &guarded{listing: make(chan struct{})}
		g.run(t)
		g.do(func() {
			assert.False(t, g.settled)
			close(g.listing)
		})
		g.expect(t, "")
	})
}

func TestAWatchThatIsRefusedLeavesNothingStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &guarded{}
		g.run(t)
		time.Sleep(reviewEvery / 2)
		g.do(func() {
			g.refused = []string{"watch"}
			g.watch.Stop()
		})
		g.expect(t, "watch")
	})
}

func TestALateListUndoesNoDenial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &guarded{listing: make(chan struct{})}
		g.run(t)
		g.do(func() { g.refused = []string{"patch"} })
		time.Sleep(reviewEvery)
		g.do(func() { close(g.listing) })
		g.expect(t, "patch")
	})
}

func TestAnAPIServerThatIsStartingRevokesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &guarded{}
		g.run(t)
		g.do(func() { g.starting = true })
		time.Sleep(reviewEvery)
		g.expect(t, "")
	})
}

func TestTheRightToSteerComesAndGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &guarded{refused: []string{"patch"}, view: view.New()}
		apply := func(change Change) { g.locked(func() { change(g.view, time.Now()) }) }
		right := (&Client{api: g}).NewSteeringRight(apply, slog.New(slog.DiscardHandler))
		go right.Run(t.Context(), func() {})
		g.do(func() {
			assert.Contains(t, g.view.SteeringDenied(), "may not patch pods")
			g.refused = nil
			right.Review()
		})
		g.do(func() { assert.Empty(t, g.view.SteeringDenied()) })
	})
}
