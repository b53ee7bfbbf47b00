package sim

import (
	"context"
	"fmt"
	"slices"

	"github.com/tenure-project/tenure/providers"
)

var _ providers.Provider = (*Cloud)(nil)

// Capabilities implements providers.Provider.
func (*Cloud) Capabilities() providers.Capabilities {
	return providers.Capabilities{Launch: true, LaunchLike: true, RepeatableLaunch: true, Reboot: true, Keep: true}
}

// Validate implements providers.Provider.
func (*Cloud) Validate(pool providers.Pool) error {
	_, err := parseConfig(pool.Config)
	return err
}

// Describe implements providers.Provider. The offerings' maps are shared: do not edit them.
func (c *Cloud) Describe(_ context.Context, pool providers.Pool, _ []providers.Node) (providers.Description, error) {
	now := c.enter()
	defer c.mu.Unlock()

	if err := c.refusal(call{name: callDescribe, pool: pool.Name, at: now}); err != nil {
		return providers.Description{}, err
	}
	config, err := c.config(pool)
	offerings := slices.Clone(config.offerings)
	for i := range offerings {
		if r, reserved := c.reservations[offerings[i].Reservation]; reserved {
			r.describe(&offerings[i])
		}
	}
	return providers.Description{Offerings: offerings}, err
}

// Find implements providers.Provider.
func (c *Cloud) Find(_ context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	now := c.enter()
	defer c.mu.Unlock()

	if err := c.refusal(call{name: callFind, pool: request.Pool.Name, at: now}); err != nil {
		return providers.Instance{}, err
	}
	m, ok := c.byToken[request.Token]
	if !ok {
		return providers.Instance{}, fmt.Errorf("%w: nothing was launched with the token %q", providers.ErrNotFound, request.Token)
	}
	return m.Instance, nil
}

// Instances implements providers.Provider. An instance that the cloud never
// heard of is left out, since it may well be running in another.
func (c *Cloud) Instances(_ context.Context, pool providers.Pool, nodes []providers.Node) ([]providers.Instance, error) {
	now := c.enter()
	defer c.mu.Unlock()

	if err := c.refusal(call{name: callInstances, pool: pool.Name, at: now}); err != nil {
		return nil, err
	}
	// A deleted pool or a bad config names no image, and so drifts nothing.
	config, _ := c.config(pool)

	instances := make([]providers.Instance, 0, max(len(nodes), len(c.launched[pool.Name])))
	reported := make([]bool, len(c.machines))
	report := func(m *machine) {
		if !reported[m.order] {
			reported[m.order] = true
			instances = append(instances, m.report(config.image))
		}
	}
	for _, node := range nodes {
		if m, ok := c.byID[node.ProviderID]; ok {
			report(m)
		}
	}
	c.launched[pool.Name] = slices.DeleteFunc(c.launched[pool.Name], func(m *machine) bool { return m.State == providers.Gone })
	for _, m := range c.launched[pool.Name] {
		report(m)
	}
	return instances, nil
}

// report is the instance as a pool that asks for image sees it.
func (m *machine) report(image string) providers.Instance {
	instance := m.Instance
	if instance.Drift == "" && m.Pool != "" && image != "" && image != m.image {
		instance.Drift = fmt.Sprintf("it runs the image %q, and the pool asks for %q", m.image, image)
	}
	return instance
}

// Reboot implements providers.Provider.
func (c *Cloud) Reboot(_ context.Context, pool providers.Pool, node providers.Node) error {
	now := c.enter()
	defer c.mu.Unlock()

	m, ok := c.byID[node.ProviderID]
	if !ok {
		return errForeign(node)
	}
	call := call{name: callReboot, pool: pool.Name, choice: m.Choice, at: now}
	if err := c.refusal(call); err != nil {
		return err
	}
	if m.State != providers.Running {
		return fmt.Errorf("%w: instance %s is %s, and only a running one can reboot", providers.ErrNotFound, m.ID, m.State)
	}
	m.Reboots++
	m.Up, m.doneAt = false, now.Add(c.options.RebootDelay)
	c.touch(m)
	return c.reply(call)
}

// Terminate implements providers.Provider.
func (c *Cloud) Terminate(_ context.Context, request providers.TerminateRequest) error {
	now := c.enter()
	defer c.mu.Unlock()

	m, ok := c.byID[request.Node.ProviderID]
	if !ok {
		return errForeign(request.Node)
	}
	call := call{name: callTerminate, pool: request.Pool.Name, choice: m.Choice, at: now}
	if err := c.refusal(call); err != nil {
		return err
	}
	m.Terminations++
	if !m.ending() {
		m.terminate(now, c.options.TerminationDelay)
	}
	c.touch(m)
	return c.reply(call)
}

// Unshield implements providers.Provider. No other autoscaler works in this cloud.
func (*Cloud) Unshield(context.Context, providers.Pool, providers.Node) error {
	return providers.ErrUnsupported
}

func errForeign(node providers.Node) error {
	return fmt.Errorf("%w: %q is not an instance of the simulated cloud: give its pool the provider that owns it",
		providers.ErrMisconfigured, node.ProviderID)
}

// config parses each providerConfig once.
func (c *Cloud) config(pool providers.Pool) (config, error) {
	parsed, ok := c.configs[string(pool.Config)]
	if !ok {
		var err error
		if parsed, err = parseConfig(pool.Config); err != nil {
			return config{}, fmt.Errorf("%w: %w", providers.ErrMisconfigured, err)
		}
		c.configs[string(pool.Config)] = parsed
	}
	c.learnReservations(pool, parsed.reservations)
	return parsed, nil
}
