package cli

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/tenure-project/tenure/internal/test/sandbox/simclient"
)

func setUpSim(*pflag.FlagSet) providerBuilder {
	return func(_ context.Context, env providerEnv) (providerSet, error) {
		return providerSet{"sim": simclient.New(env.cluster)}, nil
	}
}
