package cli

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/tenure-project/tenure/internal/duration"
)

// barDelay is how long work goes on before it gets a bar.
const barDelay = time.Second

// progressBar draws on a terminal only, and only once the work has proved slow.
//
// It draws nothing before it is first told of progress: until then, a program
// that feeds standard input or fetches a credential may be asking for a password.
type progressBar struct {
	out io.Writer
	// columns is 0 where out is no terminal.
	columns func() int

	mu    sync.Mutex
	began time.Time
	task  string
	done  float64
	timer *time.Timer
	drawn bool
}

func newProgressBar(w io.Writer) *progressBar {
	return &progressBar{out: w, columns: func() int { return terminalColumns(w) }}
}

// follow returns the function that a task calls with the share that it has done.
func (b *progressBar) follow(task string) func(done float64) {
	if b.columns() == 0 {
		return func(float64) {}
	}
	return func(done float64) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.task, b.done = task, done; b.timer == nil {
			b.began, b.timer = time.Now(), time.AfterFunc(barDelay, b.draw)
		}
	}
}

// draw runs on a timer, so that the clock moves through a long step.
func (b *progressBar) draw() {
	const widest, frame = 30, 200 * time.Millisecond
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.timer == nil {
		return
	}
	figures := fmt.Sprintf("%3.0f%% %s", 100*b.done, duration.Approximate(time.Since(b.began)))
	// A line that wraps could not be drawn over.
	room := max(0, b.columns()-1)
	width := max(0, min(widest, room-len(b.task+" [] "+figures)))
	filled := int(min(1, b.done) * float64(width))
	line := fmt.Sprintf("%s [%s%s] %s", b.task, strings.Repeat("#", filled), strings.Repeat("-", width-filled), figures)
	fmt.Fprintf(b.out, "\r%.*s\x1b[K", room, line)
	b.drawn = true
	b.timer.Reset(frame)
}

// clear must come before anything else is written.
func (b *progressBar) clear() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.timer != nil {
		b.timer.Stop()
	}
	if b.drawn {
		fmt.Fprint(b.out, "\r\x1b[K")
	}
	b.timer, b.drawn = nil, false
}
