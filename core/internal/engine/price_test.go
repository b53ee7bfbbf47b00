package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/preview"
	"github.com/tenure-project/tenure/internal/ec2prices"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

// The nodes have 30 CPUs, so the type big costs 0.1 for a CPU. The pool could launch one at half of that.
const pricedTypes = `
providerConfig: {instanceTypes: [
  {name: big, zones: [a], price: 3, allocatable: {cpu: "30", memory: 1Gi, pods: "110"}},
  {name: cheap, zones: [a], price: 1, allocatable: {cpu: "20", memory: 1Gi, pods: "110"}}]}
consolidation: {when: Never}
`

func (d *driver) label(node string, labels map[string]string) {
	d.nodes[node] = d.nodes[node].DeepCopy()
	for key, value := range labels {
		d.nodes[node].Labels[key] = value
	}
	d.view.Set(d.nodes[node], d.now)
}

// statusesIn steps for that long, and returns the pool's statuses that were written. keep is what the API server stores of each.
func (d *driver) statusesIn(t *testing.T, length time.Duration, each func(), keep func(*v1alpha1.PoolStatus)) (written []v1alpha1.PoolStatus) {
	world := call.World{Cluster: d, Providers: preview.Offline(map[string]providers.Provider{"sim": sim.New(sim.Options{})}, nil)}
	for end := d.now.Add(length); d.now.Before(end); {
		d.now = d.now.Add(2 * time.Second)
		each()
		for _, c := range d.step(t) {
			if c.Kind == call.SavePoolStatus {
				written = append(written, c.TenurePool.Status)
				keep(&c.TenurePool.Status)
			}
			d.engine.Finish(c.Do(t.Context(), world), d.now)
		}
	}
	return written
}

func (d *driver) quietly(t *testing.T, length time.Duration) []v1alpha1.PoolStatus {
	return d.statusesIn(t, length, func() {}, func(*v1alpha1.PoolStatus) {})
}

func TestTheBoundCoversTheNodesThatThePriceDoes(t *testing.T) {
	const instanceType = corev1.LabelInstanceTypeStable
	listed := ec2prices.OnDemand()["m5.24xlarge"]
	for name, c := range map[string]struct {
		spec   string
		second map[string]string
		want   decision.Price
	}{
		"both priced":        {second: map[string]string{instanceType: "big"}, want: decision.Price{Hourly: 6, LowerBound: 2}},
		"a cheaper type":     {spec: "launch: {}", second: map[string]string{instanceType: "big"}, want: decision.Price{Hourly: 6, LowerBound: 1}},
		"a minimum size":     {spec: "launch: {minNodes: 2}", second: map[string]string{instanceType: "big"}, want: decision.Price{Hourly: 6, LowerBound: 2}},
		"a savings plan":     {spec: `prices: [{adjustment: "-50%"}]`, second: map[string]string{instanceType: "big"}, want: decision.Price{Hourly: 3, LowerBound: 1}},
		"an unknown type":    {second: map[string]string{instanceType: "other"}, want: decision.Price{Hourly: 3, LowerBound: 1, Unpriced: 1}},
		"Windows":            {second: map[string]string{instanceType: "big", corev1.LabelOSStable: "windows"}, want: decision.Price{Hourly: 3, LowerBound: 1, Unpriced: 1}},
		"a list price":       {second: map[string]string{instanceType: "m5.24xlarge"}, want: decision.Price{Hourly: 3 + listed, LowerBound: 2, ListPriced: 1}},
		"spot has none":      {second: map[string]string{instanceType: "m5.24xlarge", providers.LabelCapacityType: providers.Spot}, want: decision.Price{Hourly: 3, LowerBound: 1, Unpriced: 1}},
		"a reserved machine": {second: map[string]string{instanceType: "big", providers.LabelCapacityType: providers.Reserved}, want: decision.Price{Hourly: 3, Reserved: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDriver(t, 2, 10, pricedTypes+c.spec)
			d.label("node-0", map[string]string{instanceType: "big"})
			d.label("node-1", c.second)
			d.quietly(t, 2*time.Minute)
			got, measured := d.engine.Report().Prices["general"]
			require.True(t, measured)
			assert.InDelta(t, c.want.Hourly, got.Hourly, 1e-4)
			c.want.Nodes, c.want.Hourly = 2, got.Hourly
			assert.Equal(t, c.want, got)
		})
	}
}

func TestThePriceIsWrittenOnceAPollAtMostAndNeverAtRest(t *testing.T) {
	for name, keep := range map[string]func(*v1alpha1.PoolStatus){
		"a current CRD": func(*v1alpha1.PoolStatus) {},
		"an older CRD":  func(status *v1alpha1.PoolStatus) { status.Price = nil },
	} {
		t.Run(name, func(t *testing.T) {
			d := newDriver(t, 10, 1, pricedTypes)
			assert.Equal(t, &v1alpha1.PoolPrice{UnpricedNodes: 10}, d.view.Pool("general").Status.Price, "no price is not a price of 0")
			for node := range d.nodes {
				d.label(node, map[string]string{corev1.LabelInstanceTypeStable: "big"})
			}
			pods := 10
			written := d.statusesIn(t, 5*time.Minute, func() {
				d.view.Set(fullNodesPod(pods, 10, true), d.now)
				pods++
			}, keep)
			assert.Len(t, written, 5)
			written = append(written, d.statusesIn(t, 2*time.Minute, func() {}, keep)...)
			assert.Equal(t, &v1alpha1.PoolPrice{Hourly: "30", LowerBound: "16"}, written[len(written)-1].Price)
			assert.Empty(t, d.statusesIn(t, 20*time.Minute, func() {}, keep))
		})
	}
}
