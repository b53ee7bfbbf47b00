package loader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/plugins/internal/config"
	"github.com/tenure-project/tenure/plugins/internal/oci"
	"github.com/tenure-project/tenure/plugins/internal/signature"
	"github.com/tenure-project/tenure/plugins/internal/source"
	"github.com/tenure-project/tenure/sdk"
)

// pinner works out the lock as it should be, for [Lock] and for [Verify].
type pinner struct {
	*project
	options LockOptions
	// mayChange is not set for Verify, to which any difference from the lock is a fault.
	mayChange bool
}

// draft is one entry's pin, as far as it has been worked out.
type draft struct {
	config.Pin
	origin config.Origin
	// old is nil for a new entry. Unless moves is set, the code must be old's.
	old   *config.Pin
	moves bool
	// repository is nil for a path.
	repository *oci.Repository
	warnings   []string
	// more is what needs consent: what it asks for beyond old, or loses of it.
	more []string
}

func (d *draft) public() Pin {
	pin := publicPin(d.Pin)
	if d.origin.Signature == nil {
		pin.Signer = "" // The lock keeps it, but it has not been checked.
	}
	pin.Warning, pin.Accepted = strings.Join(d.warnings, "; "), d.more
	if d.old != nil {
		pin.Previous = new(publicPin(*d.old))
	}
	return pin
}

func (p *pinner) pinAll(ctx context.Context) (*config.Lock, []Pin, error) {
	next := &config.Lock{LockVersion: config.LockVersion}
	var pins []Pin
	var faults []error
	for _, entry := range p.file.Plugins {
		d, err := p.locate(ctx, entry.Origin(), p.lock.Plugins)
		if err == nil {
			err = p.pinPlugin(ctx, d, entry)
		}
		next.Plugins, pins, faults = append(next.Plugins, d.Pin), append(pins, d.public()), append(faults, p.inPlugin(entry.Name, err))
	}
	for _, entry := range p.file.Providers {
		d, err := p.locate(ctx, entry.Origin(), p.lock.Providers)
		if err == nil {
			err = p.pinProvider(ctx, d)
		}
		next.Providers, pins, faults = append(next.Providers, d.Pin), append(pins, d.public()), append(faults, p.inProvider(entry.Name, err))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, nil, err
	}
	return next, pins, nil
}

// locate finds an entry's version, manifest and signer. So nothing is run before its signature has been checked.
func (p *pinner) locate(ctx context.Context, origin config.Origin, pins []config.Pin) (d *draft, err error) {
	d = &draft{Pin: config.Pin{Name: origin.Name, Source: origin.Source}, origin: origin, old: config.Find(pins, origin.Name)}
	d.moves = p.mayChange && (d.old == nil || p.options.UpgradeAll || slices.Contains(p.options.Upgrade, origin.Name))
	if !d.moves {
		if err := p.fits(origin, d.old); err != nil {
			return d, err
		}
	}
	if !origin.InRegistry() {
		return d, nil
	}
	if d.repository, err = pullFrom(p.file, origin); err != nil {
		return d, err
	}
	if d.moves {
		var found config.Pin
		found, err = resolve(ctx, d.repository, origin)
		d.Version, d.Manifest = found.Version, found.Manifest
	} else {
		var warning string
		d.Version, d.Manifest = d.old.Version, d.old.Manifest
		if warning, err = checkTag(ctx, d.repository, *d.old); warning != "" {
			d.warnings = append(d.warnings, warning)
		}
	}
	if err == nil {
		d.Signer, err = p.signerOf(ctx, d)
	}
	return d, err
}

