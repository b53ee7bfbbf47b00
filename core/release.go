package core

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/kube"
	"github.com/tenure-project/tenure/core/internal/release"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Released is what Release did. Its JSON form is that of `tenure release -o json`.
type Released = decision.Released

// ReleasedInstance is an instance that Released lists.
type ReleasedInstance = decision.Instance

// Release takes all that is Tenure's off the nodes, and terminates the empty
// replacements of nodes that now stay. It refuses while a pool enforces.
// Otherwise it does all that it can, and returns that even with an error.
func Release(ctx context.Context, cluster *rest.Config, known map[string]providers.Provider) (Released, error) {
	client, err := kube.New(cluster)
	if err != nil {
		return Released{}, err
	}
	c := view.New()
	for _, kind := range []view.Kind{view.PoolKind, view.TenureKind, view.NodeKind} {
		// The marks outlast the CRDs.
		if err := client.Load(ctx, c, time.Now(), kind); err != nil && !errors.Is(err, kube.ErrNoCRDs) {
			return Released{}, err
		}
	}
	return release.Run(ctx, c, call.World{Cluster: client, Providers: known}, DefaultWaits())
}
