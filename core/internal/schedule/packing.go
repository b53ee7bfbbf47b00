package schedule

import (
	"encoding/binary"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/schedule/pack"
	"github.com/tenure-project/tenure/core/internal/view"
)

// pack gives the assignments bins, from the pools of the first rank that can take them, and reports whether all have one.
func (p *placing) pack(assignments []*assignment) bool {
	var left []*assignment
	for _, t := range assignments {
		if t.bin = nil; t.room == nil {
			left = append(left, t)
		}
	}
	if p.catalogue.hasCounted {
		// The bins of one rank take places that a later rank may be offered too. They are counted for good only once they are launched.
		defer p.Rewind(p.Checkpoint())
	}
	for options := p.catalogue.options; len(options) > 0 && len(left) > 0; {
		size := 1
		for size < len(options) && options[size].rank == options[0].rank {
			size++
		}
		p.packInto(left, slices.DeleteFunc(slices.Clone(options[:size]), func(o *option) bool { return !p.available(o) }))
		options, left = options[size:], slices.DeleteFunc(left, func(t *assignment) bool { return t.bin != nil })
	}
	return len(left) == 0
}

// packInput states assignments as a pack.Problem.
type packInput struct {
	pack.Problem
	options    []*option
	dimensions dimensions
	drivers    []string
	devices    deviceDimensions
	sets       map[*optionSet]int
	// The tags are the tallies by host that some pod has a rule on, and the host ports.
	tallyTags map[*tally]int
	portTags  map[view.HostPort]int
	teams     map[team]int
	// assignments are by item.
	assignments [][]*assignment
}

func (p *placing) packInto(assignments []*assignment, options []*option) {
	if len(options) == 0 {
		return
	}
	t := &packInput{options: options, sets: map[*optionSet]int{}, tallyTags: map[*tally]int{}, portTags: map[view.HostPort]int{}, teams: map[team]int{}}
	others, drivers, caps := map[corev1.ResourceName]int64{}, map[string]int{}, map[*class][]pack.Cap{}
	for _, a := range assignments {
		c := p.classOf(a.mover)
		if _, known := caps[c]; !known {
			for _, other := range c.others {
				others[other.name] = other.quantity
			}
			t.devices.add(c.claims, options)
			maps.Copy(drivers, c.attach)
			// Preferences are ignored for copies of a node, so that as few as possible are launched.
			caps[c] = t.capsOf(c, p.like == nil)
		}
	}
	t.dimensions, t.drivers = dimensionsOf(others), slices.Sorted(maps.Keys(drivers))
	t.addOptions(p)
	t.addItems(p, assignments, caps)
	if len(t.teams) > 1 {
		t.IdleShare = p.idleShare()
	}
	bins, work := pack.Pack(t.Problem)
	p.work += work
	for _, packed := range bins {
		b := &bin{option: options[packed.Option]}
		p.takePlace(b.option, 1)
		for _, item := range packed.Items {
			t.assignments[item][0].bin, t.assignments[item] = b, t.assignments[item][1:]
		}
	}
}

func tagOf[K comparable](t *packInput, tags map[K]int, key K) int {
	if _, found := tags[key]; !found {
		tags[key] = t.Tags
		t.Tags++
	}
	return tags[key]
}

func (t *packInput) portTag(port view.HostPort) int {
	port.IP = ""
	return tagOf(t, t.portTags, port)
}

// capsOf states a class's rules on hosts. They hold in whatever order the pods are bound, and however many more nodes join.
func (t *packInput) capsOf(c *class, preferences bool) []pack.Cap {
	rules := c.required
	if preferences {
		rules = slices.Concat(rules, c.preferred)
	}
	var caps []pack.Cap
	for _, r := range rules {
		switch {
		case r.byHost && r.kind == podAntiAffinity:
			caps = append(caps, pack.Cap{Tag: tagOf(t, t.tallyTags, r.tally), Max: int(r.self + r.tolerated)})
		case r.byHost && r.kind == spread:
			caps = append(caps, pack.Cap{Tag: tagOf(t, t.tallyTags, r.tally), Max: int(r.maxSkew)})
		}
	}
	for _, port := range c.rules.HostPorts {
		caps = append(caps, pack.Cap{Tag: t.portTag(port), Max: 1})
	}
	return caps
}

