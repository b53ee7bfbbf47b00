package pools

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

func hour(n int) time.Time { return time.Date(2026, 3, 2, n, 0, 0, 0, time.UTC) }

func TestBudgetsAsRoundsSeeThem(t *testing.T) {
	nodes := func(amount string) *intstr.IntOrString { return new(intstr.Parse(amount)) }
	nightly := v1alpha1.Budget{Nodes: nodes("0"), Schedule: "0 2 * * *", Duration: "4h", Applies: v1alpha1.Outside}
	for name, test := range map[string]struct {
		budgets []v1alpha1.Budget
		count   int
		windows []Window
	}{
		"the default":      {nil, 5, nil},
		"a freeze":         {[]v1alpha1.Budget{{Nodes: nodes("0")}}, 5, nil},
		"another reason's": {[]v1alpha1.Budget{{Nodes: nodes("1"), Reasons: []v1alpha1.Reason{v1alpha1.Drifted}}, {Nodes: nodes("8")}}, 8, nil},
		"a window":         {[]v1alpha1.Budget{{Nodes: nodes("8")}, nightly}, 8, []Window{{hour(2), hour(6)}, {hour(26), hour(30)}}},
	} {
		b := budgetsOf(v1alpha1.PoolSpec{Budgets: test.budgets})
		assert.Equal(t, test.count, b.Count(v1alpha1.Expired, 50), name)
		assert.Equal(t, test.windows, b.Windows(hour(3), hour(40), v1alpha1.Expired), name)
	}
}
