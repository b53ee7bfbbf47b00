package ec2

import (
	"maps"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// measurements are what real nodes of each type have had to give. A pool's user
// data may reserve more than Tenure expects, and it would then launch, again and
// again, a node too small for the pod that it is meant for. And where nodes have
// more than the estimate, it would pay for a larger type than a pod needs.
type measurements struct {
	mu sync.Mutex
	// least is by instance type, and then by image.
	least map[string]map[string]corev1.ResourceList
}

// learn counts only the nodes that were launched with the pool's present settings.
func (m *measurements) learn(resolved *resolvedConfig, nodes []providers.Node, instances []awsapi.Instance) {
	hash, current := configHash(resolved.config), map[string]awsapi.Instance{}
	for _, instance := range instances {
		if instance.Tag(configTag) == hash {
			current[instance.Report().ID] = instance
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.least == nil {
		m.least = map[string]map[string]corev1.ResourceList{}
	}
	for _, node := range nodes {
		instance, ok := current[node.ProviderID]
		if !ok {
			continue
		}
		name, image := string(instance.InstanceType), aws.ToString(instance.ImageId)
		if m.least[name] == nil {
			m.least[name] = map[string]corev1.ResourceList{}
		}
		for _, resource := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
			has := node.Allocatable[resource]
			if least, seen := m.least[name][image][resource]; has.Sign() > 0 && (!seen || has.Cmp(least) < 0) {
				if m.least[name][image] == nil {
					m.least[name][image] = corev1.ResourceList{}
				}
				m.least[name][image][resource] = has
			}
		}
	}
}

// correct goes by the nodes that run the image that a launch would get. Those
// with another image can only lower the estimate, since the new one may keep more for itself.
func (m *measurements) correct(offerings []providers.Offering, imageOf func(instanceType string) string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, offering := range offerings {
		byImage := m.least[offering.InstanceType]
		for _, measured := range byImage {
			for resource, least := range measured {
				if least.Cmp(offering.Allocatable[resource]) < 0 {
					offering.Allocatable[resource] = least
				}
			}
		}
		maps.Copy(offering.Allocatable, byImage[imageOf(offering.InstanceType)])
	}
}
