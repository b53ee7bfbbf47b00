package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// This file has what is particular to kubectl cluster-info dump. That prints a NodeList, and then for each namespace
// a typed list of each of a few kinds and the logs of its pods. With --output-directory, each namespace has a folder.

// ClusterInfo is what the files have of such a dump.
type ClusterInfo struct {
	// Namespaces is 0 if they have none. Pods counts those in its lists.
	Namespaces, Pods int
	emptyNamespaces  int
	// CutShort means that it ends within a log, as when someone tires of waiting. The later namespaces are then missing.
	CutShort bool
}

// noteList knows such a dump by its lists of ReplicationControllers, which no other has.
func (info *ClusterInfo) noteList(kind string, size int) {
	switch {
	case kind == "ReplicationControllerList":
		info.Namespaces++
	case kind == "PodList" && size == 0:
		info.emptyNamespaces++
	case kind == "PodList":
		info.Pods += size
	}
}

// AllNamespaces reports whether it was taken with -A. An empty list does not name its
// namespace. But every cluster has four, and two of them, kube-public and kube-node-lease, run nothing.
func (info *ClusterInfo) AllNamespaces() bool {
	return info.Namespaces >= 4 && info.emptyNamespaces >= 2 && !info.CutShort
}

// holds reports whether one of the files has that name, apart from its extension.
func holds(files []string, name string) bool {
	return slices.ContainsFunc(files, func(file string) bool { return strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)) == name })
}

// namespaceFiles lists the files of those folders that are a namespace's. The logs are a level further down.
func namespaceFiles(folders []string) (all []string, err error) {
	for _, folder := range folders {
		files, _, err := entriesOf(folder)
		if err != nil {
			return nil, err
		}
		if holds(files, "pods") {
			all = append(all, files...)
		}
	}
	return all, nil
}

const (
	logsStart = "==== START logs for container "
	logsEnd   = "==== END logs for container "
	// lastWords is what older kubectls print at the end.
	lastWords = "Cluster info dumped to "
)

// withoutLogs passes over the containers' logs, which may hold any bytes, objects among them.
type withoutLogs struct {
	source  *bufio.Reader
	midLine bool
	// skipped is set once it has passed over any, and cutShort if the last has no end.
	skipped, cutShort bool
}

func (r *withoutLogs) Read(p []byte) (int, error) {
	if err := r.skip(); err != nil {
		return 0, err
	}
	if _, err := r.source.Peek(1); err != nil || len(p) == 0 {
		return 0, err
	}
	text, _ := r.source.Peek(min(len(p), r.source.Buffered()))
	// The last line may be only the first part of a marker.
	if end := bytes.LastIndexByte(text, '\n'); end >= 0 {
		text = text[:end+1]
	}
	for _, marker := range []string{"\n" + logsStart, "\n" + lastWords} {
		if at := bytes.Index(text, []byte(marker)); at >= 0 {
			text = text[:at+1]
		}
	}
	r.midLine = text[len(text)-1] != '\n'
	return r.source.Discard(copy(p, text))
}

// skip reads on until the next line is no part of a log.
func (r *withoutLogs) skip() error {
	for !r.midLine {
		// Read meets any error again.
		head, _ := r.source.Peek(len(logsStart))
		if !bytes.HasPrefix(head, []byte(logsStart)) && !bytes.HasPrefix(head, []byte(lastWords)) {
			break
		}
		line, _ := r.source.ReadSlice('\n')
		if container, starts := strings.CutPrefix(strings.TrimSpace(string(line)), logsStart); starts {
			r.skipped = true
			if err := r.skipLog(container); err != nil {
				return err
			}
		}
	}
	return nil
}

// skipLog reads through the line that ends the container's log. A log with no final newline has that marker on its last line.
func (r *withoutLogs) skipLog(container string) error {
	end := []byte(logsEnd + container)
	var tail []byte
	for {
		piece, err := r.source.ReadSlice('\n')
		tail = append(tail, piece...)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			tail = append(tail[:0], tail[max(0, len(tail)-len(end)-1):]...)
		case bytes.HasSuffix(bytes.TrimRight(tail, "\r\n"), end):
			return nil
		case errors.Is(err, io.EOF):
			r.cutShort = true
			return nil
		case err != nil:
			return err
		default:
			tail = tail[:0]
		}
	}
}
