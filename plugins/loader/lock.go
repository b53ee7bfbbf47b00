package loader

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/tenure-project/tenure/internal/atomicfile"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/plugins/internal/config"
)

// Pin is the exact code behind a plugin or a provider.
type Pin struct {
	Name    string `json:"name,omitempty"`
	Source  string `json:"source"`
	Version string `json:"version,omitempty"`
	// Digest is that of the code, as in [plugins.Info]. A provider from a registry has Platforms instead.
	Digest string `json:"digest,omitempty"`
	// Platforms holds the digest of a provider's program for each, such as linux/arm64.
	Platforms map[string]string `json:"platforms,omitempty"`
	// Manifest is the digest by which a registry serves it; empty for a path.
	Manifest string `json:"manifest,omitempty"`
	// Signer says whose signature was verified, if any.
	Signer string `json:"signer,omitempty"`
	// Accepted lists the differences from the previous pin that needed consent.
	Accepted []string `json:"accepted,omitempty"`
	// Previous is the pin that [Lock] found under this name, if any.
	Previous *Pin `json:"previous,omitempty"`
	// Warning says what could not be checked, or is amiss in a pin that still holds.
	Warning string `json:"warning,omitempty"`
}

func publicPin(pin config.Pin) Pin {
	public := Pin{Name: pin.Name, Source: pin.Source, Version: pin.Version, Digest: pin.Digest.String(), Manifest: pin.Manifest.String()}
	if !pin.Signer.IsZero() {
		public.Signer = pin.Signer.String()
	}
	for platform, sum := range pin.Platforms {
		if public.Platforms == nil {
			public.Platforms = map[string]string{}
		}
		public.Platforms[platform] = sum.String()
	}
	return public
}

// LockOptions say which pins may move.
type LockOptions struct {
	Options
	// Upgrade names the plugins and providers to pin anew; UpgradeAll names all.
	Upgrade    []string
	UpgradeAll bool
	// Accept names those whose new pin may ask for more than the old one, have another signer, be a lower version, or lose a platform.
	Accept []string
}

// Lock writes the tenure.lock beside configPath, and returns its pins. It pins
// what has no pin, and drops the pins of what is no longer listed. Any other
// pin must still hold unless it is upgraded. On an error it writes nothing.
func Lock(ctx context.Context, configPath string, options LockOptions) ([]Pin, error) {
	p, err := openProject(configPath, options.Options)
	if err != nil {
		return nil, err
	}
	if err := p.checkNames(slices.Concat(options.Upgrade, options.Accept)); err != nil {
		return nil, err
	}
	if p.lock == nil {
		p.lock = &config.Lock{}
	}
	next, pins, err := (&pinner{project: p, options: options, mayChange: true}).pinAll(ctx)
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

// Verify checks that everything in configPath matches its pin and loads, that no
// tag has moved, and that each required signature is valid. A registry that cannot
// be reached is only a [Pin.Warning], unless a signature is required.
func Verify(ctx context.Context, configPath string, options Options) ([]Pin, error) {
	p, err := openLocked(configPath, options)
	if err != nil {
		return nil, err
	}
	_, pins, err := (&pinner{project: p, options: LockOptions{Options: options}}).pinAll(ctx)
	for i := range pins {
		pins[i].Previous = nil
	}
	return pins, err
}

// Pull fills the cache with the pinned plugins and providers that come from a
// registry, so that [Load] needs none on any platform, and returns their pins.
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
		if entry.Origin().InRegistry() {
			_, pin, err := p.pinnedCode(ctx, entry)
			pins, faults = append(pins, publicPin(pin)), append(faults, p.inPlugin(entry.Name, err))
		}
	}
	for _, entry := range p.file.Providers {
		if entry.Origin().InRegistry() {
			pin, err := p.pullPrograms(ctx, entry.Origin())
			pins, faults = append(pins, publicPin(pin)), append(faults, p.inProvider(entry.Name, err))
		}
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	for i := range pins {
		pins[i].Signer = "" // Pulling checks no signature.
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
