// Package firstpools writes pools for a cluster as it is, for tenure init.
package firstpools

import (
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/cmd/tenure/internal/karpenterimport"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/internal/manifest"
	"github.com/tenure-project/tenure/internal/podcensus"
	"github.com/tenure-project/tenure/internal/textfile"
)

// Input gathers what is known of a cluster.
type Input struct {
	groupings []grouping
	nodes     map[string]node
	existing  []existingPool
	karpenter karpenterimport.Input
	// nodePools holds the names of the NodePools that were read, but for Auto Mode's.
	nodePools map[string]bool
	workloads workloads
	// proposal is a label that would group the nodes which get no pool.
	proposal string
	census   *podcensus.Census
	// unseen says why some pods may not have been read, among them another autoscaler's.
	unseen string
}

type node struct {
	name, providerID string
	labels           labels.Set
	taints           []corev1.Taint
	owner            owner
}

type existingPool struct {
	name     string
	selector labels.Selector
}

// NewInput returns an empty Input. groupLabels name further labels whose values are groups of nodes.
func NewInput(groupLabels []string) (*Input, error) {
	groupings, err := groupingsWith(groupLabels)
	return &Input{
		groupings: groupings, nodes: map[string]node{}, nodePools: map[string]bool{}, census: podcensus.New(),
		workloads: workloads{pods: map[string][]zonalPod{}, zonal: map[types.NamespacedName]bool{}, controlPlane: sets.New[string]()},
	}, err
}

// Add passes over the objects that have no bearing on a pool.
func (in *Input) Add(object manifest.Object) error {
	var add func(manifest.Object) error
	switch object.Group() + "/" + object.Kind {
	case "/Node":
		add = in.addNode
	case v1alpha1.GroupVersion.Group + "/TenurePool":
		add = in.addPool
	case "karpenter.sh/NodePool":
		return in.addNodePool(object)
	case "/PersistentVolume":
		in.workloads.addVolume(object)
	}
	// plan names the faults of an object that cannot be read.
	if decoded := podcensus.Blank(object); decoded != nil && json.Unmarshal(object.JSON, decoded) == nil {
		in.census.Add(decoded)
		in.workloads.add(decoded)
	}
	if add == nil {
		return nil
	}
	if object.Name == "" {
		return badinput.Errorf("%s: metadata.name is missing: give the object a name", object)
	}
	return badinput.Mark(badinput.In(object.String(), add(object)))
}

// EndDump says that the objects came from files. It returns why they are taken to lack pods, if they are.
func (in *Input) EndDump(info manifest.ClusterInfo) string {
	in.unseen = textfile.Safe(in.census.Missing(info))
	return in.unseen
}

// PodsDenied says that the cluster's pods, Deployments or volumes could not be listed.
func (in *Input) PodsDenied() { in.unseen = "the cluster's workloads could not be read" }

// parts is what is read of a Node or a pool, left raw so that a fault is named by its field.
type parts struct {
	Metadata struct {
		Labels      json.RawMessage `json:"labels"`
		Annotations json.RawMessage `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		ProviderID   json.RawMessage `json:"providerID"`
		Taints       json.RawMessage `json:"taints"`
		NodeSelector json.RawMessage `json:"nodeSelector"`
	} `json:"spec"`
}

func partsOf(object manifest.Object) (p parts, err error) {
	if json.Unmarshal(object.JSON, &p) != nil {
		err = errors.New("spec: is not a map: give the object as kubectl get prints it")
	}
	return p, err
}

func (in *Input) addNode(object manifest.Object) error {
	n := node{name: object.Name}
	p, err := partsOf(object)
	err = errors.Join(err,
		textfile.DecodeStrictAt("metadata.labels", p.Metadata.Labels, &n.labels),
		textfile.DecodeStrictAt("spec.providerID", p.Spec.ProviderID, &n.providerID),
		textfile.DecodeStrictAt("spec.taints", p.Spec.Taints, &n.taints))
	var annotations map[string]string
	_ = json.Unmarshal(p.Metadata.Annotations, &annotations) // It keeps those that are text, and plan names any other.
	n.owner = ownerOf(annotations)
	in.nodes[n.name] = n
	return err
}

func (in *Input) addPool(object manifest.Object) error {
	var written *metav1.LabelSelector
	p, err := partsOf(object)
	if err = errors.Join(err, textfile.DecodeStrictAt("spec.nodeSelector", p.Spec.NodeSelector, &written)); err != nil {
		return err
	}
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		return fmt.Errorf("spec.nodeSelector: %w", err)
	}
	if selector.Empty() {
		selector = labels.Nothing()
	}
	in.existing = append(in.existing, existingPool{object.Name, selector})
	return nil
}

func (in *Input) addNodePool(object manifest.Object) error {
	var nodePool struct {
		Spec struct {
			Template struct {
				Spec struct {
					NodeClassRef struct{ Group string }
					Taints       []corev1.Taint
				}
			}
		}
	}
	_ = json.Unmarshal(object.JSON, &nodePool) // The importer names any fault.
	in.workloads.openNodePool = in.workloads.openNodePool || takesAnyPod(nodePool.Spec.Template.Spec.Taints)
	if nodePool.Spec.Template.Spec.NodeClassRef.Group == karpenterapi.AutoModeGroup {
		return nil
	}
	in.nodePools[object.Name] = true
	return in.karpenter.Add(object)
}

// holder names the pool that the node's label or an existing selector gives it to, if there is one.
func (in *Input) holder(n node) (pool string, held bool) {
	if pool, held = n.labels[v1alpha1.LabelPool]; held {
		return pool, true
	}
	for _, pool := range in.existing {
		if pool.selector.Matches(n.labels) {
			return pool.name, true
		}
	}
	return "", false
}
