// Package textfile reads the files that people write, however their editor
// saved them, and says what is wrong with one in their terms. Every error that
// it returns is bad input.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenure-project/tenure/internal/badinput"
)

// MaxSize is the limit for a file written by hand, and for one object of a dump.
const MaxSize = 4 << 20

// Read returns the text of a file of at most limit bytes, as ReadAll gives it.
// Its errors name the file.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, FileError(path, err)
	}
	defer file.Close()
	text, err := ReadAll(file, limit)
	return text, FileError(path, err)
}

// Load reads a YAML or JSON file of one document, strictly, into a struct. An
// empty file leaves the struct as it is. Its errors name the file.
func Load(path string, into any) error {
	text, err := Read(path, MaxSize)
	if err != nil {
		return err
	}
	return badinput.In(path, Unmarshal(text, into))
}

// FileError names path once, where the operating system's error would repeat it.
func FileError(path string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return badinput.In(path, err)
}

// NewReader decodes UTF-16 that has a byte-order mark, and drops the mark of UTF-8.
// Other bytes pass as they are, for their parser to check. It fails after limit bytes of r.
func NewReader(r io.Reader, limit int64) io.Reader {
	return transform.NewReader(bufio.NewReaderSize(&limited{source: r, limit: limit}, 64<<10), unicode.BOMOverride(transform.Nop))
}

// ReadAll returns what NewReader gives as valid UTF-8 with line feeds.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	text, err := io.ReadAll(NewReader(r, limit))
	if err != nil {
		return nil, err
	}
	return tidy(text, 0)
}

var errNotUTF8 = errors.New("not UTF-8 text: save the file as UTF-8")

// tidy unifies line ends, and drops the byte-order marks within files that were joined by cat.
// The digests in tenure.lock are of its result, so a change here would break users' locks.
func tidy(text []byte, skipped int) ([]byte, error) {
	for _, change := range [][2]string{{"\r\n", "\n"}, {"\r", "\n"}, {"\uFEFF", ""}} {
		text = bytes.ReplaceAll(text, []byte(change[0]), []byte(change[1]))
	}
	for line := range bytes.Lines(text) {
		if skipped++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, badinput.Errorf("line %d is %w", skipped, errNotUTF8)
		}
	}
	return text, nil
}

type limited struct {
	source      io.Reader
	limit, read int64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.source.Read(p)
	if l.read += int64(n); l.read > l.limit {
		return 0, badinput.Errorf("larger than the limit of %s", Size(l.limit))
	}
	return n, err
}

// Size writes a limit in the largest unit that divides it.
func Size(n int64) string {
	units := []string{"bytes", "KiB", "MiB", "GiB"}
	for len(units) > 1 && n >= 1024 && n%1024 == 0 {
		n, units = n/1024, units[1:]
	}
	return fmt.Sprintf("%d %s", n, units[0])
}
