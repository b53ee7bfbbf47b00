package ec2

import (
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// measurements are what real nodes of each type have had to give. A pool's user
// data may reserve more than Tenure expects, and it would then launch, again and
// again, a node too small for the pod that it is meant for.
type measurements struct {
	mu    sync.Mutex
	least map[string]corev1.ResourceList
}

// learn counts only the nodes that were launched with the pool's present settings.
func (m *measurements) learn(resolved *resolvedConfig, nodes []providers.Node, instances []awsapi.Instance) {
	hash, typeOf := configHash(resolved.config), map[string]string{}
	for _, instance := range instances {
		if instance.Tag(configTag) == hash {
			typeOf[instance.Report().ID] = string(instance.InstanceType)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.least == nil {
		m.least = map[string]corev1.ResourceList{}
	}
	for _, node := range nodes {
		name, ok := typeOf[node.ProviderID]
		if !ok {
			continue
		}
		if m.least[name] == nil {
			m.least[name] = corev1.ResourceList{}
		}
		for _, resource := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
			has := node.Allocatable[resource]
			if least, seen := m.least[name][resource]; has.Sign() > 0 && (!seen || has.Cmp(least) < 0) {
				m.least[name][resource] = has
			}
		}
	}
}

func (m *measurements) correct(offerings []providers.Offering) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, offering := range offerings {
		for resource, least := range m.least[offering.InstanceType] {
			if least.Cmp(offering.Allocatable[resource]) < 0 {
				offering.Allocatable[resource] = least
			}
		}
	}
}
