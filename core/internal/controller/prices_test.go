package controller

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
)

func TestAPoolWithNoPricedNodeHasNoPrice(t *testing.T) {
	l := newLeader()
	l.cluster.SetPool(&v1alpha1.TenurePool{ObjectMeta: metav1.ObjectMeta{Name: "q"}}, nil)
	l.report.Prices = map[string]decision.Price{"p": {Hourly: 5, LowerBound: 3, Nodes: 4, Unpriced: 1, ListPriced: 2}, "q": {Nodes: 2, Unpriced: 2}}
	values := gathered(t, l.metrics)
	assert.Subset(t, values, map[string]float64{
		"tenure_pool_hourly_price p": 5, "tenure_pool_hourly_price_bound p": 3, "tenure_pool_hourly_price_above_bound p": 2,
		"tenure_pool_unpriced_nodes p": 1, "tenure_pool_list_priced_nodes p": 2, "tenure_pool_unpriced_nodes q": 2,
	})
	assert.NotContains(t, values, "tenure_pool_hourly_price q")
}
