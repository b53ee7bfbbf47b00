package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"time"
)

// entry is a member of a tar file, with nothing of the machine that it was made on.
type entry struct {
	kind       byte
	name, link string
	mode       int64
	data       []byte
}

func file(name string, data []byte) entry {
	return entry{kind: tar.TypeReg, name: name, mode: 0o644, data: data}
}

func executable(name string, data []byte) entry {
	return entry{kind: tar.TypeReg, name: name, mode: 0o755, data: data}
}

func folder(name string, mode int64) entry {
	return entry{kind: tar.TypeDir, name: name + "/", mode: mode}
}

func symlink(name, to string) entry {
	return entry{kind: tar.TypeSymlink, name: name, mode: 0o777, link: to}
}

func tarGzip(modified time.Time, entries ...entry) ([]byte, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	writer := tar.NewWriter(zipper)
	for _, e := range entries {
		header := &tar.Header{Typeflag: e.kind, Name: e.name, Linkname: e.link, Mode: e.mode, Size: int64(len(e.data)), ModTime: modified}
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(e.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(writer.Close(), zipper.Close())
	return packed.Bytes(), err
}

func readTar(r io.Reader) ([]entry, error) {
	var entries []entry
	for reader := tar.NewReader(r); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return entries, nil
		}
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(reader)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry{kind: header.Typeflag, name: header.Name, link: header.Linkname, mode: header.Mode, data: data})
	}
}
