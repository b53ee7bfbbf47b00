package loader

import (
	"context"
	"errors"
	"maps"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/plugins/internal/builtin"
	"github.com/tenure-project/tenure/plugins/internal/config"
	"github.com/tenure-project/tenure/plugins/internal/oci"
	"github.com/tenure-project/tenure/plugins/internal/source"
)

// Open loads one plugin, with no tenure.yaml and no pin, to try it or look at it.
// The location is a path, or oci://REGISTRY/REPOSITORY with a tag, or with none
// for its highest version. The set holds that plugin alone, named by location.
func Open(ctx context.Context, location string, options Options) (*Set, error) {
	entry := config.Plugin{Name: location, Source: location, PlainHTTP: options.PlainHTTP}
	code, version, err := fetch(ctx, entry, options)
	if err != nil {
		return nil, err
	}
	set := &Set{}
	if err := set.add(ctx, code, entry, version, options); err != nil {
		return nil, errors.Join(err, set.Close())
	}
	return set, nil
}

func fetch(ctx context.Context, entry config.Plugin, options Options) (code *source.Code, tag string, err error) {
	if !entry.InRegistry() {
		code, err = source.Read(entry.Source)
		return code, "", err
	}
	repository, err := repositoryOf(entry)
	if err != nil {
		return nil, "", err
	}
	if _, tag, _ = config.SplitSource(entry.Source); tag == "" {
		if tag, err = highestVersion(ctx, repository, entry); err != nil {
			return nil, "", err
		}
	}
	manifest, err := repository.Resolve(ctx, tag)
	if err != nil {
		return nil, "", err
	}
	code, err = oci.Cache{Dir: options.cacheDir()}.Get(ctx, repository, manifest)
	return code, tag, within(entry.Source, err)
}

// BuiltinFiles returns the Rego of the built-in policies and of their tests, by file name.
func BuiltinFiles() (map[string][]byte, error) {
	code, err := source.FromFS(builtin.Files)
	if err != nil {
		return nil, err
	}
	maps.Copy(code.Files, code.Tests)
	return code.Files, nil
}

// PushOptions say how to publish a plugin.
type PushOptions struct {
	Options
	// Force moves a tag that stands for other code, and allows one that differs
	// from the version in the plugin's manifest.
	Force bool
}

// Push publishes the plugin at a path to oci://REGISTRY/REPOSITORY[:VERSION].
// The version is the manifest's unless one is given. The plugin must load.
func Push(ctx context.Context, path, target string, options PushOptions) (Pin, error) {
	name, tag, err := config.SplitSource(target)
	if err != nil {
		return Pin{}, err
	}
	code, err := source.Read(path)
	if err != nil {
		return Pin{}, err
	}
	stated, err := versionOf(ctx, code, config.Plugin{Source: path}, options.Options)
	if err != nil {
		return Pin{}, err
	}
	if tag, err = chooseTag(tag, stated, options.Force); err != nil {
		return Pin{}, badinput.In(path, err)
	}
	repository, err := oci.NewRepository(name, options.PlainHTTP)
	if err != nil {
		return Pin{}, err
	}

	manifest, err := repository.Push(ctx, code, tag, options.Force)
	if err != nil {
		return Pin{}, err
	}
	return publicPin(config.Pin{Source: config.Scheme + name, Version: tag, Digest: code.Digest(), Manifest: manifest}), nil
}

func chooseTag(tag, stated string, force bool) (string, error) {
	if tag == "" {
		tag = config.TagFor(stated)
	}
	version, statedVersion := config.ParseVersion(tag), config.ParseVersion(stated)
	switch {
	case tag == "":
		return "", errors.New("its manifest states no version: add one, or end the target with one such as :1.0.0")
	case version == nil:
		return "", badinput.Errorf("%q is not a whole semantic version such as 1.4.0, so no range in tenure.yaml could choose it", tag)
	case stated != "" && !force && (statedVersion == nil || !version.Equal(statedVersion)):
		return "", badinput.Errorf("its manifest says version %s, not %s: change the manifest, or give --force", stated, tag)
	}
	return tag, nil
}

// versionOf proves that code loads, and returns the version in its manifest.
func versionOf(ctx context.Context, code *source.Code, entry config.Plugin, options Options) (string, error) {
	set := &Set{}
	err := set.add(ctx, code, entry, "", options)
	if err := errors.Join(err, set.Close()); err != nil {
		return "", err
	}
	return set.plugins[0].Info().Version, nil
}
