package pools

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// Nodes that must all be gone by some time go in rounds. This file says what the budgets ask of those rounds.

// Leaver is a node that must start by a time, and may then take its grace period.
type Leaver struct {
	Labels map[string]string
	Reason v1alpha1.Reason
	By     time.Time
	Grace  time.Duration
}

// Queue is some places in a list of nodes, of which only Width can be under way at once. Each keeps its slot for Pause after it has gone.
type Queue struct {
	Places []int
	Width  int
	Pause  time.Duration
}

// Rounds returns the order in which the leavers should go, as their indexes, and the queues that places in that order must keep to.
// leavers are sorted by time, and pool has the labels of each of the pool's nodes.
func (b Budgets) Rounds(leavers []Leaver, pool []map[string]string) (order []int, queues []Queue) {
	var limits []sizedLimit
	for _, reason := range Budgeted {
		if slices.ContainsFunc(leavers, func(l Leaver) bool { return l.Reason == reason }) {
			for _, l := range b.AtAnyTime(reason) {
				limits = append(limits, sized(l, pool))
			}
		}
	}
	order = orderByDomain(leavers, limits)
	for _, l := range limits {
		domains := make([]string, len(order))
		for place, i := range order {
			domains[place] = leavers[i].Labels[l.TopologyKey]
		}
		queues = slices.Concat(queues, l.queuesWithin(domains), l.queuesBetween(domains))
	}
	return order, queues
}

// sizedLimit is a limit, and the size of each of its domains.
type sizedLimit struct {
	Limit
	sizes map[string]int
}

func sized(l Limit, pool []map[string]string) sizedLimit {
	sizes := map[string]int{}
	for _, labels := range pool {
		sizes[labels[l.TopologyKey]]++
	}
	return sizedLimit{l, sizes}
}

func (l sizedLimit) width(domain string) int { return max(1, l.In(domain, l.sizes[domain])) }

// queuesWithin returns a queue for each domain. domains has that of each place.
func (l sizedLimit) queuesWithin(domains []string) (queues []Queue) {
	at := map[string]int{}
	for place, domain := range domains {
		if _, known := at[domain]; !known {
			at[domain], queues = len(queues), append(queues, Queue{Width: l.width(domain), Pause: l.Interval})
		}
		queues[at[domain]].Places = append(queues[at[domain]].Places, place)
	}
	return queues
}

// queuesBetween has each run of one domain's nodes end before the run that is MaxDomains further on begins.
func (l sizedLimit) queuesBetween(domains []string) (queues []Queue) {
	if l.MaxDomains == 0 {
		return nil
	}
	var firsts []int
	runOf := make([]int, len(domains))
	for place, domain := range domains {
		if place == 0 || domain != domains[place-1] {
			firsts = append(firsts, place)
		}
		runOf[place] = len(firsts) - 1
	}
	for place, run := range runOf {
		if next := run + l.MaxDomains; next < len(firsts) {
			queues = append(queues, Queue{Places: []int{place, firsts[next]}, Width: 1, Pause: l.Interval})
		}
	}
	return queues
}

// orderByDomain puts the nodes of a domain next to each other, as far as their times allow. By time alone, nodes
// that were launched together alternate between domains, and with one domain at a time each would need a round of its own.
func orderByDomain(leavers []Leaver, limits []sizedLimit) []int {
	order := make([]int, len(leavers))
	for i := range order {
		order[i] = i
	}
	maxDomains, length := math.MaxInt, time.Second
	domains, widths := make([]string, len(leavers)), map[string]int{}
	for _, l := range limits {
		if l.MaxDomains == 0 {
			continue
		}
		maxDomains = min(maxDomains, l.MaxDomains)
		for i, leaver := range leavers {
			domains[i] += leaver.Labels[l.TopologyKey] + " "
		}
	}
	if maxDomains == math.MaxInt {
		return order
	}
	for i, leaver := range leavers {
		for _, l := range limits {
			length = max(length, leaver.Grace+l.Interval)
			widths[domains[i]] = min(cmp.Or(widths[domains[i]], math.MaxInt), l.width(leaver.Labels[l.TopologyKey]))
		}
	}
	// Rounds are numbered back from the last node's, and each node takes the latest that has a place for it.
	rounds := make([]int, len(leavers))
	for i, leaver := range leavers {
		rounds[i] = int(leavers[len(leavers)-1].By.Sub(leaver.By) / length)
	}
	latestFirst := func(a, b int) int { return cmp.Or(rounds[a]-rounds[b], strings.Compare(domains[b], domains[a]), b-a) }
	slices.SortFunc(order, latestFirst)
	taken, reached := map[int]map[string]int{}, map[string]int{}
	for _, i := range order {
		domain := domains[i]
		round := max(rounds[i], reached[domain])
		for taken[round][domain] >= widths[domain] || taken[round][domain] == 0 && len(taken[round]) >= maxDomains {
			round++
		}
		if taken[round] == nil {
			taken[round] = map[string]int{}
		}
		taken[round][domain]++
		rounds[i], reached[domain] = round, round
	}
	slices.SortFunc(order, func(a, b int) int { return latestFirst(b, a) })
	return order
}
