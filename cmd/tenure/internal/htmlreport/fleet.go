package htmlreport

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

const (
	// maxFleetBytes bounds the nodes of all runs together, which are the only part of a page that grows.
	maxFleetBytes = 8 << 20
	// maxStory is how many entries one node's story has.
	maxStory = 100
)

// fleet is a run's nodes, for the script. Its times are seconds since Start.
type fleet struct {
	// Start is Unix time.
	Start  int64   `json:"start"`
	Length float64 `json:"length"`
	// Total counts those that did not fit, too.
	Total int     `json:"total"`
	Nodes []*node `json:"nodes"`
}

type node struct {
	Name     string  `json:"name"`
	Pool     string  `json:"pool,omitempty"`
	Type     string  `json:"type,omitempty"`
	Zone     string  `json:"zone,omitempty"`
	Price    float64 `json:"price,omitempty"`
	Reserved bool    `json:"reserved,omitempty"`
	// Outcome is the reason for which it went, or else how it stands at the end.
	Outcome string  `json:"outcome"`
	Why     string  `json:"why,omitempty"`
	Spans   []span  `json:"spans,omitempty"`
	Story   []entry `json:"story,omitempty"`
	// Untold counts the entries that Story leaves out.
	Untold int `json:"untold,omitempty"`

	goneAt time.Time
	// firstEventAt is when something first happened to it, or infinity.
	firstEventAt float64
}

type span struct {
	Phase v1alpha1.Phase `json:"phase"`
	From  float64        `json:"from"`
	To    float64        `json:"to"`
}

type entry struct {
	At     float64 `json:"at"`
	What   string  `json:"what"`
	Why    string  `json:"why,omitempty"`
	Detail bool    `json:"detail,omitempty"`
}

// fleetOf lists the nodes in the order in which things happened to them. If
// they need more than room bytes, the last lose their stories, and then their places.
func fleetOf(result *core.Simulation, room int) fleet {
	nodes := nodesOf(result)
	stories := storiesOf(result, nodes)
	slices.SortStableFunc(nodes, func(a, b *node) int { return cmp.Compare(a.firstEventAt, b.firstEventAt) })

	f := fleet{Start: result.Start.Unix(), Length: since(result, result.End), Total: len(nodes), Nodes: []*node{}}
	forStories := room / 4
	for _, n := range nodes {
		n.Untold = len(stories[n])
		size := sizeOf(n)
		if room-size < forStories {
			break
		}
		f.Nodes, room = append(f.Nodes, n), room-size
	}
	for _, n := range f.Nodes {
		var story []entry
		for _, e := range stories[n][:min(maxStory, len(stories[n]))] {
			story = append(story, entry{since(result, e.At), e.What, text(e.Pod + " " + e.Why), e.Detail})
		}
		if room -= sizeOf(story); room < 0 {
			break
		}
		n.Story, n.Untold = story, n.Untold-len(story)
	}
	return f
}

func sizeOf[T any](value T) int {
	encoded, _ := json.Marshal(value) // The template reports what cannot be encoded.
	return len(encoded)
}

func since(result *core.Simulation, at time.Time) float64 {
	return at.Sub(result.Start).Round(time.Second).Seconds()
}

func nodesOf(result *core.Simulation) []*node {
	unfinished := map[string]core.TimelineEntry{}
	for _, e := range result.Unfinished {
		unfinished[e.Node] = e
	}
	var nodes []*node
	for _, life := range result.Nodes {
		n := &node{
			Name: text(life.Name), Pool: text(life.Pool), Type: text(life.InstanceType), Zone: text(life.Zone), Price: life.Price, Reserved: life.Reserved,
			Outcome: cmp.Or(string(life.Reason), "Gone"), Why: text(life.Why), goneAt: life.GoneAt, firstEventAt: math.Inf(1),
		}
		if life.GoneAt.IsZero() {
			n.Outcome, n.Why = cmp.Or(unfinished[life.Name].What, "Running"), text(unfinished[life.Name].Why)
		}
		for i, phase := range life.Phases {
			until := cmp.Or(life.GoneAt, result.End)
			if i+1 < len(life.Phases) {
				until = life.Phases[i+1].From
			}
			if from := since(result, phase.From); phase.Phase != v1alpha1.Retired {
				n.Spans = append(n.Spans, span{phase.Phase, from, max(from, since(result, until))})
			}
			if phase.Phase != v1alpha1.Active {
				n.firstEventAt = min(n.firstEventAt, since(result, phase.From))
			}
		}
		nodes = append(nodes, n)
	}
	return nodes
}

// storiesOf splits the timeline by node, in the result's order of nodes. A name may pass from one machine to the next.
func storiesOf(result *core.Simulation, nodes []*node) map[*node][]core.TimelineEntry {
	namesakes := map[string][]*node{}
	for i, life := range result.Nodes {
		namesakes[life.Name] = append(namesakes[life.Name], nodes[i])
	}
	stories := map[*node][]core.TimelineEntry{}
	for _, e := range result.Timeline {
		bearers := namesakes[e.Node]
		for len(bearers) > 1 && !bearers[0].goneAt.IsZero() && bearers[0].goneAt.Before(e.At) {
			bearers = bearers[1:]
		}
		if len(bearers) == 0 {
			continue
		}
		n := bearers[0]
		if stories[n] = append(stories[n], e); !e.Detail {
			n.firstEventAt = min(n.firstEventAt, since(result, e.At))
		}
	}
	return stories
}
