package pools

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/providers"
)

var (
	spotInA     = providers.Choice{InstanceType: "small", Zone: "a", CapacityType: providers.Spot}
	spotInB     = providers.Choice{InstanceType: "small", Zone: "b", CapacityType: providers.Spot}
	onDemandInA = providers.Choice{InstanceType: "small", Zone: "a", CapacityType: providers.OnDemand}
)

func launchingPool(refusals ...providers.Refusal) (*Pools, *Pool) {
	ps, p := &Pools{clock: &clock.Clock{Waits: clock.DefaultWaits()}}, &Pool{Settings: Settings{Launch: &v1alpha1.LaunchSpec{}}}
	ps.clock.Set(time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC))
	description := providers.Description{Refusals: refusals}
	for _, c := range []providers.Choice{spotInA, spotInB, onDemandInA} {
		description.Offerings = append(description.Offerings, providers.Offering{InstanceType: c.InstanceType, Zone: c.Zone, CapacityType: c.CapacityType})
	}
	p.describe(description)
	return ps, p
}

func avoided(ps *Pools, p *Pool) []providers.Choice {
	avoid, _ := ps.Avoided(p)
	return slices.Collect(maps.Keys(avoid))
}

func TestRefusalSetsAsideItsScopeAndShowsItsRemedy(t *testing.T) {
	ps, p := launchingPool()
	err := fmt.Errorf("%w: raise the quota", providers.ErrNoCapacity)
	ps.SetAside(p, []providers.Refusal{{CapacityType: providers.Spot, Warning: err.Error()}})
	ps.NoteRefusal(p, &v1alpha1.LaunchRecord{Choices: []v1alpha1.Choice{v1alpha1.Choice(spotInA)}}, err)
	assert.ElementsMatch(t, []providers.Choice{spotInA, spotInB}, avoided(ps, p))
	assert.Equal(t, []string{err.Error()}, p.Messages())

	ps.NoteLaunch(p, nil)
	assert.Empty(t, p.problems())
	assert.Equal(t, []problem{{"LaunchRefused", err.Error()}}, p.warnings(), "a launch on demand does not hide what it costs")

	ps.clock.Set(ps.clock.Now().Add(ps.clock.Waits.NoCapacity))
	assert.Empty(t, avoided(ps, p))
	ps.clock.Set(ps.clock.Now().Add(describeEvery))
	p.refusals.lapse(ps.clock)
	assert.Empty(t, p.Messages())
}

func TestPoolIsNotReadyWhenOnlyAPersonCanGiveItAnOffering(t *testing.T) {
	ps, p := launchingPool()
	ps.SetAside(p, []providers.Refusal{{}})
	assert.Empty(t, p.problems(), "a shortage passes by itself")
	ps.SetAside(p, []providers.Refusal{{InstanceTypes: []string{"small"}, Warning: "raise the quota"}})
	assert.Equal(t, []problem{{"LaunchRefused", "raise the quota"}}, p.problems())
}

func TestOfferingThatIsDescribedAsRefusedIsAvoided(t *testing.T) {
	ps, p := launchingPool(providers.Refusal{Zone: "a", Warning: "add a subnet"})
	assert.ElementsMatch(t, []providers.Choice{spotInA, onDemandInA}, avoided(ps, p))
	assert.Equal(t, []problem{{"LaunchRefused", "add a subnet"}}, p.warnings())
}
