package history_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/history"
	"github.com/tenure-project/tenure/internal/duration"
)

var start = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func sized(at time.Time, pool string, nodes int32, price string) history.Entry {
	return history.Entry{At: metav1.NewTime(at), What: v1alpha1.PoolSized, Pool: pool, Size: &v1alpha1.HistorySize{Nodes: nodes, Price: price, Bound: "1"}}
}

// server holds the stored pages.
type server map[string]history.Page

func (s server) sync(book *history.Book, now time.Time) {
	for _, name := range book.Expired(now) {
		delete(s, name)
		book.Deleted(name)
	}
	for _, page := range book.Unsaved() {
		s[page.Name] = *page.DeepCopy()
		book.Saved(&page)
	}
}

func (s server) pages() []history.Page { return slices.Collect(maps.Values(s)) }

func TestAWholeWeekIsKeptAndLittleMore(t *testing.T) {
	stored, book, now := server{}, history.NewBook(history.DefaultRetention), start
	// The steady pool's one entry is on a page that expires.
	book.Add(now, sized(now, "steady", 2, "3"))
	for hour := range 30 * 24 {
		now = start.Add(time.Duration(hour) * time.Hour)
		book.Add(now, sized(now, "busy", 1, fmt.Sprint(1+hour%2)))
		stored.sync(book, now)
	}
	log := history.Read(stored.pages(), nil, now)
	week := log.Select(history.Query{From: now.Add(-history.DefaultRetention), Until: now})
	assert.Equal(t, []history.Cost{{Pool: "busy", Amount: 168 * 1.5, Bound: 168, NodeHours: 168}, {Pool: "steady", Amount: 168 * 3, Bound: 168, NodeHours: 336}}, week.Costs)
	assert.Less(t, now.Sub(log.Select(history.Query{Until: now}).From), history.DefaultRetention+duration.Day+time.Hour)
}

func TestAQuietClusterKeepsItsLastPage(t *testing.T) {
	stored, book, later := server{}, history.NewBook(history.DefaultRetention), start.Add(90*duration.Day)
	book.Add(start, sized(start, "p", 1, "2"))
	stored.sync(book, start)
	assert.Empty(t, book.Unsaved(), "nothing is written at rest")
	stored.sync(book, later)
	week := history.Read(stored.pages(), nil, later).Select(history.Query{From: later.Add(-7 * duration.Day), Until: later})
	assert.InDelta(t, 336, week.TotalCost().Amount, 1e-9)
}

func TestAFloodStaysWithinTheSizeLimit(t *testing.T) {
	for name, storing := range map[string]bool{"stored": true, "never stored": false} {
		t.Run(name, func(t *testing.T) {
			stored, book := server{}, history.NewBook(history.DefaultRetention)
			entry := history.Entry{At: metav1.NewTime(start), What: v1alpha1.PoolReady, Why: strings.Repeat("x", 8<<10)}
			for range 5000 {
				if book.Add(start, entry); storing {
					stored.sync(book, start)
				}
			}
			bytes := 0
			for _, page := range append(stored.pages(), book.Unsaved()...) {
				text, err := json.Marshal(page.Entries)
				require.NoError(t, err)
				require.Less(t, len(text), 100<<10)
				bytes += len(text)
			}
			assert.InDelta(t, history.MaxBytes, bytes, 200<<10)
		})
	}
}

func TestARestartGoesOnWithTheLastPage(t *testing.T) {
	stored := server{}
	for i := range 5 {
		book, now := history.NewBook(history.DefaultRetention), start.Add(time.Duration(i)*time.Minute)
		book.Load(stored.pages())
		book.Add(now, history.Entry{At: metav1.NewTime(now), What: v1alpha1.ControllerStarted})
		stored.sync(book, now)
	}
	require.Len(t, stored, 1)
	assert.Len(t, stored.pages()[0].Entries, 5)
}

func TestPagesThatAreLoadedLateAreNotOverwritten(t *testing.T) {
	stored, first, second := server{}, history.NewBook(time.Hour), history.NewBook(time.Hour)
	first.Add(start, sized(start, "deleted", 1, "5"), sized(start, "p", 1, "1"))
	stored.sync(first, start)
	now := start.Add(time.Hour)
	second.Add(now, sized(now, "p", 1, "2"))
	second.Load(stored.pages())
	stored.sync(second, now)
	costs := history.Read(stored.pages(), nil, now).Select(history.Query{Until: now.Add(time.Hour)}).Costs
	assert.Equal(t, []history.Cost{{Pool: "deleted", Amount: 5, Bound: 1, NodeHours: 1}, {Pool: "p", Amount: 3, Bound: 2, NodeHours: 2}}, costs)
	assert.Len(t, second.Expired(now.Add(2*time.Hour)), 1)
}
