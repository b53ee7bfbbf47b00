package prices

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryBuiltInPriceIsRead(t *testing.T) {
	assert.Len(t, embedded(), strings.Count(embeddedCSV, "\n")-strings.Count(embeddedCSV, "#"))
	for name, price := range embedded() {
		assert.Positive(t, price, name)
	}
	assert.Less(t, embedded()["m5.large"], embedded()["m5.xlarge"])
}

func TestProductInAnyCurrency(t *testing.T) {
	name, price := parseProduct(`{"product": {"attributes": {"instanceType": "m5.large"}}, "terms": {
		"Reserved": {"A": {"priceDimensions": {"B": {"pricePerUnit": {"CNY": "5000"}}}}},
		"OnDemand": {"C": {"priceDimensions": {"D": {"pricePerUnit": {"CNY": "0.6780000000"}}}}}}}`)
	assert.Equal(t, "m5.large", name)
	assert.Equal(t, 0.678, price)
	_, price = parseProduct(`{"terms": []}`)
	assert.Zero(t, price)
}
