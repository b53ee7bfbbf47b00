package loader

import (
	"context"
	"errors"
	"maps"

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
	repository, pin, err := resolve(ctx, entry)
	if err != nil {
		return nil, "", err
	}
	code, err = oci.Cache{Dir: options.cacheDir()}.Get(ctx, repository, pin.Manifest)
	return code, pin.Version, within(entry.Source, err)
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
