package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/plugins/loader"
	"github.com/tenure-project/tenure/providers"
)

// providerSetups lists every source of providers. Each adds its flags to a
// command, and returns what builds its providers once they are parsed.
func providerSetups() []func(*pflag.FlagSet) providerBuilder {
	return []func(*pflag.FlagSet) providerBuilder{
		setUpSim,
		setUpAWSAndKarpenter,
		setUpExternal,
	}
}

// providerBuilder makes providers, by the names that pools give them. Those
// that are an io.Closer are closed when the command ends.
type providerBuilder func(context.Context, providerEnv) (providerSet, error)

// providerEnv is what a provider may be built from, besides its flags.
type providerEnv struct {
	// cluster is nil when the command works on files, and nothing may be called.
	cluster *rest.Config
	// programs are the external providers that tenure.yaml lists.
	programs []loader.Provider
	log      *slog.Logger
	// fence, unless nil, must pass before each request. cluster has it built in.
	fence func() error
}

type providerSet map[string]providers.Provider

func (s providerSet) close() error {
	var errs []error
	for name, provider := range s {
		if closer, ok := provider.(io.Closer); ok {
			if err := closer.Close(); err != nil {
				errs = append(errs, fmt.Errorf("stopping provider %s: %w", name, err))
			}
		}
	}
	return errors.Join(errs...)
}

// addProviderFlags gives a command every provider's flags, and returns the
// builder of them all.
func addProviderFlags(flags *pflag.FlagSet) providerBuilder {
	var builders []providerBuilder
	for _, setup := range providerSetups() {
		builders = append(builders, setup(flags))
	}
	return func(ctx context.Context, env providerEnv) (providerSet, error) {
		all := providerSet{}
		for _, build := range builders {
			built, err := build(ctx, env)
			if err != nil {
				return nil, errors.Join(err, all.close())
			}
			for name := range built {
				if all[name] != nil {
					return nil, errors.Join(badinput.Errorf("two providers are named %q: rename the external one", name), all.close(), built.close())
				}
			}
			maps.Copy(all, built)
		}
		return all, nil
	}
}
