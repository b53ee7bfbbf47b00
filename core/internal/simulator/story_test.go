package simulator_test

import (
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/history"
	"github.com/tenure-project/tenure/core/internal/simulator"
	"github.com/tenure-project/tenure/core/internal/simulator/chaos"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/test/golden"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/plugins/loader"
)

var showCalls = flag.Bool("calls", false, "log each call of the controller's")

var builtin = sync.OnceValues(func() (*loader.Set, error) { return loader.Load(context.Background(), "", loader.Options{}) })

func builtinOnly(t testing.TB) []plugins.Plugin {
	set, err := builtin()
	require.NoError(t, err)
	return slices.Clip(set.Plugins())
}

const digestsFile = "testdata/digests.txt"

// TestStories plays each file of testdata/stories. See the README there.
func TestStories(t *testing.T) {
	files, err := filepath.Glob("testdata/stories/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	recorded, err := os.ReadFile(digestsFile)
	require.NoError(t, err)
	digests := make([]string, len(files))
	t.Cleanup(func() { golden.Check(t, digestsFile, strings.Join(digests, "")) })
	for i, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".txt")
		// A story that -run leaves out keeps its line.
		digests[i] = string(regexp.MustCompile(`(?m)^` + name + ` .*\n`).Find(recorded))
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			trace := playStory(t, file, false)
			digests[i] = name + " " + digest(trace) + "\n"
			if !t.Failed() && !*showCalls {
				assert.Equal(t, actsIn(trace), actsIn(playStory(t, file, true)), "looking at every node in every step changes a call")
			}
		})
	}
}

// digest counts a trace's calls by kind, and ends with a hash of all of it.
func digest(trace []string) string {
	var counts []string
	for _, kind := range slices.Concat(call.OnCluster, call.OnProvider) {
		if n := len(callsIn(trace, kind)); n > 0 {
			counts = append(counts, fmt.Sprint(kind, "=", n))
		}
	}
	return fmt.Sprintf("%s %.6x", strings.Join(counts, " "), sha256.Sum256([]byte(without(unset, trace))))
}

// without joins the lines, less what the pattern matches. Polls repeat their long arguments, so each is searched once.
func without(pattern *regexp.Regexp, lines []string) string {
	searched, kept := map[string]string{}, make([]string, len(lines))
	for i, line := range lines {
		_, what, _ := strings.Cut(line, ": ")
		if _, found := searched[what]; !found {
			searched[what] = pattern.ReplaceAllString(what, "")
		}
		kept[i] = strings.TrimSuffix(line, what) + searched[what]
	}
	return strings.Join(kept, "\n")
}

// unset is left out of a digest, so that a new field changes only the stories that use it.
var unset = regexp.MustCompile(`"\w+":(null|0|""|false)|,`)

// actsIn leaves out the writes of a pool's status, and the resourceVersions that those move on.
// A node that steps pass by may count as blocked there for a few seconds longer.
func actsIn(trace []string) string {
	kinds := slices.DeleteFunc(slices.Concat(call.OnCluster, call.OnProvider), func(kind call.Kind) bool { return kind == call.SavePoolStatus })
	return without(resourceVersion, callsIn(trace, kinds...))
}

var resourceVersion = regexp.MustCompile(`"resourceVersion":"\d+"`)

func callsIn(trace []string, kinds ...call.Kind) []string {
	return slices.DeleteFunc(slices.Clone(trace), func(line string) bool {
		_, what, _ := strings.Cut(line, ": ")
		kind, _, _ := strings.Cut(what, " ")
		return !slices.Contains(kinds, call.Kind(kind))
	})
}

