package controller

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAFullLaneHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, release := newDispatcher(), make(chan struct{})
		var hanging, done atomic.Int32
		full := []lane{{plugin: "slow"}, {plugin: "looping", retry: true}}
		for _, l := range full {
			for range 1000 {
				d.add(l, func() { hanging.Add(1); <-release })
			}
		}
		for _, l := range []lane{{plugin: "other"}, {plugin: "looping"}} {
			d.add(l, func() { done.Add(1) })
		}
		synctest.Wait()
		assert.EqualValues(t, 2, done.Load())
		assert.EqualValues(t, 8+1, hanging.Load())

		var stopping sync.WaitGroup
		stopping.Go(d.stop)
		synctest.Wait()
		close(release)
		stopping.Wait()
		assert.EqualValues(t, 8+1, hanging.Load(), "nothing begins once it stops")
	})
}

func TestOnlySlowStepsInARowEarnALongRest(t *testing.T) {
	assert.Equal(t, shortestRest, restAfter(3*time.Second, 100*time.Microsecond))
	assert.Equal(t, 80*time.Millisecond, restAfter(5*time.Millisecond, 4*time.Millisecond))
	assert.Equal(t, longestRest, restAfter(3*time.Second, time.Second))
}
