package loader

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/plugins/internal/config"
)

// beyondOld says what a plugin's manifest asks for that the old pin's did not.
func (p *pinner) beyondOld(ctx context.Context, d *draft, entry config.Plugin) []string {
	if old := p.oldManifest(ctx, d, entry); old != nil {
		return d.Declares.Beyond(*old)
	}
	return append([]string{"(the old pin records no manifest and its code cannot be loaded, so all of the new one is listed)"}, d.Declares.Beyond(config.Declared{})...)
}

// oldManifest asks the old code itself if the lock records no manifest. It returns nil if that is gone or does not load.
func (p *pinner) oldManifest(ctx context.Context, d *draft, entry config.Plugin) *config.Declared {
	switch {
	case d.old.Declares != nil:
		return d.old.Declares
	case d.old.Digest == d.Digest:
		return d.Declares
	}
	origin := config.Origin{Source: d.old.Source, PlainHTTP: d.origin.PlainHTTP && d.origin.Source == d.old.Source}
	code, err := p.codeAt(ctx, origin, d.old.Manifest)
	if err != nil || code.Digest() != d.old.Digest {
		return nil
	}
	manifest, err := manifestOf(ctx, code, entry, p.options.Options)
	if err != nil {
		return nil
	}
	return (*config.Declared)(&manifest)
}

// losses says where a pin falls back from the old one. An upgrade does that unasked if a registry withholds
// the newer tags, or a release leaves out the platform on which Tenure runs.
func (d *draft) losses() (lost []string) {
	was, now := config.ParseVersion(d.old.Version), config.ParseVersion(d.Version)
	stillAllowed := d.origin.Accepts(d.old.Version) || d.repository == nil && d.origin.Version == ""
	if was != nil && now != nil && now.LessThan(was) && stillAllowed {
		lost = append(lost, fmt.Sprintf("version: goes down from %s to %s", was, now))
	}
	for _, platform := range slices.Sorted(maps.Keys(d.old.Platforms)) {
		if d.repository != nil && d.Platforms[platform] == "" {
			lost = append(lost, "platforms: drops "+platform+", so Tenure would not start there")
		}
	}
	return lost
}

// consent refuses a pin that asks for more than the old one, falls back from it, or has another signer, unless it has been accepted by name.
func (p *pinner) consent(d *draft) error {
	switch {
	case d.old == nil:
		return nil
	case !p.mayChange && d.repository != nil && d.Signer != d.old.Signer:
		return p.otherSigner(*d.old, d.Signer)
	case !p.mayChange:
		return nil
	}
	d.more = append(d.more, d.losses()...)
	if old := d.old.Signer; !old.IsZero() && !old.Same(d.Signer) {
		now := d.Signer.String()
		if d.Signer.IsZero() {
			now = "not checked, since the entry requires no signature"
		}
		d.more = append(d.more, fmt.Sprintf("signer: was %s, and is now %s", old, now))
	}
	if len(d.more) == 0 || slices.Contains(p.options.Accept, d.Name) {
		return nil
	}
	subject := "it"
	if d.Version != "" && d.Version != d.old.Version {
		subject = "version " + textfile.Safe(d.Version)
	}
	return badinput.Errorf("%s needs your consent, so nothing was written:\n  %s\nif you agree, run the command again with --accept %s",
		subject, strings.Join(d.more, "\n  "), d.Name)
}
