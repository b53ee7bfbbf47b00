package prices

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProductInAnyCurrency(t *testing.T) {
	name, price := parseProduct(`{"product": {"attributes": {"instanceType": "m5.large"}}, "terms": {
		"Reserved": {"A": {"priceDimensions": {"B": {"pricePerUnit": {"CNY": "5000"}}}}},
		"OnDemand": {"C": {"priceDimensions": {"D": {"pricePerUnit": {"CNY": "0.6780000000"}}}}}}}`)
	assert.Equal(t, "m5.large", name)
	assert.Equal(t, 0.678, price)
	_, price = parseProduct(`{"terms": []}`)
	assert.Zero(t, price)
}
