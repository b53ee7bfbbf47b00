package capacity

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGrowthIsBounded(t *testing.T) {
	for _, test := range []struct {
		standing, more, slots int
		want                  bool
	}{{2, 1, 1, true}, {3, 1, 1, false}, {3, 3, 2, true}, {0, 8, 1, true}, {9, 0, 1, true}, {2, 1, 0, true}} {
		assert.Equal(t, test.want, mayGrow(test.standing, test.more, test.slots), "%+v", test)
	}
}
