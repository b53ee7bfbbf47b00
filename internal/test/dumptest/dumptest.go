// Package dumptest makes large clusters of lifelike objects, for tests and benchmarks.
package dumptest

import (
	"bufio"
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// PodsPerNode gives Kubernetes' own limit of 150,000 pods at 5,000 nodes.
const PodsPerNode = 30

const replicas = 20

//go:embed pod.json
var pod string

const node = `{"apiVersion": "v1", "kind": "Node",
 "metadata": {"name": "@NODE", "uid": "uid-@NODE", "creationTimestamp": "2026-02-20T12:00:00Z",
  "labels": {"group": "general", "kubernetes.io/hostname": "@NODE", "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
   "topology.kubernetes.io/zone": "a", "node.kubernetes.io/instance-type": "general-16"}},
 "spec": {"providerID": "sim:///a/@NODE"},
 "status": {"allocatable": {"cpu": "16", "memory": "64Gi", "pods": "110"},
  "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady", "lastTransitionTime": "2026-02-20T12:00:00Z"}]}}`

// fill writes a template with its words, which start with @, filled in.
func fill(out io.Writer, template string, pod, node int) {
	app := pod / replicas
	words := [...][2]string{{"ID", fmt.Sprintf("%06d", pod)}, {"APP", fmt.Sprint(app)}, {"TEAM", fmt.Sprint(app % 50)}, {"NODE", fmt.Sprint("node-", node)}}
	for part := range strings.SplitSeq(template, "@") {
		for _, word := range words {
			if rest, found := strings.CutPrefix(part, word[0]); found {
				_, _ = io.WriteString(out, word[1])
				part = rest
			}
		}
		_, _ = io.WriteString(out, part)
	}
}

// Pod is the JSON of a cluster's i-th pod: one of 20 replicas, each on another node.
func Pod(i, nodes int) []byte {
	var text bytes.Buffer
	fill(&text, pod, i, i%nodes)
	return text.Bytes()
}

// Write makes a file of nodes, labelled group=general, and their pods, as kubectl prints them in "json" or "yaml".
func Write(t testing.TB, nodes int, format string) (path string) {
	path = filepath.Join(t.TempDir(), "cluster."+format)
	file, err := os.Create(path)
	require.NoError(t, err)
	defer file.Close()
	out := bufio.NewWriterSize(file, 1<<20)

	head, separator, tail := `{"apiVersion": "v1", "items": [`, ",", `], "kind": "List"}`
	if format == "yaml" {
		head, separator, tail = "apiVersion: v1\nitems:\n", "", "kind: List\n"
	}
	nodeText, podText := item(t, node, format), item(t, pod, format)
	fill(out, head+nodeText, 0, 0)
	nodeText, podText = separator+nodeText, separator+podText
	for i := 1; i < nodes; i++ {
		fill(out, nodeText, 0, i)
	}
	for i := range nodes * PodsPerNode {
		fill(out, podText, i, i%nodes)
	}
	fmt.Fprint(out, tail)
	require.NoError(t, out.Flush())
	return path
}

func item(t testing.TB, template, format string) string {
	if format == "yaml" {
		text, err := yaml.JSONToYAML([]byte("[" + template + "]"))
		require.NoError(t, err)
		// Filled in, it would be a number.
		return strings.Replace(string(text), "1@ID", `"1@ID"`, 1)
	}
	var text bytes.Buffer
	require.NoError(t, json.Indent(&text, []byte(template), "        ", "    "))
	return text.String()
}

// LiveBytes is the size of all that is reachable.
func LiveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
