package kube

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/internal/view"
)

// withClass is an API server with one DeviceClass, which it lists unless it has an error to give.
type withClass struct {
	client.WithWatch
	sync.Mutex
	err error
}

func (w *withClass) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	w.Lock()
	defer w.Unlock()
	list.(*resourcev1.DeviceClassList).Items = []resourcev1.DeviceClass{{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}}}
	return w.err
}

func (w *withClass) Watch(context.Context, client.ObjectList, ...client.ListOption) (watch.Interface, error) {
	return watch.NewFake(), nil
}

func TestAnOptionalKindIsWatchedOnceItCanBe(t *testing.T) {
	var kind view.Kind
	for _, optional := range view.OptionalKinds {
		if optional.Kind == "DeviceClass" {
			kind = optional
		}
	}
	for name, test := range map[string]struct {
		err      error
		settles  bool
		warnings int
	}{
		"not served": {err: apierrors.NewNotFound(resourcev1.Resource("deviceclasses"), ""), settles: true},
		"forbidden":  {err: errForbidden, settles: true, warnings: 1},
		"no answer":  {err: errors.New("connection refused")},
	} {
		synctest.Test(t, func(t *testing.T) {
			var log strings.Builder
			api, c, settled := &withClass{err: test.err}, view.New(), 0
			locked := func(f func()) {
				api.Lock()
				defer api.Unlock()
				f()
			}
			apply := func(change Change) { locked(func() { change(c, time.Now()) }) }
			go (&Client{api: api}).WatchOptional(t.Context(), kind, apply, func() { locked(func() { settled++ }) }, slog.New(slog.NewTextHandler(&log, nil)))

			time.Sleep(3 * reviewEvery)
			synctest.Wait()
			locked(func() {
				assert.Equal(t, test.settles, settled == 1, name)
				assert.Empty(t, c.Devices.Classes, name)
				assert.Equal(t, test.warnings, strings.Count(log.String(), "cannot read a kind"), name)
				api.err = nil
			})
			time.Sleep(reviewEvery)
			synctest.Wait()
			locked(func() {
				assert.Equal(t, 1, settled, name)
				assert.Contains(t, c.Devices.Classes, "gpu", name)
			})
		})
	}
}
