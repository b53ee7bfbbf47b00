package controller

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
)

var (
	priceGauge      = gauge("tenure_pool_hourly_price", "What the pool's nodes cost an hour, unpriced ones left out. A pool whose nodes are all unpriced has no series.", "pool")
	boundGauge      = gauge("tenure_pool_hourly_price_bound", "What the pods of the same nodes would cost at the pool's best prices, if nodes came in fractions and ran no daemons.", "pool")
	aboveBoundGauge = gauge("tenure_pool_hourly_price_above_bound", "The price less the bound. No packing could save more than this.", "pool")
	unpricedGauge   = gauge("tenure_pool_unpriced_nodes", "Nodes that the price and the bound leave out, since their price is not known.", "pool")
	listPricedGauge = gauge("tenure_pool_list_priced_nodes", "Nodes that count at EC2's on-demand list price in us-east-1, since their provider gives none.", "pool")
)

func priceMetrics(c *view.Cluster, prices map[string]decision.Price) (all []prometheus.Metric) {
	for pool, price := range prices {
		// The report is from the last step, and the pool may have gone since.
		if c.Pool(pool) == nil {
			continue
		}
		add := func(gauge *prometheus.Desc, value float64) {
			all = append(all, prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, pool))
		}
		add(unpricedGauge, float64(price.Unpriced))
		add(listPricedGauge, float64(price.ListPriced))
		if price.Known() {
			add(priceGauge, price.Hourly)
			add(boundGauge, price.LowerBound)
			add(aboveBoundGauge, price.Hourly-price.LowerBound)
		}
	}
	return all
}
