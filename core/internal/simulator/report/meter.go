package report

import (
	"time"

	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// samples is about how many a series has: enough to draw, however long the run.
const samples = 480

// meter adds up figures over time.
type meter struct {
	nodes, pending int
	price          float64
	// demand is that of the pods on machines that have a price.
	demand     view.Resources
	bound      schedule.Bound
	boundKnown bool

	// until is how far the sums have come.
	until time.Time
	step  time.Duration
	// total and series hold each figure times the hours for which it held.
	total  Sample
	series []Sample
}

// SampleStep is the time that each Sample of a series covers.
func SampleStep(start, end time.Time) time.Duration {
	return max(time.Second, (end.Sub(start) / samples).Round(time.Second))
}

func newMeter(start, end time.Time) meter {
	return meter{until: start, step: SampleStep(start, end), series: []Sample{{At: start}}}
}

// measure must come before each change to what is metered.
func (r *Recorder) measure() {
	m, now := &r.meter, r.agenda.Now()
	if !m.until.Before(now) {
		return
	}
	if !m.boundKnown && r.result.Incomplete == "" {
		m.bound, m.boundKnown = r.prices.Bound(m.demand, r.api.Pools.List()), true
	}
	bound := m.bound.For(m.price)
	for m.until.Before(now) {
		end := m.series[len(m.series)-1].At.Add(m.step)
		if m.until.Equal(end) {
			m.series = append(m.series, Sample{At: end})
			continue
		}
		if now.Before(end) {
			end = now
		}
		hours := end.Sub(m.until).Hours()
		for _, sum := range []*Sample{&m.total, &m.series[len(m.series)-1]} {
			sum.Nodes += hours * float64(m.nodes)
			sum.Price += hours * m.price
			sum.PriceBound += hours * bound
			sum.Pods += hours * float64(len(r.pods.hosts))
			sum.PendingPods += hours * float64(m.pending)
		}
		m.until = end
	}
}

// finish turns the series' sums into means.
func (m *meter) finish() []Sample {
	var means []Sample
	for _, sum := range m.series {
		if hours := min(m.step, m.until.Sub(sum.At)).Hours(); hours > 0 {
			means = append(means, Sample{
				At: sum.At, Nodes: decision.Round(sum.Nodes / hours), Price: decision.Round(sum.Price / hours), PriceBound: decision.Round(sum.PriceBound / hours),
				Pods: decision.Round(sum.Pods / hours), PendingPods: decision.Round(sum.PendingPods / hours),
			})
		}
	}
	return means
}
