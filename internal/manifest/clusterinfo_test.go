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
