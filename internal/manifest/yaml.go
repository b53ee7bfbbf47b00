package manifest

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenure-project/tenure/internal/textfile"
)

var (
	documentStart = regexp.MustCompile(`^---(\s|$)`)
	itemsKey      = regexp.MustCompile(`^items:\s*(#.*)?$`)
	anchor        = regexp.MustCompile(`(?m)[\s\[{,]&[\w-]+(\s|$)`)
)

// splitter cuts YAML into batches of documents, or of one list's items. The
// YAML library builds a whole document in memory, at tens of times its size,
// and kubectl prints a cluster as one. Indentation alone shows where to cut.
type splitter struct {
	*walker
	pipeline
	// batch is the text not parsed yet, and skipped the number of lines before it.
	batch   []byte
	skipped int
	// documentAt and itemsAt are where, in batch, the last document and its items start.
	documentAt, itemsAt int
	inItems             bool
	// dash is how an item's first line starts.
	dash []byte
	// open is the list of which some items have been visited and cut from batch.
	open *list
	// anchored are the visited items that later ones may have aliases to.
	anchored      []byte
	anchoredItems int
	// starts are where the items in batch start.
	starts []int
	// separators counts the lines that start a document.
	separators int
}

// maxDocuments is above the objects of the largest cluster. Empty documents cost time, though they hold nothing.
const maxDocuments = 500_000

func (w *walker) streamYAML(r io.Reader) error {
	s := splitter{walker: w}
	err := s.split(r)
	// A fault in what was still being parsed comes earlier in the file.
	return cmp.Or(s.await(0), err)
}

func (s *splitter) split(r io.Reader) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, textfile.MaxSize)
	for lines.Scan() {
		// Files that were joined by cat each have their byte-order mark.
		if err := s.add(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF"))); err != nil {
			return err
		}
	}
	err := lines.Err()
	if errors.Is(err, bufio.ErrTooLong) {
		return s.tooLarge()
	}
	if err != nil {
		return err
	}
	return s.flushDocuments(len(s.batch))
}

func (s *splitter) tooLarge() error {
	return fmt.Errorf("near line %d: %w", s.skipped+countLines(s.batch), errTooLarge)
}

func (s *splitter) add(line []byte) error {
	var err error
	content := bytes.TrimLeft(line, " ")
	flush := len(content) == len(line)
	switch {
	case len(content) == 0 || content[0] == '#':
	case flush && line[0] == '-' && documentStart.Match(line):
		if s.separators++; s.separators > maxDocuments {
			return fmt.Errorf("has more than the limit of %d YAML documents: split it into several files", maxDocuments)
		}
		if s.open != nil || len(s.batch) >= s.batchSize {
			err = s.flushDocuments(len(s.batch))
		}
		s.documentAt, s.inItems, s.starts = len(s.batch), false, nil
	case s.inItems && s.startsItem(line, content):
		if len(s.starts) > 0 && len(s.batch)-s.itemsAt >= s.batchSize {
			err = s.flushItems()
		}
		s.starts = append(s.starts, len(s.batch)-s.itemsAt)
	case flush && itemsKey.Match(line):
		s.inItems, s.dash, s.starts, s.itemsAt = true, nil, nil, len(s.batch)+len(line)+1
	case flush || s.dash == nil:
		s.inItems = false
	}
	s.batch = append(append(s.batch, line...), '\n')
	if err == nil && len(s.batch)+len(s.anchored) > 2*s.batchSize+textfile.MaxSize {
		return s.tooLarge()
	}
	return err
}

func (s *splitter) startsItem(line, content []byte) bool {
	if content[0] != '-' || len(content) > 1 && content[1] != ' ' {
		return false
	}
	if s.dash == nil {
		s.dash = bytes.Clone(line[:len(line)-len(content)+1])
	}
	return bytes.HasPrefix(line, s.dash)
}

// parse has text parsed on another core, and then visited in its turn.
func (s *splitter) parse(text []byte, skipped int, visit func([]textfile.Document) error) error {
	return s.start(func() func() error {
		documents, err := s.kinds.documentsAfter(skipped, text)
		return func() error {
			if err != nil {
				return err
			}
			return visit(documents)
		}
	})
}

// flushDocuments hands on the whole documents in batch[:end].
func (s *splitter) flushDocuments(end int) error {
	text, skipped, open, repeated := slices.Clone(s.batch[:end]), s.skipped, s.open, s.anchoredItems
	if open != nil {
		text, skipped = s.withAnchored()
	}
	s.skipped += countLines(s.batch[:end])
	s.batch = s.batch[:copy(s.batch, s.batch[end:])]
	s.documentAt, s.itemsAt = 0, s.itemsAt-end
	s.open, s.anchored, s.anchoredItems = nil, nil, 0
	return s.parse(text, skipped, func(documents []textfile.Document) error {
		if open != nil {
			open.repeated = repeated
		}
		return s.documents(documents, open)
	})
}

// flushItems hands on the items in batch, and keeps the head of their list.
func (s *splitter) flushItems() error {
	if s.open == nil {
		if err := s.flushDocuments(s.documentAt); err != nil {
			return err
		}
		s.open = &list{}
	}
	text, skipped := s.withAnchored()
	open, repeated, count, items := s.open, s.anchoredItems, len(s.starts), s.batch[s.itemsAt:]
	s.keepAnchored(items)
	s.skipped += countLines(items)
	s.batch, s.starts = s.batch[:s.itemsAt], nil
	return s.parse(text, skipped, func(documents []textfile.Document) error {
		var part struct {
			header
			Items []jsontext.Value `json:"items"`
		}
		if len(documents) != 1 || json.Unmarshal(documents[0].JSON, &part, trusted) != nil || len(part.Items) != repeated+count {
			return fmt.Errorf("near line %d: the list's items cannot be told apart: indent them as kubectl does", skipped)
		}
		open.header = part.header
		for _, item := range part.Items[repeated:] {
			if err := s.item(item, open); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *splitter) keepAnchored(items []byte) {
	ends := append(s.starts[1:], len(items))
	for i, start := range s.starts {
		if item := items[start:ends[i]]; bytes.IndexByte(item, '&') >= 0 && anchor.Match(item) {
			s.anchored = append(s.anchored, item...)
			s.anchoredItems++
		}
	}
}

// withAnchored returns batch with the anchored items put back, and the number
// of lines to add to get the file's own numbers for the other items.
func (s *splitter) withAnchored() ([]byte, int) {
	return slices.Concat(s.batch[:s.itemsAt], s.anchored, s.batch[s.itemsAt:]), s.skipped - countLines(s.anchored)
}

func countLines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }
