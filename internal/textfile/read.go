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

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenure-project/tenure/internal/badinput"
)

// MaxSize is the limit for a file written by hand, and for one object of a dump.
const MaxSize = 4 << 20

// Read returns the text of a file of at most limit bytes, as NewReader gives it.
// Its errors name the file.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, FileError(path, err)
	}
	defer file.Close()
	text, err := io.ReadAll(NewReader(file, limit))
	if err != nil {
		return nil, FileError(path, err)
	}
	return text, nil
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

// NewReader turns UTF-8 or UTF-16, with or without byte-order marks and with
// any line ends, into UTF-8 with line feeds. It fails after limit bytes of r.
func NewReader(r io.Reader, limit int64) io.Reader {
	source := bufio.NewReaderSize(&limited{source: r, limit: limit}, 64<<10)
	head, _ := source.Peek(2) // An error comes again with the first Read.
	var decoder transform.Transformer = quickUTF8{}
	if len(head) == 2 {
		switch {
		case head[0] == 0xFF && head[1] == 0xFE, head[0] != 0 && head[1] == 0:
			decoder = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder()
		case head[0] == 0xFE && head[1] == 0xFF, head[0] == 0 && head[1] != 0:
			decoder = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder()
		}
	}
	return transform.NewReader(source, &cleaner{decoder: decoder})
}

// quickUTF8 is encoding.UTF8Validator, which goes byte by byte, with a short cut for text that is valid.
type quickUTF8 struct{ transform.NopResetter }

func (quickUTF8) Transform(dst, src []byte, atEOF bool) (int, int, error) {
	if len(src) <= len(dst) && utf8.Valid(src) {
		return copy(dst, src), len(src), nil
	}
	return encoding.UTF8Validator.Transform(dst, src, atEOF)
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

var byteOrderMark = []byte("\uFEFF")

// cleaner decodes, then mends in place what the decoder wrote, which is always
// whole characters. Marks are dropped anywhere: files joined by cat have several.
type cleaner struct {
	decoder transform.Transformer
	afterCR bool
	lines   int
}

func (c *cleaner) Reset() { *c = cleaner{decoder: c.decoder}; c.decoder.Reset() }

func (c *cleaner) Transform(dst, src []byte, atEOF bool) (int, int, error) {
	written, read, err := c.decoder.Transform(dst, src, atEOF)
	text := dst[:written]
	if c.afterCR || bytes.IndexByte(text, '\r') >= 0 {
		text = c.unifyLineEnds(text)
	}
	if bytes.Contains(text, byteOrderMark) {
		text = text[:copy(text, bytes.ReplaceAll(text, byteOrderMark, nil))]
	}
	if nul := bytes.IndexByte(text, 0); nul >= 0 {
		text, err = text[:nul], encoding.ErrInvalidUTF8
	}
	c.lines += bytes.Count(text, []byte{'\n'})
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		err = badinput.Errorf("line %d is not UTF-8 or UTF-16 text: save the file as UTF-8", c.lines+1)
	}
	return len(text), read, err
}

func (c *cleaner) unifyLineEnds(text []byte) []byte {
	out := text[:0]
	for _, b := range text {
		switch {
		case b == '\r':
			out = append(out, '\n')
		case b != '\n' || !c.afterCR:
			out = append(out, b)
		}
		c.afterCR = b == '\r'
	}
	return out
}
