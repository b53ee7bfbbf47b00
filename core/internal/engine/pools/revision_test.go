package pools_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/enginetest"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/providers"
)

func TestAPoolIsDescribedAgainAsSoonAsItMayLaunch(t *testing.T) {
	w := enginetest.New(t, enginetest.Cluster{Pool: "{launch: {}, enforcement: Observe}"})
	callsAfter := func(edit func(*v1alpha1.PoolSpec)) string {
		pool := w.View.Pool(enginetest.PoolName).DeepCopy()
		edit(&pool.Spec)
		pool.Generation++
		w.View.SetPool(pool, nil)
		w.Pools.Refresh()
		w.Pools.Describe(w.Pools.Named(enginetest.PoolName), func(*pools.Pool) []providers.Node { return nil })
		return w.Take()
	}
	assert.Empty(t, callsAfter(func(spec *v1alpha1.PoolSpec) { spec.Replacement = v1alpha1.TerminateFirst }), "the provider cannot see that edit")
	assert.Equal(t, "Describe general", callsAfter(func(spec *v1alpha1.PoolSpec) { spec.Enforcement = v1alpha1.Enforce }))
}
