// Package manifest reads Kubernetes objects from the files that -f names. It
// holds few objects at a time, because a dump may be larger than memory.
package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
)

const (
	// maxFileSize is several times a dump of 5,000 nodes and 150,000 pods.
	maxFileSize = 8 << 30
	// batchSize is how much text is parsed at once.
	batchSize    = 256 << 10
	maxListDepth = 3
)

// Object is one object of a file, of any kind.
type Object struct {
	APIVersion string
	Kind       string
	Namespace  string
	Name       string
	// Source names the file.
	Source string
	// JSON lacks apiVersion and kind where a typed list gave them. It is the caller's to keep.
	JSON json.RawMessage

	// done is about what share of the files comes before it, and 0 for standard input.
	done float64
}

// Group is the API group: empty for Kubernetes' core kinds.
func (o Object) Group() string {
	group, _, found := strings.Cut(o.APIVersion, "/")
	if !found {
		return ""
	}
	return group
}

// String names the object and its file, for a message.
func (o Object) String() string {
	name := strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")
	return textfile.Safe(fmt.Sprintf("%s: %.80s %.320q", o.Source, o.Kind, name))
}

// Walk visits each object in paths, in order, with lists opened. A path is a
// file, a folder of .yaml, .yml and .json files, or "-" for stdin. A file or
// a folder may be a kubectl cluster-info dump. An error
// from visit ends the walk and is returned as it is; all others are bad input.
func Walk(paths []string, stdin io.Reader, visit func(Object) error) error {
	_, err := WalkDump(paths, stdin, visit)
	return err
}

// WalkDump is Walk that also says what the files have of a kubectl cluster-info dump.
func WalkDump(paths []string, stdin io.Reader, visit func(Object) error) (info ClusterInfo, err error) {
	err = Kinds(nil).walk(paths, stdin, &info, visit)
	return info, err
}

func (kinds Kinds) walk(paths []string, stdin io.Reader, info *ClusterInfo, visit func(Object) error) error {
	seen := map[string]bool{}
	var walkers []walker
	all := &tally{}
	for _, path := range paths {
		files, err := filesOf(path, info)
		if err != nil {
			return err
		}
		for _, file := range files {
			if seen[filepath.Clean(file)] {
				continue
			}
			seen[filepath.Clean(file)] = true
			if stat, err := os.Stat(file); err == nil {
				all.size += stat.Size()
			}
			// A folder also holds files that are no manifests, such as tenure.yaml.
			walkers = append(walkers, walker{source: file, kinds: kinds, visit: visit, batchSize: batchSize, lenient: file != path, tally: all, info: info})
		}
	}
	for _, w := range walkers {
		if err := w.file(stdin); err != nil {
			return err
		}
	}
	return nil
}

// tally counts the bytes that have been read of files of a known size.
type tally struct {
	read atomic.Int64
	size int64
}

func (t *tally) Write(p []byte) (int, error) {
	t.read.Add(int64(len(p)))
	return len(p), nil
}

func (t *tally) share() float64 {
	if t == nil || t.read.Load() > t.size {
		return 0
	}
	return float64(t.read.Load()) / float64(max(1, t.size))
}

func filesOf(path string, info *ClusterInfo) ([]string, error) {
	if path == "" {
		return nil, badinput.Errorf("-f is empty: give a file, a folder, or - for standard input")
	}
	if stat, err := os.Stat(path); path == "-" || err != nil || !stat.IsDir() {
		return []string{path}, nil
	}
	files, folders, err := entriesOf(path)
	switch {
	case err != nil:
		return nil, err
	case len(files) == 0:
		return nil, badinput.Errorf("%s: the folder has no .yaml, .yml or .json file", path)
	case !holds(files, "nodes"):
		return files, nil
	}
	more, err := info.namespaceFiles(folders)
	return append(files, more...), err
}

// entriesOf lists a folder's .yaml, .yml and .json files, and its subfolders.
func entriesOf(path string) (files, folders []string, err error) {
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case strings.HasPrefix(name, "."):
		case entry.IsDir():
			folders = append(folders, filepath.Join(path, name))
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
	}
	return files, folders, textfile.FileError(path, err)
}

// walker reads one file.
type walker struct {
	source    string
	kinds     Kinds
	visit     func(Object) error
	batchSize int
	// lenient passes over documents that are no Kubernetes object at all.
	lenient bool
	depth   int
	tally   *tally
	info    *ClusterInfo
	// headers is kept for its buffers.
	headers jsontext.Decoder
	// stopped is visit's error, which must not be taken for the file's.
	stopped error
}

func (w *walker) file(stdin io.Reader) error {
	if w.source == "-" {
		w.source = "standard input"
		return w.read(stdin)
	}
	file, err := os.Open(w.source)
	if err != nil {
		return textfile.FileError(w.source, err)
	}
	defer file.Close()
	return w.read(io.TeeReader(file, w.tally))
}

func (w *walker) read(r io.Reader) error {
	text := &withoutLogs{source: bufio.NewReaderSize(textfile.NewReader(r, maxFileSize), 64<<10)}
	err := w.text(text)
	if w.stopped != nil {
		return w.stopped
	}
	if w.info.openLog, w.info.loggedPods = w.info.openLog || text.cutShort, w.info.loggedPods+text.pods; text.pods > 0 {
		// Lines and bytes are counted without them.
		return textfile.FileError(w.source+", with its logs left out", err)
	}
	return textfile.FileError(w.source, err)
}

func (w *walker) text(r io.Reader) error {
	head, err := io.ReadAll(io.LimitReader(r, int64(w.batchSize)))
	if err != nil {
		return err
	}
	whole := io.MultiReader(bytes.NewReader(head), r)
	switch {
	case len(head) < w.batchSize && len(bytes.TrimSpace(head)) == 0 && !w.lenient:
		return errors.New("it is empty: did the command that wrote it fail?")
	case len(head) < w.batchSize, bytes.IndexByte(head, 0) >= 0: // What is not text is refused as that, whatever its size.
		documents, err := w.kinds.documentsAfter(0, head)
		if err != nil {
			return err
		}
		return w.documents(documents, nil)
	case textfile.LooksLikeJSON(head):
		return w.streamJSON(whole)
	default:
		return w.streamYAML(whole)
	}
}

// documents visits the objects in documents. The first ends the list open, if there is one.
func (w *walker) documents(documents []textfile.Document, open *list) error {
	for _, document := range documents {
		if open == nil {
			open = &list{}
		}
		if err := w.document(document.JSON, open); err != nil {
			return badinput.In(fmt.Sprint("line ", document.Line), err)
		}
		open = nil
	}
	return nil
}

func (w *walker) emit(object Object) error {
	object.Source, object.done = w.source, w.tally.share()
	w.stopped = w.visit(object)
	return w.stopped
}

var errTooLarge = errors.New("one object is larger than the limit of " + textfile.Size(textfile.MaxSize))