func (p *pinner) signerOf(ctx context.Context, d *draft) (config.Signer, error) {
	var recorded config.Signer
	if d.old != nil {
		recorded = d.old.Signer
	}
	if d.origin.Signature == nil {
		if d.old != nil && d.old.Manifest == d.Manifest {
			if !recorded.IsZero() {
				d.warnings = append(d.warnings, "the lock records a signer, but none was checked, since the entry requires no signature")
			}
			return recorded, nil
		}
		return config.Signer{}, nil
	}
	required, err := signature.Read(p.file, *d.origin.Signature)
	if err != nil {
		return config.Signer{}, err
	}
	signatures, unread := d.repository.Signatures(ctx, d.Manifest)
	signers, err := required.Verify(ctx, d.Manifest, signatures, &p.publicRoot)
	switch {
	case err != nil && unread != nil:
		return config.Signer{}, fmt.Errorf("version %s: its signature cannot be checked: %w", d.Version, unread)
	case err != nil:
		return config.Signer{}, within("version "+d.Version, err)
	case slices.Contains(signers, recorded):
		return recorded, nil
	}
	return signers[max(0, slices.IndexFunc(signers, recorded.Same))], nil
}

func (p *pinner) pinPlugin(ctx context.Context, d *draft, entry config.Plugin) error {
	code, err := p.codeAt(ctx, d.origin, d.Manifest)
	if err != nil {
		return err
	}
	if d.Digest = code.Digest(); !d.moves {
		if err := p.matches(*d.old, d.Source, d.Digest); err != nil {
			return err
		}
	}
	set := &Set{}
	defer set.Close()
	if err := set.add(ctx, code, entry, d.Version, p.options.Options); err != nil {
		return err
	}
	manifest := set.lastRuntime().Manifest()
	d.Declares = (*config.Declared)(&manifest)
	if d.repository == nil {
		d.Version = manifest.Version
	} else if err := d.checkVersion(manifest.Version); err != nil {
		return err
	}
	if !p.mayChange {
		err = p.agrees(*d.old, manifest)
	} else if d.old != nil {
		d.more = p.beyondOld(ctx, d, entry)
	}
	// A new read needs both consent and a grant, so both are named at once.
	return errors.Join(err, p.consent(d), set.checkGrants(entry))
}

func (p *pinner) pinProvider(ctx context.Context, d *draft) (err error) {
	if d.repository == nil {
		if d.Digest, err = digestOfFile(p.file.Resolve(d.Source)); err == nil && !d.moves {
			err = p.matches(*d.old, d.Source, d.Digest)
		}
	} else {
		err = p.pinPrograms(ctx, d)
	}
	if err != nil {
		return err
	}
	return p.consent(d)
}

func (p *pinner) pinPrograms(ctx context.Context, d *draft) error {
	provider, err := p.cache.Provider(ctx, d.repository, d.Manifest)
	if err == nil && !d.moves {
		err = p.samePrograms(*d.old, provider)
	}
	if err == nil {
		err = d.checkVersion(provider.Version)
	}
	if d.Platforms = provider.Digests(); err != nil || d.Platforms[thisPlatform] == "" {
		return err // A lock may be written on a machine that could not run the provider.
	}
	var spare scratch
	_, err = p.cache.Program(ctx, d.repository, provider, thisPlatform, spare.dir)
	return errors.Join(err, spare.remove())
}

// checkVersion lets a pin that the lock has already go on holding, so that Tenure still starts.
func (d *draft) checkVersion(stated string) error {
	err := checkTagAgrees(d.Version, stated)
	pinned := d.old != nil && d.old.Manifest == d.Manifest && d.old.Version == d.Version
	if stated == "" && d.origin.Signature != nil {
		pinned = pinned && !d.old.Signer.IsZero()
		err = badinput.Errorf("the code under the tag %s states no version, and a signature does not cover a tag, so it could be any older release: "+
			"ask its publisher to put a version into its manifest, and to push and sign that", d.Version)
	}
	if err != nil && pinned {
		d.warnings = append(d.warnings, "the pin holds, but "+err.Error())
		return nil
	}
	return err
}

// manifestOf proves that code loads, and returns its manifest.
func manifestOf(ctx context.Context, code *source.Code, entry config.Plugin, options Options) (sdk.Manifest, error) {
	runtime, err := start(ctx, code, entry.Limits.OrDefault(), options)
	if err != nil {
		return sdk.Manifest{}, badinput.In(entry.Source, err)
	}
	return runtime.Manifest(), runtime.Close()
}
