//go:build e2e

package schedule_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
)

// coverage counts the pairs of pod and node that met each constraint.
type coverage map[string]*struct{ allowed, refused int }

func (c coverage) expect(uses ...string) {
	for _, use := range uses {
		if c[use] == nil {
			c[use] = &struct{ allowed, refused int }{}
		}
	}
}

func (c coverage) count(allowed bool, uses ...string) {
	uses = slices.Compact(slices.Sorted(slices.Values(append(uses, anything))))
	c.expect(uses...)
	for _, use := range uses {
		if allowed {
			c[use].allowed++
		} else {
			c[use].refused++
		}
	}
}

func (c coverage) unmet() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c)), func(use string) bool {
		return c[use].refused > 0 && (c[use].allowed > 0) != slices.Contains(fx.NeverAllowed, use)
	})
}

func (c coverage) String() string {
	var table strings.Builder
	for _, use := range slices.Sorted(maps.Keys(c)) {
		fmt.Fprintf(&table, "\n%-42s %6d allowed %6d refused", use, c[use].allowed, c[use].refused)
	}
	return table.String()
}

const anything = "anything"

// manualRows are those of the summary that the test prints: a title, and the constraints that it counts.
var manualRows = [][]string{
	{"anything", anything},
	{"an init container; a sidecar", "init container", "sidecar"},
	{"overhead; pod-level requests", "overhead", "pod-level requests"},
	{"an extended resource; ephemeral storage", "extended resource", "ephemeral storage"},
	{"a node selector; node affinity", "node selector", "node affinity"},
	{"a toleration; a host port", "toleration", "host port"},
	{"pod affinity; anti-affinity", "pod affinity", "pod anti-affinity"},
	{"a topology spread; preferences", "topology spread", "preferences"},
	{"a bound volume claim; an unbound one", "bound claim", "unbound claim"},
	{"an ephemeral volume; a left-over attachment on the node", "ephemeral volume", "node has a leftover attachment"},
	{"a resource claim from a template; by name; shared", "claim template", "named resource claim", "shared resource claim"},
	{"a device selector on an attribute; on capacity", "selector on an attribute", "selector on capacity"},
	{"ranked alternatives; `matchAttribute`", "ranked alternatives", "matchAttribute"},
	{"an extended resource of a DeviceClass; a share of a device", "extended resource of a class", "share of a device"},
	{"a rival that was nominated; that was promised devices", nominated, promised},
	{"DaemonSets on an arriving node, known by template; by their pods", besideDaemons, besideKnownDaemons},
	{"to move: with an ephemeral volume; after a resize; with devices", movedEphemeral, movedResized, movedDevices},
}

// markdown is the body of that table. A constraint that no cluster can have is then unmet.
func (c coverage) markdown() string {
	var table strings.Builder
	for _, row := range manualRows {
		var allowed, refused []string
		c.expect(row[1:]...)
		for _, use := range row[1:] {
			allowed, refused = append(allowed, withCommas(c[use].allowed)), append(refused, withCommas(c[use].refused))
		}
		fmt.Fprintf(&table, "| %s | %s | %s |\n", row[0], strings.Join(allowed, "; "), strings.Join(refused, "; "))
	}
	return table.String()
}

func withCommas(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", withCommas(n/1000), n%1000)
}
