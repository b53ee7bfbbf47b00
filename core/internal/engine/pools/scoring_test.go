package pools_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/engine/enginetest"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/providers"
)

func TestAProviderThatKnowsTheScoringSetsIt(t *testing.T) {
	w := enginetest.New(t, enginetest.Cluster{})
	for i, step := range []struct{ reported, want providers.Scoring }{
		{providers.MostAllocated, providers.MostAllocated},
		{"", providers.MostAllocated},
		{providers.LeastAllocated, providers.LeastAllocated},
	} {
		w.Step(time.Duration(i+1) * time.Hour)
		w.Pools.Describe(w.Pools.Named(enginetest.PoolName), func(*pools.Pool) []providers.Node { return nil })
		w.Answer(call.Result{Description: providers.Description{Scoring: step.reported}})
		assert.Equal(t, step.want, w.View.Scoring())
	}
}
