package ec2prices

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryPriceIsRead(t *testing.T) {
	assert.Len(t, OnDemand(), strings.Count(list, "\n")-strings.Count(list, "#"))
	for name, price := range OnDemand() {
		assert.Positive(t, price, name)
	}
	assert.Less(t, OnDemand()["m5.large"], OnDemand()["m5.xlarge"])
}
