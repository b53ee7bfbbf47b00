package engine_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// The scheduler's model is as large as the cluster, so a step that built one would show in what it allocates.
func TestFloorsDoNotMakeEachStepLookAtTheCluster(t *testing.T) {
	const nodes, steps = 200, 1000
	allocatedWith := func(launch string) uint64 {
		d := newDriver(t, nodes, 1, "consolidation: {when: Never}\nlaunch: "+launch)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for i := range steps {
			d.now = d.now.Add(10 * time.Millisecond)
			d.view.Set(fullNodesPod(i%nodes, nodes, i/nodes%2 == 1), d.now)
			d.step(t)
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	plain := allocatedWith("{}")
	assert.Less(t, allocatedWith("{minNodes: 100, spare: [{pods: 100, requests: {cpu: 1}}]}"), 2*plain)
}
