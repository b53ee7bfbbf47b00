package assess

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

var midnight = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return midnight.Add(time.Duration(n) * time.Minute) }

func hour(n int) time.Time { return minute(60 * n) }

func TestHeadStarts(t *testing.T) {
	// Each start is the hours at which a node is due for a Graceful expiry, is due in spite of windows, and is forced.
	type starts [][3]int
	for name, test := range map[string]struct {
		bornAt  int
		forceAt []int
		width   int
		budgets []pools.Queue
		windows []pools.Window
		want    starts
	}{
		"those that fit the budget wait":      {0, []int{99, 99}, 2, nil, nil, starts{{99, 99, 99}, {99, 99, 99}}},
		"so do those that are far apart":      {0, []int{97, 98, 99}, 1, nil, nil, starts{{97, 97, 97}, {98, 98, 98}, {99, 99, 99}}},
		"rounds, and one for Graceful drains": {0, []int{99, 99, 99, 99, 99}, 2, nil, nil, starts{{96, 96, 97}, {96, 96, 98}, {96, 96, 98}, {96, 96, 99}, {96, 96, 99}}},
		"a later batch is left alone":         {0, []int{80, 80, 99}, 1, nil, nil, starts{{78, 78, 79}, {78, 78, 80}, {99, 99, 99}}},
		"a shared PodDisruptionBudget":        {0, []int{99, 99, 99}, 9, []pools.Queue{{Places: []int{0, 1, 2}, Width: 1}}, nil, starts{{96, 96, 97}, {96, 96, 98}, {96, 96, 99}}},
		"a pause between nodes":               {0, []int{99, 99}, 9, []pools.Queue{{Places: []int{0, 1}, Width: 1, Pause: 3 * time.Hour}}, nil, starts{{94, 94, 95}, {94, 94, 99}}},
		"the end of the last window":          {0, []int{99, 99}, 1, nil, []pools.Window{{Opens: hour(10), Closes: hour(20)}, {Opens: hour(30), Closes: hour(40)}}, starts{{37, 97, 98}, {37, 97, 99}}},
		"all of a short window":               {0, []int{99, 99}, 1, nil, []pools.Window{{Opens: hour(30), Closes: hour(31)}}, starts{{30, 97, 98}, {30, 97, 99}}},
		"a window that is open then":          {0, []int{99}, 1, nil, []pools.Window{{Opens: hour(30), Closes: hour(40)}, {Opens: hour(90), Closes: hour(110)}}, starts{{99, 99, 99}}},
		"not the window of its birth":         {32, []int{99}, 1, nil, []pools.Window{{Opens: hour(30), Closes: hour(40)}}, starts{{66, 99, 99}}},
		"not before half its life":            {96, []int{99, 99, 99}, 1, nil, nil, starts{{98, 98, 98}, {98, 98, 98}, {98, 98, 99}}},
	} {
		var lifetimes []lifetime
		var want []earlyStart
		all := pools.Queue{Width: test.width}
		for i, at := range test.forceAt {
			lifetimes = append(lifetimes, lifetime{node: fmt.Sprint(i), createdAt: hour(test.bornAt), forceAt: hour(at), grace: time.Hour})
			all.Places = append(all.Places, i)
			want = append(want, earlyStart{hour(test.want[i][0]), hour(test.want[i][1]), hour(test.want[i][2])})
		}
		assert.Equal(t, want, earlyStarts(lifetimes, append(test.budgets, all), test.windows), name)
	}
}
