package controller

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/history"
)

type flakyPages struct {
	pages map[string]v1alpha1.TenureHistory
	err   error
	saves int
}

func (f *flakyPages) ReadHistory(context.Context) (pages []v1alpha1.TenureHistory, _ error) {
	for _, page := range f.pages {
		pages = append(pages, page)
	}
	return pages, f.err
}

func (f *flakyPages) SaveHistory(_ context.Context, page v1alpha1.TenureHistory) error {
	if f.err == nil {
		f.pages[page.Name] = page
		f.saves++
	}
	return f.err
}

func (f *flakyPages) DeleteHistory(_ context.Context, name string) error {
	if f.err == nil {
		delete(f.pages, name)
	}
	return f.err
}

func TestHistoryThatCouldNotBeStoredIsStoredLater(t *testing.T) {
	now, log, failures := time.Now(), &bytes.Buffer{}, 0
	store := &flakyPages{pages: map[string]v1alpha1.TenureHistory{}, err: errors.New("the CRD is missing")}
	for name, age := range map[string]time.Duration{"expired": 5 * time.Hour, "needed": 3 * time.Hour} {
		store.pages[name] = v1alpha1.TenureHistory{ObjectMeta: metav1.ObjectMeta{Name: name}, From: metav1.NewTime(now.Add(-age))}
	}
	a := &archive{book: history.NewBook(time.Hour), store: store, log: slog.New(slog.NewTextHandler(log, nil)), failed: func() { failures++ }}
	a.book.Add(now, history.Entry{What: v1alpha1.ControllerStarted})
	for range 2 {
		assert.Equal(t, storeAgainAfter, a.try(t.Context()))
	}
	assert.Equal(t, 2, failures)
	assert.Equal(t, 1, strings.Count(log.String(), "cannot be stored"))

	store.err = nil
	for range 2 {
		assert.Equal(t, storeEvery, a.try(t.Context()))
	}
	assert.Equal(t, 1, store.saves, "nothing is written at rest")
	assert.Len(t, store.pages, 2)
	assert.NotContains(t, store.pages, "expired")
}

func TestDowntimeAndOverridesAreCountedByPool(t *testing.T) {
	m := newMetrics(nil)
	m.pools.Insert("p")
	forced := history.Entry{Pool: "p", Overrides: []string{"PodDisruptionBudget shop/web"}}
	m.harm(history.Output{
		Downtime: map[string]time.Duration{"p": 45 * time.Second, "deleted": time.Second},
		Moves:    []history.Move{{Entry: forced}, {Entry: history.Entry{Pool: "p"}}},
	})
	counted := gathered(t, m)
	assert.Subset(t, counted, map[string]float64{"tenure_downtime_seconds_total p": 45, "tenure_overrides_total p": 1})
	assert.NotContains(t, counted, "tenure_downtime_seconds_total deleted")
}
