package kube

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

const (
	pageSize    = 500
	pageTimeout = time.Minute
)

// ErrNoCRDs means that the cluster does not know Tenure's kinds.
var ErrNoCRDs = errors.New("the cluster does not have Tenure's CustomResourceDefinitions: install the Helm chart, or apply those in deploy/crds")

func listError(k view.Kind, err error) error {
	if apierrors.IsNotFound(err) && k.Group == v1alpha1.GroupVersion.Group {
		return ErrNoCRDs
	}
	return fmt.Errorf("listing %s objects: %w", k.Kind, err)
}

// Probe checks that a kind can be read now, at the cost of one object.
func (c *Client) Probe(ctx context.Context, kind view.Kind) error {
	if err := c.api.List(ctx, newList(kind), client.Limit(1)); err != nil {
		return listError(kind, err)
	}
	return nil
}

// list reads a kind as it is now, never from a cache that lags, and a page at a
// time. It returns the resourceVersion from which to watch.
func (c *Client) list(ctx context.Context, kind view.Kind, visit func(client.Object)) (string, error) {
	for next := ""; ; {
		page := newList(kind)
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		err := c.api.List(pageCtx, page, client.Limit(pageSize), client.Continue(next))
		cancel()
		if err == nil {
			// Copies, or one object that is kept would keep its whole page.
			err = meta.EachListItemWithAlloc(page, func(object runtime.Object) error {
				visit(object.(client.Object))
				return nil
			})
		}
		if err != nil {
			return "", listError(kind, err)
		}
		if next = page.GetContinue(); next == "" {
			return page.GetResourceVersion(), nil
		}
	}
}

// Load reads these kinds into a view.
func (c *Client) Load(ctx context.Context, into *view.Cluster, now time.Time, kinds ...view.Kind) error {
	for _, kind := range kinds {
		_, err := c.list(ctx, kind, func(object client.Object) {
			set, _ := changesFor(object)
			set(into, now)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Watch passes every change of a kind to apply, until ctx ends. It calls listed
// once, when apply has been given the whole of the first list.
func (c *Client) Watch(ctx context.Context, kind view.Kind, apply func(Change), listed func()) {
	c.newFeed(kind, apply, listed).run(ctx)
}

func (c *Client) newFeed(kind view.Kind, apply func(Change), listed func()) *feed {
	return &feed{client: c, kind: kind, apply: apply, listed: sync.OnceFunc(listed), known: map[view.Key]Change{}}
}

func (f *feed) run(ctx context.Context) {
	source := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}, f)
	options := cache.ReflectorOptions{Name: f.kind.Kind, TypeDescription: f.kind.Kind}
	cache.NewReflectorWithOptions(source, nil, f, options).RunWithContext(ctx)
}

// feed is both ends of a Reflector, which is left to resume watches and to back
// off. It stores nothing but how to remove each object, should a new list lack it.
type feed struct {
	client *Client
	kind   view.Kind
	apply  func(Change)
	listed func()
	known  map[view.Key]Change
	// forbidden, unless nil, is called when the API server refuses a list or a watch.
	forbidden func()
}

// IsWatchListSemanticsUnSupported keeps the Reflector from gathering a whole list in memory.
func (*feed) IsWatchListSemanticsUnSupported() bool { return true }

// list applies each page as it comes, and gives the Reflector only the version.
func (f *feed) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	present := map[view.Key]bool{}
	version, err := f.client.list(ctx, f.kind, func(object client.Object) { present[f.set(object)] = true })
	if err != nil {
		return nil, f.noted(err)
	}
	for key, remove := range f.known {
		if !present[key] {
			delete(f.known, key)
			f.apply(remove)
		}
	}
	f.listed()
	return &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: version}}, nil
}

func (f *feed) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	events, err := f.client.api.Watch(ctx, newList(f.kind), &client.ListOptions{Raw: &options})
	return events, f.noted(err)
}

func (f *feed) noted(err error) error {
	if f.forbidden != nil && apierrors.IsForbidden(err) {
		f.forbidden()
	}
	return err
}

func (f *feed) set(object client.Object) view.Key {
	key := view.Key{Namespace: object.GetNamespace(), Name: object.GetName()}
	set, remove := changesFor(object)
	f.known[key] = remove
	f.apply(set)
	return key
}

func (f *feed) Add(object any) error { return f.Update(object) }

func (f *feed) Update(object any) error {
	f.set(object.(client.Object))
	return nil
}

func (f *feed) Delete(deleted any) error {
	object := deleted.(client.Object)
	_, remove := changesFor(object)
	delete(f.known, view.Key{Namespace: object.GetNamespace(), Name: object.GetName()})
	f.apply(remove)
	return nil
}

func (*feed) Replace([]any, string) error { return nil }
func (*feed) Resync() error               { return nil }
