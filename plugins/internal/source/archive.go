package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tenure-project/tenure/internal/textfile"
)

// maxUnpackedSize bounds an archive once unpacked, with the files that are passed over.
const maxUnpackedSize = 32 << 20

// Archive packs a Rego plugin as an OPA bundle. Equal code gives equal bytes.
func (c *Code) Archive() ([]byte, error) {
	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	writer := tar.NewWriter(zipper)
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		if err := writer.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(c.Files[name]))}); err != nil {
			return nil, err
		}
		if _, err := writer.Write(c.Files[name]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(writer.Close(), zipper.Close())
	return archive.Bytes(), err
}

// FromArchive unpacks an OPA bundle into memory. Nothing of it reaches a disk.
func FromArchive(archive []byte) (*Code, error) {
	unzipper, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, fmt.Errorf("not a gzipped archive: %w", err)
	}
	unpacked := &io.LimitedReader{R: unzipper, N: maxUnpackedSize + 1}
	c := newCollector()
	err = c.unpack(tar.NewReader(unpacked))
	if unpacked.N == 0 {
		return nil, fmt.Errorf("it unpacks past the limit of %s", textfile.Size(maxUnpackedSize))
	}
	if err != nil {
		return nil, err
	}
	return c.finish()
}

func (c *collector) unpack(reader *tar.Reader) error {
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("not a tar archive: %w", err)
		}
		if err := c.count(); err != nil {
			return err
		}
		// opa build writes paths with a slash in front.
		switch name := path.Clean(strings.TrimLeft(header.Name, "/")); {
		case !fs.ValidPath(name):
			return fmt.Errorf("the path %.200q leads out of the archive", header.Name)
		case header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader:
		case header.Typeflag != tar.TypeReg:
			return fmt.Errorf("%.200q is a link or a special file, which an archive may not hold", header.Name)
		case wanted(name) && !hidden(name):
			if err := c.add(name, reader); err != nil {
				return err
			}
		}
	}
}
