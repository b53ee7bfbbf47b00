package htmlreport

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/internal/duration"
)

var start = time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC)

// hourWith makes a result from the JSON of its nodes, whose type core does not name.
func hourWith(t *testing.T, nodes ...string) *core.Simulation {
	result := &core.Simulation{Start: start, End: start.Add(time.Hour)}
	require.NoError(t, json.Unmarshal([]byte("["+strings.Join(nodes, ",")+"]"), &result.Nodes))
	return result
}

func TestANameThatPassesToAnotherMachineTakesNoStoryWithIt(t *testing.T) {
	result := hourWith(t,
		`{"name": "quiet", "phases": [{"phase": "Active", "from": "2026-03-02T00:00:00Z"}]}`,
		`{"name": "a", "reason": "Expired", "goneAt": "2026-03-02T00:20:00Z", "phases": [{"phase": "Active", "from": "2026-03-02T00:00:00Z"},
			{"phase": "Draining", "from": "2026-03-02T00:10:00Z"}, {"phase": "Retired", "from": "2026-03-02T00:20:00Z"}]}`,
		`{"name": "a", "phases": [{"phase": "Active", "from": "2026-03-02T00:30:00Z"}]}`)
	result.Timeline = []core.TimelineEntry{
		{At: start.Add(10 * time.Minute), Node: "a", What: "Draining"}, {At: start.Add(40 * time.Minute), Node: "a", What: "Blocked"},
	}
	result.Unfinished = []core.TimelineEntry{{Node: "a", What: "Blocked"}}

	nodes := fleetOf(result, maxFleetBytes).Nodes
	require.Len(t, nodes, 3)
	assert.Equal(t, []string{"Expired", "Blocked", "Running"}, []string{nodes[0].Outcome, nodes[1].Outcome, nodes[2].Outcome})
	assert.Equal(t, []span{{"Active", 0, 600}, {"Draining", 600, 1200}}, nodes[0].Spans)
	assert.Equal(t, []span{{"Active", 1800, 3600}}, nodes[1].Spans)
	assert.Equal(t, []entry{{At: 600, What: "Draining"}}, nodes[0].Story)
	assert.Equal(t, []entry{{At: 2400, What: "Blocked"}}, nodes[1].Story)
}

func TestAFleetKeepsToItsRoomAndDropsTheQuietNodesFirst(t *testing.T) {
	const nodes, room = 2000, 50_000
	var lives []string
	for i := range nodes {
		lives = append(lives, fmt.Sprintf(`{"name": "node-%d"}`, i))
	}
	result := hourWith(t, lives...)
	result.Timeline = slices.Repeat([]core.TimelineEntry{{At: start, Node: "node-1999", What: "Event", Why: "again"}}, maxStory+7)

	f := fleetOf(result, room)
	assert.InDelta(t, room*7/8, sizeOf(f), room/8)
	assert.Equal(t, nodes, f.Total)
	assert.Less(t, len(f.Nodes), nodes)
	assert.Equal(t, "node-1999", f.Nodes[0].Name)
	assert.Len(t, f.Nodes[0].Story, maxStory)
	assert.Equal(t, 7, f.Nodes[0].Untold)
}

func TestTextIsBoundedAndCannotReorderItsNeighbours(t *testing.T) {
	assert.Equal(t, `a \u202eb`, text("a\n\t\u202eb"))
	assert.Equal(t, strings.Repeat("é", 400)+"…", text(strings.Repeat("é", 1<<16)))
}

func TestAPathHasAStepForEachChange(t *testing.T) {
	assert.Equal(t, "M0 50H50V0H75V100H90", curve{2, 2, 4, 0}.path(25, 90, 4))
}

func TestTimeTicksAreFewAndRound(t *testing.T) {
	labels := func(from time.Time, span time.Duration) (all []string) {
		for _, tick := range timeTicks(from, span) {
			all = append(all, tick.Label)
		}
		return all
	}
	assert.Equal(t, []string{"Mar 2", "06:00", "12:00", "18:00", "Mar 3"}, labels(start, duration.Day))
	assert.Equal(t, []string{"Mar 3", "Mar 5", "Mar 7", "Mar 9"}, labels(start.Add(617*time.Minute), 7*duration.Day))
	for span := time.Second; span <= 366*duration.Day; span += span / 7 {
		assert.InDelta(t, 3, len(labels(start.Add(617*time.Minute), span)), 2, "%s", span)
	}
}
