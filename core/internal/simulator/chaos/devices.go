package chaos

import (
	"bytes"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

const (
	deviceClaims  feature = "pods that claim devices"
	namedClaim    feature = "pods that share a resource claim"
	missingDriver feature = "new nodes whose driver publishes nothing"
)

// addDevices sometimes gives a pool's types devices, and adds a workload that claims them.
func (g generator) addDevices(seed uint64) {
	g.Rand = rand.New(rand.NewPCG(seed, 'D'<<8|'R'))
	pool := &g.Pools[g.IntN(len(g.Pools))]
	if pool.ProviderConfig == nil || !bytes.Equal(pool.ProviderConfig.Raw, catalogue) || !g.sometimesHas(deviceClaims, 15) {
		return
	}
	const driver = "gpu.example.com"
	config := bytes.Replace(catalogue, []byte(`"name":"small",`), []byte(`"name":"small","devices":[{"driver":"`+driver+`","count":1}],`), 1)
	config = bytes.Replace(config, []byte(`"name":"large",`), []byte(`"name":"large","devices":[{"driver":"`+driver+`","count":2}],`), 1)
	pool.ProviderConfig = &runtime.RawExtension{Raw: config}
	w := scenario.Workload{
		Name: pool.Name + "-gpu", Pool: pool.Name, Kind: pick(g, "", "", scenario.StatefulSet), Replicas: new(1 + g.IntN(3)),
		CPU: cpus("100m"), Claim: &scenario.Claim{Driver: driver},
	}
	if g.sometimesHas(namedClaim, 25) {
		w.Claim.Name = w.Name
	}
	g.addBudgets(&w)
	g.Workloads = append(g.Workloads, w)
	if pool.Launch != nil && g.sometimesHas(missingDriver, 25) {
		g.Events = append(g.Events, scenario.Event{
			At: g.between(0, faultWindow), For: g.between(10*time.Minute, time.Hour), BadImage: &scenario.BadImage{Pool: pool.Name, NoDrivers: true},
		})
	}
}
