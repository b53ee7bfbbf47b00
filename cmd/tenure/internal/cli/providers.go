package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/test/sandbox/simclient"
	"github.com/tenure-project/tenure/plugins/loader"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/ec2"
	"github.com/tenure-project/tenure/providers/external"
)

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

// providerSet holds providers by the names that pools give them. Those that are an io.Closer are closed when the command ends.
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

// buildProviders starts the external programs even for a command that works on
// files, since only they know what they can do and which providerConfig they take.
func buildProviders(ctx context.Context, aws ec2.Options, env providerEnv) (providerSet, error) {
	set, err := buildAWSAndKarpenter(aws, env)
	if err != nil {
		return nil, err
	}
	set["sim"] = simclient.New(env.cluster)
	for _, p := range env.programs {
		if set[p.Name] != nil {
			return nil, errors.Join(badinput.Errorf("two providers are named %q: rename the external one", p.Name), set.close())
		}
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
