package manifest

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func logOf(pod, text string) string {
	return fmt.Sprintf("==== START logs for container c of pod a/%s ====\n%s==== END logs for container c of pod a/%[1]s ====\n", pod, text)
}

func TestLogsBetweenListsArePassedOver(t *testing.T) {
	logs := logOf("quiet", "") + logOf("binary", "\x00\xff\n") + logOf("no-final-newline", "half a line") + logOf("objects", nodeA+"\n---\n") +
		logOf("quoting", logOf("other", "")+nodeA+"\n")
	// The marker crosses the end of the reader's buffer at each place in turn.
	for length := 64<<10 - 60; length <= 64<<10; length++ {
		logs += logOf("long", strings.Repeat("a", length))
	}
	list := func(names ...string) string {
		return `{"kind": "NodeList", "apiVersion": "v1", "items": [` + strings.Join(names, ",") + "]}\n"
	}
	asJSON := list(nodeA) + logs + `{"kind": "PodList", "apiVersion": "v1", "items": null}` + "\n" + list(nodeB, nodeC) + logs + "Cluster info dumped to standard output\n"
	for name, text := range map[string]string{
		"JSON": asJSON,
		"CRLF": strings.ReplaceAll(asJSON, "\n", "\r\n"),
		"YAML": "apiVersion: v1\nitems:\n- metadata: {name: a}\nkind: NodeList\n" + logs + "---\napiVersion: v1\nitems:\n- metadata: {name: b}\n- metadata: {name: c}\nkind: NodeList\n",
	} {
		for size, r := range map[int]io.Reader{batchSize: strings.NewReader(text), 16: iotest.HalfReader(strings.NewReader(text))} {
			found, err := walkText(r, size)
			require.NoError(t, err, "%s, by %d", name, size)
			assert.Equal(t, []string{"v1 Node a", "v1 Node b", "v1 Node c"}, found, "%s, by %d", name, size)
		}
	}
}

func TestOnlyAClusterInfoFolderHasItsSubfoldersRead(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"nodes.json": nodeA, "shop/pods.yaml": nodeB, "shop/daemonsets.json": nodeC, "shop/web/logs.txt": "{", "old/pools.yaml": "{",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	names := func() (found []string) {
		require.NoError(t, Walk([]string{dir}, nil, func(o Object) error {
			found = append(found, o.Name)
			return nil
		}))
		return found
	}
	assert.Equal(t, []string{"a", "c", "b"}, names())
	require.NoError(t, os.Rename(filepath.Join(dir, "nodes.json"), filepath.Join(dir, "cluster.json")))
	assert.Equal(t, []string{"a"}, names())
}

func TestAFolderThatWasCutShort(t *testing.T) {
	list := func(kind, items string) string {
		return fmt.Sprintf(`{"kind": "%sList", "apiVersion": "v1", "items": [%s]}`, kind, items)
	}
	whole := logOf("p", strings.Repeat("line\n", 200))
	for name, test := range map[string]struct {
		more map[string]string
		cut  bool
	}{
		"whole":               {map[string]string{"a/p/logs.txt": whole, "a/q/logs.txt": whole}, false},
		"with a short log":    {map[string]string{"a/p/logs.txt": whole, "a/q/logs.txt": logOf("q", "")}, false},
		"with no logs":        {map[string]string{}, false},
		"within a log":        {map[string]string{"a/p/logs.txt": whole, "a/q/logs.txt": whole + whole[:80]}, true},
		"between pods":        {map[string]string{"a/p/logs.txt": whole}, true},
		"before a pods' list": {map[string]string{"a/p/logs.txt": whole, "a/q/logs.txt": whole, "b/events.json": list("Event", "")}, true},
	} {
		dir := t.TempDir()
		test.more["nodes.json"], test.more["a/events.json"] = nodeA, list("Event", "")
		test.more["a/pods.json"] = list("Pod", `{"metadata": {"name": "p"}}, {"metadata": {"name": "q"}}`)
		for file, text := range test.more {
			require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600))
		}
		info, err := WalkDump([]string{dir}, nil, func(Object) error { return nil })
		require.NoError(t, err, name)
		assert.Equal(t, test.cut, info.CutShort(), name)
	}
}
