package manifest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/badinput"
)

// walkText lists what text holds, when it is parsed batchSize bytes at a time.
func walkText(r io.Reader, batchSize int) ([]string, error) {
	var found []string
	w := walker{source: "f", batchSize: batchSize, info: &ClusterInfo{}, visit: func(o Object) error {
		found = append(found, o.APIVersion+" "+o.Kind+" "+o.Name)
		return nil
	}}
	err := w.read(r)
	return found, err
}

const (
	nodeA = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}`
	nodeB = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "b"}}`
	nodeC = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "c"}}`
	bare  = `{"metadata": {"name": "a"}}, {"metadata": {"name": "b"}}, {"metadata": {"name": "c"}}`
)

var threeNodes = map[string]string{
	"documents":       "# nodes\n---\n" + nodeA + "\n---\n---\n" + nodeB + "\n--- # last\n" + nodeC,
	"JSON values":     nodeA + nodeB + "\n" + nodeC,
	"JSON array":      "[" + nodeA + "," + nodeB + "," + nodeC + "]",
	"JSON list":       `{"apiVersion": "v1", "items": [` + nodeA + "," + nodeB + "," + nodeC + `], "kind": "List"}`,
	"slurped lists":   `[{"kind": "List", "items": [` + nodeA + `]}, {"kind": "List", "items": [` + nodeB + "," + nodeC + `]}]`,
	"typed list":      `{"kind": "NodeList", "apiVersion": "v1", "items": [` + bare + `]}`,
	"kind last":       `{"apiVersion": "v1", "items": [` + bare + `], "kind": "NodeList"}`,
	"YAML, kind last": "apiVersion: v1\nitems:\n- metadata: {name: a}\n- metadata: {name: b}\n-\n  metadata: {name: c}\nkind: NodeList\n",
	"list among documents": "# first\n" + nodeA + "\n---\nitems: # indented\n\n  - " + nodeB + "\n# note\n  - " + nodeC +
		"\nkind: List\n---\napiVersion: v1\nkind: List\nitems: []\n",
	"text that looks like items": `apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      script: |
        ---
        items:
        - a && b
    name: a
  spec:
    taints:
    - key: k
- ` + nodeB + "\n- " + nodeC + "\nkind: List",
	"joined by cat": "\uFEFFitems:\r\n- " + nodeA + "\r\n\uFEFF---\r\nitems:\r\n- " + nodeB + "\r\n- " + nodeC,
	"aliases across items": `kind: List
items:
- &node {apiVersion: v1, kind: Node, metadata: {name: a}}
- {<<: *node, metadata: {name: b}}
- {<<: *node, metadata: {name: c}}`,
}

func TestEveryFormReadsAlikeInBatchesOfAnySize(t *testing.T) {
	for name, text := range threeNodes {
		for size := 4; size < len(text)+2; size++ {
			found, err := walkText(strings.NewReader(text), size)
			require.NoError(t, err, "%s, by %d", name, size)
			require.Equal(t, []string{"v1 Node a", "v1 Node b", "v1 Node c"}, found, "%s, by %d", name, size)
		}
	}
}

func TestFaultsKeepTheirLineInBatchesOfAnySize(t *testing.T) {
	text := "# a\n" + nodeA + "\n---\nkind: List\nitems:\n- &a " + nodeA + "\n- " + nodeB + "\n- {kind: Node, kind: Node}\n- *a\n"
	for size := 4; size < len(text)+2; size++ {
		_, err := walkText(strings.NewReader(text), size)
		require.EqualError(t, err, `f: line 8: the key "kind" is given twice: keep one`, "by %d", size)
	}
}

func TestWhatIsNoManifestIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"NAME STATUS\nn1 Ready\n":                        "not a Kubernetes object",
		"k\x00i\x00n\x00d\x00":                           "line 1 is not UTF-8 text",
		"plugins: []\n":                                  "not a Kubernetes object",
		"apiVersion: v1\nmetadata: {name: a}":            "has no kind",
		"kind: List\nitems: [{metadata: {name: a}}]":     `the item "a" has no kind`,
		"kind: Node\nmetadata: {name: 7}":                "metadata.name: got a number, but it must be text",
		`{"kind": "List", "items": [` + nodeA + `, {"ki`: "cut short",
	} {
		for _, size := range []int{4, batchSize} {
			_, err := walkText(strings.NewReader(text), size)
			assert.ErrorContains(t, err, want, "%s, by %d", text, size)
			assert.True(t, badinput.Is(err))
		}
	}
}

// endless repeats its text, and counts what it has given.
type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[e.read%len(e.text)]
		e.read++
	}
	return len(p), nil
}

func TestAnEndlessObjectIsRefusedEarly(t *testing.T) {
	for start, rest := range map[string]string{
		`{"kind": "`:            "a",
		`{"items": [{"a": [`:    "1, ",
		"kind: ":                "a",
		"items:\n- data:\n":     "  - a\n",
		"kind: Node\nstatus:\n": "- a\n",
	} {
		tail := &endless{text: rest}
		_, err := walkText(io.MultiReader(strings.NewReader(start), tail), batchSize)
		assert.ErrorContains(t, err, "one object is larger than the limit of 4 MiB", start)
		assert.Less(t, tail.read, 20<<20, start)
	}
}

func TestWalkReadsFoldersAndStandardInput(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"b.JSON": nodeB, "a.yml": nodeA, "tenure.yaml": "plugins: []", "notes.md": "{", ".hidden.yaml": "{"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	var found []string
	err := Walk([]string{dir, "-", filepath.Join(dir, "a.yml")}, strings.NewReader(nodeC), func(o Object) error {
		found = append(found, filepath.Base(o.Source)+" "+o.Name)
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"a.yml a", "b.JSON b", "standard input c"}, found)

	stop := errors.New("enough")
	assert.Equal(t, stop, Walk([]string{dir}, nil, func(Object) error { return stop }))
	assert.ErrorContains(t, Walk([]string{t.TempDir()}, nil, nil), "the folder has no")
	assert.EqualError(t, Walk([]string{"missing"}, nil, nil), "missing: no such file or directory")
}

func FuzzWalk(f *testing.F) {
	for _, text := range threeNodes {
		f.Add(text, uint8(9))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		whole, wholeErr := walkText(strings.NewReader(text), batchSize)
		cut, cutErr := walkText(strings.NewReader(text), 4+int(size))
		for _, err := range []error{wholeErr, cutErr} {
			require.True(t, err == nil || badinput.Is(err), err)
		}
		if wholeErr == nil && cutErr == nil {
			require.ElementsMatch(t, whole, cut, fmt.Sprintf("%q", text))
		}
	})
}

func TestFloodOfEmptyDocumentsIsRefused(t *testing.T) {
	_, err := walkText(strings.NewReader(strings.Repeat("---\n", maxDocuments+1)), 256<<10)
	assert.ErrorContains(t, err, "more than the limit of 500000 YAML documents")
}
