// Package history records what the engine did, and answers questions about it. Like the engine, it does no I/O and reads no clock.
//
// A Recorder watches the view and the calls, and adds entries to a Book. The controller stores the Book's pages, and Read
// turns stored pages back into retirements, launches, outages and costs. No decision depends on any of this.
package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/internal/duration"
)

// The limits of what is stored.
const (
	DefaultRetention = 7 * duration.Day
	// MaxBytes is for all pages together, as JSON. It is under 2% of etcd's default quota.
	MaxBytes = 32 << 20
	// pageBytes keeps a write small, since each one sends the whole page.
	pageBytes = 64 << 10
	// pageLasts ends a quiet cluster's page, so that its entries can expire.
	pageLasts = duration.Day
	// maxStanding keeps a page within the size of an object.
	maxStanding = 1000
)

// Entry and Page are what is stored.
type (
	Entry = v1alpha1.HistoryEntry
	Page  = v1alpha1.TenureHistory
)

// Book holds the pages that are still to be stored, and knows which stored ones have expired. It is safe for concurrent use.
type Book struct {
	retention time.Duration

	mu sync.Mutex
	// sheets has the oldest first.
	sheets   []*sheet
	standing standing
	// open is the sheet that is added to, and nil before the first entry.
	open *sheet
}

// sheet is a page with its bookkeeping.
type sheet struct {
	// Page has no entries once it is full and stored.
	Page
	bytes, entryBytes int
	// saved counts the entries that are stored. It is negative for a page that has never been stored.
	saved int
}

// NewBook returns an empty book.
func NewBook(retention time.Duration) *Book { return &Book{retention: retention, standing: standing{}} }

func sizeOf(entries ...Entry) (bytes int) {
	for i := range entries {
		text, _ := json.Marshal(&entries[i]) // The API's own types always encode.
		bytes += len(text) + 1
	}
	return bytes
}

func comparePages(a, b *Page) int {
	return cmp.Or(a.From.Compare(b.From.Time), cmp.Compare(a.Name, b.Name))
}

// Load takes the pages that earlier controllers stored. If nothing has been added yet, the book goes on with the last of them.
func (b *Book) Load(pages []Page) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, page := range pages {
		if !slices.ContainsFunc(b.sheets, func(s *sheet) bool { return s.Name == page.Name }) {
			s := &sheet{Page: page, entryBytes: sizeOf(page.Entries...), saved: len(page.Entries)}
			s.ObjectMeta, s.bytes = metav1.ObjectMeta{Name: page.Name}, s.entryBytes+sizeOf(page.Standing...)
			b.sheets = append(b.sheets, s)
		}
	}
	slices.SortFunc(b.sheets, func(x, y *sheet) int { return comparePages(&x.Page, &y.Page) })
	if b.open == nil && len(b.sheets) > 0 {
		b.open = b.sheets[len(b.sheets)-1]
		b.standing.apply(slices.Concat(b.open.Standing, b.open.Entries)...)
	}
	b.lighten()
}

// lighten forgets the entries that will not be written again.
func (b *Book) lighten() {
	for _, s := range b.sheets {
		if s != b.open && s.saved == len(s.Entries) {
			s.Standing, s.Entries, s.saved = nil, nil, 0
		}
	}
}

// until is when the book was last added to, and zero for never.
func (b *Book) until() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open == nil {
		return time.Time{}
	}
	return b.open.Until.Time
}

// inForce lists the entries that have not been ended.
func (b *Book) inForce() []Entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.standing.list()
}

// Add appends entries.
func (b *Book) Add(now time.Time, entries ...Entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, entry := range entries {
		if b.open == nil || b.open.entryBytes >= pageBytes || now.Sub(b.open.From.Time) >= pageLasts {
			b.begin(now)
		}
		size := sizeOf(entry)
		b.open.Entries, b.open.bytes, b.open.entryBytes = append(b.open.Entries, entry), b.open.bytes+size, b.open.entryBytes+size
		b.open.Until = *clock.Stamp(clock.Latest(b.open.Until.Time, now))
		b.standing.apply(entry)
	}
}

func (b *Book) begin(now time.Time) {
	// Pages keep their order even if the clock is set back.
	if b.open != nil {
		now = clock.Latest(now, b.open.Until.Time)
	}
	from, name, standing := *clock.Stamp(now), "", b.standing.list()
	// Pages that begin in one second are numbered.
	for i := range 10_000 {
		if name = fmt.Sprintf("%s-%04d", from.Format("2006-01-02-150405"), i); b.open == nil || name > b.open.Name {
			break
		}
	}
	b.open = &sheet{Page: Page{From: from, Until: from, Standing: standing[:min(len(standing), maxStanding)]}, saved: -1}
	b.open.Name, b.open.bytes = name, sizeOf(b.open.Standing...)
	b.sheets = append(b.sheets, b.open)
	// Pages that cannot be stored must not fill the controller's memory.
	expired := b.expired(now)
	b.sheets = slices.DeleteFunc(b.sheets, func(s *sheet) bool { return s.saved < 0 && slices.Contains(expired, s.Name) })
}

// Unsaved returns the pages that have entries which are not stored, oldest first.
func (b *Book) Unsaved() (pages []Page) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.sheets {
		if s.saved < len(s.Entries) {
			pages = append(pages, s.Page)
		}
	}
	return pages
}

// Saved notes that a page from Unsaved has been stored.
func (b *Book) Saved(page *Page) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.sheets {
		if s.Name == page.Name {
			s.saved = len(page.Entries)
		}
	}
	b.lighten()
}

// Expired names the pages that are too old, or do not fit beside the newer ones.
func (b *Book) Expired(now time.Time) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.expired(now)
}

func (b *Book) expired(now time.Time) (names []string) {
	bytes := 0
	for _, s := range b.sheets {
		bytes += s.bytes
	}
	// A page gives the prices until the next begins, so it stays until the next is old too.
	for i := 0; i+1 < len(b.sheets) && b.sheets[i] != b.open && (bytes > MaxBytes || now.Sub(b.sheets[i+1].From.Time) > b.retention); i++ {
		names, bytes = append(names, b.sheets[i].Name), bytes-b.sheets[i].bytes
	}
	return names
}

// Deleted notes that a page from Expired has been deleted.
func (b *Book) Deleted(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sheets = slices.DeleteFunc(b.sheets, func(s *sheet) bool { return s.Name == name })
}
