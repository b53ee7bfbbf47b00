package drain

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/internal/view"
)

var midnight = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return midnight.Add(time.Duration(n) * time.Minute) }

func TestLastReplica(t *testing.T) {
	own, other, none := view.Key{Name: "own"}, view.Key{Name: "other"}, time.Time{}
	for name, test := range map[string]struct {
		deadline   time.Time
		serving    int
		departures []departure
		want       bool
	}{
		"alone":                           {none, 1, nil, true},
		"another stays":                   {none, 2, nil, false},
		"the other is being evicted":      {minute(5), 2, []departure{{other, none}}, true},
		"its own eviction is tried again": {none, 2, []departure{{own, none}}, false},
		"the other has a deadline":        {none, 2, []departure{{other, minute(9)}}, true},
		"the other has more time":         {minute(5), 2, []departure{{other, minute(9)}}, false},
		"both have the same time":         {minute(5), 2, []departure{{other, minute(5)}}, false},
	} {
		assert.Equal(t, test.want, lastReplica(own, test.deadline, test.serving, test.departures), name)
	}
}
