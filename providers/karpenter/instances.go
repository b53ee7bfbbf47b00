package karpenter

import (
	"cmp"
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/providers"
)

// Instances reports each node as its claim has it. None carries a token, since
// Karpenter collects its own leaks. It only reads, since tenure plan calls it.
func (p *provider) Instances(ctx context.Context, _ providers.Pool, nodes []providers.Node) ([]providers.Instance, error) {
	instances, err := p.fromClaims(ctx, nodes)
	if err == nil && p.reportEC2 != nil {
		p.addFromEC2(ctx, instances)
	}
	return instances, err
}

// ec2Timeout keeps a slow EC2 from costing the report on the claims.
const ec2Timeout = 10 * time.Second

// addFromEC2 adds what a claim does not show: scheduled maintenance, and that its instance has gone while the Node is still there.
// It never fails, since the claims matter more.
func (p *provider) addFromEC2(ctx context.Context, instances []providers.Instance) {
	var nodes []providers.Node
	asked := map[string]*providers.Instance{}
	for i, instance := range instances {
		if (instance.State == providers.Running || instance.State == providers.Terminating) && strings.HasPrefix(instance.ID, "aws://") {
			nodes, asked[instance.ID] = append(nodes, providers.Node{ProviderID: instance.ID}), &instances[i]
			instances[i].MaintenanceUnknown = instance.State == providers.Running
		}
	}
	if len(nodes) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, ec2Timeout)
	defer cancel()
	reports, _ := p.reportEC2(ctx, nodes)
	for _, report := range reports {
		switch instance := asked[report.ID]; {
		case instance == nil:
		case instance.State == providers.Running:
			instance.Maintenance, instance.MaintenanceUnknown = report.Maintenance, report.MaintenanceUnknown
		case report.State == providers.Gone && !report.LaunchedAt.IsZero():
			// EC2 has described it as terminated. One that EC2 merely does not know may be running in another account.
			instance.State = providers.Gone
		}
	}
}

func (p *provider) fromClaims(ctx context.Context, nodes []providers.Node) ([]providers.Instance, error) {
	claims, err := p.claims.cached(ctx)
	if err != nil {
		return nil, err
	}

	var instances []providers.Instance
	var missing []providers.Node
	index := indexByProviderID(claims)
	for _, node := range nodes {
		if claim := index[node.ProviderID]; claim != nil {
			instances = append(instances, instanceOf(claim))
		} else if gone, err := p.nodeIsGone(ctx, node); err != nil {
			return nil, err
		} else if gone {
			missing = append(missing, node)
		}
	}
	if len(missing) == 0 {
		return instances, nil
	}

	if claims, err = p.claims.list(ctx, ""); err != nil {
		return nil, err
	}
	index = indexByProviderID(claims)
	for _, node := range missing {
		if claim := index[node.ProviderID]; claim != nil {
			instances = append(instances, instanceOf(claim))
		} else {
			instances = append(instances, providers.Instance{ID: node.ProviderID, State: providers.Gone, Group: p.lastNodePool(node)})
		}
	}
	return instances, nil
}

// nodeIsGone reports whether the node was Karpenter's and has no Node any more.
// Karpenter lets go of the Node, and then of the claim, once the instance has
// gone. A Node that outlives its claim is a machine that Karpenter has lost
// track of, and that may well be running.
func (p *provider) nodeIsGone(ctx context.Context, node providers.Node) (bool, error) {
	if p.lastNodePool(node) == "" || node.ProviderID == "" {
		return false, nil
	}
	if node.Name == "" {
		return true, nil
	}
	object, err := p.cluster.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).Get(ctx, node.Name, metav1.GetOptions{})
	if err != nil {
		return apierrors.IsNotFound(err), ignoreNotFound(apiError("reading Node "+node.Name, err))
	}
	providerID, _, _ := unstructured.NestedString(object.Object, "spec", "providerID")
	return providerID != "" && providerID != node.ProviderID, nil
}

func nodePoolOf(node providers.Node) string {
	return cmp.Or(node.Labels[api.LabelNodePool], node.Group)
}

// lastNodePool is nodePoolOf for a node that may be known only by its providerID.
func (p *provider) lastNodePool(node providers.Node) string {
	remembered, _ := p.nodePools.Get(node.ProviderID)
	name, _ := remembered.(string)
	return cmp.Or(nodePoolOf(node), name)
}

func (p *provider) remember(claim *api.NodeClaim) {
	if claim.Status.ProviderID != "" {
		p.nodePools.Add(claim.Status.ProviderID, claim.Labels[api.LabelNodePool])
	}
}

func instanceOf(claim *api.NodeClaim) providers.Instance {
	instance := providers.Instance{
		ID:         claim.Status.ProviderID,
		State:      providers.Pending,
		LaunchedAt: claim.CreationTimestamp.Time,
		Group:      claim.Labels[api.LabelNodePool],
		Image:      claim.Status.ImageID,
		Choice: providers.Choice{
			InstanceType: claim.Labels[corev1.LabelInstanceTypeStable],
			Zone:         claim.Labels[corev1.LabelTopologyZone],
			CapacityType: providers.OnDemand, // Which is how a reserved instance behaves.
		},
	}
	if claim.Labels[api.LabelCapacityType] == providers.Spot {
		instance.Choice.CapacityType = providers.Spot
	}
	switch {
	case claim.DeletionTimestamp != nil:
		instance.State = providers.Terminating
	case claim.Is(api.Registered):
		instance.State = providers.Running
	}
	if claim.Is(api.Drifted) {
		instance.Drift = "Karpenter reports " + meta.FindStatusCondition(claim.Status.Conditions, api.Drifted).Reason
	}
	return instance
}
