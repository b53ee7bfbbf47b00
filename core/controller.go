package core

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/kube"
)

// Controller says whether a controller is running, and so whether what it has stored is current.
// The zero value means that it is not known: there is no lease, or the caller may not list leases.
type Controller struct {
	Running bool `json:"running"`
	// LastSeen is when its lease was last written.
	LastSeen time.Time `json:"lastSeen,omitzero"`
}

// Stopped reports whether a controller has run, and none does now.
func (c Controller) Stopped() bool { return !c.Running && !c.LastSeen.IsZero() }

// ReadController looks for the controller's lease in a live cluster.
func ReadController(ctx context.Context, config *rest.Config) Controller {
	client, err := kube.New(config)
	if err != nil {
		return Controller{}
	}
	return readController(ctx, client)
}

func readController(ctx context.Context, client *kube.Client) Controller {
	leases, _ := client.Leases(ctx) // Without them it is not known.
	return controllerOf(leases, time.Now())
}

// clockSkew is how far the caller's clock may be ahead of the controller's, before a lease that is held would seem to have run out.
const clockSkew = 30 * time.Second

func controllerOf(leases []coordinationv1.Lease, now time.Time) (c Controller) {
	for _, lease := range leases {
		spec := lease.Spec
		// A node that is named tenure has a lease of that name too.
		if spec.RenewTime == nil || spec.LeaseDurationSeconds == nil || lease.Namespace == "kube-node-lease" {
			continue
		}
		held := spec.HolderIdentity != nil && *spec.HolderIdentity != ""
		c.Running = c.Running || held && now.Sub(spec.RenewTime.Time) < time.Duration(*spec.LeaseDurationSeconds)*time.Second+clockSkew
		c.LastSeen = clock.Latest(c.LastSeen, spec.RenewTime.UTC().Truncate(time.Second))
	}
	return c
}
