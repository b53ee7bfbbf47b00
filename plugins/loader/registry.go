package loader

import (
	"context"
	"fmt"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/plugins/internal/config"
	"github.com/tenure-project/tenure/plugins/internal/oci"
)

func repositoryOf(entry config.Plugin) (*oci.Repository, error) {
	name, _, err := config.SplitSource(entry.Source)
	if err != nil {
		return nil, err
	}
	return oci.NewRepository(name, entry.PlainHTTP)
}

// resolve finds the version and the manifest that an entry stands for now: those
// of the tag in its source, or else of the highest version within its range.
func resolve(ctx context.Context, entry config.Plugin) (repository *oci.Repository, pin config.Pin, err error) {
	if repository, err = repositoryOf(entry); err != nil {
		return nil, pin, err
	}
	if _, pin.Version, _ = config.SplitSource(entry.Source); pin.Version == "" {
		tags, err := repository.Tags(ctx)
		if err != nil {
			return nil, pin, err
		}
		if pin.Version, err = entry.Highest(tags); err != nil {
			return nil, pin, err
		}
	}
	pin.Manifest, err = repository.Resolve(ctx, pin.Version)
	return repository, pin, err
}

// checkTag refuses a version that has been published again with other code.
// Loading goes by digest and is safe from that; but someone should look.
func checkTag(ctx context.Context, entry config.Plugin, pin *config.Pin) (warning string, err error) {
	repository, err := repositoryOf(entry)
	if err != nil {
		return "", err
	}
	switch manifest, err := repository.Resolve(ctx, pin.Version); {
	case err != nil:
		return fmt.Sprintf("the cached code matches its pin, but the tag could not be checked: %v", err), ctx.Err()
	case manifest != pin.Manifest:
		return "", badinput.Errorf("the tag %s has moved: the registry now serves %s, but the pin is %s: ask its publisher why; %s",
			pin.Version, manifest, pin.Manifest, upgradeRemedy(pin))
	}
	return "", nil
}
