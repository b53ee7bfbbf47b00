package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/syntax"

	"github.com/tenure-project/tenure/cmd/tenure/internal/cli"
	"github.com/tenure-project/tenure/internal/test/golden"
)

// TestMain puts this test's own binary on PATH as tenure.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tenure": func() { os.Exit(cli.Main()) }})
}

// TestOffline follows each page as far as it can with only Go installed. TestLive does the rest.
func TestOffline(t *testing.T) {
	w := newWorld(t)
	for _, s := range readSessions(t) {
		if end := slices.IndexFunc(s.steps, func(st step) bool { return !st.aside && st.needsTools(t) }); end >= 0 {
			s.steps = s.steps[:end]
		}
		if s.steps = slices.DeleteFunc(s.steps, func(st step) bool { return st.needsTools(t) }); len(s.steps) > 0 {
			t.Run(s.name, func(t *testing.T) {
				t.Parallel()
				w.follow(t, s)
			})
		}
	}
}

var (
	// offline matches the commands that need no cluster, cloud, registry or compiler.
	offline = regexp.MustCompile(`^(tenure (simulate|version|completion|plugin (init|test|inspect|lock|verify|pull))\b|` +
		`tenure (init|import|plan|explain|retire|plugin eval)\b.* -f |tenure plugin eval\b.* --replay |(cat|cp|mkdir|rm|cd|export|grep|head)\b)`)
	built = regexp.MustCompile(`oci://|\.wasm\b`)
)

// commands lists the simple commands of the script, as they are written.
func (st step) commands(t *testing.T) (all [][]string) {
	syntax.Walk(parse(t, st.String(), st.script), func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			var args []string
			for _, word := range call.Args {
				args = append(args, source(word))
			}
			all = append(all, args)
		}
		return true
	})
	return all
}

func (st step) needsTools(t *testing.T) bool {
	return built.MatchString(st.content) || slices.ContainsFunc(st.commands(t), func(args []string) bool {
		line := strings.Join(args, " ")
		return unrunnableAs(args) == nil && !dumping.MatchString(line) && (!offline.MatchString(line) || built.MatchString(line))
	})
}

// firstPages are where a newcomer starts. Each must give the output that it shows when it is typed into a fresh checkout.
var firstPages = []string{"README", "getting-started", "plan", "simulating"}

func (w *world) follow(t *testing.T, s session) {
	aided := w.openInCheckout(t)
	sh := aided
	if slices.Contains(firstPages, s.name) {
		sh = w.openUnaided(t)
	}
	if s.steps[0].page == helpPage {
		sh.unpack("help.txtar")
	}
	if _, err := os.Stat(filepath.Join("testdata", s.name+".txtar")); err == nil {
		sh.unpack(s.name + ".txtar")
	}
	for _, st := range s.steps {
		sh := sh
		if st.aside {
			sh = aided
		}
		if st.file != "" {
			sh.save(st.file, st.content)
		}
		if st.shown == "" {
			st.script = standIns.Replace(st.script)
		}
		if output := sh.run(st.String(), st.script); st.shown != "" && !shows(st.shown, output) {
			st.mismatch(t, output)
		}
	}
}

// shows reports whether shown is the output, but for what it elides.
func shows(shown, output string) bool {
	pattern := "^"
	for line := range strings.Lines(strings.TrimRight(shown, "\n") + "\n") {
		if strings.TrimSpace(line) == elision {
			pattern += `(.*\n)*`
		} else {
			pattern += regexp.QuoteMeta(line)
		}
	}
	return regexp.MustCompile(pattern + "$").MatchString(output)
}

func (st step) mismatch(t *testing.T, output string) {
	if !*golden.Update {
		assert.Equal(t, st.shown, output, "%s: the page shows other output for %s: mend it, or use -update", st, st.script)
		return
	}
	// An excerpt of the start keeps its number of paragraphs.
	if start, isExcerpt := strings.CutSuffix(st.shown, elision+"\n"); isExcerpt {
		if paragraphs, n := strings.Split(output, "\n\n"), strings.Count(start, "\n\n")+1; n < len(paragraphs) {
			output = strings.Join(paragraphs[:n], "\n\n") + "\n" + elision + "\n"
		}
	}
	path := filepath.Join(checkout, st.page)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(text), st.script+st.shown, st.script+output, 1)), 0o644))
}
