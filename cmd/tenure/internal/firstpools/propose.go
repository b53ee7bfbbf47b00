package firstpools

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenure-project/tenure/internal/nodelabels"
)

const rolePrefix = "node-role.kubernetes.io/"

// groupWord matches the last part of a key such as example.com/node-pool, workerGroupName or lke.linode.com/pool-id.
var groupWord = regexp.MustCompile(`(?i)^((node|worker|agent|machine|instance)[-_.]?)?(pool|group)([-_.]?(name|id))?$|^machine[-_.]?(set|deployment)([-_.]?name)?$`)

// standardKeys are the last resort, in order. The zone serves only where it tells known groups apart, as it often does OpenShift's.
var standardKeys = []string{corev1.LabelInstanceTypeStable, corev1.LabelInstanceType, corev1.LabelTopologyZone, corev1.LabelOSStable, "beta.kubernetes.io/os"}

// likelihood ranks a label by how likely its values are to be groups, with 0 as the best. It is negative for one that will not do.
func likelihood(key string, n node) int {
	switch {
	case groupWord.MatchString(path.Base(key)), key == "name" && (n.owner.platform == oke || strings.Contains(n.providerID, "ocid1.")):
		return 0
	case key == rolePrefix+"worker", key == rolePrefix+"node":
		// Nodes with a narrower role, such as infra, often have this one too.
		return 2
	case strings.HasPrefix(key, rolePrefix):
		return 1
	case slices.Contains(standardKeys, key):
		return 3 + slices.Index(standardKeys, key)
	default:
		return -1
	}
}

// propose picks the label that best groups the nodes, or at least some of them. It returns "" if none does.
func propose(nodes []node) string {
	ranks, counts, unfit := map[string]int{}, map[string]int{}, sets.New[string]()
	for _, n := range nodes {
		for key, value := range n.labels {
			rank := likelihood(key, n)
			if rank < 0 {
				continue
			}
			ranks[key], counts[key] = rank, counts[key]+1
			if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 ||
				rank == 0 && nodelabels.NamesNode(value, n.name, n.labels[corev1.LabelHostname], n.providerID) {
				unfit.Insert(key)
			}
		}
	}
	keys := slices.SortedFunc(maps.Keys(ranks), func(a, b string) int { return cmp.Or(ranks[a]-ranks[b], counts[b]-counts[a], strings.Compare(a, b)) })
	keys = slices.DeleteFunc(keys, unfit.Has)
	at := slices.IndexFunc(keys, func(key string) bool { return followsOwners(nodes, key) })
	if at < 0 {
		at = slices.IndexFunc(keys, func(key string) bool { return key != corev1.LabelTopologyZone })
	}
	if at < 0 {
		return ""
	}
	return keys[at]
}

// followsOwners reports whether each value of the label is the nodes of just one owner, and all of them.
func followsOwners(nodes []node, key string) bool {
	owners, values := map[string]owner{}, map[owner]string{}
	for _, n := range nodes {
		value, found := n.labels[key]
		if !found || n.owner.name == "" {
			return false
		}
		if _, known := owners[value]; !known {
			owners[value] = n.owner
		}
		if _, known := values[n.owner]; !known {
			values[n.owner] = value
		}
		if owners[value] != n.owner || values[n.owner] != value {
			return false
		}
	}
	return true
}

// guessGroupings finds labels for the nodes that no known label groups, and returns a note of each.
// Where other nodes do have groups or pools, the rest are likely apart on purpose. Their label is then only proposed.
func (in *Input) guessGroupings() (notes []string) {
	var rest []node
	othersGrouped := false
	for _, name := range slices.Sorted(maps.Keys(in.nodes)) {
		switch why := in.placeOf(in.nodes[name]).leftOut; why {
		case ungrouped:
			rest = append(rest, in.nodes[name])
		case "", alreadyHeld:
			othersGrouped = true
		}
	}
	if othersGrouped && !slices.ContainsFunc(rest, func(n node) bool { return n.owner.platform != "" }) {
		in.proposal = propose(rest)
		return nil
	}
	for key := propose(rest); key != ""; key = propose(rest) {
		in.groupings = append(in.groupings, grouping{label: key, guessed: true})
		notes = append(notes, fmt.Sprintf("no label is known to name these nodes' groups, so init has used --group-label %s: give another key if that fits better", key))
		rest = slices.DeleteFunc(rest, func(n node) bool { return n.labels.Has(key) })
	}
	return notes
}

// owners lists those of the group's nodes, by name.
func (g *group) owners() []owner {
	all := sets.New[owner]()
	for _, n := range g.nodes {
		if n.owner.name != "" {
			all.Insert(n.owner)
		}
	}
	return slices.SortedFunc(maps.Keys(all), func(a, b owner) int { return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.noun, b.noun)) })
}

// guessedName is that of the one group behind the nodes if that is known and short, and otherwise what their label says.
func (g *group) guessedName() string {
	if owners := g.owners(); len(owners) == 1 && owners[0].platform != oke && len(owners[0].name) <= validation.LabelValueMaxLength {
		return owners[0].name
	}
	if role, isRole := strings.CutPrefix(g.label, rolePrefix); isRole {
		return role
	}
	return g.value
}

// guessedTitle is, say: Nodes with node-role.kubernetes.io/worker="" (OpenShift MachineSet demo-worker-a).
func (g *group) guessedTitle() string {
	title, owners := fmt.Sprintf("Nodes with %s=%q", g.label, g.value), g.owners()
	if len(owners) == 0 {
		return title
	}
	var names []string
	for _, o := range owners {
		names = append(names, o.name)
	}
	return fmt.Sprintf("%s (%s %.63s %s)", title, owners[0].platform, owners[0].noun, some(names))
}
