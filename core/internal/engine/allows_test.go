package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

func TestTheGateHoldsWhateverAPartAsksFor(t *testing.T) {
	const enforce, observe, paused, deleted = "enforce", "observe", "paused", "deleted"
	for name, test := range map[string]struct {
		pool   string
		phase  v1alpha1.Phase
		reason v1alpha1.Reason
		kind   call.Kind
		want   bool
	}{
		"a drain":                               {enforce, v1alpha1.Draining, v1alpha1.Expired, call.EvictPod, true},
		"a drain that is not stored":            {enforce, v1alpha1.Active, v1alpha1.Expired, call.EvictPod, false},
		"a paused drain":                        {paused, v1alpha1.Draining, v1alpha1.Expired, call.DeletePod, false},
		"a paused termination":                  {paused, v1alpha1.Terminating, v1alpha1.Expired, call.Terminate, false},
		"an interruption":                       {paused, v1alpha1.Draining, v1alpha1.Interrupted, call.EvictPod, true},
		"a write in a pause":                    {paused, v1alpha1.Draining, v1alpha1.Expired, call.SaveTenure, true},
		"a reboot that is observed":             {observe, v1alpha1.Rebooting, v1alpha1.Unhealthy, call.Reboot, false},
		"a drain whose pool was deleted":        {deleted, v1alpha1.Draining, v1alpha1.Expired, call.EvictPod, false},
		"a termination that has begun":          {deleted, v1alpha1.Terminating, v1alpha1.Expired, call.Terminate, true},
		"a leak":                                {enforce, "", "", call.Terminate, true},
		"a leak in a pause":                     {paused, "", "", call.Terminate, false},
		"a leak that is observed":               {observe, "", "", call.Terminate, false},
		"an eviction that no Tenure stands for": {enforce, "", "", call.EvictPod, false},
	} {
		cluster, pool := view.New(), &v1alpha1.TenurePool{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
		switch test.pool {
		case observe:
			pool.Spec.Enforcement = v1alpha1.Observe
		case paused:
			pool.Annotations = map[string]string{v1alpha1.AnnotationPaused: "true"}
		}
		if test.pool != deleted {
			cluster.SetPool(pool, nil)
		}
		c := call.Call{Key: call.Key{Kind: test.kind}, Pool: providers.Pool{Name: "web"}}
		if test.phase != "" {
			c.For = "web-1"
			cluster.SetTenure(&v1alpha1.Tenure{
				ObjectMeta: metav1.ObjectMeta{Name: c.For}, Spec: v1alpha1.TenureSpec{Pool: "web"},
				Status: v1alpha1.TenureStatus{Phase: test.phase, Reason: test.reason},
			})
		}
		e := New(cluster, &fixedVerdicts{}, Options{})
		e.clock.Set(time.Now())
		e.pools.Refresh()
		assert.Equal(t, test.want, e.calls.May(c), name)
	}
}
