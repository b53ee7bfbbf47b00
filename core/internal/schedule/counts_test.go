package schedule

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCountsAgreeWithAMap(t *testing.T) {
	var got counts
	want, random := map[domain]int32{}, rand.New(rand.NewPCG(1, 0))
	for step := range 20_000 {
		d := domain((1 + random.IntN(1+step/20)) * (1 - 2*random.IntN(2)))
		require.Equal(t, want[d], got.of(d))
		change := int32(1)
		if want[d] > 0 && random.IntN(3) > 0 {
			change = -want[d]
		}
		if want[d] += change; want[d] == 0 {
			delete(want, d)
		}
		require.Equal(t, want[d], got.add(d, change))
		require.Equal(t, len(want), got.nonzero)
	}
}
