package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

func hour(n int) time.Time { return minute(60 * n) }

func TestHeadStarts(t *testing.T) {
	// Each start is the hours at which a node is due gently, is due in spite of windows, and is forced.
	type starts [][3]int
	for name, test := range map[string]struct {
		bornAt  int
		forceAt []int
		width   int
		budgets []queue
		windows []stretch
		want    starts
	}{
		"those that fit the budget wait": {0, []int{99, 99}, 2, nil, nil, starts{{99, 99, 99}, {99, 99, 99}}},
		"so do those that are far apart": {0, []int{97, 98, 99}, 1, nil, nil, starts{{97, 97, 97}, {98, 98, 98}, {99, 99, 99}}},
		"rounds, and one for the gentle": {0, []int{99, 99, 99, 99, 99}, 2, nil, nil, starts{{96, 96, 97}, {96, 96, 98}, {96, 96, 98}, {96, 96, 99}, {96, 96, 99}}},
		"a later batch is left alone":    {0, []int{80, 80, 99}, 1, nil, nil, starts{{78, 78, 79}, {78, 78, 80}, {99, 99, 99}}},
		"a shared PodDisruptionBudget":   {0, []int{99, 99, 99}, 9, []queue{{[]int{0, 1, 2}, 1}}, nil, starts{{96, 96, 97}, {96, 96, 98}, {96, 96, 99}}},
		"the end of the last window":     {0, []int{99, 99}, 1, nil, []stretch{{hour(10), hour(20)}, {hour(30), hour(40)}}, starts{{37, 97, 98}, {37, 97, 99}}},
		"all of a short window":          {0, []int{99, 99}, 1, nil, []stretch{{hour(30), hour(31)}}, starts{{30, 97, 98}, {30, 97, 99}}},
		"a window that is open then":     {0, []int{99}, 1, nil, []stretch{{hour(30), hour(40)}, {hour(90), hour(110)}}, starts{{99, 99, 99}}},
		"not the window of its birth":    {32, []int{99}, 1, nil, []stretch{{hour(30), hour(40)}}, starts{{66, 99, 99}}},
		"not before half its life":       {96, []int{99, 99, 99}, 1, nil, nil, starts{{98, 98, 98}, {98, 98, 98}, {98, 98, 99}}},
	} {
		var lifetimes []lifetime
		var want []headStart
		for i, at := range test.forceAt {
			lifetimes = append(lifetimes, lifetime{fmt.Sprint(i), hour(test.bornAt), hour(at), time.Hour})
			want = append(want, headStart{hour(test.want[i][0]), hour(test.want[i][1]), hour(test.want[i][2])})
		}
		assert.Equal(t, want, headStarts(lifetimes, test.width, test.budgets, test.windows), name)
	}
}

func TestBudgetsAsRoundsSeeThem(t *testing.T) {
	nodes := func(amount string) *intstr.IntOrString { return new(intstr.Parse(amount)) }
	nightly := v1alpha1.Budget{Nodes: nodes("0"), Schedule: "0 2 * * *", Duration: "4h", Applies: v1alpha1.Outside}
	for name, test := range map[string]struct {
		budgets []v1alpha1.Budget
		count   int
		windows []stretch
	}{
		"the default":      {nil, 5, nil},
		"a freeze":         {[]v1alpha1.Budget{{Nodes: nodes("0")}}, 5, nil},
		"another reason's": {[]v1alpha1.Budget{{Nodes: nodes("1"), Reasons: []v1alpha1.Reason{v1alpha1.Drifted}}, {Nodes: nodes("8")}}, 8, nil},
		"a window":         {[]v1alpha1.Budget{{Nodes: nodes("8")}, nightly}, 8, []stretch{{hour(2), hour(6)}, {hour(26), hour(30)}}},
	} {
		b := budgetsOf(v1alpha1.PoolSpec{Budgets: test.budgets})
		assert.Equal(t, test.count, b.count(v1alpha1.Expired, 50), name)
		assert.Equal(t, test.windows, b.windows(hour(3), hour(40), v1alpha1.Expired), name)
	}
}
