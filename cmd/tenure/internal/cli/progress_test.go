package cli

import (
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheBarWaitsForSlowWorkAndFitsItsLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		bar := &progressBar{out: &out, columns: func() int { return 32 }}
		after := func(d time.Duration) string {
			time.Sleep(d)
			synctest.Wait()
			defer out.Reset()
			return out.String()
		}
		tell := bar.follow("Reading")
		assert.Empty(t, after(time.Minute), "something may be asking for a password")
		tell(0.5)
		assert.Empty(t, after(barDelay-1))
		assert.Equal(t, "\rReading [######-------]  50% 1s\x1b[K", after(1))
		assert.Contains(t, after(time.Minute), "50% 1m1s", "the clock moves through a long step")
		bar.clear()
		assert.Equal(t, "\r\x1b[K", after(time.Minute))
	})
}

func TestOnlyATerminalGetsColourAndABar(t *testing.T) {
	keyboard, terminal, err := pty.Open()
	require.NoError(t, err)
	defer keyboard.Close()
	defer terminal.Close()
	file, err := os.Create(t.TempDir() + "/out")
	require.NoError(t, err)
	defer file.Close()

	for name, c := range map[string]struct {
		out           io.Writer
		term, noColor string
		colour, bar   bool
	}{
		"terminal": {out: terminal, term: "xterm", colour: true, bar: true},
		"NO_COLOR": {out: terminal, term: "xterm", noColor: "1", bar: true},
		"dumb":     {out: terminal, term: "dumb"},
		"file":     {out: file, term: "xterm"},
	} {
		t.Setenv("TERM", c.term)
		t.Setenv("NO_COLOR", c.noColor)
		bar := newProgressBar(c.out)
		bar.follow("Working")(0)
		assert.Equal(t, c.bar, bar.timer != nil, name)
		bar.clear()
		assert.Equal(t, c.colour, newPage(c.out).coloured, name)
	}
}