// noVolumeLimit stands for a limit that the provider does not know.
const noVolumeLimit = 1 << 20

func (t *packInput) addOptions(p *placing) {
	firstLimit := map[*Pool]int{}
	for _, pool := range p.catalogue.pools {
		firstLimit[pool] = len(t.Limits)
		for _, limit := range pool.limits {
			t.Limits = append(t.Limits, pool.headroom(limit, p.used[pool]))
		}
	}
	placesAt := map[string]int{}
	for _, o := range t.options {
		id := stockOf(o.Offering)
		if _, known := placesAt[id]; id != "" && !known {
			placesAt[id], t.Limits = len(t.Limits), append(t.Limits, int64(o.places(p.reserved)))
		}
	}
	t.Options = make([]pack.Option, len(t.options))
	for i, o := range t.options {
		usable := o.free
		usable.MilliCPU -= int64(p.headroom * float64(usable.MilliCPU))
		usable.Memory -= int64(p.headroom * float64(usable.Memory))
		option := pack.Option{Room: t.dimensions.vector(usable), Price: o.Price, LimitUse: make(pack.Vector, len(t.Limits))}
		for _, driver := range t.drivers {
			limit, known := o.VolumeLimits[driver]
			if !known {
				limit = noVolumeLimit
			}
			option.Room = append(option.Room, int64(limit))
		}
		option.Room = t.devices.appendRoom(option.Room, o)
		for l, limit := range o.pool.limits {
			option.LimitUse[firstLimit[o.pool]+l] = o.usage().of(limit.name)
		}
		if id := stockOf(o.Offering); id != "" {
			option.LimitUse[placesAt[id]] = 1
		}
		t.Options[i] = option
	}
}

func (t *packInput) addItems(p *placing, assignments []*assignment, caps map[*class][]pack.Cap) {
	type sort struct {
		*class
		*shapeState
		*optionSet
		team int
	}
	bySort, byContent := map[sort]int{}, map[string]int{}
	for _, a := range assignments {
		c := p.classOf(a.mover)
		key := sort{c, a.shapeState, a.options, t.teamOf(p, a.Pod)}
		at, known := bySort[key]
		if !known {
			item := t.itemOf(c, a, caps[c])
			item.Team = key.team
			content := contentOf(item)
			if at, known = byContent[content]; !known {
				at, t.Items, t.assignments = len(t.Items), append(t.Items, item), append(t.assignments, nil)
			}
			byContent[content], bySort[key] = at, at
		}
		t.Items[at].Count++
		t.assignments[at] = append(t.assignments[at], a)
	}
}

func (t *packInput) itemOf(c *class, a *assignment, caps []pack.Cap) pack.Item {
	item := pack.Item{Size: t.dimensions.vector(c.need), Set: t.setOf(a.options), Caps: caps}
	for _, driver := range t.drivers {
		item.Size = append(item.Size, int64(c.attach[driver]))
	}
	item.Size = t.devices.appendSize(item.Size, c)
	for _, counted := range a.shapeState.tallies {
		if tag, capped := t.tallyTags[counted]; capped {
			item.Tags = append(item.Tags, tag)
		}
	}
	for _, port := range c.rules.HostPorts {
		if tag := t.portTag(port); !slices.Contains(item.Tags, tag) {
			item.Tags = append(item.Tags, tag)
		}
	}
	return item
}

func contentOf(item pack.Item) string {
	numbers := append(pack.Vector{int64(item.Set), int64(item.Team), int64(len(item.Tags))}, item.Size...)
	for _, tag := range item.Tags {
		numbers = append(numbers, int64(tag))
	}
	for _, c := range item.Caps {
		numbers = append(numbers, int64(c.Tag), int64(c.Max))
	}
	var content []byte
	for _, number := range numbers {
		content = binary.AppendVarint(content, number)
	}
	return string(content)
}

func (t *packInput) setOf(set *optionSet) int {
	at, known := t.sets[set]
	if !known {
		allowed := make([]bool, len(t.options))
		for i, o := range t.options {
			allowed[i] = set.has[o.at]
		}
		if at = slices.IndexFunc(t.Sets, func(other []bool) bool { return slices.Equal(other, allowed) }); at < 0 {
			at, t.Sets = len(t.Sets), append(t.Sets, allowed)
		}
		t.sets[set] = at
	}
	return at
}
