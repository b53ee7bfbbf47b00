package chaos

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

const spotPool feature = "a pool of spot and on-demand"

var spotCatalogue = json.RawMessage(strings.NewReplacer(`"price":0.1,`, `"price":0.1,"spotPrice":0.04,`, `"price":0.27,`, `"price":0.27,"spotPrice":0.11,`).Replace(string(catalogue)))

// addQuotas sometimes has the cloud refuse one part of what a pool could launch: spot, a type or a zone.
func (g generator) addQuotas(seed uint64) {
	g.Rand = rand.New(rand.NewPCG(seed, 'q'))
	pool := &g.Pools[g.IntN(len(g.Pools))]
	if pool.Launch == nil || !g.chance(25) {
		return
	}
	scopes := []scenario.CloudFault{{InstanceType: pick(g, "small", "large")}, {Zone: pick(g, zones...)}}
	if g.sometimesHas(spotPool, 50) {
		pool.ProviderConfig = raw(spotCatalogue)
		pool.Launch.Requirements = append(pool.Launch.Requirements, corev1.NodeSelectorRequirement{
			Key: providers.LabelCapacityType, Operator: corev1.NodeSelectorOpIn, Values: []string{providers.OnDemand, providers.Spot},
		})
		scopes = append(scopes[:1], scenario.CloudFault{CapacityType: providers.Spot})
	}
	for _, fault := range scopes {
		fault.Kind = sim.OverQuota
		g.Events = append(g.Events, scenario.Event{
			At: g.between(0, faultWindow/2), When: pick(g, "", "", api.Replacing), Until: g.between(faultWindow/2+time.Minute, faultWindow),
			For: g.between(time.Minute, time.Hour), CloudFault: &fault,
		})
		if event := &g.Events[len(g.Events)-1]; event.When == "" {
			event.Until = 0
		}
	}
}
