package sim

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/providers"
)

const labelPool = "tenure.sh/pool"

// Launch implements providers.Provider. It takes the first choice that has capacity.
func (c *Cloud) Launch(_ context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	now := c.enter()
	defer c.mu.Unlock()

	call := call{name: callLaunch, pool: request.Pool.Name, at: now}
	var refusals []providers.Refusal
	m, repeated := c.byToken[request.Token]
	if repeated {
		call.choice = m.Choice
		if err := c.refusal(call); err != nil {
			return providers.Instance{}, err
		}
	} else {
		var err error
		if m, err = c.create(request, call, func(r providers.Refusal) { refusals = append(refusals, r) }); err != nil {
			return providers.Instance{Refusals: refusals}, err
		}
		call.choice = m.Choice
	}
	m.Launches++
	c.touch(m)
	if err := c.reply(call); err != nil {
		return providers.Instance{}, err
	}
	instance := m.Instance
	instance.Refusals = refusals
	return instance, nil
}

func (c *Cloud) create(request providers.LaunchRequest, call call, refused func(providers.Refusal)) (*machine, error) {
	if request.Token == "" {
		return nil, fmt.Errorf("%w: a launch needs a token", providers.ErrMisconfigured)
	}
	config, err := c.config(request.Pool)
	if err != nil {
		return nil, err
	}
	models, err := c.models(request, config)
	if err != nil {
		return nil, err
	}
	for _, model := range models {
		call.choice = choiceOf(model.Labels)
		if err := c.refusal(call); err != nil {
			return nil, err
		}
		if refusal := c.passOver(call); refusal != nil {
			refused(*refusal)
			continue
		}
		m := newMachine(model.node(c.freshName(request.Pool.Name), request), call.at)
		m.Pool, m.Token, m.Like, m.image = request.Pool.Name, request.Token, model.ProviderID, config.image
		if m.Devices = config.byChoice[m.Choice].Devices; c.byID[m.Like] != nil && m.Devices == nil {
			m.Devices = c.byID[m.Like].Devices
		}
		m.Maintenance = c.reservations[m.Choice.Reservation].maintenance()
		m.neverJoins = c.strikes(NeverJoins, call)
		m.doneAt = call.at.Add(c.options.BootDelay)
		if config.bootDelay != nil {
			m.doneAt = call.at.Add(*config.bootDelay)
		}
		c.admit(m)
		c.byToken[m.Token] = m
		c.launched[m.Pool] = append(c.launched[m.Pool], m)
		return m, nil
	}
	return nil, fmt.Errorf("%w: the simulated cloud has no %q in zone %q, nor any other choice",
		providers.ErrNoCapacity, call.choice.InstanceType, call.choice.Zone)
}

// model is what a new node is patterned on: an offering, or another node.
type model providers.Node

// models lists what would satisfy the request, best first.
func (c *Cloud) models(request providers.LaunchRequest, config config) ([]model, error) {
	if request.Like != nil {
		like, err := c.modelLike(*request.Like)
		return []model{like}, err
	}
	var models []model
	for _, choice := range request.Choices {
		if offering, ok := config.byChoice[choice]; ok {
			models = append(models, model{Labels: offering.Labels, Allocatable: offering.Allocatable})
		}
	}
	if len(models) == 0 {
		return nil, fmt.Errorf("%w: none of the choices %v is among the pool's instanceTypes", providers.ErrMisconfigured, request.Choices)
	}
	return models, nil
}

// modelLike is the node as it was when new, without the labels and taints that it has gained since.
func (c *Cloud) modelLike(node providers.Node) (model, error) {
	if m, known := c.byID[node.ProviderID]; known {
		node.Allocatable = m.Node.Status.Allocatable
		if len(node.Labels) == 0 {
			node.Labels, node.Taints = m.Node.Labels, m.Node.Spec.Taints
		}
	} else if len(node.Allocatable) == 0 {
		return model{}, errForeign(node)
	}
	node.Labels = maps.Clone(node.Labels)
	maps.DeleteFunc(node.Labels, func(key, _ string) bool { return key != providers.LabelCapacityType && acquired(key) })
	if node.Labels[providers.LabelCapacityType] == providers.Reserved {
		node.Labels[providers.LabelCapacityType] = providers.OnDemand
	}
	node.Taints = slices.DeleteFunc(slices.Clone(node.Taints), func(t corev1.Taint) bool { return acquired(t.Key) || t.Key == karpenterapi.TaintRebooting })
	return model(node), nil
}

// acquired reports whether a label or taint tells of a node's history rather than its make.
func acquired(key string) bool {
	return strings.HasPrefix(key, "tenure.sh/") ||
		strings.HasPrefix(key, "node.kubernetes.io/") && key != corev1.LabelInstanceTypeStable
}

func (m model) node(name string, request providers.LaunchRequest) *corev1.Node {
	node := &corev1.Node{}
	node.Name = name
	node.Labels = map[string]string{providers.LabelCapacityType: providers.OnDemand}
	maps.Copy(node.Labels, m.Labels)
	maps.Copy(node.Labels, request.Labels)
	node.Labels[corev1.LabelHostname] = name
	node.Labels[labelPool] = request.Pool.Name
	node.Annotations = maps.Clone(request.Annotations)
	node.Spec.Taints = slices.Clone(request.Taints)
	for _, taint := range m.Taints {
		if !slices.ContainsFunc(request.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
	node.Status.Capacity, node.Status.Allocatable = m.Allocatable.DeepCopy(), m.Allocatable.DeepCopy()
	return node
}

func (c *Cloud) freshName(pool string) string {
	// The name is also a label's value, which has room for 63 characters.
	prefix := strings.TrimRight(pool[:min(len(pool), 50)], ".-")
	for {
		c.serial++
		if name := fmt.Sprintf("%s-%04d", prefix, c.serial); !c.names[name] {
			return name
		}
	}
}
