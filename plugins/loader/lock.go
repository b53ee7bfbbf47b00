package loader

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/tenure-project/tenure/internal/atomicfile"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/plugins/internal/config"
	"github.com/tenure-project/tenure/plugins/internal/source"
)

// Pin is the exact code behind a plugin or a provider.
type Pin struct {
	Name    string `json:"name,omitempty"`
	Source  string `json:"source"`
	Version string `json:"version,omitempty"`
	// Digest is that of the code, as in [plugins.Info].
	Digest string `json:"digest"`
	// Manifest is the digest by which a registry serves it; empty for a path.
	Manifest string `json:"manifest,omitempty"`
	// Previous is the pin that [Lock] found under this name, if any.
	Previous *Pin `json:"previous,omitempty"`
	// Warning says what could not be checked.
	Warning string `json:"warning,omitempty"`
}

func publicPin(pin config.Pin) Pin {
	return Pin{Name: pin.Name, Source: pin.Source, Version: pin.Version, Digest: pin.Digest.String(), Manifest: pin.Manifest.String()}
}

// LockOptions say which pins may move.
type LockOptions struct {
	Options
	// Upgrade names the plugins and providers to pin anew; UpgradeAll names all.
	Upgrade    []string
	UpgradeAll bool
}

// Lock writes the tenure.lock beside configPath, and returns its pins. It pins
// what has no pin, and drops the pins of what is no longer listed. Any other
// pin must still hold unless it is upgraded. On an error it writes nothing.
func Lock(ctx context.Context, configPath string, options LockOptions) ([]Pin, error) {
	p, err := openProject(configPath, options.Options)
	if err != nil {
		return nil, err
	}
	if err := p.checkNames(options.Upgrade); err != nil {
		return nil, err
	}
	if p.lock == nil {
		p.lock = &config.Lock{}
	}
	next, pins, err := p.pinAll(ctx, options.Options, func(name string, old *config.Pin) bool {
		return old == nil || options.UpgradeAll || slices.Contains(options.Upgrade, name)
	})
	if err != nil {
		return nil, err
	}
	text, err := next.Encode()
	if err != nil {
		return nil, err
	}
	if old, err := textfile.Read(p.file.LockPath(), textfile.MaxSize); err == nil && bytes.Equal(old, text) {
		return pins, nil
	}
	return pins, atomicfile.Write(p.file.LockPath(), text)
}

// Verify checks that everything in configPath matches its pin and loads, and
// that no tag has moved. A registry that cannot say is only a [Pin.Warning].
func Verify(ctx context.Context, configPath string, options Options) ([]Pin, error) {
	p, err := openLocked(configPath, options)
	if err != nil {
		return nil, err
	}
	_, pins, err := p.pinAll(ctx, options, func(string, *config.Pin) bool { return false })
	for i := range pins {
		pins[i].Previous = nil
	}
	return pins, err
}

// Pull fills the cache with the pinned plugins that come from a registry, so
// that [Load] needs none, and returns their pins.
func Pull(ctx context.Context, configPath string, options Options) ([]Pin, error) {
	p, err := openLocked(configPath, options)
	if err != nil {
		return nil, err
	}
	p.cache.MustKeep = true
	if err := os.MkdirAll(p.cache.Dir, 0o755); err != nil {
		return nil, fmt.Errorf("cannot write to the cache: %w", err)
	}
	var pins []Pin
	var faults []error
	for _, entry := range p.file.Plugins {
		if entry.InRegistry() {
			_, pin, err := p.pinnedCode(ctx, entry)
			pins, faults = append(pins, publicPin(pin)), append(faults, p.inPlugin(entry.Name, err))
		}
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	return pins, nil
}

func openLocked(configPath string, options Options) (*project, error) {
	p, err := openProject(configPath, options)
	if err == nil && p.lock == nil {
		err = badinput.Errorf("there is no %s: run `tenure plugin lock`", p.file.LockPath())
	}
	return p, err
}

func (p *project) checkNames(names []string) error {
	var known []string
	for _, entry := range p.file.Plugins {
		known = append(known, entry.Name)
	}
	for _, entry := range p.file.Providers {
		known = append(known, entry.Name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return badinput.Errorf("%s lists nothing named %q: %s", p.file.Path, name, textfile.Suggest(name, known))
		}
	}
	return nil
}

// pinAll returns the lock as it should be: with a new pin where moves says so,
// and the old one, checked, elsewhere.
func (p *project) pinAll(ctx context.Context, options Options, moves func(name string, old *config.Pin) bool) (*config.Lock, []Pin, error) {
	next := &config.Lock{}
	var pins []Pin
	var faults []error
	report := func(pin config.Pin, old *config.Pin, warning string) {
		public := publicPin(pin)
		if public.Warning = warning; old != nil {
			public.Previous = new(publicPin(*old))
		}
		pins = append(pins, public)
	}
	for _, entry := range p.file.Plugins {
		old := config.Find(p.lock.Plugins, entry.Name)
		pin, warning, err := p.pinPlugin(ctx, entry, moves(entry.Name, old), options)
		next.Plugins, faults = append(next.Plugins, pin), append(faults, p.inPlugin(entry.Name, err))
		report(pin, old, warning)
	}
	for _, entry := range p.file.Providers {
		old, read := config.Find(p.lock.Providers, entry.Name), p.pinnedProvider
		if moves(entry.Name, old) {
			read = p.readProvider
		}
		provider, err := read(entry)
		pin := config.Pin{Name: entry.Name, Source: entry.Source, Digest: digest.Digest(provider.Digest)}
		next.Providers, faults = append(next.Providers, pin), append(faults, p.inProvider(entry.Name, err))
		report(pin, old, "")
	}
	if err := errors.Join(faults...); err != nil {
		return nil, nil, err
	}
	return next, pins, nil
}

func (p *project) pinPlugin(ctx context.Context, entry config.Plugin, anew bool, options Options) (pin config.Pin, warning string, err error) {
	var code *source.Code
	if anew {
		code, pin, err = p.newestCode(ctx, entry)
	} else if code, pin, err = p.pinnedCode(ctx, entry); err == nil && entry.InRegistry() {
		warning, err = checkTag(ctx, entry, &pin)
	}
	if err != nil {
		return pin, "", err
	}
	stated, err := versionOf(ctx, code, entry, options)
	if !entry.InRegistry() {
		pin.Version, pin.Manifest = stated, ""
	}
	pin.Name, pin.Source, pin.Digest = entry.Name, entry.Source, code.Digest()
	return pin, warning, err
}

func (p *project) newestCode(ctx context.Context, entry config.Plugin) (code *source.Code, pin config.Pin, err error) {
	if !entry.InRegistry() {
		code, err = source.Read(p.file.Resolve(entry.Source))
		return code, pin, err
	}
	repository, pin, err := resolve(ctx, entry)
	if err != nil {
		return nil, pin, err
	}
	code, err = p.cache.Get(ctx, repository, pin.Manifest)
	return code, pin, err
}
