package kube

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// LeaseName is the name of the controller's lease. It is also in deploy/rbac.yaml.
const LeaseName = "tenure"

var leaseKind = coordinationv1.SchemeGroupVersion.WithKind("Lease")

// Leases returns the controller's lease from every namespace that has one.
func (c *Client) Leases(ctx context.Context) ([]coordinationv1.Lease, error) {
	var leases coordinationv1.LeaseList
	err := c.api.List(ctx, &leases, client.MatchingFields{"metadata.name": LeaseName})
	return leases.Items, err
}
