package controller

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/history"
)

const (
	// storeEvery is the most that a crash can lose of the history.
	storeEvery = 2 * time.Second
	// storeAgainAfter is the wait after a failure.
	storeAgainAfter = 30 * time.Second

	historyCall call.Kind = "SaveHistory"
)

// pageStore is the API server's part.
type pageStore interface {
	ReadHistory(context.Context) ([]v1alpha1.TenureHistory, error)
	SaveHistory(context.Context, v1alpha1.TenureHistory) error
	DeleteHistory(ctx context.Context, name string) error
}

// archive stores the history's pages. It has a goroutine of its own, so that no retirement ever waits for it.
type archive struct {
	book   *history.Book
	store  pageStore
	log    *slog.Logger
	failed func()

	// mu keeps the last try, at shutdown, from overlapping one that run has yet to end.
	mu              sync.Mutex
	loaded, failing bool
}

// run stores what is added to the book, until ctx ends. It calls tried once, after its first try to load the earlier pages.
func (a *archive) run(ctx context.Context, tried func()) {
	wait := a.try(ctx)
	for tried(); sleep(ctx, wait); {
		wait = a.try(ctx)
	}
}

// try returns how long to wait before the next.
func (a *archive) try(ctx context.Context) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	err := a.flush(ctx)
	switch {
	case ctx.Err() != nil:
		return 0
	case err != nil && !a.failing:
		a.log.Warn("the history cannot be stored; tenure doctor checks its CRD and the rights to it", "error", err)
	case err == nil && a.failing:
		a.log.Info("the history is stored again")
	}
	if a.failing = err != nil; a.failing {
		a.failed()
		return storeAgainAfter
	}
	return storeEvery
}

func (a *archive) flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if !a.loaded {
		pages, err := a.store.ReadHistory(ctx)
		if err != nil {
			return err
		}
		a.book.Load(pages)
		a.loaded = true
	}
	// Deletions come first, so that nothing is added past the size limit while they fail.
	for _, name := range a.book.Expired(time.Now()) {
		if err := a.store.DeleteHistory(ctx, name); err != nil {
			return err
		}
		a.book.Deleted(name)
	}
	for _, page := range a.book.Unsaved() {
		if err := a.store.SaveHistory(ctx, page); err != nil {
			return err
		}
		a.book.Saved(&page)
	}
	return nil
}
