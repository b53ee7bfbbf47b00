package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"
	"go.yaml.in/yaml/v3"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
)

// Lock is tenure.lock.
type Lock struct {
	Plugins   []Pin `json:"plugins"   yaml:"plugins,omitempty"`
	Providers []Pin `json:"providers" yaml:"providers,omitempty"`
}

// Pin fixes the code behind one name.
type Pin struct {
	Name    string `json:"name"    yaml:"name"`
	Source  string `json:"source"  yaml:"source"`
	Version string `json:"version" yaml:"version,omitempty"`
	// Digest is that of the code, wherever it came from.
	Digest digest.Digest `json:"digest" yaml:"digest"`
	// Manifest is the digest by which a registry serves it.
	Manifest digest.Digest `json:"manifest" yaml:"manifest,omitempty"`
}

// LockPath is where the file's lock is, if it has one.
func (f *File) LockPath() string { return filepath.Join(filepath.Dir(f.Path), "tenure.lock") }

// ReadLock returns nil if there is no lock. A link that leads nowhere is a lock
// that cannot be read, since taking it for none would switch the pins off.
func ReadLock(path string) (*Lock, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	lock := &Lock{}
	err := textfile.Load(path, lock)
	if err == nil {
		err = badinput.In(path, errors.Join(checkPins("plugins", lock.Plugins), checkPins("providers", lock.Providers)))
	}
	if err != nil {
		return nil, fmt.Errorf("%w\nrestore the lock from version control, or delete it and run `tenure plugin lock`", err)
	}
	return lock, nil
}

func checkPins(list string, pins []Pin) error {
	if len(pins) > maxEntries {
		return fmt.Errorf("%s: more than the limit of %d", list, maxEntries)
	}
	var faults []error
	seen := map[string]bool{}
	for i, pin := range pins {
		err := errors.Join(checkName(pin.Name, seen), checkDigest("digest", pin.Digest))
		if pin.Source+pin.Version != textfile.Safe(pin.Source+pin.Version) {
			err = errors.Join(err, errors.New("source and version must be printable"))
		}
		if (Plugin{Source: pin.Source}).InRegistry() {
			err = errors.Join(err, checkDigest("manifest", pin.Manifest))
		}
		faults = append(faults, badinput.In(entry(list, i, pin.Name), err))
	}
	return errors.Join(faults...)
}

func checkDigest(field string, d digest.Digest) error {
	if d.Validate() != nil || d.Algorithm() != digest.SHA256 {
		return fmt.Errorf("%s: %.80q is not sha256: and 64 hex digits", field, d)
	}
	return nil
}

// Find returns the pin of that name, or nil.
func Find(pins []Pin, name string) *Pin {
	if i := slices.IndexFunc(pins, func(pin Pin) bool { return pin.Name == name }); i >= 0 {
		return &pins[i]
	}
	return nil
}

// Encode returns the text of the lock.
func (l *Lock) Encode() ([]byte, error) {
	text := bytes.NewBufferString("# Written by `tenure plugin lock`. Commit it beside tenure.yaml.\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(l), encoder.Close())
	return text.Bytes(), err
}
