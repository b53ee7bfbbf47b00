package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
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
	// begun counts the namespaces whose first list is there, and podLists those whose last is.
	begun, podLists, emptyNamespaces int
	// loggedPods counts the pods whose logs are there, and openLog means that a log has no end.
	loggedPods int
	openLog    bool
}

// noteList knows such a dump by its lists of ReplicationControllers, which no other has.
func (info *ClusterInfo) noteList(kind string, size int) {
	switch kind {
	case "EventList":
		info.begun++
	case "ReplicationControllerList":
		info.Namespaces++
	case "PodList":
		if info.podLists, info.Pods = info.podLists+1, info.Pods+size; size == 0 {
			info.emptyNamespaces++
		}
	}
}

// CutShort reports whether it ends within a namespace, as when someone tires of waiting. The later namespaces are then missing.
// Every pod gets a log, so a dump that has none at all has had them taken out.
func (info *ClusterInfo) CutShort() bool {
	return info.openLog || info.podLists < max(info.begun, info.Namespaces) || info.loggedPods > 0 && info.loggedPods < info.Pods
}

// AllNamespaces reports whether it was taken with -A. An empty list does not name its
// namespace. But every cluster has four, and two of them, kube-public and kube-node-lease, run nothing.
func (info *ClusterInfo) AllNamespaces() bool {
	return info.Namespaces >= 4 && info.emptyNamespaces >= 2
}

// holds reports whether one of the files has that name, apart from its extension.
func holds(files []string, name string) bool {
	return slices.ContainsFunc(files, func(file string) bool { return strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)) == name })
}

// namespaceFiles lists the files of those folders that are a namespace's, and notes their logs, which are a level further down.
func (info *ClusterInfo) namespaceFiles(folders []string) (all []string, err error) {
	var lastLog string
	for _, folder := range folders {
		files, pods, err := entriesOf(folder)
		if err != nil {
			return nil, err
		}
		if !holds(files, "pods") && !holds(files, "events") {
			continue
		}
		if all = append(all, files...); len(pods) > 0 {
			info.loggedPods, lastLog = info.loggedPods+len(pods), filepath.Join(pods[len(pods)-1], "logs.txt")
		}
	}
	// kubectl writes namespaces and pods in the order of their names, so only the last log can be unfinished.
	info.openLog = info.openLog || lastLog != "" && unfinished(lastLog)
	return all, nil
}

// unfinished reports whether a pod's file of logs lacks the line that ends a container's. One that cannot be read shows nothing.
func unfinished(path string) bool {
	// That line has the names of a container, a namespace and a pod.
	const longestEnd = 512
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	_, _ = file.Seek(-longestEnd, io.SeekEnd) // A shorter file is read from its start.
	tail, err := io.ReadAll(io.LimitReader(file, longestEnd))
	tail = bytes.TrimSpace(tail)
	return err == nil && !bytes.Contains(tail[bytes.LastIndexByte(tail, '\n')+1:], []byte(logsEnd))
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
	// pods counts those whose logs it has passed over, and lastPod is the latest.
	pods    int
	lastPod string
	// cutShort is set if the last log has no end.
	cutShort bool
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
			if _, pod, _ := strings.Cut(container, " of pod "); r.pods == 0 || pod != r.lastPod {
				r.pods, r.lastPod = r.pods+1, pod
			}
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
