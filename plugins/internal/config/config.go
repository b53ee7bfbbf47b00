// Package config holds the formats of tenure.yaml and tenure.lock.
package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/plugins"
)

// Scheme starts a source that is in a registry.
const Scheme = "oci://"

// maxEntries bounds each list of one file.
const maxEntries = 100

// File is tenure.yaml.
type File struct {
	Plugins    []Plugin   `json:"plugins"`
	Providers  []Provider `json:"providers"`
	Registries Registries `json:"registries"`
	// Path is where it was read from.
	Path string `json:"-"`
}

// Plugin is a policy to load.
type Plugin struct {
	Name string `json:"name"`
	// Source is a path, or Scheme and a repository.
	Source string `json:"source"`
	// Version is a range of semantic versions; any version fits an empty one.
	Version           string      `json:"version"`
	AllowForceful     bool        `json:"allowForceful"`
	AllowHoldNotReady bool        `json:"allowHoldNotReady"`
	Reads             []ReadGrant `json:"reads"`
	// PlainHTTP reaches the registry without TLS.
	PlainHTTP bool       `json:"plainHTTP"`
	Signature *Signature `json:"signature"`
	Limits    Limits     `json:"limits"`
}

// Provider is an external provider's program.
type Provider struct {
	Name string `json:"name"`
	// Source is the program's path, or Scheme and a repository.
	Source    string         `json:"source"`
	Version   string         `json:"version"`
	PlainHTTP bool           `json:"plainHTTP"`
	Signature *Signature     `json:"signature"`
	Args      []string       `json:"args"`
	Timeout   duration.Value `json:"timeout"`
}

// Read reads tenure.yaml, and names every fault in it.
func Read(path string) (*File, error) {
	text, err := textfile.Read(path, textfile.MaxSize)
	if err != nil {
		return nil, err
	}
	file := &File{Path: path}
	if err = textfile.Unmarshal(text, file); err == nil {
		err = file.check()
	}
	if err == nil {
		err = checkBlanks(text)
	}
	if err != nil {
		return nil, badinput.In(path, err)
	}
	file.resolveReadFiles()
	return file, nil
}

// Resolve makes a path in the file relative to the working directory.
func (f *File) Resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(f.Path), path)
}

func (f *File) check() error {
	if max(len(f.Plugins), len(f.Providers), len(f.Registries)) > maxEntries {
		return fmt.Errorf("it lists more than the limit of %d plugins, providers or registries", maxEntries)
	}
	var faults []error
	seen := map[string]bool{}
	for i, plugin := range f.Plugins {
		faults = append(faults, badinput.In(entry("plugins", i, plugin.Name), errors.Join(checkName(plugin.Name, seen), plugin.check())))
	}
	clear(seen)
	for i, provider := range f.Providers {
		faults = append(faults, badinput.In(entry("providers", i, provider.Name), errors.Join(checkName(provider.Name, seen), provider.check())))
	}
	return errors.Join(append(faults, f.Registries.check())...)
}

func entry(list string, index int, name string) string {
	if validName.MatchString(name) {
		return fmt.Sprintf("%s[%d] (%s)", list, index, name)
	}
	return fmt.Sprintf("%s[%d]", list, index)
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

func checkName(name string, seen map[string]bool) error {
	switch {
	case name == "":
		return errors.New("name: missing: give the name by which pools refer to it")
	case !validName.MatchString(name):
		return fmt.Errorf("name: %.80q is not allowed: use at most 63 letters, digits, dots, dashes and underscores", name)
	case name == plugins.Builtin:
		return fmt.Errorf("name: %q is Tenure's own, and is always loaded: choose another", name)
	case seen[name]:
		return fmt.Errorf("name: %q is listed twice: give each its own name", name)
	}
	seen[name] = true
	return nil
}

func (p Plugin) check() error {
	return errors.Join(p.Origin().check("a .rego file, a folder, a .wasm file"), p.Limits.check(), checkReads(p.Reads))
}

func (p Provider) check() error {
	err := p.Origin().check("the path of the provider's program")
	if p.Version != "" && !p.Origin().InRegistry() {
		err = errors.Join(err, errors.New("version: only an oci:// source takes it, since a program states none"))
	}
	return err
}

// Origin returns what the entry says of where its code comes from.
func (p Plugin) Origin() Origin {
	return Origin{Name: p.Name, Source: p.Source, Version: p.Version, PlainHTTP: p.PlainHTTP, Signature: p.Signature}
}

// Origin returns what the entry says of where its program comes from.
func (p Provider) Origin() Origin {
	return Origin{Name: p.Name, Source: p.Source, Version: p.Version, PlainHTTP: p.PlainHTTP, Signature: p.Signature}
}
