// Package karpentertest stands in for Karpenter in tests. On a real API server it
// takes NodeClaims through their life as Karpenter does. It neither schedules
// nor disrupts: a test calls Provision where Karpenter would launch for pods.
package karpentertest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	api "github.com/tenure-project/tenure/internal/karpenterapi"
)

// Machines is the cloud behind the stand-in.
type Machines interface {
	// Boot starts a machine, whose kubelet registers the node.
	Boot(ctx context.Context, node *corev1.Node) error
	// Halt ends the node's machine. It may be asked again.
	Halt(ctx context.Context, node string) error
}

// StandIn does Karpenter's work, one Step at a time.
type StandIn struct {
	cluster  dynamic.Interface
	nodes    corev1client.NodeInterface
	machines Machines

	mu          sync.Mutex
	soldOut     bool
	launchFault string
}

// New needs the CRDs of InstallCRDs.
func New(config *rest.Config, machines Machines) *StandIn {
	return &StandIn{cluster: dynamic.NewForConfigOrDie(config), nodes: corev1client.NewForConfigOrDie(config).Nodes(), machines: machines}
}

// SetSoldOut has new claims deleted, as when the cloud has no capacity.
func (s *StandIn) SetSoldOut(soldOut bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.soldOut = soldOut
}

// SetLaunchFault leaves new claims unlaunched, with the message. Empty ends the fault.
func (s *StandIn) SetLaunchFault(message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.launchFault = message
}

// AddNodePool makes a NodePool of small on-demand nodes, with the YAML changes to its spec.
func (s *StandIn) AddNodePool(ctx context.Context, name, changes string) error {
	err := create(ctx, s.cluster.Resource(api.NodePools), `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: `+name+`}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]
`)
	if err != nil {
		return err
	}
	return s.ChangeNodePool(ctx, name, changes)
}

// ChangeNodePool merges YAML into a NodePool's spec.
func (s *StandIn) ChangeNodePool(ctx context.Context, name, changes string) error {
	spec, err := yaml.YAMLToJSON([]byte(changes))
	if err != nil {
		return err
	}
	if _, err := s.cluster.Resource(api.NodePools).Patch(ctx, name, types.MergePatchType, fmt.Appendf(nil, `{"spec": %s}`, spec), metav1.PatchOptions{}); err != nil {
		return err
	}
	_, err = s.hashedNodePools(ctx)
	return err
}

// Provision makes a claim as Karpenter does for pending pods, and returns its name.
func (s *StandIn) Provision(ctx context.Context, nodePool string) (string, error) {
	pools, err := s.hashedNodePools(ctx)
	if err != nil {
		return "", err
	}
	pool := pools[nodePool]
	claim := &api.NodeClaim{TypeMeta: metav1.TypeMeta{APIVersion: api.APIVersion, Kind: "NodeClaim"}, Spec: pool.Spec.Template.Spec}
	claim.GenerateName = nodePool + "-"
	claim.Labels = map[string]string{api.LabelNodePool: nodePool}
	claim.Annotations = map[string]string{api.AnnotationHash: pool.Annotations[api.AnnotationHash]}
	maps.Copy(claim.Labels, pool.Spec.Template.Metadata.Labels)
	maps.Copy(claim.Annotations, pool.Spec.Template.Metadata.Annotations)
	object, err := api.Encode(claim)
	if err != nil {
		return "", err
	}
	if object, err = s.cluster.Resource(api.NodeClaims).Create(ctx, object, metav1.CreateOptions{}); err != nil {
		return "", err
	}
	return object.GetName(), nil
}

// Claims lists every claim.
func (s *StandIn) Claims(ctx context.Context) ([]*api.NodeClaim, error) {
	return listAll[api.NodeClaim](ctx, s.cluster.Resource(api.NodeClaims))
}

// Step takes each claim one stage further.
func (s *StandIn) Step(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	pools, err := s.hashedNodePools(ctx)
	if err != nil {
		return err
	}
	claims, err := s.Claims(ctx)
	if err != nil {
		return err
	}
	var faults []error
	for _, claim := range claims {
		// Whatever another writer got in the way of is done at the next step.
		if err := s.advance(ctx, claim, pools[claim.Labels[api.LabelNodePool]]); !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			faults = append(faults, err)
		}
	}
	return errors.Join(faults...)
}

func (s *StandIn) hashedNodePools(ctx context.Context) (map[string]*api.NodePool, error) {
	all, err := listAll[api.NodePool](ctx, s.cluster.Resource(api.NodePools))
	if err != nil {
		return nil, err
	}
	pools := map[string]*api.NodePool{}
	for _, pool := range all {
		template, err := json.Marshal(pool.Spec.Template)
		if err != nil {
			return nil, err
		}
		hashed := map[string]string{api.AnnotationHash: fmt.Sprintf("%.8x", sha256.Sum256(template)), api.AnnotationHashVersion: "v3"}
		if !reflect.DeepEqual(pool.Annotations, hashed) {
			pool.Annotations = hashed
			if err := patch(ctx, s.cluster.Resource(api.NodePools), pool.Name, fields{"metadata": fields{"annotations": hashed}}); err != nil {
				return nil, err
			}
		}
		pools[pool.Name] = pool
	}
	return pools, nil
}

// fields is a JSON object.
type fields map[string]any

func patch(ctx context.Context, resource dynamic.ResourceInterface, name string, changes fields, subresources ...string) error {
	body, err := json.Marshal(changes)
	if err != nil {
		return err
	}
	_, err = resource.Patch(ctx, name, types.MergePatchType, body, metav1.PatchOptions{}, subresources...)
	return err
}

func listAll[T any](ctx context.Context, resource dynamic.ResourceInterface) ([]*T, error) {
	list, err := resource.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var all []*T
	for i := range list.Items {
		one, err := api.Decode[T](&list.Items[i])
		if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, nil
}
