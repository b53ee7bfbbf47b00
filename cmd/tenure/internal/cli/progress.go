package cli

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// progressBar draws on a terminal only, and only once the work has proved slow.
type progressBar struct {
	page  *page
	next  time.Time
	drawn bool
}

func newProgressBar(w io.Writer) *progressBar {
	return &progressBar{page: newPage(w), next: time.Now().Add(time.Second)}
}

func (b *progressBar) show(done float64) {
	const width = 40
	if !b.page.coloured || time.Now().Before(b.next) {
		return
	}
	b.next, b.drawn = time.Now().Add(100*time.Millisecond), true
	fmt.Fprintf(b.page.out, "\r[%-*s] %3.0f%%", width, strings.Repeat("#", int(done*width)), 100*done)
}

func (b *progressBar) clear() {
	if b.drawn {
		b.drawn = false
		fmt.Fprint(b.page.out, "\r\x1b[K")
	}
}
