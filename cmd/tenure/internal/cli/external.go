package cli

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/providers/external"
)

// setUpExternal starts the programs even for a command that works on files,
// since only they know what they can do and which providerConfig they take.
func setUpExternal(*pflag.FlagSet) providerBuilder {
	return func(ctx context.Context, env providerEnv) (providerSet, error) {
		set := providerSet{}
		for _, p := range env.programs {
			provider, err := external.Start(ctx, external.Program{
				Name: p.Name, Path: p.Path, Args: p.Args, Dir: p.Dir, Digest: p.Digest, Timeout: p.Timeout, Log: env.log, Fence: env.fence,
			})
			if err != nil {
				return nil, errors.Join(badinput.Mark(err), set.close())
			}
			set[p.Name] = provider
		}
		return set, nil
	}
}
