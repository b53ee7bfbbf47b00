package loader

import (
	"context"
	"errors"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/plugins/internal/config"
	"github.com/tenure-project/tenure/plugins/internal/oci"
	"github.com/tenure-project/tenure/plugins/internal/source"
)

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
