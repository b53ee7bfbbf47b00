package chaos

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/providers"
)

const (
	reservedPool      feature = "a capacity reservation"
	endingReservation feature = "a capacity reservation that ends"
	capacityBlock     feature = "a Capacity Block"
	extendedBlock     feature = "a Capacity Block that is extended"
	discount          feature = "a discount"
)

// addPaidFor sometimes gives the pools that launch one capacity reservation to share, and a discount on one type.
func (g generator) addPaidFor(seed uint64) {
	var pools []*scenario.Pool
	for i := range g.Pools {
		if pool := &g.Pools[i]; pool.Launch != nil && !pool.Grouped() {
			pools = append(pools, pool)
		}
	}
	if g.Rand = rand.New(rand.NewPCG(seed, 'p')); len(pools) == 0 || !g.sometimesHas(reservedPool, 20) {
		return
	}
	start, _ := g.Span()
	fixed := fmt.Sprintf(`"id":"cr-1","instanceType":%q,"zone":%q,"count":%d`, pick(g, "small", "large"), pick(g, zones[:2]...), 1+g.IntN(3))
	ending := func(after duration.Value, block bool) string {
		g.runUntil(after)
		return fmt.Sprintf(`"capacityReservations":[{%s,"block":%t,"endsAt":%q}]`, fixed, block, start.Add(time.Duration(after)).Format(time.RFC3339))
	}
	reservations := `"capacityReservations":[{` + fixed + `}]`
	switch {
	case g.sometimesHas(endingReservation, 30):
		reservations = ending(g.between(10*time.Minute, 2*faultWindow), false)
	case g.sometimesHas(capacityBlock, 60):
		end := g.between(160*time.Minute, 4*time.Hour)
		if reservations = ending(end, true); g.sometimesHas(extendedBlock, 50) {
			at, later := end-g.between(time.Hour, 130*time.Minute), ending(end+g.between(10*time.Minute, 3*time.Hour), true)
			for _, pool := range pools {
				g.Events = append(g.Events, scenario.Event{At: at, EditPool: patch(pool.Name, `"providerConfig":{`+later+`}`)})
			}
		}
	}
	for _, pool := range pools {
		pool.ProviderConfig = raw(json.RawMessage(strings.Replace(string(pool.ProviderConfig.Raw), "{", "{"+reservations+",", 1)))
		for i := range pool.Launch.Requirements {
			if r := &pool.Launch.Requirements[i]; r.Key == providers.LabelCapacityType {
				r.Values = append(r.Values, providers.Reserved)
			}
		}
		if g.sometimesHas(discount, 40) {
			pool.Prices = []api.PriceRule{{Adjustment: "-40%", Requirements: []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{pick(g, "small", "large")}},
			}}}
		}
	}
}
