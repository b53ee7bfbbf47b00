package pools_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

func TestShareOfAPool(t *testing.T) {
	for name, test := range map[string]struct {
		share       intstr.IntOrString
		nodes, want int
	}{
		"a count":                            {intstr.FromInt32(3), 50, 3},
		"a count in quotes is no percentage": {intstr.FromString("3"), 50, 3},
		"a count of 0":                       {intstr.FromInt32(0), 50, 0},
		"an exact percentage":                {intstr.FromString("10%"), 50, 5},
		"a percentage rounds up":             {intstr.FromString("10%"), 51, 6},
		"a small pool gets one node":         {intstr.FromString("10%"), 1, 1},
		"an empty pool gets none":            {intstr.FromString("10%"), 0, 0},
		"0% is not rounded up":               {intstr.FromString("0%"), 50, 0},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, test.want, pools.Share(test.share).Of(test.nodes)) })
	}
}
