package loader

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/plugins/internal/config"
	"github.com/tenure-project/tenure/plugins/internal/oci"
	"github.com/tenure-project/tenure/plugins/internal/source"
)

// project is a tenure.yaml with its lock, which is nil if it has none.
type project struct {
	file  *config.File
	lock  *config.Lock
	cache oci.Cache
}

func openProject(configPath string, options Options) (*project, error) {
	file, err := config.Read(configPath)
	if err != nil {
		return nil, err
	}
	lock, err := config.ReadLock(file.LockPath())
	return &project{file: file, lock: lock, cache: oci.Cache{Dir: options.cacheDir()}}, err
}

func (p *project) inPlugin(name string, err error) error {
	return within(fmt.Sprintf("%s: plugin %q", p.file.Path, name), err)
}

func (p *project) inProvider(name string, err error) error {
	return within(fmt.Sprintf("%s: provider %q", p.file.Path, name), err)
}

// within adds to err where it was found. An unreachable registry is not marked as bad input, since no edit of a file would fix it.
func within(place string, err error) error {
	if err == nil || badinput.Is(err) {
		return badinput.In(place, err)
	}
	return fmt.Errorf("%s: %w", place, err)
}

// pinnedCode returns a plugin's code only if the lock, where there is one, pins just that.
func (p *project) pinnedCode(ctx context.Context, entry config.Plugin) (*source.Code, config.Pin, error) {
	if p.lock == nil && !entry.InRegistry() {
		code, err := source.Read(p.file.Resolve(entry.Source))
		return code, config.Pin{}, err
	}
	if p.lock == nil {
		return nil, config.Pin{}, p.unlocked("a plugin from a registry")
	}
	pin := config.Find(p.lock.Plugins, entry.Name)
	if pin == nil {
		return nil, config.Pin{}, p.unpinned()
	}
	code, err := p.codeOf(ctx, entry, pin)
	if err == nil {
		err = p.matches(pin, entry.Source, code.Digest())
	}
	return code, *pin, err
}

func (p *project) codeOf(ctx context.Context, entry config.Plugin, pin *config.Pin) (*source.Code, error) {
	switch {
	case !entry.InRegistry():
		return source.Read(p.file.Resolve(entry.Source))
	case entry.Source != pin.Source:
		return nil, badinput.Errorf("source: it is %s, but %s pins %s: %s", entry.Source, p.file.LockPath(), pin.Source, upgradeRemedy(pin))
	case !entry.Accepts(pin.Version):
		return nil, badinput.Errorf("version: %q is asked for, but %s pins %s: %s", entry.Version, p.file.LockPath(), pin.Version, upgradeRemedy(pin))
	}
	repository, err := repositoryOf(entry)
	if err != nil {
		return nil, err
	}
	return p.cache.Get(ctx, repository, pin.Manifest)
}

func (p *project) pinnedProvider(entry config.Provider) (Provider, error) {
	provider, err := p.readProvider(entry)
	if err != nil {
		return provider, err
	}
	if p.lock == nil {
		return provider, p.unlocked("a provider's program")
	}
	pin := config.Find(p.lock.Providers, entry.Name)
	if pin == nil {
		return provider, p.unpinned()
	}
	return provider, p.matches(pin, entry.Source, digest.Digest(provider.Digest))
}

func (p *project) readProvider(entry config.Provider) (Provider, error) {
	path, err := filepath.Abs(p.file.Resolve(entry.Source))
	if err != nil {
		return Provider{}, err
	}
	sum, err := digestOfFile(path)
	if err != nil {
		return Provider{}, textfile.FileError(path, err)
	}
	dir, err := filepath.Abs(p.file.Resolve("."))
	return Provider{Name: entry.Name, Path: path, Dir: dir, Args: entry.Args, Timeout: time.Duration(entry.Timeout), Digest: sum.String()}, err
}

func digestOfFile(path string) (digest.Digest, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", errors.New("not a regular file: give the path of the provider's program")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return digest.FromReader(file)
}

func (p *project) unlocked(what string) error {
	return badinput.Errorf("%s must be pinned, and there is no %s: run `tenure plugin lock`", what, p.file.LockPath())
}

func (p *project) unpinned() error {
	return badinput.Errorf("%s has no pin for it: run `tenure plugin lock`", p.file.LockPath())
}

func (p *project) matches(pin *config.Pin, location string, found digest.Digest) error {
	if found == pin.Digest {
		return nil
	}
	return badinput.Errorf("%s has changed: its digest is %s, but %s pins %s: restore it, or %s",
		location, found, p.file.LockPath(), pin.Digest, upgradeRemedy(pin))
}

func upgradeRemedy(pin *config.Pin) string {
	return fmt.Sprintf("if the change is meant, run `tenure plugin lock --upgrade %s`", pin.Name)
}