// playStory returns the trace of all that the engine did.
func playStory(t *testing.T, file string, everyNode bool) (trace []string) {
	story, err := txtar.ParseFile(file)
	require.NoError(t, err)
	dir, options := t.TempDir(), simulator.Options{Plugins: append(builtinOnly(t), chaos.Plugins()...), EveryNode: everyNode}
	var expectations []string
	for _, part := range append(story.Files, txtar.File{Name: "scenario.yaml", Data: story.Comment}) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, part.Name), part.Data, 0o600))
		if part.Name == "expect" {
			expectations = strings.Split(string(part.Data), "\n")
		}
	}
	require.NotEmpty(t, expectations, "the story has no section -- expect --")
	if config := filepath.Join(dir, "tenure.yaml"); slices.ContainsFunc(story.Files, func(f txtar.File) bool { return f.Name == "tenure.yaml" }) {
		set, err := loader.Load(t.Context(), config, loader.Options{})
		require.NoError(t, err)
		defer set.Close()
		options.Plugins = set.Plugins()
	}
	options.ExpectRest = slices.Contains(expectations, "rest")
	options.Trace = func(line string) {
		trace = append(trace, line)
		if brief, _, _ := strings.Cut(line, "\t"); *showCalls && !strings.HasSuffix(brief, ": ") {
			t.Log(brief)
		}
	}
	s, err := scenario.Load(filepath.Join(dir, "scenario.yaml"))
	require.NoError(t, err)
	if slices.ContainsFunc(story.Files, func(f txtar.File) bool { return f.Name == "cluster.yaml" }) {
		_, err = s.AddDump([]string{filepath.Join(dir, "cluster.yaml")}, nil, nil)
		require.NoError(t, err)
	}
	if !everyNode {
		options.History = history.NewBook(1000 * duration.Day)
	}
	result, err := simulator.Run(t.Context(), s, options)
	require.NoError(t, err)
	if !everyNode {
		checkHistory(t, options.History, result)
	}

	for _, violation := range result.Broken {
		t.Error(violation)
	}
	for _, line := range expectations {
		if line != "" && line != "rest" && !strings.HasPrefix(line, "#") {
			if err := expect(result, line); err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
	}
	if t.Failed() || testing.Verbose() && !everyNode {
		t.Log("\n" + report.Transcript(result))
	}
	return trace
}

var (
	countForm   = regexp.MustCompile(`^(?:(never)|(\d+) times?|(finally)) `)
	patternForm = regexp.MustCompile(`^(\S+) (\w+)(?: "(.*)")?(?: at (\S*)\.\.(\S*))?$`)
)

func expect(result *report.Result, line string) error {
	if figure, found := strings.CutPrefix(line, "summary "); found {
		return expectFigure(result.Summary, figure)
	}
	prefix := countForm.FindStringSubmatch(line)
	if prefix == nil {
		return expectInOrder(result, strings.Split(line, " then "))
	}
	entries := result.Timeline
	if prefix[3] != "" {
		entries = result.Unfinished
	}
	found, err := matching(entries, result.Start, strings.TrimPrefix(line, prefix[0]))
	wanted, _ := strconv.Atoi(prefix[2])
	if err == nil && (prefix[3] == "" && len(found) != wanted || prefix[3] != "" && len(found) == 0) {
		err = fmt.Errorf("it happened %d times", len(found))
	}
	return err
}

// expectInOrder holds the first match of each pattern to come after that of the one before.
func expectInOrder(result *report.Result, patterns []string) error {
	last := -1
	for _, pattern := range patterns {
		found, err := matching(result.Timeline, result.Start, pattern)
		switch {
		case err != nil:
			return err
		case len(found) == 0:
			return fmt.Errorf("%s never happened", pattern)
		case found[0] <= last:
			return fmt.Errorf("%s came too soon, at %s", pattern, result.Timeline[found[0]].At.Sub(result.Start))
		}
		last = found[0]
	}
	return nil
}

func matching(entries []report.Entry, start time.Time, pattern string) (found []int, err error) {
	parts := patternForm.FindStringSubmatch(pattern)
	if parts == nil || !slices.Contains(report.Whats(), parts[2]) {
		return nil, fmt.Errorf(`%q is not SUBJECT WHAT ["text"] [at FROM..TO], with WHAT one of %v`, pattern, report.Whats())
	}
	span := []time.Duration{0, scenario.MaxDuration}
	for i, text := range parts[4:] {
		if text != "" {
			if span[i], err = duration.Parse(text); err != nil {
				return nil, err
			}
		}
	}
	for i, entry := range entries {
		at := entry.At.Sub(start)
		named := scenario.Matches(parts[1], entry.Node) || entry.Pod != "" && scenario.Matches(parts[1], path.Base(entry.Pod))
		if named && entry.What == parts[2] && strings.Contains(entry.Why, parts[3]) && at >= span[0] && at <= span[1] {
			found = append(found, i)
		}
	}
	return found, nil
}
