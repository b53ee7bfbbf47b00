package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/external"
)

const (
	// powerCycle is how long a machine may be off as part of a reboot.
	powerCycle = 2 * time.Minute
	// queryRound keeps a rack of dead controllers from making this program seem to hang.
	queryRound      = 25 * time.Second
	parallelQueries = 32
)

// provider keeps nothing that it cannot lose: after a restart a machine that it
// powered off is not Gone, so Tenure asks it to terminate the machine again.
type provider struct {
	external.Base
	inventory *inventory
	now       func() time.Time

	mu       sync.Mutex
	machines map[string]machine
}

type machine struct {
	terminated bool
	// offSince is zero unless the machine was off when last seen.
	offSince time.Time
}

func newProvider(inv *inventory) *provider {
	return &provider{inventory: inv, now: time.Now, machines: map[string]machine{}}
}

func (p *provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{Reboot: len(p.inventory.Reboot) > 0}
}

func (p *provider) Validate(pool providers.Pool) error {
	if len(pool.Config) == 0 {
		return nil
	}
	if err := decodeStrictly(pool.Config, &struct{}{}); err != nil {
		return fmt.Errorf("spec.providerConfig: %w: leave it out, since the settings are in machines.yaml", err)
	}
	return nil
}

func (p *provider) Describe(_ context.Context, _ providers.Pool, nodes []providers.Node) (providers.Description, error) {
	var description providers.Description
	for _, node := range nodes {
		if err := p.listed(node); err != nil {
			description.Warnings = append(description.Warnings, err.Error())
		}
	}
	return description, nil
}

func (p *provider) listed(node providers.Node) error {
	if _, ok := p.inventory.Machines[node.ProviderID]; !ok {
		return fmt.Errorf("%w: machines.yaml does not list %q, the providerID of node %s", providers.ErrMisconfigured, node.ProviderID, node.Name)
	}
	return nil
}

// Instances leaves out each machine whose state is not certain.
func (p *provider) Instances(ctx context.Context, _ providers.Pool, nodes []providers.Node) ([]providers.Instance, error) {
	ctx, cancel := context.WithTimeout(ctx, queryRound)
	defer cancel()
	instances := make([]providers.Instance, len(nodes))
	var queries errgroup.Group
	queries.SetLimit(parallelQueries)
	for _, i := range rand.Perm(len(nodes)) { // So that a round that is cut short does not always miss the same ones.
		if node := nodes[i]; p.listed(node) == nil {
			queries.Go(func() error {
				instances[i] = providers.Instance{ID: node.ProviderID, State: p.query(ctx, node.ProviderID)}
				return nil
			})
		}
	}
	err := queries.Wait()
	return slices.DeleteFunc(instances, func(instance providers.Instance) bool { return instance.State == "" }), err
}

// query gives no state unless the command says exactly one of on and off.
func (p *provider) query(ctx context.Context, id string) providers.State {
	output, err := p.inventory.run(ctx, p.inventory.Query, id)
	if err != nil {
		log.Print(err)
		return ""
	}
	on := p.inventory.WhenOn.MatchString(output)
	if on == p.inventory.WhenOff.MatchString(output) {
		log.Printf("query for %s printed %q, which must match just one of whenOn and whenOff", id, output)
		return ""
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	m := p.machines[id]
	if on {
		// Even if it was told to power off, so that Tenure tells it again.
		p.machines[id] = machine{terminated: m.terminated && m.offSince.IsZero()}
		return providers.Running
	}
	if m.offSince.IsZero() {
		m.offSince = p.now()
		p.machines[id] = m
	}
	switch {
	case m.terminated:
		return providers.Gone
	case p.now().Sub(m.offSince) >= powerCycle:
		return providers.Stopped
	}
	return ""
}

func (p *provider) Reboot(ctx context.Context, pool providers.Pool, node providers.Node) error {
	if !p.Capabilities().Reboot {
		return p.Base.Reboot(ctx, pool, node)
	}
	if err := p.listed(node); err != nil {
		return err
	}
	_, err := p.inventory.run(ctx, p.inventory.Reboot, node.ProviderID)
	return err
}

// Terminate powers the machine off. It is Gone once the query agrees.
func (p *provider) Terminate(ctx context.Context, request providers.TerminateRequest) error {
	if err := p.listed(request.Node); err != nil {
		return err
	}
	id := request.Node.ProviderID
	// Some controllers refuse to power off a machine that is off.
	if _, err := p.inventory.run(ctx, p.inventory.PowerOff, id); err != nil {
		if state := p.query(ctx, id); state != providers.Stopped && state != providers.Gone {
			return err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.machines[id] = machine{terminated: true, offSince: p.machines[id].offSince}
	return nil
}
