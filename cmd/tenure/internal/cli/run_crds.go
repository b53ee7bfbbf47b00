package cli

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/cmd/tenure/internal/doctor"
)

// requireCurrentCRDs keeps the controller from starting on CRDs that would silently drop what it stores before it acts.
func requireCurrentCRDs(ctx context.Context, cluster *rest.Config, log *slog.Logger) (err error) {
	// The API server takes a moment to publish CRDs that have just been applied.
	_ = wait.ExponentialBackoffWithContext(ctx, wait.Backoff{Duration: time.Second, Steps: 3}, func(ctx context.Context) (bool, error) {
		err = doctor.CheckServedCRDs(ctx, cluster)
		return !errors.Is(err, doctor.ErrOldCRDs), nil
	})
	if err != nil && !errors.Is(err, doctor.ErrOldCRDs) {
		log.Warn("cannot tell whether the CRDs are current: run tenure doctor", "error", err)
		return nil
	}
	return err
}
